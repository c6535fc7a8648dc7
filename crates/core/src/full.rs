//! Step 3: the full model's joint predictive in its own eigenvectors, and the floor.

use faer::{Mat, MatRef};

use crate::divergence::{ROUNDING, dropped_variance_cost};
use crate::linalg::{Svd, apply, column, norm, product, scaled_product, thin_svd};
use crate::{Dataset, Error, Posterior, Result, Sds, beyond_floats};

/// The full model's predictive of the test labels, apart from the training labels.
#[derive(Debug)]
pub struct FullPredictive {
    posterior: Posterior,
    /// Each mode's variance beyond the noise, h, descending. A mode is an eigenvector of the predictive covariance.
    variances: Vec<f64>,
    /// 1/(1+hᵢ).
    pub(crate) precisions: Vec<f64>,
    /// The modes in whitened coordinates, V, as columns.
    modes: Mat<f64>,
    /// The test inputs along the modes, T = UᵀT₀, with a row for each mode and d columns.
    pub(crate) test: Mat<f64>,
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
        if train.width() != test.width() {
            let (train, test) = (train.width(), test.width());
            return Err(Error::data(format!("the training rows have {train} features, but the test rows {test}")));
        }
        // The test rows come first, since another thread may be compressing the training rows meanwhile.
        let (factor, scale) = (test.factor()?, sds.noise().recip());
        let posterior = Posterior::new(train, Some(test), sds)?;
        let Svd { u, values, v: modes } = thin_svd(posterior.whiten(factor, scale).as_ref())?;
        // Past the rank, the floor should be zero and not rounding error to the fourth power.
        let rounding = (ROUNDING * values.len() as f64 * values[0]).min(1e-8);
        let variances: Vec<f64> =
            values.iter().map(|&value| if value > rounding { value * value } else { 0.0 }).collect();
        if !variances[0].is_finite() {
            return Err(beyond_floats("the predictive variance"));
        }
        let mut tail_costs = vec![0.0; variances.len() + 1];
        for (i, &variance) in variances.iter().enumerate().rev() {
            tail_costs[i] = tail_costs[i + 1] + dropped_variance_cost(variance);
        }
        let precisions = variances.iter().map(|h| 1.0 / (1.0 + h)).collect();
        let test = scaled_product(u.transpose(), factor, scale);
        Ok(FullPredictive { posterior, variances, precisions, modes, test, tail_costs })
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

    /// R⁻¹V times `weights`: combinations of the directions in weight space that carry the variances h.
    pub fn mode_directions(&self, weights: MatRef<'_, f64>) -> Mat<f64> {
        self.posterior.unwhiten(product(self.modes.as_ref(), weights).as_ref())
    }

    /// The predictive mean, for the labels of `train`.
    pub fn mean(&self, train: &Dataset) -> Result<FullMean> {
        let whitened = self.posterior.whitened_mean(train)?;
        let along_modes = apply(self.modes.transpose(), &whitened);
        // Not √h·Vᵀu, which is equal but multiplies V's rounding error by ‖u‖.
        let predicted = apply(self.test.as_ref(), self.posterior.unwhiten(column(&whitened)).col_as_slice(0));
        Ok(FullMean { along_modes, length: norm(&whitened), predicted })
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
