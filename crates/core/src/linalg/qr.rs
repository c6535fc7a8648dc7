//! QR factorisations: by Householder reflections, or by Cholesky when the matrix is large and well conditioned.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
};
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};
use faer::{Conj, Mat, MatRef, Par};

use super::gram::{gram, well_conditioned_root};
use super::{divide_right, is_finite, scaled, stack};
use crate::{Error, Result};

/// Below this many multiplications, Householder's accuracy costs nothing that matters.
const CHOLESKY_WORK: usize = 1 << 18;

/// A = Q·R, with R upper triangular.
pub(crate) struct Qr {
    pub q: Mat<f64>,
    pub r: Mat<f64>,
}

/// Overwrites A with R and the reflectors, and returns the reflectors' coefficients.
fn factorise(a: &mut Mat<f64>) -> Result<Mat<f64>> {
    if !is_finite(a.as_ref()) {
        return Err(Error::Numerical("a QR factorisation"));
    }
    let (rows, columns) = a.shape();
    let block = recommended_block_size::<f64>(rows, columns);
    let mut coefficients = Mat::zeros(block, rows.min(columns));
    let mut buffer = MemBuffer::new(qr_in_place_scratch::<f64>(rows, columns, block, Par::Seq, Default::default()));
    qr_in_place(a.as_mut(), coefficients.as_mut(), Par::Seq, MemStack::new(&mut buffer), Default::default());
    Ok(coefficients)
}

fn upper_part(a: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(a.nrows().min(a.ncols()), a.ncols(), |i, j| if i <= j { a[(i, j)] } else { 0.0 })
}

/// The R of a thin QR of any matrix.
pub(crate) fn householder_r(mut a: Mat<f64>) -> Result<Mat<f64>> {
    factorise(&mut a)?;
    Ok(upper_part(a.as_ref()))
}

/// A thin QR of any matrix. Q is orthonormal even when A's columns are dependent.
pub(crate) fn householder_qr(mut a: Mat<f64>) -> Result<Qr> {
    let coefficients = factorise(&mut a)?;
    let size = coefficients.ncols();
    let mut q = Mat::identity(a.nrows(), size);
    let mut buffer = MemBuffer::new(reflect_scratch::<f64>(a.nrows(), coefficients.nrows(), size));
    reflect(a.subcols(0, size), coefficients.as_ref(), Conj::No, q.as_mut(), Par::Seq, MemStack::new(&mut buffer));
    Ok(Qr { q, r: upper_part(a.as_ref()) })
}

/// The R of [A ; ridge·I], if A is worth the Gram matrix and that is well conditioned.
fn cholesky_r(a: MatRef<'_, f64>, ridge: f64) -> Option<Mat<f64>> {
    if a.nrows() * a.ncols() * a.ncols() < CHOLESKY_WORK {
        return None;
    }
    let mut gram = gram(a);
    (0..a.ncols()).for_each(|j| gram[(j, j)] += ridge * ridge);
    well_conditioned_root(gram).filter(|root| is_invertible(root.as_ref()))
}

fn is_invertible(upper: MatRef<'_, f64>) -> bool {
    (0..upper.ncols()).all(|j| upper[(j, j)].is_normal())
}

/// A thin QR of a matrix with no more columns than rows.
pub(crate) fn thin_qr(mut a: Mat<f64>) -> Result<Qr> {
    let Some(r) = cholesky_r(a.as_ref(), 0.0) else { return householder_qr(a) };
    divide_right(a.as_mut(), r.as_ref());
    Ok(Qr { q: a, r })
}

/// The invertible R of [A ; ridge·I], and the rows of Q that belong to A.
pub(crate) fn ridge_qr(mut a: Mat<f64>, ridge: f64) -> Result<Qr> {
    if let Some(r) = cholesky_r(a.as_ref(), ridge) {
        divide_right(a.as_mut(), r.as_ref());
        return Ok(Qr { q: a, r });
    }
    let identity = Mat::identity(a.ncols(), a.ncols());
    let Qr { mut q, r } = householder_qr(stack(a.as_ref(), scaled(identity.as_ref(), ridge).as_ref()))?;
    if !is_invertible(r.as_ref()) {
        return Err(Error::Numerical("the posterior"));
    }
    q.truncate(a.nrows(), a.ncols());
    Ok(Qr { q, r })
}
