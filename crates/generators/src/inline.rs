//! A problem written out in the experiment file, and the generator of any problem that is given.

use faer::Mat;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_core::Dataset;

use crate::{Draws, Error, Generator, Holding, Origin, Side, Sizes, require};

/// One problem, the same in every trial.
pub(crate) struct Given {
    pub train: Dataset,
    pub test: Dataset,
    pub reference: Option<Dataset>,
    pub key: String,
    pub is_centred: bool,
    pub holding: Holding,
}

impl Given {
    fn side(&self, side: Side) -> Option<&Dataset> {
        match side {
            Side::Train => Some(&self.train),
            Side::Test => Some(&self.test),
            Side::Reference => self.reference.as_ref(),
        }
    }
}

impl Generator for Given {
    fn sizes(&self) -> Sizes {
        Sizes { n: self.train.count(), m: self.test.count(), d: self.train.width() }
    }

    fn inputs_origin(&self, _: Side) -> Origin {
        Origin { key: self.key.clone(), varies: false }
    }

    fn labels_origin(&self, side: Side) -> Option<Origin> {
        self.side(side)?.has_labels().then(Origin::default)
    }

    fn inputs(&self, side: Side, _: Draws<'_>) -> subspan_core::Result<Dataset> {
        self.side(side).cloned().ok_or_else(subspan_core::no_reference)
    }

    fn is_centred(&self) -> bool {
        self.is_centred
    }

    fn reference_rows(&self) -> usize {
        self.reference.as_ref().map_or(0, Dataset::count)
    }

    fn holding(&self) -> Holding {
        self.holding
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or a row of one number")]
enum Label {
    Bare(f64),
    Row([f64; 1]),
}

/// A problem written out in the file, and used as given.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Inline {
    /// The training inputs, as an array of rows.
    x_train: Vec<Vec<f64>>,
    /// A label for each training row.
    y_train: Vec<Label>,
    /// The test inputs, as an array of rows.
    x_test: Vec<Vec<f64>>,
    /// A label for each test row, for the held-out metrics.
    y_test: Option<Vec<Label>>,
}

impl Inline {
    pub fn into_generator(self) -> Result<Given, Error> {
        let d = self.x_train.first().map_or(0, Vec::len);
        let train = labelled(rows("x_train", &self.x_train, d)?, "y_train", Some(self.y_train))?;
        let test = labelled(rows("x_test", &self.x_test, d)?, "y_test", self.y_test)?;
        // Arrays cannot be swept, so an experiment has only one such problem.
        Ok(Given { train, test, reference: None, key: "inline".into(), is_centred: false, holding: Holding::Memory })
    }
}

fn rows(key: &'static str, rows: &[Vec<f64>], d: usize) -> Result<Dataset, Error> {
    require(!rows.is_empty() && d > 0, key, "give at least one row of at least one number")?;
    if let Some(odd) = rows.iter().position(|row| row.len() != d) {
        let message =
            format!("row {} has {} numbers; give {d}, as in the first row of x_train", odd + 1, rows[odd].len());
        return Err(Error::Option { key: key.into(), message });
    }
    Dataset::new(Mat::from_fn(rows.len(), d, |i, j| rows[i][j]))
        .map_err(|error| Error::Option { key: key.into(), message: error.to_string() })
}

fn labelled(inputs: Dataset, key: &'static str, labels: Option<Vec<Label>>) -> Result<Dataset, Error> {
    let Some(labels) = labels else { return Ok(inputs) };
    let values = labels.into_iter().map(|(Label::Bare(value) | Label::Row([value]))| value).collect();
    inputs
        .with_labels(values)
        .map_err(|error| Error::Option { key: key.into(), message: format!("{error}; give one for each row") })
}
