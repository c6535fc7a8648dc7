//! Checks a document, and makes its plan.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use subspan_generators::{self as generators, Built, KINDS, Side, Sizes};
use subspan_message::Voice;
use subspan_projection::host::{self, Registry, Stream, inline_schema};
use subspan_results::{Metric, Outline, default_figures};
use toml::Value;

use super::projections::{self, Configured, Named};
use super::schedule::{Schedule, footprint, group_trials};
use super::spec::{self, Spec};
use super::sweep::{Section, Sweep, Variant};
use super::{Findings, Model, Plan, Point, values};
use crate::catalogue::Kind;
use crate::document::unknown;
use crate::store::{Job, Series};
use crate::{Document, Error, Result};

const MOST_TRIALS: u64 = 1_000_000_000;
const MOST_ROWS: usize = 1_000_000;

/// Where the sections stand in a sweep. The projections follow in order.
pub(super) const DATA: usize = 0;
pub(super) const MODEL: usize = 1;
pub(super) const FIRST_PROJECTION: usize = 2;

/// Makes plans. It reads each set of data files once, however many plans use it.
pub struct Planner<'a> {
    pub(super) registry: &'a Registry,
    loaded: HashMap<String, Arc<Built>>,
}

/// A document with its own keys checked, and its options sorted into sections.
pub(super) struct Draft<'a> {
    pub spec: Spec,
    pub ks: Vec<usize>,
    pub base: PathBuf,
    pub data_kind: String,
    pub named: Vec<Named>,
    pub sweep: Sweep<'a>,
}

impl<'a> Draft<'a> {
    pub fn new(document: &'a Document, registry: &Registry) -> Result<Self> {
        document.check_finite()?;
        let mut spec: Spec = document.parse("", document.table.clone().into())?;
        let ks = values::sizes(document, &spec.k)?;
        let (named, own_sections): (Vec<Named>, Vec<Section>) =
            projections::name(document, &spec, registry)?.into_iter().unzip();
        check_settings(document, &mut spec, &named)?;

        let mut options = spec.data.clone();
        let missing = || document.error_about("data", None, format!("add `kind`, one of {}", KINDS.join(", ")));
        let data_kind: String = document.parse("data.kind", options.remove("kind").ok_or_else(missing)?)?;
        let kind =
            Kind::of_data(&data_kind).ok_or_else(|| document.error("data.kind", unknown("kind", &data_kind, KINDS)))?;
        let section = |name: &str, options, kind| Section { key: name.into(), name: name.into(), options, kind };
        let model = section("model", spec.model.clone(), Kind::new(&inline_schema::<spec::Model>()));
        let sections = [section("data", options, kind), model].into_iter().chain(own_sections).collect();
        let sweep = Sweep::new(document, sections, &spec.sweep)?;
        let base = spec.base_dir.as_ref().map_or(document.folder.clone(), |base| document.folder.join(base));
        Ok(Draft { spec, ks, base, data_kind, named, sweep })
    }

    fn outline(&self) -> Outline {
        Outline {
            title: self.spec.title.clone(),
            seed: self.spec.seed,
            trials: self.spec.trials,
            axes: self.sweep.axes(),
            ks: self.ks.clone(),
            projections: self.named.iter().map(|named| named.info.clone()).collect(),
            metrics: self.spec.metrics.clone(),
            baseline: self.spec.baseline.clone(),
            group_trials: group_trials(self.spec.trials),
        }
    }
}

/// The top-level keys. A baseline adds `kl_gain` to the metrics.
fn check_settings(document: &Document, spec: &mut Spec, named: &[Named]) -> Result<()> {
    let (labels, mut seen) = (named.iter().map(|named| named.info.label.as_str()), HashSet::new());
    let has_gain = spec.metrics.contains(&Metric::KlGain);
    if !(1..=MOST_TRIALS).contains(&spec.trials) {
        return Err(document.error("trials", format!("give 1 to {MOST_TRIALS}")));
    } else if spec.memory_gb <= 0.0 {
        return Err(document.error("memory_gb", "give a positive number"));
    } else if spec.metrics.is_empty() {
        return Err(document.error("metrics", "give at least one metric, such as \"kl\""));
    } else if let Some(repeated) = spec.metrics.iter().find(|metric| !seen.insert(**metric)) {
        return Err(document.error("metrics", format!("{repeated} is given twice; keep one")));
    }
    match &spec.baseline {
        Some(label) if !labels.clone().any(|known| known == label) => {
            return Err(document.error("baseline", unknown("label", label, labels)));
        }
        Some(_) if !has_gain => spec.metrics.push(Metric::KlGain),
        None if has_gain => {
            return Err(document.error("metrics", "kl_gain needs `baseline`, the label to measure it from"));
        }
        _ => {}
    }
    Ok(())
}

