//! Each verdict of docs/paper.md, held to the committed experiments.

use crate::committed_experiments::{
    assert_prints_as, assert_within_four_errors, is_clearly_below, rises, rows, run_with,
};
use crate::support::{Row, Rows, assert_close, repository};

const DELTA: &str = "data.delta";
const RAW: &str = "gaussian-raw";
const ORTHONORMAL: &str = "gaussian-orthonormal";

/// The paper's f: PCA's `kl` minus this projection's.
fn f(rows: &Rows, projection: &str, delta: f64) -> Row {
    rows.at(DELTA, delta).one(projection, "kl_gain")
}

fn is_clearly_positive(row: &Row) -> bool {
    row.mean() > 3.0 * row.se()
}

fn is_clearly_negative(row: &Row) -> bool {
    row.mean() < -3.0 * row.se()
}

/// The neighbouring δ between which a rising curve crosses zero.
fn crossing(curve: &Rows) -> (f64, f64) {
    assert!(rises(&curve.means()), "{:?}", curve.means());
    let pair = curve.0.windows(2).find(|pair| pair[0].mean() < 0.0 && pair[1].mean() > 0.0).unwrap();
    (pair[0].number(DELTA), pair[1].number(DELTA))
}

#[test]
fn the_counter_example_has_the_printed_order_at_half_the_printed_values() {
    let (pca, gamma) = (1.5_f64.ln() - 1.0 / 3.0, 1.35_f64.ln() - 2.0 / 9.0);
    for (labels, projection, doubled, printed) in [
        ("(0, 0, 0)", "pca", pca, "0.07"),
        ("(0, 0, 0)", "gamma", gamma, "0.08"),
        ("(0, 1, 0)", "pca", pca + 1.0 / 6.0, "0.24"),
        ("(0, 1, 0)", "gamma", gamma + 5.0 / 54.0, "0.17"),
    ] {
        let kl = rows("paper/counter-example").at("data.target", labels).one(projection, "kl").mean();
        assert_close(projection, kl, doubled / 2.0, 1e-12);
        assert_prints_as(2.0 * kl, printed);
    }
}

#[test]
fn both_figures_match_the_reference_curves() {
    let reference = Rows::read(&repository("tests/reference/paper_curves.csv"));
    for (name, weights_mean) in [("paper/figure-1", 0), ("paper/figure-2", 10)] {
        let far = run_with(name, &["--set", "sweep.data.delta=[10, 100]"]).rows;
        let expected = reference.at("weights_mean", weights_mean).0;
        assert_eq!(expected.len(), 27);
        for expected in expected {
            let delta = expected.number("delta");
            let got = if delta < 10.0 { rows(name) } else { &far };
            let got = got.at(DELTA, delta).one(expected.text("projection"), "kl");
            let allowed = 4.0 * got.se().hypot(expected.se());
            assert!((got.mean() - expected.number("kl")).abs() <= allowed, "{got:?} against {expected:?}");
        }
    }
}

#[test]
fn theorem_1_is_exact() {
    let rows = rows("paper/theorem-1");
    let (computed, theorem) = (rows.curve("pca", "kl").means(), rows.curve("paper", "paper_theorem_1").means());
    assert_eq!((computed.len(), theorem.len()), (11 * 19, 11 * 19));
    computed.iter().zip(theorem).for_each(|(&kl, theorem)| assert_close("theorem 1", theorem, kl, 1e-12));
}

#[test]
fn equation_5_has_the_wrong_sign_without_shift_until_it_is_mended() {
    for (d, exact, printed, mended) in [(20, "-0.089", "0.093", "-0.095"), (200, "-0.1120", "0.097", "-0.1121")] {
        let rows = rows("paper/equation-5").at("data.d", d).at(DELTA, 0);
        let f = |projection, metric| rows.one("pca", "kl_cov").mean() - rows.one(projection, metric).mean();
        assert_prints_as(f(RAW, "kl_cov"), exact);
        assert_prints_as(f("paper", "paper_equation_5"), printed);
        assert_prints_as(f("paper", "paper_equation_5_mended"), mended);
    }
}

#[test]
fn mended_equation_5_fails_once_one_direction_dominates() {
    let error = |d: usize, delta: f64, metric| {
        let rows = rows("paper/equation-5").at("data.d", d).at(DELTA, delta);
        rows.one("paper", metric).mean() / rows.one(RAW, "kl_cov").mean() - 1.0
    };
    let mended = |d, halves: u8| error(d, f64::from(halves) / 2.0, "paper_equation_5_mended");
    assert!((0..=2).all(|halves| mended(20, halves).abs() < 0.03));
    assert!((0..=12).all(|halves| mended(200, halves).abs() < 0.01));
    assert!(mended(20, 12) < -1.0 && error(20, 6.0, "paper_equation_5").abs() < 1.0);
}

#[test]
fn appendix_9_starts_negative_and_rises_but_crosses_zero_late() {
    let rows = rows("paper/appendix-9");
    let closed_form = rows.curve("paper", "paper_appendix_9");
    assert_prints_as(closed_form.means()[0], "-0.112");
    assert_eq!(crossing(&closed_form), (3.5, 3.75));
    assert_eq!(crossing(&rows.curve(RAW, "kl_gain")), (1.0, 1.25));
}

