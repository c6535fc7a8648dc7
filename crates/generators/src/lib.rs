//! Synthetic and file-backed regression problems for subspan.
