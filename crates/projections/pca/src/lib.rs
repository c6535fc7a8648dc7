//! The pca projection for subspan.
