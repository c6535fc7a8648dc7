//! A fitted subspace model.

use std::path::Path;

use faer::{Mat, MatRef};
use subspan_engine::{
    FitOptions, InputFile, InputRoot, MemoryTable, Outcome, Planner, Predictions, ReadOptions, Size, Target, Values,
};

use super::error::worded;
use super::prediction::check_width;
use super::{Data, Diagnosis, Error, ErrorKind, Interval, Method, Prediction, Result, Settings};

/// A fitted regression in a subspace. It preprocesses new rows in the same way as its training rows, which it does
/// not keep.
///
/// Get one from [`Model::fit_best`], [`Model::fit`], [`Regression::fit`](crate::Regression::fit) or [`Model::load`].
///
/// If it has several targets, methods such as [`weights`](Self::weights) describe the first. To predict, take each
/// target's model from [`targets`](Self::targets).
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

    /// Fits a subspace of k dimensions, as `subspan fit --k` does. The method's seed also draws a fractional split.
    pub fn fit(data: &Data, method: &Method, k: usize, settings: &Settings) -> Result<Model> {
        Model::fit_with(data, method, (Size::Given, k), settings)
    }

    /// Chooses a small k by cross-validation, as `subspan fit --k auto` does.
    pub fn fit_auto(data: &Data, method: &Method, settings: &Settings) -> Result<Model> {
        Model::fit_with(data, method, (Size::Auto, 1), settings)
    }

    /// Tunes the prior and k for accuracy, as `subspan fit` does. This is the one to use for predictions.
    pub fn fit_best(data: &Data, method: &Method, settings: &Settings) -> Result<Model> {
        Model::fit_with(data, method, (Size::Best, 1), settings)
    }

    fn fit_with(data: &Data, method: &Method, (size, k): (Size, usize), settings: &Settings) -> Result<Model> {
        let mut registry = crate::built_in::registry().map_err(Error::of)?;
        let mut experiment = data.experiment(vec![method.to_spec(&mut registry)?], settings)?;
        (experiment.k, experiment.seed) = (Some(Values::of_sizes([k])), method.seed);
        let options = FitOptions { calibrates: settings.calibrates, size, variance: settings.variance };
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

    fn first(&self) -> &Target {
        &self.inner.targets()[0]
    }

    /// Each target's name, and a model of that target alone.
    pub fn targets(&self) -> Vec<(String, Model)> {
        let alone = |target| Model::new(self.inner.of_target(target), self.notes.clone(), self.warnings.clone());
        self.inner.target_names().into_iter().enumerate().map(|(target, name)| (name, alone(target))).collect()
    }

    /// Whether the predictive sds come from the full model, not from the subspace.
    pub fn has_full_variance(&self) -> bool {
        self.inner.has_full_variance()
    }

    /// The error curve by which the fit chose k, as named columns. It is empty if k was given.
    pub fn k_curve(&self) -> Vec<(&str, &[f64])> {
        self.first().k_curve().map(subspan_engine::Curve::columns).unwrap_or_default()
    }

    /// The error curve by which the fit chose the penalty σ²/λ², as named columns. It is empty unless the model comes
    /// from [`fit_best`](Self::fit_best).
    pub fn penalty_curve(&self) -> Vec<(&str, &[f64])> {
        self.first().penalty_curve().map(subspan_engine::Curve::columns).unwrap_or_default()
    }

    /// The posterior mean of the d weights, on the features as they are after preprocessing.
    pub fn weights(&self) -> &[f64] {
        self.first().weights()
    }

    /// The d×k basis of the subspace.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.first().basis()
    }

    /// The sd of the labels' noise, σ.
    pub fn noise_sd(&self) -> f64 {
        self.first().sds().noise()
    }

    /// The noise sd that cross-validation found, if the model is calibrated. Every predictive sd is scaled to it.
    pub fn calibrated_noise_sd(&self) -> Option<f64> {
        self.first().calibrated_noise_sd()
    }

    /// The degrees of freedom of the Student's t behind the [intervals](Self::interval). An uncalibrated model has
    /// infinitely many, so its intervals are Gaussian.
    pub fn degrees_of_freedom(&self) -> f64 {
        self.first().degrees_of_freedom()
    }

    /// The sd of the prior on each weight, λ.
    pub fn prior_sd(&self) -> f64 {
        self.first().sds().prior()
    }

    /// The name of each of the [`weights`](Self::weights). A category has one for each level, such as `site=north`.
    pub fn weight_names(&self) -> Vec<String> {
        self.inner.preparation().columns.encoded_names()
    }

    /// The features' names, in the order that [`predict`](Self::predict) takes them, if they had any.
    pub fn feature_names(&self) -> Option<&[String]> {
        self.inner.preparation().columns.feature_names()
    }

    /// Notes on what the fit detected in the data or left out. A saved model does not keep these.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The fit's warnings: reasons why the model's numbers may be wrong. A saved model does not keep these.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Predicts each row's label. `inputs` holds the features in their original units, with one column for a category.
    pub fn predict(&self, inputs: MatRef<'_, f64>) -> Result<Prediction> {
        self.prediction(self.table(inputs)?.as_ref())
    }

    /// Predicts the label of each row of a file, whose columns are matched by name.
    pub fn predict_file(&self, path: impl AsRef<Path>) -> Result<Prediction> {
        self.prediction(Some(&open(path.as_ref())?))
    }

    /// The interval that holds each row's label with a chance of `level`, such as 0.95. The rows are as for
    /// [`predict`](Self::predict).
    pub fn interval(&self, inputs: MatRef<'_, f64>, level: f64) -> Result<Interval> {
        let reach = self.first().reach(level).map_err(Error::located)?;
        Ok(Interval::around(self.predict(inputs)?, reach))
    }

    /// The [`interval`](Self::interval) of each row of a file, whose columns are matched by name.
    pub fn interval_file(&self, path: impl AsRef<Path>, level: f64) -> Result<Interval> {
        let reach = self.first().reach(level).map_err(Error::located)?;
        Ok(Interval::around(self.predict_file(path)?, reach))
    }

    /// How far each row lies from the training rows. The rows are as for [`predict`](Self::predict).
    pub fn diagnose(&self, inputs: MatRef<'_, f64>) -> Result<Diagnosis> {
        self.diagnosis(self.table(inputs)?.as_ref())
    }

    /// How far each row of a file lies from the training rows. Its columns are matched by name.
    pub fn diagnose_file(&self, path: impl AsRef<Path>) -> Result<Diagnosis> {
        self.diagnosis(Some(&open(path.as_ref())?))
    }

    /// The rows' coordinates in the subspace. With several targets, the first target's columns come first, and so on.
    pub fn transform(&self, inputs: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let (width, mut values) = (self.inner.targets().iter().map(|target| target.basis().ncols()).sum(), Vec::new());
        if let Some(input) = self.table(inputs)? {
            let mut rows = self.start(&input)?;
            while values.len() < inputs.nrows() * width {
                let batch = rows.next_coordinates().map_err(Error::of)?;
                values.extend(batch.row_iter().flat_map(|row| row.iter().copied()));
                if batch.nrows() == 0 {
                    return Err(Error::new(ErrorKind::Data, "the inputs end in an empty row"));
                }
            }
        }
        Ok(MatRef::from_row_major_slice(&values, inputs.nrows(), width).to_owned())
    }

    /// Maps coordinates in the subspace back to rows, with a column for each weight. The rows lie in the subspace.
    pub fn inverse_transform(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.inner.rows_at(coordinates).map_err(Error::of)
    }

    /// The inputs as a table in memory, or `None` if there are no rows.
    fn table(&self, inputs: MatRef<'_, f64>) -> Result<Option<InputFile>> {
        let preparation = self.inner.preparation();
        check_width(inputs, preparation.columns.width())?;
        if !preparation.fills_missing()
            && !preparation.columns.has_categories()
            && !subspan_core::linalg::is_finite(inputs)
        {
            return Err(Error::new(ErrorKind::Data, "the inputs hold an infinite or NaN value"));
        }
        let table = MemoryTable::new(inputs.nrows(), inputs.ncols(), |row, column| inputs[(row, column)]);
        Ok((inputs.nrows() > 0).then(|| InputFile::in_memory("the inputs", table)))
    }

    fn start(&self, input: &InputFile) -> Result<Predictions<'_>> {
        self.inner.predict(input, &ReadOptions::default(), &[]).map_err(Error::of)
    }

    fn prediction(&self, input: Option<&InputFile>) -> Result<Prediction> {
        let (rows, warnings) = self.outcomes(input, false)?;
        Prediction::new(rows.into_iter().map(|row| (row.mean, row.sd)).unzip(), warnings)
    }

    fn diagnosis(&self, input: Option<&InputFile>) -> Result<Diagnosis> {
        let rows = self.outcomes(input, true)?.0.into_iter().filter_map(|row| row.distances);
        let (t2, q, outside) = rows.map(|row| (row.t2, row.q, row.is_outside)).collect();
        let (target, limits) = (self.inner.target_names().remove(0), self.first().limits().unwrap_or_default());
        Ok(Diagnosis { target, limits, t2, q, outside })
    }

    /// Each row's prediction, with its distances if `diagnoses` is set, and the warnings about the rows.
    fn outcomes(&self, input: Option<&InputFile>, diagnoses: bool) -> Result<(Vec<Outcome>, Vec<String>)> {
        if self.inner.targets().len() > 1 {
            return Err(Error::new(ErrorKind::Setting, "the model has several targets; use each of its `targets()`"));
        }
        let Some(input) = input else { return Ok(Default::default()) };
        let (mut predictions, mut rows) = (self.start(input)?, Vec::new());
        if diagnoses {
            predictions = predictions.diagnosing().map_err(Error::of)?;
        }
        loop {
            let batch = predictions.next_batch().map_err(Error::of)?;
            if batch.is_empty() {
                return Ok((rows, worded(predictions.notices(), true)));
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

fn open(path: &Path) -> Result<InputFile> {
    InputFile::open(&path.to_string_lossy(), &InputRoot::default()).map_err(Error::of)
}
