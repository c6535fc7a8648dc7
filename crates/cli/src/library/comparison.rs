//! Bases against the full model, at some test inputs.

use faer::MatRef;
use subspan_projection::Basis;

use super::{Error, Method, Result};

/// The full model's predictive at some test inputs, from [`Regression::at`](crate::Regression::at).
///
/// It factorises once, so scoring many bases with one comparison is cheap.
#[derive(Debug)]
pub struct Comparison(pub(super) subspan_engine::Comparison);

impl Comparison {
    /// No basis with k columns, at any scale, has a lower [`kl`](Scores::kl) or [`kl_cov`](Scores::kl_cov).
    pub fn floor(&self, k: usize) -> Result<f64> {
        self.0.floor(k).map_err(Error::of)
    }

    /// A d×k basis, from a projection that may read these test inputs.
    pub fn basis(&self, method: &Method, k: usize) -> Result<Basis> {
        self.0.basis(&method.projection, &method.spec, k, method.seed).map_err(Error::of)
    }

    /// What a d×k basis loses. It is used as given, so its scale matters.
    pub fn score(&self, basis: MatRef<'_, f64>) -> Result<Scores> {
        Ok(self.scores(basis, &[basis.ncols()])?[0])
    }

    /// The scores of a basis's first 1, 2, … columns, for about the price of the whole basis.
    pub fn curve(&self, basis: MatRef<'_, f64>) -> Result<Vec<Scores>> {
        self.scores(basis, &Vec::from_iter(1..=basis.ncols()))
    }

    /// What any other method's Gaussian predictive of the test labels loses, such as an ensemble's.
    ///
    /// `covariance` is m×m and leaves out the noise, which is added. A column of m variances gives no joint score.
    pub fn score_gaussian(&self, mean: &[f64], covariance: MatRef<'_, f64>) -> Result<GaussianScores> {
        let predictive = subspan_core::Predictive { mean: mean.to_vec(), covariance: covariance.to_owned() };
        self.0.score_any(&predictive).map(GaussianScores).map_err(Error::of)
    }

    /// The full model's own scores. Its divergences are 0, so only those against test labels tell anything.
    pub fn full_scores(&self) -> Result<Scores> {
        self.0.full_scores().map(Scores).map_err(Error::of)
    }

    fn scores(&self, basis: MatRef<'_, f64>, ks: &[usize]) -> Result<Vec<Scores>> {
        Ok(self.0.score(basis, ks).map_err(Error::of)?.into_iter().map(Scores).collect())
    }
}

/// How far a projected model is from the full one, in nats. Low means faithful, which need not be accurate.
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

    /// The sum of its predictive variances beyond the noise, over the full model's.
    pub fn variance_kept(&self) -> f64 {
        self.0.variance_kept
    }

    /// The root mean squared error, if there are [test labels](crate::Regression::at_labelled).
    pub fn rmse(&self) -> Option<f64> {
        self.0.held_out.map(|scores| scores.rmse)
    }

    /// The mean negative log density of a test label, if there are any.
    pub fn nll(&self) -> Option<f64> {
        self.0.held_out.map(|scores| scores.nll)
    }

    /// The share of the test labels within their 95% intervals, if there are any.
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

    /// The sum of its variances, over the full model's beyond the noise.
    pub fn variance_kept(&self) -> f64 {
        self.0.variance_kept
    }
}
