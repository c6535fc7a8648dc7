//! Principal axes, with ties and signs settled so that they depend only on XᵀX.

use faer::{Mat, MatRef};

use crate::Result;
use crate::linalg::{Orthonormal, Svd, product, thin_svd};

/// Entries this close in size, relatively, count as equally large when a column's sign is chosen.
const SIGN_TIE: f64 = 1e-6;

/// Columns with less than this share outside the earlier ones add nothing to a subspace.
const DEPENDENT: f64 = 1e-12;

/// The nonzero singular values of X and their right singular vectors.
#[derive(Debug)]
pub struct PrincipalAxes {
    values: Vec<f64>,
    axes: Mat<f64>,
    /// The left singular vectors of the factor. Within a tie they span the right space but do not pair with `axes`.
    pub(crate) left: Mat<f64>,
}

impl PrincipalAxes {
    /// From a factor of a matrix of `rows` rows.
    pub(crate) fn new(factor: MatRef<'_, f64>, rows: usize) -> Result<Self> {
        let Svd { u: mut left, mut values, v: mut axes } = thin_svd(factor)?;
        let rounding = 4.0 * f64::EPSILON * rows.max(factor.ncols()).max(16) as f64 * values[0];
        let rank = values.iter().take_while(|&&value| value > rounding).count();
        values.truncate(rank);
        axes.truncate(axes.nrows(), rank);
        left.truncate(left.nrows(), rank);
        let mut first = 0;
        for tie in values.chunk_by_mut(|larger, smaller| larger - smaller <= rounding) {
            if tie.len() > 1 {
                tie.fill(tie.iter().sum::<f64>() / tie.len() as f64);
                let settled = settle_tie(axes.subcols(first, tie.len()));
                axes.as_mut().subcols_mut(first, tie.len()).copy_from(settled);
            }
            first += tie.len();
        }
        (0..rank).for_each(|j| settle_sign(axes.col_as_slice_mut(j)));
        Ok(PrincipalAxes { values, axes, left })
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
        let mut axes = basis.into_matrix();
        (known..axes.ncols()).for_each(|j| settle_sign(axes.col_as_slice_mut(j)));
        axes
    }

    /// For each k, the mean squared cosine of the principal angles between the first k columns and the first k axes.
    /// A dependent column counts as a right angle.
    pub fn overlap(&self, basis: MatRef<'_, f64>, ks: &[usize]) -> Result<Vec<f64>> {
        let (span, kept) = Orthonormal::from_columns(basis, DEPENDENT)?;
        let cosines = product(self.top(basis.ncols()).transpose(), span.columns());
        let overlap = |k: usize| {
            let rank = kept[..k].iter().filter(|&&kept| kept).count();
            (cosines.submatrix(0, 0, k, rank).squared_norm_l2() / k as f64).min(1.0)
        };
        Ok(ks.iter().map(|&k| overlap(k)).collect())
    }
}

/// Projects e₁, e₂, … onto the span and orthonormalises them in order. Row i holds the coordinates of eᵢ's image.
fn settle_tie(span: MatRef<'_, f64>) -> Mat<f64> {
    let mut coordinates = Orthonormal::new(span.ncols());
    coordinates.add_axes(span.ncols(), span.row_iter().map(|row| row.iter().copied().collect()));
    product(span, coordinates.columns())
}

/// Makes the largest entry positive. The first of equally large ones decides, so that rounding cannot.
fn settle_sign(axis: &mut [f64]) {
    let largest = axis.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
    if axis.iter().find(|entry| entry.abs() >= largest * (1.0 - SIGN_TIE)).is_some_and(|&entry| entry < 0.0) {
        axis.iter_mut().for_each(|entry| *entry = -*entry);
    }
}
