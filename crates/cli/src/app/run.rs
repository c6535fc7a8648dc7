//! `run`, `check`, `plot` and `merge`: the commands on experiment files and results folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use subspan_message::Voice;
use subspan_projection::host::Registry;
use subspan_report::counted;
use subspan_results::{Figure, Results, check_folder, check_not_replaced, default_figures, write_drawn, write_folder};
use subspan_runner::{Document, Plan, Planner, RunOptions, SavedWork};

use super::args::{Experiments, Overrides, Run};
use super::bad_input;
use super::console::{Watcher, fail, note, pass_on, say, say_in_passing, warn};

/// Reads, overrides and checks one experiment.
pub fn plan(planner: &mut Planner<'_>, file: &Path, overrides: &Overrides) -> Result<Plan> {
    let mut document = Document::read(file)?;
    overrides.set.iter().try_for_each(|assignment| document.set(assignment))?;
    let plan = planner.plan(&document)?;
    pass_on(plan.notices(), Voice::Keys);
    Ok(plan)
}

/// The folder for a file's results, within `parent` or else within `results`.
pub fn folder_for(file: &Path, parent: Option<&Path>) -> PathBuf {
    let stem = file.file_stem().filter(|stem| !stem.to_string_lossy().trim_matches('.').is_empty());
    parent.unwrap_or(Path::new("results")).join(stem.unwrap_or("experiment".as_ref()))
}

/// Refuses a results folder that a run could not use, or would have to overwrite others' files in.
pub fn check_out(dir: &Path, figures: &[Figure], inputs: &[PathBuf]) -> Result<()> {
    if let Some(file) = dir.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir()) {
        return Err(bad_input(format!("{} is a file, not a folder; choose another --out", file.display())));
    }
    inputs.iter().try_for_each(|input| check_not_replaced(dir, input))?;
    Ok(check_folder(dir, figures)?)
}

pub fn run(args: &Run, registry: &Registry, threads: usize) -> Result<()> {
    let (files, mut planner) = (&args.experiments.files, Planner::new(registry));
    let mut jobs: Vec<(&PathBuf, PathBuf, Plan)> = Vec::new();
    for file in files {
        let dir =
            args.out.clone().filter(|_| files.len() == 1).unwrap_or_else(|| folder_for(file, args.out.as_deref()));
        if let Some((other, ..)) = jobs.iter().find(|(_, taken, _)| *taken == dir) {
            let (other, file, dir) = (other.display(), file.display(), dir.display());
            return Err(bad_input(format!(
                "{other} and {file} would both write to {dir}; rename one, or run them apart"
            )));
        }
        let plan = plan(&mut planner, file, &args.experiments.overrides)?;
        jobs.push((file, dir, plan));
    }
    let inputs: Vec<PathBuf> = jobs.iter().flat_map(|(.., plan)| plan.input_paths()).cloned().collect();
    jobs.iter().try_for_each(|(_, dir, plan)| check_out(dir, plan.figures(), &inputs))?;
    // Each plan's data can go as soon as it has run.
    drop(planner);
    let mut saved = Vec::new();
    for (index, (_, dir, plan)) in jobs.into_iter().enumerate() {
        let warned = plan.notices().warnings().count();
        let options = RunOptions { dir, threads, shard: args.shard, fresh: args.fresh };
        match (execute(plan, &options)?, args.shard) {
            (Some((results, work)), _) => {
                saved.push(work);
                say_in_passing(&format!("{}{}", if index > 0 { "\n" } else { "" }, subspan_report::summary(&results)))?;
                conclude(&options.dir, &results, warned);
            }
            (None, shard) => {
                let (shard, dir) = (shard.map(|shard| shard.to_string()).unwrap_or_default(), options.dir.display());
                note(&format!("shard {shard} is saved in {dir}; `subspan merge` joins the shards once all are there"));
            }
        }
    }
    Ok(saved.into_iter().try_for_each(SavedWork::discard)?)
}

/// Runs a plan and writes its folder. A shard gives no results.
pub fn execute(plan: Plan, options: &RunOptions) -> Result<Option<(Results, SavedWork)>> {
    let plan = Arc::new(plan);
    let finished = subspan_runner::run(plan.clone(), options, &Watcher::new())?;
    finished.publish(|results| Ok(write_folder(&options.dir, results, &draw(results, plan.figures())?)?))
}

fn draw(results: &Results, figures: &[Figure]) -> Result<Vec<(String, Vec<u8>)>> {
    let drawn = subspan_report::draw(results, figures)?;
    drawn.notices.iter().for_each(|notice| note(notice));
    Ok(drawn.files)
}

/// The last words about a folder of results, of whose warnings the first `warned` were given before the run.
pub fn conclude(dir: &Path, results: &Results, warned: usize) {
    results.warnings.iter().skip(warned).for_each(|warning| warn(warning));
    note(&format!("the results are in {}; open report.html there", dir.display()));
}

pub fn check(args: &Experiments, registry: &Registry, threads: usize) -> Result<()> {
    let (mut planner, mut failure) = (Planner::new(registry), None);
    for file in &args.files {
        match plan(&mut planner, file, &args.overrides) {
            Ok(plan) => say_in_passing(&describe(file, &plan, threads))?,
            // The last failure is left for the caller to print, since it sets the exit status.
            Err(error) => drop(failure.replace(error).inspect(|earlier| fail(earlier, Voice::Keys))),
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
    format!(
        "{}: valid\n  job:     {}, in {}\n  problem: n = {}, m = {}, d = {}\n  output:  {} and {}\n  memory:  about {:.0} MB on {}",
        file.display(),
        job.join(" × "),
        counted(plan.blocks() as usize, "block"),
        sizes.n,
        sizes.m,
        sizes.d,
        counted(plan.rows(), "row"),
        counted(plan.figures().len(), "figure"),
        plan.memory(threads) / 1e6,
        counted(threads, "thread"),
    )
}

pub fn plot(dir: &Path, file: Option<&Path>) -> Result<()> {
    if dir.join("shards").is_dir() && !dir.join("run.json").exists() {
        return Err(bad_input(format!("{} holds shards but no results yet; run `subspan merge` on it", dir.display())));
    }
    let mut results = Results::open(dir)?;
    let source = file.map_or_else(|| dir.join("experiment.toml"), Path::to_owned);
    let document = Document::read(&source)?;
    let departures = document.departures(&results).join(", ");
    if !departures.is_empty() {
        warn(&format!(
            "{} differs from the stored run in {departures}. The figures show the stored numbers; `subspan run` computes \
             new ones",
            source.display()
        ));
    }
    document.recaption(&mut results.outline);
    let figures = match (document.figures(&results.outline)?, file) {
        (Some(figures), _) => figures,
        (None, Some(file)) if !document.is_experiment() => {
            return Err(bad_input(format!("{} has no [[figure]] table; add one", file.display())));
        }
        (None, _) => default_figures(&results.outline),
    };
    let files = draw(&results, &figures)?;
    write_drawn(dir, &files)?;
    say(&files.iter().map(|(name, _)| format!("{}\n", dir.join(name).display())).collect::<String>())
}

pub fn merge(dir: &Path) -> Result<()> {
    let results = subspan_runner::merge(dir)?;
    let figures = results.figures()?;
    check_out(dir, &figures, &[])?;
    write_folder(dir, &results, &draw(&results, &figures)?)?;
    say_in_passing(&subspan_report::summary(&results))?;
    conclude(dir, &results, 0);
    Ok(())
}
