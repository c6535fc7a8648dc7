//! A fitted model.

use std::path::PathBuf;
use std::sync::Arc;

use faer::Mat;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use subspan_engine::{Curve, Effect, InputFile, Outcome, Predictions, ReadOptions};
use subspan_message::{Code, Error, Notice, Notices, Result, Voice};
use subspan_report::{Scatter, draw_distances};

use crate::arrays::{Array, array, matrix};
use crate::calls::{Call, Work};
use crate::errors::{WordedNotices, raise};
use crate::settings::parse_table;
use crate::table::{NamedTables, input_root};

/// A curve's columns, each with its name.
type Columns<'a> = Vec<(&'a str, &'a [f64])>;

#[pyclass(frozen, module = "subspan._native")]
pub struct Model(Arc<subspan_engine::Model>);

impl Model {
    pub fn new(inner: subspan_engine::Model) -> Model {
        Model(Arc::new(inner))
    }

    /// Stacks the batches that `next` gives of the rows of `source`, until one is empty.
    fn apply<'py>(
        &self,
        (py, call): (Python<'py>, &Call),
        (source, tables, options): (String, NamedTables<'_>, &str),
        diagnoses: bool,
        next: impl Fn(&mut Predictions<'_>) -> Result<Mat<f64>> + Send + 'static,
    ) -> PyResult<(Array<'py>, WordedNotices)> {
        let options: ReadOptions = parse_table(options)
            .and_then(|options| {
                options.try_into().map_err(|error: toml::de::Error| Error::setting("missing", error.message()))
            })
            .map_err(raise)?;
        let (model, root) = (self.0.clone(), input_root(&tables));
        let (rows, notices) = call.run(py, move |work: &Work| {
            let (mut predictions, mut values) =
                (model.predict(&InputFile::open(&source, &root)?, &options, &[])?, Vec::new());
            if diagnoses {
                predictions = predictions.diagnosing()?;
            }
            loop {
                work.activity.check()?;
                let batch = next(&mut predictions)?;
                values.extend(batch.row_iter().flat_map(|row| row.iter().copied()));
                if batch.nrows() == 0 {
                    let width = batch.ncols();
                    let rows = Mat::from_fn(values.len() / width, width, |i, j| values[i * width + j]);
                    return Ok((rows, prediction_warnings(predictions.notices(), diagnoses)));
                }
            }
        })?;
        Ok((array(py, rows.as_ref()), notices))
    }
}

/// The notices to issue as warnings. A prediction has nowhere to keep notes, so a note that may well mean a mistake
/// becomes a warning. A caller who `diagnoses` asked for the rows outside, and is not warned of them.
fn prediction_warnings(notices: &Notices, diagnoses: bool) -> WordedNotices {
    let is_doubtful = |notice: &&Notice| match notice.code {
        Some(Code::UnseenLevel | Code::MatchedByPosition) => true,
        Some(Code::RowsOutside) => !diagnoses,
        _ => notice.is_warning,
    };
    notices.iter().filter(is_doubtful).map(|notice| (true, notice.text.worded(Voice::Arguments))).collect()
}

#[pymethods]
impl Model {
    /// Rebuilds a pickled model from what `__getnewargs__` gave.
    #[new]
    fn unpickle(bytes: Vec<u8>) -> PyResult<Model> {
        subspan_engine::Model::from_bytes(bytes).map(Model::new).map_err(raise)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.0.to_bytes()?,))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Model> {
        py.detach(|| subspan_engine::Model::open(&path)).map(Model::new).map_err(raise)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(&path)).map_err(raise)
    }

