//! Predictions and scores that go back to the test rows, one block at a time.

use std::f64::consts::TAU;

use faer::{Mat, MatRef};

use crate::divergence::{half_squares, mean_divergence};
use crate::images::Images;
use crate::linalg::{add_product, apply, column, into_vector, product};
use crate::projected::new_columns;
use crate::{Dataset, Lazy, Posterior, Products, ProjectedPosterior, Result, Scores, beyond_floats};

/// The standard normal's 97.5% quantile.
const Z_95: f64 = 1.959_963_984_540_054;

/// The predictive mean and sd (noise included) of each row, for weights ~ N(`weights`, `spread`·`spread`ᵀ).
pub fn predict(rows: MatRef<'_, f64>, weights: &[f64], spread: MatRef<'_, f64>, noise_sd: f64) -> (Vec<f64>, Vec<f64>) {
    let sds = product(spread.transpose(), rows.transpose());
    (apply(rows, weights), sds.col_iter().map(|sd| sd.norm_l2().hypot(noise_sd)).collect())
}

/// As [`predict`], for rows that are known by their products.
pub fn predict_by_products(
    rows: &dyn Products,
    weights: &[f64],
    spread: MatRef<'_, f64>,
    noise_sd: f64,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let all = 0..rows.shape().0;
    let (means, sds) = (rows.times(all.clone(), column(weights))?, rows.times(all, spread)?);
    Ok((into_vector(means), sds.row_iter().map(|sd| sd.norm_l2().hypot(noise_sd)).collect()))
}

/// Scores against the test labels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeldOut {
    /// Root mean squared error.
    pub rmse: f64,
    /// Mean negative log density a row.
    pub nll: f64,
    /// The share of labels within their 95% intervals.
    pub coverage: f64,
    /// The number of rows.
    pub count: usize,
    /// The mean fourth power of the errors, over the square of their mean square.
    pub kurtosis: f64,
    /// The noise sd at which the errors would be as large as the model expects.
    pub fitting_sd: f64,
}

impl HeldOut {
    /// Of the rows of all the `parts` together. There must be one at least.
    pub fn pooled(parts: &[HeldOut]) -> HeldOut {
        let count: usize = parts.iter().map(|part| part.count).sum();
        let mean = |value: &dyn Fn(&HeldOut) -> f64| {
            parts.iter().map(|part| part.count as f64 * value(part)).sum::<f64>() / count as f64
        };
        let root_mean_square = |value: fn(&HeldOut) -> f64| {
            let unit = parts.iter().map(value).fold(f64::MIN_POSITIVE, f64::max);
            unit * mean(&|part| (value(part) / unit).powi(2)).sqrt()
        };
        let rmse = root_mean_square(|part| part.rmse);
        HeldOut {
            rmse,
            nll: mean(&|part| part.nll),
            coverage: mean(&|part| part.coverage),
            count,
            kurtosis: if rmse > 0.0 { mean(&|part| part.kurtosis * (part.rmse / rmse).powi(4)) } else { 1.0 },
            fitting_sd: root_mean_square(|part| part.fitting_sd),
        }
    }

    /// The standard error of the mean squared error, as a share of it: the sd of the squared errors over √n.
    pub fn relative_error(&self) -> f64 {
        ((self.kurtosis - 1.0).max(0.0) / (self.count.max(2) - 1) as f64).sqrt()
    }
}

/// The scores of labelled `rows`, for weights ~ N(`weights`, `spread`·`spread`ᵀ) and every sd times `widening`.
pub fn held_out(
    rows: &Dataset,
    weights: &[f64],
    spread: MatRef<'_, f64>,
    noise_sd: f64,
    widening: f64,
) -> Result<HeldOut> {
    let (both, mut sums) = (faer::concat![[column(weights), spread]], Sums::default());
    Images::new(both.as_ref(), None).for_each_block(rows, noise_sd.recip(), &mut |image, labels| {
        for (row, label) in image.row_iter().zip(labels) {
            let variance = 1.0 + row.get(1..).squared_norm_l2();
            sums.log_variance += variance.ln();
            sums.add_error((label / noise_sd - row[0]) / widening, variance);
        }
    })?;
    sums.held_out(rows.count(), noise_sd * widening)
}

