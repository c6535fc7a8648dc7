//! `--k best`, the full variance, weights, folds in order, several targets, and rows outside the calibration.

use subspan::faer::Mat;
use subspan::{Data, Method, Model, Settings};

use crate::support::*;

const FIT: &str = "--k best --noise-sd 0.5 --prior-sd 0.8";

/// Two tables, a model of format 3, and what NumPy makes of the tables.
fn fixture() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/v3/model"), ".");
    sandbox
}

/// `own` gives the name under which a target's column is printed.
fn assert_as_numpy(sandbox: &Sandbox, model: &str, targets: &[&str], own: fn(&str, &str) -> String) {
    let (got, expected) =
        (sandbox.prints(&format!("predict {model} input.csv --diagnose")), sandbox.rows("expected.csv"));
    for target in targets {
        for column in ["mean", "sd", "t2", "q"] {
            let wanted = expected.numbers(&format!("{target}_{column}"));
            assert_all_close(column, &got.numbers(&own(target, column)), &wanted, 1e-8);
        }
        let flags = got.texts(&own(target, "outside"));
        assert!(flags[3] == "true" && flags.contains(&"false"), "{flags:?}");
    }
}

fn of_several(target: &str, column: &str) -> String {
    format!("{target}_{column}")
}

#[test]
fn a_model_of_format_3_still_predicts() {
    let sandbox = fixture();
    assert_as_numpy(&sandbox, "model.npz", &["oil", "water"], of_several);
    assert_eq!(sandbox.prints("inspect model.npz --curve penalty").numbers("penalty"), [(0.5_f64 / 0.8).powi(2); 2]);
}

#[test]
fn several_weighted_targets_give_the_dense_formulas_and_so_does_each_alone() {
    let sandbox = fixture();
    let said = sandbox.does(&format!("fit train.csv --target oil --target water --weights plots {FIT} --out both.npz"));
    assert_mentions(
        &said.stdout,
        &["both.npz, oil: pls", "both.npz, water: pls", "full variance", "each row left out"],
    );
    assert_as_numpy(&sandbox, "both.npz", &["oil", "water"], of_several);

    let table = sandbox.read("train.csv");
    let copies = |line: &str| format!("{line}\n").repeat(line.rsplit(',').next().unwrap().parse().unwrap_or(1));
    sandbox.write("repeated.csv", String::from_iter(table.lines().map(copies)));
    sandbox.does(&format!("fit repeated.csv --target water --drop oil,plots {FIT} --out one.npz"));
    assert_as_numpy(&sandbox, "one.npz", &["water"], |_, column| column.into());
    let weights =
        ["inspect one.npz", "inspect both.npz --target water"].map(|command| sandbox.prints(command).numbers("sd"));
    assert_all_close("sd", &weights[0], &weights[1], 1e-8);
}

#[test]
fn the_curves_and_the_figure_come_from_the_saved_model() {
    let sandbox = fixture();
    let said = sandbox.does("fit train.csv --target oil --drop water,plots --k best --out m.npz").stdout;
    let gaps = sandbox.prints("inspect m.npz --curve").numbers("gap");
    assert_eq!(gaps.iter().position(|&gap| gap <= 0.002).unwrap() + 1, number_after(&said, "k = ") as usize);
    assert!(sandbox.prints("inspect m.npz --curve penalty").numbers("penalty").is_sorted());

    let flags = sandbox.prints("predict model.npz input.csv --diagnose --interval 0.9 --figure far.svg");
    let outside = flags.texts("water_outside").into_iter().filter(|flag| *flag == "true").count();
    assert_mentions(&sandbox.read("far.svg"), &[&format!("water: {outside} of 4 rows outside"), "oil: "]);
    sandbox.write("gap.csv", sandbox.read("input.csv") + "north,1,1,1,1,,1,1,1,1\n");
    assert!(sandbox.does("predict model.npz gap.csv --diagnose --missing drop-rows").stdout.ends_with("\n,,,,,,,,,\n"));
}

#[test]
fn what_cannot_be_done_is_refused_by_its_cause() {
    let sandbox = fixture();
    sandbox.copy_in(&repository("tests/fixtures/v2/model"), "old");
    sandbox.write("bad.csv", "x,y,w\n1,2,1\n2,3,-0.5\n3,5,1\n");
    for (command, parts) in [
        ("predict old/model.npz old/input.csv --diagnose", &["no limits", "--calibrate"][..]),
        ("predict model.npz input.csv --diagnose --figure far.txt", &["--figure far.txt", ".svg"]),
        ("inspect old/model.npz --curve", &["no curve", "--k best"]),
        ("inspect model.npz --basis", &["several targets", "\"water\""]),
        ("inspect model.npz --target fat", &["no such target", "\"oil\""]),
        ("compare train.csv --target oil --target water", &["several columns"]),
        ("fit train.csv --target oil --target oil --k 2 --out m.npz", &["\"oil\" twice"]),
        ("fit train.csv --target oil --weights oil --k 2 --out m.npz", &["--weights names the target"]),
        ("fit train.csv --target oil --weights site --k 2 --out m.npz", &["\"site\""]),
        ("fit bad.csv --target y --weights w --k 1 --out m.npz", &["line 3", "\"w\"", "-0.5 is negative"]),
        ("fit train.csv --target oil --ordered --cv 40 --k best --out m.npz", &["2 to 39 folds"]),
    ] {
        sandbox.will_not(command, parts);
    }
    assert!(!sandbox.path("m.npz").exists());
}

