//! The flags that describe a user's data, and the experiment that they stand for.
//!
//! Each flag is the key of the same name in `[data]`, so the experiment's own checks are the only ones.

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use subspan_engine::Registry;
use subspan_engine::{DataSpec, Experiment, ModelSettings, ProjectionSpec};
use subspan_projection::Auto;
use subspan_runner::Document;
use toml::{Table, Value};

use super::overrides::Overrides;

#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading files")]
pub struct ReadFlags {
    /// Whether the first row names the columns [default: auto]
    #[arg(long, value_parser = ["auto", "yes", "no"])]
    header: Option<String>,
    /// What to do about missing values [default: error]
    #[arg(long, value_parser = ["error", "drop-rows", "mean"])]
    missing: Option<String>,
    /// Text that marks a missing value, such as ? or -999; repeat the flag for more
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    na: Vec<String>,
    /// What separates cells: a character, tab or space [default: auto]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The decimal mark [default: auto]
    #[arg(long, value_parser = ["auto", "point", "comma"])]
    decimal: Option<String>,
    /// The text's encoding, such as utf-8, utf-16 or latin1 [default: auto]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The number of lines to skip before the table [default: detected]
    #[arg(long, value_name = "N")]
    skip_rows: Option<u32>,
    /// Whether the first column holds row names [default: auto]
    #[arg(long, value_parser = ["auto", "yes", "no"])]
    row_names: Option<String>,
    /// The files have a sample in each column, and a feature in each row
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    transpose: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Data")]
struct DataFlags {
    /// The training table: delimited or LIBSVM text (also .gz), .xlsx, Parquet (a file or a folder), .npy or .npz. FILE:PART picks a sheet or array
    #[arg(help_heading = None)]
    train: String,
    /// The column to predict: its name, or its number from 1. With fit, repeat the flag for several targets
    #[arg(long, value_name = "COL")]
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "one_or_several")]
    target: Vec<String>,
    /// Columns to leave out: names, numbers or ranges such as 3..7; repeat the flag, or separate them with commas
    #[arg(long, value_name = "COL")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drop: Vec<String>,
    /// Columns to treat as categories, named as for --drop. Most columns of words are detected without this flag
    #[arg(long, value_name = "COLS")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    categorical: Vec<String>,
    /// Cross-validate in this many folds
    #[arg(long, value_name = "K")]
    cv: Option<u32>,
    /// A column of group ids: the rows of one group stay together in a fold or a random split. It is not used as a feature
    #[arg(long, value_name = "COL")]
    groups: Option<String>,
    /// Treat the rows as being in time order, so that a fold or a fractional split trains only on earlier rows
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ordered: bool,
    /// A column of relative weights, which say how much each row counts. It is not used as a feature
    #[arg(long, value_name = "COL")]
    weights: Option<String>,
    /// A table of unlabelled rows like those that you will predict. The projection optimal-reference is built on them
    #[arg(long, value_name = "FILE")]
    reference: Option<String>,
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
    /// How to preprocess the features, using the training rows' means and sds [default: standardize]
    #[arg(long, value_parser = ["standardize", "center", "none"])]
    preprocess: Option<String>,
}

#[derive(Args)]
pub struct ProblemFlags {
    /// The seed of a fractional split and of random projections
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(i64).range(0..))]
    seed: i64,
    /// σ, the standard deviation of the labels' noise [default: auto, which estimates it from the training rows]
    #[arg(long, value_name = "SD", allow_negative_numbers = true, value_parser = parse_sd)]
    noise_sd: Option<Auto<f64>>,
    /// λ, the standard deviation of the prior on each weight [default: auto, which estimates it from the training rows]
    #[arg(long, value_name = "SD", allow_negative_numbers = true, value_parser = parse_sd)]
    prior_sd: Option<Auto<f64>>,
    #[command(flatten)]
    pub overrides: Overrides,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    reading: ReadFlags,
}

impl ProblemFlags {
    pub fn train(&self) -> &str {
        &self.data.train
    }

    pub fn has_reference(&self) -> bool {
        self.data.reference.is_some()
    }

    /// The experiment that the flags describe, before any `--set`.
    pub fn experiment(&self, projections: Vec<ProjectionSpec>) -> Result<Experiment> {
        let options = Table::try_from(&self.data)?.into_iter().chain(Table::try_from(&self.reading)?).collect();
        let model = ModelSettings { noise_sd: self.noise_sd, prior_sd: self.prior_sd, mean: None };
        Ok(Experiment {
            seed: self.seed.unsigned_abs(),
            model,
            ..Experiment::new(DataSpec::files(options), projections)
        })
    }
}

fn one_or_several<S: serde::Serializer>(words: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    if let [word] = words { word.serialize(serializer) } else { words.serialize(serializer) }
}

fn parse_sd(text: &str) -> Result<Auto<f64>, &'static str> {
    if text == "auto" {
        Ok(Auto::default())
    } else {
        text.parse::<f64>().map(Auto::from).or(Err("give a positive number, or auto"))
    }
}

/// The projection that `--projection NAME` stands for.
pub fn projection(name: &str, registry: &Registry) -> Result<ProjectionSpec> {
    Ok(ProjectionSpec::named(name, registry).map_err(|error| error.preceded_by(format!("--projection {name}: ")))?)
}

/// The document of an experiment that was built from flags. Its errors name the flags, not the keys.
pub fn document(experiment: &Experiment) -> Result<Document> {
    let mut document = Document::default();
    document.describe(experiment)?;
    for (section, options) in [("data", &experiment.data.options), ("model", &Table::try_from(experiment.model)?)] {
        for (key, value) in options.iter().filter(|(key, _)| *key != "train") {
            let value = match value {
                Value::String(text) => text.clone(),
                Value::Float(number) => format!("{number:?}"),
                other => other.to_string(),
            };
            document.set_origin(&format!("{section}.{key}"), format!("--{} {value}", key.replace('_', "-")));
        }
    }
    for (index, projection) in experiment.projection.iter().enumerate() {
        document.set_origin(&format!("projection.{index}.kind"), format!("--projection {}", projection.label()));
    }
    ["k", "trials"].into_iter().for_each(|key| document.set_origin(key, format!("--{key}")));
    Ok(document)
}
