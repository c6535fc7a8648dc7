//! The paper's design.

use faer::{Mat, MatRef};

use subspan_generator::{Declaration, Draws, Generator, Part, Result, Side, Sizes, options, register};

use crate::{require, weights};

options! {
    /// The paper's design: X = I, and X* = I with 1 + δ on one axis.
    pub(crate) struct IdentityDelta {
        /// The number of features, and of rows.
        d: usize = 20,
        /// δ, the size of the shift.
        delta: f64 = 0.0,
        /// The axis that is stretched, from 1. The default is the last, which is outside PCA's subspace.
        axis: Option<usize> = None,
        /// The mean of each weight in y = Xβ.
        weights_mean: f64 = 0.0,
        /// The sd of each weight.
        weights_sd: f64 = 1.0,
    }
}

register!("identity-delta", IdentityDelta);

impl Generator for IdentityDelta {
    fn complete(&mut self) {
        self.axis.get_or_insert(self.d);
    }

    fn sizes(&self) -> Result<Sizes> {
        require(self.d >= 1, "d", "give at least 1")?;
        require((1..=self.d).contains(&self.axis.unwrap_or(self.d)), "axis", format!("give 1 to d = {}", self.d))?;
        weights::check(self.weights_sd)?;
        Ok(Sizes::new(self.d, self.d, self.d))
    }

    fn declaration(&self) -> Declaration {
        Declaration::new()
            .ignores(Part::TrainInputs, ["delta", "axis"].into_iter().chain(weights::KEYS))
            .ignores(Part::TestInputs, weights::KEYS)
            .ignores(Part::Labels, ["delta", "axis"])
            .fixed_if(Part::TrainInputs, true)
            .fixed_if(Part::TestInputs, true)
            .fixed_if(Part::Labels, self.weights_sd == 0.0)
    }

    fn labels(&self, _: Side, inputs: MatRef<'_, f64>, draws: &Draws) -> Result<Vec<f64>> {
        Ok(weights::labels(inputs, self.weights_mean, self.weights_sd, draws))
    }

    fn inputs(&self, side: Side, _: &Draws) -> Result<Mat<f64>> {
        let mut inputs = Mat::identity(self.d, self.d);
        if side == Side::Test {
            let axis = self.axis.unwrap_or(self.d) - 1;
            inputs[(axis, axis)] = 1.0 + self.delta;
        }
        Ok(inputs)
    }
}
