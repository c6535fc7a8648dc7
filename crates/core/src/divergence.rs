//! The formulas of step 5, and the one place that decides what is rounding error.

use faer::{Mat, MatRef};

use crate::linalg::Cholesky;
use crate::{Result, numerical_error};

/// The relative error of a short chain of stable operations.
pub(crate) const ROUNDING: f64 = 32.0 * f64::EPSILON;

/// The relative error of a predictive mean, which has been through several factorisations.
const MEAN_ROUNDING: f64 = 32.0 * ROUNDING;

/// The relative error of a result that went through a Gram matrix.
const GRAM_ROUNDING: f64 = 1e-9;

/// g(h) = ln(1+h) − h/(1+h): twice the cost of leaving out a direction of variance h.
pub(crate) fn dropped_variance_cost(h: f64) -> f64 {
    let x = h / (1.0 + h);
    if x > 0.01 {
        return h.ln_1p() - x;
    }
    // The two terms cancel, so sum the series x²/2 + x³/3 + … instead.
    (2..=10).rev().fold(0.0, |sum, power| sum * x + 1.0 / f64::from(power)) * x * x
}

/// Half of `gains − losses`, a divergence between k-dimensional models that only rounding can make negative.
///
/// `spread` is ‖F‖², which bounds the error of the log-determinant.
pub(crate) fn half_difference(what: &'static str, gains: f64, losses: f64, k: usize, spread: f64) -> Result<f64> {
    let (difference, size) = (gains - losses, gains + losses);
    if difference.is_finite() && difference > 0.25 * ROUNDING * (size + k as f64) {
        Ok(0.5 * difference)
    } else if difference.is_finite()
        && -difference <= GRAM_ROUNDING * size + ROUNDING * k as f64 * (1.0 + spread.sqrt())
    {
        Ok(0.0)
    } else {
        Err(numerical_error(what))
    }
}

/// Half of a sum of squared differences, between means whose own sum of squares is `size`.
pub(crate) fn half_squares(what: &'static str, squares: f64, size: f64) -> Result<f64> {
    if !(squares.is_finite() && size.is_finite()) {
        return Err(numerical_error(what));
    }
    Ok(if squares > MEAN_ROUNDING * MEAN_ROUNDING * size { 0.5 * squares } else { 0.0 })
}

pub(crate) fn trace(matrix: MatRef<'_, f64>) -> f64 {
    matrix.diagonal().column_vector().sum()
}

/// The approximate variance as a share of the full one. It is 1 where the full model has no variance to lose.
pub(crate) fn share_kept(approximate: f64, full: f64) -> f64 {
    if full > 0.0 { approximate / full } else { 1.0 }
}

/// `kl_mean`, `kl_cov` and `kl_reverse` between two Gaussians whose covariances are the identity plus `approximate` and `full`,
/// and whose means lie `gap` apart.
pub(crate) fn divergences(approximate: Mat<f64>, full: Mat<f64>, gap: &[f64]) -> Result<[f64; 3]> {
    let root = |matrix| Cholesky::new(matrix, 1.0).ok_or_else(|| numerical_error("the predictive covariance"));
    let (approximate, full) = (root(approximate)?, root(full)?);
    let ((kl_mean, kl_cov), reverse) = (one_way(&approximate, &full, gap), one_way(&full, &approximate, gap));
    let all = [kl_mean, kl_cov, reverse.0 + reverse.1];
    if all.iter().sum::<f64>().is_finite() { Ok(all) } else { Err(numerical_error("kl")) }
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

/// The mean over examples of KL(approximate ‖ full), from the blocks of each, one below the other.
pub(crate) fn mean_divergence(gap: &[f64], approximate: MatRef<'_, f64>, full: MatRef<'_, f64>) -> Result<f64> {
    let (size, mut sum) = (approximate.ncols(), 0.0);
    for first in (0..gap.len()).step_by(size) {
        let [approximate, full] = [approximate, full].map(|blocks| blocks.subrows(first, size).to_owned());
        let [kl_mean, kl_cov, _] = divergences(approximate, full, &gap[first..first + size])?;
        sum += kl_mean + kl_cov;
    }
    Ok(sum / (gap.len() / size) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_meets_the_closed_form_and_keeps_its_digits() {
        let h: f64 = 0.0101;
        assert!((dropped_variance_cost(h) / (h.ln_1p() - h / (1.0 + h)) - 1.0).abs() < 1e-13);
        assert!((dropped_variance_cost(1e-12) / 5e-25 - 1.0).abs() < 1e-11);
    }

    #[test]
    fn only_rounding_error_is_taken_for_zero() {
        assert_eq!(half_difference("kl", 1.0, 1.0 + 1e-15, 1, 1.0).unwrap(), 0.0);
        assert!(half_difference("kl", 1.0, 1.0 + 1e-6, 1, 1.0).is_err());
        assert!(half_difference("kl", f64::NAN, 1.0, 1, 1.0).is_err());
        assert!(half_difference("kl", f64::INFINITY, 1.0, 1, 1.0).is_err());
        assert!(half_squares("kl", f64::NAN, 1.0).is_err());
    }
}
