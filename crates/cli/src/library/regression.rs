//! The full model.

use faer::MatRef;
use subspan_core::Dataset;
use subspan_engine::Preparation;
use subspan_projection::Basis;

use super::{Comparison, Error, Method, Model, Prediction, Result, Settings};

/// Bayesian linear regression on all d features. The data are used as given, with no intercept and no scaling.
#[derive(Clone, Debug)]
pub struct Regression(subspan_engine::Regression);

impl Regression {
    /// From n×d inputs and n labels, which it copies.
    pub fn new(inputs: MatRef<'_, f64>, labels: &[f64], settings: &Settings) -> Result<Regression> {
        let train =
            Dataset::new(inputs.to_owned()).and_then(|rows| rows.with_labels(labels.to_vec())).map_err(Error::of)?;
        let (preparation, sds) = (Preparation::as_given(train.width()), (settings.noise_sd, settings.prior_sd));
        let inner = subspan_engine::Regression::new(train, preparation, settings.is_centred, sds, settings.mean);
        inner.map(Regression).map_err(Error::of)
    }

    /// The sd of the labels' noise, σ.
    pub fn noise_sd(&self) -> f64 {
        self.0.evidence().sds.noise()
    }

    /// The sd of the prior on each weight, λ.
    pub fn prior_sd(&self) -> f64 {
        self.0.evidence().sds.prior()
    }

    /// Warnings about how σ and λ were chosen.
    ///
    /// There are none unless the evidence (the marginal likelihood) had no finite maximum. A fallback rule then chose
    /// an sd, and every score depends on that rule.
    pub fn warnings(&self) -> Vec<String> {
        subspan_engine::evidence_warnings(self.0.evidence())
            .iter()
            .map(|text| text.worded(subspan_message::Voice::Keys))
            .collect()
    }

    fn rows(&self, inputs: MatRef<'_, f64>) -> Result<Dataset> {
        super::prediction::check_width(inputs, self.0.width())?;
        Dataset::new(inputs.to_owned()).map_err(Error::of)
    }

    /// The d×k basis that `method` picks.
    ///
    /// A projection that reads test inputs gets the training inputs here. To give it others, use [`Comparison::basis`].
    pub fn basis(&self, method: &Method, k: usize) -> Result<Basis> {
        Comparison(self.0.at(None, None)).basis(method, k)
    }

    /// The regression in the span of a d×k basis. Only an orthonormal basis leaves the prior unchanged.
    pub fn fit(&self, basis: MatRef<'_, f64>) -> Result<Model> {
        let model = self.0.fit(basis.to_owned()).map_err(Error::of)?;
        Ok(Model::new(model, Vec::new(), self.warnings()))
    }

    /// The full model's prediction of each row.
    pub fn predict(&self, inputs: MatRef<'_, f64>) -> Result<Prediction> {
        Prediction::new(self.0.predict(&self.rows(inputs)?).map_err(Error::of)?, Vec::new())
    }

    /// Prepares to score bases at m×d test inputs.
    pub fn at(&self, test_inputs: MatRef<'_, f64>) -> Result<Comparison> {
        Ok(Comparison(self.0.at(Some(self.rows(test_inputs)?), None)))
    }

    /// Prepares to score bases at m×d test inputs with their m labels, so that [`Scores`](crate::Scores) hold
    /// the RMSE, the NLL and the coverage.
    pub fn at_labelled(&self, test_inputs: MatRef<'_, f64>, test_labels: &[f64]) -> Result<Comparison> {
        let test = self.rows(test_inputs)?.with_labels(test_labels.to_vec()).map_err(Error::of)?;
        Ok(Comparison(self.0.at(Some(test), None)))
    }
}