#[test]
fn folds_in_order_train_only_on_earlier_rows() {
    // The labels step up at the last fold, which no earlier row shows. Elsewhere the one feature tells nothing.
    let sandbox = Sandbox::new();
    let rows = (0..30).map(|row| format!("{},{},{}\n", row % 2, if row < 20 { 0 } else { 3 }, row / 2));
    sandbox.write("t.csv", format!("x,y,day\n{}", String::from_iter(rows)));
    for days in ["--drop day", "--groups day"] {
        let keys = format!("t.csv --target y {days} --ordered --cv 2 --projection pca --k 1 --noise-sd 1 --prior-sd 1");
        let said = sandbox.does(&format!("fit {keys} --calibrate --out m.npz")).stdout;
        assert_close("rmse", number_after(&said, "rmse = "), 4.5_f64.sqrt(), 1e-6);
        let answer = sandbox.does(&format!("compare {keys} --out out")).stdout;
        assert_close("rmse", sandbox.rows("out/results.csv").one("pca", "rmse").mean(), 4.5_f64.sqrt(), 1e-10);
        assert_mentions(&answer, &["To predict:", "--k best", " --ordered "]);
    }
}

#[test]
fn the_library_gives_what_the_command_does() {
    let sandbox = fixture();
    let data =
        Data::file(sandbox.path("train.csv"), "oil").options("target = ['oil', 'water']\nweights = 'plots'").unwrap();
    let (pls, settings) = (Method::named("pls").unwrap(), Settings::new().noise_sd(0.5).prior_sd(0.8));
    let (model, expected) = (Model::fit_best(&data, &pls, &settings).unwrap(), sandbox.rows("expected.csv"));
    assert!(model.has_full_variance() && model.predict_file(sandbox.path("input.csv")).is_err());
    for (name, own) in model.targets() {
        let (prediction, diagnosis) = (
            own.predict_file(sandbox.path("input.csv")).unwrap(),
            own.diagnose_file(sandbox.path("input.csv")).unwrap(),
        );
        for (column, got) in
            [("mean", prediction.mean()), ("sd", prediction.sd()), ("t2", diagnosis.t2()), ("q", diagnosis.q())]
        {
            assert_all_close(column, got, &expected.numbers(&of_several(&name, column)), 1e-8);
        }
        assert!(diagnosis.outside()[3] && diagnosis.q()[3] > diagnosis.q_limit());
        assert_eq!(Vec::from_iter(own.k_curve().into_iter().map(|(name, _)| name)), ["k", "gap"]);
    }
}

#[test]
fn the_library_takes_weights_folds_and_targets_as_values() {
    let x = Mat::from_fn(30, 3, |i, j| ((i * i + 1) as f64 * (j + 2) as f64).sin());
    let y = Mat::from_fn(30, 2, |i, j| x[(i, j)] + 0.3 * (i as f64).cos());
    let (pca, settings) = (Method::named("pca").unwrap(), Settings::new().noise_sd(0.3).prior_sd(1.0));
    let fold = |start: usize| Vec::from_iter((0..30).map(|row| (row < start + 10).then_some(row >= start)));
    let data = Data::with_targets(x.as_ref(), y.as_ref()).weights(&[2.0; 30]).folds(&[fold(10), fold(20)]).unwrap();
    let (_, model) = Model::fit(&data, &pca, 3, &settings).unwrap().targets().remove(1);

    let twice = Mat::from_fn(60, 3, |i, j| x[(i / 2, j)]);
    let repeated = Data::matrices(twice.as_ref(), &Vec::from_iter((0..60).map(|i| y[(i / 2, 1)])));
    let other = Model::fit(&repeated.options("ordered = true\ncv = 2").unwrap(), &pca, 3, &settings).unwrap();
    let [own, other] = [&model, &other].map(|model| model.predict(x.as_ref()).unwrap());
    assert_all_close("sd", own.sd(), other.sd(), 1e-8);
    let back = model.inverse_transform(model.transform(x.as_ref()).unwrap().as_ref()).unwrap();
    assert!((back - &x).norm_max() < 1e-12);
}
