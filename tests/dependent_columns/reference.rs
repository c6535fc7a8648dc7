//! The textbook formulas, on an SVD by plane rotations. No QR is used, and none of the product's code.

use subspan::faer::linalg::solvers::Solve;
use subspan::faer::{Mat, Side};

use super::tables::{TEST_ROWS, Table};

#[derive(Clone, Copy, PartialEq)]
pub enum Preprocess {
    Standardize,
    Center,
    None,
}

impl Preprocess {
    pub fn name(self) -> &'static str {
        ["standardize", "center", "none"][self as usize]
    }
}

/// What PCA with some k gives.
pub struct Answer {
    pub sds: (f64, f64),
    pub kl: f64,
    /// The mean and sd of each test row.
    pub predictions: Vec<(f64, f64)>,
}

/// One principal axis v of the training inputs X.
struct Axis {
    /// ‖Xv‖².
    energy: f64,
    /// yᵀXv.
    with_labels: f64,
    /// The test inputs times v.
    at_test: Vec<f64>,
}

pub struct Reference {
    /// Preprocessed, by columns.
    pub train: Vec<Vec<f64>>,
    pub test: Vec<Vec<f64>>,
    pub labels: Vec<f64>,
    pub label_mean: f64,
    pub is_centred: bool,
    /// All d of them, the longest first.
    axes: Vec<Axis>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Less the mean of the first `rows`. The first value goes first, which is exact under a large offset.
fn centred(values: &[f64], rows: usize) -> Vec<f64> {
    let mean = values[..rows].iter().map(|value| value - values[0]).sum::<f64>() / rows as f64;
    values.iter().map(|value| (value - values[0]) - mean).collect()
}

/// Rotates pairs of columns until their first `rows` are orthogonal. The other rows turn with them.
fn orthogonalise(columns: &mut [Vec<f64>], rows: usize) {
    let negligible = 1e-34 * columns.iter().map(|column| dot(&column[..rows], column)).sum::<f64>();
    for _ in 0..100 {
        let mut is_done = true;
        for (i, j) in (0..columns.len()).flat_map(|j| (0..j).map(move |i| (i, j))) {
            let [a, b] = columns.get_disjoint_mut([i, j]).unwrap();
            let (aa, bb, ab) = (dot(&a[..rows], a), dot(&b[..rows], b), dot(&a[..rows], b));
            if ab.abs() > 1e-14 * (aa * bb).sqrt() && aa.min(bb) > negligible {
                let (sin, cos) = (0.5 * (2.0 * ab / (aa - bb)).atan()).sin_cos();
                a.iter_mut().zip(b).for_each(|(a, b)| (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a));
                is_done = false;
            }
        }
        if is_done {
            return;
        }
    }
    panic!("the reference's rotations did not converge");
}

impl Reference {
    pub fn new(table: &Table, preprocess: Preprocess) -> Reference {
        let (n, is_centred) = (table.training_rows(), preprocess != Preprocess::None);
        let prepared = |values: &Vec<f64>| {
            let values = if is_centred { centred(values, n) } else { values.clone() };
            let sd = if preprocess == Preprocess::Standardize {
                (dot(&values[..n], &values) / n as f64).sqrt()
            } else {
                1.0
            };
            Vec::from_iter(values.iter().map(|value| value / sd))
        };
        let mut columns: Vec<Vec<f64>> = table.columns.iter().map(prepared).collect();
        let (train, test) = columns.iter().map(|column| (column[..n].to_vec(), column[n..].to_vec())).unzip();
        let labels = if is_centred { centred(&table.labels[..n], n) } else { table.labels[..n].to_vec() };
        orthogonalise(&mut columns, n);
        let axis = |column: &Vec<f64>| Axis {
            energy: dot(&column[..n], column),
            with_labels: dot(&labels, column),
            at_test: column[n..].to_vec(),
        };
        let mut axes: Vec<Axis> = columns.iter().map(axis).collect();
        axes.sort_by(|a, b| b.energy.total_cmp(&a.energy));
        Reference { label_mean: table.labels[0] - labels[0], train, test, labels, is_centred, axes }
    }

    /// The k within the rank whose last axis is clearly longer than the next, so that PCA's subspace is one thing.
    pub fn well_defined_ks(&self) -> Vec<usize> {
        let energy = |index: usize| self.axes.get(index).map_or(0.0, |axis| axis.energy);
        (1..=self.axes.len()).filter(|&k| energy(k - 1) > 1e-4 && energy(k) < 0.99 * energy(k - 1)).collect()
    }

    /// The best σ² when λ²/σ² is `ratio`, and −2 log evidence there, up to a constant.
    fn profile(&self, ratio: f64) -> (f64, f64) {
        let explained =
            self.axes.iter().map(|axis| axis.with_labels.powi(2) / (axis.energy + 1.0 / ratio)).sum::<f64>();
        let count = (self.labels.len() - usize::from(self.is_centred)) as f64;
        let variance = (dot(&self.labels, &self.labels) - explained) / count;
        (variance, count * variance.ln() + self.axes.iter().map(|axis| (ratio * axis.energy).ln_1p()).sum::<f64>())
    }

    /// The sds with the greatest evidence, unless that lies at an extreme.
    pub fn best_sds(&self) -> Option<(f64, f64)> {
        let cost = |log_ratio: f64| self.profile(log_ratio.exp()).1;
        let grid = (-900..=400).map(|step| f64::from(step) / 20.0);
        let coarse = grid.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).filter(|best| (-35.0..10.0).contains(best))?;
        let (mut low, mut high) = (coarse - 0.05, coarse + 0.05);
        for _ in 0..40 {
            let middle = 0.5 * (low + high);
            if cost(middle + 1e-3) > cost(middle - 1e-3) { high = middle } else { low = middle }
        }
        let noise = self.profile(low.exp()).0.sqrt();
        Some((noise, noise * (0.5 * low).exp()))
    }

    /// The mean and covariance of the test labels, with the first `k` axes.
    fn predictive(&self, (noise, prior): (f64, f64), k: usize) -> (Mat<f64>, Mat<f64>) {
        let sum = |term: &dyn Fn(&Axis) -> f64| {
            self.axes[..k].iter().map(|axis| term(axis) / (axis.energy + (noise / prior).powi(2))).sum::<f64>()
        };
        let mean = Mat::from_fn(TEST_ROWS, 1, |i, _| sum(&|axis| axis.at_test[i] * axis.with_labels));
        let covariance =
            |i: usize, j: usize| noise.powi(2) * (f64::from(i == j) + sum(&|axis| axis.at_test[i] * axis.at_test[j]));
        (mean, Mat::from_fn(TEST_ROWS, TEST_ROWS, covariance))
    }

    pub fn answer(&self, sds: (f64, f64), k: usize) -> Answer {
        let ((mean, covariance), (full_mean, full)) = (self.predictive(sds, k), self.predictive(sds, self.axes.len()));
        let (own, full, gap) =
            (covariance.llt(Side::Lower).unwrap(), full.llt(Side::Lower).unwrap(), &mean - &full_mean);
        let (ratio, weighed) = (full.solve(&covariance), full.solve(&gap));
        let term = |i: usize| {
            ratio[(i, i)] - 1.0 + gap[(i, 0)] * weighed[(i, 0)] + 2.0 * (full.L()[(i, i)] / own.L()[(i, i)]).ln()
        };
        let predictions = (0..TEST_ROWS).map(|i| (mean[(i, 0)] + self.label_mean, covariance[(i, i)].sqrt())).collect();
        Answer { sds, kl: 0.5 * (0..TEST_ROWS).map(term).sum::<f64>(), predictions }
    }
}
