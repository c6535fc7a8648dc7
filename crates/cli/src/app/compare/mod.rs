//! `compare`: writes an experiment for the user's data, runs it, and reads the answer off its results.

mod verdict;

use std::path::Path;

use anyhow::Result;
use subspan_projection::host::Registry;
use subspan_results::Metric;
use subspan_runner::{Plan, Planner, RunOptions};
use toml::{Table, Value, toml};

use super::args::Compare;
use super::console::{note, pass_on, say_in_passing, warn};
use super::data_flags::{OPTIMAL_TRAIN, check_kind};
use super::{bad_input, run};
use crate::built_in::CRATES;

const USUAL_KINDS: [&str; 7] = ["pca", "pls", "gaussian", "achlioptas", "sparse", "optimal", OPTIMAL_TRAIN];

/// Up to this many features, every k is tried.
const EVERY_K: usize = 20;
const USUAL_KS: [usize; 17] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 40, 50];

/// The share of rows that is held out when nothing else is.
const USUAL_SPLIT: f64 = 0.2;

/// Each trial multiplies this many numbers by a basis in a very large problem, which gets fewer trials.
const LARGE_PROBLEM: usize = 5_000_000;

/// Each trial in flight holds several bases. From this many entries in one, only a few trials run at once.
const LARGE_BASIS: usize = 2_000_000;
const LARGE_BASIS_THREADS: usize = 3;

const MOST_KS: usize = 100_000;

pub fn compare(args: &Compare, registry: &Registry, threads: usize) -> Result<()> {
    if !(args.tolerance.is_finite() && args.tolerance >= 0.0) {
        return Err(bad_input(format!("--tolerance {}: give a number of nats, 0 or more", args.tolerance)));
    }
    args.projection.iter().try_for_each(|kind| check_kind(kind, registry))?;
    let given_ks = (!args.k.is_empty()).then(|| parse_ks(&args.k.join(","))).transpose()?;
    let kinds = kinds(args, registry);
    let split = (!args.problem.names_test_rows()).then_some(USUAL_SPLIT);

    // The defaults depend on the sizes, which a first plan finds. The planner reads the files only once.
    let mut planner = Planner::new(registry);
    let first_ks = Value::try_from(given_ks.as_deref().unwrap_or(&[1]))?;
    let first = planner.plan(&args.problem.document(toml! { k = first_ks }, &kinds, split)?)?;
    pass_on(first.notices(), subspan_message::Voice::Flags);
    args.problem.note_assumptions();
    if split.is_some() {
        note("a random fifth of the rows is held out; choose the test rows with --test or --split");
    }
    let plan = planner.plan(&args.problem.document(settings(args, &first, given_ks)?, &kinds, split)?)?;

    let dir = args.out.clone().unwrap_or_else(|| run::folder_for(Path::new(file_name(args.problem.train())), None));
    run::check_out(&dir, plan.figures(), plan.input_paths())?;
    let warned = plan.notices().warnings().count();
    let sizes = plan.sizes();
    let is_large = plan.outline().ks.iter().any(|k| k * sizes.d >= LARGE_BASIS);
    let threads = if is_large { threads.min(LARGE_BASIS_THREADS) } else { threads };
    let options = RunOptions { dir, threads, shard: None, fresh: false };
    let Some((results, saved)) = run::execute(plan, &options)? else { return Ok(()) };
    saved.discard()?;
    if results.outline.points() == 1 && results.outline.metrics.contains(&Metric::Kl) {
        say_in_passing(&verdict::describe(&results, sizes, args.tolerance))?;
        verdict::accuracy_warning(&results, sizes).inspect(|warning| warn(warning));
    } else {
        say_in_passing(&subspan_report::summary(&results))?;
    }
    run::conclude(&options.dir, &results, warned);
    note(&format!(
        "to go further, edit a copy of {} and give it to `subspan run`",
        options.dir.join("experiment.toml").display()
    ));
    Ok(())
}

