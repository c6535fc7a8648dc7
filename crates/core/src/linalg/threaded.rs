//! Products, Cholesky factors and triangular solves of large matrices, as faer calls on fixed blocks.
//!
//! faer's own threads would change the last bits with their number.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{IntoConst, Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::{add_product, clear_upper_halves, zeros};
use crate::Result;
use crate::parallel::{self, lock, ranges};

/// The side of a block. It is large enough for faer's full speed, and small enough to share the work out evenly.
pub(crate) const BLOCK: usize = 288;

/// Blocks of at most `most` columns, each with its range.
pub(crate) fn column_blocks(mut rest: MatMut<'_, f64>, most: usize) -> Vec<(Range<usize>, MatMut<'_, f64>)> {
    let mut blocks = Vec::new();
    for range in ranges(0..rest.ncols(), most) {
        let (block, later) = rest.split_at_col_mut(range.len());
        blocks.push((range, block));
        rest = later;
    }
    blocks
}

/// The sum, in the tasks' order, of what each adds to a zero matrix of this shape.
pub(crate) fn sum_in_order<T, S: Default>(
    (rows, columns): (usize, usize),
    tasks: impl ExactSizeIterator<Item = T> + Send,
    add: impl Fn(T, &mut Mat<f64>, &mut S) -> Result<()> + Sync,
) -> Result<Mat<f64>> {
    struct Sum {
        total: Mat<f64>,
        due: usize,
        early: BTreeMap<usize, Mat<f64>>,
        free: Vec<Mat<f64>>,
    }
    let sum = Mutex::new(Sum { total: zeros(rows, columns), due: 0, early: BTreeMap::new(), free: Vec::new() });
    parallel::try_for_each(tasks.enumerate(), |(index, task), scratch| {
        let used = lock(&sum).free.pop();
        let mut part = used.unwrap_or_else(|| zeros(rows, columns));
        part.fill(0.0);
        add(task, &mut part, scratch)?;
        let sum = &mut *lock(&sum);
        sum.early.insert(index, part);
        while let Some(part) = sum.early.remove(&sum.due) {
            sum.total += &part;
            sum.due += 1;
            sum.free.push(part);
        }
        Ok(())
    })?;
    Ok(sum.into_inner().unwrap_or_else(PoisonError::into_inner).total)
}

/// Adds scale·A·B to the lower triangle of `out`.
pub(crate) fn add_to_triangle(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>, scale: f64) {
    let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(out, lower, Accum::Add, a, whole, b, whole, scale, Par::Seq);
    clear_upper_halves();
}

/// `matrix` with its columns in one piece each, as faer wants its right operand.
pub(crate) fn by_columns<'a>(matrix: MatRef<'a, f64>, copy: &'a mut Vec<f64>) -> MatRef<'a, f64> {
    if matrix.row_stride() == 1 {
        return matrix;
    }
    // A stride that is a power of two would crowd the columns into a few sets of the cache.
    let ((rows, columns), stride) = (matrix.shape(), matrix.nrows() + 8);
    copy.resize(copy.len().max(stride * columns), 0.0);
    let mut out = MatMut::from_column_major_slice_with_stride_mut(copy, rows, columns, stride);
    // In slices that stay in the cache: 2,040 × 1,000 at once takes three times as long.
    for slice in ranges(0..rows, 64) {
        out.rb_mut().get_mut(slice.clone(), ..).copy_from(matrix.get(slice, ..));
    }
    out.into_const()
}

/// Adds scale·A·Bᵀ to the lower triangle of `out`.
pub(crate) fn add_outer(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>, scale: f64) {
    parallel::for_each(column_blocks(out, BLOCK), |(range, block), copy| {
        let right = by_columns(b.get(range.clone(), ..).transpose(), copy);
        let (triangle, below) = block.get_mut(range.start.., ..).split_at_row_mut(range.len());
        add_to_triangle(triangle, a.get(range.clone(), ..), right, scale);
        add_product(below, a.get(range.end.., ..), right, scale);
    });
}

/// Copies the lower triangle onto the upper. At 3,000 rows a plain loop takes two and a half times as long.
pub(crate) fn mirror(mut matrix: MatMut<'_, f64>) {
    let size = matrix.nrows();
    if size > 32 {
        let (first, mut upper, lower, second) = matrix.split_at_mut(size / 2, size / 2);
        for columns in ranges(0..upper.ncols(), 32) {
            upper.rb_mut().get_mut(.., columns.clone()).copy_from(lower.rb().get(columns, ..).transpose());
        }
        mirror(first);
        return mirror(second);
    }
    (0..size).for_each(|j| (0..j).for_each(|i| matrix[(i, j)] = matrix[(j, i)]));
}

