//! The softmax of Gaussian logits, by the draws that also score a comparison.

use faer::Mat;
use pyo3::prelude::*;
use subspan_core::SoftmaxDraws;
use subspan_core::linalg::product;
use subspan_projection::host::Stream;

use crate::arrays::{Array, Given, array, matrix};
use crate::calls::Call;

pub fn softmax_draws(outputs: usize, seed: u64) -> SoftmaxDraws {
    let mut random = Stream::new(seed, "softmax").random(0);
    SoftmaxDraws::new(outputs, &mut || random.normal())
}

#[pyfunction]
pub fn logit_contrasts(py: Python<'_>, outputs: usize) -> Array<'_> {
    array(py, subspan_core::logit_contrasts(outputs).as_ref())
}

/// Each example's mean softmax, or else the mean entropy of its draws. The `covariances` stand one below the other.
#[pyfunction]
pub fn average_softmax<'py>(
    py: Python<'py>,
    call: &Call,
    logits: Given<'_>,
    covariances: Given<'_>,
    seed: u64,
    is_entropy: bool,
) -> PyResult<Array<'py>> {
    let (logits, covariances) = (matrix(&logits), matrix(&covariances));
    let size = logits.ncols();
    let (contrasts, draws) = (subspan_core::logit_contrasts(size), softmax_draws(size, seed));
    let averages: Vec<Vec<f64>> = call.run(py, move |_| {
        subspan_core::map_in_parallel(Vec::from_iter(0..logits.nrows()), |example| {
            let half = product(contrasts.as_ref(), covariances.subrows(example * size, size));
            let (mean, covariance) = (logits.row(example), product(half.as_ref(), contrasts.transpose()));
            match is_entropy {
                true => Ok(vec![draws.mean_entropy(mean, covariance.as_ref())?]),
                false => draws.probabilities(mean, covariance.as_ref()),
            }
        })
    })?;
    Ok(array(py, Mat::from_fn(averages.len(), averages[0].len(), |i, j| averages[i][j]).as_ref()))
}
