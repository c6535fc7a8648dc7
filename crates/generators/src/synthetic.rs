//! Labels y = Xβ, perhaps with noise, on any synthetic design.

use std::ops::ControlFlow;

use faer::Mat;
use rand::RngExt;
use rand_distr::StandardNormal;
use subspan_core::Dataset;
use subspan_core::linalg::apply;

use crate::noise::NoisyLabels;
use crate::{Draws, Error, Generator, Origin, Role, Side, Sizes, require};

/// A way to make inputs.
pub(crate) trait Design: Send + Sync {
    /// Checks the options, and fills in those whose defaults depend on others.
    fn settle(&mut self) -> Result<(), Error>;
    fn sizes(&self) -> Sizes;
    /// The mean and sd of each entry of β.
    fn weights(&self) -> (f64, f64);
    fn origin(&self, side: Side) -> Origin;
    fn inputs(&self, side: Side, draws: Draws<'_>) -> subspan_core::Result<Mat<f64>>;
}

pub(crate) struct Synthetic<D> {
    design: D,
    noise: Option<NoisyLabels>,
}

impl<D: Design> Synthetic<D> {
    pub fn new(design: D, noise: Option<NoisyLabels>) -> Result<Self, Error> {
        require(design.weights().1 >= 0.0, "weights_sd", "give 0 or more")?;
        noise.as_ref().map(NoisyLabels::check).transpose()?;
        Ok(Synthetic { design, noise })
    }
}

impl<D: Design> Generator for Synthetic<D> {
    fn sizes(&self) -> Sizes {
        self.design.sizes()
    }

    fn inputs_origin(&self, side: Side) -> Origin {
        self.design.origin(side)
    }

    fn labels_origin(&self, _: Side) -> Option<Origin> {
        let varies = self.design.weights().1 > 0.0 || self.noise.as_ref().is_some_and(NoisyLabels::varies);
        Some(Origin { key: format!("{:?} {:?}", self.design.weights(), self.noise), varies })
    }

    fn inputs(&self, side: Side, draws: Draws<'_>) -> subspan_core::Result<Dataset> {
        Dataset::new(self.design.inputs(side, draws)?)
    }

    fn labelled(&self, side: Side, inputs: &Dataset, draws: Draws<'_>) -> subspan_core::Result<Dataset> {
        let ((mean, sd), mut random) = (self.design.weights(), draws(Role::Weights));
        let weights: Vec<f64> =
            (0..inputs.width()).map(|_| mean + sd * random.sample::<f64, _>(StandardNormal)).collect();
        let mut labels = Vec::with_capacity(inputs.count());
        inputs.for_each_block(&mut |rows, _| {
            labels.extend(apply(rows, &weights));
            ControlFlow::Continue(())
        })?;
        if let Some(noise) = &self.noise {
            noise.add_to(&mut labels, draws(if side == Side::Train { Role::LabelNoise } else { Role::TestLabelNoise }));
        }
        inputs.with_labels(labels)
    }
}
