//! Columns of words, and using a model: `predict --interval` and `--keep`, and `inspect`.

use crate::support::{Sandbox, assert_all_close, assert_close, assert_mentions, repository};

const SITES: [&str; 4] = ["south", "north", "", "=west, far"];
const FIT: &str = "--target y --projection pls --k 3 --variance subspace --no-calibrate --out m.npz";

/// Row i's `x`, site, shift, `z` and label.
fn row(i: usize) -> (f64, usize, usize, f64, f64) {
    let (x, site, shift, z) = ((i as f64 * 1.7).sin(), i * i % 7 % 4, [10, 2, 9][i % 3], (i as f64 * 0.6).cos() * 50.0);
    (x, site, shift, z, 2.0 * x + [0.0, 3.0, -1.0, 5.0][site] + 0.1 * shift as f64 + 0.3 * (i as f64 * 5.1).sin())
}

/// `words.csv`, and `coded.csv` with the features that it stands for.
fn tables() -> Sandbox {
    let (sandbox, mut words, mut coded) = (Sandbox::new(), "x,site,shift,z,y\n".to_owned(), String::new());
    coded += "x,west,north,south,none,s2,s9,s10,z,y\n";
    for i in 0..60 {
        let (x, _, shift, z, y) = row(i);
        let site = if i == 7 { 3 } else { row(i).1 };
        words += &format!("{x},\"{}\",{shift},{z},{y}\n", SITES[site]);
        let ones = [3, 1, 0, 2].map(|level| site == level).into_iter().chain([2, 9, 10].map(|level| shift == level));
        coded += &format!("{x},{}{z},{y}\n", String::from_iter(ones.map(|one| format!("{},", u8::from(one)))));
    }
    sandbox.write("words.csv", words);
    sandbox.write("coded.csv", coded);
    sandbox
}

#[test]
fn a_category_is_its_columns_of_zeros_and_ones() {
    let sandbox = tables();
    for more in ["", "--preprocess none", "--split 41.."] {
        sandbox.does(&format!("fit coded.csv {FIT} {more}"));
        let (expected, weights) = (sandbox.prints("predict m.npz coded.csv"), sandbox.prints("inspect m.npz"));
        let output = sandbox.does(&format!("fit words.csv --categorical shift {FIT} {more}"));
        assert_mentions(&output.stderr, &["\"site\" (4 levels), \"shift\" (3 levels)"]);
        let (got, own) = (sandbox.prints("predict m.npz words.csv"), sandbox.prints("inspect m.npz"));
        for column in ["mean", "sd"] {
            assert_all_close(column, &got.numbers(column), &expected.numbers(column), 1e-10);
        }
        assert_all_close("weight", &own.numbers("weight"), &weights.numbers("weight"), 1e-9);
        let sites = ["site==west, far", "site=north", "site=south", "site=(missing)"];
        assert_eq!(
            own.texts("feature"),
            [&["x"][..], &sites, &["shift=2", "shift=9", "shift=10", "z", "intercept"]].concat()
        );
    }
}

#[test]
fn a_level_that_training_never_saw_is_all_zeros_with_a_notice() {
    let sandbox = tables();
    sandbox.write("new-coded.csv", "x,west,north,south,none,s2,s9,s10,z\n0.5,0,0,0,0,0,1,0,3\n");
    sandbox.does(&format!("fit coded.csv {FIT}"));
    let expected = sandbox.prints("predict m.npz new-coded.csv").numbers("mean");
    sandbox.write("new.csv", "z,shift,site,x\n3,9.0,east,0.5\n");
    sandbox.does(&format!("fit words.csv --categorical shift {FIT}"));
    assert_all_close("mean", &sandbox.prints("predict m.npz new.csv").numbers("mean"), &expected, 1e-10);
    assert_mentions(&sandbox.does("predict m.npz new.csv").stderr, &["\"site\"", "never saw", "\"east\""]);
}

#[test]
fn ids_free_text_and_dates_are_named_in_one_message_without_reading_on() {
    let sandbox = Sandbox::new();
    let line = |i: usize| {
        format!("id-{i},{},2020-01-0{},{},note {},{}\n", i % 11, 1 + i % 2, ["a", "b"][i % 2], i % 150, i % 7)
    };
    for (rows, end) in [(60, ""), (30_000, "a,broken,row\n")] {
        sandbox.write("t.csv", format!("id,x,day,kind,remark,y\n{}{end}", String::from_iter((0..rows).map(line))));
        sandbox.will_not(&format!("fit t.csv {FIT}"), &["--drop id,day,remark"]);
    }
    sandbox.write("t.csv", format!("id,x,day,kind,remark,y\n{}", String::from_iter((0..60).map(line))));
    sandbox.does(&format!("fit t.csv --drop id,remark --categorical day {FIT}"));
    sandbox.will_not(&format!("fit t.csv --categorical y {FIT}"), &["--categorical names the target"]);
    sandbox.write("t.csv", sandbox.read("t.csv").replace("id-40,7,", "id-40,seven,"));
    sandbox.will_not(&format!("fit t.csv --drop id,day,remark {FIT}"), &["line 42", "\"seven\""]);
}

