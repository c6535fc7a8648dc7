//! Closed forms from the paper that subspan reproduces.
