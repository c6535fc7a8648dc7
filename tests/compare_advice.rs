//! The answer that `compare` starts with, and reference inputs.

use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Output, Sandbox, assert_close, assert_mentions, number_after, repository};

const SHIFTED: &str = "train.csv --test test.csv --target strength";

fn sensors() -> Sandbox {
    let sandbox = Sandbox::new();
    for side in ["train", "test"] {
        sandbox.copy_in(&repository(&format!("examples/sensors-{side}.csv")), &format!("{side}.csv"));
    }
    sandbox
}

#[track_caller]
fn command(output: &Output) -> &str {
    output.stdout.lines().find(|line| line.starts_with("subspan fit ")).unwrap()
}

#[test]
fn the_answer_comes_first_and_never_recommends_the_yardstick() {
    let sandbox = sensors();
    let output = sandbox.does(&format!("compare {SHIFTED} --out out"));
    let (answer, _) = output.stdout.split_once("At k = ").unwrap();
    assert_mentions(
        answer,
        &["Most faithful: optimal-train at k = 1,", "Most accurate: ", "--projection optimal-train --k 1"],
    );
    assert!(!answer.contains("optimal at") && !output.stderr.contains("warning"), "{answer}{}", output.stderr);
    let page = sandbox.read("out/report.html");
    let (top, rest) = page.split_once("<svg").or(page.split_once("<img")).unwrap();
    assert_mentions(top, &["Most faithful", "optimal-train at k = 1,", command(&output)]);
    assert_mentions(rest, &["kl_pointwise.svg", "coverage.svg", "yardstick"]);
    sandbox.does("plot out");
    assert_eq!(sandbox.read("out/report.html"), page);

    let alone = sandbox.does(&format!("compare {SHIFTED} --projection optimal --out out"));
    assert!(alone.stdout.contains("No choice") && !alone.stdout.contains("subspan fit"), "{}", alone.stdout);
}

#[test]
fn the_rankings_include_each_k_that_the_answer_names() {
    let output = sensors().does(&format!("compare {SHIFTED} --projection pca --out out"));
    let (answer, _) = output.stdout.split_once("At k = ").unwrap();
    for lead in ["Most faithful: pca at k = ", "Most accurate: pca at k = "] {
        let k = number_after(answer, lead);
        assert!(k > 10.0 && output.stdout.contains(&format!("At k = {k}, ranked")), "{}", output.stdout);
    }
}

#[test]
fn the_tables_fit_100_columns() {
    let sandbox = sensors();
    for more in ["--test test.csv --reference test.csv", "--cv 3 --trials 2 --noise-sd 1e-4"] {
        let output = sandbox.does(&format!("compare train.csv --target strength --k 2,5 {more}"));
        let widest =
            output.stdout.lines().filter(|line| *line != command(&output)).max_by_key(|line| line.chars().count());
        assert!(widest.unwrap().chars().count() <= 100, "{widest:?}");
    }
}

#[cfg(unix)]
#[test]
fn the_command_runs_as_it_is_pasted_and_gives_the_model_that_was_scored() {
    let sandbox = sensors();
    let (file, target, dropped) = ("it's $(a) \"b\" `c`.csv", "-the 'strength' & \"more\" $HOME", "wet * 1;");
    let header = format!("\"{}\"", target.replace('"', "\"\""));
    sandbox.write(file, sandbox.read("train.csv").replacen("strength", &header, 1).replacen("humidity_1", dropped, 1));
    let target = format!("--target={target}");
    // Whatever it scores is faithful at this tolerance, and the noise is large enough for honest intervals.
    for more in [
        &["--projection", "pls", "--noise-sd", "1.2", "--na=-999"][..],
        &[
            "--projection",
            "gaussian",
            "--noise-sd",
            "3",
            "--trials",
            "1",
            "--seed",
            "3",
            "--set",
            "projection.gaussian.scale=raw",
        ],
    ] {
        let output = sandbox.succeeds(
            &[
                &[
                    "compare",
                    file,
                    &target,
                    "--drop",
                    dropped,
                    "--split",
                    "241..",
                    "--k",
                    "4",
                    "--tolerance",
                    "9",
                    "--out",
                    "out",
                ],
                more,
            ]
            .concat(),
        );
        let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
        let pasted = Output::of(
            Command::new("sh").args(["-c", command(&output)]).env("PATH", path).current_dir(sandbox.path("")),
        );
        assert_eq!(pasted.code, Some(0), "{}\n{}", command(&output), pasted.stderr);
        assert_mentions(&pasted.stdout, &["k = 4 of 19 features, fitted on 240 rows"]);
        let (rows, printed) =
            (sandbox.rows("out/results.csv"), pasted.stdout.split_once("60 held-out rows").unwrap().1);
        for metric in ["rmse", "nll"] {
            assert_close(
                metric,
                number_after(printed, &format!("{metric} = ")),
                rows.one(more[1], metric).mean(),
                1e-3,
            );
        }
    }
}

