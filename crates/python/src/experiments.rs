//! `compare`, `run` and `fit`, each of which is one experiment.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use subspan_core::Predictive;
use subspan_engine::{Execution, FitOptions, Plan, Planner, Size, Variance, comparison_threads, usual_projections};
use subspan_message::interrupt::inheriting;
use subspan_message::{Error, Notices, Result, Voice};
use subspan_results::check_folder;
use subspan_runner::{Document, RunOptions, SavedRun};

use crate::arrays::{matrix, vector};
use crate::calls::{Call, Work};
use crate::command::program;
use crate::errors::{WordedNotices, raise, worded};
use crate::kinds::Kinds;
use crate::model::Model;
use crate::regression::Comparison;
use crate::results::Results;
use crate::settings::{experiment_on_tables, parse_table};
use crate::table::NamedTables;

pub fn execute(plan: &Plan, threads: usize, work: &Work) -> Result<Results> {
    let inner = plan.run(Execution { threads, observer: work, journal: None }, env!("CARGO_PKG_VERSION"))?;
    Ok(Results { inner, input_paths: plan.input_paths().to_vec() })
}

/// Compares projections on a `problem` that is in memory, or else on the `tables` that the `keys` name.
#[pyfunction]
pub fn compare(
    py: Python<'_>,
    call: &Call,
    kinds: &Kinds,
    keys: &str,
    tables: NamedTables<'_>,
    problem: Option<&Comparison>,
    against: Vec<(String, PyReadonlyArray1<'_, f64>, PyReadonlyArray2<'_, f64>)>,
) -> PyResult<(Results, WordedNotices)> {
    let mut experiment = experiment_on_tables(keys, &tables, &kinds.registry).map_err(raise)?;
    for (label, mean, covariance) in against {
        experiment.against.push((label, Arc::new(Predictive { mean: vector(&mean), covariance: matrix(&covariance) })));
    }
    if let Some(problem) = problem {
        experiment = experiment.on(problem.0.0.clone()).map_err(raise)?;
    }
    call.run_in(py, Voice::Arguments, &kinds.raised, move |work| {
        let mut notices = Notices::default();
        if experiment.projection.is_empty() {
            // Every function that a notebook has ever defined is registered, so only those that are named take part.
            let (has_reference, built_in) =
                (experiment.data.options.contains_key("reference"), subspan::host::registry()?);
            experiment.projection = usual_projections(&subspan::host::USUAL, has_reference, &built_in, &mut notices);
        }
        let mut planner = Planner::new(&kinds.registry).watched_by(work.activity.clone());
        let experiment = planner.complete_comparison(experiment, &mut notices)?;
        let plan = planner.plan(&experiment)?;
        Ok((execute(&plan, comparison_threads(&plan, work.threads), work)?, worded(&notices, Voice::Arguments)))
    })
}

/// The folder, whether to ignore its saved work, and the code of each of the user's functions by its name.
#[derive(FromPyObject)]
pub struct Out(PathBuf, bool, BTreeMap<String, Vec<u8>>);

/// Runs through the folder's journal, as the command does. Results that could not be saved come with the reason.
fn execute_in(
    Out(dir, fresh, mut functions): Out,
    extension: PathBuf,
    plan: &Plan,
    work: &Work,
    notices: &mut Notices,
) -> Result<(Results, Option<Error>)> {
    check_folder(&dir, plan.outline(), plan.figures(), plan.input_paths())?;
    // Every function that a notebook has ever defined is registered, and only those that are named matter.
    functions.retain(|name, _| plan.job().experiment.contains(&format!("\"{name}\"")));
    let options = RunOptions { dir, shard: None, fresh, verifies: !functions.is_empty() };
    let program = program(functions.into_values().flatten().collect(), extension);
    let mut run = SavedRun::open(plan, &options, &program, notices)?;
    let inner = run.run(plan, work.threads, work)?.expect("only a shard has no results");
    let failure = match inheriting(|| subspan_report::save(&options.dir, &inner, plan.input_paths()))().flatten() {
        Ok(_) => run.discard().err(),
        Err(error) => {
            // The first failure is the one to report, and this one most likely has the same cause.
            let _ = run.save(true);
            Some(error)
        }
    };
    Ok((Results { inner, input_paths: plan.input_paths().to_vec() }, failure))
}

/// Runs the experiment in `file`, or else the one with the JSON `keys`. If the results could not be saved, the
/// exception for that comes with them.
#[pyfunction]
pub fn run(
    py: Python<'_>,
    call: &Call,
    kinds: &Kinds,
    file: Option<PathBuf>,
    keys: &str,
    out: Option<Out>,
) -> PyResult<(Results, WordedNotices, Option<PyErr>)> {
    let keys = parse_table(keys).map_err(raise)?;
    let extension = py.import("subspan._native")?.getattr("__file__")?.extract()?;
    let ((results, failure), notices) = call.run_in(py, Voice::Keys, &kinds.raised, move |work| {
        let document = file.map_or_else(|| Document::of_table(keys), |file| Document::read(&file))?;
        let experiment = document.experiment()?;
        let plan = Planner::new(&kinds.registry)
            .watched_by(work.activity.clone())
            .plan(&experiment)
            .map_err(|error| document.locate(error))?;
        let mut notices = plan.notices().clone();
        let outcome = match out {
            Some(out) => execute_in(out, extension, &plan, work, &mut notices),
            None => execute(&plan, work.threads, work).map(|results| (results, None)),
        };
        Ok((outcome.map_err(|error| document.locate(error))?, notices))
    })?;
    Ok((results, worded(&notices, Voice::Arguments), failure.map(raise)))
}

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    call: &Call,
    kinds: &Kinds,
    keys: &str,
    tables: NamedTables<'_>,
    options: (Option<bool>, bool, Option<bool>),
) -> PyResult<(Model, WordedNotices)> {
    let (calibrates, is_best, is_full) = options;
    let experiment = experiment_on_tables(keys, &tables, &kinds.registry).map_err(raise)?;
    call.run_in(py, Voice::Arguments, &kinds.raised, move |work| {
        let size = if is_best { Size::Best } else { experiment.k.as_ref().map_or(Size::Auto, |_| Size::Given) };
        let variance = is_full.map(|is_full| if is_full { Variance::Full } else { Variance::Subspace });
        let options = FitOptions { calibrates, size, variance };
        let fit = Planner::new(&kinds.registry).watched_by(work.activity.clone()).fit(&experiment, options)?;
        Ok((Model::new(fit.model), worded(&fit.notices, Voice::Arguments)))
    })
}
