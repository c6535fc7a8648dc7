//! The thin SVD: direct, or through a Gram matrix's eigenvectors when the matrix is large and well conditioned.
//!
//! faer's can fail, or converge to something else. One-sided Jacobi rotations then stand in: slow, but sure.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::svd::{ComputeSvdVectors, SvdParams, svd, svd_scratch};
use faer::{Auto, Mat, MatRef, Par};
use subspan_message::interrupt::checkpoint;

use super::gram::{CONDITION_LIMIT, gram, is_in_range};
use super::householder::Householder;
use super::{Qr, apply, householder_qr, irregular_vector, is_finite, negate, norm, product, scaled};
use crate::{Result, numerical_error};

/// The shorter side from which the eigenvectors are worth trying.
const EIGEN_SIZE: usize = 96;

/// Rows for each column from which a QR first saves work.
const TALL: f64 = 11.0 / 6.0;

/// The relative error from which a decomposition is not rounded, but wrong.
const WRONG: f64 = 1e-11;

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
        return Err(numerical_error("a singular value decomposition"));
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
    let squarish = |a: MatRef<'_, f64>| by_bidiagonal(a).map_or_else(|| by_rotations(a), Ok);
    if a.nrows() as f64 <= TALL * a.ncols() as f64 {
        return squarish(a);
    }
    let qr = Householder::new(a.to_owned())?;
    let Svd { u, values, v } = squarish(qr.r().as_ref())?;
    Ok(Svd { u: qr.q_times(u.as_ref()), values, v })
}

/// faer's SVD, unless it does not converge or converges to something else.
fn by_bidiagonal(a: MatRef<'_, f64>) -> Option<Svd> {
    let (rows, size) = a.shape();
    let (mut u, mut values, mut v) = (Mat::zeros(rows, size), Diag::zeros(size), Mat::zeros(size, size));
    let without_its_qr = SvdParams { qr_ratio_threshold: f64::INFINITY, ..<SvdParams as Auto<f64>>::auto() };
    let thin = ComputeSvdVectors::Thin;
    let mut buffer = MemBuffer::new(svd_scratch::<f64>(rows, size, thin, thin, Par::Seq, without_its_qr.into()));
    let stack = MemStack::new(&mut buffer);
    svd(a, values.as_mut(), Some(u.as_mut()), Some(v.as_mut()), Par::Seq, stack, without_its_qr.into()).ok()?;
    Some(Svd { u, values: values.column_vector().iter().copied().collect(), v }).filter(|svd| svd.decomposes(a))
}

impl Svd {
    /// Tries A·V = U·diag(values), UᵀU = I and VᵀV = I on one vector, which costs next to nothing. NaN fails.
    fn decomposes(&self, a: MatRef<'_, f64>) -> bool {
        let probe = irregular_vector(self.values.len());
        let is_near = |got: Vec<f64>, expected: &[f64], size: f64| {
            let gap: Vec<f64> = got.iter().zip(expected).map(|(got, expected)| got - expected).collect();
            gap.iter().all(|entry| entry.is_finite()) && norm(&gap) <= WRONG * size * norm(&probe)
        };
        let is_orthonormal = |q: &Mat<f64>| is_near(apply(q.transpose(), &apply(q.as_ref(), &probe)), &probe, 1.0);
        let stretched: Vec<f64> = probe.iter().zip(&self.values).map(|(entry, value)| entry * value).collect();
        let image = apply(a, &apply(self.v.as_ref(), &probe));
        self.values.is_sorted_by(|larger, smaller| larger >= smaller)
            && is_orthonormal(&self.u)
            && is_orthonormal(&self.v)
            && is_near(image, &apply(self.u.as_ref(), &stretched), norm(&self.values))
    }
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

/// Jacobi's convergence is quadratic, and takes about ten.
const MOST_SWEEPS: usize = 100;

/// For a matrix with no more columns than rows, whose largest entry is neither huge nor tiny.
fn by_rotations(a: MatRef<'_, f64>) -> Result<Svd> {
    let size = a.ncols();
    // A·V, whose columns become orthogonal.
    let (mut images, mut v) = (a.to_owned(), Mat::identity(size, size));
    let negligible = (f64::EPSILON * f64::EPSILON * a.norm_l2()).powi(2);
    if !(0..MOST_SWEEPS).any(|_| sweep(&mut images, &mut v, negligible) == 0) {
        return Err(numerical_error("a singular value decomposition"));
    }
    let lengths: Vec<f64> = (0..size).map(|j| norm(images.col_as_slice(j))).collect();
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&first, &second| lengths[second].total_cmp(&lengths[first]));
    let sorted = |columns: &Mat<f64>| Mat::from_fn(columns.nrows(), size, |i, j| columns[(i, order[j])]);
    // Dividing by the lengths would leave no direction for a zero column.
    let Qr { q: mut u, r } = householder_qr(sorted(&images))?;
    (0..size).filter(|&j| r[(j, j)] < 0.0).for_each(|j| negate(u.col_as_slice_mut(j)));
    Ok(Svd { u, values: order.iter().map(|&j| lengths[j]).collect(), v: sorted(&v) })
}

