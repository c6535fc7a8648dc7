//! The faer calls that subspan needs, always sequential: parallel factorisations change their last bits with the
//! number of threads. None is generic, so faer's code is compiled once, here.

mod gram;
mod householder;
mod jacobi;
mod orthonormal;
mod qr;
mod svd;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par};

pub(crate) use gram::{CONDITION_LIMIT, gram_into, well_conditioned_root};
pub use orthonormal::Orthonormal;
pub(crate) use qr::{Qr, householder_qr, householder_r, ridge_qr, thin_qr};
pub use svd::{Svd, thin_svd};

/// A·B.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    scaled_product(a, b, 1.0)
}

/// scale·A·B.
pub(crate) fn scaled_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>, scale: f64) -> Mat<f64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    add_product(out.as_mut(), a, b, scale);
    out
}

/// out += scale·A·B.
pub(crate) fn add_product(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>, scale: f64) {
    matmul(out, Accum::Add, a, b, scale, Par::Seq);
}

/// A·v.
pub fn apply(a: MatRef<'_, f64>, v: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; a.nrows()];
    add_product(column_mut(&mut out), a, column(v), 1.0);
    out
}

/// A slice as a matrix of one column.
pub fn column(v: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(v, v.len(), 1)
}

pub(crate) fn column_mut(v: &mut [f64]) -> MatMut<'_, f64> {
    let len = v.len();
    MatMut::from_column_major_slice_mut(v, len, 1)
}

/// ‖v‖, without overflow in the squares.
pub fn norm(v: &[f64]) -> f64 {
    ColRef::from_slice(v).norm_l2()
}

/// A fixed vector that no structured one is orthogonal to.
fn irregular_vector(size: usize) -> Vec<f64> {
    (1..=size).map(|i| ((i * i) as f64).sin()).collect()
}

pub(crate) fn negate(v: &mut [f64]) {
    v.iter_mut().for_each(|entry| *entry = -*entry);
}

/// scale·A.
pub fn scaled(a: MatRef<'_, f64>, scale: f64) -> Mat<f64> {
    let mut out = a.to_owned();
    (0..out.ncols()).for_each(|j| out.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry *= scale));
    out
}

/// A ← A·R⁻¹, for an upper triangular R.
pub(crate) fn divide_right(a: MatMut<'_, f64>, upper: MatRef<'_, f64>) {
    solve_lower_triangular_in_place(upper.transpose(), a.transpose_mut(), Par::Seq);
}

/// A ← R⁻¹·A, for an upper triangular R.
pub(crate) fn divide_left(upper: MatRef<'_, f64>, a: MatMut<'_, f64>) {
    solve_upper_triangular_in_place(upper, a, Par::Seq);
}

/// The rows of `top`, then those of `bottom`.
pub(crate) fn stack(top: MatRef<'_, f64>, bottom: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = Mat::zeros(top.nrows() + bottom.nrows(), top.ncols());
    out.as_mut().subrows_mut(0, top.nrows()).copy_from(top);
    out.as_mut().subrows_mut(top.nrows(), bottom.nrows()).copy_from(bottom);
    out
}

/// Whether no entry is infinite or NaN. Factorisations can hang on those.
pub fn is_finite(a: MatRef<'_, f64>) -> bool {
    a.is_all_finite()
}
