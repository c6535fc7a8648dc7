//! Figures, tables and a page from subspan's stored results.
