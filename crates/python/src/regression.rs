//! The full model, and bases against it.

use std::collections::BTreeMap;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use subspan_core::{Predictive, Scores};
use subspan_engine::metrics_of;
use subspan_message::Voice;

use crate::arrays::{Array, Given, Vector, array, matrix, vector};
use crate::calls::Call;
use crate::errors::{WordedNotices, raise, worded};
use crate::kinds::Kinds;
use crate::model::Model;
use crate::settings::experiment_on_tables;
use crate::table::NamedTables;

#[pyclass(frozen, module = "subspan._native")]
pub struct Regression(subspan_engine::Regression);

#[pymethods]
impl Regression {
    #[staticmethod]
    fn new(
        py: Python<'_>,
        call: &Call,
        keys: &str,
        tables: NamedTables<'_>,
        is_centred: bool,
    ) -> PyResult<(Regression, WordedNotices)> {
        let registry = subspan::host::registry().map_err(raise)?;
        let experiment = experiment_on_tables(keys, &tables, &registry).map_err(raise)?;
        call.run(py, move |work| {
            let (model, notices) = experiment.regression(is_centred, &work.activity)?;
            Ok((Regression(model), worded(&notices, Voice::Arguments)))
        })
    }

    fn at(
        &self,
        py: Python<'_>,
        call: &Call,
        keys: &str,
        tables: NamedTables<'_>,
    ) -> PyResult<(Comparison, WordedNotices)> {
        let registry = subspan::host::registry().map_err(raise)?;
        let experiment = experiment_on_tables(keys, &tables, &registry).map_err(raise)?;
        call.run(py, move |work| {
            let (problem, notices) = experiment.comparison(&self.0, &work.activity)?;
            Ok((Comparison(problem), worded(&notices, Voice::Arguments)))
        })
    }

    fn at_training_rows(&self) -> Comparison {
        Comparison(self.0.at(None, None))
    }

    fn fit(&self, py: Python<'_>, call: &Call, basis: Given<'_>) -> PyResult<Model> {
        let basis = matrix(&basis);
        call.run(py, |_| self.0.fit(basis).map(Model::new))
    }

    /// The mean and sd, noise included, of each test row of a comparison.
    fn predict<'py>(&self, py: Python<'py>, call: &Call, at: &Comparison) -> PyResult<[Vector<'py>; 2]> {
        let (mean, sd) = call.run(py, |_| self.0.predict(at.0.0.test()))?;
        Ok([mean, sd].map(|values| PyArray1::from_vec(py, values)))
    }
}

#[pyclass(frozen, module = "subspan._native")]
pub struct Comparison(pub subspan_engine::Comparison);

/// Scores by their metrics' names.
type Named = BTreeMap<&'static str, f64>;

fn named(scores: &Scores) -> Named {
    metrics_of(scores).map(|(metric, value)| (metric.name(), value)).collect()
}

#[pymethods]
impl Comparison {
    /// σ and λ.
    fn sds(&self) -> PyResult<(f64, f64)> {
        self.0.sds().map(|sds| (sds.noise(), sds.prior())).map_err(raise)
    }

    fn floor(&self, py: Python<'_>, call: &Call, k: usize) -> PyResult<f64> {
        call.run(py, |_| self.0.floor(k))
    }

    /// The basis of the projection that the JSON `spec` describes.
    fn basis<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        kinds: &Kinds,
        spec: &str,
        k: usize,
        seed: u64,
    ) -> PyResult<Array<'py>> {
        let (spec, configured) = kinds.configured(spec).map_err(raise)?;
        let draw = move |_: &_| self.0.basis(configured.plugin.as_ref(), &spec, k, seed);
        Ok(array(py, call.run_in(py, Voice::Arguments, &kinds.raised, draw)?.as_ref()))
    }

    /// The scores of the whole basis, or with `is_curve` those of its first 1, 2, … columns.
    fn score(&self, py: Python<'_>, call: &Call, basis: Given<'_>, is_curve: bool) -> PyResult<Vec<Named>> {
        let basis = matrix(&basis);
        call.run(py, |_| {
            let ks = Vec::from_iter(if is_curve { 1 } else { basis.ncols() }..=basis.ncols());
            Ok(self.0.score(basis.as_ref(), &ks)?.iter().map(named).collect())
        })
    }

    fn full_scores(&self, py: Python<'_>, call: &Call) -> PyResult<Named> {
        call.run(py, |_| Ok(named(&self.0.full_scores()?)))
    }

    fn score_gaussian(
        &self,
        py: Python<'_>,
        call: &Call,
        mean: PyReadonlyArray1<'_, f64>,
        covariance: Given<'_>,
    ) -> PyResult<Named> {
        let predictive = Predictive { mean: vector(&mean), covariance: matrix(&covariance) };
        call.run(py, |_| Ok(named(&self.0.score_any(&predictive)?)))
    }

    /// The full model's mean, and its joint covariance without the noise.
    fn full_gaussian<'py>(&self, py: Python<'py>, call: &Call) -> PyResult<(Vector<'py>, Array<'py>)> {
        let Predictive { mean, covariance } = call.run(py, |_| self.0.full_predictive())?;
        Ok((PyArray1::from_vec(py, mean), array(py, covariance.as_ref())))
    }
}
