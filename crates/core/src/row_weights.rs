//! The weights of rows, which say how much each counts. They are not the model's weights.
//!
//! A row of weight w has the noise variance σ²/w. It is stored times √w, label and all, which gives it the noise of any
//! other row, and the posterior of w copies.

use std::ops::Range;

use faer::Mat;

/// The weight of each of some rows. Without any, each row counts once.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowWeights<'a>(pub &'a [f64]);

impl RowWeights<'_> {
    /// The weight of one row.
    pub fn of(self, row: usize) -> f64 {
        self.0.get(row).copied().unwrap_or(1.0)
    }

    /// The total weight of all the rows, of which there are `count`.
    pub fn total(self, count: usize) -> f64 {
        if self.0.is_empty() { count as f64 } else { self.0.iter().sum() }
    }

    /// How many equally weighted rows tell as much as these `count` do of a mean: (Σw)²/Σw².
    pub fn effective_count(self, count: usize) -> f64 {
        let total = self.total(count);
        if self.0.is_empty() {
            total
        } else {
            self.0.iter().map(|weight| (weight / total).powi(2)).sum::<f64>().recip()
        }
    }

    /// The weights of some of the rows.
    #[must_use]
    pub fn part(self, rows: Range<usize>) -> Self {
        RowWeights(self.0.get(rows).unwrap_or_default())
    }

    /// Multiplies rows of `width` values, which lie one after the other, by the roots of their weights.
    pub fn scale(self, values: &mut [f64], width: usize) {
        for (row, root) in values.chunks_mut(width.max(1)).zip(self.0.iter().map(|weight| weight.sqrt())) {
            row.iter_mut().for_each(|value| *value *= root);
        }
    }

    /// Takes the factor √w out of a value for each row.
    pub(crate) fn of_one_copy(self, values: &[f64]) -> Vec<f64> {
        values.iter().enumerate().map(|(row, value)| value / self.of(row).sqrt()).collect()
    }

    /// Takes the factor √w out of each row of a matrix.
    pub(crate) fn rows_of_one_copy(self, mut rows: Mat<f64>) -> Mat<f64> {
        let roots = Vec::from_iter(self.0.iter().map(|weight| weight.sqrt()));
        for j in 0..rows.ncols() {
            rows.col_as_slice_mut(j).iter_mut().zip(&roots).for_each(|(entry, root)| *entry /= root);
        }
        rows
    }
}