/// A notice for each option that was changed, but that no sweep point uses.
fn idle_options(data: &[Arc<Built>]) -> Vec<String> {
    let is_idle = |key: &str| data.iter().all(|data| data.unused.iter().any(|(unused, _)| *unused == key));
    let changed = data.iter().flat_map(|data| &data.unused).filter(|(_, is_changed)| *is_changed);
    let keys: BTreeSet<&str> = changed.map(|(key, _)| *key).collect();
    keys.into_iter()
        .filter(|key| is_idle(key))
        .map(|key| format!("data.{key} has no effect with this data.noise"))
        .collect()
}

fn data_error(variant: &Variant<'_>, error: generators::Error) -> Error {
    match error {
        generators::Error::Options(error) => variant.options_error(&error),
        generators::Error::Option { key, message } => variant.error(&key, message),
        generators::Error::Files(error) => variant.file_error(error),
    }
}

impl<'a> Planner<'a> {
    /// With the projections of this registry.
    pub fn new(registry: &'a Registry) -> Self {
        Planner { registry, loaded: HashMap::new() }
    }

    fn data(&mut self, kind: &str, variant: &Variant<'_>, seed: u64, base: &Path) -> Result<Arc<Built>> {
        let key = (kind == "files").then(|| format!("{seed} {base:?} {}", variant.options()));
        if let Some(data) = key.as_ref().and_then(|key| self.loaded.get(key)) {
            return Ok(data.clone());
        }
        let built =
            generators::build(kind, variant.options(), base, &|role| Stream::new(seed, role.name()).generator(0));
        let data = Arc::new(built.map_err(|error| data_error(variant, error))?);
        self.loaded.extend(key.map(|key| (key, data.clone())));
        Ok(data)
    }

    /// Refuses everything that can be known to fail before the trials.
    pub fn plan(&mut self, document: &Document) -> Result<Plan> {
        let started = Instant::now();
        let mut draft = Draft::new(document, self.registry)?;
        let outline = draft.outline();
        let rows = outline.points().saturating_mul(Series::count(&outline));
        if rows > MOST_ROWS {
            let remedy = "use fewer sweep points, k, projections or metrics";
            return Err(document.error(
                if outline.axes.is_empty() { "k" } else { "sweep" },
                format!("the results would have {rows} rows, and the limit is {MOST_ROWS}; {remedy}"),
            ));
        }
        let figures = document.figures(&outline)?.unwrap_or_else(|| default_figures(&outline));
        let mut findings = Findings::default();
        let points = self.points(document, &mut draft, &outline, &mut findings)?;
        let schedule = Schedule::new(&points, &draft.ks, outline.trials, draft.named.len());

        let outline = draft.outline();
        let Draft { mut spec, base, .. } = draft;
        let memory_limit = spec.memory_gb * 1e9;
        if schedule.memory(1, rows) > memory_limit {
            return Err(too_large(document, schedule.memory(1, rows), spec.memory_gb));
        }
        let unwritable = |error: toml::ser::Error| {
            Error::new(crate::ErrorKind::System, format!("cannot write the experiment out: {error}"))
        };
        (spec.k, spec.base_dir) = (Value::try_from(&outline.ks).map_err(unwritable)?, None);
        spec.figure = Some(Value::try_from(&figures).map_err(unwritable)?);
        if !findings.inputs.is_empty() {
            let base = base.join(".").canonicalize().map_err(|error| Error::io("find", &base, &error))?;
            spec.base_dir = Some(base.to_string_lossy().into_owned());
        }
        let job = Job {
            fingerprint: Job::fingerprint(
                &toml::to_string(&spec.without_presentation()).map_err(unwritable)?,
                &findings.inputs,
            ),
            experiment: toml::to_string(&spec).map_err(unwritable)?,
            features: points.iter().map(|point| point.generator.sizes().d).collect(),
            blocks: schedule.blocks,
            inputs: findings.inputs,
            warnings: findings.notices.warnings().map(|warning| warning.worded(Voice::Keys)).collect(),
            plan_seconds: started.elapsed().as_secs_f64(),
            outline,
        };
        let plan = Plan {
            job,
            points,
            schedule,
            prefix: document.prefix(),
            figures,
            notices: findings.notices,
            input_paths: findings.locations,
            memory_limit,
        };
        crate::trial::probe(&plan, document)?;
        Ok(plan)
    }

