//! The negative log posterior, ½‖y − Xθ‖² + ½‖θ‖², in units where σ = λ = 1.

use subspan_projection::{Inputs, Random, Result, View};

pub(crate) struct Objective {
    features: usize,
    /// X·λ/σ, row-major.
    inputs: Vec<f64>,
    /// y/σ.
    labels: Vec<f64>,
    /// The largest eigenvalue of XᵀX.
    top_curvature: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Objective {
    pub fn new(view: &View<'_>) -> Result<Objective> {
        let (features, noise) = (view.features(), view.noise_sd()?);
        let ratio = view.prior_sd()? / noise;
        let (mut inputs, mut labels) = (Vec::with_capacity(view.shape().train_rows() * features), Vec::new());
        view.for_each_block(Inputs::Train, |block| {
            inputs.extend(block.inputs().row_iter().flat_map(|row| row.iter().map(|entry| entry * ratio)));
            labels.extend(block.labels()?.iter().map(|label| label / noise));
            Ok(())
        })?;
        let top_curvature = view.singular_values()?.first().map_or(0.0, |value| (value * ratio).powi(2));
        Ok(Objective { features, inputs, labels, top_curvature })
    }

    pub fn features(&self) -> usize {
        self.features
    }

    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.inputs.chunks_exact(self.features)
    }

    /// L: the whole loss's curvature, plus what the longest row can add to a minibatch's. Steps below 2/L keep the
    /// iterates' second moment bounded.
    pub fn curvature(&self, batch: usize) -> f64 {
        let longest = self.rows().map(|row| dot(row, row)).fold(0.0, f64::max);
        1.0 + self.top_curvature + longest * self.labels.len() as f64 / batch as f64
    }

    pub fn prior_loss(weights: &[f64]) -> f64 {
        0.5 * dot(weights, weights)
    }

    pub fn loss(&self, weights: &[f64]) -> f64 {
        let misfit: f64 = self.rows().zip(&self.labels).map(|(row, label)| (dot(row, weights) - label).powi(2)).sum();
        0.5 * misfit + Self::prior_loss(weights)
    }

    /// An unbiased estimate of the gradient.
    pub fn minibatch_gradient(&self, weights: &[f64], batch: usize, random: &mut Random, gradient: &mut [f64]) {
        gradient.copy_from_slice(weights);
        for _ in 0..batch {
            let index = random.below(self.labels.len());
            let row = &self.inputs[index * self.features..][..self.features];
            let error = (dot(row, weights) - self.labels[index]) * self.labels.len() as f64 / batch as f64;
            gradient.iter_mut().zip(row).for_each(|(slope, entry)| *slope += error * entry);
        }
    }
}