/// A source's file name, without its folder or its part.
fn file_name(source: &str) -> &str {
    let name = source.rsplit(['/', '\\']).next().unwrap_or(source);
    name.split(':').next().unwrap_or(name).trim_end_matches(".gz")
}

fn kinds(args: &Compare, registry: &Registry) -> Vec<String> {
    let mut kinds = args.projection.clone();
    if kinds.is_empty() {
        // A plugin that replaces `optimal` need not have its option.
        let has_own_optimal = registry.find("optimal").is_some_and(|entry| CRATES.contains(&entry.crate_name()));
        kinds
            .extend(USUAL_KINDS.into_iter().filter(|&kind| kind != OPTIMAL_TRAIN || has_own_optimal).map(String::from));
        for plugin in registry.entries().iter().filter(|entry| !CRATES.contains(&entry.crate_name())) {
            match plugin.configure(Table::new()) {
                Ok(_) => kinds.push(plugin.kind().into()),
                Err(_) => {
                    note(&format!("{} is left out, since it needs options; give --projection and --set", plugin.kind()))
                }
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    kinds.retain(|kind| seen.insert(kind.clone()));
    kinds
}

fn parse_ks(text: &str) -> Result<Vec<usize>> {
    let range = |item: &str| {
        let (from, to) = item.split_once("..").unwrap_or((item, item));
        let (from, to): (usize, usize) = (from.trim().parse().ok()?, to.trim().parse().ok()?);
        (from >= 1 && to.checked_sub(from)? < MOST_KS).then_some(from..=to)
    };
    let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
    let ranges =
        ranges.ok_or_else(|| bad_input(format!("--k {text}: give whole numbers from 1 to d, such as 2,5 or 1..10")))?;
    Ok(std::collections::BTreeSet::from_iter(ranges.into_iter().flatten()).into_iter().collect())
}

/// The experiment's top-level keys.
fn settings(args: &Compare, first: &Plan, given_ks: Option<Vec<usize>>) -> Result<Table> {
    let (sizes, outline) = (first.sizes(), first.outline());
    let is_usual = |k: &usize| sizes.d <= EVERY_K || USUAL_KS.contains(k) || *k == sizes.d;
    let ks = given_ks.unwrap_or_else(|| (1..=sizes.d.min(USUAL_KS[USUAL_KS.len() - 1])).filter(is_usual).collect());
    let is_random = outline.projections.iter().any(|projection| projection.saw.random);
    let usual_trials = if (sizes.n.min(sizes.d) + sizes.m) * sizes.d > LARGE_PROBLEM { 5 } else { 30 };
    let trials = args.trials.unwrap_or(if is_random { usual_trials } else { 1 });

    let mut metrics = vec!["kl", "kl_mean", "kl_cov", "kl_floor", "kl_pointwise"];
    let mut figures = vec![toml! { name = "kl" y = "kl" y_log = true floor = true }];
    // At k = d every kl is 0, which a log axis cannot show.
    if let [below @ .., last] = &ks[..]
        && *last == sizes.d
    {
        let shown = Value::try_from(below)?;
        figures[0].extend(if below.is_empty() {
            toml! { y_log = false }
        } else {
            toml! { where = { k = shown } }
        });
    }
    if first.has_test_labels() {
        metrics.extend(["rmse", "nll", "coverage"]);
        figures.push(toml! { name = "rmse" y = "rmse" });
    }
    let only = format!("k = {}", ks[0]);
    let layout = if ks.len() > 1 {
        toml! { x = "k" }
    } else {
        toml! { kind = "bars" x = "projection" title = only }
    };
    figures.iter_mut().for_each(|figure| figure.extend(layout.clone()));
    let (title, ks) = (format!("Projections for {}", file_name(args.problem.train())), Value::try_from(ks)?);
    let mut keys = toml! { title = title trials = trials k = ks metrics = metrics };
    // These figures may not suit an experiment that `--set` has reshaped, which then gets the default ones.
    if !["k=", "metrics", "sweep"].iter().any(|key| args.problem.sets(key)) {
        keys.insert("figure".into(), figures.into());
    }
    Ok(keys)
}
