//! `run` and `check`: the commands on experiment files.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use subspan_engine::{Plan, Planner, Registry};
use subspan_message::{Notices, Voice, printable};
use subspan_report::{counted, verdict_warnings};
use subspan_results::{Results, check_folder};
use subspan_runner::{Document, RunOptions, SavedRun};

use super::args::{Experiments, Run};
use super::console::{note, print_error, print_notices, print_tagged, print_text_if_open, warn};
use super::error::bad_input;
use super::launch::program;
use super::overrides::Overrides;
use super::progress::{RunProgress, showing_steps};

/// The most failed sweep points that a command names.
const MAX_NAMED: usize = 20;

/// Reads, overrides and checks one experiment.
pub fn plan(planner: &mut Planner<'_>, file: &Path, overrides: &Overrides) -> Result<(Document, Plan)> {
    let mut document = Document::read(file)?;
    overrides.assignments()?.iter().try_for_each(|assignment| document.set(assignment, planner.registry()))?;
    let experiment = document.experiment()?;
    let plan =
        showing_steps(&planner.activity(), || planner.plan(&experiment)).map_err(|error| document.locate(error))?;
    print_notices(plan.notices(), Voice::Keys);
    Ok((document, plan))
}

/// The folder for a file's results, within `parent` or else within `results`.
pub fn folder_for(file: &Path, parent: Option<&Path>) -> PathBuf {
    let stem = file.file_stem().filter(|stem| !stem.to_string_lossy().trim_matches('.').is_empty());
    parent.unwrap_or(Path::new("results")).join(stem.unwrap_or("experiment".as_ref()))
}

pub fn run(args: &Run, registry: &Registry, threads: usize) -> Result<()> {
    let (files, mut planner) = (&args.experiments.files, Planner::new(registry));
    let mut jobs: Vec<(&PathBuf, PathBuf, Document, Plan)> = Vec::new();
    for file in files {
        let dir =
            args.out.clone().filter(|_| files.len() == 1).unwrap_or_else(|| folder_for(file, args.out.as_deref()));
        if let Some((other, ..)) = jobs.iter().find(|(_, taken, ..)| *taken == dir) {
            let (other, file, dir) = (other.display(), file.display(), dir.display());
            return Err(bad_input(format!(
                "{other} and {file} would both write to {dir}; rename one, or run them apart"
            )));
        }
        let (document, plan) = plan(&mut planner, file, &args.experiments.overrides)?;
        plan.check_machine().map_err(|error| document.locate(error))?;
        jobs.push((file, dir, document, plan));
    }
    let inputs: Vec<PathBuf> = jobs.iter().flat_map(|(.., plan)| plan.input_paths()).cloned().collect();
    for (_, dir, _, plan) in &jobs {
        check_folder(dir, plan.outline(), plan.figures(), &inputs)?;
    }
    // Each plan's data can go as soon as it has run.
    drop(planner);
    let (mut saved, mut outcome) = (Vec::new(), Ok(()));
    for (index, (_, dir, document, plan)) in jobs.into_iter().enumerate() {
        let warned = plan.notices().warnings().count();
        let options = RunOptions { dir, shard: args.shard, fresh: args.fresh, verifies: false };
        match (execute(&document, plan, &options, threads)?, args.shard) {
            (Some((results, work)), _) => {
                saved.extend(work);
                print_text_if_open(&format!(
                    "{}{}",
                    if index > 0 { "\n" } else { "" },
                    subspan_report::summary(&results)
                ))?;
                warn_of_verdict(&results);
                outcome = outcome.and(report_outcome(&options.dir, &results, warned, Voice::Keys));
            }
            (None, shard) => {
                let (shard, dir) = (shard.map(|shard| shard.to_string()).unwrap_or_default(), options.dir.display());
                note(&format!("shard {shard} is saved in {dir}; `subspan merge` joins the shards once all are there"));
            }
        }
    }
    saved.into_iter().try_for_each(SavedRun::discard)?;
    outcome
}

