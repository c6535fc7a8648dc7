//! What a run of subspan leaves behind: its numbers, their description and the figures to draw.
//!
//! This crate is internal to subspan. The files that it writes are stable; its Rust interface is not.

mod metric;
mod model;

pub use metric::Metric;
pub use model::{Axis, Fit, Input, Outline, ProjectionInfo, Results, Row, Saw, Timings, Value};

/// The label of the full model's rows.
pub const FULL_LABEL: &str = "full";

/// The label of the rows of the paper's closed forms.
pub const PAPER_LABEL: &str = "paper";
