//! The factorisations and scores of a posterior whose sums `subspan.torch` has streamed.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use subspan_core::{Predictive, Scorer, Sds};

use crate::arrays::{Array, Given, array, matrix, vector};
use crate::calls::Call;
use crate::errors::raise;

#[pyfunction]
pub fn eigenvalues<'py>(py: Python<'py>, call: &Call, gram: Given<'_>) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let gram = matrix(&gram);
    Ok(PyArray1::from_vec(py, call.run(py, move |_| subspan_core::gram_eigenvalues(gram))?))
}

#[pyfunction]
pub fn eigenvectors<'py>(py: Python<'py>, call: &Call, gram: Given<'_>) -> PyResult<Array<'py>> {
    let gram = matrix(&gram);
    Ok(array(py, call.run(py, move |_| subspan_core::gram_eigenvectors(gram))?.as_ref()))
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
    let own = Predictive { mean: vector(&mean), covariance: matrix(&covariance) };
    let scores = Scorer::score_by_blocks(&own, matrix(&exact), noise_sd).map_err(raise)?;
    Ok((scores.kl_pointwise, scores.variance_kept))
}
