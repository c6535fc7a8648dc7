//! Scores that go back to the test rows, one block at a time.

use std::f64::consts::TAU;

use faer::{Mat, MatRef};

use crate::divergence::{half_squares, mean_divergence};
use crate::images::Images;
use crate::linalg::add_product;
use crate::projected::new_columns;
use crate::{Batch, Dataset, Error, Lazy, Posterior, ProjectedPosterior, Result, Scores, numerical_error};

/// The standard normal's 97.5% quantile.
const Z_95: f64 = 1.959_963_984_540_054;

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
    /// The sum of their weights.
    pub weight: f64,
    /// How many equally weighted rows would tell as much.
    pub effective_count: f64,
    /// The mean fourth power of the errors, over the square of their mean square.
    pub kurtosis: f64,
    /// The noise sd at which the errors would be as large as the model expects.
    pub fitting_sd: f64,
}

impl HeldOut {
    /// The scores of the rows of all the `parts` together. There must be at least one part.
    pub fn pooled(parts: &[HeldOut]) -> HeldOut {
        let count: usize = parts.iter().map(|part| part.count).sum();
        let weight: f64 = parts.iter().map(|part| part.weight).sum();
        let mean =
            |value: &dyn Fn(&HeldOut) -> f64| parts.iter().map(|part| part.weight * value(part)).sum::<f64>() / weight;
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
            weight,
            effective_count: mean(&|part| part.weight / weight / part.effective_count).recip(),
            kurtosis: if rmse > 0.0 { mean(&|part| part.kurtosis * (part.rmse / rmse).powi(4)) } else { 1.0 },
            fitting_sd: root_mean_square(|part| part.fitting_sd),
        }
    }

    /// The standard error of the mean squared error, as a share of it: the sd of the squared errors over √n.
    pub fn relative_error(&self) -> f64 {
        ((self.kurtosis - 1.0).max(0.0) / (self.effective_count.max(2.0) - 1.0)).sqrt()
    }
}

