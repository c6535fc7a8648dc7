//! A seed must give the same draws in every later version, or published numbers could not be reproduced.
//!
//! The expected values are built here from ChaCha8 and the documented keys. The literal guards against a new
//! version of the samplers themselves.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use subspan::faer::Mat;
use subspan::{Method, Regression, Settings};

use crate::support::{Sandbox, assert_close};

/// The key is the seed, then the role's 128-bit FNV-1a hash, then zeros. The stream is the trial, from 0.
fn normals(seed: u64, role: &str, trial: u64, count: usize) -> Vec<f64> {
    let step = |hash: u128, byte| (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b);
    let hash = role.bytes().fold(144_066_263_297_769_815_596_495_629_667_062_367_629, step);
    let key = [&seed.to_le_bytes()[..], &hash.to_le_bytes(), &[0; 8]].concat();
    let mut rng = ChaCha8Rng::from_seed(key.try_into().unwrap());
    rng.set_stream(trial);
    (0..count).map(|_| rng.sample(rand_distr::StandardNormal)).collect()
}

fn raw_basis(kind: &str) -> Mat<f64> {
    let regression =
        Regression::new(Mat::ones(1, 4).as_ref(), &[1.0], &Settings::new().noise_sd(1.0).prior_sd(1.0)).unwrap();
    regression.basis(&Method::with_options(kind, "scale = 'raw'").unwrap().seed(5), 2).unwrap()
}

#[test]
fn bases_are_drawn_column_by_column_from_the_kinds_stream() {
    let draws = normals(5, "projection gaussian", 0, 8);
    assert_eq!(raw_basis("gaussian"), Mat::from_fn(4, 2, |i, j| draws[4 * j + i]));
}

#[test]
fn the_samplers_are_those_of_the_first_release() {
    let columns = |kind| {
        Vec::from_iter(raw_basis(kind).col_iter().flat_map(|column| column.iter().map(|entry| format!("{entry:.3}"))))
            .join(" ")
    };
    assert_eq!(
        ["gaussian", "sparse", "countsketch"].map(columns),
        [
            "-1.530 1.832 -0.800 0.109 -1.505 -0.317 -0.755 0.507",
            "1.414 0.000 1.414 0.000 0.000 -1.414 1.414 1.414",
            "1.000 0.000 0.000 -1.000 0.000 -1.000 1.000 0.000"
        ]
    );
}

/// One trial of `noisy-labels` on `shifted`, made again from its roles' streams and scored through the library.
#[test]
fn a_trials_problem_comes_from_its_roles_streams() {
    let sandbox = Sandbox::new();
    let experiment = "seed = 9\ntrials = 2\nk = 1\nmetrics = ['kl']\nprojection = [{ kind = 'pca' }]\n\
        data = { kind = 'noisy-labels', design = 'shifted', n = 1, n_test = 2, d = 3, decay = 0, shift = 'noise', delta = 2 }";
    sandbox.run(experiment, &[]);
    let draw = |role, count| normals(9, role, 1, count);
    let (train, test, shift) = (draw("training rows", 3), draw("test rows", 6), draw("shift noise", 2));
    let label =
        train.iter().zip(draw("weights", 3)).map(|(x, weight)| x * weight).sum::<f64>() + draw("label noise", 1)[0];
    let x = Mat::from_fn(1, 3, |_, j| train[j]);
    let x_test = Mat::from_fn(2, 3, |i, j| test[3 * i + j] + if j == 2 { 2.0 * shift[i] } else { 0.0 });
    let regression = Regression::new(x.as_ref(), &[label], &Settings::new().noise_sd(1.0).prior_sd(1.0)).unwrap();
    let basis = x.transpose() / x.norm_l2();
    let expected = regression.at(x_test.as_ref()).unwrap().score(basis.as_ref()).unwrap().kl();
    assert_close("kl", sandbox.rows("out/groups.csv").means()[1], expected, 1e-12);
}

/// The expected basis comes from the same rows given as test inputs, and not as reference rows.
#[test]
fn reference_rows_have_streams_of_their_own_and_change_no_other_number() {
    let sandbox = Sandbox::new();
    let experiment = "seed = 9\nk = 2\nmetrics = ['kl']\n\
        data = { kind = 'shifted', n = 3, n_test = 2, d = 4, decay = 0, shift = 'noise', delta = 2 }\n\
        [[projection]]\nkind = 'gaussian'\n";
    let with_optimal = format!("{experiment}[[projection]]\nkind = 'optimal'\ninputs = 'reference'");
    let (without, with) = (sandbox.run(experiment, &[]), sandbox.run(&with_optimal, &["--set", "data.n_reference=5"]));
    assert_eq!(without.means(), with.at("projection", "gaussian").means());

    let rows = |count: usize, role, noise: Option<&str>| {
        let (plain, shift) = (normals(9, role, 0, 4 * count), noise.map(|role| normals(9, role, 0, count)));
        let step = |i: usize, j| shift.as_ref().filter(|_| j == 3).map_or(0.0, |shift| 2.0 * shift[i]);
        Mat::from_fn(count, 4, |i, j| plain[4 * i + j] + step(i, j))
    };
    let (x, weights) = (rows(3, "training rows", None), normals(9, "weights", 0, 4));
    let y = Vec::from_iter(x.row_iter().map(|row| row.iter().zip(&weights).map(|(x, w)| x * w).sum::<f64>()));
    let regression = Regression::new(x.as_ref(), &y, &Settings::new().noise_sd(1.0).prior_sd(1.0)).unwrap();
    let at = |rows: Mat<f64>| regression.at(rows.as_ref()).unwrap();
    let optimal = Method::named("optimal").unwrap();
    let basis = at(rows(5, "reference rows", Some("reference shift noise"))).basis(&optimal, 2).unwrap();
    let expected = at(rows(2, "test rows", Some("shift noise"))).score(basis.as_ref()).unwrap().kl();
    assert_close("kl", with.one("optimal", "kl").mean(), expected, 1e-9);

    sandbox.write("none.toml", with_optimal);
    sandbox.will_not("check none.toml", &["data.n_reference", "no reference rows"]);
}
