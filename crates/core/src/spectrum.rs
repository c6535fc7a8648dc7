//! The singular values and principal axes of any rows: from their factor if they are small, or else from a Gram matrix.

use std::ops::Range;

use faer::{Mat, MatRef};

use crate::axes::{DEPENDENT, is_reversed};
use crate::grams::Rank;
use crate::linalg::{Eigen, Orthonormal, apply, column, into_vector, product, with_scaled_rows};
use crate::parallel::ranges;
use crate::{Dataset, GramOf, PrincipalAxes, Result, numerical_error, with_fixed_signs};

/// The most entries of axes that are made only to settle their signs or their ties.
const MOST_ENTRIES: usize = 1 << 24;

/// Axes whose singular values are below this share of the largest have lost digits of their orthogonality.
const WEAK: f64 = 1e-2;

/// X = U·S·Vᵀ, without the singular values that are rounding error. The signs and ties of U and V are not settled.
#[derive(Debug)]
pub struct Spectrum<'a> {
    rows: &'a Dataset,
    values: Vec<f64>,
    origin: Origin<'a>,
}

#[derive(Debug)]
enum Origin<'a> {
    Factor(&'a PrincipalAxes),
    /// A Gram matrix, whose eigenvectors are U or V.
    Gram(&'a Eigen, GramOf),
}

impl Dataset {
    /// The rank by a Gram matrix, unless these rows go by QR.
    pub(crate) fn rank_by_gram(&self) -> Result<Option<Rank>> {
        if !self.is_large() {
            return Ok(None);
        }
        let rank = self.grams().rank()?;
        Ok((rank.is_sound || !self.load(None).suits_qr()).then_some(rank))
    }

    /// The singular values of X, and what lies along them.
    pub fn spectrum(&self) -> Result<Spectrum<'_>> {
        if self.rank_by_gram()?.is_some() {
            return Spectrum::by_gram(self);
        }
        let axes = self.axes()?;
        Ok(Spectrum { rows: self, values: axes.singular_values().to_vec(), origin: Origin::Factor(axes) })
    }

    /// The first k ≤ d right singular vectors, with ties and signs settled so that they depend only on XᵀX.
    pub fn principal_axes(&self, k: usize) -> Result<Mat<f64>> {
        if self.is_large()
            && k > 0
            && let Some(pairs) = self.grams().top(k)?
        {
            if self.grams().smaller() == GramOf::Columns {
                return Ok(with_fixed_signs(pairs.vectors.clone()));
            }
            let left = with_scaled_rows(pairs.vectors.transpose(), |j| pairs.values[j].sqrt().recip());
            return finished(
                self.transpose_times(left.transpose())?,
                (pairs.values[k - 1] / pairs.values[0]).sqrt(),
                k,
            );
        }
        self.spectrum()?.settled_axes(k)
    }

    /// For each k, the mean squared cosine of the principal angles between the first k columns and the first k axes.
    /// A dependent column counts as a right angle.
    pub fn overlap(&self, basis: MatRef<'_, f64>, ks: &[usize]) -> Result<Vec<f64>> {
        let (span, kept) = Orthonormal::from_columns(basis.to_owned(), DEPENDENT)?;
        let cosines = product(self.principal_axes(basis.ncols())?.transpose(), span.columns());
        let overlap = |k: usize| {
            let rank = kept[..k].iter().filter(|&&kept| kept).count();
            (cosines.submatrix(0, 0, k, rank).squared_norm_l2() / k as f64).min(1.0)
        };
        Ok(ks.iter().map(|&k| overlap(k)).collect())
    }
}

/// Completes axes to k columns and settles their signs. `weakest` is their last singular value over their first.
fn finished(axes: Mat<f64>, weakest: f64, k: usize) -> Result<Mat<f64>> {
    let mut span = if weakest < WEAK { Orthonormal::from_columns(axes, 0.0)?.0 } else { Orthonormal::trusting(axes) };
    span.complete(k);
    Ok(with_fixed_signs(span.into_matrix()))
}

