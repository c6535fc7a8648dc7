//! The pls projection for subspan.
