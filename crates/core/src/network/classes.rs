//! Class probabilities from Gaussian logits, and their scores.

use std::f64::consts::FRAC_PI_4;

use faer::{Mat, MatRef, RowRef};

use crate::divergence::trace;
use crate::linalg::{Cholesky, apply, column, product, scaled_product};
use crate::{Result, numerical_error};

const DRAWS: usize = 1024;

/// The calibration error's bins of confidence, which are equally wide.
const BINS: usize = 15;

/// What multiplies a test example's logits to give its rows: √(π/4) times orthonormal differences between them.
///
/// One output f stands for the two logits (0, f).
pub fn logit_contrasts(outputs: usize) -> Mat<f64> {
    let all = contrasts(outputs.max(2));
    Mat::from_fn(all.nrows(), outputs, |i, j| FRAC_PI_4.sqrt() * all[(i, j + usize::from(outputs == 1))])
}

/// Helmert's matrix H: orthonormal rows, one fewer than the classes, that each sum to 0.
fn contrasts(classes: usize) -> Mat<f64> {
    Mat::from_fn(classes - 1, classes, |i, j| {
        let count = (i + 1) as f64;
        (f64::from(j <= i) - count * f64::from(j == i + 1)) / (count * (count + 1.0)).sqrt()
    })
}

/// At least two, of which the largest is 0.
fn logits(outputs: RowRef<'_, f64>) -> Vec<f64> {
    let all: Vec<f64> = (outputs.ncols() == 1).then_some(0.0).into_iter().chain(outputs.iter().copied()).collect();
    let largest = all.iter().copied().fold(f64::MIN, f64::max);
    all.iter().map(|logit| logit - largest).collect()
}

fn softmax(logits: &mut [f64]) {
    let largest = logits.iter().copied().fold(f64::MIN, f64::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
    let sum: f64 = logits.iter().sum();
    logits.iter_mut().for_each(|share| *share /= sum);
}

/// Standard normal draws of the differences between logits. Every example and every method gets the same.
#[derive(Debug)]
pub struct SoftmaxDraws {
    contrasts: Mat<f64>,
    normals: Mat<f64>,
}

impl SoftmaxDraws {
    /// The draws for a network with so many `outputs`. They come in opposite pairs, so their mean is exactly 0.
    pub fn new(outputs: usize, normal: &mut dyn FnMut() -> f64) -> SoftmaxDraws {
        let contrasts = contrasts(outputs.max(2));
        let half = Mat::from_fn(contrasts.nrows(), DRAWS / 2, |_, _| normal());
        SoftmaxDraws { normals: faer::concat![[half, -&half]], contrasts }
    }

    /// The mean of the softmax, for an example whose test rows have this `covariance`.
    pub fn probabilities(&self, outputs: RowRef<'_, f64>, covariance: MatRef<'_, f64>) -> Result<Vec<f64>> {
        let drawn = self.softmaxes(outputs, covariance)?;
        Ok(drawn.row_iter().map(|shares| shares.iter().map(|share| share / DRAWS as f64).sum()).collect())
    }

    /// The mean of the softmax's entropy, in nats.
    pub fn mean_entropy(&self, outputs: RowRef<'_, f64>, covariance: MatRef<'_, f64>) -> Result<f64> {
        let drawn = self.softmaxes(outputs, covariance)?;
        let shares = drawn.col_iter().flat_map(|draw| draw.iter()).filter(|share| **share > 0.0);
        Ok(-shares.map(|share| share * share.ln()).sum::<f64>() / DRAWS as f64)
    }

    /// A column for each draw.
    fn softmaxes(&self, outputs: RowRef<'_, f64>, covariance: MatRef<'_, f64>) -> Result<Mat<f64>> {
        // A subspace may leave the covariance singular, and rounding may leave it a little negative.
        let root = [1e-12, 1e-6, 1e-2]
            .into_iter()
            .find_map(|ridge| Cholesky::new(covariance.to_owned(), ridge * (1e-6 + trace(covariance).abs())))
            .ok_or_else(|| numerical_error("the logits' covariance"))?;
        let size = covariance.nrows();
        let lower = Mat::from_fn(size, size, |i, j| if j <= i { root.lower()[(i, j)] } else { 0.0 });
        let spread = scaled_product(self.contrasts.transpose(), lower.as_ref(), FRAC_PI_4.sqrt().recip());
        let (centre, mut drawn) = (logits(outputs), product(spread.as_ref(), self.normals.as_ref()));
        for draw in 0..DRAWS {
            let drawn_logits = drawn.col_as_slice_mut(draw);
            drawn_logits.iter_mut().zip(&centre).for_each(|(logit, centre)| *logit += centre);
            softmax(drawn_logits);
        }
        Ok(drawn)
    }
}

/// Labelled examples of a classification.
#[derive(Debug)]
pub struct Classes {
    /// The network's outputs, with a row for each example.
    pub outputs: Mat<f64>,
    /// Each example's class, from 0.
    pub labels: Vec<usize>,
    /// The draws that an example's probabilities are averaged over.
    pub draws: SoftmaxDraws,
}

/// Scores against the test examples' classes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClassScores {
    /// The share of examples whose likeliest class is right.
    pub accuracy: f64,
    /// The mean negative log probability of the right class.
    pub nll: f64,
    /// The mean gap between confidence and accuracy, within bins of confidence.
    pub calibration_error: f64,
}

impl Classes {
    /// The scores, given the `means` of each example's test rows, and their covariances in `blocks`, one below the
    /// other.
    pub(crate) fn score(&self, means: &[f64], blocks: MatRef<'_, f64>) -> Result<ClassScores> {
        let (size, share) = (blocks.ncols(), (self.labels.len() as f64).recip());
        let (mut hits, mut nll, mut gaps) = (0.0, 0.0, [0.0; BINS]);
        for (example, &label) in self.labels.iter().enumerate() {
            let mut centre = logits(self.outputs.row(example));
            let shifts = apply(self.draws.contrasts.transpose(), &means[example * size..][..size]);
            centre.iter_mut().zip(shifts).for_each(|(logit, shift)| *logit += shift / FRAC_PI_4.sqrt());
            let p =
                self.draws.probabilities(column(&centre).col(0).transpose(), blocks.subrows(example * size, size))?;
            let likeliest = (0..p.len()).fold(0, |best, class| if p[class] > p[best] { class } else { best });
            let is_right = f64::from(likeliest == label);
            hits += is_right;
            nll -= share * p[label].max(f64::MIN_POSITIVE).ln();
            gaps[((p[likeliest] * BINS as f64) as usize).min(BINS - 1)] += share * (p[likeliest] - is_right);
        }
        let calibration_error = gaps.iter().map(|gap| gap.abs()).sum();
        Ok(ClassScores { accuracy: hits / self.labels.len() as f64, nll, calibration_error })
    }
}