#[test]
fn the_weights_are_in_the_datas_own_units() {
    let sandbox = tables();
    sandbox.does(&format!("fit coded.csv {FIT} --calibrate"));
    let (shown, table) = (sandbox.prints("inspect m.npz --basis --figure w.svg"), sandbox.rows("coded.csv"));
    for (row, mean) in table.0.iter().zip(sandbox.prints("predict m.npz coded.csv").numbers("mean")) {
        let value = |name: &str| if name == "intercept" { 1.0 } else { row.number(name) };
        let sum = shown.0.iter().map(|line| line.number("weight") * value(line.text("feature"))).sum();
        assert_close("the mean", sum, mean, 1e-10);
    }
    let length: f64 = shown.0[..9].iter().map(|line| line.number("basis_3").powi(2)).sum();
    assert_close("a column's length", length, 1.0, 1e-12);
    assert_mentions(&sandbox.read("w.svg"), &["north", "Weights for y"]);
    sandbox.will_not("inspect m.npz --figure w.gif", &[".svg"]);

    // With one feature as given and σ = λ = 1, the weight has the variance 1/(1 + Σx²) and the mean Σxy times that.
    sandbox.write("one.csv", "x,y\n1,2\n2,3\n-2,-5\n");
    sandbox
        .does("fit one.csv --target y --projection pca --k 1 --preprocess none --noise-sd 1 --prior-sd 1 --no-calibrate --out m.npz");
    let shown = sandbox.prints("inspect m.npz");
    assert_all_close("weight", &shown.numbers("weight"), &[1.8, 0.0], 1e-12);
    assert_all_close("sd", &shown.numbers("sd"), &[0.1_f64.sqrt(), 0.0], 1e-12);
}

#[test]
fn uncalibrated_intervals_reach_the_normal_quantile_and_kept_cells_stay_text() {
    let sandbox = tables();
    sandbox.does(&format!("fit words.csv {FIT}"));
    sandbox
        .write("new.csv", "=id,x,site,shift,z\n007,-0.5,\"=west, far\",2,1\n@SUM(A1),1,north,9,2\n-2+3,1,south,9,2\n");
    for (share, quantile) in [(0.95, 1.959963984540054), (0.5, 0.6744897501960817)] {
        let printed = sandbox.prints(&format!("predict m.npz new.csv --interval {share} --keep =id,site,x"));
        for row in &printed.0 {
            assert_close("upper", row.number("upper"), row.mean() + quantile * row.number("sd"), 1e-12);
            assert_close("lower", row.number("lower"), row.mean() - quantile * row.number("sd"), 1e-12);
        }
        assert_eq!(printed.texts("'=id"), ["007", "'@SUM(A1)", "'-2+3"]);
        assert_eq!((printed.texts("site")[0], printed.texts("x")[0]), ("'=west, far", "-0.5"));
    }
    assert!(sandbox.read("printed.csv").starts_with("'=id,site,x,mean,sd,lower,upper\n"));
    sandbox.will_not("predict m.npz new.csv --interval 95", &["--interval 95", "0.95"]);
    sandbox.will_not("predict m.npz new.csv --keep name", &["\"name\""]);
}

#[test]
fn a_model_of_format_2_still_predicts() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/v2/model"), ".");
    let (got, expected) = (sandbox.prints("predict model.npz input.csv"), sandbox.rows("expected.csv"));
    for column in ["mean", "sd"] {
        assert_all_close(column, &got.numbers(column), &expected.numbers(column), 1e-10);
    }
}

#[test]
fn every_format_that_holds_words_gives_the_same_model() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/categories"), ".");
    let answer = |file: &str, reading: &str| {
        sandbox.does(&format!("fit {file} {reading} --categorical grade {FIT}"));
        (
            sandbox.does("inspect m.npz").stdout,
            sandbox.does(&format!("predict m.npz {file} {reading} --keep site")).stdout,
        )
    };
    let expected = answer("table.csv", "");
    assert_mentions(&expected.0, &["site=Zürich,", "site=(missing),", "grade=2,", "grade=10,"]);
    for (file, reading) in [
        ("table.xlsx", ""),
        ("strings.parquet", ""),
        ("dictionary.parquet", ""),
        ("turned.csv", "--transpose"),
        ("turned.xlsx", "--transpose"),
    ] {
        assert_eq!(answer(file, reading), expected, "{file}");
    }
}
