//! The options that say which files to read, and how.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_formats::{Choice, Decimal, Missing, ReadOptions, Scalar, Scalars};

/// Training and test rows from files.
#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataOptions {
    /// The training file: delimited or LIBSVM text, .xlsx, Parquet (a file or a folder), .npy, or .npz of arrays or of a sparse matrix; FILE:PART picks a sheet or an array.
    pub train: String,
    /// The test file.
    pub test: Option<String>,
    /// The column to predict: a name, or else a number from 1. Only a fit takes several.
    pub target: Option<Scalars>,
    /// Columns to leave out: names, or else numbers from 1, or ranges of them such as "3..7".
    pub drop: Option<Scalars>,
    /// Columns to take as categories, named as for drop. Most columns of words are found by themselves.
    pub categorical: Option<Scalars>,
    /// A file of unlabelled rows like those to come, for a projection to be built on.
    pub reference: Option<String>,
    /// The number of folds of a cross-validation, which takes the place of test rows.
    pub cv: Option<usize>,
    /// A column whose equal values mark rows that stay together in a fold or a random split. It is no feature.
    pub groups: Option<Scalar>,
    /// Whether the rows are in the order of time, so that a fold or a fractional split trains only on earlier rows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub ordered: bool,
    /// A column that says how much each row counts beside the others. It is no feature.
    pub weights: Option<Scalar>,
    /// A file of labels, one for each row of the training file.
    pub train_labels: Option<String>,
    /// A file of labels, one for each row of the test file.
    pub test_labels: Option<String>,
    /// The test rows: a fraction such as 0.2, rows such as "173..", or a condition such as "age > 28".
    pub split: Option<Scalar>,
    /// The rows to train on, such as "1..50": data rows from 1, both ends included.
    pub train_rows: Option<Scalar>,
    /// The rows to test on, from the test file or else from the training file.
    pub test_rows: Option<Scalar>,
    /// Whether to centre and scale by the training rows' statistics.
    #[serde(default)]
    pub preprocess: Preprocess,
    /// Whether the first row names the columns.
    #[serde(default)]
    pub header: Choice,
    /// What to do about missing values.
    #[serde(default)]
    pub missing: Missing,
    /// More spellings of a missing value, such as -999.
    pub na: Option<Scalars>,
    /// The separator in text files: auto (the default), one character, tab or space.
    pub delimiter: Option<String>,
    /// The decimal mark in text files.
    #[serde(default)]
    pub decimal: Decimal,
    /// The encoding of text files: auto (the default), or a name such as utf-16 or latin1.
    pub encoding: Option<String>,
    /// The number of lines above the table; detected by default.
    pub skip_rows: Option<usize>,
    /// Whether the first column holds row names.
    #[serde(default)]
    pub row_names: Choice,
    /// Whether the files have a sample in each column.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(extend("default" = false))]
    pub transpose: bool,
}

impl DataOptions {
    /// Whether any option names test rows.
    pub fn has_test_rows(&self) -> bool {
        self.test.is_some() || self.split.is_some() || self.test_rows.is_some()
    }

    /// The words that name the targets.
    pub(crate) fn targets(&self) -> Vec<String> {
        self.target.iter().flat_map(Scalars::as_slice).map(ToString::to_string).collect()
    }

    pub(crate) fn read_options(&self) -> ReadOptions {
        ReadOptions {
            header: self.header,
            missing: Some(self.missing),
            na: self.na.clone(),
            delimiter: self.delimiter.clone(),
            decimal: self.decimal,
            encoding: self.encoding.clone(),
            skip_rows: self.skip_rows,
            row_names: self.row_names,
            transpose: self.transpose,
        }
    }
}

/// How features and labels are transformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Preprocess {
    /// Centre features and labels, and divide features by their sd.
    #[default]
    #[serde(alias = "standardise")]
    Standardize,
    /// Centre features and labels.
    #[serde(alias = "centre")]
    Center,
    /// Use the values as they are.
    None,
}
