//! The countsketch projection for subspan.
