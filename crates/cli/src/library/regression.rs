//! The full model.

use faer::MatRef;
use subspan_core::{Dataset, Evidence, Mean, Posterior, TestRows, maximise_evidence};
use subspan_projection::Basis;
use subspan_projection::host::Problem;

use super::{Comparison, Error, Method, Model, Prediction, Result, Weights};

/// The settings of a [`Regression`]. At first the evidence chooses both sds, and the mean is projected.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Settings {
    noise_sd: Option<f64>,
    prior_sd: Option<f64>,
    is_centred: bool,
    mean: Mean,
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
}

/// Bayesian linear regression on all d features. The data are used as given, with no intercept and no scaling.
#[derive(Clone, Debug)]
pub struct Regression {
    train: Dataset,
    evidence: Evidence,
    mean: Mean,
}

impl Regression {
    /// From n×d inputs and n labels, which it copies.
    pub fn new(inputs: MatRef<'_, f64>, labels: &[f64], settings: &Settings) -> Result<Regression> {
        let train =
            Dataset::new(inputs.to_owned()).and_then(|rows| rows.with_labels(labels.to_vec())).map_err(Error::of)?;
        let evidence =
            maximise_evidence(&train, settings.is_centred, settings.noise_sd, settings.prior_sd).map_err(Error::of)?;
        Ok(Regression { train, evidence, mean: settings.mean })
    }

    /// σ.
    pub fn noise_sd(&self) -> f64 {
        self.evidence.sds.noise()
    }

    /// λ.
    pub fn prior_sd(&self) -> f64 {
        self.evidence.sds.prior()
    }

    /// Empty, unless the evidence had no finite maximum and a rule chose an sd. Every score then depends on that rule.
    pub fn warnings(&self) -> Vec<String> {
        subspan_runner::evidence_warnings(&self.evidence)
    }

    fn problem(&self, test: Dataset) -> Problem {
        Problem::new(self.train.clone(), test, self.evidence.sds, self.mean)
    }

    fn rows(&self, inputs: MatRef<'_, f64>) -> Result<Dataset> {
        super::model::check_inputs(inputs, self.train.width())?;
        Dataset::new(inputs.to_owned()).map_err(Error::of)
    }

    /// A d×k basis. For a projection that reads the test inputs, the training inputs stand in; see [`Comparison::basis`].
    pub fn basis(&self, method: &Method, k: usize) -> Result<Basis> {
        method.basis(&self.problem(self.train.clone()), k)
    }

    /// The regression in the span of a d×k basis. Only an orthonormal basis leaves the prior unchanged.
    pub fn fit(&self, basis: MatRef<'_, f64>) -> Result<Model> {
        Weights::new(&self.problem(self.train.clone()), basis).map(Model::new).map_err(Error::of)
    }

    /// The full model's prediction of each row.
    pub fn predict(&self, inputs: MatRef<'_, f64>) -> Result<Prediction> {
        let test = self.rows(inputs)?;
        let rows = Posterior::new(&self.train, Some(&test), self.evidence.sds).and_then(|posterior| {
            TestRows::new(&posterior, &TestRows::variances(&posterior, &test)?, &self.train, &test)
        });
        Prediction::new(rows.map_err(Error::of)?.moments().map(|(mean, variance)| (mean, variance.sqrt())).unzip())
    }

    /// Prepares to score bases at m×d test inputs.
    pub fn at(&self, test_inputs: MatRef<'_, f64>) -> Result<Comparison> {
        Ok(Comparison::new(self.problem(self.rows(test_inputs)?)))
    }
}
