//! The model that the command and the library give by default, its intervals, and the formats that are written.

use std::process::Stdio;

use subspan::{Data, Method, Model, Settings};

use crate::support::*;

/// `crates/python/tests/test_defaults.py` holds Python's three fronts to the command, on the same table.
#[test]
fn the_library_and_the_command_give_the_same_model() {
    let (sandbox, file) = (Sandbox::new(), repository("examples/sensors-train.csv"));
    sandbox.copy_in(&file, "t.csv");
    let (data, pls, settings) = (Data::file(&file, "strength"), Method::named("pls").unwrap(), Settings::new());
    for (k, model) in [("", Model::fit_best(&data, &pls, &settings)), ("--k 2", Model::fit(&data, &pls, 2, &settings))]
    {
        sandbox.does(&format!("fit t.csv --target strength {k} --out m.npz"));
        let (model, printed) = (model.unwrap(), sandbox.prints("predict m.npz t.csv --interval 0.9"));
        let (prediction, interval) = (model.predict_file(&file).unwrap(), model.interval_file(&file, 0.9).unwrap());
        for (column, own) in [
            ("mean", prediction.mean()),
            ("sd", prediction.sd()),
            ("lower", interval.lower()),
            ("upper", interval.upper()),
        ] {
            assert_eq!(printed.numbers(column), own, "{column} with {k:?}");
        }
        assert!(model.has_full_variance() && model.degrees_of_freedom() < 300.0);
        assert_eq!(model.penalty_curve().is_empty(), !k.is_empty());
        assert!(model.interval_file(&file, 95.0).unwrap_err().to_string().contains("between 0 and 1"));
    }
}

fn fixture(version: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository(&format!("tests/fixtures/v{version}/model")), ".");
    sandbox
}

#[test]
fn a_model_of_format_4_gives_the_dense_formulas_and_so_does_one_fitted_now() {
    let sandbox = fixture(4);
    let said = sandbox.does(
        "fit train.csv --target oil --target water --missing drop-rows --projection pca --noise-sd 0.5 --prior-sd 2 --out now.npz",
    );
    assert_mentions(&said.stdout, &["fitted on 11 rows", "fitted on 12 rows"]);
    let expected = sandbox.rows("expected.csv");
    for model in ["model.npz", "now.npz"] {
        let printed = sandbox.prints(&format!("predict {model} input.csv --interval 0.9"));
        for column in sandbox.read("expected.csv").lines().next().unwrap().split(',') {
            assert_all_close(column, &printed.numbers(column), &expected.numbers(column), 1e-9);
        }
    }
}

#[test]
fn an_older_model_is_saved_in_the_newest_format_and_predicts_as_before() {
    for version in 1..=3 {
        let sandbox = fixture(version);
        Model::load(sandbox.path("model.npz")).unwrap().save(sandbox.path("again.npz")).unwrap();
        let [before, after] =
            ["model", "again"].map(|name| sandbox.does(&format!("predict {name}.npz input.csv --interval 0.9")).stdout);
        assert_eq!(before, after);
        sandbox.does("inspect again.npz");
        let mut archive = subspan_formats::ArchiveReader::open(&sandbox.path("again.npz"), "again").unwrap().unwrap();
        assert_eq!(archive.integer("format_version").unwrap(), 4);
    }
}

#[test]
fn the_plainest_results_are_written_in_the_newest_format() {
    let sandbox = Sandbox::new();
    sandbox.run("k = 1\ndata.kind = 'shifted'\nprojection = [{ kind = 'pca' }]", &[]);
    assert_mentions(&sandbox.read("out/run.json"), &["\"format_version\": 3"]);
}

#[test]
fn predict_reads_standard_input_itself() {
    let sandbox = fixture(4);
    let input = Stdio::from(std::fs::File::open(sandbox.path("input.csv")).unwrap());
    let piped = Output::of(sandbox.command(&["predict", "model.npz", "-"]).stdin(input));
    assert_eq!(piped.stdout, sandbox.does("predict model.npz input.csv").stdout);
    sandbox.will_not("predict model.npz -", &["standard input"]);
}

#[test]
fn a_kept_column_gives_way_to_one_of_the_models_own() {
    let sandbox = fixture(4);
    sandbox.does("fit train.csv --target oil --drop water --missing drop-rows --out one.npz");
    sandbox.write("new.csv", "heat,flow,mean,q,input_q\n20,500,1,2,3\n");
    let output = sandbox.does("predict one.npz new.csv --keep mean,q,input_q --diagnose");
    assert!(
        output.stdout.starts_with("input_mean,input_input_q,input_q,mean,sd,t2,q,outside\n1,2,3,"),
        "{}",
        output.stdout
    );
    assert_mentions(&output.stderr, &["\"mean\" is printed as \"input_mean\""]);
}

#[test]
fn a_target_of_class_names_is_refused_as_that() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("examples/grain.csv"), "t.csv");
    for command in ["fit t.csv --out m.npz", "compare t.csv", "fit t.csv --train-labels t.csv --out m.npz"] {
        let words = shell_words(&format!("{command} --target variety --drop sample,lot"));
        let output = Output::of(&mut sandbox.command(&Vec::from_iter(words.iter().map(String::as_str))));
        assert_mentions(&output.stderr, &["\"variety\"", "not class names"]);
        assert!(output.code == Some(2) && !output.stderr.contains("--transpose"), "{}", output.stderr);
    }
}
