//! Tables that are easy to misread, or to compute wrongly on. The expected numbers are NumPy's.

use crate::support::{Output, Sandbox, assert_close, assert_mentions, repository};

const PLAIN: &str = "on 48 rows; noise_sd = 0.09535";
const CLEAN: &str = "on 24 rows; noise_sd = 0.3135, prior_sd = 1.094";

fn tables() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/faults"), ".");
    sandbox
}

/// The arguments of `fit`, with the usual flags that `command` does not give.
fn fitting(command: &str) -> Vec<String> {
    let mut words =
        shlex::split(&format!("fit {command} --projection pca {} --out m.npz", crate::support::PROJECTED)).unwrap();
    for usual in [["--target", "y"], ["--k", "1"]].iter().filter(|[flag, _]| !command.contains(flag)) {
        words.extend(usual.map(String::from));
    }
    words
}

impl Sandbox {
    #[track_caller]
    fn fits(&self, command: &str) -> Output {
        self.succeeds(&Vec::from_iter(fitting(command).iter().map(String::as_str)))
    }

    #[track_caller]
    fn refuses_to_fit(&self, command: &str, parts: &[&str]) {
        self.refuses(&Vec::from_iter(fitting(command).iter().map(String::as_str)), parts);
    }

    #[track_caller]
    fn predicts(&self, file: &str) -> Vec<(f64, f64)> {
        let printed = self.succeeds(&["predict", "m.npz", file]).stdout;
        let pair = |line: &str| line.split_once(',').map(|(mean, sd)| (mean.parse().unwrap(), sd.parse().unwrap()));
        printed.lines().skip(1).map(|line| pair(line).unwrap()).collect()
    }

    fn weights(&self) -> Vec<f64> {
        subspan::Model::load(self.path("m.npz")).unwrap().weights().to_vec()
    }
}

#[test]
fn one_quantity_in_two_units_gives_the_same_model_in_any_order() {
    let sandbox = tables();
    for file in ["kelvin200.csv", "kelvin200_reordered.csv"] {
        assert_mentions(&sandbox.fits(&format!("{file} --k 3")).stdout, &["noise_sd = 1.004, prior_sd = 0.9032"]);
        assert!(sandbox.weights().iter().all(|weight| weight.abs() < 10.0));
    }
}

#[test]
fn large_offsets_without_centring_keep_their_weights() {
    let sandbox = tables();
    sandbox.fits("epoch.csv --k 2 --preprocess none --noise-sd 1 --prior-sd 1000");
    // In 60-digit arithmetic. The condition number is 6e11, at which LAPACK's SVD is off by 0.4%.
    for (weight, exact) in sandbox.weights().into_iter().zip([0.47744, -0.47744]) {
        assert_close("a weight", weight, exact, 4e-3);
    }
}

#[test]
fn a_column_that_varies_only_by_rounding_is_constant() {
    let sandbox = tables();
    assert_mentions(&sandbox.fits("near_constant.csv --k 4").stderr, &["constant", "\"x4\""]);
    let (mean, sd) = sandbox.predicts("near_constant_new.csv")[1];
    assert_close("the mean", mean, 2.300, 3e-4);
    assert_close("the sd", sd, 0.497, 2e-3);
}

#[test]
fn ordinary_files_read_as_their_originals() {
    let sandbox = tables();
    for (command, expected) in [
        ("plain.csv", PLAIN),
        ("totals.xlsx", PLAIN),
        ("spill.xlsx --drop note", PLAIN),
        ("py2.npy --target 3", PLAIN),
        ("nested.parquet --drop tags", PLAIN),
        ("clean.csv", CLEAN),
        ("transposed.csv --transpose", CLEAN),
        ("repeated_name.csv --target 4", CLEAN),
        ("repeated_dropped.csv --drop 1", CLEAN),
        ("two_headers.csv --train-rows 2..", CLEAN),
    ] {
        let output = sandbox.fits(command);
        assert_mentions(&output.stdout, &[expected]);
        // One principal axis predicts these labels badly, which is all that there is to warn of.
        let is_about_the_file = |line: &str| line.contains("warning") && !line.contains("--calibrate");
        assert!(!output.stderr.lines().any(is_about_the_file), "{command}: {}", output.stderr);
    }
}

