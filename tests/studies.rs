//! The findings of docs/studies.md, held to the committed studies.

use crate::committed_experiments::{assert_prints_as, is_clearly_below, rows, run_with};
use crate::support::{Row, Rows, assert_close};

const SHIFTS: [&str; 4] = ["stretch", "move", "noise", "rotate"];
const RANDOM: [&str; 4] = ["gaussian", "achlioptas", "sparse", "countsketch"];

fn under(shift: &str) -> Rows {
    rows("studies/projections").at("data.shift", shift)
}

fn sgd(study: &str) -> Rows {
    rows(&format!("studies/sgd-{study}")).clone()
}

fn sgd_at(option: &str, value: f64) -> Rows {
    sgd(&option.replace('_', "-")).at(&format!("projection.sgd.{option}"), value)
}

#[test]
fn the_table_of_projections_is_what_the_study_gives() {
    for (projection, metric, printed) in [
        ("optimal", "kl_floor", ["1.14", "1.08", "1.16", "0.98"]),
        ("optimal", "kl", ["1.25", "1.17", "1.26", "1.10"]),
        ("optimal-reference", "kl", ["1.39", "1.34", "1.38", "1.22"]),
        ("optimal-train", "kl", ["2.46", "2.79", "3.96", "2.99"]),
        ("pls", "kl", ["2.66", "2.84", "3.91", "3.13"]),
        ("pca", "kl", ["32", "32", "34", "32"]),
        ("sgd-pca", "kl", ["45", "44", "46", "40"]),
        ("gaussian", "kl", ["49", "49", "51", "43"]),
    ] {
        for (shift, printed) in SHIFTS.into_iter().zip(printed) {
            assert_prints_as(under(shift).at("k", 5).one(projection, metric).mean(), printed);
        }
    }
}

#[test]
fn optimal_is_within_one_dimension_of_the_floor_and_nothing_beats_it() {
    for rows in SHIFTS.map(under) {
        let (floor, optimal) = (rows.curve("optimal", "kl_floor").means(), rows.curve("optimal", "kl").means());
        assert!((1..15).all(|i| floor[i] <= optimal[i] && optimal[i] <= floor[i - 1]));
        for row in rows.at("metric", "kl").0 {
            assert!(row.mean() >= optimal[row.number("k") as usize - 1] - 1e-9, "{row:?}");
        }
    }
}

#[test]
fn the_shift_decides_how_often_random_wins_unless_the_labels_are_strong() {
    let wins = rows("studies/wins").curve("gaussian", "kl_win");
    for (d, printed) in [(8, ["36.5", "59.5", "83.5"]), (64, ["5.25", "75.5", "99.75"])] {
        for (delta, printed) in [0.0, 0.5, 2.0].into_iter().zip(printed) {
            assert_prints_as(100.0 * wins.at("data.d", d).at("data.delta", delta).0[0].mean(), printed);
        }
    }
    assert!(wins.0.iter().all(|row| (row.mean() > 0.5) == (row.number("data.delta") > 0.0) && row.se() < 0.0255));
    let strong = run_with("studies/wins", &["--set", "data.weights_sd=1", "--set", "figure=[]"]).rows;
    assert!(strong.curve("gaussian", "kl_win").means().iter().all(|&share| share < 1.0 / 3.0));
}

#[test]
fn using_the_labels_matters_most() {
    for rows in SHIFTS.map(under) {
        let at_5 = rows.at("k", 5);
        let mean = |projection, metric| at_5.one(projection, metric).mean();
        assert!(RANDOM.iter().chain(&["pca"]).all(|blind| mean(blind, "kl_cov") < 0.15 * mean(blind, "kl")));
        assert!(mean("pls", "kl") < mean("pca", "kl") / 8.0);
        assert!(mean("pls", "rmse") < 1.04 * rows.one("full", "rmse").mean());
    }
}

#[test]
fn pca_beats_the_random_families_which_are_alike() {
    for rows in SHIFTS.map(under) {
        for k in 1..=15 {
            let rows = rows.at("k", k);
            let mut random = RANDOM.map(|family| rows.one(family, "kl").mean());
            random.sort_by(f64::total_cmp);
            assert!(random[3] < 1.15 * random[0], "k = {k}: {random:?}");
            assert!(k == 1 || rows.one("pca", "kl").mean() < random[0], "k = {k}");
        }
    }
}