/// Sums over rows, in units of σ.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    divergence: f64,
    log_variance: f64,
    squared_error: f64,
    fourth_power: f64,
    standardised_error: f64,
    covered: f64,
}

impl Sums {
    fn add_error(&mut self, error: f64, variance: f64) {
        let standardised = error * error / variance;
        self.squared_error += error * error;
        self.fourth_power += (error * error).powi(2);
        self.standardised_error += standardised;
        self.covered += f64::from(standardised <= Z_95 * Z_95);
    }

    /// Of a row of `test`, in its label's own units if it was divided by a noise sd of its own.
    fn add_row(&mut self, test: &Dataset, row: usize, error: f64, variance: f64) {
        match test.examples().and_then(|examples| examples.noise_sds.get(row)) {
            Some(sd) => {
                self.log_variance += 2.0 * sd.ln();
                self.add_error(error * sd, variance * sd * sd);
            }
            None => self.add_error(error, variance),
        }
    }

    fn held_out(&self, rows: usize, noise: f64) -> Result<HeldOut> {
        let count = rows as f64;
        let rmse = noise * (self.squared_error / count).sqrt();
        let nll = noise.ln() + 0.5 * (TAU.ln() + (self.log_variance + self.standardised_error) / count);
        if !(rmse.is_finite() && nll.is_finite()) {
            return Err(beyond_floats("the held-out error"));
        }
        let kurtosis = Some(count * self.fourth_power / self.squared_error.powi(2)).filter(|ratio| ratio.is_finite());
        let (coverage, fitting_sd) = (self.covered / count, noise * (self.standardised_error / count).sqrt());
        Ok(HeldOut { rmse, nll, coverage, count: rows, kurtosis: kurtosis.unwrap_or(1.0), fitting_sd })
    }
}

/// The full model's prediction of each test row: two numbers a row, so that every basis need not compute them again.
#[derive(Debug)]
pub struct TestRows {
    test: Dataset,
    noise: f64,
    /// (mean/σ, variance/σ²).
    moments: Vec<(f64, f64)>,
    sums: Sums,
    /// For a network: the covariance of each example's rows, one below the other, beyond the noise and over σ².
    blocks: Option<Mat<f64>>,
    own: Lazy<Scores>,
}

impl TestRows {
    /// Adds the means, for the labels of `train`, to the `variances` that `posterior` gave for its query `test`.
    /// A network's training rows have no labels: its mean is its own output, which is 0 for its test rows.
    pub fn new(posterior: &Posterior, variances: &[f64], train: &Dataset, test: &Dataset) -> Result<TestRows> {
        let means = if train.has_labels() { posterior.means(train, test)? } else { vec![0.0; test.count()] };
        let noise = posterior.sds().noise();
        let mut sums = Sums { log_variance: variances.iter().map(|variance| variance.ln()).sum(), ..Sums::default() };
        if test.has_labels() {
            for (row, label) in test.labels()?.iter().enumerate() {
                sums.add_row(test, row, (label - means[row]) / noise, variances[row]);
            }
        }
        let moments = means.iter().zip(variances).map(|(mean, &variance)| (mean / noise, variance)).collect();
        let blocks = test.examples().map(|_| posterior.blocks(test)).transpose()?;
        Ok(TestRows { test: test.clone(), noise, moments, sums, blocks, own: Lazy::default() })
    }

