//! Checks an experiment, and makes its plan.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use subspan_data::{InputRoot, Weighting};
use subspan_generators::{self as generators, Built, Draws, Side, Sizes};
use subspan_projection::host::{self};
use subspan_results::{Input, Metric, Outline, check_figures, default_figures};

use super::draft::{DATA, Draft, FIRST_PROJECTION, MODEL};
use super::findings::Findings;
use super::memory::{Footprint, check_limit, kept_trials_bytes};
use super::projections::{self, Configured};
use super::question::{self, repeat_notice, repeats_pca};
use super::schedule::Schedule;
use super::sweep::Variant;
use super::{Plan, Point, PointModel, at_point};
use crate::blocks::{Job, Series};
use crate::experiment::Experiment;
use crate::{Activity, Error, Registry, Result, activity, projection_error};

const MOST_ROWS: usize = 1_000_000;
/// The lines of `trials.csv`, which then takes about 500 MB.
const MOST_KEPT: u64 = 10_000_000;

/// Makes plans. It reads each set of data files once, however many plans use it, so the files must not change while
/// it lives. A name of a table in memory must keep its meaning too.
pub struct Planner<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) activity: Activity,
    loaded: HashMap<String, Arc<Built>>,
}

/// A notice for each option that was changed, but that no sweep point uses.
fn idle_options(data: &[Arc<Built>]) -> BTreeSet<String> {
    let is_idle = |key: &&String| data.iter().all(|data| data.idle.iter().any(|(idle, _)| idle == *key));
    let keys = Vec::from_iter(data[0].idle.iter().map(|(key, _)| key).filter(is_idle));
    let idle = data.iter().flat_map(|data| &data.idle).filter(|(key, _)| keys.contains(&key));
    idle.filter_map(|(_, notice)| notice.clone()).collect()
}

impl<'a> Planner<'a> {
    /// With the kinds of this registry.
    pub fn new(registry: &'a Registry) -> Self {
        Planner { registry, activity: Activity::default(), loaded: HashMap::new() }
    }

    /// The same, which tells `activity` of its steps, and stops when that is cancelled.
    #[must_use]
    pub fn watched_by(self, activity: Activity) -> Self {
        Planner { activity, ..self }
    }

    /// What the planner, or a plan that it made, is busy with.
    pub fn activity(&self) -> Activity {
        self.activity.clone()
    }