impl<'a> Spectrum<'a> {
    pub(crate) fn by_gram(rows: &'a Dataset) -> Result<Spectrum<'a>> {
        let (grams, mut values) = (rows.grams(), Vec::new());
        let rank = Some(grams.rank()?).filter(|rank| rank.count > 0).ok_or(numerical_error("the singular values"))?;
        let eigen = grams.eigen()?;
        for tie in eigen.values[..rank.count].chunk_by(|larger, smaller| larger - smaller <= rank.rounding) {
            values.resize(values.len() + tie.len(), (tie.iter().sum::<f64>() / tie.len() as f64).sqrt());
        }
        Ok(Spectrum { rows, values, origin: Origin::Gram(eigen, grams.smaller()) })
    }

    /// The singular values, descending. Those that tie are exactly equal.
    pub fn singular_values(&self) -> &[f64] {
        &self.values
    }

    /// Uᵀy, for the labels of `train`, which has the same inputs.
    pub fn labels(&self, train: &Dataset) -> Result<Vec<f64>> {
        let (eigen, of) = match self.origin {
            Origin::Factor(axes) => return Ok(axes.labels_along(train.label_coordinates()?)),
            Origin::Gram(eigen, of) => (eigen, of),
        };
        let vector = if of == GramOf::Rows { train.labels()? } else { train.cross_moment()? };
        let along = into_vector(eigen.coordinates(column(vector).to_owned()));
        Ok(along.iter().zip(&self.values).map(|(z, value)| if of == GramOf::Rows { *z } else { z / value }).collect())
    }

    /// Combinations of the first columns of V, one for each row of `coefficients`.
    pub fn directions(&self, coefficients: MatRef<'_, f64>) -> Result<Mat<f64>> {
        match self.origin {
            Origin::Factor(axes) => Ok(product(axes.columns().subcols(0, coefficients.nrows()), coefficients)),
            Origin::Gram(eigen, GramOf::Columns) => Ok(eigen.times(coefficients)),
            Origin::Gram(eigen, GramOf::Rows) => {
                self.rows.transpose_times(self.left_over_values(eigen, coefficients).as_ref())
            }
        }
    }

    /// V.
    pub(crate) fn right_vectors(&self) -> Result<Mat<f64>> {
        match self.origin {
            Origin::Factor(axes) => Ok(axes.columns().to_owned()),
            Origin::Gram(..) => self.directions(Mat::identity(self.values.len(), self.values.len()).as_ref()),
        }
    }

    /// U, for rows that are no more than their features.
    pub(crate) fn left_vectors(&self) -> Mat<f64> {
        match self.origin {
            Origin::Factor(axes) => axes.left.clone(),
            Origin::Gram(eigen, _) => eigen.times(Mat::identity(self.values.len(), self.values.len()).as_ref()),
        }
    }

    /// U·S⁻¹ times `coefficients`.
    fn left_over_values(&self, eigen: &Eigen, coefficients: MatRef<'_, f64>) -> Mat<f64> {
        eigen.times(with_scaled_rows(coefficients, |i| self.values[i].recip()).as_ref())
    }

    fn settled_axes(&self, k: usize) -> Result<Mat<f64>> {
        if let Origin::Factor(axes) = self.origin {
            return Ok(axes.top(k));
        }
        let known = k.min(self.values.len());
        let axes = self.directions(self.settled_ties(known)?.as_ref())?;
        finished(axes, self.values[known.saturating_sub(1)] / self.values[0], k)
    }

    /// As [`labels`](Self::labels), but along the axes as [`Dataset::principal_axes`] settles them.
    pub fn settled_labels(&self, train: &Dataset) -> Result<Vec<f64>> {
        if let Origin::Factor(_) = self.origin {
            return self.labels(train);
        }
        let coefficients = self.settled_ties(self.values.len())?;
        let mut labels = apply(coefficients.transpose(), &self.labels(train)?);
        for some in ranges(0..labels.len(), MOST_ENTRIES / self.rows.width()) {
            let axes = self.directions(coefficients.get(.., some.clone()))?;
            for (j, label) in labels[some].iter_mut().enumerate() {
                *label *= if is_reversed(axes.col_as_slice(j)) { -1.0 } else { 1.0 };
            }
        }
        Ok(labels)
    }

    /// The coefficients that give the first k axes. Within a tie they project e₁, e₂, … onto its span, and
    /// orthonormalise them.
    fn settled_ties(&self, k: usize) -> Result<Mat<f64>> {
        let mut coefficients = Mat::zeros(0, k);
        for tie in self.values.chunk_by(|a, b| a == b) {
            let (first, wanted) = (coefficients.nrows(), tie.len().min(k.saturating_sub(coefficients.nrows())));
            if wanted == 0 {
                break;
            }
            let rotation =
                if tie.len() > 1 { self.settle(first..first + tie.len(), wanted)? } else { faer::mat![[1.0]] };
            coefficients.reserve(self.values.len(), k);
            coefficients.resize_with(first + tie.len(), k, |_, _| 0.0);
            coefficients.submatrix_mut(first, first, tie.len(), rotation.ncols()).copy_from(rotation);
        }
        Ok(coefficients)
    }

    fn settle(&self, tie: Range<usize>, wanted: usize) -> Result<Mat<f64>> {
        let coefficients = Mat::from_fn(tie.end, tie.len(), |i, j| f64::from(i == tie.start + j));
        let mut rotation = Orthonormal::new(tie.len());
        let mut take = |images: Mat<f64>| {
            rotation.add_axes(wanted, images.row_iter().map(|row| row.iter().copied().collect()));
            rotation.count() == wanted
        };
        match self.origin {
            // The span of a large tie cannot be held, but its first rows settle it.
            Origin::Gram(eigen, GramOf::Rows) if tie.len() * self.rows.width() > MOST_ENTRIES => {
                let (left, mut buffer) = (self.left_over_values(eigen, coefficients.as_ref()), Vec::new());
                for features in ranges(0..self.rows.width(), 256) {
                    let tile = self.rows.products().tile(0..self.rows.count(), features, &mut buffer)?;
                    if take(product(tile.transpose(), left.as_ref())) {
                        break;
                    }
                }
            }
            _ => drop(take(self.directions(coefficients.as_ref())?)),
        }
        Ok(rotation.into_matrix())
    }
}
