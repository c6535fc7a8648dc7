//! What a block of trials leaves behind.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use subspan_core::{DOUBTFUL_ERROR, Evidence};
use subspan_results::FailedPoint;

use crate::Error;
use crate::plan::Task;

/// Sums about the first value, so that they do not cancel, and equal values have exactly no spread.
#[derive(Clone, Copy, Default)]
struct RunningSum {
    count: u64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl RunningSum {
    fn add(&mut self, value: f64) {
        if self.count == 0 {
            self.origin = value;
        }
        let offset = value - self.origin;
        (self.count, self.sum, self.squares) = (self.count + 1, self.sum + offset, self.squares + offset * offset);
    }
}

/// One sweep point's trials within a block.
pub(crate) struct PointTally {
    sums: Vec<RunningSum>,
    /// The cells' values, trial by trial, if the trials are kept.
    values: Option<Vec<f64>>,
    pub fit: Fitted,
    /// The point's first failure, which ends its trials.
    pub failure: Option<Error>,
}

impl PointTally {
    pub fn new(cells: usize, keeps_trials: bool) -> PointTally {
        let (sums, values) = (vec![RunningSum::default(); cells], keeps_trials.then(Vec::new));
        PointTally { sums, values, fit: Fitted::default(), failure: None }
    }

    /// Takes one trial's value of each cell.
    pub fn add(&mut self, values: impl Iterator<Item = f64> + Clone) {
        self.sums.iter_mut().zip(values.clone()).for_each(|(sum, value)| sum.add(value));
        if let Some(kept) = &mut self.values {
            kept.extend(values);
        }
    }

    pub fn is_finite(&self) -> bool {
        self.sums.iter().all(|sum| (sum.origin + sum.sum).is_finite() && sum.squares.is_finite())
    }
}

/// What the evidence did, and what else a user must know of the fit, at one sweep point.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fitted {
    /// σ and λ, if they were fitted once for all trials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sds: Option<(f64, f64)>,
    /// Trials whose likelihood was highest as σ → 0.
    #[serde(skip_serializing_if = "is_zero")]
    pub noise_vanishes: u64,
    /// Whether the noise vanished in some trial with fewer features than rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_exact_fit: bool,
    /// Trials whose likelihood was highest as λ → 0.
    #[serde(skip_serializing_if = "is_zero")]
    pub prior_vanishes: u64,
    /// Whether a Gram matrix hid singular values from the evidence.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_blurred: bool,
    /// The largest rounding error that a Gram matrix gave the variances, if that is doubtful.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gram_error: Option<f64>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Fitted {
    pub fn add(&mut self, evidence: &Evidence, is_fitted_once: bool) {
        self.sds = is_fitted_once.then_some((evidence.sds.noise(), evidence.sds.prior()));
        self.noise_vanishes += u64::from(evidence.noise_vanishes);
        self.prior_vanishes += u64::from(evidence.prior_vanishes);
        self.is_exact_fit |= evidence.is_exact_fit;
        self.is_blurred |= evidence.is_blurred;
    }

    pub fn add_gram_error(&mut self, error: f64) {
        if error > self.gram_error.unwrap_or(DOUBTFUL_ERROR) {
            self.gram_error = Some(error);
        }
    }

    /// What was added for the folds of one trial, as that trial's.
    pub fn as_one_trial(&self) -> Fitted {
        Fitted {
            sds: None,
            noise_vanishes: self.noise_vanishes.min(1),
            prior_vanishes: self.prior_vanishes.min(1),
            ..*self
        }
    }

    /// Adds the trials of a later block.
    pub fn join(&mut self, later: &Fitted) {
        self.sds = later.sds;
        self.noise_vanishes += later.noise_vanishes;
        self.is_exact_fit |= later.is_exact_fit;
        self.prior_vanishes += later.prior_vanishes;
        self.is_blurred |= later.is_blurred;
        self.add_gram_error(later.gram_error.unwrap_or(0.0));
    }
}

/// The outcome of one block of trials. It says where it belongs, so that merging needs no plan. Its cells are its
/// points' rows, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrialBlock {
    /// The block's place among the job's blocks.
    pub index: u64,
    pub(crate) first_point: usize,
    pub(crate) group: usize,
    pub(crate) trials: u64,
    pub(crate) means: Vec<f64>,
    /// Sums of squares about the means.
    pub(crate) squares: Vec<f64>,
    /// What the evidence did at each point.
    pub(crate) fits: Vec<Fitted>,
    /// Which cells are random. Only a run of one trial needs to be told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) random: Vec<bool>,
    pub(crate) seconds: f64,
    /// For each point, every trial's cells in turn, if those are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) values: Vec<Vec<f64>>,
    /// The points whose cells mean nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedPoint>,
    /// The error behind the first of `failures`, unless the block was read from disk.
    #[serde(skip)]
    pub(crate) error: Option<Error>,
}

impl TrialBlock {
    pub(crate) fn new(
        index: u64,
        first_point: usize,
        task: &Task,
        tallies: Vec<PointTally>,
        random: Vec<bool>,
        time: Duration,
    ) -> TrialBlock {
        let (group, trials, seconds) = (task.group, task.trials.end - task.trials.start, time.as_secs_f64());
        let mut block = TrialBlock { index, first_point, group, trials, random, seconds, ..TrialBlock::default() };
        for (point, mut tally) in (first_point..).zip(tallies) {
            if let Some(error) = tally.failure {
                let (message, kind, code) = (error.to_string(), Some(error.kind()), error.code());
                block.failures.push(FailedPoint { point, message, kind, code });
                block.error.get_or_insert(error);
                tally.sums.fill(RunningSum::default());
                tally.values.iter_mut().for_each(Vec::clear);
            }
            for sum in tally.sums {
                let offset = sum.sum / trials as f64;
                block.means.push(sum.origin + offset);
                block.squares.push((sum.squares - sum.sum * offset).max(0.0));
            }
            block.fits.push(tally.fit);
            block.values.extend(tally.values);
        }
        block
    }
}
