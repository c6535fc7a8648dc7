//! `compare`: its tables, warnings, figures and the experiment that it leaves.

use std::process::Stdio;

use crate::support::{Output, Sandbox, assert_close, assert_mentions, repository};

const SENSORS: &str = "compare examples/sensors-train.csv --target strength --out out";
const SHIFTED: &str = "compare examples/sensors-train.csv --test examples/sensors-test.csv --target strength --out out";
const USUAL: [&str; 7] = ["pca", "pls", "gaussian", "achlioptas", "sparse", "optimal", "optimal-train"];

/// X and X* are diagonal and σ = λ = 1, so each axis is a problem of its own, and PCA keeps the first k.
const DIAGONAL: &str = "compare train.csv --test test.csv --target y --preprocess none --noise-sd 1 --prior-sd 1 \
                        --projection pca --out out";
const TRAIN_SCALES: [f64; 4] = [4.0, 3.0, 2.0, 1.0];
const TEST_SCALES: [f64; 4] = [4.0, 2.0, 1.0, 0.25];
const TRAIN_LABELS: [f64; 4] = [8.0, 6.0, 1.0, 0.4];

/// The full model's variance beyond the noise, and its mean, for the test row on an axis.
fn full_prediction(axis: usize) -> (f64, f64) {
    let (train, test) = (TRAIN_SCALES[axis], TEST_SCALES[axis]);
    (test * test / (1.0 + train * train), test * train * TRAIN_LABELS[axis] / (1.0 + train * train))
}

/// The floor and PCA's `kl`. The variances descend, so both leave out the axes from k on.
fn floor_and_kl(k: usize) -> (f64, f64) {
    (k..4).map(full_prediction).fold((0.0, 0.0), |(floor, kl), (variance, mean)| {
        let part = 0.5 * (variance.ln_1p() - variance / (1.0 + variance));
        (floor + part, kl + part + 0.5 * mean * mean / (1.0 + variance))
    })
}

/// The test rows are written `copies` times.
fn diagonal(test_labels: [f64; 4], copies: usize) -> Sandbox {
    let rows = |[a, b, c, d]: [f64; 4], y: [f64; 4]| {
        format!("{a},0,0,0,{}\n0,{b},0,0,{}\n0,0,{c},0,{}\n0,0,0,{d},{}\n", y[0], y[1], y[2], y[3])
    };
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", format!("a,b,c,d,y\n{}", rows(TRAIN_SCALES, TRAIN_LABELS)));
    sandbox.write("test.csv", format!("a,b,c,d,y\n{}", rows(TEST_SCALES, test_labels).repeat(copies)));
    sandbox
}

fn with_examples() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("examples"), "examples");
    sandbox
}

fn words<'a>(command: &'a str, more: &'a str) -> Vec<&'a str> {
    command.split_whitespace().chain(more.split_whitespace()).collect()
}

/// The cells of the printed table under `heading`, without its header.
#[track_caller]
fn table<'a>(output: &'a Output, heading: &str) -> Vec<Vec<&'a str>> {
    assert_mentions(&output.stdout, &[heading]);
    let lines = output.stdout.lines().skip_while(|line| !line.starts_with(heading)).skip(3);
    let cells = |line: &'a str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    lines.take_while(|line| !line.is_empty()).map(cells).collect()
}

#[track_caller]
fn suggestion<'a>(output: &'a Output, projection: &str) -> &'a str {
    table(output, "The smallest k").iter().find(|row| row[0] == projection).unwrap()[1]
}

/// Exact values are printed to four digits.
#[track_caller]
fn assert_prints(cell: &str, expected: f64) {
    assert_close("the printed value", cell.parse().unwrap(), expected, 5e-4);
}

