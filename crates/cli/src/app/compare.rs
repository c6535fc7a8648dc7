//! `compare`: turns the flags into an experiment, runs it, and prints the verdict.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use subspan_engine::{
    Plan, Planner, ProjectionSpec, Registry, USUAL_TOLERANCE, Values, check_tolerance, comparison_threads,
    usual_projections,
};
use subspan_message::{Notices, Voice};
use subspan_report::{answer_text, verdict_tables, verdict_warnings};
use subspan_runner::{Assignment, Document, RunOptions, SavedRun};

use super::args::Compare;
use super::console::{note, print_notices, print_text_if_open, program_name, warn};
use super::error::bad_input;
use super::progress::showing_steps;
use super::{data_flags, run};
use crate::built_in::USUAL;

const MAX_KS: usize = 100_000;

pub fn compare(args: &Compare, registry: &Registry, threads: usize) -> Result<()> {
    check_tolerance(args.tolerance)?;
    let (document, plan) = plan(args, registry)?;
    let dir = args.out.clone().unwrap_or_else(|| run::folder_for(Path::new(file_name(args.problem.train())), None));
    subspan_results::check_folder(&dir, plan.outline(), plan.figures(), plan.input_paths())?;
    let (warned, threads) = (plan.notices().warnings().count(), comparison_threads(&plan, threads));
    let options = RunOptions { dir, shard: None, fresh: false, verifies: false };
    let Some((results, saved)) = run::execute(&document, plan, &options, threads)? else { return Ok(()) };
    saved.map_or(Ok(()), SavedRun::discard)?;
    if let Some(verdict) = &results.verdict {
        let score_warnings = verdict_warnings(&results, verdict, Voice::Flags);
        let all: Vec<String> = [score_warnings.clone(), results.worded_warnings(Voice::Flags)].concat();
        print_text_if_open(&format!(
            "{}\n\n{}",
            answer_text(&results, verdict, &all, &program_name()),
            verdict_tables(&results, verdict, Voice::Flags)
        ))?;
        // A person has just read the warnings in the answer. A log of standard error needs them too.
        let is_seen = std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
        score_warnings.iter().filter(|_| !is_seen).for_each(|warning| warn(warning));
        run::report_outcome(
            &options.dir,
            &results,
            if is_seen { results.warnings.len() } else { warned },
            Voice::Flags,
        )?;
    } else {
        print_text_if_open(&subspan_report::summary(&results))?;
        run::report_outcome(&options.dir, &results, warned, Voice::Flags)?;
    }
    let experiment = options.dir.join("experiment.toml");
    note(&format!("to go further, edit a copy of {} and give it to `subspan run`", experiment.display()));
    Ok(())
}

fn plan(args: &Compare, registry: &Registry) -> Result<(Document, Plan)> {
    let mut notices = Notices::default();
    let mut experiment = args.problem.experiment(projections(args, registry, &mut notices)?)?;
    experiment.title = Some(format!("Projections for {}", file_name(args.problem.train())));
    experiment.tolerance = Some(args.tolerance).filter(|&tolerance| tolerance != USUAL_TOLERANCE);
    experiment.trials = args.trials.map(u64::from);
    if !args.k.is_empty() {
        experiment.k = Some(Values::of_sizes(parse_ks(&args.k.join(","))?));
    }
    // The usual figures depend on the data, so they can be edited only once those are read.
    let (late, early): (Vec<_>, Vec<_>) =
        args.problem.overrides.assignments()?.into_iter().partition(Assignment::edits_a_figure);
    let (mut document, mut planner) = (data_flags::document(&experiment)?, Planner::new(registry));
    early.iter().try_for_each(|assignment| document.set(assignment, registry))?;
    let experiment = document.experiment()?;
    let completed = showing_steps(&planner.activity(), || planner.complete_comparison(experiment, &mut notices));
    print_notices(&notices, Voice::Flags);
    document.describe(&completed.map_err(|error| document.locate(error))?)?;
    late.iter().try_for_each(|assignment| document.set(assignment, registry))?;
    let plan = planner.plan(&document.experiment()?).map_err(|error| document.locate(error))?;
    plan.check_machine()?;
    Ok((document, plan))
}

fn projections(args: &Compare, registry: &Registry, notices: &mut Notices) -> Result<Vec<ProjectionSpec>> {
    if args.projection.is_empty() {
        return Ok(usual_projections(&USUAL, args.problem.has_reference(), registry, notices));
    }
    let mut seen = HashSet::new();
    args.projection
        .iter()
        .filter(|name| seen.insert(*name))
        .map(|name| data_flags::projection(name, registry))
        .collect()
}

/// A source's file name, without its folder or its part.
fn file_name(source: &str) -> &str {
    let name = source.rsplit(['/', '\\']).next().unwrap_or(source);
    name.split(':').next().unwrap_or(name).trim_end_matches(".gz")
}

fn parse_ks(text: &str) -> Result<Vec<usize>> {
    let range = |item: &str| {
        let (from, to) = item.split_once("..").unwrap_or((item, item));
        let (from, to): (usize, usize) = (from.trim().parse().ok()?, to.trim().parse().ok()?);
        (from >= 1 && to.checked_sub(from)? < MAX_KS).then_some(from..=to)
    };
    let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
    let ranges =
        ranges.ok_or_else(|| bad_input(format!("--k {text}: give whole numbers from 1 to d, such as 2,5 or 1..10")))?;
    Ok(std::collections::BTreeSet::from_iter(ranges.into_iter().flatten()).into_iter().collect())
}
