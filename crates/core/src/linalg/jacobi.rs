//! The SVD by one-sided Jacobi rotations. It is slow but always converges, so it stands in where faer's does not.

use faer::{Mat, MatRef};
use subspan_message::interrupt::checkpoint;

use super::{Qr, Svd, householder_qr, negate, norm};
use crate::{Result, beyond_floats};

/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: usize = 100;

/// For a matrix with no more columns than rows, whose largest entry is neither huge nor tiny.
pub(super) fn by_rotations(a: MatRef<'_, f64>) -> Result<Svd> {
    let size = a.ncols();
    // A·V, whose columns become orthogonal.
    let (mut images, mut v) = (a.to_owned(), Mat::identity(size, size));
    let negligible = (f64::EPSILON * f64::EPSILON * a.norm_l2()).powi(2);
    if !(0..MOST_SWEEPS).any(|_| sweep(&mut images, &mut v, negligible) == 0) {
        return Err(beyond_floats("a singular value decomposition"));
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
