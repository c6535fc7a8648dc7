//! A comparison on a user's data: an experiment whose unset keys get values that suit those data.

use subspan_core::Side;
use subspan_data::Preprocess;
use subspan_message::{Notices, counted, key, set, text};
use subspan_projection::host::{self, Read};
use subspan_results::{Figure, Metric};
use toml::{Table, Value, toml};

use crate::experiment::{Experiment, ProjectionSpec, USUAL_METRICS, Values};
use crate::{Error, ErrorKind, Plan, Planner, Registry, Result};

/// The `kl_pointwise`, in nats a row, that counts as faithful unless the user says otherwise.
pub const USUAL_TOLERANCE: f64 = 0.01;

/// Up to this many features, every k is tried.
const EVERY_K: usize = 20;
const USUAL_KS: [usize; 17] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 40, 50];

/// Each k of a network takes products of its own for the projections that are not nested.
const NETWORK_KS: [usize; 6] = [1, 2, 5, 10, 20, 50];

/// The share of rows that is held out when nothing else is.
const USUAL_SPLIT: f64 = 0.2;

/// With fewer test rows, another random split could well give another answer.
const FEW_TEST_ROWS: usize = 100;

/// How often a cross-validation is repeated.
const USUAL_REPEATS: u64 = 5;

/// Each trial multiplies this many numbers by a basis in a very large problem, which gets fewer trials.
const LARGE_PROBLEM: usize = 5_000_000;

/// Each trial in flight holds several bases. From this many entries in one, only a few trials run at once.
const LARGE_BASIS: usize = 2_000_000;
const LARGE_BASIS_THREADS: usize = 3;

/// The projections to compare when the user names none: the `built_in` names, then every plugin that needs no options.
/// Those that read reference inputs are left out unless the data `has_reference`.
pub fn usual_projections(
    built_in: &[&str],
    has_reference: bool,
    registry: &Registry,
    notices: &mut Notices,
) -> Vec<ProjectionSpec> {
    // A plugin that replaces a kind need not have the options of that kind's aliases.
    let is_sound = |spec: &ProjectionSpec| {
        spec.options.is_empty() || registry.projections.find(&spec.kind).is_some_and(|entry| entry.is_built_in)
    };
    let mut specs: Vec<ProjectionSpec> =
        built_in.iter().filter_map(|name| ProjectionSpec::named(name, registry).ok()).filter(is_sound).collect();
    for plugin in registry.projections.entries().filter(|entry| !entry.is_built_in) {
        let kind = plugin.kind.as_str();
        if plugin.configure(Table::new()).is_err() {
            notices.note(text!(
                "{kind} is left out, since it needs options; name it with {}, and set them",
                key("projection")
            ));
        } else if specs.iter().all(|spec| spec.label() != kind) {
            specs.push(ProjectionSpec { kind: kind.into(), ..ProjectionSpec::default() });
        }
    }
    let reads_reference = |spec: &ProjectionSpec| {
        let configured = spec.configured(registry).ok();
        let declaration = configured.and_then(|configured| host::guard(|| configured.plugin.declaration()).ok());
        declaration.is_some_and(|declaration| host::reads(declaration, Read::ReferenceInputs))
    };
    specs.retain(|spec| has_reference || !reads_reference(spec));
    specs
}

/// How many of `threads` a comparison should use.
pub fn comparison_threads(plan: &Plan, threads: usize) -> usize {
    // PyTorch has threads of its own, and each trial holds several bases.
    if plan.points[0].supplier.is_network() {
        return 1;
    }
    let is_large = plan.outline().ks.iter().any(|k| k * plan.sizes().d >= LARGE_BASIS);
    if is_large { threads.min(LARGE_BASIS_THREADS) } else { threads }
}

/// Says what a setting implies that is easy to overlook.
pub(crate) fn note_assumptions(experiment: &Experiment, notices: &mut Notices) {
    let preprocess = experiment.data.options.get("preprocess").and_then(|value| value.clone().try_into().ok());
    if preprocess == Some(Preprocess::None) {
        let (none, center) = (set("preprocess", "none"), set("preprocess", "center"));
        notices.note(text!("{} fits no intercept; if you need one, add a constant column or use {}", none, center));
    }
}

