//! `fit` and `predict`, and the model file between them.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Output, Rows, Sandbox, assert_close, assert_mentions, repository};

const TRAIN: &str = "examples/sensors-train.csv --target strength";

fn with_examples() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("examples"), "examples");
    sandbox
}

fn with_fixture() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/v1/model"), ".");
    sandbox
}

fn words(command: &str) -> Vec<&str> {
    command.split_whitespace().collect()
}

#[track_caller]
fn predict(sandbox: &Sandbox, arguments: &str) -> Rows {
    let output = sandbox.succeeds(&words(&format!("predict {arguments}")));
    assert!(output.stdout.starts_with("mean,sd\n"), "{}", output.stdout);
    sandbox.write("predicted.csv", output.stdout);
    sandbox.rows("predicted.csv")
}

#[track_caller]
fn assert_same_predictions(got: &Rows, expected: &Rows) {
    assert_eq!(got.0.len(), expected.0.len());
    for (got, expected) in got.0.iter().zip(&expected.0) {
        assert_close("mean", got.mean(), expected.mean(), 1e-12);
        assert_close("sd", got.number("sd"), expected.number("sd"), 1e-12);
    }
}

/// Fits and compares with the same `flags`, and scores the predictions for the rows of `file` that `is_held_out` picks.
#[track_caller]
fn assert_scores_as_compared(projection: &str, flags: &str, file: &str, is_held_out: impl Fn(usize) -> bool) {
    let (sandbox, shared) = (with_examples(), format!("{TRAIN} --projection {projection} {flags}"));
    sandbox.succeeds(&words(&format!("compare {shared} --k 2,3,6 --trials 1 --out out")));
    sandbox.succeeds(&words(&format!("fit {shared} --k 3 {} --out model.npz", crate::support::PROJECTED)));
    let (predicted, truth) = (predict(&sandbox, &format!("model.npz {file}")).0, sandbox.rows(file).0);
    assert_eq!(predicted.len(), truth.len());

    let (mut squares, mut losses, mut count) = (0.0, 0.0, 0.0);
    for index in (0..truth.len()).filter(|&index| is_held_out(index)) {
        let (error, sd) = (truth[index].number("strength") - predicted[index].mean(), predicted[index].number("sd"));
        squares += error * error;
        losses += 0.5 * ((error / sd).powi(2) + std::f64::consts::TAU.ln()) + sd.ln();
        count += 1.0;
    }
    let compared = sandbox.rows("out/results.csv").at("k", 3);
    assert_close(&format!("rmse of {shared}"), (squares / count).sqrt(), compared.one(projection, "rmse").mean(), 1e-9);
    assert_close(&format!("nll of {shared}"), losses / count, compared.one(projection, "nll").mean(), 1e-9);
}

#[track_caller]
fn assert_scores_the_test_file_as_compared(projection: &str, flags: &str) {
    let test = "examples/sensors-test.csv";
    assert_scores_as_compared(projection, &format!("--test {test} {flags}"), test, |_| true);
}

#[test]
fn predictions_score_as_compare_reports() {
    for projection in ["pca", "pls", "optimal", "optimal-train"] {
        assert_scores_the_test_file_as_compared(projection, "");
    }
    for flags in ["--preprocess center", "--preprocess none", "--train-rows 1..12 --drop pressure_2"] {
        assert_scores_the_test_file_as_compared("pls", flags);
    }
}

#[test]
fn a_random_projection_is_that_of_compares_first_trial() {
    for projection in ["gaussian", "sparse", "countsketch", "sgd-pca"] {
        assert_scores_the_test_file_as_compared(projection, "--seed 5");
    }
    assert_scores_the_test_file_as_compared("gaussian", "--set projection.gaussian.scale=jl");
}

#[test]
fn a_model_that_keeps_the_full_mean_scores_as_compare_reports() {
    for projection in ["pca", "optimal"] {
        assert_scores_the_test_file_as_compared(projection, "--set model.mean=full");
    }
}

#[test]
fn rows_that_a_split_holds_out_score_as_compare_reports() {
    let train = "examples/sensors-train.csv";
    assert_scores_as_compared("optimal", "--split 201..", train, |index| index >= 200);
    let rows = Rows::read(&repository(train)).0;
    assert_scores_as_compared("pls", "--split humidity_1>50", train, |index| rows[index].number("humidity_1") > 50.0);
}

