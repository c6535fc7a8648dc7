//! A problem written out in the experiment file.

use faer::{Mat, MatRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_generator::{Declaration, Draws, Generator, Part, Result, Side, Sizes, register};

use crate::require;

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

register!("inline", Inline);

impl Inline {
    fn side(&self, side: Side) -> (&[Vec<f64>], Option<&[Label]>) {
        if side == Side::Train { (&self.x_train, Some(&self.y_train)) } else { (&self.x_test, self.y_test.as_deref()) }
    }
}

impl Generator for Inline {
    fn sizes(&self) -> Result<Sizes> {
        let d = self.x_train.first().map_or(0, Vec::len);
        for (side, key, labels_key) in [(Side::Train, "x_train", "y_train"), (Side::Test, "x_test", "y_test")] {
            let (rows, labels) = self.side(side);
            require(!rows.is_empty() && d > 0, key, "give at least one row of at least one number")?;
            if let Some(odd) = rows.iter().position(|row| row.len() != d) {
                let has = format!("row {} has {} numbers", odd + 1, rows[odd].len());
                require(false, key, format!("{has}; give {d}, as in the first row of x_train"))?;
            }
            let (count, rows) = (labels.map_or(rows.len(), <[Label]>::len), rows.len());
            require(
                count == rows,
                labels_key,
                format!("there are {count} labels for {rows} rows; give one for each row"),
            )?;
        }
        Ok(Sizes::new(self.x_train.len(), self.x_test.len(), d))
    }

    fn inputs(&self, side: Side, _: &Draws) -> Result<Mat<f64>> {
        let (rows, _) = self.side(side);
        Ok(Mat::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j]))
    }

    fn labels(&self, side: Side, _: MatRef<'_, f64>, _: &Draws) -> Result<Vec<f64>> {
        Ok(self.side(side).1.into_iter().flatten().map(|&(Label::Bare(value) | Label::Row([value]))| value).collect())
    }

    fn declaration(&self) -> Declaration {
        let parts = [Part::TrainInputs, Part::TestInputs, Part::Labels];
        let fixed = parts.into_iter().fold(Declaration::new(), |declaration, part| declaration.fixed_if(part, true));
        if self.y_test.is_some() { fixed } else { fixed.without_test_labels() }
    }
}
