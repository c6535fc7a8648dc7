//! The results folder on disk.

mod cells;
mod manifest;
mod open;
mod ownership;
mod points;
mod tables;
mod write;

pub use cells::csv_cell;
pub use ownership::check_folder;
pub(crate) use ownership::is_safe_stem;
pub use write::{write_drawn, write_folder};

const RESULTS_FILE: &str = "results.csv";
const GROUPS_FILE: &str = "groups.csv";
const TRIALS_FILE: &str = "trials.csv";
const EXPERIMENT_FILE: &str = "experiment.toml";
const MANIFEST_FILE: &str = "run.json";
const FIGURE_FORMATS: [&str; 3] = ["svg", "png", "pdf"];
