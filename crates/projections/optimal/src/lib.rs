//! The optimal projection for subspan.
