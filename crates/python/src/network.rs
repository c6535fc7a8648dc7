//! What `subspan.torch` asks of the engine.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use faer::Mat;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use subspan_core::linalg::{into_scaled, product};
use subspan_core::{
    Classes, Dataset, Examples, GivenProblem, NetworkEvidence, Posterior, ProjectedPosterior, Sds, SoftmaxDraws,
};
use subspan_engine::{network_evidence_warning, rounding_warning};
use subspan_message::{Error, Voice};
use subspan_projection::host::Stream;

use crate::arrays::{Array, Given, array, matrix, vector};
use crate::calls::Call;
use crate::errors::raise;
use crate::jacobian::Jacobian;
use crate::regression::Comparison;

fn sds((noise, prior): (f64, f64)) -> PyResult<Sds> {
    Sds::new(noise, prior).map_err(raise)
}

fn softmax_draws(outputs: usize, seed: u64) -> SoftmaxDraws {
    let mut random = Stream::new(seed, "softmax").random(0);
    SoftmaxDraws::new(outputs, &mut || random.normal())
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
pub struct Likelihood {
    kind: subspan_core::Likelihood,
    outputs: usize,
}

#[pymethods]
impl Likelihood {
    #[new]
    fn new(name: &str, outputs: usize) -> Likelihood {
        let kind = match name {
            "classification" => subspan_core::Likelihood::Classification,
            "heteroscedastic" => subspan_core::Likelihood::Heteroscedastic,
            _ => subspan_core::Likelihood::Regression,
        };
        Likelihood { kind, outputs }
    }

    fn block(&self) -> usize {
        self.kind.block(self.outputs)
    }

    fn test_weights<'py>(&self, py: Python<'py>) -> Array<'py> {
        array(py, self.kind.test_weights(self.outputs).as_ref())
    }

    fn training_weights<'py>(&self, py: Python<'py>, outputs: Given<'_>) -> Array<'py> {
        array(py, self.kind.training_weights(matrix(&outputs).as_ref()).as_ref())
    }

    /// Each example's class probabilities, or else the mean entropy of its draws. `gaussians` are the examples' outputs
    /// and their covariances, one below the other.
    fn average<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        gaussians: (Given<'_>, Given<'_>),
        seed: u64,
        is_entropy: bool,
    ) -> PyResult<Array<'py>> {
        let (outputs, blocks, size) = (matrix(&gaussians.0), matrix(&gaussians.1), self.outputs);
        let (weights, draws) = (self.kind.test_weights(size), softmax_draws(size, seed));
        let averages: Vec<Vec<f64>> = call.run(py, move |_| {
            subspan_core::map_in_parallel(Vec::from_iter(0..outputs.nrows()), |example| {
                let half = product(weights.as_ref(), blocks.subrows(example * size, size));
                let (mean, covariance) = (outputs.row(example), product(half.as_ref(), weights.transpose()));
                match is_entropy {
                    true => Ok(vec![draws.mean_entropy(mean, covariance.as_ref())?]),
                    false => draws.probabilities(mean, covariance.as_ref()),
                }
            })
        })?;
        Ok(array(py, Mat::from_fn(averages.len(), averages[0].len(), |i, j| averages[i][j]).as_ref()))
    }
}

#[pyclass(frozen, module = "subspan._native")]
pub struct Evidence(NetworkEvidence);

#[pymethods]
impl Evidence {
    #[new]
    fn new(
        eigenvalues: PyReadonlyArray1<'_, f64>,
        rows: usize,
        likelihood: &Likelihood,
        misfit: f64,
        squared_weights: f64,
    ) -> Evidence {
        Evidence(NetworkEvidence::of_spectrum(vector(&eigenvalues), rows, likelihood.kind, misfit, squared_weights))
    }

    fn at(&self, given: (f64, f64)) -> PyResult<f64> {
        Ok(self.0.log_evidence(sds(given)?))
    }

    /// What to say of it at these sds.
    fn warnings(&self, given: (f64, f64)) -> PyResult<Vec<String>> {
        Ok(Vec::from_iter(network_evidence_warning(self.0.rounding_error(sds(given)?))))
    }

    fn maximise(&self, noise: Option<f64>, prior: Option<f64>) -> PyResult<(f64, f64)> {
        self.0.maximise(noise, prior).map(|sds| (sds.noise(), sds.prior())).map_err(raise)
    }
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

    fn evidence(
        &self,
        py: Python<'_>,
        call: &Call,
        likelihood: &Likelihood,
        misfit: f64,
        squared_weights: f64,
    ) -> PyResult<Evidence> {
        call.run(py, |_| NetworkEvidence::new(&self.0, likelihood.kind, misfit, squared_weights).map(Evidence))
    }

    fn at(
        &self,
        test: &Rows,
        reference: Option<&Rows>,
        likelihood: &Likelihood,
        given: (f64, f64),
    ) -> PyResult<Comparison> {
        let problem = GivenProblem::of_network(likelihood.kind, self.0.clone(), test.0.clone(), sds(given)?);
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

    /// A root of the posterior covariance in a basis's coordinates, and any warning.
    fn covariance_root<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        basis: Given<'_>,
        given: (f64, f64),
    ) -> PyResult<(Array<'py>, Option<String>)> {
        let (train, basis, sds) = (&self.0, matrix(&basis), sds(given)?);
        let (root, error) = call.run(py, move |_| {
            Ok((ProjectedPosterior::new(train, basis.as_ref(), sds)?.covariance_root(), train.gram_error(sds)?))
        })?;
        Ok((array(py, root.as_ref()), rounding_warning(error, false).map(|text| text.worded(Voice::Arguments))))
    }
}
