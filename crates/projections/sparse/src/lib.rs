//! The sparse projection for subspan.