    /// The kinds that the planner knows.
    pub fn registry(&self) -> &'a Registry {
        self.registry
    }

    fn data(
        &mut self,
        kind: &str,
        variant: &Variant<'_>,
        weighting: Weighting,
        seed: u64,
        root: &InputRoot,
    ) -> Result<Arc<Built>> {
        let key = (kind == "files").then(|| format!("{seed} {weighting:?} {root:?} {}", variant.options()));
        if let Some(data) = key.as_ref().and_then(|key| self.loaded.get(key)) {
            return Ok(data.clone());
        }
        self.activity.check()?;
        let (draws, generators) = (Draws::new(seed, 0), &self.registry.generators);
        let built = self.activity.during(activity::READING, || {
            generators::build(kind, variant.options(), weighting, generators, root, &draws)
        });
        let data =
            Arc::new(built.map_err(|error| variant.options_error(&error))?.map_err(|error| variant.file_error(error))?);
        self.loaded.extend(key.map(|key| (key, data.clone())));
        Ok(data)
    }

    fn plugin_files(&self, experiment: &Experiment) -> Vec<Input> {
        let Registry { projections, generators } = self.registry;
        let entries = experiment.projection.iter().filter_map(|spec| projections.find(&spec.kind));
        let of_data = generators.find(&experiment.data.kind).into_iter().flat_map(|entry| &entry.sources);
        let sources = BTreeSet::from_iter(entries.flat_map(|entry| &entry.sources).chain(of_data));
        sources.into_iter().cloned().map(|(path, blake3)| Input { path, blake3 }).collect()
    }

    /// Refuses everything that can be known to fail before the trials.
    pub fn plan(&mut self, experiment: &Experiment) -> Result<Plan> {
        let started = Instant::now();
        let mut draft = Draft::new(experiment, self.registry)?;
        let outline = draft.outline();
        let rows = outline.points().saturating_mul(Series::count(&outline));
        if rows > MOST_ROWS {
            let remedy = "use fewer sweep points, k, projections or metrics";
            return Err(Error::setting(
                if outline.axes.is_empty() { "k" } else { "sweep" },
                format!("the results would have {rows} rows, and the limit is {MOST_ROWS}; {remedy}"),
            ));
        }
        let kept = outline.trials.saturating_mul(rows as u64);
        if outline.keeps_trials && kept > MOST_KEPT {
            let problem = format!("trials.csv would have {kept} lines, and the limit is {MOST_KEPT}");
            return Err(Error::setting("keep_trials", problem).remedy("use fewer trials, sweep points, k or metrics"));
        }
        let figures = match &experiment.figure {
            Some(figures) => check_figures(figures, &outline).map(|()| figures.clone())?,
            None => default_figures(&outline),
        };
        let mut findings = Findings::default();
        let points = self.points(&mut draft, &outline, &mut findings)?;
        let schedule = Schedule::new(&points, outline.trials);

        let outline = draft.outline();
        let Draft { mut filled, root, .. } = draft;
        check_limit(schedule.memory(1, rows) + kept_trials_bytes(&outline), filled.memory_gb)?;
        (filled.title, filled.trials) = (Some(outline.title.clone()), Some(outline.trials));
        filled.metrics = Some(outline.metrics.clone());
        (filled.figure, filled.base_dir) = (Some(figures.clone()), None);
        if !findings.locations.is_empty() {
            let base = root.folder.join(".").canonicalize().map_err(|error| Error::io("find", &root.folder, &error))?;
            filled.base_dir = Some(base.to_string_lossy().into_owned());
        }
        let job = Job {
            fingerprint: Job::fingerprint(&filled.without_presentation().to_text()?, &findings.inputs),
            experiment: filled.to_text()?,
            question: question::question(&filled, &root.folder, &points, &outline, self.registry),
            features: points.iter().map(|point| point.supplier.sizes().d).collect(),
            test_labels: points.iter().map(|point| point.different_test_labels(outline.trials)).collect(),
            blocks: schedule.blocks,
            inputs: findings.inputs,
            plugins: self.plugin_files(&filled),
            warnings: findings.notices.warnings().cloned().collect(),
            plan_seconds: started.elapsed().as_secs_f64(),
            outline,
        };
        let (notices, input_paths, memory_limit) = (findings.notices, findings.locations, filled.memory_gb * 1e9);
        let plan =
            Plan { job, points, schedule, figures, notices, input_paths, memory_limit, activity: self.activity() };
        crate::trial::probe(&plan)?;
        Ok(plan)
    }

    /// Builds and checks every sweep point, and fills the defaults into the draft.
    fn points(&mut self, draft: &mut Draft<'_>, outline: &Outline, findings: &mut Findings) -> Result<Vec<Point>> {
        let Draft { filled, metrics, ks, root, named, sweep, .. } = draft;
        let coordinates: Vec<Vec<usize>> = (0..outline.points()).map(|point| outline.coordinates(point)).collect();

        let (variants, model_at) = sweep.variants(MODEL, &coordinates);
        let models = variants
            .iter()
            .map(|variant| PointModel::new(variant, filled.data.is_files()))
            .collect::<Result<Vec<_>>>()?;
        filled.model =
            sweep.common(MODEL, models.iter().map(|(_, options)| options)).try_into().unwrap_or(filled.model);

        let mut projections = Vec::new();
        for (index, named) in named.iter_mut().enumerate() {
            let (variants, variant_at) = sweep.variants(FIRST_PROJECTION + index, &coordinates);
            let configured =
                variants.iter().map(|variant| named.configure(variant, filled.seed, root, findings).map(Arc::new));
            let configured: Vec<Arc<Configured>> = configured.collect::<Result<_>>()?;
            named.info.largest_k.take_if(|largest| *largest >= ks[ks.len() - 1]);
            if let Some(largest) = named.info.largest_k {
                let (label, last) = (&named.info.label, named.last_k(ks).unwrap_or(largest));
                findings.notices.note(format!("{label} has at most {largest} columns, so its rows end at k = {last}"));
            }
            // No projection that a network admits reads its labels.
            named.info.saw.labels &= filled.problem.as_ref().is_none_or(|problem| problem.train().has_labels());
            filled.projection[index] =
                named.written_out(sweep.common(FIRST_PROJECTION + index, configured.iter().map(|one| &one.options)));
            projections.push((variants, configured, variant_at));
        }

        let absolute =
            models.iter().map(|(model, _)| model.weighting()).find(|weighting| *weighting == Weighting::Absolute);
        let weighting = absolute.unwrap_or_default();
        let (variants, data_at) = sweep.variants(DATA, &coordinates);
        let data = variants
            .iter()
            .map(|variant| match &filled.problem {
                Some(problem) => Ok(Arc::new(generators::files::at_hand(problem))),
                None => self.data(&filled.data.kind, variant, weighting, filled.seed, root),
            })
            .collect::<Result<Vec<_>>>()?;
        data.iter().try_for_each(|data| findings.add(&data.notices, &data.files))?;
        idle_options(&data).into_iter().for_each(|notice| findings.notices.note(notice));
        filled.data.options = sweep.common(DATA, data.iter().map(|data| &data.options));
        filled.sweep = sweep.written_out();
        let has_reference = |data: &Arc<Built>| data.supplier.reference_rows() > 0;
        if filled.data.kind == generators::FILES && data.iter().any(has_reference) {
            projections::warn_of_unread_reference(named, &mut findings.notices);
        }
        if filled.data.kind != generators::FILES
            && !data.iter().all(has_reference)
            && let Some(reader) = named.iter().find(|named| named.info.saw.reference_inputs)
        {
            let problem = format!("projection \"{}\": there are no reference rows", reader.info.label);
            return Err(match filled.sets_data("n_reference") {
                true => Error::setting("data.n_reference", problem).remedy("give at least 1"),
                false => {
                    Error::setting("data", problem).remedy("use data that have them, as \"shifted\" with n_reference")
                }
            });
        }

        let mut point = |index: usize| {
            let supplier = data[data_at[index]].supplier.clone();
            let configured = projections.iter().map(|(_, configured, at)| configured[at[index]].clone()).collect();
            let point = Point {
                supplier,
                model: models[model_at[index]].0,
                projections: configured,
                others: filled.against.iter().map(|(_, other)| other.clone()).collect(),
                ks: outline.ks_at(index).to_vec(),
            };
            check_point(&point, metrics)?;
            let Sizes { n, m, d } = point.supplier.sizes();
            for (((variants, _, at), configured), named) in projections.iter().zip(&point.projections).zip(named.iter())
            {
                let (shape, label) =
                    (host::shape(n, m, d, named.last_k(&point.ks).unwrap_or(ks[0])), &named.info.label);
                if point.supplier.is_network() {
                    host::check_for_network(configured.declaration).map_err(|fault| projection_error(label, fault))?;
                }
                configured
                    .check(&shape, point.supplier.reference_rows() > 0, label, &mut findings.notices)
                    .map_err(|fault| projections::blame(&variants[at[index]], label, fault))?;
                if repeats_pca(&named.info.kind, &configured.options, point.model.mean) {
                    findings.notices.note(repeat_notice(label));
                }
            }
            check_limit(Footprint::of(&point, false).total(), filled.memory_gb)
                .map_err(|error| error.followed_by(format!(". It has n = {n}, m = {m} and d = {d}")))?;
            Ok(point)
        };
        (0..outline.points())
            .map(|index| point(index).map_err(|error: Error| error.followed_by(at_point(outline, index))))
            .collect()
    }
}