    /// The full model's predictive mean of each row.
    pub(crate) fn means(&self) -> impl Iterator<Item = f64> + '_ {
        self.moments.iter().map(|(mean, _)| mean * self.noise)
    }

    /// The full model's own scores.
    pub fn full_scores(&self) -> Result<&Scores> {
        self.own.get(|| {
            let no_gap = vec![0.0; self.moments.len()];
            let classes = self.test.classes().zip(self.blocks.as_ref());
            let classes = classes.map(|(classes, blocks)| classes.score(&no_gap, blocks.as_ref())).transpose()?;
            Ok(Scores { held_out: self.finish(&self.sums)?, classes, variance_kept: 1.0, ..Scores::default() })
        })
    }

    /// The scores by rows of a predictive whose mean is `gap` from the full one, and which has `own` blocks in place of
    /// the `full` ones. All are in units of σ.
    pub(crate) fn score_blocks(&self, gap: &[f64], own: MatRef<'_, f64>, full: MatRef<'_, f64>) -> Result<Scores> {
        let (size, mut sums) = (own.ncols(), Sums::default());
        for (i, label) in if self.test.has_labels() { self.test.labels()? } else { &[] }.iter().enumerate() {
            let variance = 1.0 + own[(i, i % size)];
            sums.log_variance += variance.ln();
            sums.add_row(&self.test, i, label / self.noise - (self.moments[i].0 + gap[i]), variance);
        }
        let classes = self.test.classes().map(|classes| classes.score(gap, own)).transpose()?;
        let kl_pointwise = mean_divergence(gap, own, full)?;
        Ok(Scores { kl_pointwise, held_out: self.finish(&sums)?, classes, ..Scores::default() })
    }

    fn finish(&self, sums: &Sums) -> Result<Option<HeldOut>> {
        self.test.has_labels().then(|| sums.held_out(self.moments.len(), self.noise)).transpose()
    }

    /// A subspace's scores at each k of the ascending `ks`. `whitened` is its w, or `None` to keep the full mean.
    pub(crate) fn score(
        &self,
        posterior: &ProjectedPosterior,
        images: &Images<'_>,
        whitened: Option<&[f64]>,
        ks: &[usize],
    ) -> Result<Vec<Scores>> {
        if let Some(full) = &self.blocks {
            let root = posterior.whiten(images.of(&self.test, self.noise.recip())?);
            let (mut own, no_gap) = (Mat::zeros(full.nrows(), full.ncols()), vec![0.0; full.nrows()]);
            let at_k = |(_, columns): (usize, std::ops::Range<usize>)| {
                for rows in crate::parallel::ranges(0..full.nrows(), full.ncols()) {
                    let added = root.get(rows.clone(), columns.clone());
                    add_product(own.get_mut(rows, ..), added, added.transpose(), 1.0);
                }
                self.score_blocks(&no_gap, own.as_ref(), full.as_ref())
            };
            return new_columns(ks).map(at_k).collect();
        }
        // Log variances are summed relative to the full model's, which saves a logarithm for each row and k.
        let mut sums = vec![Sums { log_variance: self.sums.log_variance, ..Sums::default() }; ks.len()];
        let mut first = 0;
        images.for_each_block(&self.test, self.noise.recip(), &mut |image, labels| {
            let full = &self.moments[first..first + image.nrows()];
            first += image.nrows();
            let factor = posterior.whiten(image);
            let start = |&(mean, _): &(f64, f64)| (if whitened.is_some() { 0.0 } else { mean }, 1.0);
            let mut own: Vec<(f64, f64)> = full.iter().map(start).collect();
            for ((_, columns), sums) in new_columns(ks).zip(&mut sums) {
                for j in columns {
                    let weight = whitened.map_or(0.0, |whitened| whitened[j]);
                    for ((mean, variance), z) in own.iter_mut().zip(factor.col_as_slice(j)) {
                        *mean += z * weight;
                        *variance += z * z;
                    }
                }
                for (&(mean, variance), &(full_mean, full_variance)) in own.iter().zip(full) {
                    let ratio = variance / full_variance;
                    let log_ratio = ratio.ln();
                    sums.divergence += (ratio - 1.0 - log_ratio) + (mean - full_mean).powi(2) / full_variance;
                    sums.log_variance += log_ratio;
                }
                for (&(mean, variance), label) in own.iter().zip(labels) {
                    sums.add_error(label / self.noise - mean, variance);
                }
            }
        })?;
        let size: f64 = self.moments.iter().map(|(mean, variance)| 1.0 + mean * mean / variance).sum();
        let scores = |sums: &Sums| {
            let kl_pointwise = half_squares("kl_pointwise", sums.divergence, size)? / self.moments.len() as f64;
            Ok(Scores { kl_pointwise, held_out: self.finish(sums)?, ..Scores::default() })
        };
        sums.iter().map(scores).collect()
    }
}
