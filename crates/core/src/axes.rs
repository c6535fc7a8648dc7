//! Principal axes, with ties and signs settled so that they depend only on XᵀX.

use faer::perm::swap_cols_idx;
use faer::{Mat, MatRef};

use crate::Result;
use crate::linalg::{CONDITION_LIMIT, Orthonormal, Svd, add_product, apply, column, negate, norm, product, thin_svd};

/// Entries this close in size, relatively, count as equally large when a column's sign is chosen.
const SIGN_TIE: f64 = 1e-6;

/// Columns with less than this share outside the earlier ones add nothing to a subspace.
pub(crate) const DEPENDENT: f64 = 1e-12;

/// Singular values below this share of the largest have lost six digits, and are computed again without it.
const FAR_BELOW: f64 = 1e-6;

/// Those below this share are under the rounding error of any value that is kept.
const NOTHING_LEFT: f64 = 256.0 * f64::EPSILON * f64::EPSILON;

/// The nonzero singular values of X and their singular vectors.
#[derive(Debug)]
pub struct PrincipalAxes {
    values: Vec<f64>,
    axes: Mat<f64>,
    /// The left singular vectors of the factor.
    pub(crate) left: Mat<f64>,
}

/// An SVD in which a feature in huge units does not drown the others' singular values. Each value comes with the
/// largest that it was computed beside, which sets its rounding error.
fn graded_svd(factor: MatRef<'_, f64>) -> Result<(Svd, Vec<f64>)> {
    let mut svd = thin_svd(factor)?;
    let (count, mut scales) = (svd.values.len(), Vec::new());
    loop {
        let top = svd.values[scales.len()];
        // Where features are all zero, the deflation leaves only its own rounding error, which lies along the axes that
        // are known. Those would be taken off twice in the next round, and come back as large as data.
        let least = if top > NOTHING_LEFT * svd.values[0] { FAR_BELOW * top } else { 0.0 };
        let done = scales.len() + svd.values[scales.len()..].iter().take_while(|&&value| value >= least).count();
        scales.resize(done, top);
        if done == count {
            return Ok((svd, scales));
        }
        let (left, large) = (svd.u.subcols(done, count - done), svd.v.subcols(0, done));
        let mut rest = product(left.transpose(), factor);
        for _ in 0..2 {
            let along = product(rest.as_ref(), large);
            add_product(rest.as_mut(), along.as_ref(), large.transpose(), -1.0);
        }
        let small = thin_svd(rest.as_ref())?;
        let left = product(left, small.u.as_ref());
        svd.u.as_mut().subcols_mut(done, count - done).copy_from(left);
        svd.v.as_mut().subcols_mut(done, count - done).copy_from(small.v);
        svd.values[done..].copy_from_slice(&small.values);
    }
}

impl PrincipalAxes {
    /// The axes of a factor that has no more rows than columns.
    pub(crate) fn new(factor: MatRef<'_, f64>) -> Result<Self> {
        let (Svd { u: mut left, values, v: mut axes }, scales) = graded_svd(factor)?;
        let (precision, largest) = (8.0 * (factor.ncols().max(16) as f64).sqrt() * f64::EPSILON, values[0]);
        let lengths: Vec<f64> = factor.col_iter().map(|feature| feature.norm_l2()).collect();
        // The singular values that are above their rounding error, each with that error.
        let mut known: Vec<(f64, f64)> = Vec::new();
        for (j, (value, scale)) in values.into_iter().zip(scales).enumerate() {
            // Each feature was rounded in its own units, and counts as far as the axis uses it.
            let used: Vec<f64> =
                axes.col_as_slice(j).iter().zip(&lengths).map(|(entry, length)| entry * length).collect();
            let error = precision * (scale + norm(&used) + precision * largest);
            if value > error {
                if known.len() < j {
                    swap_cols_idx(axes.as_mut(), known.len(), j);
                    swap_cols_idx(left.as_mut(), known.len(), j);
                }
                // A Gram matrix squares the ratio to the largest value, as far as it is trusted.
                known.push((
                    value,
                    error + 16.0 * f64::EPSILON * value * (largest / value).powi(2).min(CONDITION_LIMIT),
                ));
            }
        }
        axes.truncate(axes.nrows(), known.len());
        left.truncate(left.nrows(), known.len());
        let mut values = Vec::new();
        for tie in known.chunk_by(|(larger, first), (smaller, second)| larger - smaller <= first.max(*second)) {
            let (first, count) = (values.len(), tie.len());
            values.resize(first + count, tie.iter().map(|(value, _)| value).sum::<f64>() / count as f64);
            if count > 1 {
                let rotation = settle_tie(axes.subcols(first, count));
                for vectors in [&mut axes, &mut left] {
                    let settled = product(vectors.subcols(first, count), rotation.columns());
                    vectors.as_mut().subcols_mut(first, count).copy_from(settled);
                }
            }
        }
        for j in 0..values.len() {
            if is_reversed(axes.col_as_slice(j)) {
                [&mut axes, &mut left].into_iter().for_each(|vectors| negate(vectors.col_as_slice_mut(j)));
            }
        }
        Ok(PrincipalAxes { values, axes, left })
    }

    /// Uᵀy: the labels along each singular value's left vector, from their [coordinates](crate::Dataset::label_coordinates).
    pub(crate) fn labels_along(&self, coordinates: &[f64]) -> Vec<f64> {
        apply(self.left.transpose(), coordinates)
    }

    /// The singular values above rounding error, descending. Those that tie are exactly equal.
    pub fn singular_values(&self) -> &[f64] {
        &self.values
    }

    /// The first k ≤ d axes, as columns. Past the rank they come from the null space, which is one tie.
    pub fn top(&self, k: usize) -> Mat<f64> {
        let known = k.min(self.values.len());
        let mut basis = Orthonormal::trusting(self.axes.subcols(0, known).to_owned());
        basis.complete(k);
        with_fixed_signs(basis.into_matrix())
    }

    pub(crate) fn columns(&self) -> MatRef<'_, f64> {
        self.axes.as_ref()
    }
}

/// The rotation that projects e₁, e₂, … onto the span and orthonormalises them in order. Row i of the span holds the
/// coordinates of eᵢ's image.
fn settle_tie(span: MatRef<'_, f64>) -> Orthonormal {
    let mut coordinates = Orthonormal::new(span.ncols());
    coordinates.add_axes(span.ncols(), span.row_iter().map(|row| row.iter().copied().collect()));
    coordinates
}

/// The columns, each with its largest entry positive.
pub fn with_fixed_signs(mut columns: Mat<f64>) -> Mat<f64> {
    for j in 0..columns.ncols() {
        if is_reversed(columns.col_as_slice(j)) {
            negate(columns.col_as_slice_mut(j));
        }
    }
    columns
}

/// Whether the largest entry is negative. The first of equally large ones decides, so that rounding cannot.
pub(crate) fn is_reversed(axis: &[f64]) -> bool {
    let largest = column(axis).norm_max();
    axis.iter().find(|entry| entry.abs() >= largest * (1.0 - SIGN_TIE)).is_some_and(|&entry| entry < 0.0)
}
