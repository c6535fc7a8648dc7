//! The committed experiments, each run at most once in a test process.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry};
use std::sync::{Mutex, OnceLock};

use crate::support::{Row, Rows, Sandbox, repository};

pub struct Run {
    pub rows: Rows,
    /// The files in its results folder, by name.
    pub files: BTreeMap<String, Vec<u8>>,
}

/// Runs `experiments/NAME.toml` afresh, with more arguments.
pub fn run_with(name: &str, more: &[&str]) -> Run {
    let (sandbox, file) = (Sandbox::new(), repository(&format!("experiments/{name}.toml")));
    sandbox.succeeds(&[&["run", file.to_str().unwrap(), "--out", "out"], more].concat());
    let entries = sandbox.path("out").read_dir().unwrap();
    let read = |entry: DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
    let files = entries.map(|entry| read(entry.unwrap())).collect();
    Run { rows: sandbox.rows("out/results.csv"), files }
}

/// The run of `experiments/NAME.toml` as it stands.
pub fn run(name: &str) -> &'static Run {
    static RUNS: Mutex<BTreeMap<String, &OnceLock<Run>>> = Mutex::new(BTreeMap::new());
    let slot = *RUNS.lock().unwrap().entry(name.into()).or_insert_with(|| Box::leak(Box::default()));
    slot.get_or_init(|| run_with(name, &[]))
}

pub fn rows(name: &str) -> &'static Rows {
    &run(name).rows
}

/// The value rounds to the one that the docs print.
#[track_caller]
pub fn assert_prints_as(value: f64, printed: &str) {
    let decimals = printed.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    assert_eq!(format!("{value:.decimals$}"), printed, "the docs misquote {value}");
}

#[track_caller]
pub fn assert_within_four_errors(row: &Row, expected: f64) {
    assert!((row.mean() - expected).abs() <= 4.0 * row.se(), "{row:?} is not near {expected}");
}

/// Whether the first mean is below the second by three standard errors, without the help of pairing.
pub fn is_clearly_below(low: &Row, high: &Row) -> bool {
    high.mean() - low.mean() > 3.0 * low.se().hypot(high.se())
}

pub fn rises(values: &[f64]) -> bool {
    values.len() > 1 && values.is_sorted_by(|a, b| a < b)
}
