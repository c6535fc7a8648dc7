//! End-to-end tests of the real binary.

mod cases;
mod docs;
mod plotting;
mod projections;
mod refusals;
mod runs;
mod scaffold;
mod streams;
mod support;