#[test]
fn fit_and_compare_hold_out_the_same_random_fraction() {
    // One row of six is held out. Which one is not reported, but it is the one whose absence gives the same model.
    let sandbox = Sandbox::new();
    let rows = ["1,2,3.5", "2,1,5.25", "4,4,6", "3,7,9.5", "5,3,8", "6,6,9.75"];
    sandbox.write("all.csv", format!("a,b,y\n{}\n", rows.join("\n")));
    let flags = "all.csv --target y --projection pca --k 1 --noise-sd 1 --prior-sd 1";
    let fit = |split: &str| {
        sandbox.succeeds(&words(&format!("fit {flags} {split} --out model.npz")));
        predict(&sandbox, "model.npz all.csv").means()
    };
    let without: Vec<Vec<f64>> = (1..=6).map(|row| fit(&format!("--split {row}..{row}"))).collect();
    for seed in 0..3 {
        let split = format!("--split 0.17 --seed {seed}");
        let means = fit(&split);
        let row = (0..6).find(|&row| (without[row][row] - means[row]).abs() < 1e-12).unwrap();
        sandbox.succeeds(&words(&format!("compare {flags} {split} --out out")));
        let error = (sandbox.rows("all.csv").0[row].number("y") - means[row]).abs();
        assert_close("rmse", sandbox.rows("out/results.csv").one("pca", "rmse").mean(), error, 1e-10);
    }
}

#[test]
fn without_test_rows_fit_takes_every_row_and_optimal_says_what_it_used() {
    let sandbox = with_examples();
    let output = sandbox.succeeds(&words(&format!("fit {TRAIN} --projection optimal --k 3 --out a.npz")));
    assert_mentions(&output.stdout, &["fitted on 300 rows"]);
    assert_mentions(&output.stderr, &["optimal is built on the training inputs"]);
    sandbox.succeeds(&words(&format!("fit {TRAIN} --projection optimal-train --k 3 --out b.npz")));
    let [a, b] = ["a.npz", "b.npz"].map(|model| predict(&sandbox, &format!("{model} examples/sensors-test.csv")));
    assert_same_predictions(&a, &b);
}

#[test]
fn fit_refuses_too_large_a_k_and_never_replaces_its_data() {
    let sandbox = with_fixture();
    let (fit, before) = ("fit train.csv --target yield --drop batch --projection pca", sandbox.read("train.csv"));
    sandbox.refuses(&words(&format!("{fit} --k 5 --out new.npz")), &["--k", "d = 4"]);
    sandbox.refuses(&words(&format!("{fit} --k 2 --out ./train.csv")), &["--out ./train.csv", "new file"]);
    assert!(!sandbox.path("new.npz").exists());
    assert_eq!(sandbox.read("train.csv"), before);
}

#[test]
fn a_model_of_format_1_still_gives_its_predictions() {
    let sandbox = with_fixture();
    assert_same_predictions(&predict(&sandbox, "model.npz input.csv"), &sandbox.rows("expected.csv"));
}

#[test]
fn a_model_fitted_now_gives_the_fixtures_predictions() {
    let sandbox = with_fixture();
    sandbox.succeeds(&words(
        "fit train.csv --target yield --drop batch --projection pca --k 2 --noise-sd 0.5 --prior-sd 2 \
         --variance subspace --no-calibrate --out now.npz",
    ));
    assert_same_predictions(&predict(&sandbox, "now.npz input.csv"), &sandbox.rows("expected.csv"));
}

/// The fixture's input with these columns, whose names may differ in case. A column `note` holds words.
fn input_with(sandbox: &Sandbox, columns: &[&str]) {
    let mut text = columns.join(",") + "\n";
    for row in sandbox.rows("input.csv").0 {
        let cell = |column: &&str| if *column == "note" { "fine" } else { row.text(&column.to_lowercase()) };
        text += &(Vec::from_iter(columns.iter().map(cell)).join(",") + "\n");
    }
    sandbox.write("changed.csv", text);
}

