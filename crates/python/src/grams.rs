//! The factorisations and scores of a posterior whose sums `subspan.torch` has streamed.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use subspan_core::{NetworkSpectrum, Predictive, Scorer, Sds};
use subspan_engine::network_evidence_warning;

use crate::arrays::{Array, Given, Vector, array, matrix, vector};
use crate::calls::Call;
use crate::errors::raise;

#[pyclass(frozen, module = "subspan._native")]
pub struct Spectrum(pub NetworkSpectrum);

#[pymethods]
impl Spectrum {
    #[getter]
    fn eigenvalues<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, &self.0.eigenvalues)
    }

    #[getter]
    fn squared_weights<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, &self.0.squared_weights)
    }

    /// The warnings about an evidence on this spectrum, where σ²/λ² is `ridge`.
    fn warnings(&self, ridge: f64) -> Vec<String> {
        Vec::from_iter(network_evidence_warning(self.0.rounding_error(ridge)))
    }
}

#[pyfunction]
pub fn covariance_root<'py>(py: Python<'py>, call: &Call, gram: Given<'_>, sds: (f64, f64)) -> PyResult<Array<'py>> {
    let gram = matrix(&gram);
    Ok(array(py, call.run(py, move |_| subspan_core::covariance_root(gram, Sds::new(sds.0, sds.1)?))?.as_ref()))
}

/// `kl_pointwise` and `variance_kept`, against each example's `exact` block.
#[pyfunction]
pub fn score_by_blocks(
    mean: PyReadonlyArray1<'_, f64>,
    covariance: Given<'_>,
    exact: Given<'_>,
    noise_sd: f64,
) -> PyResult<(f64, f64)> {
    let approximate = Predictive { mean: vector(&mean), covariance: matrix(&covariance) };
    let scores = Scorer::score_by_blocks(&approximate, matrix(&exact), noise_sd).map_err(raise)?;
    Ok((scores.kl_pointwise, scores.variance_kept))
}
