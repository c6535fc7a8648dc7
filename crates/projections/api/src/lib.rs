//! The trait, registry and conformance checks for subspan's projections.
