//! Plain Householder QR, from faer's reflections.
//!
//! faer's own QR passes over a column that nearly depends on those before it, and so puts every later column's entries
//! in the wrong row. Real tables have such columns: a total, or one quantity in two units. Here column j always
//! gives row j of R.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as sequence_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_sequence,
    apply_block_householder_transpose_on_the_left_in_place_scratch as block_scratch,
    apply_block_householder_transpose_on_the_left_in_place_with_conj as apply_block, make_householder_in_place,
    upgrade_householder_factor,
};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par};
use subspan_message::interrupt::checkpoint;

use super::{add_product, divide_left, is_finite, product};
use crate::{Result, numerical_error};

/// Up to this many columns are reflected one by one, since products of so few would not pay.
const NARROW: usize = 8;

/// A = Q·R, with Q held as reflections.
pub(super) struct Householder {
    /// R on and above the diagonal, and the reflections' vectors V below it.
    packed: Mat<f64>,
    /// Side by side, the triangular T of each block of reflections I − V·T⁻¹·Vᵀ.
    factors: Mat<f64>,
}

impl Householder {
    pub fn new(mut a: Mat<f64>) -> Result<Householder> {
        if !is_finite(a.as_ref()) {
            return Err(numerical_error("a QR factorisation"));
        }
        let (rows, columns) = a.shape();
        let (size, block) = (rows.min(columns), recommended_block_size::<f64>(rows, columns));
        let mut factors = Mat::zeros(block, size);
        let mut buffer = MemBuffer::new(block_scratch::<f64>(rows, block, columns));
        let stack = MemStack::new(&mut buffer);
        for first in (0..size).step_by(block) {
            checkpoint();
            let width = block.min(size - first);
            let (mut panel, rest) = a.as_mut().get_mut(first.., first..).split_at_col_mut(width);
            let mut factor = factors.as_mut().submatrix_mut(0, first, width, width);
            factorise_panel(panel.rb_mut(), factor.rb_mut(), stack);
            apply_block(panel.rb(), factor.rb(), Conj::No, rest, Par::Seq, stack);
        }
        Ok(Householder { packed: a, factors })
    }

    /// R, with as many rows as A's shorter side.
    pub fn r(&self) -> Mat<f64> {
        let entry = |i, j| if i <= j { self.packed[(i, j)] } else { 0.0 };
        Mat::from_fn(self.factors.ncols(), self.packed.ncols(), entry)
    }

    /// V and T, where Q = I − V·T·Vᵀ.
    pub fn compact(&self) -> (Mat<f64>, Mat<f64>) {
        let (block, size) = self.factors.shape();
        let entry = |i: usize, j: usize| if i > j { self.packed[(i, j)] } else { f64::from(i == j) };
        let vectors = Mat::from_fn(self.packed.nrows(), size, entry);
        let (mut inverse, mut mixing) = (product(vectors.transpose(), vectors.as_ref()), Mat::identity(size, size));
        // This is infinite where a column needed no reflection.
        (0..size).for_each(|j| inverse[(j, j)] = self.factors[(j % block, j)]);
        divide_left(inverse.as_ref(), mixing.as_mut());
        (vectors, mixing)
    }

    /// The thin Q times a matrix that has as many rows as R.
    pub fn q_times(&self, small: MatRef<'_, f64>) -> Mat<f64> {
        let (rows, size) = (self.packed.nrows(), self.factors.ncols());
        let mut out = Mat::zeros(rows, small.ncols());
        out.as_mut().subrows_mut(0, size).copy_from(small);
        let mut buffer = MemBuffer::new(sequence_scratch::<f64>(rows, self.factors.nrows(), small.ncols()));
        let (vectors, stack) = (self.packed.subcols(0, size), MemStack::new(&mut buffer));
        apply_sequence(vectors, self.factors.as_ref(), Conj::No, out.as_mut(), Par::Seq, stack);
        out
    }
}

/// Overwrites a tall panel with its R and V, and writes its T, half by half.
fn factorise_panel(panel: MatMut<'_, f64>, factor: MatMut<'_, f64>, stack: &mut MemStack) {
    let width = panel.ncols();
    if width <= NARROW {
        return factorise_narrow(panel, factor, stack);
    }
    let half = width / 2;
    let (mut left, mut right) = panel.split_at_col_mut(half);
    let (mut left_factor, mut overlap, _, right_factor) = factor.split_at_mut(half, half);
    factorise_panel(left.rb_mut(), left_factor.rb_mut(), stack);
    apply_block(left.rb(), left_factor.rb(), Conj::No, right.rb_mut(), Par::Seq, stack);
    factorise_panel(right.rb_mut().get_mut(half.., ..), right_factor, stack);

    // Above its diagonal T is VᵀV, and V has ones where the panel holds R's diagonal.
    let (left_top, left_bottom) = left.rb().get(half.., ..).split_at_row(width - half);
    let (right_top, right_bottom) = right.rb().get(half.., ..).split_at_row(width - half);
    let (whole, unit) = (BlockStructure::Rectangular, BlockStructure::UnitTriangularLower);
    matmul(overlap.rb_mut(), whole, Accum::Replace, left_top.transpose(), whole, right_top, unit, 1.0, Par::Seq);
    add_product(overlap, left_bottom.transpose(), right_bottom, 1.0);
}

fn factorise_narrow(mut panel: MatMut<'_, f64>, mut factor: MatMut<'_, f64>, stack: &mut MemStack) {
    let width = panel.ncols();
    for j in 0..width {
        let (mut column, rest) = panel.rb_mut().get_mut(j.., j..).split_at_col_mut(1);
        let (mut head, tail) = column.rb_mut().col_mut(0).split_at_row_mut(1);
        factor[(j, j)] = make_householder_in_place(&mut head[0], tail).tau;
        apply_block(column.rb(), factor.rb().submatrix(j, j, 1, 1), Conj::No, rest, Par::Seq, stack);
    }
    upgrade_householder_factor(factor, panel.rb(), width, 1, Par::Seq);
}

#[test]
fn the_factors_give_the_matrix_back_however_its_columns_depend() {
    for (rows, columns) in [(1, 1), (3, 7), (20, 5), (200, 4), (300, 70), (90, 210), (3000, 101)] {
        for remainder in [0.0, 1e-17, 1e-15, 1e-13, 1e-11, 1.0] {
            let wave = |i: usize, j: usize| (((i + 3) * (j + 1) * (i + j + 2)) as f64).sin();
            let a = Mat::from_fn(rows, columns, |i, j| match j % 4 {
                _ if j == 9 => 0.0,
                2 => wave(i, j - 2) + wave(i, j - 1) + remainder * wave(i, j),
                _ => wave(i, j),
            });
            let (qr, identity) = (Householder::new(a.clone()).unwrap(), Mat::identity(rows, rows.min(columns)));
            let identity = identity.subrows(0, identity.ncols());
            let q = qr.q_times(identity);
            assert!((&q * qr.r() - &a).norm_max() < 1e-13, "{rows}×{columns}, {remainder}");
            assert!((q.transpose() * &q - identity).norm_max() < 1e-14, "{rows}×{columns}, {remainder}");
        }
    }
}
