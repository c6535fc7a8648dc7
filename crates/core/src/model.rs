//! The settings of the regression model.

use subspan_message::ErrorKind;

use crate::{Error, Result};

/// The two standard deviations of the model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sds {
    noise: f64,
    prior: f64,
}

impl Sds {
    /// Checks σ and λ. Both must be positive and finite, and have finite reciprocals.
    pub fn new(noise: f64, prior: f64) -> Result<Sds> {
        for (name, sd) in [("noise_sd", noise), ("prior_sd", prior)] {
            if !(sd.is_normal() && sd > 0.0) {
                return Err(Error::new(
                    ErrorKind::Setting,
                    format!("{name} is {sd:?}, but must be a positive, finite number"),
                ));
            }
        }
        Ok(Sds { noise, prior })
    }

    /// σ, the sd of the labels' noise.
    pub fn noise(self) -> f64 {
        self.noise
    }

    /// λ, the sd of the prior on each weight.
    pub fn prior(self) -> f64 {
        self.prior
    }
}

/// Where the projected model gets its predictive mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mean {
    /// From its own posterior in the subspace.
    #[default]
    Projected,
    /// From the full posterior, so that only the uncertainty is projected, as in subspace Laplace methods.
    Full,
}
