//! What a run of subspan leaves behind: its numbers, their description and the figures to draw.
//!
//! This crate is internal to subspan. The files that it writes are stable; its Rust interface is not.

mod error;
mod figure;
mod file_names;
mod folder;
mod metric;
mod model;
mod outline;
mod style;
mod toml_text;
mod verdict;

pub use figure::{
    Appearance, Curve, Figure, Filter, Font, Forms, Key, Kind, Layout, LegendPlace, List, Panel, Plot, ReferenceLine,
    Scaling, Subject, check_figures, default_figures, kept_indices, lay_out,
};
pub use file_names::PAGE_FILE;
pub use folder::{check_folder, csv_cell, write_drawn, write_folder};
pub use metric::{Best, Metric};
pub use model::{FailedPoint, Fit, Input, Results, Row, Timings};
pub use outline::{Axis, Other, Outline, ProjectionInfo, Saw, Value};
pub use style::{Color, Dashes, MarkerShape, Style};
pub use toml_text::{parse_table, parse_value};
pub use verdict::{Choice, FitRequest, Ranking, Rival, Suggestion, Verdict};

/// The label of the full model's rows.
pub const FULL_LABEL: &str = "full";

/// The label of the rows of the paper's closed forms.
pub const PAPER_LABEL: &str = "paper";

/// The k of the rows of [another method](Other), which has none. In a table its cell is empty.
pub const NO_K: usize = 0;
