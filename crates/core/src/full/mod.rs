//! Step 3: the full model's joint predictive in its own eigenvectors, and the floor.

mod modes;

use modes::ModeSet;

use crate::divergence::dropped_variance_cost;
use crate::{Dataset, Posterior, Result, Sds, beyond_floats};

/// The full model's predictive of the test labels, apart from the training labels.
#[derive(Debug)]
pub struct FullPredictive {
    posterior: Posterior,
    /// Each mode's variance beyond the noise, h, descending. A mode is an eigenvector of the predictive covariance.
    variances: Vec<f64>,
    /// 1/(1+hᵢ).
    pub(crate) precisions: Vec<f64>,
    modes: ModeSet,
    /// Entry k is Σ_{i>k} g(hᵢ).
    tail_costs: Vec<f64>,
}

/// What the training labels add to a [`FullPredictive`].
#[derive(Debug)]
pub struct FullMean {
    /// The whitened posterior mean along each mode, Vᵀu.
    along_modes: Vec<f64>,
    /// That mean's length, ‖u‖.
    length: f64,
    /// The predictive mean along each mode, Tμ.
    pub(crate) predicted: Vec<f64>,
}

impl FullPredictive {
    /// Of the rows of `test`, which may be `train` itself.
    pub fn new(train: &Dataset, test: &Dataset, sds: Sds) -> Result<FullPredictive> {
        let posterior = Posterior::new(train, Some(test), sds)?;
        let (modes, variances) = ModeSet::new(&posterior, test)?;
        if !variances[0].is_finite() {
            return Err(beyond_floats("the predictive variance"));
        }
        let mut tail_costs = vec![0.0; variances.len() + 1];
        for (i, &variance) in variances.iter().enumerate().rev() {
            tail_costs[i] = tail_costs[i + 1] + dropped_variance_cost(variance);
        }
        let precisions = variances.iter().map(|h| 1.0 / (1.0 + h)).collect();
        Ok(FullPredictive { posterior, variances, precisions, modes, tail_costs })
    }

    /// The posterior that it comes from.
    pub fn posterior(&self) -> &Posterior {
        &self.posterior
    }

    /// h: the predictive variances beyond the noise, in units of σ², descending.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// ½ Σ_{i>k} g(hᵢ). No basis with k columns, at any scale, has a lower `kl` or `kl_cov`.
    pub fn floor(&self, k: usize) -> f64 {
        0.5 * self.tail_costs.get(k).unwrap_or(&0.0)
    }

    /// Σ vᵢ²/(1+hᵢ).
    pub(crate) fn weighted_squares(&self, vector: &[f64]) -> f64 {
        vector.iter().zip(&self.precisions).map(|(entry, precision)| entry * entry * precision).sum()
    }
}

impl FullMean {
    /// Vᵀû: the cosine between the mean and each mode, in whitened coordinates. All zero if the mean is zero.
    pub fn cosines(&self) -> Vec<f64> {
        self.along_modes.iter().map(|along| if self.length > 0.0 { along / self.length } else { 0.0 }).collect()
    }
}
