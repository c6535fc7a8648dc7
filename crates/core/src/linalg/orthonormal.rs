//! Orthonormal columns, gathered in order.
//!
//! faer's QR either reorders dependent columns or does not report them, and cannot take one more column later.

use faer::{Mat, MatRef};

use super::qr::cholesky_r;
use super::{Qr, add_product, apply, column, column_mut, divide_right, householder_qr, negate, norm};
use crate::Result;

/// An axis completes a basis if this much of it is left: far above rounding error, and far below the 1/√d that
/// some axis always has left.
const AXIS_TOLERANCE: f64 = 1e-6;

/// Orthonormal columns, of which the first j span the first j independent vectors given.
#[derive(Clone, Debug)]
pub struct Orthonormal(Mat<f64>);

impl Orthonormal {
    /// No columns yet, in a space of `dimension` dimensions.
    pub fn new(dimension: usize) -> Self {
        Orthonormal(Mat::zeros(dimension, 0))
    }

    /// From columns that are orthonormal already.
    pub(crate) fn trusting(columns: Mat<f64>) -> Self {
        Orthonormal(columns)
    }

    /// As [`push`](Self::push) on each column in turn, but faster. Also says which columns were kept.
    pub fn from_columns(mut columns: Mat<f64>, tolerance: f64) -> Result<(Self, Vec<bool>)> {
        let count = columns.ncols();
        let is_independent = |r: &Mat<f64>| (0..count).all(|j| r[(j, j)].abs() > tolerance * norm(r.col_as_slice(j)));
        if (1..=columns.nrows()).contains(&count) {
            if let Some(r) = cholesky_r(columns.as_ref(), 0.0).filter(is_independent) {
                divide_right(columns.as_mut(), r.as_ref());
                return Ok((Orthonormal(columns), vec![true; count]));
            }
            let Qr { mut q, r } = householder_qr(columns.clone())?;
            if is_independent(&r) {
                for j in (0..count).filter(|&j| r[(j, j)] < 0.0) {
                    negate(q.col_as_slice_mut(j));
                }
                return Ok((Orthonormal(q), vec![true; count]));
            }
        }
        let mut basis = Orthonormal::new(columns.nrows());
        let kept = columns.col_iter().map(|column| basis.push(column.iter().copied().collect(), tolerance)).collect();
        Ok((basis, kept))
    }

    /// Adds the part of `vector` outside the span, unless that is at most `tolerance` times its length.
    pub fn push(&mut self, vector: Vec<f64>, tolerance: f64) -> bool {
        let least = tolerance * norm(&vector);
        self.push_longer_than(vector, least)
    }

    fn push_longer_than(&mut self, mut vector: Vec<f64>, least: f64) -> bool {
        let (dimension, count) = self.0.shape();
        if count == dimension {
            return false;
        }
        // The second pass removes what rounding left in the first.
        for _ in 0..2 {
            let overlap = apply(self.0.transpose(), &vector);
            add_product(column_mut(&mut vector), self.0.as_ref(), column(&overlap), -1.0);
        }
        let length = norm(&vector);
        let is_new = length > least && length.is_normal();
        if is_new {
            self.0.reserve(dimension, (count + 1).next_power_of_two().min(dimension));
            self.0.resize_with(dimension, count + 1, |i, _| vector[i] / length);
        }
        is_new
    }

    /// Adds the axes e₁, e₂, …, as far as they are new, until there are `count` columns.
    pub fn complete(&mut self, count: usize) {
        let dimension = self.0.nrows();
        self.add_axes(count, (0..dimension).map(|axis| (0..dimension).map(|i| f64::from(i == axis)).collect()));
    }

    /// As [`complete`](Self::complete), with the axes' images in some coordinates.
    pub(crate) fn add_axes(&mut self, count: usize, mut axes: impl Iterator<Item = Vec<f64>>) {
        while self.count() < count
            && let Some(axis) = axes.next()
        {
            self.push_longer_than(axis, AXIS_TOLERANCE);
        }
    }

    /// The number of columns.
    pub fn count(&self) -> usize {
        self.0.ncols()
    }

    /// The columns.
    pub fn columns(&self) -> MatRef<'_, f64> {
        self.0.as_ref()
    }

    /// The columns, owned.
    pub fn into_matrix(self) -> Mat<f64> {
        self.0
    }
}
