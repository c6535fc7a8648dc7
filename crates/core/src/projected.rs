//! Steps 4 to 6: the projected model and its divergences from the full one.
//!
//! Every factor is triangular, so its first k columns belong to the basis's first k columns, and running sums give a
//! whole curve over k. Each `ks` here is ascending, from 1 to the number of columns.

use faer::{Mat, MatRef};

use crate::divergence::{half_difference, half_squares, share_kept};
use crate::images::Images;
use crate::linalg::{
    Cholesky, Qr, add_product, apply, column, column_mut, divide_left, divide_right, householder_qr, is_finite,
    product, ridge_qr, scaled, scaled_product, stack,
};
use crate::{Dataset, Error, FullMean, FullPredictive, Result, Sds, numerical_error};

/// The posterior in a subspace, apart from the labels.
#[derive(Debug)]
pub struct ProjectedPosterior {
    noise: f64,
    /// The root of the posterior precision in the subspace, R_E, k×k.
    root: Mat<f64>,
    /// Takes the labels to σ·w: the training rows' part of Q_E, or P·R_E⁻¹/σ if it takes their moment.
    rotation: Mat<f64>,
    /// Whether the labels come as Xᵀy, rather than as Qᵀy.
    takes_moment: bool,
}

impl ProjectedPosterior {
    /// The posterior in the span of `basis`. The basis is used as given, so its scale matters.
    pub fn new(train: &Dataset, basis: MatRef<'_, f64>, sds: Sds) -> Result<Self> {
        Self::of(train, &Images::new(basis, None), sds)
    }

    pub(crate) fn of(train: &Dataset, images: &Images<'_>, sds: Sds) -> Result<Self> {
        let (basis, scale) = (images.basis, sds.noise().recip());
        let ((rows, k), d) = (basis.shape(), train.width());
        if rows != d || !(1..=d).contains(&k) {
            return Err(Error::data(format!("the basis is {rows}×{k}, but needs {d} rows and 1 to {d} columns")));
        }
        let image = (train.is_large() && train.is_wide()).then(|| images.of(train, scale)).transpose()?;
        // A finite image spares a pass over a large basis.
        if !image.as_ref().is_some_and(|image| is_finite(image.as_ref())) && !is_finite(basis) {
            return Err(Error::data("the basis holds an infinite or NaN value"));
        }
        let projected = if let Some(image) = image {
            image
        } else if let Some(posterior) = Self::by_gram(train, basis, sds)? {
            return Ok(posterior);
        } else {
            scaled_product(train.factor()?, basis, scale)
        };
        Self::of_image(projected, sds)
    }

    /// The posterior from an `image`: the training rows, or their factor, times the basis and over σ.
    pub(crate) fn of_image(image: Mat<f64>, sds: Sds) -> Result<Self> {
        let Qr { q: rotation, r: root } = ridge_qr(image, sds.prior().recip())?;
        Ok(ProjectedPosterior { noise: sds.noise(), root, rotation, takes_moment: false })
    }

    /// The posterior from PᵀXᵀXP. `None` if the rows go by QR.
    fn by_gram(train: &Dataset, basis: MatRef<'_, f64>, sds: Sds) -> Result<Option<Self>> {
        if !train.is_large() {
            return Ok(None);
        }
        let longest = basis.col_iter().map(|column| column.norm_l2()).fold(0.0, f64::max);
        let error = f64::EPSILON * (longest * sds.prior() / sds.noise()).powi(2) * train.grams().norm()?;
        if !train.load(None).accepts(error)? {
            return Ok(None);
        }
        let mut rotation = scaled(basis, sds.noise().recip());
        let precision = product(rotation.transpose(), train.gram_times(rotation.as_ref())?.as_ref());
        let factor = Cholesky::new(precision, sds.prior().powi(-2)).ok_or_else(|| numerical_error("the posterior"))?;
        let root = Mat::from_fn(basis.ncols(), basis.ncols(), |i, j| if i <= j { factor.lower()[(j, i)] } else { 0.0 });
        divide_right(rotation.as_mut(), root.as_ref());
        Ok(Some(ProjectedPosterior { noise: sds.noise(), root, rotation, takes_moment: true }))
    }

    /// Rows·P times R_E⁻¹. Forming P·R_E⁻¹ first would save work, but loses the mean of data with a large offset.
    pub(crate) fn whiten(&self, mut images: Mat<f64>) -> Mat<f64> {
        divide_right(images.as_mut(), self.root.as_ref());
        images
    }

    /// w: the posterior mean in whitened coordinates, for the labels of `train`.
    pub(crate) fn whitened_mean(&self, train: &Dataset) -> Result<Vec<f64>> {
        Ok(self.whitened(if self.takes_moment { train.cross_moment()? } else { train.label_coordinates()? }))
    }

    /// The posterior mean in whitened coordinates, for labels in the coordinates of the image that the posterior was
    /// made from.
    pub(crate) fn whitened(&self, labels: &[f64]) -> Vec<f64> {
        apply(self.rotation.transpose(), labels).iter().map(|entry| entry / self.noise).collect()
    }

    /// The posterior mean in the basis's coordinates, for the labels of `train`.
    pub fn mean(&self, train: &Dataset) -> Result<Vec<f64>> {
        let mut mean = self.whitened_mean(train)?;
        divide_left(self.root.as_ref(), column_mut(&mut mean));
        Ok(mean)
    }