/// The scores of labelled `rows`, whose means and sds `predict` gives. `noise_sd` is the noise's part of those sds,
/// and a 95% interval has a `reach` of so many of them on either side.
pub fn held_out(
    rows: &Dataset,
    noise_sd: f64,
    reach: f64,
    predict: impl Fn(&Batch<'_>) -> Result<Vec<(f64, f64)>>,
) -> Result<HeldOut> {
    let (mut sums, mut covered) = (Sums::default(), 0.0);
    rows.for_each_batch(&mut |batch, labels| {
        for (row, ((mean, sd), label)) in predict(batch)?.into_iter().zip(labels).enumerate() {
            let (variance, weight) = ((sd / noise_sd).powi(2), batch.row_weights().of(row));
            sums.log_variance += weight * variance.ln();
            sums.add_error((label - mean) / noise_sd, variance, weight);
            covered += weight * f64::from((label - mean).abs() <= reach * sd);
        }
        Ok(())
    })?;
    Sums { covered, ..sums }.held_out(rows, noise_sd)
}

/// Sums over rows by their weights, in units of σ.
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
    fn add_error(&mut self, error: f64, variance: f64, weight: f64) {
        let standardised = error * error / variance;
        self.squared_error += weight * (error * error);
        self.fourth_power += weight * (error * error).powi(2);
        self.standardised_error += weight * standardised;
        self.covered += weight * f64::from(standardised <= Z_95 * Z_95);
    }

    /// Adds a row of `test`. If the row was divided by a noise sd of its own, it counts in its label's original units.
    fn add_row(&mut self, test: &Dataset, row: usize, error: f64, variance: f64) {
        match test.examples().and_then(|examples| examples.noise_sds.get(row)) {
            Some(sd) => {
                self.log_variance += 2.0 * sd.ln();
                self.add_error(error * sd, variance * sd * sd, 1.0);
            }
            None => self.add_error(error, variance, test.row_weights().of(row)),
        }
    }

    fn held_out(&self, rows: &Dataset, noise: f64) -> Result<HeldOut> {
        let count = rows.total_weight();
        let rmse = noise * (self.squared_error / count).sqrt();
        let nll = noise.ln() + 0.5 * (TAU.ln() + (self.log_variance + self.standardised_error) / count);
        if !(rmse.is_finite() && nll.is_finite()) {
            return Err(numerical_error("the held-out error"));
        }
        let kurtosis = Some(count * self.fourth_power / self.squared_error.powi(2)).filter(|ratio| ratio.is_finite());
        let (coverage, fitting_sd) = (self.covered / count, noise * (self.standardised_error / count).sqrt());
        Ok(HeldOut {
            rmse,
            nll,
            coverage,
            count: rows.count(),
            weight: count,
            effective_count: rows.row_weights().effective_count(rows.count()),
            kurtosis: kurtosis.unwrap_or(1.0),
            fitting_sd,
        })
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
    full_scores: Lazy<Scores>,
}

impl TestRows {
    /// Adds the means, for the labels of `train`, to the `variances` that `posterior` gave for its query `test`.
    /// A network's training rows have no labels: its mean is its own output, which is 0 for its test rows.
    pub fn new(posterior: &Posterior, variances: &[f64], train: &Dataset, test: &Dataset) -> Result<TestRows> {
        let means = if train.has_labels() { posterior.means(train, test)? } else { vec![0.0; test.count()] };
        let blocks = test.examples().map(|_| posterior.blocks(test)).transpose()?;
        Ok(TestRows { blocks, ..TestRows::given(test, posterior.sds().noise(), &means, variances)? })
    }

    /// From the means, and the variances over σ², of the rows as they are held.
    pub(crate) fn given(test: &Dataset, noise: f64, means: &[f64], variances: &[f64]) -> Result<TestRows> {
        let (weights, mut variances) = (test.row_weights(), variances.to_vec());
        variances.iter_mut().zip(weights.0).for_each(|(variance, weight)| *variance = 1.0 + (*variance - 1.0) / weight);
        let log_variance = variances.iter().enumerate().map(|(row, variance)| weights.of(row) * variance.ln()).sum();
        let (means, mut sums) = (weights.of_one_copy(means), Sums { log_variance, ..Sums::default() });
        if test.has_labels() {
            for (row, label) in weights.of_one_copy(test.labels()?).iter().enumerate() {
                sums.add_row(test, row, (label - means[row]) / noise, variances[row]);
            }
        }
        let moments = means.iter().zip(variances).map(|(mean, variance)| (mean / noise, variance)).collect();
        Ok(TestRows { test: test.clone(), noise, moments, sums, blocks: None, full_scores: Lazy::default() })
    }

    /// The full model's predictive mean of each row.
    pub(crate) fn means(&self) -> impl Iterator<Item = f64> + '_ {
        self.moments.iter().map(|(mean, _)| mean * self.noise)
    }

    /// The full model's own scores.
    pub fn full_scores(&self) -> Result<&Scores> {
        self.full_scores.get(|| {
            let no_gap = vec![0.0; self.moments.len()];
            let classes = self.test.classes().zip(self.blocks.as_ref());
            let classes = classes.map(|(classes, blocks)| classes.score(&no_gap, blocks.as_ref())).transpose()?;
            Ok(Scores { held_out: self.finish(&self.sums)?, classes, variance_kept: 1.0, ..Scores::default() })
        })
    }

    /// The scores by rows of a predictive whose mean is `gap` from the full one, and which has `approximate` blocks in place of
    /// the `full` ones. All are in units of σ.
    pub(crate) fn score_blocks(
        &self,
        gap: &[f64],
        approximate: MatRef<'_, f64>,
        full: MatRef<'_, f64>,
    ) -> Result<Scores> {
        if !self.test.row_weights().0.is_empty() {
            return Err(Error::data("it can be scored only on test rows that have no weights"));
        }
        let (size, mut sums) = (approximate.ncols(), Sums::default());
        for (i, label) in if self.test.has_labels() { self.test.labels()? } else { &[] }.iter().enumerate() {
            let variance = 1.0 + approximate[(i, i % size)];
            sums.log_variance += variance.ln();
            sums.add_row(&self.test, i, label / self.noise - (self.moments[i].0 + gap[i]), variance);
        }
        let classes = self.test.classes().map(|classes| classes.score(gap, approximate)).transpose()?;
        let kl_pointwise = mean_divergence(gap, approximate, full)?;
        Ok(Scores { kl_pointwise, held_out: self.finish(&sums)?, classes, ..Scores::default() })
    }

    fn finish(&self, sums: &Sums) -> Result<Option<HeldOut>> {
        self.test.has_labels().then(|| sums.held_out(&self.test, self.noise)).transpose()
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
            let (mut approximate, no_gap) = (Mat::zeros(full.nrows(), full.ncols()), vec![0.0; full.nrows()]);
            let at_k = |(_, columns): (usize, std::ops::Range<usize>)| {
                for rows in crate::parallel::ranges(0..full.nrows(), full.ncols()) {
                    let added = root.get(rows.clone(), columns.clone());
                    add_product(approximate.get_mut(rows, ..), added, added.transpose(), 1.0);
                }
                self.score_blocks(&no_gap, approximate.as_ref(), full.as_ref())
            };
            return new_columns(ks).map(at_k).collect();
        }
        // Log variances are summed relative to the full model's, which saves a logarithm for each row and k.
        let mut sums = vec![Sums { log_variance: self.sums.log_variance, ..Sums::default() }; ks.len()];
        let mut first = 0;
        images.for_each_block(&self.test, self.noise.recip(), |image, labels, weights| {
            let full = &self.moments[first..first + image.nrows()];
            first += image.nrows();
            let factor = posterior.whiten(image);
            let start = |&(mean, _): &(f64, f64)| (if whitened.is_some() { 0.0 } else { mean }, 1.0);
            let mut projected: Vec<(f64, f64)> = full.iter().map(start).collect();
            for ((_, columns), sums) in new_columns(ks).zip(&mut sums) {
                for j in columns {
                    let weight = whitened.map_or(0.0, |whitened| whitened[j]);
                    for ((mean, variance), z) in projected.iter_mut().zip(factor.col_as_slice(j)) {
                        *mean += z * weight;
                        *variance += z * z;
                    }
                }
                for (row, (&(mean, variance), &(full_mean, full_variance))) in projected.iter().zip(full).enumerate() {
                    let ratio = variance / full_variance;
                    let log_ratio = ratio.ln();
                    let divergence = (ratio - 1.0 - log_ratio) + (mean - full_mean).powi(2) / full_variance;
                    sums.divergence += weights.of(row) * divergence;
                    sums.log_variance += weights.of(row) * log_ratio;
                }
                for (row, (&(mean, variance), label)) in projected.iter().zip(labels).enumerate() {
                    sums.add_error(label / self.noise - mean, variance, weights.of(row));
                }
            }
        })?;
        let size = |(row, (mean, variance)): (usize, &(f64, f64))| {
            self.test.row_weights().of(row) * (1.0 + mean * mean / variance)
        };
        let size: f64 = self.moments.iter().enumerate().map(size).sum();
        let scores = |sums: &Sums| {
            let kl_pointwise = half_squares("kl_pointwise", sums.divergence, size)? / self.test.total_weight();
            Ok(Scores { kl_pointwise, held_out: self.finish(sums)?, ..Scores::default() })
        };
        sums.iter().map(scores).collect()
    }
}