pub(crate) fn check_k(k: usize, d: usize) -> Result<()> {
    if k > d {
        return Err(Error::setting("k", format!("{k} is more than the d = {d} features"))
            .remedy(format!("give k from 1 to {d}")));
    }
    Ok(())
}

fn check_point(point: &Point, metrics: &[Metric]) -> Result<()> {
    check_k(point.ks[point.ks.len() - 1], point.supplier.sizes().d)?;
    if let Some(metric) = metrics.iter().find(|metric| metric.is_paper() && point.supplier.folds().is_some()) {
        return Err(
            Error::setting("metrics", format!("{metric} does not apply to a cross-validation")).remedy("leave it out")
        );
    }
    let (unfit, problems) = match point.supplier.has_test_classes() {
        true => ([Metric::Rmse, Metric::Coverage], "a regression"),
        false => ([Metric::Accuracy, Metric::CalibrationError], "a classifying network with test labels"),
    };
    if let Some(metric) = metrics.iter().find(|metric| unfit.contains(metric)) {
        return Err(Error::setting("metrics", format!("{metric} applies only to {problems}")).remedy("leave it out"));
    }
    match metrics.iter().find(|metric| metric.is_held_out()) {
        Some(metric) if point.supplier.labels_origin(Side::Test).is_none() => {
            Err(Error::setting("metrics", format!("{metric} needs test labels")).remedy("give them, or leave it out"))
        }
        _ => Ok(()),
    }
}