#[test]
fn predict_matches_columns_by_name_and_ignores_extra_ones() {
    let sandbox = with_fixture();
    input_with(&sandbox, &["Time", "note", "größe", "HEAT", "flow"]);
    assert_same_predictions(&predict(&sandbox, "model.npz changed.csv"), &sandbox.rows("expected.csv"));
}

#[test]
fn predict_names_every_missing_column() {
    let sandbox = with_fixture();
    input_with(&sandbox, &["heat", "note", "größe"]);
    sandbox.refuses(&["predict", "model.npz", "changed.csv"], &["changed.csv", "lacks", "\"flow\"", "\"time\""]);
}

#[test]
fn a_row_with_a_gap_is_refused_or_keeps_its_place() {
    let sandbox = with_fixture();
    sandbox.write("gap.csv", sandbox.read("input.csv").replacen('\n', "\n1,,3,4\n", 1));
    sandbox.refuses(&["predict", "model.npz", "gap.csv"], &["line 2", "\"flow\"", "--missing"]);
    let mut predicted = predict(&sandbox, "model.npz gap.csv --missing drop-rows");
    let gap = predicted.0.remove(0);
    assert_eq!((gap.text("mean"), gap.text("sd")), ("", ""));
    assert_same_predictions(&predicted, &sandbox.rows("expected.csv"));
}

/// Many more rows than `predict` reads at once, or than a pipe holds.
fn write_long_input(sandbox: &Sandbox) {
    let input = sandbox.read("input.csv");
    let (header, rows) = input.split_once('\n').unwrap();
    sandbox.write("long.csv", format!("{header}\n{}", rows.repeat(3000)));
}

#[test]
fn predict_gives_a_row_for_each_row_of_a_long_file() {
    let sandbox = with_fixture();
    write_long_input(&sandbox);
    let expected = Rows(vec![sandbox.rows("expected.csv").0; 3000].concat());
    assert_same_predictions(&predict(&sandbox, "model.npz long.csv"), &expected);
}

#[test]
fn predict_stops_quietly_when_its_reader_does() {
    let sandbox = with_fixture();
    write_long_input(&sandbox);
    let mut command = sandbox.command(&["predict", "model.npz", "long.csv"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "mean,sd");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""));
}

#[test]
fn a_cut_off_model_is_refused() {
    let sandbox = with_fixture();
    let model = std::fs::read(sandbox.path("model.npz")).unwrap();
    for length in [2, 100, model.len() / 2, model.len() - 30, model.len() - 3] {
        sandbox.write("cut.npz", &model[..length]);
        sandbox.refuses(&["predict", "cut.npz", "input.csv"], &["cut.npz", "damaged"]);
    }
}

#[test]
fn a_changed_byte_is_refused_unless_it_changes_no_prediction() {
    let sandbox = with_fixture();
    let model = std::fs::read(sandbox.path("model.npz")).unwrap();
    let whole = sandbox.succeeds(&["predict", "model.npz", "input.csv"]).stdout;
    let noise_sd = model.windows(8).position(|bytes| bytes == 0.5_f64.to_le_bytes()).unwrap();
    for at in (0..model.len()).step_by(53).chain([noise_sd]) {
        let mut changed = model.clone();
        changed[at] ^= 0x10;
        sandbox.write("changed.npz", changed);
        let output = Output::of(&mut sandbox.command(&["predict", "changed.npz", "input.csv"]));
        if output.code != Some(0) || at == noise_sd {
            assert_eq!((output.code, output.stdout.as_str()), (Some(2), ""), "byte {at}: {}", output.stderr);
            assert_mentions(&output.stderr, &["changed.npz"]);
        } else {
            assert_eq!(output.stdout, whole, "byte {at}");
        }
    }
}

#[test]
fn a_newer_model_and_a_file_that_is_no_model_are_told_apart() {
    let sandbox = with_fixture();
    sandbox.refuses(&["predict", "newer.npz", "input.csv"], &["newer.npz", "version 999", "upgrade"]);
    sandbox.refuses(&["predict", "input.csv", "model.npz"], &["input.csv is not a subspan model", "subspan fit"]);
    sandbox.write("empty.npz", "");
    sandbox.refuses(&["predict", "empty.npz", "input.csv"], &["empty.npz is not a subspan model"]);
}
