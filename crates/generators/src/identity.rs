//! The paper's design.

use faer::Mat;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::synthetic::Design;
use crate::{Draws, Error, Origin, Side, Sizes, require};

/// The paper's design: X = I, and X* = I with 1 + δ on one axis.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct IdentityDelta {
    /// The number of features, and of rows.
    d: usize,
    /// δ, the size of the shift.
    delta: f64,
    /// The axis that is stretched, from 1. The default is the last, which is outside PCA's subspace.
    axis: Option<usize>,
    /// The mean of each weight in y = Xβ.
    weights_mean: f64,
    /// The sd of each weight.
    weights_sd: f64,
}

impl Default for IdentityDelta {
    fn default() -> Self {
        IdentityDelta { d: 20, delta: 0.0, axis: None, weights_mean: 0.0, weights_sd: 1.0 }
    }
}

impl Design for IdentityDelta {
    fn settle(&mut self) -> Result<(), Error> {
        require(self.d >= 1, "d", "give at least 1")?;
        let axis = *self.axis.get_or_insert(self.d);
        require((1..=self.d).contains(&axis), "axis", format!("give 1 to d = {}", self.d))
    }

    fn sizes(&self) -> Sizes {
        Sizes { n: self.d, m: self.d, d: self.d }
    }

    fn weights(&self) -> (f64, f64) {
        (self.weights_mean, self.weights_sd)
    }

    fn origin(&self, side: Side) -> Origin {
        let shift = (side == Side::Test).then_some((self.axis, self.delta));
        Origin { key: format!("identity {} {shift:?}", self.d), varies: false }
    }

    fn inputs(&self, side: Side, _: Draws<'_>) -> subspan_core::Result<Mat<f64>> {
        let mut inputs = Mat::identity(self.d, self.d);
        if side == Side::Test {
            let axis = self.axis.unwrap_or(self.d) - 1;
            inputs[(axis, axis)] = 1.0 + self.delta;
        }
        Ok(inputs)
    }
}
