//! The shape of an experiment's results, which is known before any trial runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Metric, Style};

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

impl Value {
    /// The number, if it is one.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Value::Number(number) => Some(*number),
            _ => None,
        }
    }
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

/// A swept key and its values, with any keys that move together with it. Their combinations are distinct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// The key as written in `[sweep]`, such as `data.delta`.
    pub key: String,
    /// Its values, in the order given.
    pub values: Vec<Value>,
    /// The keys that are zipped with it, each with as many values. One of them may be `k`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub zipped: Vec<Axis>,
}

impl Axis {
    /// With no key zipped to it.
    pub fn new(key: impl Into<String>, values: Vec<Value>) -> Axis {
        Axis { key: key.into(), values, zipped: Vec::new() }
    }

    /// This key, and then the keys that are zipped with it.
    pub fn members(&self) -> impl Iterator<Item = &Axis> + Clone {
        [self].into_iter().chain(&self.zipped)
    }

    /// Whether it is the subspace size, which has a column of its own in every table.
    pub fn is_k(&self) -> bool {
        self.key == "k"
    }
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
    /// The colour, marker and dashes that the experiment gives it.
    #[serde(default, skip_serializing_if = "Style::is_unset")]
    pub style: Style,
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

/// Another method, which is ranked beside the projections. It has no k, and the floor does not bind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Other {
    /// Its name in the results: any text.
    pub label: String,
    /// Whether it gave its joint covariance, and not only each example's.
    pub is_joint: bool,
}

impl Other {
    /// Whether it has a row for a metric that is measured.
    pub fn has(&self, metric: Metric) -> bool {
        match metric {
            Metric::Kl | Metric::KlMean | Metric::KlCov | Metric::KlReverse => self.is_joint,
            Metric::KlPointwise | Metric::VarianceKept => true,
            _ => metric.is_held_out(),
        }
    }
}

/// The shape of an experiment's results, known before any trial runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// The experiment's title, which may be empty.
    pub title: String,
    /// The seed of every draw.
    pub seed: u64,
    /// Trials at each sweep point.
    pub trials: u64,
    /// The swept keys. The points are their grid, with the last key changing fastest; no key means one point.
    pub axes: Vec<Axis>,
    /// The subspace sizes, ascending.
    pub ks: Vec<usize>,
    /// The projections, in the experiment's order.
    pub projections: Vec<ProjectionInfo>,
    /// Other methods that the projections are compared against.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Other>,
    /// The metrics, in the experiment's order, with `kl_gain` if there is a baseline.
    pub metrics: Vec<Metric>,
    /// The label that `kl_gain` is measured from.
    pub baseline: Option<String>,
    /// How many trials each group of `groups.csv` holds.
    pub group_trials: Vec<u64>,
    /// Whether every trial's values are kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_trials: bool,
    /// Whether dollar signs set maths, in every figure and table that does not say otherwise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_math: bool,
}

impl Outline {
    /// The axis that k is zipped with, and k's values along it.
    pub fn zipped_k(&self) -> Option<(usize, &Axis)> {
        self.axes
            .iter()
            .enumerate()
            .find_map(|(index, axis)| Some((index, axis.zipped.iter().find(|member| member.is_k())?)))
    }

    /// The subspace sizes at a sweep point: all of them, or else the one that is zipped with it.
    pub fn ks_at(&self, point: usize) -> &[usize] {
        let Some((axis, sizes)) = self.zipped_k() else { return &self.ks };
        let size = sizes.values[self.coordinates(point)[axis]].as_number().unwrap_or(0.0);
        let place = self.ks.partition_point(|&k| (k as f64) < size).min(self.ks.len() - 1);
        &self.ks[place..=place]
    }

    /// How many subspace sizes each sweep point has.
    pub fn k_count(&self) -> usize {
        if self.zipped_k().is_some() { 1 } else { self.ks.len() }
    }

    /// Each swept key but k, with the index of its axis.
    pub fn swept(&self) -> impl Iterator<Item = (usize, &Axis)> {
        let all =
            self.axes.iter().enumerate().flat_map(|(index, axis)| axis.members().map(move |member| (index, member)));
        all.filter(|(_, member)| !member.is_k())
    }

    /// Whether its parts agree, as they may not in a damaged file.
    pub fn is_consistent(&self) -> bool {
        let points = self.axes.iter().try_fold(1_usize, |points, axis| points.checked_mul(axis.values.len()));
        points.is_some_and(|points| points > 0)
            && self.axes.iter().all(|axis| axis.members().all(|member| member.values.len() == axis.values.len()))
            && !(self.ks.is_empty() || self.projections.is_empty() || self.metrics.is_empty())
    }

    /// Whether a projection has rows of `metric` at this k. One that is paired needs the baseline's too.
    pub fn has_rows(&self, projection: usize, k: usize, metric: Metric) -> bool {
        let is_baseline = |info: &&ProjectionInfo| Some(&info.label) == self.baseline.as_ref();
        let is_paired = || self.projections.iter().find(is_baseline).is_none_or(|baseline| baseline.reaches(k));
        self.projections[projection].reaches(k) && (!metric.is_paired() || is_paired())
    }

    /// The number of projections and other methods.
    pub fn methods(&self) -> usize {
        self.projections.len() + self.others.len()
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

    /// The sweep point with these indices, the inverse of [`Outline::coordinates`]. Further indices are ignored.
    pub fn point_at(&self, coordinates: &[usize]) -> usize {
        self.axes.iter().zip(coordinates).fold(0, |point, (axis, index)| point * axis.values.len() + index)
    }

    /// A sweep point in words, such as `data.delta = 2, model.mean = full`. Empty without a sweep.
    pub fn describe(&self, point: usize) -> String {
        let pairs = self.axes.iter().zip(self.coordinates(point));
        let all = pairs.flat_map(|(axis, index)| {
            axis.members().map(move |member| format!("{} = {}", member.key, member.values[index]))
        });
        all.collect::<Vec<_>>().join(", ")
    }
}
