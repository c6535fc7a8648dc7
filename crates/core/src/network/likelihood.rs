//! From an example's C outputs to its rows.

use std::f64::consts::FRAC_PI_4;

use faer::{Mat, MatRef, RowRef};

/// How a network's outputs give its labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likelihood {
    /// Each output plus Gaussian noise.
    Regression,
    /// A softmax of the outputs. One output f stands for the two logits (0, f).
    Classification,
    /// Each output plus Gaussian noise of a variance that the network gives too. Its rows are divided by that sd.
    Heteroscedastic,
}

impl Likelihood {
    /// The number of rows that an example with so many `outputs` gives.
    pub fn block(self, outputs: usize) -> usize {
        if self != Likelihood::Classification { outputs } else { (outputs - 1).max(1) }
    }

    /// What multiplies a test example's Jacobian to give its rows: I, or √(π/4)·H.
    pub fn test_weights(self, outputs: usize) -> Mat<f64> {
        if self != Likelihood::Classification {
            return Mat::identity(outputs, outputs);
        }
        let contrasts = contrasts(outputs.max(2));
        Mat::from_fn(contrasts.nrows(), outputs, |i, j| FRAC_PI_4.sqrt() * contrasts[(i, logit_of(j, outputs))])
    }

    /// The same for each training example, one below the other: I, or B with BᵀB = diag(p) − ppᵀ.
    pub fn training_weights(self, outputs: MatRef<'_, f64>) -> Mat<f64> {
        let (count, block) = (outputs.ncols(), self.block(outputs.ncols()));
        if self != Likelihood::Classification {
            return Mat::from_fn(outputs.nrows() * block, count, |i, j| f64::from(i % block == j));
        }
        let mut weights = Mat::zeros(outputs.nrows() * block, count);
        for (example, own) in outputs.row_iter().enumerate() {
            let mut p = logits(own);
            softmax(&mut p);
            // diag(√p)·(I − 1pᵀ) is a root with C rows. The reflection that takes √p to the last axis empties its last.
            let root = |i: usize, j: usize| p[i].sqrt() * (f64::from(i == j) - p[j]);
            let reflected = |i: usize, j: usize| root(i, j) - p[i].sqrt() * root(block, j) / (1.0 + p[block].sqrt());
            let own = Mat::from_fn(block, count, |i, j| reflected(i, logit_of(j, count)));
            weights.as_mut().subrows_mut(example * block, block).copy_from(own);
        }
        weights
    }
}

fn logit_of(output: usize, outputs: usize) -> usize {
    output + usize::from(outputs == 1)
}

/// At least two, of which the largest is 0.
pub(super) fn logits(outputs: RowRef<'_, f64>) -> Vec<f64> {
    let all: Vec<f64> = (outputs.ncols() == 1).then_some(0.0).into_iter().chain(outputs.iter().copied()).collect();
    let largest = all.iter().copied().fold(f64::MIN, f64::max);
    all.iter().map(|logit| logit - largest).collect()
}

pub(super) fn softmax(logits: &mut [f64]) {
    let largest = logits.iter().copied().fold(f64::MIN, f64::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).exp());
    let sum: f64 = logits.iter().sum();
    logits.iter_mut().for_each(|share| *share /= sum);
}

/// Helmert's matrix H: orthonormal rows, one fewer than the classes, that each sum to 0.
pub(super) fn contrasts(classes: usize) -> Mat<f64> {
    Mat::from_fn(classes - 1, classes, |i, j| {
        let count = (i + 1) as f64;
        (f64::from(j <= i) - count * f64::from(j == i + 1)) / (count * (count + 1.0)).sqrt()
    })
}

#[test]
fn the_training_weights_are_a_root_of_the_softmaxs_hessian() {
    for outputs in [vec![0.7], vec![1.0, -2.0], vec![0.3, 2.0, -1.0, 0.0], vec![900.0, 899.0, -900.0]] {
        let root = Likelihood::Classification.training_weights(crate::linalg::column(&outputs).transpose());
        let rivals = |own: f64| outputs.iter().map(|other| (other - own).exp()).sum::<f64>();
        let zero_logit = |own: f64| if outputs.len() == 1 { (-own).exp() } else { 0.0 };
        let p = Vec::from_iter(outputs.iter().map(|&own| 1.0 / (rivals(own) + zero_logit(own))));
        let hessian = Mat::from_fn(p.len(), p.len(), |i, j| p[i] * (f64::from(i == j) - p[j]));
        assert!((root.transpose() * &root - hessian).norm_max() < 1e-15);
    }
}
