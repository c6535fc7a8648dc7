//! Gram matrices, which are two to three times faster than QR but square the condition number.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::{LONG, apply, column_mut, divide_left, divide_right, irregular_vector, norm};
use crate::parallel::{self, ranges};

/// The largest condition number of a Gram matrix that is trusted. It leaves ten correct digits.
pub(crate) const CONDITION_LIMIT: f64 = 1e6;

/// Power iterations in each half of the condition estimate.
const ITERATIONS: usize = 8;

/// Rows multiplied at once. More would fall out of the cache, and those of a row-major matrix sooner.
const SLICE_ROWS: usize = 256;
const ROW_MAJOR_SLICE_ROWS: usize = 128;

/// From this width, a column-major copy of a row-major slice pays for itself: faer does not pack its right operand.
const COPY_WIDTH: usize = 300;

/// Writes the lower triangle of AᵀA, for an A with at least one row.
pub(crate) fn gram_into(mut out: MatMut<'_, f64>, a: MatRef<'_, f64>) {
    let (lower, whole, width) = (BlockStructure::TriangularLower, BlockStructure::Rectangular, a.ncols());
    let mut copy = (a.row_stride() != 1 && width >= COPY_WIDTH).then(|| Mat::zeros(SLICE_ROWS, width));
    let slice_rows = if a.row_stride() == 1 || copy.is_some() { SLICE_ROWS } else { ROW_MAJOR_SLICE_ROWS };
    for first in (0..a.nrows()).step_by(slice_rows) {
        let slice = a.subrows(first, slice_rows.min(a.nrows() - first));
        let right = copy.as_mut().map_or(slice, |copy| {
            copy.as_mut().subrows_mut(0, slice.nrows()).copy_from(slice);
            copy.subrows(0, slice.nrows())
        });
        let accumulate = if first == 0 { Accum::Replace } else { Accum::Add };
        matmul(out.as_mut(), lower, accumulate, slice.transpose(), whole, right, whole, 1.0, Par::Seq);
    }
}

/// The lower triangle of AᵀA.
pub(super) fn gram(a: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = Mat::zeros(a.ncols(), a.ncols());
    if a.nrows() <= LONG {
        gram_into(out.as_mut(), a);
        return out;
    }
    let mut terms: Vec<_> = ranges(0..a.nrows(), a.nrows().div_ceil(4)).map(|rows| (rows, out.clone())).collect();
    parallel::for_each(&mut terms, |(rows, term), ()| gram_into(term.as_mut(), a.get(rows.clone(), ..)));
    terms.iter().for_each(|(_, term)| out += term);
    out
}

/// Whether a sum of squares is far from both overflow and underflow.
pub(crate) fn is_in_range(square: f64) -> bool {
    (1e-250..1e250).contains(&square)
}

/// The upper triangular R with RᵀR = G, from G's lower triangle, or `None` if it would be inaccurate.
///
/// Cholesky does not mind the columns' units, so G is judged with a unit diagonal. Zero columns stay zero.
pub(crate) fn well_conditioned_root(mut gram: Mat<f64>) -> Option<Mat<f64>> {
    let size = gram.nrows();
    let diagonal: Vec<f64> = (0..size).map(|i| gram[(i, i)]).collect();
    if !diagonal.iter().all(|&square| square == 0.0 || is_in_range(square)) {
        return None;
    }
    let shrink: Vec<f64> =
        diagonal.iter().map(|&square| if square > 0.0 { square.sqrt().recip() } else { 0.0 }).collect();
    for j in 0..size {
        let column = gram.col_as_slice_mut(j);
        column[j] = 1.0;
        (j + 1..size).for_each(|i| column[i] *= shrink[i] * shrink[j]);
    }
    let mut buffer = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    cholesky_in_place(gram.as_mut(), Default::default(), Par::Seq, MemStack::new(&mut buffer), Default::default())
        .ok()?;
    let mut root = Mat::zeros(size, size);
    root.copy_from_triangular_upper(gram.transpose());
    (condition_estimate(root.as_ref()) <= CONDITION_LIMIT).then(|| {
        for (j, square) in diagonal.iter().enumerate() {
            let length = square.sqrt();
            root.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry *= length);
        }
        root
    })
}

/// The condition number of RᵀR, by power iteration on it and on its inverse.
fn condition_estimate(root: MatRef<'_, f64>) -> f64 {
    let largest = top_eigenvalue(root.nrows(), ITERATIONS, |v| *v = apply(root.transpose(), &apply(root, v)));
    let inverse = top_eigenvalue(root.nrows(), ITERATIONS, |v| {
        divide_right(column_mut(v).transpose_mut(), root);
        divide_left(root, column_mut(v));
    });
    largest * inverse
}

/// An estimate from below, by power iteration.
pub(crate) fn top_eigenvalue(size: usize, iterations: usize, multiply: impl Fn(&mut Vec<f64>)) -> f64 {
    let mut v = irregular_vector(size);
    for _ in 0..iterations {
        let length = norm(&v);
        v.iter_mut().for_each(|entry| *entry /= length);
        multiply(&mut v);
    }
    norm(&v)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its eigenvalues are 1 ± `correlation` and 1, whatever the units.
    fn correlated(correlation: f64, unit: f64) -> Mat<f64> {
        faer::mat![[unit * unit, 0.0, 0.0], [correlation * unit, 1.0, 0.0], [0.0, 0.0, 1.0]]
    }

    #[test]
    fn the_switch_follows_the_condition_number_and_not_the_units() {
        for unit in [1.0, 1e9] {
            assert!(well_conditioned_root(correlated(1.0 - 1e-5, unit)).is_some());
            assert!(well_conditioned_root(correlated(1.0 - 1e-7, unit)).is_none());
        }
    }

    #[test]
    fn slices_sum_to_the_plain_product_with_and_without_the_copy() {
        for width in [COPY_WIDTH - 1, COPY_WIDTH] {
            let columns = Mat::from_fn(width, 2 * SLICE_ROWS + 5, |i, j| ((i * j + i) as f64).sin());
            let (got, expected) = (gram(columns.transpose()), &columns * columns.transpose());
            assert!((0..width).all(|i| (0..=i).all(|j| (got[(i, j)] - expected[(i, j)]).abs() < 1e-11)));
        }
    }

    #[test]
    fn a_zero_column_stays_zero() {
        let root = well_conditioned_root(faer::mat![[4.0, 0.0], [0.0, 0.0]]).unwrap();
        assert_eq!(root, faer::mat![[2.0, 0.0], [0.0, 0.0]]);
    }
}