    /// S = R_E⁻¹, k×k. In the basis's coordinates the posterior covariance is S·Sᵀ.
    pub fn covariance_root(&self) -> Mat<f64> {
        let mut inverse = Mat::identity(self.root.nrows(), self.root.ncols());
        divide_left(self.root.as_ref(), inverse.as_mut());
        inverse
    }
}

/// The projected model's predictive, in the full one's eigenvectors and apart from the labels.
#[derive(Debug)]
pub struct ProjectedPredictive {
    ks: Vec<usize>,
    /// The root of the predictive covariance beyond the noise, F, with a row for each mode and k columns.
    factor: Mat<f64>,
    kl_cov: Vec<f64>,
}

impl ProjectedPredictive {
    /// The predictive of the basis's first k columns, at each k in `ks`.
    pub(crate) fn new(
        full: &FullPredictive,
        posterior: &ProjectedPosterior,
        images: &Images<'_>,
        ks: &[usize],
    ) -> Result<Self> {
        let factor = posterior.whiten(full.along_modes(images)?);
        let root = ridge_qr(factor.clone(), 1.0)?.r;
        let (mut gains, mut log_det, mut spread) = (2.0 * full.floor(0), 0.0, 0.0);
        let mut kl_cov = Vec::with_capacity(ks.len());
        for (k, columns) in new_columns(ks) {
            for j in columns {
                gains += full.weighted_squares(factor.col_as_slice(j));
                log_det += 2.0 * root[(j, j)].abs().ln();
                spread += factor.col(j).squared_norm_l2();
            }
            kl_cov.push(half_difference("kl_cov", gains, log_det, k, spread)?);
        }
        Ok(ProjectedPredictive { ks: ks.to_vec(), factor, kl_cov })
    }

    /// `kl_cov` at each k.
    pub(crate) fn kl_cov(&self) -> &[f64] {
        &self.kl_cov
    }

    /// `variance_kept` at each k.
    pub(crate) fn variance_kept(&self, full: &FullPredictive) -> Vec<f64> {
        let whole = full.variances().iter().sum();
        self.ks.iter().map(|&k| share_kept(self.factor.subcols(0, k).squared_norm_l2(), whole)).collect()
    }

    /// `kl_mean` at each k, given the full mean and the projected w.
    pub(crate) fn kl_mean(&self, full: &FullPredictive, mean: &FullMean, whitened: &[f64]) -> Result<Vec<f64>> {
        let size = full.weighted_squares(&mean.predicted);
        let mut gap = mean.predicted.clone();
        let at_k = |(_, columns): (usize, std::ops::Range<usize>)| {
            columns.for_each(|j| self.close_gap(&mut gap, j, whitened[j]));
            half_squares("kl_mean", full.weighted_squares(&gap), size)
        };
        new_columns(&self.ks).map(at_k).collect()
    }

    /// Takes column j's share off e = Tμ − Fw.
    fn close_gap(&self, gap: &mut [f64], j: usize, weight: f64) {
        gap.iter_mut().zip(self.factor.col_as_slice(j)).for_each(|(gap, entry)| *gap -= entry * weight);
    }

    /// KL(full ‖ projected) at each k. `means` are as for [`kl_mean`](Self::kl_mean), or `None` if both models share one.
    pub(crate) fn kl_reverse(&self, full: &FullPredictive, means: Option<(&FullMean, &[f64])>) -> Result<Vec<f64>> {
        let (modes, columns) = self.factor.shape();
        let Qr { q, r } = householder_qr(stack(self.factor.as_ref(), Mat::identity(columns, columns).as_ref()))?;
        // N's columns are formed outright, since 1 − ‖row of Q‖² loses every digit when h is large.
        let mut complement = Mat::<f64>::identity(modes + columns, modes);
        let mut gap = means.map_or(vec![0.0; modes], |(mean, _)| mean.predicted.clone());
        let size = full.weighted_squares(&gap);
        let losses: f64 = full.variances().iter().map(|h| 1.0 + h.ln_1p()).sum();
        let (mut log_det, spread) = (0.0, self.factor.squared_norm_l2() + full.variances()[0]);
        let mut curve = Vec::with_capacity(self.ks.len());
        for (k, added) in new_columns(&self.ks) {
            let new = q.subcols(added.start, added.len());
            add_product(complement.as_mut(), new, new.subrows(0, modes).transpose(), -1.0);
            for j in added {
                log_det += 2.0 * r[(j, j)].abs().ln();
                if let Some((_, whitened)) = means {
                    self.close_gap(&mut gap, j, whitened[j]);
                }
            }
            let norms = complement.col_iter().map(|column| column.squared_norm_l2());
            let trace: f64 = norms.zip(full.variances()).map(|(norm, h)| (1.0 + h) * norm).sum();
            let squares = product(complement.as_ref(), column(&gap)).squared_norm_l2();
            let covariance = half_difference("kl_reverse", trace + log_det, losses, k, spread)?;
            curve.push(covariance + half_squares("kl_reverse", squares, size)?);
        }
        Ok(curve)
    }
}

/// Each k, with the columns that it adds to the k before it.
pub(crate) fn new_columns(ks: &[usize]) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> + '_ {
    ks.iter().scan(0, |done, &k| Some((k, std::mem::replace(done, k)..k)))
}
