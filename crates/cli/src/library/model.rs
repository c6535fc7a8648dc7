//! A fitted subspace model.

use std::path::Path;

use faer::MatRef;
use subspan_engine::{FitOptions, InputFile, InputRoot, MemoryTable, Planner, ReadOptions, Values};

use super::error::worded;
use super::prediction::check_width;
use super::{Data, Error, ErrorKind, Method, Prediction, Result, Settings};

/// A regression in a subspace. It preprocesses new rows as its training rows were, and no longer holds those.
///
/// It comes from [`Model::fit`], [`Regression::fit`](crate::Regression::fit) or a file that `subspan fit` wrote.
#[derive(Clone, Debug)]
pub struct Model {
    inner: subspan_engine::Model,
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Model {
    pub(super) fn new(inner: subspan_engine::Model, notes: Vec<String>, warnings: Vec<String>) -> Model {
        Model { inner, notes, warnings }
    }

    /// Fits a subspace of k dimensions, as `subspan fit` does. The method's seed also draws a fractional split.
    pub fn fit(data: &Data, method: &Method, k: usize, settings: &Settings) -> Result<Model> {
        Model::fit_with(data, method, Some(k), settings)
    }

    /// Chooses k by cross-validation, and calibrates the intervals, as `subspan fit --k auto` does.
    pub fn fit_auto(data: &Data, method: &Method, settings: &Settings) -> Result<Model> {
        Model::fit_with(data, method, None, settings)
    }

    fn fit_with(data: &Data, method: &Method, k: Option<usize>, settings: &Settings) -> Result<Model> {
        let mut registry = crate::built_in::registry().map_err(Error::of)?;
        let mut experiment = data.experiment(vec![method.enlist(&mut registry)?], settings)?;
        (experiment.k, experiment.seed) = (Some(Values::of_sizes(k)), method.seed);
        let options = FitOptions { calibrates: settings.calibrates || k.is_none(), chooses_k: k.is_none() };
        let fit = Planner::new(&registry).fit(&experiment, options).map_err(Error::located)?;
        Ok(Model::new(fit.model, worded(&fit.notices, false), worded(&fit.notices, true)))
    }

    /// Opens a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Model> {
        Ok(Model::new(subspan_engine::Model::open(path.as_ref()).map_err(Error::of)?, Vec::new(), Vec::new()))
    }

    /// Writes the `.npz` file that `subspan predict` and NumPy open, whole or not at all.
    ///
    /// It replaces only an earlier model or an empty file, and never an input of the fit.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.inner.save(path.as_ref()).map_err(Error::of)
    }

    /// The posterior mean of the d weights, on the features as they are after preprocessing.
    pub fn weights(&self) -> &[f64] {
        self.inner.weights()
    }

    /// Its d×k basis.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.inner.basis()
    }

    /// The sd of the labels' noise, σ.
    pub fn noise_sd(&self) -> f64 {
        self.inner.sds().noise()
    }

    /// The noise sd that cross-validation found, if the model is calibrated. Every predictive sd is scaled to it.
    pub fn calibrated_noise_sd(&self) -> Option<f64> {
        self.inner.calibrated_noise_sd()
    }

    /// The sd of the prior on each weight, λ.
    pub fn prior_sd(&self) -> f64 {
        self.inner.sds().prior()
    }

    /// The name of each of the [`weights`](Self::weights). A category has one for each level, such as `site=north`.
    pub fn weight_names(&self) -> Vec<String> {
        self.inner.preparation().columns.encoded_names()
    }

    /// The features' names, in the order that [`predict`](Self::predict) takes them, if they had any.
    pub fn feature_names(&self) -> Option<&[String]> {
        self.inner.preparation().columns.feature_names()
    }

    /// What was detected or left out while it was fitted. The file does not keep these.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Why its numbers may be wrong, as found while it was fitted. The file does not keep these.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Its prediction of each row. The rows hold the features in their own units, with one column for a category.
    pub fn predict(&self, inputs: MatRef<'_, f64>) -> Result<Prediction> {
        let preparation = self.inner.preparation();
        check_width(inputs, preparation.columns.width())?;
        if !preparation.fills_missing()
            && !preparation.columns.has_categories()
            && !subspan_core::linalg::is_finite(inputs)
        {
            return Err(Error::new(ErrorKind::Data, "the inputs hold an infinite or NaN value"));
        } else if inputs.nrows() == 0 {
            return Prediction::new(Default::default(), Vec::new());
        }
        let table = MemoryTable::new(inputs.nrows(), inputs.ncols(), |row, column| inputs[(row, column)]);
        self.predict_table(&InputFile::in_memory("the inputs", table))
    }

    /// Its prediction of each row of a file, whose columns are matched by name.
    pub fn predict_file(&self, path: impl AsRef<Path>) -> Result<Prediction> {
        self.predict_table(
            &InputFile::open(&path.as_ref().to_string_lossy(), &InputRoot::default()).map_err(Error::of)?,
        )
    }

    fn predict_table(&self, input: &InputFile) -> Result<Prediction> {
        let (mut predictions, mut rows) =
            (self.inner.predict(input, &ReadOptions::default(), &[]).map_err(Error::of)?, Vec::new());
        loop {
            let batch = predictions.next_batch().map_err(Error::of)?;
            if batch.is_empty() {
                return Prediction::new(rows.into_iter().unzip(), worded(predictions.notices(), true));
            }
            for row in batch {
                let empty = || {
                    subspan_message::Error::in_file(
                        &input.name,
                        format!(", data row {}: the row is empty", rows.len() + 1),
                    )
                };
                rows.push(row.ok_or_else(|| Error::of(empty().remedy("delete it")))?);
            }
        }
    }
}
