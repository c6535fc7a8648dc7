//! A fitted model.

use std::path::PathBuf;
use std::sync::Arc;

use faer::Mat;
use numpy::PyArray1;
use pyo3::prelude::*;
use subspan_engine::{Effect, InputFile, Predictions, ReadOptions};
use subspan_message::{Code, Error, Notice, Notices, Result, Voice};

use crate::arrays::{Array, array};
use crate::calls::{Call, Work};
use crate::errors::{WordedNotices, raise};
use crate::kinds::table;
use crate::table::{Tables, root};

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
        (source, tables, options): (String, Tables<'_>, &str),
        next: fn(&mut Predictions<'_>) -> Result<Mat<f64>>,
    ) -> PyResult<(Array<'py>, WordedNotices)> {
        let options: ReadOptions = table(options)
            .and_then(|options| {
                options.try_into().map_err(|error: toml::de::Error| Error::setting("missing", error.message()))
            })
            .map_err(raise)?;
        let (model, root) = (self.0.clone(), root(&tables));
        let (rows, notices) = call.run(py, move |work: &Work| {
            let (mut predictions, mut values) =
                (model.predict(&InputFile::open(&source, &root)?, &options, &[])?, Vec::new());
            loop {
                work.activity.check()?;
                let batch = next(&mut predictions)?;
                values.extend(batch.row_iter().flat_map(|row| row.iter().copied()));
                if batch.nrows() == 0 {
                    let width = batch.ncols();
                    let rows = Mat::from_fn(values.len() / width, width, |i, j| values[i * width + j]);
                    return Ok((rows, doubts(predictions.notices())));
                }
            }
        })?;
        Ok((array(py, rows.as_ref()), notices))
    }
}

/// A prediction has no notes, so those that may well mean a mistake become warnings.
fn doubts(notices: &Notices) -> WordedNotices {
    let is_doubtful = |notice: &&Notice| {
        notice.is_warning || matches!(notice.code, Some(Code::UnseenLevel | Code::MatchedByPosition))
    };
    notices.iter().filter(is_doubtful).map(|notice| (true, notice.text.worded(Voice::Arguments))).collect()
}

#[pymethods]
impl Model {
    /// From what `__getnewargs__` gave.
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

    /// Each row's mean and sd. Those of a row that is left out are NaN.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        source: String,
        tables: Tables<'_>,
        options: &str,
    ) -> PyResult<(Array<'py>, WordedNotices)> {
        self.apply((py, call), (source, tables, options), |predictions| {
            let batch = predictions.next_batch()?;
            Ok(Mat::from_fn(batch.len(), 2, |i, j| {
                batch[i].map_or(f64::NAN, |(mean, sd)| if j == 0 { mean } else { sd })
            }))
        })
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        source: String,
        tables: Tables<'_>,
        options: &str,
    ) -> PyResult<(Array<'py>, WordedNotices)> {
        self.apply((py, call), (source, tables, options), |predictions| predictions.next_coordinates())
    }

    fn basis<'py>(&self, py: Python<'py>) -> Array<'py> {
        array(py, self.0.basis())
    }

    /// The weights in the data's own units, and their sds. The last of each is the intercept's.
    fn effects<'py>(&self, py: Python<'py>) -> [Bound<'py, PyArray1<f64>>; 2] {
        let (effects, intercept) = self.0.effects();
        let parts: [fn(&Effect) -> f64; 2] = [|effect| effect.weight, |effect| effect.sd];
        parts.map(|part| PyArray1::from_iter(py, effects.iter().chain([&intercept]).map(part)))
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

    fn k(&self) -> usize {
        self.0.basis().ncols()
    }

    /// σ, λ, and the calibrated noise sd.
    fn sds(&self) -> (f64, f64, Option<f64>) {
        (self.0.sds().noise(), self.0.sds().prior(), self.0.calibrated_noise_sd())
    }
}
