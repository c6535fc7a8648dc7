//! Fits of very precise, very uniform and slightly wrong tables.

use crate::support::*;

/// Evenly spread over (−1, 1), so with an sd of 1/√3.
fn draws(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / 2_f64.powi(52) - 1.0
    }
}

/// Rows of three features and their label, 30a + 20b + 10c with noise of this sd.
fn linear(count: usize, noise_sd: f64, seed: u64) -> Vec<Vec<f64>> {
    let mut draw = draws(seed);
    let mut row = || {
        let [a, b, c] = [draw(), draw(), draw()];
        vec![a, b, c, 30.0 * a + 20.0 * b + 10.0 * c + noise_sd * 3_f64.sqrt() * draw()]
    };
    (0..count).map(|_| row()).collect()
}

fn csv(header: &str, rows: &[Vec<f64>]) -> String {
    let line = |row: &Vec<f64>| Vec::from_iter(row.iter().map(f64::to_string)).join(",");
    format!("{header}\n{}\n", Vec::from_iter(rows.iter().map(line)).join("\n"))
}

fn table(header: &str, rows: &[Vec<f64>]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", csv(header, rows));
    sandbox
}

const FIT: &str = "fit t.csv --target y --out m.npz";

#[test]
fn the_tuned_model_is_as_precise_as_its_labels_and_finds_their_noise() {
    for (seed, noise_sd) in (1..).zip([0.2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-7]) {
        let sandbox = table("a,b,c,y", &linear(100, noise_sd, seed));
        sandbox.write("new.csv", csv("a,b,c,y", &linear(300, noise_sd, 100 + seed)));
        for more in ["", "--no-calibrate", "--cv 5", "--ordered"] {
            let Output { stdout, stderr, .. } = sandbox.does(&format!("{FIT} --test new.csv {more}"));
            assert_close(&stdout, number_after(&stdout, "noise_sd = "), noise_sd, 0.15);
            assert_close(&stdout, number_after(&stdout, "held-out rows: rmse = "), noise_sd, 0.15);
            assert!(number_after(&stdout[stdout.find("held-out rows").unwrap()..], "coverage = ") > 0.9, "{stdout}");
            assert_eq!(stderr, "");
        }
    }
}

#[test]
fn the_advice_to_give_both_sds_leads_to_a_model_that_opens() {
    // Nothing is learnt of the weight, so a row 2 from the centre has the variance 1 + 2²·1.
    for (rows, mean) in [("1,2", 2.0), ("1,1\n1,2\n1,6", 3.0)] {
        let sandbox = Sandbox::new();
        sandbox.write("t.csv", format!("x,y\n{rows}\n"));
        sandbox.write("new.csv", "x\n3\n");
        for k in ["best", "auto", "1"] {
            sandbox.will_not(&format!("{FIT} --k {k}"), &["give both --noise-sd and --prior-sd"]);
            for more in ["", "--no-calibrate"] {
                sandbox.does(&format!("{FIT} --k {k} --noise-sd 1 --prior-sd 1 {more}"));
                assert_all_close("mean", &sandbox.prints("predict m.npz new.csv").numbers("mean"), &[mean], 1e-12);
            }
            assert_all_close("sd", &sandbox.prints("predict m.npz new.csv").numbers("sd"), &[5_f64.sqrt()], 1e-12);
        }
    }
}

#[test]
fn constant_labels_are_named_as_the_reason_for_no_calibration() {
    let sandbox = table("x,y", &Vec::from_iter((0..6).map(|x| vec![f64::from(x), 2.0])));
    for k in ["best", "auto", "1"] {
        let fit = format!("{FIT} --k {k} --noise-sd 1 --prior-sd 1");
        assert_mentions(
            &sandbox.does(&fit).stderr,
            &["warning: the intervals are not calibrated", "labels are constant"],
        );
        assert_eq!(sandbox.prints("predict m.npz t.csv").numbers("mean"), [2.0; 6]);
        sandbox.will_not(&format!("{fit} --calibrate"), &["labels are constant", "--no-calibrate"]);
    }
}

