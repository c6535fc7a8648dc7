//! Anything that predicts a problem's test rows, and so can be scored against the full model.

use std::fmt::Debug;

use faer::{Mat, MatRef};

use crate::divergence::trace;
use crate::linalg::{Cholesky, apply, column, is_finite, product};
use crate::{Error, Problem, Result, Side};

/// The share of a covariance's trace that may be rounding error, which allows for 32-bit floats.
const ROUNDING: f64 = 1e-5;

/// A Gaussian over m test rows, in the labels' units and without the noise.
#[derive(Clone, Debug)]
pub struct Predictive {
    /// The mean of each row. For a network's rows, it is what is added to the network's own outputs.
    pub mean: Vec<f64>,
    /// Either m×m, or only each example's block, one below the other: m×1 where each example has one row.
    pub covariance: Mat<f64>,
}

impl Predictive {
    /// This predictive with its covariance made symmetric. Fails unless it is a Gaussian over m rows, `block` for each
    /// example.
    pub(crate) fn checked(&self, m: usize, block: usize, noise: f64) -> Result<Predictive> {
        let ((rows, columns), count) = (self.covariance.shape(), self.mean.len());
        if count != m || rows != m || ![m, block].contains(&columns) {
            return Err(Error::data(format!(
                "the mean has {count} entries and the covariance is {rows}×{columns}, but there are {m} test rows"
            )));
        } else if !is_finite(column(&self.mean)) || !is_finite(self.covariance.as_ref()) {
            return Err(Error::data("the mean or the covariance holds an infinite or NaN value"));
        }
        let mut covariance = Mat::zeros(m, columns);
        if columns > block {
            (0..m).step_by(block).try_for_each(|first| checked(self.block(first, block), noise).map(drop))?;
        }
        for first in (0..m).step_by(columns) {
            covariance.as_mut().subrows_mut(first, columns).copy_from(checked(self.block(first, columns), noise)?);
        }
        Ok(Predictive { mean: self.mean.clone(), covariance })
    }

    /// Each example's block of this `size`, one below the other and over σ².
    pub(crate) fn blocks(&self, size: usize, noise: f64) -> Mat<f64> {
        Mat::from_fn(self.mean.len(), size, |i, j| self.block(i - i % size, size)[(i % size, j)] / (noise * noise))
    }

    /// The block of this `size` that starts at the row `first`.
    pub(crate) fn block(&self, first: usize, size: usize) -> MatRef<'_, f64> {
        self.covariance.submatrix(first, if self.is_joint() { first } else { 0 }, size, size)
    }
}

/// A kind of posterior. [`Scorer::score_any`](crate::Scorer::score_any) scores any of them.
pub trait Approximation: Debug + Send + Sync {
    /// The prediction of the test rows. Unless `wants_joint` is set, each example's block of the covariance is enough.
    fn predictive(&self, problem: &dyn Problem, wants_joint: bool) -> Result<Predictive>;

    /// Whether [`predictive`](Self::predictive) can give the joint covariance.
    fn is_joint(&self) -> bool {
        true
    }
}

/// The posterior on all the features.
#[derive(Debug)]
pub struct FullModel;

impl Approximation for FullModel {
    fn predictive(&self, problem: &dyn Problem, wants_joint: bool) -> Result<Predictive> {
        let (posterior, test) = (problem.predictive(Side::Test)?.posterior(), problem.inputs(Side::Test)?);
        let relative = if wants_joint { posterior.covariance(test)? } else { posterior.blocks(test)? };
        let mean = problem.test_rows()?.means().map(|mean| mean + problem.label_mean()).collect();
        Ok(Predictive { mean, covariance: relative * problem.sds()?.noise().powi(2) })
    }
}

/// The posterior in a subspace, as the test rows see it.
#[derive(Debug)]
pub(crate) struct Subspace<'a> {
    /// A root of the predictive covariance, m×k.
    pub root: MatRef<'a, f64>,
    /// The combination of the root's columns that is the predictive mean. `None` if the full mean is kept.
    pub weights: Option<&'a [f64]>,
}

impl Approximation for Subspace<'_> {
    fn predictive(&self, problem: &dyn Problem, wants_joint: bool) -> Result<Predictive> {
        let m = self.root.nrows();
        let size = if wants_joint { m } else { problem.inputs(Side::Test)?.block() };
        let mut covariance = Mat::zeros(m, size);
        for first in (0..m).step_by(size) {
            let root = self.root.subrows(first, size);
            covariance.as_mut().subrows_mut(first, size).copy_from(product(root, root.transpose()));
        }
        let centred = match self.weights {
            Some(weights) => apply(self.root, weights),
            None => problem.test_rows()?.means().collect(),
        };
        Ok(Predictive { mean: centred.iter().map(|mean| mean + problem.label_mean()).collect(), covariance })
    }
}

/// Another method's predictive, which is checked before it is scored.
impl Approximation for Predictive {
    fn predictive(&self, problem: &dyn Problem, _: bool) -> Result<Predictive> {
        let test = problem.inputs(Side::Test)?;
        self.checked(test.count(), test.block(), problem.sds()?.noise())
    }

    fn is_joint(&self) -> bool {
        self.covariance.nrows() == self.covariance.ncols()
    }
}

/// The symmetric part of `covariance`. Fails if the matrix is not a covariance.
fn checked(covariance: MatRef<'_, f64>, noise: f64) -> Result<Mat<f64>> {
    let (size, allowed) = (covariance.nrows(), ROUNDING * (trace(covariance).abs() + ROUNDING * noise * noise));
    if (0..size).any(|j| (0..j).any(|i| (covariance[(i, j)] - covariance[(j, i)]).abs() > allowed)) {
        return Err(Error::data("the covariance is not symmetric"));
    }
    let symmetric = Mat::from_fn(size, size, |i, j| 0.5 * (covariance[(i, j)] + covariance[(j, i)]));
    match Cholesky::new(symmetric.clone(), allowed) {
        Some(_) => Ok(symmetric),
        None => Err(Error::data("the covariance has a negative variance in some direction")),
    }
}
