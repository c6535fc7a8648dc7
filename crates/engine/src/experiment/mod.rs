//! An experiment, as every front describes it. Its fields are the keys of an experiment file.

mod checks;
mod values;

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_core::{Approximation, GivenProblem, Mean, Problem};
use subspan_data::InputRoot;
use subspan_projection::Auto;
use subspan_projection::host::read_options;
use subspan_results::{Figure, Metric};
use toml::Table;

pub(crate) use self::checks::{is_top_level, misplaced, sweep_hint};
pub(crate) use self::values::{MOST_POINTS, as_sizes};
pub use self::values::{Range, Values, ZIP, scalar};
use crate::options::{explain, unknown_kind};
use crate::{Error, ErrorKind, Registry, Result};

type Any = serde_json::Value;

pub(crate) const USUAL_METRICS: [Metric; 4] = [Metric::Kl, Metric::KlMean, Metric::KlCov, Metric::KlFloor];

/// One experiment: a problem, some projections, and the sizes and settings to try them at.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// Any text, for the report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", extend("default" = ""))]
    pub title: Option<String>,
    /// The seed of every random draw.
    #[serde(default)]
    pub seed: u64,
    /// Trials at each sweep point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64", extend("default" = 1))]
    pub trials: Option<u64>,
    /// The subspace sizes: a number, a list or a range.
    #[schemars(with = "Any")]
    pub k: Option<Values>,
    /// What to measure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<Metric>", extend("default" = USUAL_METRICS))]
    pub metrics: Option<Vec<Metric>>,
    /// A projection's label. It adds kl_gain: the baseline's kl minus each projection's, paired by trial.
    pub baseline: Option<String>,
    /// Whether to keep every trial's values, in trials.csv. A figure's band needs them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub keep_trials: bool,
    /// Whether text between dollar signs is set as maths, in every figure and table that does not say otherwise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub math: bool,
    /// For data from files: the kl_pointwise, in nats a row, that the report counts as faithful.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "f64", extend("default" = crate::USUAL_TOLERANCE))]
    pub tolerance: Option<f64>,
    /// The most memory that the job may need, in gigabytes.
    #[serde(default = "usual_memory")]
    pub memory_gb: f64,
    /// Where relative paths start, itself relative to this file.
    pub base_dir: Option<String>,
    /// The regression model.
    #[serde(default)]
    #[schemars(with = "Any")]
    pub model: ModelSettings,
    /// The problem to run on.
    #[schemars(with = "Any")]
    pub data: DataSpec,
    /// The projections to compare.
    #[schemars(with = "Any")]
    pub projection: Vec<ProjectionSpec>,
    /// Values for keys of data, model and projection.LABEL. The run covers their grid. `zip` lists keys that move together.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schemars(with = "Any")]
    pub sweep: IndexMap<String, Values>,
    /// The figures to draw. Without any, sensible ones are drawn if there is an axis.
    #[schemars(with = "Option<Any>")]
    pub figure: Option<Vec<Figure>>,
    /// Where the names of its inputs lead, before `base_dir`.
    #[serde(skip)]
    pub root: InputRoot,
    /// The problem, in place of any that `data` and `model` could describe.
    #[serde(skip)]
    pub problem: Option<Arc<GivenProblem>>,
    /// Other methods to rank beside the projections, each with its label. They need test rows that are fixed.
    #[serde(skip)]
    pub against: Vec<(String, Arc<dyn Approximation>)>,
}

fn usual_memory() -> f64 {
    16.0
}

impl Experiment {
    /// An experiment with every other key at its default, and no k yet.
    pub fn new(data: DataSpec, projection: Vec<ProjectionSpec>) -> Experiment {
        Experiment { data, projection, memory_gb: usual_memory(), ..Experiment::default() }
    }

    /// This experiment on a problem in memory, which brings its own rows, likelihood and prior.
    pub fn on(self, problem: Arc<GivenProblem>) -> Result<Experiment> {
        let (sds, mean) = (problem.sds()?, (problem.mean() == Mean::Full).then_some(MeanOption::Full));
        let model = ModelSettings { noise_sd: Some(sds.noise().into()), prior_sd: Some(sds.prior().into()), mean };
        Ok(Experiment { model, problem: Some(problem), ..self })
    }

    /// Reads the keys of an experiment file, with each swept key as one key.
    pub fn from_table(table: Table) -> Result<Experiment> {
        let model = table.get("model").cloned();
        read_options(table).map_err(|error| {
            let option = error.key.strip_prefix("model.").unwrap_or_default();
            let hint = model.as_ref().and_then(|model| sweep_hint("model", option, model.get(option)?));
            let problem = misplaced(option).unwrap_or_else(|| explain(&error));
            Error::setting(&error.key, problem).remedy(hint.unwrap_or_default())
        })
    }

    /// The experiment as the keys of an experiment file.
    pub fn to_table(&self) -> Result<Table> {
        Table::try_from(self).map_err(unwritable)
    }

    /// The experiment as the text of an experiment file.
    pub(crate) fn to_text(&self) -> Result<String> {
        toml::to_string(self).map_err(unwritable)
    }

    /// Only what decides the numbers, so that a new caption, memory limit or place of the files loses no saved work.
    pub(crate) fn without_presentation(&self) -> Experiment {
        let mut bare = Experiment {
            title: Some(String::new()),
            math: false,
            tolerance: None,
            memory_gb: 0.0,
            base_dir: None,
            figure: None,
            ..self.clone()
        };
        for spec in &mut bare.projection {
            (spec.legend, spec.color, spec.marker, spec.line) = (None, None, None, None);
        }
        bare
    }