#[test]
fn the_table_shows_the_closed_forms_between_the_floor_and_the_full_model() {
    let labels = [7.0, 4.0, 1.0, -1.0];
    let sandbox = diagonal(labels, 1);
    let output = sandbox.succeeds(&words(DIAGONAL, "--k 1..3"));
    let rmse = |k: usize| {
        let error = |axis: usize| labels[axis] - if axis < k { full_prediction(axis).1 } else { 0.0 };
        ((0..4).map(|axis| error(axis).powi(2)).sum::<f64>() / 4.0).sqrt()
    };
    for k in 1..=3 {
        let ((floor, kl), rows) = (floor_and_kl(k), table(&output, &format!("At k = {k},")));
        assert_eq!((rows.len(), rows[0][0], rows[1][1], rows[2][0]), (3, "floor", "pca", "full"));
        assert_prints(rows[0][1], floor);
        assert_prints(rows[1][2], kl);
        assert_prints(rows[1][3], kl / 4.0);
        assert_prints(rows[1][4], rmse(k));
        assert_prints(rows[2][1], rmse(4));
    }
}

#[test]
fn by_default_seven_projections_are_ranked_by_kl_and_say_what_they_saw() {
    let sandbox = with_examples();
    let output = sandbox.succeeds(&words(SHIFTED, ""));
    let results = sandbox.rows("out/results.csv");
    assert!(results.curve("pca", "kl").0.iter().map(|row| row.number("k")).eq((1..=20).map(f64::from)));
    for k in [2, 5, 10] {
        let kl = |projection: &str| results.at("k", k).one(projection, "kl").mean();
        let mut expected = USUAL;
        expected.sort_by(|a, b| kl(a).total_cmp(&kl(b)));
        let rows = table(&output, &format!("At k = {k},"));
        assert_eq!(Vec::from_iter(rows[1..8].iter().map(|row| row[1])), expected);
        assert!(rows[0][1].parse::<f64>().unwrap() < kl(expected[0]), "the floor is not the lowest: {rows:?}");
        assert!(rows[1..8].iter().all(|row| (row[0] == "*") == (row[1] == "optimal")), "{rows:?}");
    }
    let saw = Vec::from_iter(output.stdout.lines().filter(|line| line.starts_with("Saw")));
    assert_eq!(
        saw,
        [
            "Saw training inputs: pca",
            "Saw training inputs, labels: pls, optimal-train",
            "Saw no data (random): gaussian, achlioptas, sparse",
            "Saw training inputs, labels, test inputs: optimal"
        ]
    );
}

#[test]
fn the_suggestion_is_the_smallest_k_within_the_tolerance_or_none() {
    let sandbox = diagonal([0.0; 4], 1);
    let pointwise = |k: usize| floor_and_kl(k).1 / 4.0;
    for (tolerance, expected) in [
        (1.001 * pointwise(1), "1"),
        (0.999 * pointwise(1), "2"),
        (0.999 * pointwise(2), "3"),
        (0.999 * pointwise(3), "none up to 3"),
    ] {
        let output = sandbox.succeeds(&words(DIAGONAL, &format!("--k 1..3 --tolerance {tolerance}")));
        assert_eq!(suggestion(&output, "pca"), expected, "within {tolerance}");
    }
}

#[test]
fn the_suggestion_does_not_depend_on_the_size_of_the_test_file() {
    assert!(floor_and_kl(2).1 / 4.0 > 0.01 && floor_and_kl(3).1 / 4.0 < 0.01);
    for copies in [1, 200] {
        assert_eq!(suggestion(&diagonal([0.0; 4], copies).succeeds(&words(DIAGONAL, "")), "pca"), "3");
    }
}

#[test]
fn only_a_clear_gain_on_the_full_model_is_warned_of() {
    // On the second axis the full model is off by `full_error`, and PCA at k = 1 by 3.6 − `full_error`. On the other
    // axes they are equally far off.
    let warns = |full_error: f64, copies: usize| {
        let labels = [full_prediction(0).1 + 1.0, full_prediction(1).1 - full_error, 0.2, 0.025];
        let output = diagonal(labels, copies).succeeds(&words(DIAGONAL, "--k 1"));
        output.stderr.contains("warning: pca at k = 1 predicts clearly better than the full model")
    };
    assert_close("the second mean", full_prediction(1).1, 3.6, 1e-12);
    assert!(!warns(0.0, 100), "the full model is better");
    assert!(!warns(1.82, 1000), "a gain of 2% is too small, even on 4,000 rows");
    assert!(!warns(2.0, 1), "a gain of 15% on 4 rows may be chance");
    assert!(warns(2.0, 100), "a gain of 15% on 400 rows is clear");
    assert!(warns(3.6, 1), "a gain of 73% is clear even on 4 rows");
}

