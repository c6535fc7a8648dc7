//! The fixed projection for subspan.
