//! The sgd projection for subspan.
