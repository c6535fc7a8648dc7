//! The singular vectors of the training inputs, for projections that combine many of them.

use faer::{Mat, MatRef};

use crate::{Error, Result, View};

/// X = U·S·Vᵀ, without the singular values that are rounding error.
///
/// On a wide problem V is as large as X, and this never forms it. The signs of its columns, and their directions within
/// a tie, match U's but are otherwise arbitrary. [`View::principal_axes`] settles them.
#[derive(Debug)]
pub struct Spectrum<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) inner: subspan_core::Spectrum<'a>,
}

impl Spectrum<'_> {
    /// The diagonal of S, descending. Ties are exactly equal.
    pub fn singular_values(&self) -> &[f64] {
        self.inner.singular_values()
    }

    /// Uᵀy: the labels along each singular value. Needs `reads_labels`.
    pub fn labels(&self) -> Result<Vec<f64>> {
        self.inner.labels(self.view.labelled()?).map_err(Error::problem)
    }

    /// V times `weights`, which has a row for each singular value.
    pub fn directions(&self, weights: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.view.check_rows(weights, self.singular_values().len())?;
        self.inner.directions(weights).map_err(Error::problem)
    }
}
