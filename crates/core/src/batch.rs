//! Some rows that a fitted model is applied to, whether they are dense or sparse.

use std::ops::{ControlFlow, Range};

use faer::{Mat, MatRef};

use crate::linalg::{add_product, product};
use crate::parallel::ranges;
use crate::{Dataset, Lazy, Products, Result, RowWeights};

/// The large rows that are multiplied at once.
const LARGE_ROWS: usize = 8192;

/// Below these shares of a row's squared length, what lies outside a span is rounding error.
const BY_RESIDUAL: f64 = 1e-22;
const BY_DIFFERENCE: f64 = 1e-13;

enum Form<'a> {
    Dense(MatRef<'a, f64>),
    /// Some of the rows, and a cell for the squared lengths of all.
    Products(&'a dyn Products, Range<usize>, &'a Lazy<Vec<f64>>),
}

/// Consecutive rows to apply a model to. Its products are those of the unweighted rows.
pub struct Batch<'a> {
    form: Form<'a>,
    weights: RowWeights<'a>,
}

/// Rows, split by a span.
pub struct Parts {
    /// The rows' coordinates within the span.
    pub inside: Mat<f64>,
    /// The squared length of each row's part outside the span.
    pub outside: Vec<f64>,
}

impl<'a> Batch<'a> {
    /// A batch of rows that are in memory.
    pub fn dense(rows: MatRef<'a, f64>) -> Self {
        Batch { form: Form::Dense(rows), weights: RowWeights::default() }
    }

    /// All the rows of a matrix, whose squared `lengths` go into the cell if they are needed.
    pub fn by_products(rows: &'a dyn Products, lengths: &'a Lazy<Vec<f64>>) -> Self {
        Batch { form: Form::Products(rows, 0..rows.shape().0, lengths), weights: RowWeights::default() }
    }

    /// How many times each row counts.
    pub fn row_weights(&self) -> RowWeights<'a> {
        self.weights
    }

    fn held_times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        match &self.form {
            Form::Dense(rows) => Ok(product(*rows, columns)),
            Form::Products(all, rows, _) => all.times(rows.clone(), columns),
        }
    }

    /// The rows times a matrix of d rows.
    pub fn times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        Ok(self.weights.rows_of_one_copy(self.held_times(columns)?))
    }

    /// Splits the rows by the span of orthonormal columns.
    pub fn split(&self, span: MatRef<'_, f64>) -> Result<Parts> {
        let inside = self.held_times(span)?;
        let within = squared_lengths(inside.as_ref());
        let (outside, rounding) = match &self.form {
            _ if span.ncols() == span.nrows() => (vec![0.0; within.len()], 0.0),
            Form::Dense(rows) => {
                let mut rest = rows.to_owned();
                add_product(rest.as_mut(), inside.as_ref(), span.transpose(), -1.0);
                (squared_lengths(rest.as_ref()), BY_RESIDUAL)
            }
            Form::Products(all, rows, lengths) => {
                let lengths = &lengths.get(|| all.squared_lengths())?[rows.clone()];
                (lengths.iter().zip(&within).map(|(whole, within)| whole - within).collect(), BY_DIFFERENCE)
            }
        };
        let of_one_copy = |(row, outside): (usize, f64)| match outside < rounding * within[row] {
            true => 0.0,
            false => outside / self.weights.of(row),
        };
        let outside = outside.into_iter().enumerate().map(of_one_copy).collect();
        Ok(Parts { inside: self.weights.rows_of_one_copy(inside), outside })
    }
}

/// The squared length of each row.
pub(crate) fn squared_lengths(rows: MatRef<'_, f64>) -> Vec<f64> {
    let mut squares = vec![0.0; rows.nrows()];
    for column in rows.col_iter() {
        squares.iter_mut().zip(column.iter()).for_each(|(sum, entry)| *sum += entry * entry);
    }
    squares
}

impl Dataset {
    /// Visits all the rows in order, each batch with its labels, which are empty if there are none.
    pub fn for_each_batch(&self, visit: &mut dyn FnMut(&Batch<'_>, &[f64]) -> Result<()>) -> Result<()> {
        let mut take = |form: Form<'_>, rows: Range<usize>, labels: &[f64]| {
            let weights = self.row_weights().part(rows);
            visit(&Batch { form, weights }, &weights.of_one_copy(labels))
        };
        if self.is_large() {
            let (labels, lengths) = (if self.has_labels() { self.labels()? } else { &[] }, Lazy::default());
            return ranges(0..self.count(), LARGE_ROWS).try_for_each(|rows| {
                let form = Form::Products(self.products(), rows.clone(), &lengths);
                take(form, rows.clone(), labels.get(rows).unwrap_or_default())
            });
        }
        let (mut end, mut outcome) = (0, Ok(()));
        self.for_each_block(&mut |inputs, labels| {
            end += inputs.nrows();
            outcome = take(Form::Dense(inputs), end - inputs.nrows()..end, labels);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome
    }
}