/// Runs a plan and writes its folder. A shard gives no results.
///
/// It also returns any saved work. The caller keeps that until the whole command is done, so that an interrupted command
/// on several experiments does not repeat the finished ones.
pub fn execute(
    document: &Document,
    plan: Plan,
    options: &RunOptions,
    threads: usize,
) -> Result<Option<(Results, Option<SavedRun>)>> {
    let (progress, mut notices) = (RunProgress::new(plan.activity.clone()), Notices::default());
    let mut run = SavedRun::open(&plan, options, &program(), &mut notices)?;
    print_notices(&notices, Voice::Flags);
    let Some(results) = run.run(&plan, threads, &progress).map_err(|error| document.locate(error))? else {
        drop(progress);
        // A shard succeeds all the same, so that a cluster goes on to the merge, which then fails.
        run.failures.values().take(MAX_NAMED).for_each(|failure| warn(&format!("a sweep point failed: {failure}")));
        return Ok(None);
    };
    drop(progress);
    // The first failure is the one to report, and a second most likely has the same cause.
    let notices =
        subspan_report::save(&options.dir, &results, plan.input_paths()).inspect_err(|_| _ = run.save(true))?;
    notices.iter().for_each(|notice| note(notice));
    Ok(Some((results, Some(run).filter(SavedRun::has_saved_work))))
}

/// Prints the warnings that `compare` would give, if the experiment is on a user's data.
pub fn warn_of_verdict(results: &Results) {
    let warnings = results.verdict.iter().flat_map(|verdict| verdict_warnings(results, verdict, Voice::Keys));
    warnings.for_each(|warning| warn(&warning));
}

/// Prints the warnings, where the results are, and the failed sweep points. It fails if any sweep point did.
///
/// The first `warned` warnings were printed before the run, and are skipped.
pub fn report_outcome(dir: &Path, results: &Results, warned: usize, voice: Voice) -> Result<()> {
    results.worded_warnings(voice).iter().skip(warned).for_each(|warning| warn(warning));
    note(&format!("the results are in {}; open report.html there", dir.display()));
    results.failures.iter().take(MAX_NAMED).for_each(|failed| print_tagged("failed", &printable(&failed.message)));
    let (failed, all, dir) = (results.failures.len(), results.outline.points(), dir.display());
    ensure!(failed == 0, "{failed} of {all} sweep points failed, as run.json records; the others are saved in {dir}");
    Ok(())
}

pub fn check(args: &Experiments, registry: &Registry, threads: usize) -> Result<()> {
    let (mut planner, mut failure) = (Planner::new(registry), None);
    for file in &args.files {
        match plan(&mut planner, file, &args.overrides) {
            Ok((_, plan)) => {
                print_text_if_open(&describe(file, &plan, threads))?;
                // The job may be meant for another machine.
                if let Err(error) = plan.check_machine() {
                    warn(&error.worded(Voice::Keys));
                }
            }
            // The last failure is left for the caller to print, since it sets the exit status.
            Err(error) => {
                if let Some(earlier) = failure.replace(error) {
                    print_error(&earlier, Voice::Keys);
                }
            }
        }
    }
    failure.map_or(Ok(()), Err)
}

fn describe(file: &Path, plan: &Plan, threads: usize) -> String {
    let (outline, sizes, threads) = (plan.outline(), plan.sizes(), plan.usable_threads(threads));
    let job = [
        counted(outline.points(), "sweep point"),
        counted(outline.trials as usize, "trial"),
        counted(outline.projections.len(), "projection"),
        format!("{} of k", counted(outline.ks.len(), "value")),
    ];
    let by_qr =
        plan.memory_by_qr(threads).map(|bytes| format!(", or {} if the rows prove ill conditioned", size(bytes)));
    let (tables, blocks) = plan.disk();
    let disk = format!(
        "\n  disk:    about {} of tables, and {} of saved blocks until the run ends",
        size(tables),
        size(blocks)
    );
    format!(
        "{}: valid\n  job:     {}, in {}\n  problem: n = {}, m = {}, d = {}\n  output:  {} and {}\n  memory:  about {} on {}{}{}",
        file.display(),
        job.join(" × "),
        counted(plan.blocks() as usize, "block"),
        sizes.n,
        sizes.m,
        sizes.d,
        counted(plan.rows(), "row"),
        counted(plan.figures().len(), "figure"),
        size(plan.memory(threads)),
        counted(threads, "thread"),
        by_qr.unwrap_or_default(),
        if tables + blocks >= 1e6 { &disk } else { "" },
    )
}

fn size(bytes: f64) -> String {
    format!("{:.0} MB", (bytes / 1e6).ceil())
}
