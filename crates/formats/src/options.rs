//! The options that say how to read a file.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to read one file.
#[derive(Clone, Debug, PartialEq, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Whether the first row names the columns.
    pub header: Choice,
    /// What to do about missing values: by default an error, unless the model was fitted with `mean`.
    pub missing: Option<Missing>,
    /// More spellings of a missing value.
    pub na: Option<Scalars>,
    /// The separator in text files.
    pub delimiter: Option<String>,
    /// The decimal mark in text files.
    pub decimal: Decimal,
    /// The encoding of text files.
    pub encoding: Option<String>,
    /// The number of lines above the table.
    pub skip_rows: Option<usize>,
    /// Whether the first column holds row names.
    pub row_names: Choice,
    /// Whether each column of the file is a row of the table.
    pub transpose: bool,
}

impl ReadOptions {
    /// The values of `na`, as they would stand in a cell.
    pub fn missing_spellings(&self) -> Vec<String> {
        self.na.iter().flat_map(Scalars::as_slice).map(|value| value.to_string().trim().to_owned()).collect()
    }
}

/// A yes or no that is detected by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Choice {
    /// Detect it.
    #[default]
    Auto,
    /// Yes.
    Yes,
    /// No.
    No,
}

/// What to do about missing values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Missing {
    /// Stop, and name the cell.
    #[default]
    Error,
    /// Leave out incomplete rows.
    DropRows,
    /// Fill features with their training mean, and leave out rows with no label.
    Mean,
}

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Decimal {
    /// Detect it.
    #[default]
    Auto,
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// A number or a string, which mean the same when they are spelt the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a number")]
#[schemars(inline)]
pub enum Scalar {
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// A string.
    Text(String),
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(formatter),
            Self::Float(value) => write!(formatter, "{value:?}"),
            Self::Text(value) => value.fmt(formatter),
        }
    }
}

/// One value, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, a number or a list of them")]
#[schemars(inline)]
pub enum Scalars {
    /// One value.
    One(Scalar),
    /// A list.
    Many(Vec<Scalar>),
}

impl Scalars {
    /// The values, however they were written.
    pub fn as_slice(&self) -> &[Scalar] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}
