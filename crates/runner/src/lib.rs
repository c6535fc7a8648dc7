//! Checks and runs subspan's experiments.