/// Rotates each pair of columns that is not orthogonal, and returns how many were not.
fn sweep(images: &mut Mat<f64>, v: &mut Mat<f64>, negligible: f64) -> usize {
    let (tolerance, mut rotations) = (f64::EPSILON * (images.nrows() as f64).sqrt().max(4.0), 0);
    for second in 1..images.ncols() {
        checkpoint();
        for first in 0..second {
            let (x, y) = (images.col(first), images.col(second));
            let (xx, yy, xy) = (x.squared_norm_l2(), y.squared_norm_l2(), x.transpose() * y);
            if xx.min(yy) <= negligible || xy.abs() <= tolerance * (xx * yy).sqrt() {
                continue;
            }
            let cotangent = (yy - xx) / (2.0 * xy);
            let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
            let cosine = tangent.hypot(1.0).recip();
            for columns in [&mut *images, &mut *v] {
                let (x, y) = columns.as_mut().two_cols_mut(first, second);
                for (x, y) in x.iter_mut().zip(y.iter_mut()) {
                    (*x, *y) = (cosine * (*x - tangent * *y), cosine * (*y + tangent * *x));
                }
            }
            rotations += 1;
        }
    }
    rotations
}

#[test]
fn a_wrong_decomposition_is_noticed() {
    let a = Mat::from_fn(6, 5, |i, j| (((i + 1) * (j + 2)) as f64).sin());
    let changes: [fn(&mut Svd); 4] = [
        |svd| svd.values[3] += 1e-8,
        |svd| svd.u[(2, 4)] += 1e-8,
        |svd| svd.v[(0, 0)] = f64::NAN,
        |svd| svd.values.swap(0, 1),
    ];
    for change in changes {
        let mut svd = by_bidiagonal(a.as_ref()).unwrap();
        change(&mut svd);
        assert!(!svd.decomposes(a.as_ref()));
    }
}

#[test]
fn known_singular_values_come_back_with_orthonormal_vectors() {
    // The sine transform's columns are orthonormal.
    let sines = |rows: usize, columns| {
        let step = std::f64::consts::PI / (rows + 1) as f64;
        Mat::from_fn(rows, columns, |i, j| (2.0 / (rows + 1) as f64).sqrt() * (((i + 1) * (j + 1)) as f64 * step).sin())
    };
    let scaled = |columns: &Mat<f64>, by: &[f64]| Mat::from_fn(columns.nrows(), 7, |i, j| columns[(i, j)] * by[j]);
    for values in [[5.0, 2.0, 2.0, 1e-3, 1e-12, 0.0, 0.0], [1.0; 7], [0.0; 7]] {
        let a = scaled(&sines(11, 7), &values) * sines(7, 7).transpose();
        let Svd { u, values: found, v } = by_rotations(a.as_ref()).unwrap();
        assert!(found.iter().zip(values).all(|(found, value)| (found - value).abs() < 1e-14), "{found:?}");
        assert!((scaled(&u, &found) * v.transpose() - &a).norm_max() < 1e-14);
        for vectors in [u, v] {
            assert!((vectors.transpose() * &vectors - Mat::<f64>::identity(7, 7)).norm_max() < 1e-14);
        }
    }
}
