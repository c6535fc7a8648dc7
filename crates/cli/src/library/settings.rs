//! The settings of the regression model.

use subspan_core::Mean;
use subspan_engine::{MeanOption, ModelSettings, Variance};

use super::{Error, ErrorKind, Result};

/// The settings of the regression model. By default both sds are estimated from the training rows, and the posterior
/// mean is projected into the subspace.
///
/// A [`Model`](crate::Model) that is fitted on [`Data`](crate::Data) is calibrated, and has the full model's variance
/// wherever that fits in memory. Scores and a [`Regression`](crate::Regression) ignore those two settings.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Settings {
    pub(super) noise_sd: Option<f64>,
    pub(super) prior_sd: Option<f64>,
    pub(super) is_centred: bool,
    pub(super) mean: Mean,
    pub(super) calibrates: Option<bool>,
    pub(super) variance: Option<Variance>,
}

impl Settings {
    /// The defaults.
    pub fn new() -> Settings {
        Settings::default()
    }

    /// Fixes σ, the sd of the labels' noise.
    pub fn noise_sd(self, noise_sd: f64) -> Settings {
        Settings { noise_sd: Some(noise_sd), ..self }
    }

    /// Fixes λ, the sd of the prior on each weight.
    pub fn prior_sd(self, prior_sd: f64) -> Settings {
        Settings { prior_sd: Some(prior_sd), ..self }
    }

    /// Says that you centred the inputs and labels, so that the evidence counts n − 1 observations.
    pub fn already_centred(self) -> Settings {
        Settings { is_centred: true, ..self }
    }

    /// Keeps the full posterior mean and projects only the uncertainty, as subspace Laplace methods do.
    pub fn keep_full_mean(self) -> Settings {
        Settings { mean: Mean::Full, ..self }
    }

    /// Makes a fit fail if its predictive sds cannot be calibrated, that is, scaled to the errors on held-out rows.
    ///
    /// By default a fit calibrates too, but gives an uncalibrated model and a warning if that is impossible.
    pub fn calibrate(self) -> Settings {
        Settings { calibrates: Some(true), ..self }
    }

    /// Turns calibration off: the model keeps its own predictive sds, with Gaussian intervals.
    pub fn no_calibrate(self) -> Settings {
        Settings { calibrates: Some(false), ..self }
    }

    /// Takes the predictive sds from the full model, as is the default, and warns if that does not fit in memory.
    pub fn full_variance(self) -> Settings {
        Settings { variance: Some(Variance::Full), ..self }
    }

    /// Takes the predictive sds from the subspace, not from the full model.
    pub fn subspace_variance(self) -> Settings {
        Settings { variance: Some(Variance::Subspace), ..self }
    }

    /// The settings as an experiment's `[model]`, for data that the engine preprocesses.
    pub(super) fn for_engine(&self) -> Result<ModelSettings> {
        if self.is_centred {
            let problem =
                "`already_centred` is for a `Regression`; `Data` is centred unless its `preprocess` is \"none\"";
            return Err(Error::new(ErrorKind::Setting, problem));
        }
        let mean = (self.mean == Mean::Full).then_some(MeanOption::Full);
        Ok(ModelSettings { noise_sd: self.noise_sd.map(Into::into), prior_sd: self.prior_sd.map(Into::into), mean })
    }
}
