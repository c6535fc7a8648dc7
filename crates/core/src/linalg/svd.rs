//! The thin SVD: direct, or through a Gram matrix's eigenvectors when the matrix is large and well conditioned.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::{Mat, MatRef, Par};

use super::gram::{CONDITION_LIMIT, gram, is_in_range};
use super::{is_finite, product, scaled};
use crate::{Error, Result};

/// The shorter side from which the eigenvectors are worth trying.
const EIGEN_SIZE: usize = 96;

/// A = U·diag(values)·Vᵀ, with as many values as A's shorter side.
#[derive(Debug)]
pub struct Svd {
    /// Left singular vectors, as columns.
    pub u: Mat<f64>,
    /// Descending.
    pub values: Vec<f64>,
    /// Right singular vectors, as columns.
    pub v: Mat<f64>,
}

/// The thin SVD of a matrix. An infinite or NaN entry is an error.
pub fn thin_svd(a: MatRef<'_, f64>) -> Result<Svd> {
    if !is_finite(a) {
        return Err(Error::Numerical("a singular value decomposition"));
    }
    if a.nrows() < a.ncols() {
        return tall_svd(a.transpose()).map(|Svd { u, values, v }| Svd { u: v, values, v: u });
    }
    tall_svd(a)
}

fn tall_svd(a: MatRef<'_, f64>) -> Result<Svd> {
    if let Some(svd) = by_eigenvectors(a) {
        return Ok(svd);
    }
    // The iteration squares entries, so extreme units are divided out, exactly, by a power of two.
    let largest = a.norm_max();
    if largest.is_normal() && !(1e-6..1e6).contains(&largest) {
        let unit = largest.log2().floor().exp2();
        let mut svd = direct(scaled(a, unit.recip()).as_ref())?;
        svd.values.iter_mut().for_each(|value| *value *= unit);
        return Ok(svd);
    }
    direct(a)
}

fn direct(a: MatRef<'_, f64>) -> Result<Svd> {
    let (rows, size) = a.shape();
    let (mut u, mut values, mut v) = (Mat::zeros(rows, size), Diag::zeros(size), Mat::zeros(size, size));
    let thin = ComputeSvdVectors::Thin;
    let mut buffer = MemBuffer::new(svd_scratch::<f64>(rows, size, thin, thin, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut buffer);
    svd(a, values.as_mut(), Some(u.as_mut()), Some(v.as_mut()), Par::Seq, stack, Default::default())
        .map_err(|_| Error::Numerical("a singular value decomposition"))?;
    Ok(Svd { u, values: values.column_vector().iter().copied().collect(), v })
}

fn by_eigenvectors(a: MatRef<'_, f64>) -> Option<Svd> {
    let size = a.ncols();
    if size < EIGEN_SIZE {
        return None;
    }
    let gram = gram(a);
    let (least, most) = (0..size).map(|i| gram[(i, i)]).fold((f64::MAX, 0.0), |(a, b), x| (x.min(a), x.max(b)));
    if !is_in_range(most) || most > least * CONDITION_LIMIT {
        return None;
    }
    let unit = most.log2().floor().exp2();
    let gram = scaled(gram.as_ref(), unit.recip());
    let (mut squares, mut vectors) = (Diag::zeros(size), Mat::zeros(size, size));
    let scratch = self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    self_adjoint_evd(gram.as_ref(), squares.as_mut(), Some(vectors.as_mut()), Par::Seq, stack, Default::default())
        .ok()?;
    (squares[size - 1] <= squares[0] * CONDITION_LIMIT).then(|| {
        let values: Vec<f64> = (0..size).rev().map(|i| (squares[i] * unit).sqrt()).collect();
        let v = vectors.reverse_cols().to_owned();
        let mut u = product(a, v.as_ref());
        for (j, value) in values.iter().enumerate() {
            u.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry /= value);
        }
        Svd { u, values, v }
    })
}
