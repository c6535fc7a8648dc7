//! From `[model]` to the settings of the regression.

use subspan_core::{Dataset, Evidence, Mean, maximise_evidence};
use subspan_data::Weighting;
use subspan_projection::Auto;
use toml::Table;

use super::sweep::Variant;
use crate::Result;
use crate::experiment::ModelSettings;

/// The range of a given sd, within which its square can be computed.
const SD_RANGE: std::ops::RangeInclusive<f64> = 1e-150..=1e150;

/// σ and λ, where `None` leaves one to the evidence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PointModel {
    pub noise: Option<f64>,
    pub prior: Option<f64>,
    pub mean: Mean,
}

impl PointModel {
    /// Reads a variant of `[model]`. It also returns the options with their defaults filled in.
    pub fn new(variant: &Variant<'_>, is_from_files: bool) -> Result<(PointModel, Table)> {
        let mut given: ModelSettings =
            subspan_projection::host::read_options(variant.options()).map_err(|error| variant.options_error(&error))?;
        let default = if is_from_files { Auto::default() } else { 1.0.into() };
        let sd = |key, sd: &mut Option<Auto<f64>>| match sd.get_or_insert(default).given() {
            Some(sd) if !SD_RANGE.contains(&sd) => {
                Err(variant.error(key, "give a positive number (1e-150 to 1e150), or \"auto\""))
            }
            sd => Ok(sd),
        };
        let (noise, prior) = (sd("noise_sd", &mut given.noise_sd)?, sd("prior_sd", &mut given.prior_sd)?);
        let mean = (*given.mean.get_or_insert_default()).into();
        Ok((PointModel { noise, prior, mean }, Table::try_from(given).unwrap_or_default()))
    }

    pub fn is_fitted(&self) -> bool {
        self.noise.is_none() || self.prior.is_none()
    }

    /// Only a given σ says what a weight of 1 is.
    pub fn weighting(&self) -> Weighting {
        if self.noise.is_some() { Weighting::Absolute } else { Weighting::Relative }
    }

    pub fn evidence(&self, train: &Dataset, is_centred: bool) -> subspan_core::Result<Evidence> {
        maximise_evidence(train, is_centred, self.noise, self.prior)
    }
}
