//! The divergence from the full model of a Gaussian predictive that any other method gave.

use faer::{Mat, MatRef};

use crate::linalg::{Cholesky, column, is_finite, scaled};
use crate::{Error, Problem, Result, Side, beyond_floats};

/// The share of a covariance's trace that may be rounding error, which allows for 32-bit floats.
const ROUNDING: f64 = 1e-5;

/// How far a Gaussian predictive is from the full model's, in nats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Divergence {
    /// The part of KL(other ‖ full) that comes from the mean.
    pub kl_mean: f64,
    /// The part that comes from the covariance.
    pub kl_cov: f64,
    /// KL(full ‖ other).
    pub kl_reverse: f64,
}

/// The scores of another method's predictive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GaussianScores {
    /// Between the joint predictives, if the whole covariance was given.
    pub joint: Option<Divergence>,
    /// The mean over examples of KL(other ‖ full).
    pub kl_pointwise: f64,
    /// Its variances' sum, over the full model's.
    pub variance_kept: f64,
}

/// Scores a predictive of the test rows, whose `covariance` leaves out the noise.
///
/// That is m×m, or else only its diagonal blocks, one below the other: m×1 where each example has one row.
pub fn score_gaussian(problem: &dyn Problem, mean: &[f64], covariance: MatRef<'_, f64>) -> Result<GaussianScores> {
    let (test, noise) = (problem.inputs(Side::Test)?, problem.sds()?.noise());
    let (m, block) = (test.count(), test.block());
    if mean.len() != m || covariance.nrows() != m || ![m, block].contains(&covariance.ncols()) {
        let (count, (rows, columns)) = (mean.len(), covariance.shape());
        return Err(Error::data(format!(
            "the mean has {count} entries and the covariance is {rows}×{columns}, but there are {m} test rows"
        )));
    } else if !is_finite(column(mean)) || !is_finite(covariance) {
        return Err(Error::data("the mean or the covariance holds an infinite or NaN value"));
    }
    let (own, posterior) = (scaled(covariance, noise.powi(-2)), problem.predictive(Side::Test)?.posterior());
    let gap: Vec<f64> = problem.test_rows()?.moments().zip(mean).map(|((full, _), own)| (own - full) / noise).collect();
    let is_joint = own.ncols() == m;
    let full = is_joint.then(|| posterior.covariance(test)).transpose()?;
    let (blocks, mut pointwise, mut traces) = (posterior.blocks(test)?, 0.0, (0.0, 0.0));
    for first in (0..m).step_by(block) {
        let (own, full) =
            (own.submatrix(first, if is_joint { first } else { 0 }, block, block), blocks.subrows(first, block));
        let Divergence { kl_mean, kl_cov, .. } =
            divergence(checked(own)?, full.to_owned(), &gap[first..first + block])?;
        pointwise += (kl_mean + kl_cov) * block as f64 / m as f64;
        traces = (traces.0 + trace(own), traces.1 + trace(full));
    }
    let joint = full.map(|full| divergence(checked(own.as_ref())?, full, &gap)).transpose()?;
    Ok(GaussianScores { joint, kl_pointwise: pointwise, variance_kept: share_kept(traces.0, traces.1) })
}

pub(crate) fn trace(matrix: MatRef<'_, f64>) -> f64 {
    matrix.diagonal().column_vector().sum()
}

/// Where the full model has no variance, none is lost.
pub(crate) fn share_kept(own: f64, full: f64) -> f64 {
    if full > 0.0 { own / full } else { 1.0 }
}

/// Its symmetric part, unless it is no covariance.
fn checked(covariance: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let (size, allowed) = (covariance.nrows(), ROUNDING * (trace(covariance).abs() + ROUNDING));
    if (0..size).any(|j| (0..j).any(|i| (covariance[(i, j)] - covariance[(j, i)]).abs() > allowed)) {
        return Err(Error::data("the covariance is not symmetric"));
    }
    let symmetric = Mat::from_fn(size, size, |i, j| 0.5 * (covariance[(i, j)] + covariance[(j, i)]));
    match Cholesky::new(symmetric.clone(), allowed) {
        Some(_) => Ok(symmetric),
        None => Err(Error::data("the covariance has a negative variance in some direction")),
    }
}

/// Between two Gaussians whose covariances are the identity plus `own` and `full`, and whose means lie `gap` apart.
pub(crate) fn divergence(own: Mat<f64>, full: Mat<f64>, gap: &[f64]) -> Result<Divergence> {
    let root = |matrix| Cholesky::new(matrix, 1.0).ok_or_else(|| beyond_floats("the predictive covariance"));
    let (own, full) = (root(own)?, root(full)?);
    let ((kl_mean, kl_cov), reverse) = (one_way(&own, &full, gap), one_way(&full, &own, gap));
    let divergence = Divergence { kl_mean, kl_cov, kl_reverse: reverse.0 + reverse.1 };
    if (kl_mean + kl_cov + divergence.kl_reverse).is_finite() { Ok(divergence) } else { Err(beyond_floats("kl")) }
}

/// The two parts of KL(from ‖ to). Each is a sum of terms that are not negative, so that nothing cancels.
fn one_way(from: &Cholesky, to: &Cholesky, gap: &[f64]) -> (f64, f64) {
    let size = gap.len();
    let mut ratio = Mat::from_fn(size, size + 1, |i, j| match j {
        _ if j == size => gap[i],
        _ if j <= i => from.lower()[(i, j)],
        _ => 0.0,
    });
    to.whiten(ratio.as_mut());
    let of_column = |j: usize| {
        let excess = ratio[(j, j)].powi(2) - 1.0;
        (excess - 2.0 * ratio[(j, j)].ln()).max(0.0) + ratio.col(j).subrows(j + 1, size - j - 1).squared_norm_l2()
    };
    (0.5 * ratio.col(size).squared_norm_l2(), 0.5 * (0..size).map(of_column).sum::<f64>())
}
