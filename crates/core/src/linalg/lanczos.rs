//! The top eigenvectors of a large symmetric matrix, from its products alone.
//!
//! This is the block Lanczos method with full reorthogonalisation. faer's partial solver follows one vector, and so can
//! pass over the second copy of a repeated eigenvalue, which a block shows as a tie.

use faer::{Mat, MatRef};

use super::threaded::transposed_product;
use super::{Eigen, Orthonormal, add_product, product};
use crate::Result;
use crate::divergence::ROUNDING;

/// Eigenvalues closer than this share of the largest may tie, and their vectors are not settled here.
const LEAST_GAP: f64 = 1e-7;

/// The angle within which each vector must be known.
const ACCURACY: f64 = 1e-10;

/// The search space may grow to this many columns, or to twelve for each vector that is wanted.
const MOST_COLUMNS: usize = 1200;

/// Eigenvalues, descending, and their vectors as columns.
#[derive(Debug)]
pub(crate) struct TopPairs {
    pub values: Vec<f64>,
    pub vectors: Mat<f64>,
}

/// The top k pairs of a positive semidefinite matrix, which `multiply` applies to `block` columns at a time.
///
/// `None` if some nearly tie, or if the full decomposition is the shorter way.
pub(crate) fn top_pairs(
    size: usize,
    k: usize,
    block: usize,
    multiply: &dyn Fn(MatRef<'_, f64>) -> Mat<f64>,
) -> Result<Option<TopPairs>> {
    let most = (size / 2).min(MOST_COLUMNS.max(12 * k));
    if most < 4 * (k + block) {
        return Ok(None);
    }
    let (mut space, mut projected) = (Mat::<f64>::with_capacity(size, most), Mat::zeros(most, most));
    space.resize_with(size, 0, |_, _| 0.0);
    let (mut next, mut next_test, mut largest) = (fresh_vectors(size, 0, block), 2 * (k + block), 0.0);
    loop {
        let first = space.ncols();
        let new = orthonormal_block(space.as_ref(), next)?;
        space.resize_with(size, first + block, |i, j| new[(i, j - first)]);
        let count = space.ncols();
        next = multiply(new.as_ref());
        largest = next.norm_l2().max(largest);
        // In exact arithmetic only the last two blocks take part. The pass over all of them removes rounding error.
        for start in [first.saturating_sub(block), 0] {
            let along = remove(space.get(.., start..), &mut next);
            let mut entries = projected.get_mut(first..count, start..count);
            entries += along.transpose();
        }
        // What is left of a column may be only rounding error, and then need not lie outside the space.
        next.col_iter_mut().filter(|rest| rest.norm_l2() <= ROUNDING * largest).for_each(|mut rest| rest.fill(0.0));
        let is_full = count + block > most;
        if count < next_test && !is_full {
            continue;
        }
        next_test = count + count / 5;
        let eigen = Eigen::of(projected.get(..count, ..count).to_owned())?;
        let (values, weights) = (&eigen.values, eigen.times(Mat::identity(k + 1, k + 1).as_ref()));
        let residuals = product(next.as_ref(), weights.get(first.., ..));
        let gap = |j: usize| (values[j] - values[j + 1]).min(if j > 0 { values[j - 1] - values[j] } else { f64::MAX });
        let is_known = |j: usize| residuals.col(j).norm_l2() <= (ACCURACY * gap(j)).max(f64::EPSILON * values[0]);
        // The next value need only be known well enough to show the gap above it.
        let is_last_gap_known = residuals.col(k).norm_l2() <= (0.1 * (values[k - 1] - values[k])).max(1e-9 * values[0]);
        if (0..k).all(is_known) && is_last_gap_known {
            let vectors = product(space.as_ref(), weights.get(.., ..k));
            let is_apart = (0..k).all(|j| gap(j) > LEAST_GAP * values[0]);
            return Ok(is_apart.then(|| TopPairs { values: values[..k].to_vec(), vectors }));
        } else if is_full {
            return Ok(None);
        }
    }
}

/// Fixed vectors without structure, which differ with `first`.
fn fresh_vectors(size: usize, first: usize, count: usize) -> Mat<f64> {
    Mat::from_fn(size, count, |i, j| (((i + 1) * (i + 7 * (first + j) + 3) + first + j) as f64).sin())
}

/// Takes the part within `space` off the columns, and returns its coordinates.
fn remove(space: MatRef<'_, f64>, columns: &mut Mat<f64>) -> Mat<f64> {
    let along = transposed_product(space, columns.as_ref());
    add_product(columns.as_mut(), space, along.as_ref(), -1.0);
    along
}

/// Orthonormal columns outside `space` that span `columns`. Fresh ones stand in for those that add nothing.
fn orthonormal_block(space: MatRef<'_, f64>, columns: Mat<f64>) -> Result<Mat<f64>> {
    /// Dividing by less than this would magnify the rounding error along the space.
    const WELL_APART: f64 = 1e-2;
    let (size, block) = columns.shape();
    let (span, _) = Orthonormal::from_columns(columns.clone(), WELL_APART)?;
    if span.count() == block {
        return Ok(span.into_matrix());
    }
    let (span, _) = Orthonormal::from_columns(columns, 1e-14)?;
    let mut candidates = faer::concat![[span.columns(), fresh_vectors(size, space.ncols(), block - span.count())]];
    for _ in 0..2 {
        remove(space, &mut candidates);
        let (mut span, _) = Orthonormal::from_columns(candidates, 0.0)?;
        span.complete(block);
        candidates = span.into_matrix();
    }
    Ok(candidates)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_diagonal(values: impl Fn(usize) -> f64, k: usize, block: usize) -> Option<TopPairs> {
        let multiply = |columns: MatRef<'_, f64>| Mat::from_fn(900, block, |i, j| values(i) * columns[(i, j)]);
        top_pairs(900, k, block, &multiply).unwrap()
    }

    #[test]
    fn it_finds_the_axes_of_slow_and_fast_decays_and_of_a_low_rank() {
        let decays: [fn(usize) -> f64; 3] =
            [|i| 5.0 + 1.0 / (1.0 + 0.1 * i as f64), |i| 0.3_f64.powi(i as i32), |i| 9.0 - (i as f64).min(9.0)];
        for (values, block) in decays.into_iter().flat_map(|values| [(values, 2), (values, 4)]) {
            let pairs = of_diagonal(values, 6, block).unwrap_or_else(|| panic!("{} by {block}", values(1)));
            for j in 0..6 {
                assert!((pairs.values[j] - values(j)).abs() < 1e-13);
                assert!((0..900).all(|i| i == j || pairs.vectors[(i, j)].abs() < 1e-9));
            }
        }
    }

    #[test]
    fn a_tie_within_or_at_the_edge_is_left_to_the_full_decomposition() {
        let values = |i: usize| 0.8_f64.powi(if i == 4 { 3 } else { i as i32 });
        assert!(of_diagonal(values, 3, 2).is_some());
        assert!(of_diagonal(values, 4, 2).is_none() && of_diagonal(values, 8, 2).is_none());
        assert!(of_diagonal(|_| 1.0, 3, 2).is_none() && of_diagonal(|_| 0.0, 3, 4).is_none());
    }
}