#[test]
fn optimal_on_the_training_inputs_keeps_the_mean_but_falls_behind_pls() {
    for rows in SHIFTS.map(under) {
        let at = |k: usize, projection, metric| rows.at("k", k).one(projection, metric);
        assert_close("rmse", at(1, "optimal-train", "rmse").mean(), rows.one("full", "rmse").mean(), 1e-9);
        assert!(is_clearly_below(&at(10, "pls", "kl"), &at(10, "optimal-train", "kl")));
    }
}

#[test]
fn reference_rows_recover_most_of_what_the_test_inputs_give() {
    for rows in SHIFTS.map(under) {
        let [test, reference, train] =
            ["optimal", "optimal-reference", "optimal-train"].map(|label| rows.at("k", 5).one(label, "kl").mean());
        assert!(train - reference > 0.8 * (train - test), "{test}, {reference}, {train}");
    }
}

#[test]
fn pca_is_last_in_the_covariance() {
    for rows in SHIFTS.map(under) {
        let rows = rows.at("k", 5).at("metric", "kl_cov");
        let pca = rows.one("pca", "kl_cov");
        assert_eq!(rows.means().into_iter().filter(|&other| other < pca.mean()).count(), 9);
        assert!(RANDOM.iter().all(|family| is_clearly_below(&rows.one(family, "kl_cov"), &pca)));
    }
}

#[test]
fn with_small_labels_shift_puts_the_gaussian_basis_ahead_of_pca() {
    for shift in ["stretch", "move", "noise"] {
        let rows = rows("delta-and-k").at("data.shift", shift).at("k", 5);
        let kl = |projection, delta| rows.at("data.delta", delta).one(projection, "kl");
        assert!(is_clearly_below(&kl("pca", 0), &kl("gaussian", 0)));
        assert!((1..=4).all(|delta| kl("gaussian", delta).mean() < kl("pca", delta).mean()), "{shift}");
        assert!(is_clearly_below(&kl("gaussian", 2), &kl("pca", 2)));
    }
}

#[test]
fn the_table_of_sgd_is_what_the_study_gives() {
    for (option, value, overlap, kl) in [
        ("burn_in", 500.0, "0.37", "40"),
        ("burn_in", 0.0, "0.35", "4.1"),
        ("iterates", 30.0, "0.56", "35"),
        ("iterates", 3000.0, "0.31", "44"),
        ("step", 0.01, "0.57", "4.7"),
        ("batch", 1.0, "0.49", "34"),
        ("batch", 64.0, "0.34", "43"),
    ] {
        let rows = sgd_at(option, value);
        assert_prints_as(rows.one("sgd", "pca_overlap").mean(), overlap);
        assert_prints_as(rows.one("sgd", "kl").mean(), kl);
    }
}

#[test]
fn sgds_overlap_is_above_chance_and_far_from_whole_in_every_setting() {
    for study in ["burn-in", "iterates", "step", "batch", "label-noise"] {
        let overlaps = sgd(study).curve("sgd", "pca_overlap").0;
        let is_between = |row: &Row| row.mean() > 5.0 / 20.0 + 4.0 * row.se() && row.mean() < 0.6;
        assert!(overlaps.len() >= 5 && overlaps.iter().all(is_between), "{study}");
    }
}

#[test]
fn a_longer_window_takes_sgd_away_from_pca() {
    // Ten iterates are too few to estimate five axes, so that curve falls from its second point.
    for (study, first) in [("iterates", 1), ("step", 0), ("batch", 0)] {
        let overlaps = sgd(study).curve("sgd", "pca_overlap").0;
        assert!(overlaps[first..].is_sorted_by(|a, b| a.mean() > b.mean()), "{study}");
        assert!(is_clearly_below(overlaps.last().unwrap(), &overlaps[first]));
    }
}

#[test]
fn sgd_beats_pca_only_while_it_descends() {
    for rows in [sgd_at("burn_in", 0.0), sgd_at("step", 0.01)] {
        assert!(rows.one("sgd", "kl").mean() < rows.one("pca", "kl").mean() / 5.0);
    }
    let settled = sgd_at("burn_in", 500.0);
    assert!(is_clearly_below(&settled.one("pca", "kl"), &settled.one("sgd", "kl")));
}

#[test]
fn label_noise_leaves_sgds_overlap_alone() {
    let overlaps = sgd("label-noise").curve("sgd", "pca_overlap").means();
    assert_eq!(overlaps.iter().filter(|overlap| (0.34..0.38).contains(*overlap)).count(), 6);
}