#[test]
fn with_small_labels_the_raw_basis_overtakes_pca() {
    let rows = rows("paper/figure-1");
    assert_prints_as(f(rows, RAW, 0.0).mean(), "-0.092");
    assert_eq!(crossing(&rows.curve(RAW, "kl_gain")), (1.0, 1.25));
    assert!(is_clearly_negative(&f(rows, RAW, 1.0)) && is_clearly_positive(&f(rows, RAW, 1.25)));
}

#[test]
fn with_large_labels_pca_stays_ahead_of_the_raw_basis() {
    let curve = rows("paper/figure-2").curve(RAW, "kl_gain");
    assert_prints_as(curve.means()[0], "-31.9");
    assert!(rises(&curve.means()) && curve.0.iter().all(is_clearly_negative));
    assert!(is_clearly_negative(&f(&rows("paper/equation-8").at("data.d", 20), RAW, 1e6)));
}

#[test]
fn equation_8_describes_the_mean_term_at_large_d_while_f_grows_like_ln_delta() {
    for (d, shares) in [(20, 0.65..0.8), (200, 0.95..1.0)] {
        let rows = rows("paper/equation-8").at("data.d", d);
        let far = rows.at(DELTA, 1e6);
        let limit = far.one("paper", "paper_equation_8");
        assert_within_four_errors(&limit, -5.0 * 100.01 / 12.0);
        let mean_term = far.one("pca", "kl_mean").mean() - far.one(RAW, "kl_mean").mean();
        assert!(shares.contains(&(mean_term / limit.mean())), "d = {d}: {mean_term}");
        assert_close("growth", f(&rows, RAW, 1e6).mean() - f(&rows, RAW, 1e4).mean(), 100_f64.ln(), 1e-3);
    }
}

#[test]
fn an_orthonormal_basis_ties_without_shift_and_wins_with_any() {
    for name in ["paper/figure-1", "paper/figure-2"] {
        let curve = rows(name).curve(ORTHONORMAL, "kl_gain").0;
        assert_within_four_errors(&curve[0], 0.0);
        assert!(curve[1..].iter().all(is_clearly_positive), "{name}");
    }
}

#[test]
fn pcas_lead_shrinks_as_the_basis_nears_orthonormal() {
    for (weights_mean, printed) in [(0, ["-0.092", "-0.039", "-0.013"]), (10, ["-31.9", "-13.0", "-3.4"])] {
        let rows = rows("paper/scale").at("data.weights_mean", weights_mean);
        for (projection, printed) in [RAW, "gaussian-jl", "gaussian-unit"].into_iter().zip(printed) {
            assert_prints_as(f(&rows, projection, 0.0).mean(), printed);
        }
        assert_within_four_errors(&f(&rows, ORTHONORMAL, 0.0), 0.0);
    }
}

#[test]
fn sgd_nears_pca_only_as_the_spectrum_steepens() {
    let rows = rows("paper/sgd");
    let overlaps = rows.curve("sgd-pca", "pca_overlap").means();
    assert_eq!(overlaps.len(), 5);
    for (overlap, printed) in overlaps.into_iter().zip(["0.27", "0.37", "0.65", "0.79", "0.86"]) {
        assert_prints_as(overlap, printed);
    }
    rows.curve("gaussian", "pca_overlap").0.iter().for_each(|row| assert_within_four_errors(row, 5.0 / 20.0));
}

#[test]
fn larger_labels_delay_the_raw_basiss_win_but_not_the_orthonormal_ones() {
    let gains = |scale| rows("paper/winner").at("projection.gaussian.scale", scale).curve("gaussian", "kl_gain").0;
    let first_win = |row: &[Row]| row.iter().find(|cell| cell.mean() > 0.0).map_or(f64::MAX, |cell| cell.number(DELTA));
    let raw = gains("raw");
    let by_size = raw.chunk_by(|a, b| a.text("data.weights_sd") == b.text("data.weights_sd"));
    let wins: Vec<f64> = by_size.map(first_win).collect();
    assert!(wins.is_sorted());
    assert_eq!((wins[0], wins[7], wins[10]), (1.5, 3.0, f64::MAX));
    assert_eq!(gains("orthonormal").into_iter().filter(is_clearly_positive).count(), 12 * 20);
}

#[test]
fn sparsity_is_nearly_free_until_the_basis_misses_the_shifted_axis() {
    for delta in [1, 5] {
        let rows = rows("paper/sparsity").at(DELTA, delta);
        let kl = |projection, density| rows.at("projection.sparse.density", density).one(projection, "kl");
        assert!(rows.curve("sparse", "kl").means().is_sorted_by(|a, b| a > b));
        assert!(is_clearly_below(&kl("sparse", 1.0), &kl("gaussian", 1.0)));
        assert!(kl("sparse", 0.3).mean() < 1.05 * kl("gaussian", 0.3).mean());
        assert!(is_clearly_below(&kl("gaussian", 0.05), &kl("sparse", 0.05)));
        assert!(is_clearly_below(&kl("sparse", 0.05), &kl("pca", 0.05)));
    }
}

#[test]
fn label_noise_hurts_only_the_raw_basis() {
    let rows = rows("paper/label-noise");
    let raw = |sd| f(&rows.at("data.label_sd", sd), RAW, 3.0);
    assert!(is_clearly_positive(&raw(0.8)) && is_clearly_negative(&raw(1.0)));
    let orthonormal = |delta| rows.at(DELTA, delta).curve(ORTHONORMAL, "kl_gain");
    orthonormal(0).0.iter().for_each(|row| assert_within_four_errors(row, 0.0));
    assert!(is_clearly_positive(&orthonormal(3).0[0]) && rises(&orthonormal(3).means()));
}
