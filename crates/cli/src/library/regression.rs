//! The full model.

use faer::MatRef;
use subspan_core::{Dataset, Evidence, GivenProblem, Mean, Posterior, TestRows, maximise_evidence};
use subspan_engine::Preparation;
use subspan_projection::Basis;

use super::{Comparison, Error, Method, Model, Prediction, Result, Settings};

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
        subspan_engine::evidence_warnings(&self.evidence, subspan_message::Voice::Keys)
    }

    fn problem(&self, test: Dataset) -> GivenProblem {
        GivenProblem::new(self.train.clone(), test, self.evidence.sds, self.mean)
    }

    fn rows(&self, inputs: MatRef<'_, f64>) -> Result<Dataset> {
        super::prediction::check_width(inputs, self.train.width())?;
        Dataset::new(inputs.to_owned()).map_err(Error::of)
    }

    /// A d×k basis. For a projection that reads the test inputs, the training inputs stand in; see [`Comparison::basis`].
    pub fn basis(&self, method: &Method, k: usize) -> Result<Basis> {
        method.basis(&self.problem(self.train.clone()), k)
    }

    /// The regression in the span of a d×k basis. Only an orthonormal basis leaves the prior unchanged.
    pub fn fit(&self, basis: MatRef<'_, f64>) -> Result<Model> {
        let (problem, preparation) = (self.problem(self.train.clone()), Preparation::as_given(self.train.width()));
        let model = subspan_engine::Model::new(&problem, basis.to_owned(), "custom", preparation).map_err(Error::of)?;
        Ok(Model::new(model, Vec::new(), self.warnings()))
    }

    /// The full model's prediction of each row.
    pub fn predict(&self, inputs: MatRef<'_, f64>) -> Result<Prediction> {
        let test = self.rows(inputs)?;
        let rows = Posterior::new(&self.train, Some(&test), self.evidence.sds)
            .and_then(|posterior| TestRows::new(&posterior, &posterior.variances(&test)?, &self.train, &test));
        Prediction::new(
            rows.map_err(Error::of)?.moments().map(|(mean, variance)| (mean, variance.sqrt())).unzip(),
            Vec::new(),
        )
    }

    /// Prepares to score bases at m×d test inputs.
    pub fn at(&self, test_inputs: MatRef<'_, f64>) -> Result<Comparison> {
        Ok(Comparison::new(self.problem(self.rows(test_inputs)?)))
    }

    /// The same with the m test labels, so that [`Scores`](crate::Scores) hold the RMSE, the NLL and the coverage.
    pub fn at_labelled(&self, test_inputs: MatRef<'_, f64>, test_labels: &[f64]) -> Result<Comparison> {
        let test = self.rows(test_inputs)?.with_labels(test_labels.to_vec()).map_err(Error::of)?;
        Ok(Comparison::new(self.problem(test)))
    }
}