#[test]
fn a_fold_with_constant_labels_is_passed_over() {
    // The first of five folds in order trains on the first ten rows.
    let mut rows = linear(60, 1.0, 1);
    rows[..12].iter_mut().for_each(|row| row[3] = 0.0);
    let sandbox = table("a,b,c,y", &rows);
    for more in ["--k 2", "--k 2 --calibrate", "--k 2 --cv 5", "--k auto"] {
        assert_mentions(&sandbox.does(&format!("{FIT} --ordered {more}")).stdout, &["In 4 folds", "calibrated"]);
    }
}

#[test]
fn one_group_gives_the_uncalibrated_model_unless_calibration_was_asked_for() {
    let rows = Vec::from_iter(linear(30, 1.0, 1).into_iter().map(|row| [row, vec![7.0]].concat()));
    let (sandbox, fit) = (table("a,b,c,y,lot", &rows), format!("{FIT} --groups lot"));
    sandbox.does(&format!("{fit} --k 2 --no-calibrate"));
    let plain = sandbox.does("predict m.npz t.csv").stdout;
    let said = sandbox.does(&format!("{fit} --k 2")).stderr;
    assert_mentions(&said, &["warning: the intervals are not calibrated", "1 group"]);
    assert!(!said.contains("--cv"), "{said}");
    assert_eq!(sandbox.does("predict m.npz t.csv").stdout, plain);
    sandbox.will_not(&format!("{fit} --k 2 --calibrate"), &["error: t.csv has 1 group", "--no-calibrate"]);
    sandbox.will_not(&fit, &["error: t.csv has 1 group", "a number for --k"]);
}

#[test]
fn up_to_a_twentieth_of_the_labels_in_other_units_are_warned_of() {
    for wrong in [6, 10] {
        let mut rows = linear(200, 1.0, 1);
        rows.iter_mut().for_each(|row| row[3] += 200.0);
        rows[..wrong].iter_mut().for_each(|row| row[3] *= 1000.0);
        let said = table("a,b,c,y", &rows).does(FIT).stderr;
        assert_mentions(&said, &["line 2: the label", &format!("in {} more rows", wrong - 3)]);
    }
}

#[test]
fn a_flipped_label_is_named_whatever_the_subspace_misses() {
    let mut rows = linear(100, 0.2, 1);
    let largest = (0..100).max_by(|&a, &b| rows[a][3].total_cmp(&rows[b][3])).unwrap();
    rows[largest][3] *= -1.0;
    let sandbox = table("a,b,c,y", &rows);
    for more in ["", "--k auto", "--k 1", "--k 1 --projection gaussian --variance subspace"] {
        let said = sandbox.does(&format!("{FIT} {more}")).stderr;
        assert_mentions(&said, &[&format!("line {}: the label", largest + 2)]);
        assert_eq!(said.matches("can spoil").count(), 1, "{said}");
    }
}

#[test]
fn a_rounded_copy_of_the_label_in_other_units_is_named() {
    for unit in [1e4, 1e1] {
        let with_copy = |row: Vec<f64>| [&row[..], &[((1.8 * row[3] + 32.0) * unit).round() / unit]].concat();
        let sandbox = table("a,b,c,y,f", &Vec::from_iter(linear(60, 5.0, 1).into_iter().map(with_copy)));
        for k in ["best", "auto", "2"] {
            assert_mentions(&sandbox.does(&format!("{FIT} --k {k}")).stderr, &["column \"f\"", "give the label away"]);
        }
        assert_eq!(sandbox.does(&format!("{FIT} --drop f")).stderr, "");
    }
}

#[test]
fn the_advised_command_keeps_its_calibration_unless_enough_test_labels_vouch_for_the_intervals() {
    let sandbox = table("a,b,c,y", &linear(60, 1.0, 1));
    for (count, is_vouched_for) in [(8, false), (300, true)] {
        sandbox.write("new.csv", csv("a,b,c,y", &linear(count, 1.0, 2)));
        let said =
            sandbox.does(&format!("compare t.csv --test new.csv --target y --projection pls --k 3 --out r{count}"));
        let command = said.stdout.lines().find_map(|line| line.strip_prefix("subspan ")).unwrap();
        assert_eq!(command.contains("--no-calibrate"), is_vouched_for, "{command}");
        assert_eq!(sandbox.does(command).stderr, "");
    }
    let said = sandbox.does("compare t.csv --test new.csv --target y --projection pls --k 3 --noise-sd 0.1").stderr;
    assert_mentions(&said, &["too narrow", "Even the full model's cover"]);
}