    /// For each row and target: the mean and the sd, and then T², Q and the flag if `diagnoses` is set. A row that is
    /// left out has NaN.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        source: String,
        tables: NamedTables<'_>,
        options: &str,
        diagnoses: bool,
    ) -> PyResult<(Array<'py>, WordedNotices)> {
        let (targets, each) = (self.0.targets().len(), if diagnoses { 5 } else { 2 });
        let numbers = |Outcome { mean, sd, distances }| {
            let [t2, q, flag] = distances.map_or([0.0; 3], |row| [row.t2, row.q, row.is_outside.into()]);
            [mean, sd, t2, q, flag]
        };
        self.apply((py, call), (source, tables, options), diagnoses, move |predictions| {
            let batch = predictions.next_batch()?;
            let entry = |i: usize, j: usize| {
                batch[i * targets + j / each].map_or(f64::NAN, |outcome| numbers(outcome)[j % each])
            };
            Ok(Mat::from_fn(batch.len() / targets, targets * each, entry))
        })
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        source: String,
        tables: NamedTables<'_>,
        options: &str,
    ) -> PyResult<(Array<'py>, WordedNotices)> {
        self.apply((py, call), (source, tables, options), false, |rows| rows.next_coordinates())
    }

    fn inverse_transform<'py>(&self, py: Python<'py>, coordinates: PyReadonlyArray2<'_, f64>) -> PyResult<Array<'py>> {
        let coordinates = matrix(&coordinates);
        Ok(array(py, py.detach(|| self.0.rows_at(coordinates.as_ref())).map_err(raise)?.as_ref()))
    }

    fn basis<'py>(&self, py: Python<'py>) -> Array<'py> {
        array(py, self.0.bases().as_ref())
    }

    /// A target's weights in the data's target units, and their sds. The last of each is the intercept's.
    fn effects<'py>(&self, py: Python<'py>, target: usize) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let (effects, intercept) = self.0.effects(target).map_err(raise)?;
        let parts: [fn(&Effect) -> f64; 2] = [|effect| effect.weight, |effect| effect.sd];
        Ok(parts.map(|part| PyArray1::from_iter(py, effects.iter().chain([&intercept]).map(part))))
    }

    fn target_names(&self) -> Vec<String> {
        self.0.target_names()
    }

    fn of_target(&self, target: usize) -> Model {
        Model::new(self.0.of_target(target))
    }

    fn has_full_variance(&self) -> bool {
        self.0.has_full_variance()
    }

    /// The columns of the curves behind a target's k and its penalty.
    fn curves(&self, target: usize) -> [Option<Columns<'_>>; 2] {
        let target = &self.0.targets()[target];
        [target.k_curve(), target.penalty_curve()].map(|curve| curve.map(Curve::columns))
    }

    /// How many sds on either side of a target's predictive mean hold this `level` of the labels.
    fn reach(&self, target: usize, level: f64) -> PyResult<f64> {
        self.0.targets()[target].reach(level).map_err(raise)
    }

    fn degrees_of_freedom(&self, target: usize) -> f64 {
        self.0.targets()[target].degrees_of_freedom()
    }

    fn limits(&self, target: usize) -> Option<[f64; 2]> {
        self.0.targets()[target].limits()
    }

    fn weight_names(&self) -> Vec<String> {
        self.0.preparation().columns.encoded_names()
    }

    fn weight_sources(&self) -> (usize, Vec<usize>) {
        self.0.preparation().columns.sources()
    }

    fn feature_names(&self) -> Option<Vec<String>> {
        self.0.preparation().columns.feature_names().map(<[String]>::to_vec)
    }

    fn has_categories(&self) -> bool {
        self.0.preparation().columns.has_categories()
    }

    fn projection(&self) -> &str {
        self.0.projection()
    }

    fn k(&self, target: usize) -> usize {
        self.0.targets()[target].basis().ncols()
    }

    /// σ, λ, and the calibrated noise sd.
    fn sds(&self, target: usize) -> (f64, f64, Option<f64>) {
        let target = &self.0.targets()[target];
        (target.sds().noise(), target.sds().prior(), target.calibrated_noise_sd())
    }
}

/// The SVG of Q against T², with a panel for each target: its name, its two limits, and rows of T², Q and the flag.
#[pyfunction]
pub fn draw_diagnosis(targets: Vec<(String, [f64; 2], PyReadonlyArray2<'_, f64>)>) -> PyResult<String> {
    let mut panels = Vec::new();
    for (name, limits, rows) in targets {
        let mut panel = Scatter::new(&name, limits);
        rows.as_array().rows().into_iter().for_each(|row| panel.add([row[0], row[1]], row[2] > 0.0));
        panels.push(panel);
    }
    draw_distances(&panels).map_err(raise)
}
