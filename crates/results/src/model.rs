//! Results in memory.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Metric, Verdict};

/// One value of a swept key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Value {
    /// `true` or `false`.
    Flag(bool),
    /// A finite number, whole or not.
    Number(f64),
    /// Any text.
    Word(String),
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Flag(flag) => flag.fmt(formatter),
            Value::Number(number) => number.fmt(formatter),
            Value::Word(word) => word.fmt(formatter),
        }
    }
}

/// A swept key and its distinct values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// As in `[sweep]`, such as `data.delta`.
    pub key: String,
    /// In the order given.
    pub values: Vec<Value>,
}

/// What a projection was allowed to read, at any sweep point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saw {
    /// The training inputs.
    pub train_inputs: bool,
    /// The training labels.
    pub labels: bool,
    /// The test inputs.
    pub test_inputs: bool,
    /// Whether it draws random numbers.
    pub random: bool,
    /// The reference inputs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reference_inputs: bool,
    /// Whether its basis was made elsewhere, from data that are unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
}

/// One `[[projection]]` of an experiment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectionInfo {
    /// Its name in `results.csv`.
    pub label: String,
    /// Its name in figures: any text.
    pub legend: String,
    /// Its registered kind.
    pub kind: String,
    /// What it read.
    pub saw: Saw,
    /// Its own largest k, if the experiment goes beyond it. Its rows end there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_k: Option<usize>,
}

impl ProjectionInfo {
    /// What it read. The first release did not record that this is unknown for `fixed`.
    pub fn seen(&self) -> Saw {
        Saw { unknown: self.saw.unknown || self.kind == "fixed", ..self.saw }
    }

    /// Whether it has a basis of this size.
    pub fn reaches(&self, k: usize) -> bool {
        self.largest_k.is_none_or(|largest| k <= largest)
    }

    /// Whether it is built on the rows that it is scored on, so that its scores flatter it.
    pub fn is_yardstick(&self) -> bool {
        self.saw.test_inputs
    }
}

/// The shape of an experiment's results, known before any trial runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// Any text; may be empty.
    pub title: String,
    /// The seed of every draw.
    pub seed: u64,
    /// Trials at each sweep point.
    pub trials: u64,
    /// The swept keys. The points are their grid, with the last key changing fastest; no key means one point.
    pub axes: Vec<Axis>,
    /// The subspace sizes, ascending.
    pub ks: Vec<usize>,
    /// In the experiment's order.
    pub projections: Vec<ProjectionInfo>,
    /// In the experiment's order, with `kl_gain` if there is a baseline.
    pub metrics: Vec<Metric>,
    /// The label that `kl_gain` is measured from.
    pub baseline: Option<String>,
    /// How many trials each group of `groups.csv` holds.
    pub group_trials: Vec<u64>,
}

impl Outline {
    /// The subspace sizes that a projection reaches, which are the first of `ks`.
    pub fn ks_of(&self, projection: usize) -> &[usize] {
        &self.ks[..self.ks.partition_point(|&k| self.projections[projection].reaches(k))]
    }

    /// Whether a projection has rows of `metric` at this k. One that is paired needs the baseline's too.
    pub fn has_rows(&self, projection: usize, k: usize, metric: Metric) -> bool {
        let is_baseline = |info: &&ProjectionInfo| Some(&info.label) == self.baseline.as_ref();
        let is_paired = || self.projections.iter().find(is_baseline).is_none_or(|baseline| baseline.reaches(k));
        self.projections[projection].reaches(k) && (metric != Metric::KlGain || is_paired())
    }

    /// The number of sweep points.
    pub fn points(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// For each axis, the index of its value at a sweep point.
    pub fn coordinates(&self, mut point: usize) -> Vec<usize> {
        let mut indices = vec![0; self.axes.len()];
        for (index, axis) in indices.iter_mut().zip(&self.axes).rev() {
            *index = point % axis.values.len();
            point /= axis.values.len();
        }
        indices
    }

    /// A sweep point in words, such as `data.delta = 2, model.mean = full`. Empty without a sweep.
    pub fn describe(&self, point: usize) -> String {
        let pairs = self.axes.iter().zip(self.coordinates(point));
        pairs.map(|(axis, index)| format!("{} = {}", axis.key, axis.values[index])).collect::<Vec<_>>().join(", ")
    }
}

/// One line of `results.csv`, with its lines of `groups.csv`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The index of the sweep point.
    pub point: usize,
    /// The subspace size; d for the full model.
    pub k: usize,
    /// A projection's label, [`FULL_LABEL`](crate::FULL_LABEL) or [`PAPER_LABEL`](crate::PAPER_LABEL).
    pub projection: String,
    /// What was measured.
    pub metric: Metric,
    /// The mean over trials.
    pub mean: f64,
    /// Its standard error: 0 when nothing is random, and `None` after one random trial.
    pub se: Option<f64>,
    /// The mean of each group of trials.
    pub groups: Vec<f64>,
}

/// An input file and the checksum of its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// As the experiment names it.
    pub path: String,
    /// BLAKE3, in hexadecimal.
    pub blake3: String,
}

/// The sds that the evidence chose at one sweep point, for all of its trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The index of the sweep point.
    pub point: usize,
    /// σ.
    pub noise_sd: f64,
    /// λ.
    pub prior_sd: f64,
}

/// Wall-clock seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timings {
    /// Reading and checking the experiment and its files.
    pub plan_seconds: f64,
    /// Running trials, summed over shards.
    pub trial_seconds: f64,
}

/// Everything in a results folder, apart from what is drawn from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The axes, projections and metrics.
    pub outline: Outline,
    /// By point, then k, projection and metric; the full model's rows close each point.
    pub rows: Vec<Row>,
    /// The text of `experiment.toml`. Its `[[figure]]` tables are the figures to draw.
    pub experiment: String,
    /// The version of subspan that computed the rows.
    pub program_version: String,
    /// The files that were read.
    pub inputs: Vec<Input>,
    /// One for each sweep point whose sds were fitted once.
    pub fits: Vec<Fit>,
    /// What a reader of the numbers must know, such as an evidence with no finite maximum.
    pub warnings: Vec<String>,
    /// The answer, if the results are of a user's data with no sweep.
    pub verdict: Option<Verdict>,
    /// How long it took.
    pub timings: Timings,
}
