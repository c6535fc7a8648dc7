//! The one fitted model. It preprocesses, predicts, saves and loads, whichever front made it.

mod file;
mod predictions;

use std::path::PathBuf;

use faer::{Mat, MatRef};
pub use file::check_replaces_only;
pub use predictions::{Predictions, interval_sds};
use subspan_core::linalg::{apply, column, norm, product};
use subspan_core::{Dataset, GivenProblem, HeldOut, Mean, Posterior, Problem, ProjectedPosterior, Sds, held_out};
use subspan_data::Preparation;

use crate::{Error, ErrorKind, Result};

/// A weight's posterior.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effect {
    /// Its mean.
    pub weight: f64,
    /// Its sd, within the subspace.
    pub sd: f64,
}

/// A regression in a subspace, with all that is needed to apply it to new rows. It holds no training data.
///
/// For a preprocessed row x, the predictive mean is x·w plus the label mean, and the variance is σ² + ‖xᵀPS‖².
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    projection: String,
    preparation: Preparation,
    /// The basis, P, d×k.
    basis: Mat<f64>,
    /// The posterior mean in the basis's coordinates.
    coordinates: Vec<f64>,
    /// The root of their covariance, S, k×k: that covariance is S·Sᵀ.
    root: Mat<f64>,
    /// The mean over the features, w: the basis times `coordinates`, unless the full mean is kept.
    weights: Vec<f64>,
    /// The product PS.
    spread: Mat<f64>,
    sds: Sds,
    /// The noise sd that cross-validation found, σ̂. Every predictive sd is multiplied by σ̂/σ.
    calibration: Option<f64>,
    /// The files and folders that it was fitted on, which saving must not change.
    input_paths: Vec<PathBuf>,
}

impl Model {
    /// The regression of `problem` in the span of a d×k basis. `preparation` made the problem's rows.
    pub fn new(problem: &GivenProblem, basis: Mat<f64>, projection: &str, preparation: Preparation) -> Result<Model> {
        let (train, sds) = (problem.labelled()?, problem.sds()?);
        let posterior = ProjectedPosterior::new(train, basis.as_ref(), sds)?;
        let (root, coordinates) = (posterior.covariance_root(), posterior.mean(train)?);
        let weights = match problem.mean() {
            Mean::Full => Posterior::new(train, None, sds)?.mean(train)?,
            _ => apply(basis.as_ref(), &coordinates),
        };
        let spread = product(basis.as_ref(), root.as_ref());
        Ok(Model {
            projection: projection.into(),
            preparation,
            basis,
            coordinates,
            root,
            weights,
            spread,
            sds,
            calibration: None,
            input_paths: Vec::new(),
        })
    }

    /// The name of the projection that gave its basis.
    pub fn projection(&self) -> &str {
        &self.projection
    }

    /// How a table's rows become its inputs.
    pub fn preparation(&self) -> &Preparation {
        &self.preparation
    }

    /// Its d×k basis.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.basis.as_ref()
    }

    /// The posterior mean of the d weights on the preprocessed features.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The sds of the noise and the prior.
    pub fn sds(&self) -> Sds {
        self.sds
    }

    /// The same model, with its intervals widened or narrowed to this noise sd.
    pub(crate) fn calibrated(self, noise_sd: f64) -> Result<Model> {
        if !(noise_sd / self.sds.noise()).is_normal() {
            return Err(Error::new(
                ErrorKind::Numerical,
                "the cross-validated errors are all 0, so they cannot calibrate the intervals",
            )
            .remedy("check that no feature gives the label away"));
        }
        Ok(Model { calibration: Some(noise_sd), ..self })
    }

    /// The noise sd that cross-validation found, if the model is calibrated.
    pub fn calibrated_noise_sd(&self) -> Option<f64> {
        self.calibration
    }

    fn widening(&self) -> f64 {
        self.calibration.map_or(1.0, |calibrated| calibrated / self.sds.noise())
    }

    /// Its scores on labelled rows that are preprocessed already.
    pub(crate) fn score(&self, rows: &Dataset) -> Result<HeldOut> {
        held_out(rows, &self.weights, self.spread.as_ref(), self.sds.noise(), self.widening())
    }

    /// The weight of each feature in the data's own units, and then the intercept.
    ///
    /// The intercept's sd leaves out the error of the labels' mean, as the predictions do.
    pub fn effects(&self) -> (Vec<Effect>, Effect) {
        let (centres, scales): (Vec<f64>, Vec<f64>) = self.preparation.centres_and_scales().unzip();
        let effect = |(j, scale): (usize, &f64)| Effect {
            weight: self.weights[j] / scale,
            sd: self.widening() * self.spread.row(j).norm_l2() / scale,
        };
        let origin: Vec<f64> = centres.iter().zip(&scales).map(|(centre, scale)| -centre / scale).collect();
        let intercept = Effect {
            weight: self.preparation.label_mean() + apply(column(&origin).transpose(), &self.weights)[0],
            sd: self.widening() * norm(&apply(self.spread.transpose(), &origin)),
        };
        (scales.iter().enumerate().map(effect).collect(), intercept)
    }
}
