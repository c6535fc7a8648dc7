//! Random problems, a stream over rows in memory, and one call for each way of scoring.

use std::ops::Range;

use faer::{Mat, MatRef};
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use subspan_core::*;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn normal(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Mat::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}

pub fn orthonormal(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    normal(rows, columns, seed).qr().compute_thin_Q()
}

#[track_caller]
pub fn assert_close(what: &str, got: f64, expected: f64, rtol: f64) {
    assert!((got - expected).abs() <= 1e-11 + rtol * expected.abs(), "{what}: got {got:e}, expected {expected:e}");
}

pub struct Example {
    pub x: Mat<f64>,
    pub y: Vec<f64>,
    pub x_test: Mat<f64>,
    pub sds: Sds,
}

#[derive(Debug)]
pub struct Divergences {
    pub kl_mean: f64,
    pub kl_cov: f64,
    pub kl_floor: f64,
    pub kl_reverse: f64,
    pub kl_pointwise: f64,
}

impl Example {
    pub fn random(n: usize, m: usize, d: usize, seed: u64) -> Example {
        let y = normal(n, 1, seed ^ 1).col_as_slice(0).to_vec();
        Example { x: normal(n, d, seed), y, x_test: normal(m, d, seed ^ 2) * 1.5, sds: Sds::new(0.7, 1.9).unwrap() }
    }

    pub fn in_memory(&self) -> (Dataset, Dataset) {
        let train = Dataset::new(self.x.clone()).unwrap().with_labels(self.y.clone()).unwrap();
        (train, Dataset::new(self.x_test.clone()).unwrap())
    }

    pub fn streamed(&self) -> (Dataset, Dataset) {
        (stream(&self.x, &self.y), stream(&self.x_test, &[]))
    }

    pub fn score(&self, basis: MatRef<'_, f64>) -> Divergences {
        curve(&self.in_memory(), self.sds, basis, &[basis.ncols()]).remove(0)
    }

    /// (`kl_mean`, `kl_cov`) at each k, from the last lane, with other problems in the lanes beside it.
    pub fn score_in_lanes(&self, basis: MatRef<'_, f64>, ks: &[usize]) -> Vec<(f64, f64)> {
        let (train, test) = self.in_memory();
        let trials = Vec::from_iter(
            (0..Scorer::batch_size())
                .map(|_| GivenProblem::new(train.clone(), test.clone(), self.sds, Mean::Projected)),
        );
        let others = Vec::from_iter((1..trials.len()).map(|lane| normal(basis.nrows(), basis.ncols(), lane as u64)));
        let (design, labels, full_means, posteriors, predictives, means) = &Default::default();
        let steps = BatchSteps { design, labels, full_means, posteriors, predictives, means };
        let mut curve = vec![(f64::NAN, f64::NAN); ks.len()];
        Scorer { ks, wanted: Wanted::default(), at: Side::Test }
            .score_batch(
                &trials,
                |lane| Ok(others.get(lane).map_or(basis, Mat::as_ref)),
                steps,
                |_, index, scores| {
                    curve[index] = (scores.kl_mean, scores.kl_cov);
                },
            )
            .unwrap();
        curve
    }
}

pub fn curve((train, test): &(Dataset, Dataset), sds: Sds, basis: MatRef<'_, f64>, ks: &[usize]) -> Vec<Divergences> {
    let problem = GivenProblem::new(train.clone(), test.clone(), sds, Mean::Projected);
    let wanted = Wanted::AGAINST_FULL;
    let scores = Scorer { ks, wanted, at: Side::Test }.score(&problem, basis).unwrap();
    let full = problem.predictive(Side::Test).unwrap();
    let at = |(&k, Scores { kl_mean, kl_cov, kl_reverse, kl_pointwise, .. })| Divergences {
        kl_mean,
        kl_cov,
        kl_floor: full.floor(k),
        kl_reverse,
        kl_pointwise,
    };
    ks.iter().zip(scores).map(at).collect()
}

struct Stream(Mat<f64>, Vec<f64>);

pub fn stream(x: &Mat<f64>, y: &[f64]) -> Dataset {
    Dataset::streamed(Box::new(Stream(x.clone(), y.to_vec())))
}

impl Products for Stream {
    fn shape(&self) -> (usize, usize) {
        (self.0.nrows(), self.0.ncols())
    }

    fn tile<'a>(
        &'a self,
        rows: Range<usize>,
        columns: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<MatRef<'a, f64>> {
        *buffer = self.0.get(rows.clone(), columns.clone()).row_iter().flat_map(|row| row.iter().copied()).collect();
        Ok(MatRef::from_row_major_slice(buffer, rows.len(), columns.len()))
    }
}

impl RowSource for Stream {
    fn has_labels(&self) -> bool {
        !self.1.is_empty()
    }

    fn labels(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        Ok(self.1.get(rows).unwrap_or_default().to_vec())
    }
}
