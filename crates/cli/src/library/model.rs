//! A fitted subspace model and its predictions.

use faer::{Mat, MatRef};
use subspan_core::linalg::{apply, is_finite, product};
use subspan_core::{Mean, Posterior, ProjectedPosterior};
use subspan_projection::host::{Problem, Source};

use super::{Error, Result};

/// A subspace's posterior, in the basis's coordinates and over the features.
#[derive(Clone, Debug)]
pub(crate) struct Weights {
    /// S, k×k. The coordinates' covariance is S·Sᵀ.
    pub root: Mat<f64>,
    /// The coordinates' mean.
    pub coordinates: Vec<f64>,
    /// The mean over the features: the basis times `coordinates`, unless the full mean is kept.
    pub mean: Vec<f64>,
    /// The basis times S.
    pub spread: Mat<f64>,
    pub noise_sd: f64,
}

impl Weights {
    pub fn new(problem: &Problem, basis: MatRef<'_, f64>) -> subspan_core::Result<Weights> {
        let (train, sds) = (problem.labelled()?, problem.sds()?);
        let posterior = ProjectedPosterior::new(train, basis, sds)?;
        let (root, coordinates) = (posterior.covariance_root(), posterior.mean(train)?);
        let mean = match problem.mean() {
            Mean::Full => Posterior::new(train, None, sds)?.mean(train)?,
            _ => apply(basis, &coordinates),
        };
        Ok(Weights { spread: product(basis, root.as_ref()), root, coordinates, mean, noise_sd: sds.noise() })
    }
}

pub(super) fn check_inputs(inputs: MatRef<'_, f64>, features: usize) -> Result<()> {
    if inputs.ncols() != features {
        Err(Error(format!("the inputs have {} columns, but the model has {features} features", inputs.ncols())))
    } else if !is_finite(inputs) {
        Err(Error("the inputs hold an infinite or NaN value".into()))
    } else {
        Ok(())
    }
}

/// A regression in a subspace, from [`Regression::fit`](crate::Regression::fit). It no longer holds the training data.
#[derive(Clone, Debug)]
pub struct Model(Weights);

impl Model {
    pub(super) fn new(weights: Weights) -> Model {
        Model(weights)
    }

    /// The posterior mean of the d weights.
    pub fn weights(&self) -> &[f64] {
        &self.0.mean
    }

    /// Its prediction of each row.
    pub fn predict(&self, inputs: MatRef<'_, f64>) -> Result<Prediction> {
        check_inputs(inputs, self.0.mean.len())?;
        Prediction::new(subspan_core::predict(inputs, &self.0.mean, self.0.spread.as_ref(), self.0.noise_sd))
    }
}

/// A Gaussian for each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    mean: Vec<f64>,
    sd: Vec<f64>,
}

impl Prediction {
    pub(super) fn new((mean, sd): (Vec<f64>, Vec<f64>)) -> Result<Prediction> {
        if !mean.iter().chain(&sd).all(|value| value.is_finite()) {
            return Err(Error::of(subspan_core::beyond_floats("the prediction")));
        }
        Ok(Prediction { mean, sd })
    }

    /// The predictive means.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The predictive sds, noise included.
    pub fn sd(&self) -> &[f64] {
        &self.sd
    }
}
