//! What each built-in projection promises, on random problems of unequal sizes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};
use subspan::faer::{Mat, MatRef};
use subspan::{Method, Regression, Settings};

use crate::support::assert_close;

const RANDOM_KINDS: [&str; 4] = ["gaussian", "achlioptas", "sparse", "countsketch"];

fn normal(rows: usize, columns: usize, seed: u64) -> Mat<f64> {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    Mat::from_fn(rows, columns, |_, _| rng.sample(rand_distr::StandardNormal))
}

fn settings() -> Settings {
    Settings::new().noise_sd(0.6).prior_sd(1.7)
}

fn regression(x: &Mat<f64>, label_size: f64, settings: &Settings) -> Regression {
    Regression::new(x.as_ref(), (normal(x.nrows(), 1, 99) * label_size).col_as_slice(0), settings).unwrap()
}

fn basis(regression: &Regression, kind: &str, options: &str, k: usize) -> Mat<f64> {
    regression.basis(&Method::with_options(kind, options).unwrap(), k).unwrap()
}

fn is_orthonormal(basis: MatRef<'_, f64>) -> bool {
    (basis.transpose() * basis - Mat::<f64>::identity(basis.ncols(), basis.ncols())).norm_max() < 1e-10
}

/// (n, m, d, the size of the labels, a seed).
fn problems() -> impl Strategy<Value = (usize, usize, usize, f64, u64)> {
    (1..14_usize, 1..9_usize, 1..16_usize, prop::sample::select(vec![0.0, 0.05, 1.0, 300.0]), any::<u64>())
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn optimal_is_within_one_dimension_of_the_floor((n, m, d, label_size, seed) in problems()) {
        let (x, x_test) = (normal(n, d, seed), normal(m, d, seed ^ 1) * 3.0);
        for (inputs, rows) in [("test", &x_test), ("train", &x)] {
            let method = Method::with_options("optimal", &format!("inputs = '{inputs}'")).unwrap();
            for (settings, keeps_mean) in [(settings(), false), (settings().keep_full_mean(), true)] {
                let regression = regression(&x, label_size, &settings);
                let (built_on, scored_on) = (regression.at(x_test.as_ref()).unwrap(), regression.at(rows.as_ref()).unwrap());
                for k in 1..=d {
                    let basis = built_on.basis(&method, k).unwrap();
                    let kl = scored_on.score(basis.as_ref()).unwrap().kl();
                    let most = scored_on.floor(if keeps_mean || label_size == 0.0 { k } else { k - 1 }).unwrap();
                    prop_assert!(is_orthonormal(basis.as_ref()));
                    prop_assert!(scored_on.floor(k).unwrap() - 1e-10 <= kl && kl <= most + 1e-10, "{inputs}, k = {k}: {kl} against {most}");
                }
            }
        }
    }

    #[test]
    fn no_projection_at_any_scale_is_below_the_floor((n, m, d, label_size, seed) in problems(), share in 0.0..1.0_f64) {
        let comparison = regression(&normal(n, d, seed), label_size, &settings()).at(normal(m, d, seed ^ 1).as_ref()).unwrap();
        let k = 1 + (share * d as f64) as usize;
        for kind in RANDOM_KINDS.into_iter().chain(["pca", "pls", "optimal", "sgd-pca"]) {
            let basis = comparison.basis(&Method::named(kind).unwrap().seed(seed), k).unwrap();
            prop_assert!(is_orthonormal(basis.as_ref()), "{kind}");
            for scale in [1e-3, 0.5, 1.0, 1.1, 4.0, 1e3] {
                let scores = comparison.score((&basis * scale).as_ref()).unwrap();
                prop_assert!(scores.kl_cov() >= comparison.floor(k).unwrap() - 1e-10, "{kind} × {scale}");
            }
        }
    }

    #[test]
    fn pls_spans_the_krylov_space((n, _, d, _, seed) in problems()) {
        let x = normal(n, d, seed);
        let pls = basis(&regression(&x, 1.0, &settings()), "pls", "", d);
        let mut power = x.transpose() * normal(n, 1, 99);
        for k in 1..=n.min(d) {
            let outside = &power - pls.subcols(0, k) * (pls.subcols(0, k).transpose() * &power);
            prop_assert!(outside.norm_l2() < 1e-9 * power.norm_l2());
            power = x.transpose() * (&x * power);
        }
    }
}

/// A basis that is exact on paper can miss a mean of 1e9 noise sds by rounding alone.
#[test]
fn optimal_keeps_its_bound_beside_a_large_offset() {
    let (x, x_test) = (normal(4, 3, 1) + Mat::full(4, 3, 1e9), normal(1, 3, 2) + Mat::full(1, 3, 1e9));
    let regression = Regression::new(x.as_ref(), (&x * normal(3, 1, 3)).col_as_slice(0), &settings()).unwrap();
    let comparison = regression.at(x_test.as_ref()).unwrap();
    for k in 1..=3 {
        let basis = comparison.basis(&Method::named("optimal").unwrap(), k).unwrap();
        assert!(comparison.score(basis.as_ref()).unwrap().kl() <= comparison.floor(k - 1).unwrap() + 1e-8);
    }
}

