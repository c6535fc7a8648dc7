//! Scores bases against the full model, at some test inputs.

use faer::MatRef;
use subspan_projection::Basis;

use super::{Error, Method, Result};

/// Scores bases against the full model's predictions at some test inputs. Get one from
/// [`Regression::at`](crate::Regression::at).
///
/// It factorises once, so scoring many bases with one comparison is cheap.
#[derive(Debug)]
pub struct Comparison(pub(super) subspan_engine::Comparison);

impl Comparison {
    /// A lower bound on the [`kl`](Scores::kl) and [`kl_cov`](Scores::kl_cov) of every basis with k columns, at any scale.
    pub fn floor(&self, k: usize) -> Result<f64> {
        self.0.floor(k).map_err(Error::of)
    }

    /// A d×k basis, from a projection that may read these test inputs.
    pub fn basis(&self, method: &Method, k: usize) -> Result<Basis> {
        self.0.basis(&method.projection, &method.spec, k, method.seed).map_err(Error::of)
    }

    /// The scores of a d×k basis. The basis is not normalised, so its scale changes them.
    pub fn score(&self, basis: MatRef<'_, f64>) -> Result<Scores> {
        Ok(self.scores(basis, &[basis.ncols()])?[0])
    }

    /// The scores of a basis's first 1, 2, … columns, for about the price of the whole basis.
    pub fn curve(&self, basis: MatRef<'_, f64>) -> Result<Vec<Scores>> {
        self.scores(basis, &Vec::from_iter(1..=basis.ncols()))
    }

    /// The scores of a Gaussian prediction of the test labels from any other method, such as an ensemble.
    ///
    /// `covariance` is m×m and must leave out the noise, which this call adds. It may also be one column of m
    /// variances, and the joint scores are then `None`.
    pub fn score_gaussian(&self, mean: &[f64], covariance: MatRef<'_, f64>) -> Result<GaussianScores> {
        let predictive = subspan_core::Predictive { mean: mean.to_vec(), covariance: covariance.to_owned() };
        self.0.score_any(&predictive).map(GaussianScores).map_err(Error::of)
    }

    /// The full model's scores. Its divergences are all 0, so only the RMSE, the NLL and the coverage are of use.
    pub fn full_scores(&self) -> Result<Scores> {
        self.0.full_scores().map(Scores).map_err(Error::of)
    }

    fn scores(&self, basis: MatRef<'_, f64>, ks: &[usize]) -> Result<Vec<Scores>> {
        Ok(self.0.score(basis, ks).map_err(Error::of)?.into_iter().map(Scores).collect())
    }
}

/// How far a projected model is from the full one, in nats.
///
/// A low divergence means that the two models predict alike, not that either predicts the labels well.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores(subspan_core::Scores);

impl Scores {
    /// KL(projected ‖ full) between the joint predictives of the test labels.
    pub fn kl(&self) -> f64 {
        self.0.kl()
    }

    /// The part of [`kl`](Self::kl) that comes from the mean.
    pub fn kl_mean(&self) -> f64 {
        self.0.kl_mean
    }

    /// The part of [`kl`](Self::kl) that comes from the covariance.
    pub fn kl_cov(&self) -> f64 {
        self.0.kl_cov
    }

    /// KL(full ‖ projected).
    pub fn kl_reverse(&self) -> f64 {
        self.0.kl_reverse
    }

    /// The mean over test rows of the one-dimensional KL(projected ‖ full).
    pub fn kl_pointwise(&self) -> f64 {
        self.0.kl_pointwise
    }

    /// The sum of the predictive variances without the noise, divided by the full model's sum.
    pub fn variance_kept(&self) -> f64 {
        self.0.variance_kept
    }

    /// The root mean squared error, if there are [test labels](crate::Regression::at_labelled).
    pub fn rmse(&self) -> Option<f64> {
        self.0.held_out.map(|scores| scores.rmse)
    }

    /// The mean negative log density of a test label. `None` without test labels.
    pub fn nll(&self) -> Option<f64> {
        self.0.held_out.map(|scores| scores.nll)
    }

    /// The share of the test labels within their 95% intervals. `None` without test labels.
    pub fn coverage(&self) -> Option<f64> {
        self.0.held_out.map(|scores| scores.coverage)
    }
}

/// How far another method's predictive is from the full model's, in nats.
///
/// The joint divergences are `None` if only the variances were given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GaussianScores(subspan_core::Scores);

impl GaussianScores {
    fn joint(&self, value: f64) -> Option<f64> {
        (!self.0.lacks_joint).then_some(value)
    }

    /// KL(other ‖ full) between the joint predictives.
    pub fn kl(&self) -> Option<f64> {
        self.joint(self.0.kl())
    }

    /// The part of [`kl`](Self::kl) that comes from the mean.
    pub fn kl_mean(&self) -> Option<f64> {
        self.joint(self.0.kl_mean)
    }

    /// The part of [`kl`](Self::kl) that comes from the covariance.
    pub fn kl_cov(&self) -> Option<f64> {
        self.joint(self.0.kl_cov)
    }

    /// KL(full ‖ other).
    pub fn kl_reverse(&self) -> Option<f64> {
        self.joint(self.0.kl_reverse)
    }

    /// The mean over test rows of the one-dimensional KL(other ‖ full).
    pub fn kl_pointwise(&self) -> f64 {
        self.0.kl_pointwise
    }

    /// The sum of the given variances, divided by the full model's sum without the noise.
    pub fn variance_kept(&self) -> f64 {
        self.0.variance_kept
    }
}
