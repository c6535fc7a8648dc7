//! Noise on the labels.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::{StandardNormal, StudentT};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, require};

/// With fewer degrees of freedom, Student-t draws overflow.
const LEAST_DOF: f64 = 0.5;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Base {
    IdentityDelta,
    Shifted,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Noise {
    Gaussian,
    StudentT,
    Outliers,
}

/// Another design, with its own options, whose training and test labels get noise.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NoisyLabels {
    /// Where the rows come from.
    pub design: Base,
    /// The scale of the noise.
    label_sd: f64,
    /// Its distribution.
    noise: Noise,
    /// The degrees of freedom of "student-t".
    dof: f64,
    /// The chance that a label is one of the "outliers".
    outlier_share: f64,
    /// The sd of an outlier's noise, in place of label_sd.
    outlier_sd: f64,
}

impl Default for NoisyLabels {
    fn default() -> Self {
        let (design, noise) = (Base::IdentityDelta, Noise::Gaussian);
        NoisyLabels { design, label_sd: 1.0, noise, dof: 3.0, outlier_share: 0.05, outlier_sd: 10.0 }
    }
}

impl NoisyLabels {
    /// The options that are not the design's.
    pub const KEYS: [&str; 6] = ["design", "label_sd", "noise", "dof", "outlier_share", "outlier_sd"];

    pub fn check(&self) -> Result<(), Error> {
        require(self.label_sd >= 0.0, "label_sd", "give 0 or more")?;
        require(self.dof >= LEAST_DOF, "dof", format!("give at least {LEAST_DOF}"))?;
        require((0.0..=1.0).contains(&self.outlier_share), "outlier_share", "give 0 to 1")?;
        require(self.outlier_sd >= 0.0, "outlier_sd", "give 0 or more")
    }

    /// The options that this noise does not use, each with whether it was changed from its default.
    pub fn unused(&self) -> Vec<(&'static str, bool)> {
        let usual = NoisyLabels::default();
        let options = [
            (Noise::StudentT, "dof", self.dof != usual.dof),
            (Noise::Outliers, "outlier_share", self.outlier_share != usual.outlier_share),
            (Noise::Outliers, "outlier_sd", self.outlier_sd != usual.outlier_sd),
        ];
        options
            .into_iter()
            .filter(|(noise, ..)| *noise != self.noise)
            .map(|(_, key, is_changed)| (key, is_changed))
            .collect()
    }

    pub fn varies(&self) -> bool {
        self.label_sd > 0.0 || (self.noise == Noise::Outliers && self.outlier_share * self.outlier_sd > 0.0)
    }

    pub fn add_to(&self, labels: &mut [f64], mut random: ChaCha8Rng) {
        let heavy = StudentT::new(self.dof).ok().filter(|_| self.noise == Noise::StudentT);
        for label in labels {
            let draw: f64 = match heavy {
                Some(heavy) => random.sample(heavy),
                None => random.sample(StandardNormal),
            };
            // Drawn for every kind of noise, so that "gaussian" and "outliers" differ only in the outliers.
            let is_outlier = random.random::<f64>() < self.outlier_share && self.noise == Noise::Outliers;
            *label += draw * if is_outlier { self.outlier_sd } else { self.label_sd };
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn each_noise_has_its_variance() {
        for (noise, expected) in [(Noise::Gaussian, 4.0), (Noise::StudentT, 5.0), (Noise::Outliers, 0.95 * 4.0 + 5.0)] {
            let mut labels = vec![0.0; 200_000];
            let options = NoisyLabels { noise, label_sd: 2.0, dof: 10.0, ..NoisyLabels::default() };
            options.add_to(&mut labels, ChaCha8Rng::seed_from_u64(1));
            let variance = labels.iter().map(|label| label * label).sum::<f64>() / 200_000.0;
            assert!((variance / expected - 1.0).abs() < 0.04, "{noise:?}: {variance}");
        }
    }
}