#[test]
fn narrow_intervals_are_warned_of_and_the_command_fits_the_tuned_model() {
    let sandbox = sensors();
    let output = sandbox.does(&format!("compare {SHIFTED} --noise-sd 0.2 --k 5"));
    assert_mentions(&output.stderr, &["warning: the 95% intervals are too narrow", "`subspan fit` widens"]);
    assert_mentions(&output.stdout, &["no subspace here is worth fitting", "To fit the tuned model:"]);
    let advised = "subspan fit train.csv --test test.csv --target strength --noise-sd 0.2 --k best --out model.npz";
    assert_eq!(command(&output), advised);
    assert_mentions(&sandbox.read("results/train/report.html"), &[advised]);
    assert_mentions(&sandbox.does("run results/train/experiment.toml --out again").stderr, &["too narrow"]);
    let fit = |more: &str| {
        sandbox.does(&format!("fit train.csv --target strength --projection pls --k 5 --out m.npz {more}"))
    };
    assert_mentions(&fit("--noise-sd 0.2 --no-calibrate").stderr, &["too narrow", "--calibrate"]);
    assert_eq!((fit("").stderr, fit("--noise-sd 0.2").stderr), Default::default());
}

#[test]
fn a_losing_projections_narrow_intervals_do_not_change_the_advice() {
    let sandbox = sensors();
    let alone = sandbox.does(&format!("compare {SHIFTED} --k 5 --projection pls --out alone"));
    let beside = sandbox.does(&format!("compare {SHIFTED} --k 5 --projection pca --projection pls --out beside"));
    assert_mentions(command(&alone), &["--projection pls --k 5", "--no-calibrate"]);
    assert_eq!(command(&beside), command(&alone));
    assert!(!beside.stdout.contains("worth fitting"), "{}", beside.stdout);
    assert_mentions(&beside.stderr, &["those of pca at k = 5 cover"]);
}

#[test]
fn optimal_on_reference_inputs_is_optimal_on_the_same_test_inputs_and_can_be_deployed() {
    let sandbox = sensors();
    let kl = |more: &str, label: &str| {
        sandbox.does(&format!("compare {SHIFTED} --k 3 --trials 2 --out out {more}"));
        sandbox.rows("out/results.csv").one(label, "kl").mean()
    };
    assert_close("on the test rows", kl("--reference test.csv", "optimal-reference"), kl("", "optimal"), 1e-8);
    assert_close(
        "on the training rows",
        kl("--reference train.csv", "optimal-reference"),
        kl("", "optimal-train"),
        1e-8,
    );
    assert_eq!(kl("--reference test.csv", "pls"), kl("", "pls"), "reference rows take no part in the fit");

    let fit = "fit train.csv --target strength --k 3 --out m.npz";
    sandbox.does(&format!("{fit} --projection optimal --test test.csv"));
    let expected = sandbox.prints("predict m.npz test.csv").numbers("sd");
    sandbox.does(&format!("{fit} --projection optimal-reference --reference test.csv"));
    crate::support::assert_all_close("sd", &sandbox.prints("predict m.npz test.csv").numbers("sd"), &expected, 1e-9);
    sandbox.will_not(&format!("{fit} --projection optimal-reference"), &["no reference rows", "--reference"]);
}

#[test]
fn with_the_full_mean_optimal_train_is_called_pca_and_not_recommended() {
    let sandbox = sensors();
    let output = sandbox.does(&format!(
        "compare {SHIFTED} --k 3 --projection optimal-train,pca --tolerance 9 --set model.mean=full --out out"
    ));
    assert_mentions(&output.stderr, &["optimal-train is exactly PCA"]);
    assert_mentions(command(&output), &["--projection pca", "model.mean=full"]);
    let rows = sandbox.rows("out/results.csv");
    assert_close("kl", rows.one("optimal-train", "kl").mean(), rows.one("pca", "kl").mean(), 1e-8);
}

#[test]
fn what_a_fixed_basis_saw_is_unknown_and_its_scale_is_warned_of() {
    let sandbox = sensors();
    for (length, warns) in [(1, false), (2, true)] {
        sandbox.write("p.csv", format!("{length}\n{}", "0\n".repeat(19)));
        let output =
            sandbox.does(&format!("compare {SHIFTED} --k 1 --projection fixed --set projection.fixed.file=p.csv"));
        assert_mentions(&output.stdout, &["unknown"]);
        assert_eq!(output.stderr.contains("not orthonormal"), warns, "{}", output.stderr);
    }
}
