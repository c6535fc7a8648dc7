//! The keys of an experiment file that are the runner's own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_core::Mean;
use subspan_projection::Auto;
use subspan_results::Metric;
use toml::{Table, Value};

type Any = serde_json::Value;

/// One experiment: a problem, some projections, and the sizes and settings to try them at.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    /// Any text, for the report.
    #[serde(default)]
    pub title: String,
    /// The seed of every random draw.
    #[serde(default)]
    pub seed: u64,
    /// Trials at each sweep point.
    #[serde(default = "one")]
    pub trials: u64,
    /// The subspace sizes: a number, a list or a range.
    #[schemars(with = "Any")]
    pub k: Value,
    /// What to measure.
    #[serde(default = "default_metrics")]
    pub metrics: Vec<Metric>,
    /// A projection's label. It adds kl_gain: the baseline's kl minus each projection's, paired by trial.
    pub baseline: Option<String>,
    /// The most memory that the job may need, in gigabytes.
    #[serde(default = "default_memory")]
    pub memory_gb: f64,
    /// Where relative paths start, itself relative to this file.
    pub base_dir: Option<String>,
    /// The regression model.
    #[serde(default)]
    #[schemars(with = "Any")]
    pub model: Table,
    /// The problem to run on.
    #[schemars(with = "Any")]
    pub data: Table,
    /// The projections to compare.
    #[schemars(with = "Any")]
    pub projection: Vec<Table>,
    /// Values for keys of data, model and projection.LABEL. The run covers their grid.
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    #[schemars(with = "Any")]
    pub sweep: Table,
    /// The figures to draw. Without any, sensible ones are drawn if there is an axis.
    #[schemars(with = "Option<Any>")]
    pub figure: Option<Value>,
}

impl Spec {
    /// Only what decides the numbers, so that a new caption, memory limit or place of the files loses no saved work.
    pub fn without_presentation(&self) -> Spec {
        let mut spec = Spec { title: String::new(), memory_gb: 0.0, base_dir: None, figure: None, ..self.clone() };
        spec.projection.iter_mut().for_each(|table| table.retain(|key, _| key != "legend"));
        spec
    }
}

fn one() -> u64 {
    1
}

fn default_metrics() -> Vec<Metric> {
    vec![Metric::Kl, Metric::KlMean, Metric::KlCov, Metric::KlFloor]
}

fn default_memory() -> f64 {
    16.0
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MeanOption {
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
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    /// σ, or "auto" to choose it by the evidence. The default is "auto" for files, and otherwise 1.
    pub noise_sd: Option<Auto<f64>>,
    /// λ, or "auto" to choose it by the evidence. The default is "auto" for files, and otherwise 1.
    pub prior_sd: Option<Auto<f64>>,
    /// "full" keeps the full posterior mean, and projects only the uncertainty.
    #[serde(default)]
    pub mean: MeanOption,
}

/// The keys that every projection takes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Naming {
    /// Which projection it is.
    pub kind: String,
    /// Its unique name in the results: a letter, then letters, digits, _ or -. The default is the kind.
    pub label: Option<String>,
    /// Its name in figures: any text. The default is the label.
    pub legend: Option<String>,
    /// Projections with the same stream share their random numbers. The default is the kind.
    pub stream: Option<String>,
}