/// AᵀB, for a large column-major A and a B of few columns. faer streams its right operand best, so A takes that place.
pub(crate) fn transposed_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    const TASK_VALUES: usize = 1 << 19;
    let (left, mut out) = (b.transpose().to_owned(), Mat::zeros(b.ncols(), a.ncols()));
    parallel::for_each(column_blocks(out.as_mut(), TASK_VALUES / a.nrows().max(1)), |(range, block), ()| {
        add_product(block, left.as_ref(), a.get(.., range), 1.0);
    });
    out.transpose().to_owned()
}

/// The factor L of a positive definite matrix LLᵀ.
#[derive(Debug)]
pub(crate) struct Cholesky(Mat<f64>);

impl Cholesky {
    /// The factor of `matrix` + `shift`·I, from the lower triangle. `None` if that sum is not positive definite.
    pub fn new(mut matrix: Mat<f64>, shift: f64) -> Option<Cholesky> {
        let size = matrix.nrows();
        (0..size).for_each(|i| matrix[(i, i)] += shift);
        let mut buffer = MemBuffer::new(cholesky_in_place_scratch::<f64>(BLOCK, Par::Seq, Default::default()));
        for range in ranges(0..size, BLOCK) {
            let corner = matrix.get_mut(range.start.., range.start..);
            let (mut pivot, _, mut panel, rest) = corner.split_at_mut(range.len(), range.len());
            let stack = MemStack::new(&mut buffer);
            cholesky_in_place(pivot.rb_mut(), Default::default(), Par::Seq, stack, Default::default()).ok()?;
            solve_lower(pivot.rb(), panel.rb_mut().transpose_mut());
            add_outer(rest, panel.rb(), panel.rb(), -1.0);
        }
        Some(Cholesky(matrix))
    }

    /// L. Its upper triangle holds leftovers.
    pub fn lower(&self) -> MatRef<'_, f64> {
        self.0.as_ref()
    }

    /// B ← L⁻¹B.
    pub fn whiten(&self, columns: MatMut<'_, f64>) {
        solve_lower(self.0.as_ref(), columns);
    }

    /// B ← (LLᵀ)⁻¹B.
    pub fn solve(&self, columns: MatMut<'_, f64>) {
        parallel::for_each(column_blocks(columns, BLOCK), |(_, mut block), ()| {
            solve_lower_triangular_in_place(self.0.as_ref(), block.rb_mut(), Par::Seq);
            solve_upper_triangular_in_place(self.0.transpose(), block, Par::Seq);
        });
    }

    /// L⁻¹.
    pub fn inverse(&self) -> Mat<f64> {
        let mut inverse = zeros(self.0.nrows(), self.0.nrows());
        inverse.diagonal_mut().fill(1.0);
        parallel::for_each(column_blocks(inverse.as_mut(), BLOCK), |(range, block), ()| {
            let corner = self.0.get(range.start.., range.start..);
            solve_lower_triangular_in_place(corner, block.get_mut(range.start.., ..), Par::Seq);
        });
        inverse
    }
}

fn solve_lower(lower: MatRef<'_, f64>, columns: MatMut<'_, f64>) {
    let most = columns.ncols().div_ceil(2).clamp(32, BLOCK);
    parallel::for_each(column_blocks(columns, most), |(_, block), ()| {
        solve_lower_triangular_in_place(lower, block, Par::Seq);
    });
}

#[test]
fn blocks_give_the_factor_and_the_solution_of_the_whole() {
    for size in [1, 40, BLOCK, 2 * BLOCK + 3] {
        let a = Mat::from_fn(size, size, |i, j| (((i + 1) * (j + 3) + i * i) as f64).sin());
        let (mut square, identity) = (Mat::zeros(size, size), Mat::<f64>::identity(size, size));
        add_outer(square.as_mut(), a.as_ref(), a.as_ref(), 1.0);
        mirror(square.as_mut());
        assert!((&square - &a * a.transpose()).norm_max() < 1e-11);
        assert!((transposed_product(a.as_ref(), square.as_ref()) - a.transpose() * &square).norm_max() < 1e-9);

        let (root, shifted) = (Cholesky::new(square.clone(), 2.0).unwrap(), &square + &identity * 2.0);
        let (mut solved, inverse) = (shifted.clone(), root.inverse());
        root.solve(solved.as_mut());
        assert!((solved - &identity).norm_max() < 1e-10);
        assert!((&inverse * &shifted * inverse.transpose() - &identity).norm_max() < 1e-10);
        assert!(Cholesky::new(square, -1e4).is_none());
    }
}
