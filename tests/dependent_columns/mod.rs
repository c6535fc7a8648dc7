//! Tables whose columns depend on each other give the reference's numbers, in any order of the columns.

mod reference;
mod tables;

use rand::SeedableRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;
use subspan::faer::Mat;
use subspan::{Method, Regression, Settings};

use self::reference::{Answer, Preprocess, Reference};
use self::tables::{Digits, TEST_ROWS, Table};
use crate::support::{Sandbox, assert_close};

/// The evidence is flat at its top, so the sds, and all that follows from them, are found to about √eps.
const RTOL: f64 = 2e-5;

/// σ and λ, where the evidence is not asked.
const GIVEN_SDS: (f64, f64) = (0.7, 1.5);

#[track_caller]
fn assert_same(what: &str, got: &Answer, expected: &Answer) {
    assert_close(&format!("{what}: σ"), got.sds.0, expected.sds.0, RTOL);
    assert_close(&format!("{what}: λ"), got.sds.1, expected.sds.1, RTOL);
    assert!(
        (got.kl - expected.kl).abs() <= 1e-7 + 10.0 * RTOL * expected.kl,
        "{what}: kl {} and {}",
        got.kl,
        expected.kl
    );
    assert_eq!(got.predictions.len(), TEST_ROWS);
    for (&(mean, sd), &(expected_mean, expected_sd)) in got.predictions.iter().zip(&expected.predictions) {
        assert!((mean - expected_mean).abs() <= 10.0 * RTOL * expected_sd, "{what}: means {mean} and {expected_mean}");
        assert_close(&format!("{what}: a predictive sd"), sd, expected_sd, RTOL);
    }
}

/// From files, whose rows are streamed.
fn by_the_binary(table: &Table, order: &[usize], preprocess: Preprocess, sds: Option<(f64, f64)>, k: usize) -> Answer {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", table.csv(order, 0..table.training_rows()));
    sandbox.write("test.csv", table.csv(order, table.training_rows()..table.labels.len()));
    let sds = sds.map_or(String::new(), |(noise, prior)| format!("--noise-sd {noise} --prior-sd {prior}"));
    let flags = format!(
        "train.csv --test test.csv --target y --projection pca --k {k} --preprocess {} {sds}",
        preprocess.name()
    );
    let run = |command: String| sandbox.succeeds(&Vec::from_iter(command.split_whitespace()));
    run(format!("compare {flags} --out out --set figure=[]"));
    run(format!("fit {flags} {} --out m.npz", crate::support::PROJECTED));
    sandbox.write("predictions.csv", run("predict m.npz test.csv".into()).stdout);
    let model = subspan::Model::load(sandbox.path("m.npz")).unwrap();
    Answer {
        sds: (model.noise_sd(), model.prior_sd()),
        kl: sandbox.rows("out/results.csv").one("pca", "kl").mean(),
        predictions: sandbox.rows("predictions.csv").0.iter().map(|row| (row.mean(), row.number("sd"))).collect(),
    }
}

/// From matrices in memory, which the reference has preprocessed.
fn by_the_library(reference: &Reference, order: &[usize], sds: Option<(f64, f64)>, k: usize) -> Answer {
    let matrix = |columns: &[Vec<f64>]| Mat::from_fn(columns[0].len(), order.len(), |i, j| columns[order[j]][i]);
    let (train, test) = (matrix(&reference.train), matrix(&reference.test));
    let settings = if reference.is_centred { Settings::new().already_centred() } else { Settings::new() };
    let settings = sds.iter().fold(settings, |settings, &(noise, prior)| settings.noise_sd(noise).prior_sd(prior));
    let regression = Regression::new(train.as_ref(), &reference.labels, &settings).unwrap();
    let basis = regression.basis(&Method::named("pca").unwrap(), k).unwrap();
    let prediction = regression.fit(basis.as_ref()).unwrap().predict(test.as_ref()).unwrap();
    let means = prediction.mean().iter().map(|mean| mean + reference.label_mean);
    Answer {
        sds: (regression.noise_sd(), regression.prior_sd()),
        kl: regression.at(test.as_ref()).unwrap().score(basis.as_ref()).unwrap().kl(),
        predictions: means.zip(prediction.sd().iter().copied()).collect(),
    }
}

fn check(rows: usize, derived: usize, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let mut random = ChaCha8Rng::seed_from_u64(seed * 100_000 + rows as u64);
        let digits = [Digits::Significant(17), Digits::Significant(15), Digits::Decimals(2)][seed as usize % 3];
        let preprocess = [Preprocess::Standardize, Preprocess::Center, Preprocess::None][seed as usize / 3 % 3];
        let table = Table::draw(rows, derived, digits, preprocess != Preprocess::None, &mut random);
        let reference = Reference::new(&table, preprocess);
        let sds = reference.best_sds().is_none().then_some(GIVEN_SDS);
        assert!(sds.is_none() || rows < 100, "seed {seed}: the evidence of {rows} rows has no maximum");
        // The whole rank is the hardest case, so it gets every other turn.
        let ks = reference.well_defined_ks();
        let k = *if seed % 2 == 0 { ks.last() } else { ks.choose(&mut random) }.unwrap();
        let expected = reference.answer(sds.or(reference.best_sds()).unwrap(), k);
        let mut order: Vec<usize> = (0..table.columns.len()).collect();
        for _ in 0..2 {
            let what = format!("seed {seed}, {rows} rows, k = {k}, order {order:?}");
            assert_same(&format!("files, {what}"), &by_the_binary(&table, &order, preprocess, sds, k), &expected);
            assert_same(&format!("memory, {what}"), &by_the_library(&reference, &order, sds, k), &expected);
            order.shuffle(&mut random);
        }
    }
}

#[test]
fn short_tables() {
    check(20, 3, 0..18);
    check(200, 6, 0..18);
}

#[test]
fn long_tables() {
    check(5000, 6, 0..9);
    check(50_000, 4, 0..3);
}

#[test]
fn wide_tables() {
    check(24, 60, 0..18);
}
