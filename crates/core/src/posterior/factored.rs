//! The posterior by QR.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};

use super::variances_of;
use crate::linalg::{
    Qr, add_product, apply, column, divide_left, divide_right, householder_qr, product, ridge_qr, scaled,
    scaled_product,
};
use crate::{Dataset, Result, Sds};

/// The posterior precision as RᵀR. A wide problem works in the span W of its rows, and so builds no d×d matrix.
#[derive(Debug)]
pub(crate) struct Factored {
    sds: Sds,
    /// An orthonormal basis of the rows, W, d×q, unless the whole space is used.
    span: Option<Mat<f64>>,
    /// The root of the posterior precision, R, q×q.
    root: Mat<f64>,
    /// The training rows' part of the Q that goes with R.
    rotation: Mat<f64>,
}

impl Factored {
    /// Factorises the posterior. `others` are any rows beside the training rows that will be whitened.
    pub fn new(train: &Dataset, others: Option<&Dataset>, sds: Sds) -> Result<Factored> {
        // The other rows are factorised first, since another thread may be compressing the training rows meanwhile.
        let others = others.map(Dataset::factor).transpose()?;
        let (factor, width) = (train.factor()?, train.width());
        let others = others.unwrap_or(factor.subrows(0, 0));
        let (factor_rows, rows) = (factor.nrows(), factor.nrows() + others.nrows());
        let (span, reduced) = if width > rows {
            let mut columns = Mat::zeros(width, rows);
            columns.as_mut().subcols_mut(0, factor_rows).copy_from(factor.transpose());
            columns.as_mut().subcols_mut(factor_rows, rows - factor_rows).copy_from(others.transpose());
            let Qr { q, r } = householder_qr(columns)?;
            (Some(q), scaled(r.subcols(0, factor_rows).transpose(), sds.noise().recip()))
        } else {
            (None, scaled(factor, sds.noise().recip()))
        };
        let Qr { q: rotation, r: root } = ridge_qr(reduced, sds.prior().recip())?;
        Ok(Factored { sds, span, root, rotation })
    }

    /// The rows times R⁻¹, after taking their part within the span.
    pub fn whiten(&self, rows: MatRef<'_, f64>, scale: f64) -> Mat<f64> {
        let mut whitened = match &self.span {
            Some(span) => scaled_product(rows, span.as_ref(), scale),
            None => scaled(rows, scale),
        };
        divide_right(whitened.as_mut(), self.root.as_ref());
        whitened
    }

    /// Maps whitened columns back to weights: R⁻¹ times them, as d-vectors.
    pub fn unwhiten(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        let mut weights = columns.to_owned();
        divide_left(self.root.as_ref(), weights.as_mut());
        match &self.span {
            Some(span) => product(span.as_ref(), weights.as_ref()),
            None => weights,
        }
    }

    /// The linear map from Qᵀy to σ·u, where u = Rμ.
    pub fn label_map(&self) -> MatRef<'_, f64> {
        self.rotation.transpose()
    }

    /// u = Rμ.
    pub fn whitened_mean(&self, train: &Dataset) -> Result<Vec<f64>> {
        let mut mean = apply(self.label_map(), train.label_coordinates()?);
        mean.iter_mut().for_each(|entry| *entry /= self.sds.noise());
        Ok(mean)
    }

    /// The posterior mean μ, for the labels of `train`.
    pub fn mean(&self, train: &Dataset) -> Result<Vec<f64>> {
        Ok(self.unwhiten(column(&self.whitened_mean(train)?)).col_as_slice(0).to_vec())
    }

    /// Each row's predictive variance over σ².
    pub fn variances(&self, rows: &Dataset) -> Result<Vec<f64>> {
        let mut variances = Vec::with_capacity(rows.count());
        rows.for_each_block(&mut |rows, _| {
            variances.extend(variances_of(self.whiten(rows, self.sds.noise().recip()).as_ref()));
            ControlFlow::Continue(())
        })?;
        Ok(variances)
    }

    /// As [`variances`](Self::variances), for rows that may reach outside the span, where they have the prior's
    /// variance.
    pub fn variances_anywhere(&self, rows: &Dataset) -> Result<Vec<f64>> {
        let (mut variances, ratio) = (self.variances(rows)?, self.sds.prior() / self.sds.noise());
        let (Some(span), mut each) = (&self.span, variances.iter_mut()) else { return Ok(variances) };
        rows.for_each_block(&mut |rows, _| {
            let outside = outside(span.as_ref(), rows.transpose());
            outside.col_iter().zip(&mut each).for_each(|(row, variance)| *variance += (ratio * row.norm_l2()).powi(2));
            ControlFlow::Continue(())
        })?;
        Ok(variances)
    }

    /// Each row's predictive mean, for the labels of `train`.
    pub fn means(&self, train: &Dataset, rows: &Dataset) -> Result<Vec<f64>> {
        let (weights, mut means) = (self.mean(train)?, Vec::with_capacity(rows.count()));
        rows.for_each_block(&mut |rows, _| {
            means.extend(apply(rows, &weights));
            ControlFlow::Continue(())
        })?;
        Ok(means)
    }

    /// The posterior covariance times d-vectors. Directions outside the span keep their prior variance.
    pub fn covariance_times(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        let mut out = self.unwhiten(self.whiten(columns.transpose(), 1.0).transpose());
        if let Some(span) = &self.span {
            out += scaled(outside(span.as_ref(), columns).as_ref(), self.sds.prior().powi(2));
        }
        out
    }
}

/// The part of each column that is orthogonal to an orthonormal `span`.
fn outside(span: MatRef<'_, f64>, columns: MatRef<'_, f64>) -> Mat<f64> {
    let mut outside = columns.to_owned();
    add_product(outside.as_mut(), span, product(span.transpose(), columns).as_ref(), -1.0);
    outside
}
