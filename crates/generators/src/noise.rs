//! Noise on the labels.

use faer::{Mat, MatRef};
use rand::RngExt;
use rand_distr::{StandardNormal, StudentT};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use subspan_generator::host::{self, Configured, GENERATORS, Registration};
use subspan_generator::{Declaration, Draws, Generator, MatrixFile, Part, Random, Result, Side, Sizes, options};
use subspan_projection::host::{OptionsError, inline_schema, read_options};
use toml::Table;

use crate::identity::IdentityDelta;
use crate::require;
use crate::shifted::Shifted;

/// With fewer degrees of freedom, Student-t draws overflow.
const LEAST_DOF: f64 = 0.5;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Base {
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

options! {
    /// Another design, with its own options, whose training and test labels get noise.
    struct NoisyLabels {
        /// Where the rows come from.
        design: Base = Base::IdentityDelta,
        /// The scale of the noise.
        label_sd: f64 = 1.0,
        /// Its distribution.
        noise: Noise = Noise::Gaussian,
        /// The degrees of freedom of "student-t".
        dof: f64 = 3.0,
        /// The chance that a label is one of the "outliers".
        outlier_share: f64 = 0.05,
        /// The sd of an outlier's noise, in place of label_sd.
        outlier_sd: f64 = 10.0,
    }
}

impl NoisyLabels {
    /// The options that are not the design's.
    const KEYS: [&str; 6] = ["design", "label_sd", "noise", "dof", "outlier_share", "outlier_sd"];

    fn check(&self) -> Result<()> {
        require(self.label_sd >= 0.0, "label_sd", "give 0 or more")?;
        require(self.dof >= LEAST_DOF, "dof", format!("give at least {LEAST_DOF}"))?;
        require((0.0..=1.0).contains(&self.outlier_share), "outlier_share", "give 0 to 1")?;
        require(self.outlier_sd >= 0.0, "outlier_sd", "give 0 or more")
    }

    /// The options that this noise does not use.
    fn unused(&self) -> impl Iterator<Item = &'static str> {
        let options = [(Noise::StudentT, "dof"), (Noise::Outliers, "outlier_share"), (Noise::Outliers, "outlier_sd")];
        options.into_iter().filter(|(noise, _)| *noise != self.noise).map(|(_, key)| key)
    }

    fn varies(&self) -> bool {
        self.label_sd > 0.0 || (self.noise == Noise::Outliers && self.outlier_share * self.outlier_sd > 0.0)
    }

    fn add_to(&self, labels: &mut [f64], mut random: Random) {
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

/// Its options are those of two types, so it cannot use `register!`.
#[linkme::distributed_slice(GENERATORS)]
static REGISTRATION: Registration = Registration { kind: "noisy-labels", module: module_path!(), configure, schema };

fn configure(mut given: Table) -> Result<Configured, OptionsError> {
    let noise_options: Table = NoisyLabels::KEYS.iter().filter_map(|key| given.remove_entry(*key)).collect();
    let noise: NoisyLabels = read_options(noise_options)?;
    let (design, other) = match noise.design {
        Base::IdentityDelta => (host::configure::<IdentityDelta>(given), "shifted"),
        Base::Shifted => (host::configure::<Shifted>(given), "identity-delta"),
    };
    // Its schema lists the keys of both designs, so one that its own design lacks belongs to the other.
    let design = design.map_err(|error| match error.is_unknown_key() {
        true => OptionsError { message: format!("this key needs design = \"{other}\""), ..error },
        false => error,
    })?;
    let options = Table::try_from(&noise).unwrap_or_default().into_iter().chain(design.options).collect();
    Ok(Configured { plugin: Box::new(Noisy { design: design.plugin, noise }), options })
}

fn schema() -> Schema {
    let mut schema = inline_schema::<NoisyLabels>();
    if let Some(merged) = schema.get_mut("properties").and_then(|properties| properties.as_object_mut()) {
        for design in [inline_schema::<IdentityDelta>(), inline_schema::<Shifted>()] {
            for (key, property) in
                design.get("properties").and_then(|properties| properties.as_object()).into_iter().flatten()
            {
                merged.entry(key).or_insert(property.clone());
            }
        }
    }
    schema
}

struct Noisy {
    design: Box<dyn Generator>,
    noise: NoisyLabels,
}

impl Generator for Noisy {
    fn sizes(&self) -> Result<Sizes> {
        let sizes = self.design.sizes()?;
        self.noise.check().map(|()| sizes)
    }

    fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>> {
        self.design.inputs(side, draws)
    }

    fn labels(&self, side: Side, inputs: MatRef<'_, f64>, draws: &Draws) -> Result<Vec<f64>> {
        let mut labels = self.design.labels(side, inputs, draws)?;
        self.noise
            .add_to(&mut labels, draws.stream(if side == Side::Train { "label noise" } else { "test label noise" }));
        Ok(labels)
    }

    fn declaration(&self) -> Declaration {
        let noise = || NoisyLabels::KEYS.into_iter().filter(|&key| key != "design");
        let inputs = [Part::TrainInputs, Part::TestInputs, Part::ReferenceInputs].into_iter();
        let declaration = inputs.fold(self.design.declaration(), |declared, part| declared.ignores(part, noise()));
        let declaration = self.noise.unused().fold(declaration, |declaration, key| declaration.idle(key, "noise"));
        if self.noise.varies() { declaration.fixed_if(Part::Labels, false) } else { declaration }
    }

    fn files(&mut self) -> Vec<&mut MatrixFile> {
        self.design.files()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_noise_has_its_variance() {
        for (noise, expected) in [(Noise::Gaussian, 4.0), (Noise::StudentT, 5.0), (Noise::Outliers, 0.95 * 4.0 + 5.0)] {
            let mut labels = vec![0.0; 200_000];
            let options = NoisyLabels { noise, label_sd: 2.0, dof: 10.0, ..NoisyLabels::default() };
            options.add_to(&mut labels, Draws::new(1, 0).stream("noise"));
            let variance = labels.iter().map(|label| label * label).sum::<f64>() / 200_000.0;
            assert!((variance / expected - 1.0).abs() < 0.04, "{noise:?}: {variance}");
        }
    }
}
