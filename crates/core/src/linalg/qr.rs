//! QR factorisations: by Householder reflections, or by Cholesky when the matrix is large and well conditioned.
//!
//! faer's own QR is not used: `householder` gives a case that it gets wrong, and `gram` the gain in speed.

use faer::{Mat, MatRef};

use super::gram::{gram, well_conditioned_root};
use super::householder::Householder;
use super::{divide_right, scaled, stack};
use crate::{Result, numerical_error};

/// Below this many multiplications, Householder's accuracy costs nothing that matters.
const CHOLESKY_WORK: usize = 1 << 18;

/// A = Q·R, with R upper triangular.
pub(crate) struct Qr {
    pub q: Mat<f64>,
    pub r: Mat<f64>,
}

/// The R of a thin QR of any matrix.
pub(crate) fn householder_r(a: Mat<f64>) -> Result<Mat<f64>> {
    Ok(Householder::new(a)?.r())
}

/// A thin QR of any matrix. Q is orthonormal even when A's columns are dependent.
pub(crate) fn householder_qr(a: Mat<f64>) -> Result<Qr> {
    let (size, factorised) = (a.nrows().min(a.ncols()), Householder::new(a)?);
    Ok(Qr { q: factorised.q_times(Mat::identity(size, size).as_ref()), r: factorised.r() })
}

/// The R of [A ; ridge·I], if A is worth the Gram matrix and that is well conditioned.
pub(super) fn cholesky_r(a: MatRef<'_, f64>, ridge: f64) -> Option<Mat<f64>> {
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
        return Err(numerical_error("the posterior"));
    }
    q.truncate(a.nrows(), a.ncols());
    Ok(Qr { q, r })
}
