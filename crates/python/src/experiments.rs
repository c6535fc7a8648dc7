//! `compare`, `run` and `fit`, each of which is one experiment.

use std::path::PathBuf;

use pyo3::prelude::*;
use subspan_engine::{
    Execution, Experiment, FitOptions, Plan, Planner, Registry, comparison_threads, usual_projections,
};
use subspan_message::{Notices, Result, Voice};
use subspan_runner::Document;

use crate::calls::{Call, Work};
use crate::errors::{Told, raise, told};
use crate::kinds::{Kinds, resolved, table};
use crate::model::Model;
use crate::results::{Results, check_out};
use crate::table::{Tables, root};

/// From the JSON of its keys, on a user's tables.
pub fn on_tables(keys: &str, tables: &Tables<'_>, registry: &Registry) -> Result<Experiment> {
    let mut experiment = Experiment::from_table(table(keys)?)?;
    let named = std::mem::take(&mut experiment.projection).into_iter().map(|spec| resolved(spec, registry));
    Ok(Experiment {
        projection: named.collect::<Result<_>>()?,
        root: root(tables),
        speaks_of_arguments: true,
        ..experiment
    })
}

pub fn execute(plan: &Plan, threads: usize, work: &Work) -> Result<Results> {
    let results = plan.run(Execution { threads, observer: work, journal: None }, env!("CARGO_PKG_VERSION"))?;
    Ok(Results::new(results, plan.input_paths().to_vec()))
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    call: &Call,
    kinds: &Kinds,
    keys: &str,
    tables: Tables<'_>,
) -> PyResult<(Results, Told)> {
    let (mut experiment, registry) =
        (on_tables(keys, &tables, &kinds.registry).map_err(raise)?, kinds.registry.clone());
    call.run_in(py, Voice::Arguments, &kinds.raised, move |work| {
        let mut notices = Notices::default();
        if experiment.projection.is_empty() {
            // Every function that a notebook has ever defined is registered, so only those that are named take part.
            let (has_reference, built_in) =
                (experiment.data.options.contains_key("reference"), subspan::host::registry()?);
            experiment.projection = usual_projections(&subspan::host::USUAL, has_reference, &built_in, &mut notices);
        }
        let mut planner = Planner::new(&registry).watched_by(work.activity.clone());
        let experiment = planner.complete_comparison(experiment, &mut notices)?;
        let plan = planner.plan(&experiment)?;
        Ok((execute(&plan, comparison_threads(&plan, work.threads), work)?, told(&notices, Voice::Arguments)))
    })
}

/// Of a `file`, or else of the JSON of its `keys`. `out` is only checked.
#[pyfunction]
pub fn run(
    py: Python<'_>,
    call: &Call,
    kinds: &Kinds,
    file: Option<PathBuf>,
    keys: &str,
    out: Option<PathBuf>,
) -> PyResult<(Results, Told)> {
    let (keys, registry) = (table(keys).map_err(raise)?, kinds.registry.clone());
    call.run_in(py, Voice::Keys, &kinds.raised, move |work| {
        let document = file.map_or_else(|| Document::of_table(keys), |file| Document::read(&file))?;
        let experiment = Experiment { speaks_of_arguments: true, ..document.experiment()? };
        let plan = Planner::new(&registry)
            .watched_by(work.activity.clone())
            .plan(&experiment)
            .map_err(|error| document.locate(error))?;
        out.map_or(Ok(()), |out| check_out(&out, plan.figures(), plan.input_paths()))?;
        let results = execute(&plan, work.threads, work).map_err(|error| document.locate(error))?;
        Ok((results, told(plan.notices(), Voice::Arguments)))
    })
}

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    call: &Call,
    kinds: &Kinds,
    keys: &str,
    tables: Tables<'_>,
    calibrates: bool,
) -> PyResult<(Model, Told)> {
    let (experiment, registry) = (on_tables(keys, &tables, &kinds.registry).map_err(raise)?, kinds.registry.clone());
    call.run_in(py, Voice::Arguments, &kinds.raised, move |work| {
        let options = FitOptions { calibrates, chooses_k: experiment.k.is_none() };
        let fit = Planner::new(&registry).watched_by(work.activity.clone()).fit(&experiment, options)?;
        Ok((Model::new(fit.model), told(&fit.notices, Voice::Arguments)))
    })
}
