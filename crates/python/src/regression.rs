//! The full model, and bases against it.

use std::collections::BTreeMap;
use std::sync::Arc;

use faer::Mat;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use subspan_core::{GaussianScores, GivenProblem, Problem, Scorer, Scores, Side, Wanted};
use subspan_engine::{FullModel, Planner, projection_error};
use subspan_message::{Error, Result, Voice};
use subspan_projection::host::{self, Stream};

use crate::arrays::{Array, array, matrix, vector};
use crate::calls::Call;
use crate::errors::{Told, raise, told};
use crate::experiments::on_tables;
use crate::kinds::Kinds;
use crate::model::Model;
use crate::table::Tables;

#[pyclass(frozen, module = "subspan._native")]
pub struct Regression(FullModel);

#[pymethods]
impl Regression {
    #[staticmethod]
    fn new(
        py: Python<'_>,
        call: &Call,
        keys: &str,
        tables: Tables<'_>,
        is_centred: bool,
    ) -> PyResult<(Regression, Told)> {
        let registry = subspan::host::registry().map_err(raise)?;
        let experiment = on_tables(keys, &tables, &registry).map_err(raise)?;
        call.run(py, move |work| {
            let (model, notices) =
                Planner::new(&registry).watched_by(work.activity.clone()).full_model(&experiment, is_centred)?;
            Ok((Regression(model), told(&notices, Voice::Arguments)))
        })
    }

    fn at(&self, py: Python<'_>, call: &Call, keys: &str, tables: Tables<'_>) -> PyResult<(Comparison, Told)> {
        let (registry, model) = (subspan::host::registry().map_err(raise)?, self.0.clone());
        let experiment = on_tables(keys, &tables, &registry).map_err(raise)?;
        call.run(py, move |work| {
            let (problem, notices) =
                Planner::new(&registry).watched_by(work.activity.clone()).problem(&model, &experiment)?;
            Ok((Comparison(Arc::new(problem)), told(&notices, Voice::Arguments)))
        })
    }

    fn at_training_rows(&self) -> Comparison {
        Comparison(Arc::new(self.0.at(None)))
    }

    fn fit(&self, py: Python<'_>, call: &Call, basis: PyReadonlyArray2<'_, f64>) -> PyResult<Model> {
        let (model, basis) = (self.0.clone(), matrix(&basis));
        call.run(py, move |_| {
            subspan_engine::Model::new(&model.at(None), basis, "custom", model.preparation).map(Model::new)
        })
    }
}

#[pyclass(frozen, module = "subspan._native")]
pub struct Comparison(pub Arc<GivenProblem>);

/// Scores by their metrics' names.
type Named = BTreeMap<&'static str, f64>;

fn held_out(Scores { held_out, classes, .. }: &Scores) -> impl Iterator<Item = (&'static str, f64)> {
    let of_numbers = held_out.map(|own| [("rmse", own.rmse), ("nll", own.nll), ("coverage", own.coverage)]);
    let of_classes =
        classes.map(|own| [("accuracy", own.accuracy), ("nll", own.nll), ("calibration_error", own.calibration_error)]);
    of_numbers.or(of_classes).into_iter().flatten()
}

fn divergences(kl_mean: f64, kl_cov: f64, kl_reverse: f64) -> [(&'static str, f64); 4] {
    [("kl", kl_mean + kl_cov), ("kl_mean", kl_mean), ("kl_cov", kl_cov), ("kl_reverse", kl_reverse)]
}

fn named(scores: &Scores) -> Named {
    let joint = divergences(scores.kl_mean, scores.kl_cov, scores.kl_reverse);
    let shares = [("kl_pointwise", scores.kl_pointwise), ("variance_kept", scores.variance_kept)];
    joint.into_iter().chain(shares).chain(held_out(scores)).collect()
}

impl Comparison {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        call: &Call,
        work: impl FnOnce(&GivenProblem) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let problem = self.0.clone();
        call.run(py, move |_| work(&problem))
    }

    /// The basis of the projection that the JSON `spec` describes, as the first trial of an experiment draws it.
    pub fn draw(
        &self,
        py: Python<'_>,
        call: &Call,
        kinds: &Kinds,
        spec: &str,
        k: usize,
        seed: u64,
    ) -> PyResult<Mat<f64>> {
        let (problem, (spec, configured)) = (self.0.clone(), kinds.configured(spec).map_err(raise)?);
        call.run_in(py, Voice::Arguments, &kinds.raised, move |_| {
            let d = problem.train().width();
            if !(1..=d).contains(&k) {
                return Err(Error::data(format!("k is {k}")).remedy(format!("give 1 to d = {d}")));
            }

            let random = Stream::of_projection(seed, spec.stream()).random(0);
            host::basis(&problem, configured.plugin.as_ref(), k, random)
                .map_err(|fault| projection_error(spec.label(), fault))
        })
    }
}

