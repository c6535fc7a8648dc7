//! A model's predictions of a table's rows.

use faer::{Mat, MatRef};
use subspan_core::linalg::{is_finite, product};
use subspan_core::{Products, predict, predict_by_products};
use subspan_data::{FeatureStream, InputFile, KeptCell, ReadOptions};
use subspan_message::{Notices, set, text};

use super::Model;
use crate::{Error, ErrorKind, Result};

/// About how many numbers of new rows are held at once.
const BATCH_VALUES: usize = 1 << 19;

/// Each batch of sparse rows costs one pass over the model, so they are long.
const SPARSE_BATCH_ROWS: usize = 1 << 15;

/// How many sds on either side of a predictive mean hold this `share` of the labels.
pub fn interval_sds(share: f64) -> Result<f64> {
    if !(share > 0.0 && share < 1.0) {
        let problem = text!("{} is not a share between 0 and 1", set("interval", share));
        return Err(Error::setting("interval", problem).remedy("give one such as 0.95"));
    }
    let (mut low, mut high) = (0.0, 10.0);
    for _ in 0..64 {
        let middle = 0.5 * (low + high);
        if libm::erfc(middle / std::f64::consts::SQRT_2) > 1.0 - share { low = middle } else { high = middle }
    }
    Ok(high)
}

impl Model {
    /// Starts to predict the rows of a table, which may be of any length. The columns to `keep` come with them.
    pub fn predict(&self, input: &InputFile, options: &ReadOptions, keep: &[String]) -> Result<Predictions<'_>> {
        let rows = FeatureStream::open(input, options, keep, &self.preparation)?;
        Ok(Predictions { model: self, file: input.name.clone(), rows, inputs: Vec::new(), done: 0 })
    }
}

/// A table's predictions, a batch at a time.
#[derive(Debug)]
pub struct Predictions<'a> {
    model: &'a Model,
    file: String,
    rows: FeatureStream<'a>,
    inputs: Vec<f64>,
    done: usize,
}

impl Predictions<'_> {
    /// The mean and sd, noise included, of each of the next rows. It is empty at the end.
    ///
    /// A row that is left out for its missing values keeps its place, as `None`.
    pub fn next_batch(&mut self) -> Result<Vec<Option<(f64, f64)>>> {
        let Model { weights, spread, sds, preparation, .. } = self.model;
        let ((means, sds), left_out) = if self.rows.is_sparse() {
            let Some((rows, left_out)) = self.rows.read_sparse(SPARSE_BATCH_ROWS)? else { return Ok(Vec::new()) };
            (predict_by_products(&rows, weights, spread.as_ref(), sds.noise())?, left_out)
        } else {
            let rows = self.next_dense()?;
            let left_out = rows.col(0).iter().map(|value| value.is_nan()).collect();
            (predict(rows, weights, spread.as_ref(), sds.noise()), left_out)
        };
        let first = self.done + 1;
        self.done += means.len();
        let prediction = |(row, (mean, sd)): (usize, (f64, f64))| match mean + preparation.label_mean() {
            _ if left_out[row] => Ok(None),
            mean if mean.is_finite() && sd.is_finite() => Ok(Some((mean, sd * self.model.widening()))),
            _ => {
                let problem = format!(", data row {}: its values are too large to predict from", first + row);
                Err(Error::in_file(&self.file, problem).of_kind(ErrorKind::Numerical).remedy("check their units"))
            }
        };
        means.into_iter().zip(sds).enumerate().map(prediction).collect()
    }

    fn next_dense(&mut self) -> Result<MatRef<'_, f64>> {
        let width = self.model.weights.len();
        let count = self.rows.read((BATCH_VALUES / width).clamp(1, 4096), &mut self.inputs)?;
        Ok(MatRef::from_row_major_slice(&self.inputs, count, width))
    }

    /// In place of their predictions, the next rows' coordinates in the subspace. There are no rows at the end.
    pub fn next_coordinates(&mut self) -> Result<Mat<f64>> {
        let basis = self.model.basis();
        let coordinates = if !self.rows.is_sparse() {
            product(self.next_dense()?, basis)
        } else if let Some((rows, left_out)) = self.rows.read_sparse(SPARSE_BATCH_ROWS)? {
            rows.times(0..left_out.len(), basis)?
        } else {
            Mat::zeros(0, basis.ncols())
        };
        if !is_finite(coordinates.as_ref()) {
            return Err(Error::in_file(&self.file, " has a row that is empty, or whose values are too large"));
        }
        Ok(coordinates)
    }

    /// The names of the kept columns.
    pub fn kept_names(&self) -> &[String] {
        self.rows.kept_names()
    }

    /// The kept cells of the last batch, row by row.
    pub fn take_kept(&mut self) -> Vec<KeptCell> {
        self.rows.take_kept()
    }

    /// What was detected or left out so far. Warnings about the values come at the end.
    pub fn notices(&self) -> &Notices {
        self.rows.notices()
    }
}