impl Planner<'_> {
    /// Fills in the test rows, k, trials, metrics and figures, where `experiment` leaves them open. It reads the data.
    pub fn complete_comparison(&mut self, mut experiment: Experiment, notices: &mut Notices) -> Result<Experiment> {
        let sets = |keys: &[&str]| keys.iter().any(|key| experiment.sets_data(key));
        let holds_out = experiment.data.is_files() && !sets(&["test", "split", "test_rows", "cv"]);
        let (has_folds, has_trials) = (sets(&["cv"]), experiment.trials.is_some());
        if holds_out {
            experiment.data.options.insert("split".into(), USUAL_SPLIT.into());
        }
        // The defaults depend on the sizes, which a first plan finds. The planner reads the files only once.
        let first_k = experiment.k.clone().or(Some(Values::of_sizes([1])));
        let first = self.plan(&Experiment { k: first_k, figure: Some(Vec::new()), ..experiment.clone() })?;
        notices.join(first.notices());
        note_assumptions(&experiment, notices);
        if holds_out {
            let (test, split) = (key("test"), key("split"));
            let which = if experiment.is_ordered() { "the last" } else { "a random" };
            notices.note(text!(
                "{which} fifth of the rows is held out; choose the test rows with {} or {}",
                test,
                split
            ));
        }

        let sizes = first.sizes();
        if experiment.is_split_at_random() && (sizes.m < FEW_TEST_ROWS || has_trials) {
            notices.note(text!(
                "the answer rests on one random split with {}, which {} does not repeat; {} tests on every row",
                counted(sizes.m, "test row"),
                key("trials"),
                set("cv", 10.min(sizes.n + sizes.m))
            ));
        }
        let supplier = &first.points[0].supplier;
        let listed = if supplier.is_network() { &NETWORK_KS[..] } else { &USUAL_KS };
        let is_usual = |k: &usize| sizes.d <= EVERY_K || listed.contains(k) || *k == sizes.d;
        let usual_ks = || Values::of_sizes((1..=sizes.d.min(USUAL_KS[USUAL_KS.len() - 1])).filter(is_usual));
        let ks = if first.outline().zipped_k().is_some() {
            first.outline().ks.clone()
        } else {
            experiment.k.get_or_insert_with(usual_ks).sizes()?
        };
        let is_random = first.outline().projections.iter().any(|projection| projection.saw.random);
        let draws = if (sizes.n.min(sizes.d) + sizes.m) * sizes.d > LARGE_PROBLEM { 5 } else { 30 };
        let is_dealt_anew = first.points.iter().any(|point| point.supplier.inputs_origin(Side::Train).varies);
        let usual_trials = if has_folds { USUAL_REPEATS } else { draws };
        experiment.trials.get_or_insert(if is_random || (has_folds && is_dealt_anew) { usual_trials } else { 1 });
        let mut metrics = [&USUAL_METRICS[..], &[Metric::KlPointwise]].concat();
        metrics.extend(supplier.is_network().then_some(Metric::VarianceKept));
        metrics.extend_from_slice(match supplier.has_test_classes() {
            _ if !first.has_test_labels() => &[],
            true => &[Metric::Accuracy, Metric::Nll, Metric::CalibrationError],
            false => &[Metric::Rmse, Metric::Nll, Metric::Coverage],
        });
        // These figures may not suit other metrics or a sweep, which then get any experiment's default ones.
        if experiment.figure.is_none() && experiment.metrics.is_none() && experiment.sweep.is_empty() {
            let tolerance = experiment.tolerance.unwrap_or(USUAL_TOLERANCE);
            // Every subspace of a network has the same mean, and so the same RMSE.
            let informative = match supplier.is_network() {
                true => &[Metric::VarianceKept, Metric::Nll, Metric::CalibrationError][..],
                false => &[Metric::Rmse],
            };
            experiment.figure = Some(figures(&ks, sizes.d, &metrics, informative, tolerance)?);
        }
        experiment.metrics.get_or_insert(metrics);
        Ok(experiment)
    }
}

/// `kl` and `kl_pointwise`, and those of the other `metrics` that are `informative`.
fn figures(
    ks: &[usize],
    features: usize,
    metrics: &[Metric],
    informative: &[Metric],
    tolerance: f64,
) -> Result<Vec<Figure>> {
    let mut figures = vec![
        toml! { name = "kl" y = "kl" y_log = true floor = true },
        toml! { name = "kl_pointwise" y = "kl_pointwise" y_log = true },
    ];
    if tolerance > 0.0 {
        figures[1].extend(toml! { y_lines = [{ at = tolerance, label = "Tolerance" }] });
    }
    // At k = d every divergence is 0, which a log axis cannot show.
    let below: Vec<i64> = ks.iter().filter(|&&k| k < features).map(|&k| k as i64).collect();
    for figure in &mut figures {
        if below.is_empty() {
            figure.extend(toml! { y_log = false });
        } else if below.len() < ks.len() {
            figure.extend(toml! { where = { k = (below.clone()) } });
        }
    }
    for name in informative.iter().filter(|metric| metrics.contains(metric)).map(|metric| metric.name()) {
        figures.push(toml! { name = name y = name });
    }
    if metrics.contains(&Metric::Coverage) {
        figures.push(toml! { name = "coverage" y = "coverage" y_lines = [{ at = 0.95, label = "95%" }] });
    }
    let only = format!("k = {}", ks[0]);
    let layout = if ks.len() > 1 {
        toml! { x = "k" }
    } else {
        toml! { kind = "bars" x = "projection" title = only }
    };
    figures.iter_mut().for_each(|figure| figure.extend(layout.clone()));
    Value::from(figures).try_into().map_err(|error| Error::new(ErrorKind::System, error))
}