#[test]
fn it_draws_kl_with_the_floor_and_rmse_with_the_full_model() {
    let sandbox = with_examples();
    sandbox.succeeds(&words(SHIFTED, "--trials 3"));
    for (name, parts) in [("kl", ["KL divergence", "Floor"]), ("rmse", ["RMSE", "Full model"])] {
        let figure = sandbox.read(&format!("out/{name}.svg"));
        assert_mentions(&figure, &[&parts[..], &USUAL, &["Subspace size"]].concat());
        for (extension, start) in [("png", &b"\x89PNG"[..]), ("pdf", b"%PDF")] {
            assert!(std::fs::read(sandbox.path(&format!("out/{name}.{extension}"))).unwrap().starts_with(start));
        }
    }
}

#[test]
fn without_test_labels_it_ranks_the_same_and_has_no_held_out_scores() {
    let sandbox = diagonal([0.0; 4], 1);
    let unlabelled = sandbox.read("test.csv").replace(",y\n", "\n").replace(",0\n", "\n");
    sandbox.write("test.csv", unlabelled);
    let output = sandbox.succeeds(&words(DIAGONAL, "--k 1,2"));
    assert_mentions(&output.stderr, &["test.csv", "no held-out scores"]);
    assert_prints(table(&output, "At k = 2,")[1][2], floor_and_kl(2).1);
    assert!(!output.stdout.contains("rmse") && !sandbox.path("out/rmse.svg").exists());
}

#[test]
fn its_experiment_gives_the_same_bytes_from_another_folder() {
    let sandbox = with_examples();
    sandbox.succeeds(&words(SENSORS, "--k 2,5 --trials 3 --seed 7 --drop humidity_1 --set projection.sparse.scale=jl"));
    sandbox.write("else/where/kept.toml", sandbox.read("out/experiment.toml"));
    for (file, out) in [("../../out/experiment.toml", "in-place"), ("kept.toml", "copied")] {
        let output = Output::of(sandbox.command(&["run", file, "--out", out]).current_dir(sandbox.path("else/where")));
        assert_eq!(output.code, Some(0), "{}", output.stderr);
        for name in ["results.csv", "groups.csv", "kl.svg", "rmse.svg"] {
            let again = sandbox.read(&format!("else/where/{out}/{name}"));
            assert!(again == sandbox.read(&format!("out/{name}")), "{name} differs when {out}");
        }
    }
}

#[test]
fn without_test_rows_the_seed_holds_out_a_fifth() {
    let sandbox = with_examples();
    let results = |more: &str| {
        let output = sandbox.succeeds(&words(SENSORS, &format!("--k 2 --projection pca {more}")));
        assert_mentions(&output.stdout, &["240 training rows, 60 test rows, 20 features"]);
        assert_eq!(output.stderr.contains("held out"), !more.contains("--split"), "{}", output.stderr);
        sandbox.read("out/results.csv")
    };
    let first = results("");
    assert_eq!(results("--split 0.2 --seed 0"), first);
    assert_ne!(results("--seed 1"), first);
}

#[test]
fn one_feature_two_rows_and_one_test_row_are_enough() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", "x,y\n1,10\n5,16\n");
    sandbox.write("test.csv", "x,y\n7,20\n");
    sandbox.succeeds(&words("compare train.csv --test test.csv --target y --out out", "--noise-sd 1 --prior-sd 1"));
    // Standardised, x = ∓1 and y = ∓3, so the weight is 6/(1 + 2), and the test row at 2 gets 13 + 4.
    let results = sandbox.rows("out/results.csv");
    for projection in USUAL {
        assert_close(projection, results.one(projection, "rmse").mean(), 3.0, 1e-12);
        assert_close(projection, results.one(projection, "kl").mean(), 0.0, 0.0);
    }
}

