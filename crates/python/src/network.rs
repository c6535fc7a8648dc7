//! What `subspan.torch` asks of the engine.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use subspan_core::linalg::into_scaled;
use subspan_core::{Classes, Dataset, Examples, GivenProblem, Mean, NetworkSpectrum, Posterior, Sds};
use subspan_engine::rounding_warning;
use subspan_message::{Error, Voice};

use crate::arrays::{Array, Given, array, matrix, vector};
use crate::calls::Call;
use crate::errors::raise;
use crate::grams::Spectrum;
use crate::jacobian::Jacobian;
use crate::regression::Comparison;
use crate::softmax::softmax_draws;

fn sds((noise, prior): (f64, f64)) -> PyResult<Sds> {
    Sds::new(noise, prior).map_err(raise)
}

/// The most rows, or else weights, that a problem may have.
#[pyfunction]
pub fn largest_square(memory_gb: f64) -> usize {
    subspan_engine::largest_square(memory_gb)
}

#[pyfunction]
pub fn usable_bytes(memory_gb: f64) -> f64 {
    subspan_engine::usable_bytes(memory_gb)
}

/// Writes a file whole or not at all. `opens` says whether it is an earlier posterior.
#[pyfunction]
pub fn save_posterior(py: Python<'_>, path: PathBuf, contents: &[u8], opens: bool) -> PyResult<()> {
    subspan_engine::check_replaces_only(&path, "posterior", || opens).map_err(raise)?;
    let written = py.detach(|| subspan_disk::replace(&path, |file| file.write_all(contents)));
    written.map_err(|error| raise(Error::io("write", &path, &error)))
}

#[pyclass(frozen, module = "subspan._native")]
pub struct Rows(Dataset);

#[pymethods]
impl Rows {
    /// `classes` are the outputs, the labels and the seed of a classification's labelled test examples.
    #[new]
    #[pyo3(signature = (source, memory_gb, residuals=None, classes=None, noise_sds=Vec::new()))]
    fn new(
        source: Bound<'_, PyAny>,
        memory_gb: f64,
        residuals: Option<PyReadonlyArray1<'_, f64>>,
        classes: Option<(Given<'_>, Vec<usize>, u64)>,
        noise_sds: Vec<f64>,
    ) -> PyResult<Rows> {
        let (shape, block) = (source.getattr("shape")?.extract()?, source.getattr("block")?.extract()?);
        let classes = classes.map(|(outputs, labels, seed)| {
            let outputs = matrix(&outputs);
            Classes { draws: softmax_draws(outputs.ncols(), seed), outputs, labels }
        });
        let jacobian = Jacobian { source: source.unbind(), shape, residuals: residuals.as_ref().map(vector) };
        let rows = Dataset::streamed(Box::new(jacobian)).holding_at_most(memory_gb * 1e9);
        Ok(Rows(rows.of_network(Examples { block, classes, noise_sds })))
    }

    #[staticmethod]
    fn held(rows: Given<'_>) -> PyResult<Rows> {
        Dataset::new(matrix(&rows)).map(Rows).map_err(raise)
    }

    fn singular_values(&self, py: Python<'_>, call: &Call) -> PyResult<Vec<f64>> {
        call.run(py, |_| Ok(self.0.spectrum()?.singular_values().to_vec()))
    }

    fn principal_axes<'py>(&self, py: Python<'py>, call: &Call, k: usize) -> PyResult<Array<'py>> {
        Ok(array(py, call.run(py, |_| self.0.principal_axes(k))?.as_ref()))
    }

    fn spectrum(&self, py: Python<'_>, call: &Call, weights: PyReadonlyArray1<'_, f64>) -> PyResult<Spectrum> {
        let weights = vector(&weights);
        call.run(py, move |_| NetworkSpectrum::of_rows(&self.0, &weights).map(Spectrum))
    }

    fn at(&self, test: &Rows, reference: Option<&Rows>, given: (f64, f64)) -> PyResult<Comparison> {
        let problem = GivenProblem::new(self.0.clone(), test.0.clone(), sds(given)?, Mean::Full);
        let reference = reference.map(|rows| rows.0.clone());
        Ok(Comparison(subspan_engine::Comparison(Arc::new(problem.with_reference(reference)))))
    }

    /// The full model's covariance of each `query` example's rows, one below the other, and any warning.
    fn blocks<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        query: &Rows,
        given: (f64, f64),
    ) -> PyResult<(Array<'py>, Option<String>)> {
        let (train, query, sds) = (&self.0, &query.0, sds(given)?);
        let (blocks, error) = call.run(py, move |_| {
            let posterior = Posterior::new(train, Some(query), sds)?;
            Ok((into_scaled(posterior.blocks(query)?, sds.noise().powi(2)), posterior.gram_error()))
        })?;
        Ok((array(py, blocks.as_ref()), rounding_warning(error, false).map(|text| text.worded(Voice::Arguments))))
    }
}
