//! The gaussian projection for subspan.