#[test]
fn mistakes_are_named_with_their_remedy_before_any_work() {
    let sandbox = with_examples();
    for (flags, parts) in [
        ("", &["--target", "temperature_1"][..]),
        ("--target strenght", &["\"strenght\"", "\"strength\""]),
        ("--targt strength", &["--targt", "--target"]),
        ("--target strength --drop strength", &["is the target", "--drop"]),
        ("--target strength --k 2,21", &["--k", "21", "d = 20"]),
        ("--target strength --k 1-3", &["--k 1-3", "1..10"]),
        ("--target strength --projection pac", &["--projection pac", "did you mean `pca`"]),
        ("--target strength --trials 0", &["--trials"]),
        ("--target strength --tolerance nan", &["--tolerance"]),
        ("--target strength --noise-sd 0", &["--noise-sd", "positive"]),
        ("--target strength --split 20%", &["--split", "0.2"]),
        ("--target strength --split strength>1000", &["no row", "--split"]),
        ("--target strength --split 0.2 --test examples/sensors-test.csv", &["--split", "--test"]),
        ("--target strength --train-rows 1..301", &["--train-rows", "300"]),
        ("--target strength --test absent.csv", &["absent.csv"]),
    ] {
        sandbox.refuses(&words("compare examples/sensors-train.csv", flags), parts);
        assert!(!sandbox.path("results").exists(), "{flags} left a folder");
    }
}

#[test]
fn names_that_look_like_markup_or_formulas_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("a&b.csv", "<script>,=1+1,\"say \"\"x\"\"\"\n1,2,3\n2,1,5\n4,4,6\n3,7,9\n5,3,8\n6,6,9\n");
    let sweep = "sweep.data.target=[\"<script>\",\"=1+1\"]";
    sandbox.succeeds(&words("compare a&b.csv --split 5.. --k 1 --projection pca --out out --set", sweep));
    let page = sandbox.read("out/report.html");
    assert_mentions(&page, &["&lt;script&gt;", "a&amp;b.csv"]);
    assert!(!page.contains("<script"));
    let results = sandbox.rows("out/results.csv");
    assert_eq!(results.at("data.target", "'=1+1").0.len(), results.0.len() / 2);
}

#[test]
fn a_closed_pipe_is_no_error_and_loses_no_results() {
    let sandbox = diagonal([0.0; 4], 1);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Output::of(sandbox.command(&words(DIAGONAL, "--k 2")).stdout(Stdio::from(writer)));
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    assert_close("kl", sandbox.rows("out/results.csv").one("pca", "kl").mean(), floor_and_kl(2).1, 1e-10);
}

#[test]
fn a_test_file_given_by_set_replaces_the_usual_split() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b,y\n1,2,3\n2,1,2\n4,3,8\n5,7,9\n");
    sandbox.succeeds(&words("compare t.csv --target y --k 1 --out out --set", "data.test='t.csv'"));
    sandbox.succeeds(&["compare", "t.csv", "--target", "y", "--out", "out", "--set", "data.test = 't.csv'"]);
    assert!(!sandbox.read("out/experiment.toml").contains("split"));
}

#[test]
fn set_reads_a_value_by_its_keys_type_and_reaches_the_usual_figures() {
    let sandbox = with_examples();
    let sets = "--k 2,3 --projection pca --set data.test_rows=1,5..9 --set title=1,2 --set figure.kl.y_label=2024";
    assert_mentions(&sandbox.succeeds(&words(SENSORS, sets)).stdout, &["1,2: 294 training rows, 6 test rows"]);
    assert_mentions(&sandbox.read("out/experiment.toml"), &["y_label = \"2024\"", "name = \"rmse\""]);
}
