//! The kernels on their own: `cargo bench -p subspan-core`.

use divan::Bencher;
use divan::counter::ItemsCount;
use faer::Mat;
use rand::{RngExt, SeedableRng};
use subspan_core::{
    BatchSteps, Dataset, FullPredictive, GivenProblem, Mean, Scorer, Sds, Side, Wanted, maximise_evidence,
};

fn main() {
    divan::main();
}

fn normal(rows: usize, columns: usize) -> Mat<f64> {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64((rows * columns) as u64);
    Mat::from_fn(rows, columns, |_, _| rng.sample(rand_distr::StandardNormal))
}

fn rows(count: usize, d: usize) -> Dataset {
    Dataset::new(normal(count, d)).unwrap().with_labels(normal(count, 1).col_as_slice(0).to_vec()).unwrap()
}

fn problem(d: usize) -> GivenProblem {
    GivenProblem::new(rows(3 * d, d), rows(2 * d, d), Sds::new(1.0, 1.0).unwrap(), Mean::Projected)
}

fn scorer(ks: &[usize]) -> Scorer<'_> {
    Scorer { ks, wanted: Wanted { divergence: true, ..Wanted::default() }, at: Side::Test }
}

/// Step 1, on 4,096 rows.
#[divan::bench(args = [20, 200])]
fn compress(bencher: Bencher, d: usize) {
    bencher.with_inputs(|| rows(4096, d)).bench_refs(|data| data.factor().map(|factor| factor.nrows()));
}

/// Steps 2 and 3.
#[divan::bench(args = [20, 200])]
fn full_predictive(bencher: Bencher, d: usize) {
    let (train, test) = (rows(3 * d, d), rows(2 * d, d));
    bencher.bench(|| FullPredictive::new(&train, &test, Sds::new(1.0, 1.0).unwrap()));
}

#[divan::bench(args = [20, 200])]
fn evidence(bencher: Bencher, d: usize) {
    let train = rows(3 * d, d);
    bencher.bench(|| maximise_evidence(&train, false, None, None));
}

/// Steps 4 and 5 for one basis of d/4 columns.
#[divan::bench(args = [20, 40, 200])]
fn one_basis(bencher: Bencher, d: usize) {
    let (problem, basis) = (problem(d), normal(d, d / 4));
    bencher.counter(ItemsCount::new(1_usize)).bench(|| scorer(&[d / 4]).score(&problem, basis.as_ref()));
}

/// The same for one basis in each lane.
#[divan::bench(args = [20, 40])]
fn bases_in_lanes(bencher: Bencher, d: usize) {
    let (trials, basis) = (Vec::from_iter((0..Scorer::batch_size()).map(|_| problem(d))), normal(d, d / 4));
    let design = &Default::default();
    bencher.counter(ItemsCount::new(trials.len())).bench(|| {
        let (labels, full_means, posteriors, predictives, means) = &Default::default();
        let steps = BatchSteps { design, labels, full_means, posteriors, predictives, means };
        scorer(&[d / 4]).score_batch(
            &trials,
            |_| Ok(basis.as_ref()),
            steps,
            |_, _, scores| divan::black_box_drop(scores),
        )
    });
}
