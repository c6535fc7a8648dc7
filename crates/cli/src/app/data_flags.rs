//! The flags that describe a user's data, and the experiment that they stand for.
//!
//! Each flag is the key of the same name in `[data]`, so the experiment's own checks are the only ones.

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use subspan_projection::host::Registry;
use subspan_runner::{Document, unknown};
use toml::{Table, Value};

use super::args::Overrides;
use super::bad_input;
use super::console::note;

/// The kind that stands for `optimal` on the training inputs.
pub const OPTIMAL_TRAIN: &str = "optimal-train";

/// Refuses a `--projection` that is neither in the registry nor [`OPTIMAL_TRAIN`].
pub fn check_kind(kind: &str, registry: &Registry) -> Result<()> {
    let known = registry.entries().iter().map(|entry| entry.kind()).chain([OPTIMAL_TRAIN]);
    if known.clone().any(|known| known == kind) {
        return Ok(());
    }
    Err(bad_input(format!("--projection {kind}: {}", unknown("kind", kind, known))))
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading files")]
pub struct ReadFlags {
    /// Whether the first row names the columns [default: auto]
    #[arg(long, value_parser = ["auto", "yes", "no"])]
    header: Option<String>,
    /// What to do about missing values [default: error]
    #[arg(long, value_parser = ["error", "drop-rows", "mean"])]
    missing: Option<String>,
    /// Text that marks a missing value, such as ? or -999; repeat it for more
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    na: Vec<String>,
    /// What separates cells: a character, tab or space [default: auto]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The decimal mark [default: auto]
    #[arg(long, value_parser = ["auto", "point", "comma"])]
    decimal: Option<String>,
    /// The text's encoding, such as utf-8, utf-16 or latin-1 [default: auto]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Lines to pass over before the table [default: detected]
    #[arg(long, value_name = "N")]
    skip_rows: Option<u32>,
    /// Whether the first column holds row names [default: auto]
    #[arg(long, value_parser = ["auto", "yes", "no"])]
    row_names: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Data")]
struct DataFlags {
    /// The training table: delimited text (also .gz), .xlsx, Parquet (a file or a folder), .npy or .npz. FILE:PART picks a sheet or array
    #[arg(help_heading = None)]
    train: String,
    /// The column to predict: its name, or its number from 1
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// Columns to leave out: names, numbers or ranges such as 3..7; repeat it, or separate them with commas
    #[arg(long, value_name = "COL")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drop: Vec<String>,
    /// A table of test rows
    #[arg(long, value_name = "FILE")]
    test: Option<String>,
    /// The training labels, if they are in a file of their own
    #[arg(long, value_name = "FILE")]
    train_labels: Option<String>,
    /// The test labels, if they are in a file of their own
    #[arg(long, value_name = "FILE")]
    test_labels: Option<String>,
    /// Which rows are test rows: a fraction (0.2), rows (173..) or a condition ("age > 28")
    #[arg(long, value_name = "RULE")]
    split: Option<String>,
    /// The rows to train on, from 1 and with both ends included, such as 1..50
    #[arg(long, value_name = "ROWS")]
    train_rows: Option<String>,
    /// The rows to test on, such as 51..80
    #[arg(long, value_name = "ROWS")]
    test_rows: Option<String>,
    /// What is done to the features, with the training rows' statistics [default: standardize]
    #[arg(long, value_parser = ["standardize", "center", "none"])]
    preprocess: Option<String>,
}

#[derive(Args)]
pub struct ProblemFlags {
    /// The seed of a fractional split and of random projections
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(i64).range(0..))]
    seed: i64,
    /// σ, the sd of the labels' noise [default: auto, by the evidence]
    #[arg(long, value_name = "SD", allow_negative_numbers = true)]
    noise_sd: Option<String>,
    /// λ, the sd of the prior on each weight [default: auto, by the evidence]
    #[arg(long, value_name = "SD", allow_negative_numbers = true)]
    prior_sd: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    reading: ReadFlags,
}

impl ProblemFlags {
    pub fn train(&self) -> &str {
        &self.data.train
    }

    /// Says what a flag implies that is easy to overlook.
    pub fn note_assumptions(&self) {
        if self.data.preprocess.as_deref() == Some("none") {
            note(
                "--preprocess none fits no intercept; if you need one, add a constant column or use --preprocess center",
            );
        }
    }

    /// Whether a `--set` starts like this, whatever its spaces and quotes.
    pub fn sets(&self, start: &str) -> bool {
        self.overrides.set.iter().any(|assignment| assignment.replace([' ', '\t', '"', '\''], "").starts_with(start))
    }

    /// Whether anything says which rows are test rows.
    pub fn names_test_rows(&self) -> bool {
        let is_set = ["data.test=", "data.test_rows", "data.split", "sweep.data.test", "sweep.data.split"]
            .iter()
            .any(|key| self.sets(key));
        is_set || self.data.test.is_some() || self.data.split.is_some() || self.data.test_rows.is_some()
    }

    /// The experiment with these top-level `keys`, these kinds of projection, and `split` unless a flag gives one.
    pub fn document(&self, mut keys: Table, kinds: &[String], split: Option<f64>) -> Result<Document> {
        let mut data = Table::from_iter([("kind".into(), "files".into())]);
        data.extend(split.map(|split| ("split".to_owned(), split.into())));
        data.extend(Table::try_from(&self.data)?.into_iter().chain(Table::try_from(&self.reading)?));
        let sd = |(key, text): (&str, &Option<String>)| {
            let text = text.as_deref()?;
            Some((key.to_owned(), text.parse().map_or(text.into(), Value::Float)))
        };
        let model: Table =
            [("noise_sd", &self.noise_sd), ("prior_sd", &self.prior_sd)].into_iter().filter_map(sd).collect();
        let projection = |kind: &String| match kind.as_str() {
            OPTIMAL_TRAIN => toml::toml! { kind = "optimal" label = OPTIMAL_TRAIN inputs = "train" },
            kind => toml::toml! { kind = kind },
        };
        keys.insert("seed".into(), self.seed.into());
        keys.insert("projection".into(), Vec::from_iter(kinds.iter().map(projection)).into());

        let flag = |section: &str, (key, value): (&String, &Value)| {
            let value = match value {
                Value::String(text) => text.clone(),
                Value::Float(number) => format!("{number:?}"),
                other => other.to_string(),
            };
            (format!("{section}.{key}"), format!("--{} {value}", key.replace('_', "-")))
        };
        let given =
            data.iter().filter(|(key, _)| !["kind", "train"].contains(&key.as_str())).map(|entry| flag("data", entry));
        let mut flags: Vec<(String, String)> = given.chain(model.iter().map(|entry| flag("model", entry))).collect();
        flags.extend(
            kinds
                .iter()
                .enumerate()
                .map(|(index, kind)| (format!("projection.{index}.kind"), format!("--projection {kind}"))),
        );
        flags.extend(["k", "trials"].map(|key| (key.to_owned(), format!("--{key}"))));
        keys.extend([("data".to_owned(), data.into()), ("model".to_owned(), model.into())]);

        let mut document = Document::from_table(keys);
        flags.into_iter().for_each(|(key, flag)| document.credit(&key, flag));
        self.overrides.set.iter().try_for_each(|assignment| document.set(assignment))?;
        Ok(document)
    }
}