    /// Whether an option of `[data]` is given or swept.
    pub(crate) fn sets_data(&self, option: &str) -> bool {
        self.data.options.contains_key(option) || self.sweep.contains_key(&format!("data.{option}"))
    }
}

fn unwritable(error: toml::ser::Error) -> Error {
    Error::new(ErrorKind::Setting, format!("cannot write the experiment out: {error}"))
}

/// Where the projected model gets its mean.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
// A variant's own doc would turn the schema's list of words into a list of alternatives.
#[allow(missing_docs)]
pub enum MeanOption {
    #[default]
    Projected,
    Full,
}

impl From<MeanOption> for Mean {
    fn from(option: MeanOption) -> Mean {
        match option {
            MeanOption::Projected => Mean::Projected,
            MeanOption::Full => Mean::Full,
        }
    }
}

/// The regression model.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Model")]
pub struct ModelSettings {
    /// σ, or "auto" to choose it by the evidence. The default is "auto" for files, and otherwise 1.
    pub noise_sd: Option<Auto<f64>>,
    /// λ, or "auto" to choose it by the evidence. The default is "auto" for files, and otherwise 1.
    pub prior_sd: Option<Auto<f64>>,
    /// "full" keeps the full posterior mean, and projects only the uncertainty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "MeanOption", extend("default" = "projected"))]
    pub mean: Option<MeanOption>,
}

/// A kind of problem and its options, which the kind checks against its own type.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(expecting = "a table")]
pub struct DataSpec {
    /// A supplier, or `files`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its other keys.
    #[serde(flatten)]
    pub options: Table,
}

impl DataSpec {
    /// Tables, in files or in memory, with these options.
    pub fn files(options: Table) -> DataSpec {
        DataSpec { kind: "files".into(), options }
    }

    pub(crate) fn is_files(&self) -> bool {
        self.kind == "files"
    }
}

/// The keys that every projection takes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ProjectionSpec {
    /// Which projection it is.
    pub kind: String,
    /// Its unique name in the results: a letter, then letters, digits, _ or -. The default is the kind.
    pub label: Option<String>,
    /// Its name in figures: any text. The default is the label.
    pub legend: Option<String>,
    /// Its colour in figures: a code such as "#0072B2", or a name such as "red".
    #[schemars(with = "Option<String>")]
    pub color: Option<toml::Value>,
    /// Its marker in figures.
    #[schemars(with = "Option<subspan_results::MarkerShape>")]
    pub marker: Option<toml::Value>,
    /// Its line in figures.
    #[schemars(with = "Option<subspan_results::Dashes>")]
    pub line: Option<toml::Value>,
    /// Projections with the same stream share their random numbers. The default is the kind.
    pub stream: Option<String>,
    /// The kind's own options.
    #[serde(flatten)]
    #[schemars(skip)]
    pub options: Table,
}

impl ProjectionSpec {
    /// A kind with its default options, or what an alias stands for.
    pub fn named(name: &str, registry: &Registry) -> Result<ProjectionSpec> {
        if let Some(alias) = registry.projections.aliases().find(|alias| alias.name == name) {
            let (kind, options) = (alias.kind.clone(), alias.options.clone());
            return Ok(ProjectionSpec { kind, label: Some(name.into()), options, ..ProjectionSpec::default() });
        }
        let kinds = registry.projections.entries().map(|entry| entry.kind.as_str());
        let known = kinds.chain(registry.projections.aliases().map(|alias| alias.name.as_str()));
        match registry.projections.find(name) {
            Some(_) => Ok(ProjectionSpec { kind: name.into(), ..ProjectionSpec::default() }),
            None => Err(Error::new(ErrorKind::Setting, unknown_kind(name, known))),
        }
    }

    /// The projection's options, and its style. A kind whose `schema` has an option such as `line` keeps that key for
    /// itself.
    pub fn options_and_style(&self, schema: &schemars::Schema) -> (Table, Table) {
        let given = subspan_results::Style::KEYS.into_iter().zip([&self.color, &self.marker, &self.line]);
        let (kind_options, style): (Table, Table) = given
            .filter_map(|(key, value)| Some((key.to_owned(), value.clone()?)))
            .partition(|(key, _)| schema.pointer(&format!("/properties/{key}")).is_some());
        (self.options.clone().into_iter().chain(kind_options).collect(), style)
    }

    /// The projection that this table describes, outside any experiment.
    pub fn configured(&self, registry: &Registry) -> Result<subspan_projection::host::Configured> {
        let entry =
            registry.projections.find(&self.kind).ok_or_else(|| Error::new(ErrorKind::Setting, "unknown kind"))?;
        entry.configure(self.options_and_style(&entry.schema).0).map_err(|error| crate::refused(&error))
    }

    /// The projection's name in the results.
    pub fn label(&self) -> &str {
        self.label.as_ref().unwrap_or(&self.kind)
    }

    /// The name that keys the projection's random numbers.
    pub fn stream(&self) -> &str {
        self.stream.as_ref().unwrap_or(&self.kind)
    }
}

/// The style that the table of the `index`th projection gives.
pub fn read_style(index: usize, table: Table) -> Result<subspan_results::Style> {
    subspan_projection::host::read_options(table)
        .map_err(|error| Error::setting(&format!("projection.{index}.{}", error.key), crate::explain(&error)))
}
