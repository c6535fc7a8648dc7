//! Bases against the full model, at some test inputs.

use faer::MatRef;
use subspan_core::{Lazy, Mean, ProjectedPosterior, ProjectedPredictive, TestRows};
use subspan_projection::host::{Problem, Source};
use subspan_projection::{Basis, Inputs};

use super::{Error, Method, Result};

/// The full model's predictive at some test inputs, from [`Regression::at`](crate::Regression::at).
///
/// It factorises once, so scoring many bases with one comparison is cheap.
#[derive(Debug)]
pub struct Comparison {
    problem: Problem,
    rows: Lazy<TestRows>,
}

impl Comparison {
    pub(super) fn new(problem: Problem) -> Comparison {
        Comparison { problem, rows: Lazy::default() }
    }

    /// No basis with k columns, at any scale, has a lower [`kl`](Scores::kl) or [`kl_cov`](Scores::kl_cov).
    pub fn floor(&self, k: usize) -> Result<f64> {
        Ok(self.problem.predictive(Inputs::Test).map_err(Error::of)?.floor(k))
    }

    /// A d×k basis, from a projection that may read these test inputs.
    pub fn basis(&self, method: &Method, k: usize) -> Result<Basis> {
        method.basis(&self.problem, k)
    }

    /// What a d×k basis loses. It is used as given, so its scale matters.
    pub fn score(&self, basis: MatRef<'_, f64>) -> Result<Scores> {
        self.scores(basis).map_err(Error::of)
    }

    fn scores(&self, basis: MatRef<'_, f64>) -> subspan_core::Result<Scores> {
        let (train, test, ks) = (self.problem.labelled()?, self.problem.inputs(Inputs::Test)?, [basis.ncols()]);
        let posterior = ProjectedPosterior::new(train, basis, self.problem.sds()?)?;
        let full = self.problem.predictive(Inputs::Test)?;
        let rows = self
            .rows
            .get(|| TestRows::new(full.posterior(), &TestRows::variances(full.posterior(), test)?, train, test))?;
        let predictive = ProjectedPredictive::new(full, &posterior, &ks)?;
        let (mean, whitened) = (full.mean(train)?, posterior.whitened_mean(train)?);
        let whitened = (self.problem.mean() != Mean::Full).then_some(&whitened[..]);
        Ok(Scores {
            kl_mean: whitened.map_or(Ok(vec![0.0]), |whitened| predictive.kl_mean(full, &mean, whitened))?[0],
            kl_cov: predictive.kl_cov()[0],
            kl_reverse: predictive.kl_reverse(full, whitened.map(|whitened| (&mean, whitened)))?[0],
            kl_pointwise: rows.score(&posterior, whitened, &ks)?[0].kl_pointwise,
        })
    }
}

/// How far a projected model is from the full one, in nats. Low means faithful, which need not be accurate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores {
    kl_mean: f64,
    kl_cov: f64,
    kl_reverse: f64,
    kl_pointwise: f64,
}

impl Scores {
    /// KL(projected ‖ full) between the joint predictives of the test labels.
    pub fn kl(&self) -> f64 {
        self.kl_mean + self.kl_cov
    }

    /// The part of [`kl`](Self::kl) that comes from the mean.
    pub fn kl_mean(&self) -> f64 {
        self.kl_mean
    }

    /// The part of [`kl`](Self::kl) that comes from the covariance.
    pub fn kl_cov(&self) -> f64 {
        self.kl_cov
    }

    /// KL(full ‖ projected).
    pub fn kl_reverse(&self) -> f64 {
        self.kl_reverse
    }

    /// The mean over test rows of the one-dimensional KL(projected ‖ full).
    pub fn kl_pointwise(&self) -> f64 {
        self.kl_pointwise
    }
}