#[test]
fn a_repeated_name_is_told_apart_in_new_rows_too() {
    let sandbox = tables();
    sandbox.fits("clean.csv --k 2");
    let expected = sandbox.predicts("clean.csv");
    for (file, flags) in [("repeated_name.csv", "--target 4"), ("repeated_dropped.csv", "--drop 1")] {
        sandbox.fits(&format!("{file} {flags} --k 2"));
        assert_eq!(sandbox.predicts(file), expected);
    }
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    let sandbox = tables();
    let cases: [(&str, &[&str]); 7] = [
        ("formulas_xlsxwriter.xlsx", &["never calculated", "open the workbook", "save it"]),
        ("formulas_openpyxl.xlsx --missing drop-rows", &["never calculated", "open the workbook", "save it"]),
        ("cjk_date.xlsx", &["does not hold numbers", "such as \"20", "--drop"]),
        ("dur_ms.parquet --k 3", &["durations", "--drop"]),
        ("crc.parquet", &["damaged", "checksum"]),
        ("stray_quotes.csv --drop note", &["lines 6 to 17"]),
        ("transposed.csv", &["has no column \"y\"", "--transpose"]),
    ];
    assert_mentions(&sandbox.fits("late_text.csv --missing mean").stderr, &["categories", "\"rare\" (2 levels)"]);
    std::fs::remove_file(sandbox.path("m.npz")).unwrap();
    cases.into_iter().for_each(|(command, parts)| sandbox.refuses_to_fit(command, parts));
}

fn raw_rows(sandbox: &Sandbox, file: &str) -> subspan_data::Matrix {
    subspan_data::read_matrix(file, &subspan_data::InputRoot::at(&sandbox.path(""))).unwrap()
}

#[test]
fn booleans_that_are_stored_as_words_keep_their_values() {
    let table = raw_rows(&tables(), "bool_words.xlsx");
    let column = |index: usize| table.values[index..].iter().step_by(table.columns);
    let flags = (0..table.columns).find(|&index| column(index).all(|value| [0.0, 1.0].contains(value))).unwrap();
    assert_eq!((table.rows, column(flags).sum::<f64>()), (48, 25.0));
}

#[test]
fn a_decimal_comma_needs_no_leading_zero() {
    assert_eq!(raw_rows(&tables(), "spss.csv").values[..6], [0.32, -0.36, -1.9, -0.11, -0.8, 1.08]);
}

#[test]
fn times_are_compared_as_times() {
    let sandbox = tables();
    for file in ["time.csv", "time.xlsx", "time_polars.csv"] {
        let output = sandbox.fits(&format!("{file} --drop t --split 't >= 2024-01-02 07:00'"));
        assert_mentions(&output.stdout, &["on 31 rows"]);
    }
}

#[test]
fn a_missing_word_is_missing_for_a_split_too() {
    let sandbox = tables();
    for file in ["na.csv", "na.parquet"] {
        let output = sandbox.fits(&format!("{file} --drop site --split 'site == south' --missing drop-rows"));
        assert_mentions(&output.stdout, &["on 26 rows"]);
    }
}

#[test]
fn a_second_header_row_is_named() {
    assert_mentions(
        &tables().fits("two_headers.csv").stderr,
        &["warning: two_headers.csv, line 2", "--train-rows 2.."],
    );
}

#[test]
fn an_empty_row_keeps_its_place_among_the_predictions() {
    let sandbox = tables();
    sandbox.fits("clean.csv --k 3 --missing mean");
    let predictions = sandbox.predicts("empty_row.csv");
    assert_eq!(predictions.len(), 5);
    assert_close("the mean", predictions[2].0, -2.49, 2e-3);
    assert_close("the sd", predictions[2].1, 0.3135, 2e-4);
    sandbox.fits("clean.csv --k 3");
    assert_eq!(sandbox.succeeds(&["predict", "m.npz", "empty_row.csv"]).stdout.lines().nth(3), Some(","));
}

#[test]
fn far_rows_and_codes_for_missing_are_warned_of_and_kept_with_the_results() {
    let sandbox = tables();
    sandbox.write("far.csv", "a,b,c,y\n1,2,3,4\n1,2e5,3,4\n-999,2,3,4\n");
    for preprocess in ["standardize", "center", "none"] {
        sandbox.fits(&format!("clean.csv --preprocess {preprocess}"));
        let warned = sandbox.succeeds(&["predict", "m.npz", "far.csv"]).stderr;
        assert_mentions(&warned, &["absurdly far from the training rows in column \"b\"", "--na=-999"]);
        assert!(!sandbox.succeeds(&["predict", "m.npz", "clean.csv"]).stderr.contains("warning"));
    }
    let compared = sandbox.succeeds(&["compare", "clean.csv", "--target", "y", "--test", "far.csv", "--out", "out"]);
    assert_eq!(compared.stderr.matches("absurdly far").count(), 1, "{}", compared.stderr);
    assert_mentions(&sandbox.read("out/report.html"), &["absurdly far", "-999"]);
}