#[pymethods]
impl Comparison {
    /// σ and λ.
    fn sds(&self) -> PyResult<(f64, f64)> {
        self.0.sds().map(|sds| (sds.noise(), sds.prior())).map_err(raise)
    }

    fn floor(&self, py: Python<'_>, call: &Call, k: usize) -> PyResult<f64> {
        self.run(py, call, move |problem| Ok(problem.predictive(Side::Test)?.floor(k)))
    }

    fn basis<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        kinds: &Kinds,
        spec: &str,
        k: usize,
        seed: u64,
    ) -> PyResult<Array<'py>> {
        Ok(array(py, self.draw(py, call, kinds, spec, k, seed)?.as_ref()))
    }

    /// Of the whole basis, or else of its first 1, 2, … columns.
    fn score(
        &self,
        py: Python<'_>,
        call: &Call,
        basis: PyReadonlyArray2<'_, f64>,
        is_curve: bool,
    ) -> PyResult<Vec<Named>> {
        let basis = matrix(&basis);
        self.run(py, call, move |problem| {
            let ks = Vec::from_iter(if is_curve { 1 } else { basis.ncols() }..=basis.ncols());
            let wanted = Wanted::AGAINST_FULL;
            Ok(Scorer { ks: &ks, wanted, at: Side::Test }.score(problem, basis.as_ref())?.iter().map(named).collect())
        })
    }

    fn full_scores(&self, py: Python<'_>, call: &Call) -> PyResult<Named> {
        self.run(py, call, |problem| {
            let (held_out, classes) = (problem.test_rows()?.held_out()?, problem.test_rows()?.class_scores());
            Ok(named(&Scores { held_out, classes, variance_kept: 1.0, ..Scores::default() }))
        })
    }

    fn score_gaussian(
        &self,
        py: Python<'_>,
        call: &Call,
        mean: PyReadonlyArray1<'_, f64>,
        covariance: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<Named> {
        let (mean, covariance) = (vector(&mean), matrix(&covariance));
        self.run(py, call, move |problem| {
            let GaussianScores { joint, kl_pointwise, variance_kept } =
                subspan_core::score_gaussian(problem, &mean, covariance.as_ref())?;
            let joint = joint.into_iter().flat_map(|joint| divergences(joint.kl_mean, joint.kl_cov, joint.kl_reverse));
            Ok(joint.chain([("kl_pointwise", kl_pointwise), ("variance_kept", variance_kept)]).collect())
        })
    }

    /// The full model's mean and sd, noise included, of each test row.
    fn moments<'py>(&self, py: Python<'py>, call: &Call) -> PyResult<Array<'py>> {
        let moments: Vec<[f64; 2]> = self.run(py, call, |problem| {
            Ok(problem.test_rows()?.moments().map(|(mean, variance)| [mean, variance.sqrt()]).collect())
        })?;
        Ok(array(py, Mat::from_fn(moments.len(), 2, |i, j| moments[i][j]).as_ref()))
    }

    /// Its joint covariance, without the noise, or else only each example's block of that.
    fn covariance<'py>(&self, py: Python<'py>, call: &Call, is_joint: bool) -> PyResult<Array<'py>> {
        let covariance = self.run(py, call, move |problem| {
            let (posterior, test) = (problem.predictive(Side::Test)?.posterior(), problem.test());
            let relative = if is_joint { posterior.covariance(test) } else { posterior.blocks(test) };
            Ok(subspan_core::linalg::into_scaled(relative?, posterior.sds().noise().powi(2)))
        })?;
        Ok(array(py, covariance.as_ref()))
    }
}