#[test]
fn pls_is_completed_from_pca_when_the_krylov_space_runs_out() {
    let x = normal(9, 4, 1);
    let unlabelled = regression(&x, 0.0, &settings());
    assert!((basis(&unlabelled, "pls", "", 4) - basis(&unlabelled, "pca", "", 4)).norm_max() < 1e-12);
    let identity = Regression::new(Mat::identity(3, 3).as_ref(), &[0.0, 3.0, 4.0], &settings()).unwrap();
    let expected = subspan::faer::mat![[0.0, 1.0, 0.0], [0.6, 0.0, 0.8], [0.8, 0.0, -0.6]];
    assert!((basis(&identity, "pls", "", 3) - expected).norm_max() < 1e-12);
}

/// As the offset grows, the Krylov space tends to its direction followed by the Krylov space of the other features.
#[test]
fn pls_goes_on_past_a_singular_value_that_dwarfs_the_rest() {
    let lengths = [1e9, 4.0, 3.0, 2.0, 1.0];
    let x = Mat::from_fn(5, 5, |i, j| if i == j { lengths[i] } else { 0.0 });
    let pls = basis(&Regression::new(x.as_ref(), &[1e9, 1.0, 1.0, 1.0, 1.0], &settings()).unwrap(), "pls", "", 3);
    for power in [1, 3] {
        let expected = Mat::from_fn(5, 1, |i, _| if i == 0 { 0.0 } else { lengths[i].powi(power) });
        assert!((&pls * (pls.transpose() * &expected) - &expected).norm_max() < 1e-9);
    }
}

#[test]
fn the_four_scales_are_one_draw() {
    let (d, k) = (30, 7);
    let regression = regression(&normal(3, d, 1), 1.0, &settings());
    for kind in RANDOM_KINDS {
        let [raw, unit, jl, orthonormal] = ["raw", "unit", "jl", "orthonormal"]
            .map(|scale| basis(&regression, kind, &format!("scale = '{scale}'"), k));
        assert!(
            (unit * (d as f64).sqrt() - &raw).norm_max() < 1e-14 && (jl * (k as f64).sqrt() - &raw).norm_max() < 1e-14
        );
        assert!((&orthonormal * (orthonormal.transpose() * &raw) - &raw).norm_max() < 1e-12, "{kind}");
    }
}

#[test]
fn random_entries_have_their_distributions() {
    let regression = regression(&normal(1, 2500, 1), 1.0, &settings());
    for (kind, options, density) in
        [("achlioptas", "", 1.0 / 3.0), ("sparse", "", 0.02), ("sparse", "density = 0.25", 0.25), ("gaussian", "", 1.0)]
    {
        let raw = basis(&regression, kind, &format!("scale = 'raw'\n{options}"), 100);
        let entries: Vec<f64> =
            raw.col_iter().flat_map(|column| column.iter().copied()).filter(|&entry| entry != 0.0).collect();
        assert_close("density", entries.len() as f64 / 250_000.0, density, 0.06);
        assert_close("variance", raw.squared_norm_l2() / 250_000.0, 1.0, 0.06);
        assert!((raw.sum() / 250_000.0).abs() < 0.01);
        assert!(kind == "gaussian" || entries.iter().all(|entry| (entry * entry * density - 1.0).abs() < 1e-12));
    }
}

#[test]
fn the_sparsest_basis_has_no_empty_or_dependent_column() {
    let raw = basis(&regression(&normal(1, 10, 1), 1.0, &settings()), "sparse", "scale = 'raw'\ndensity = 0.1", 10);
    assert!(raw.singular_values().unwrap()[9] > 1e-3);
}

#[test]
fn countsketch_deals_each_feature_to_one_column() {
    let raw = basis(&regression(&normal(1, 23, 1), 1.0, &settings()), "countsketch", "scale = 'raw'", 5);
    assert!(raw.row_iter().all(|row| row.norm_l1() == 1.0 && row.norm_max() == 1.0));
    assert!(raw.col_iter().all(|column| [4.0, 5.0].contains(&column.norm_l1())));
}

#[test]
fn sgd_is_stable_at_any_scale_and_names_a_step_that_is_not() {
    for scale in [1e-8, 1.0, 1e8] {
        let regression = regression(&(normal(40, 6, 1) * scale), 1.0, &settings());
        for options in ["", "batch = 1\nstep = 1"] {
            assert!(is_orthonormal(basis(&regression, "sgd-pca", options, 3).as_ref()));
        }
        let error = regression.basis(&Method::with_options("sgd-pca", "step = 50").unwrap(), 3).unwrap_err();
        crate::support::assert_mentions(&error.to_string(), &["diverged", "step = 50"]);
    }
}

/// With one row the gradient has no noise, and every iterate lies along that row.
#[test]
fn sgd_follows_the_gradient() {
    let regression = Regression::new(subspan::faer::mat![[3.0, 0.0, 4.0]].as_ref(), &[2.0], &settings()).unwrap();
    let axis = basis(&regression, "sgd-pca", "burn_in = 0\niterates = 20", 1);
    assert_close("cosine", (0.6 * axis[(0, 0)] + 0.8 * axis[(2, 0)]).abs(), 1.0, 1e-12);
}