    /// Builds and checks every sweep point, and fills the defaults into the draft's spec.
    fn points(
        &mut self,
        document: &Document,
        draft: &mut Draft<'_>,
        outline: &Outline,
        findings: &mut Findings,
    ) -> Result<Vec<Point>> {
        let Draft { spec, ks, base, data_kind, named, sweep } = draft;
        let coordinates: Vec<Vec<usize>> = (0..outline.points()).map(|point| outline.coordinates(point)).collect();

        let (variants, model_at) = sweep.variants(MODEL, &coordinates);
        let models =
            variants.iter().map(|variant| Model::new(variant, data_kind == "files")).collect::<Result<Vec<_>>>()?;
        spec.model = sweep.common(MODEL, models.iter().map(|(_, options)| options));

        let mut projections = Vec::new();
        for (index, named) in named.iter_mut().enumerate() {
            let (variants, variant_at) = sweep.variants(FIRST_PROJECTION + index, &coordinates);
            let configured =
                variants.iter().map(|variant| named.configure(variant, spec.seed, base, findings).map(Arc::new));
            let configured: Vec<Arc<Configured>> = configured.collect::<Result<_>>()?;
            spec.projection[index] =
                named.written_out(sweep.common(FIRST_PROJECTION + index, configured.iter().map(|one| &one.options)));
            projections.push((variants, configured, variant_at));
        }

        let (variants, data_at) = sweep.variants(DATA, &coordinates);
        let data = variants
            .iter()
            .map(|variant| self.data(data_kind, variant, spec.seed, base))
            .collect::<Result<Vec<_>>>()?;
        data.iter().try_for_each(|data| findings.add(&data.notices, &data.files))?;
        idle_options(&data).into_iter().for_each(|notice| findings.notices.note(notice));
        let kind = ("kind".to_owned(), data_kind.clone().into());
        spec.data = [kind].into_iter().chain(sweep.common(DATA, data.iter().map(|data| &data.options))).collect();
        spec.sweep = sweep.written_out();

        let largest_k = ks[ks.len() - 1];
        let point = |index: usize| {
            let generator = data[data_at[index]].generator.clone();
            let configured = projections.iter().map(|(_, configured, at)| configured[at[index]].clone()).collect();
            let point = Point { generator, model: models[model_at[index]].0, projections: configured };
            check_point(document, spec, &point, largest_k)?;
            let Sizes { n, m, d } = point.generator.sizes();
            for (((variants, _, at), configured), named) in projections.iter().zip(&point.projections).zip(named.iter())
            {
                host::guard(|| configured.projection.check(&host::shape(n, m, d, largest_k)))
                    .and_then(|checked| Ok(checked?))
                    .map_err(|fault| projections::blame(&variants[at[index]], &named.info.label, fault))?;
            }
            Ok(point)
        };
        (0..outline.points())
            .map(|index| point(index).map_err(|error: Error| error.followed_by(at_point(outline, index))))
            .collect()
    }
}

/// The end of a message about one sweep point.
pub(crate) fn at_point(outline: &Outline, point: usize) -> String {
    if outline.axes.is_empty() { String::new() } else { format!(" (at {})", outline.describe(point)) }
}

pub(super) fn check_k(document: &Document, k: usize, d: usize) -> Result<()> {
    if k > d {
        Err(document.error("k", format!("{k} is more than the d = {d} features; give k from 1 to {d}")))
    } else {
        Ok(())
    }
}

fn check_point(document: &Document, spec: &Spec, point: &Point, largest_k: usize) -> Result<()> {
    check_k(document, largest_k, point.generator.sizes().d)?;
    let needed = footprint(point, largest_k);
    if needed.shared + needed.each_thread > spec.memory_gb * 1e9 {
        let Sizes { n, m, d } = point.generator.sizes();
        let sizes = format!(". It has n = {n}, m = {m} and d = {d}");
        return Err(too_large(document, needed.shared + needed.each_thread, spec.memory_gb).followed_by(&sizes));
    }
    match spec.metrics.iter().find(|metric| metric.is_held_out()) {
        Some(metric) if point.generator.labels_origin(Side::Test).is_none() => {
            Err(document.error("metrics", format!("{metric} needs test labels; give them, or leave it out")))
        }
        _ => Ok(()),
    }
}

pub(super) fn too_large(document: &Document, bytes: f64, limit_gb: f64) -> Error {
    let remedy = "make the problem smaller, or raise `memory_gb`";
    document.error_about(
        "data",
        None,
        format!("the job needs about {:.2} GB of memory, over the limit of {limit_gb} GB; {remedy}", bytes / 1e9),
    )
}
