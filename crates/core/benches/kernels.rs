//! The kernels on their own: `cargo bench -p subspan-core`.

use divan::Bencher;
use divan::counter::ItemsCount;
use faer::Mat;
use rand::{RngExt, SeedableRng};
use subspan_core::lanes::{self, Lanes};
use subspan_core::{Dataset, FullPredictive, ProjectedPosterior, ProjectedPredictive, Sds, maximise_evidence};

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

fn design(d: usize) -> (Dataset, FullPredictive) {
    let train = rows(3 * d, d);
    let full = FullPredictive::new(&train, &rows(2 * d, d), Sds::new(1.0, 1.0).unwrap()).unwrap();
    (train, full)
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
    let ((train, full), basis) = (design(d), normal(d, d / 4));
    let mean = full.mean(&train).unwrap();
    bencher.counter(ItemsCount::new(1_usize)).bench(|| {
        let posterior = ProjectedPosterior::new(&train, basis.as_ref(), full.posterior().sds())?;
        ProjectedPredictive::new(&full, &posterior, &[d / 4])?.kl_mean(&full, &mean, &posterior.whitened_mean(&train)?)
    });
}

/// The same for one basis in each lane.
#[divan::bench(args = [20, 40])]
fn bases_in_lanes(bencher: Bencher, d: usize) {
    let ((train, full), basis, labels) = (design(d), normal(d, d / 4), Lanes::zeros(d, 1));
    let design = lanes::Design::new(&train, &full).unwrap();
    bencher.counter(ItemsCount::new(lanes::width())).bench(|| {
        let mut bases = Lanes::zeros(d, d / 4);
        (0..lanes::width()).for_each(|lane| bases.set(lane, basis.as_ref()));
        let posteriors = design.posteriors(bases);
        let (predictives, whitened) =
            (design.predictives(&posteriors, &[d / 4])?, design.whitened_means(&posteriors, &labels));
        design.kl_mean(&predictives, &design.full_means(&labels), &whitened, &[d / 4])
    });
}
