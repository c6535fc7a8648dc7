//! The labels of the synthetic generators, y = Xβ.

use faer::MatRef;
use subspan_core::linalg::apply;
use subspan_generator::{Draws, Result};

use crate::require;

/// The options that set the distribution of β.
pub(crate) const KEYS: [&str; 2] = ["weights_mean", "weights_sd"];

pub(crate) fn check(sd: f64) -> Result<()> {
    require(sd >= 0.0, "weights_sd", "give 0 or more")
}

/// The labels Xβ, where each weight in β is drawn with this `mean` and `sd`.
pub(crate) fn labels(inputs: MatRef<'_, f64>, mean: f64, sd: f64, draws: &Draws) -> Vec<f64> {
    let mut random = draws.stream("weights");
    apply(inputs, &Vec::from_iter((0..inputs.ncols()).map(|_| mean + sd * random.normal())))
}
