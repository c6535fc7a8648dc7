//! The faer calls that subspan needs, each on one thread: parallel factorisations change their last bits with the
//! number of threads. Large matrices are cut into fixed blocks instead. Nothing is generic, so faer's code is compiled
//! once, here.

mod band;
mod gram;
mod householder;
mod lanczos;
mod memory;
mod orthonormal;
mod qr;
mod svd;
pub(crate) mod threaded;
mod tridiagonal;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par};
use subspan_message::interrupt::checkpoint;

pub(crate) use gram::{CONDITION_LIMIT, gram_into, is_in_range, top_eigenvalue, well_conditioned_root};
pub(crate) use lanczos::{TopPairs, top_pairs};
pub use memory::{copy_of, zeros};
pub use orthonormal::Orthonormal;
pub(crate) use qr::{Qr, householder_qr, householder_r, ridge_qr, thin_qr};
pub use svd::{Svd, thin_svd};
pub(crate) use threaded::Cholesky;
pub(crate) use tridiagonal::{Eigen, Tridiagonal};

/// A matrix of more rows, such as the basis of a very wide problem, is worth several threads.
const LONG: usize = 1 << 16;

/// Runs `work` with this CPU's widest vectors, as far as it is inlined. That changes no bit of its results.
pub fn with_simd<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// A·B.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    scaled_product(a, b, 1.0)
}

/// scale·A·B.
pub(crate) fn scaled_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>, scale: f64) -> Mat<f64> {
    let mut out = zeros(a.nrows(), b.ncols());
    add_product(out.as_mut(), a, b, scale);
    out
}

/// out += scale·A·B.
pub(crate) fn add_product(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>, scale: f64) {
    checkpoint();
    matmul(out, Accum::Add, a, b, scale, Par::Seq);
    clear_upper_halves();
}

/// faer's assembly kernels leave the upper halves of the vector registers in use. Until those are cleared, code that
/// mixes SSE and AVX instructions, as a loop over libm's `exp` does, runs many times slower.
fn clear_upper_halves() {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx) = pulp::core_arch::x86::Avx::try_new() {
        avx._mm256_zeroupper();
    }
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
    into_scaled(a.to_owned(), scale)
}

/// scale·A, in place.
pub fn into_scaled(mut a: Mat<f64>, scale: f64) -> Mat<f64> {
    (0..a.ncols()).for_each(|j| a.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry *= scale));
    a
}

/// A with row i multiplied by `scale(i)`.
pub(crate) fn with_scaled_rows(a: MatRef<'_, f64>, scale: impl Fn(usize) -> f64) -> Mat<f64> {
    let scales: Vec<f64> = (0..a.nrows()).map(scale).collect();
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| scales[i] * a[(i, j)])
}

pub(crate) fn into_vector(column: Mat<f64>) -> Vec<f64> {
    column.col_as_slice(0).to_vec()
}

/// A ← A·R⁻¹, for an upper triangular R.
pub(crate) fn divide_right(a: MatMut<'_, f64>, upper: MatRef<'_, f64>) {
    if a.nrows() <= LONG {
        return solve_lower_triangular_in_place(upper.transpose(), a.transpose_mut(), Par::Seq);
    }
    // faer goes over its matrix several times, so it gets slices that stay in the cache.
    crate::parallel::for_each(threaded::column_blocks(a.transpose_mut(), 960), |(_, slice), ()| {
        solve_lower_triangular_in_place(upper.transpose(), slice, Par::Seq);
    });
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
