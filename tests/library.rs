//! The Rust front gives what the command line gives, as values and with no folder.

use std::cell::Cell;

use subspan::faer::linalg::solvers::Solve;
use subspan::faer::{Mat, Side};
use subspan::projection::{Basis, Declaration, MatrixFile, Projection, Random, View};
use subspan::{Compare, Control, Data, ErrorKind, Experiment, Method, Model, Regression, Results, Settings};

use crate::support::{Rows, Sandbox, assert_close, assert_mentions, repository};

const SENSORS: [&str; 5] =
    ["examples/sensors-train.csv", "--test", "examples/sensors-test.csv", "--target", "strength"];

fn with_examples() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("examples"), "examples");
    sandbox
}

/// The inputs and the labels of an example table.
fn matrices(name: &str) -> (Mat<f64>, Vec<f64>) {
    let mut reader = csv::Reader::from_path(repository(&format!("examples/sensors-{name}.csv"))).unwrap();
    let target = reader.headers().unwrap().iter().position(|name| name == "strength").unwrap();
    let mut rows: Vec<Vec<f64>> = reader.deserialize().map(Result::unwrap).collect();
    let labels = rows.iter_mut().map(|row| row.remove(target)).collect();
    (Mat::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j]), labels)
}

fn sensors() -> Data {
    let ((x, y), (x_test, y_test)) = (matrices("train"), matrices("test"));
    Data::matrices(x.as_ref(), &y).test_inputs(x_test.as_ref()).test_labels(&y_test)
}

fn waves(rows: usize, columns: usize) -> (Mat<f64>, Vec<f64>) {
    let x = Mat::from_fn(rows, columns, |i, j| ((i * i + 1) as f64 * (j + 2) as f64).sin());
    let y = (0..rows).map(|i| 2.0 * x[(i, 0)] - x[(i, 1)] + 0.4 * (i as f64 * 2.3).cos()).collect();
    (x, y)
}

#[track_caller]
fn assert_same_numbers(results: &Results, printed: &Rows) {
    assert!(printed.0.len() > 3);
    for row in &printed.0 {
        let own = results.value(row.text("projection"), row.text("metric"), row.number("k") as usize).unwrap();
        assert_eq!((own.mean(), own.se()), (row.mean(), Some(row.se())), "{row:?}");
    }
}

#[test]
fn compare_needs_no_folder_and_gives_its_verdict_as_values() {
    let verdict = Compare::new(sensors()).run().unwrap();
    let ranking = ["optimal", "optimal-train", "pls", "pca", "achlioptas", "gaussian", "sparse"];
    assert_eq!(verdict.ranking(5).unwrap(), ranking);
    assert_eq!(ranking.map(|label| verdict.suggested_k(label).unwrap()), [1, 1, 5, 17, 20, 20, 20]);
    assert_close("the floor", verdict.floor(5).unwrap(), 0.1846, 3e-4);
    assert_eq!((verdict.ranking(21), verdict.suggested_k("absent"), verdict.better_than_full()), (None, None, None));

    let sandbox = with_examples();
    sandbox.succeeds(&[&["compare", "--out", "out"][..], &SENSORS].concat());
    assert_same_numbers(verdict.results(), &sandbox.rows("out/results.csv"));
    verdict.results().save(sandbox.path("saved")).unwrap();
    for name in ["results.csv", "groups.csv", "rmse.svg"] {
        assert!(sandbox.read(&format!("saved/{name}")) == sandbox.read(&format!("out/{name}")), "{name}");
    }
    assert_same_numbers(&Results::load(sandbox.path("out")).unwrap(), &sandbox.rows("saved/results.csv"));
}

/// The posterior covariance times the first k coordinate axes.
struct Covariance;

impl Projection for Covariance {
    fn declaration(&self) -> Declaration {
        Declaration::new().reads_train_inputs().reads_model().nested()
    }

    fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> subspan::projection::Result<Basis> {
        view.posterior_covariance_times(Basis::identity(view.features(), k).as_ref())
    }
}

#[test]
fn a_projection_sees_the_posterior_covariance_of_tall_and_wide_rows() {
    for (rows, d) in [(30, 5), (4, 9)] {
        let (x, y) = waves(rows, d);
        let regression = Regression::new(x.as_ref(), &y, &Settings::new().noise_sd(0.5).prior_sd(2.0)).unwrap();
        let precision = x.transpose() * &x * 4.0 + Mat::<f64>::identity(d, d) * 0.25;
        let expected = precision.llt(Side::Lower).unwrap().solve(Mat::<f64>::identity(d, 3));
        assert!((regression.basis(&Method::custom(Covariance), 3).unwrap() - expected).norm_max() < 1e-13);
    }
}

#[test]
fn projections_of_the_programs_own_run_beside_the_built_in_ones() {
    let (x, y) = waves(40, 4);
    let (own, settings) = (Method::custom(Covariance), Settings::new().noise_sd(0.5).prior_sd(2.0));
    let regression = Regression::new(x.subrows(0, 30), &y[..30], &settings).unwrap();
    let expected =
        regression.at(x.subrows(30, 10)).unwrap().score(regression.basis(&own, 2).unwrap().as_ref()).unwrap();

    let data = Data::matrices(x.as_ref(), &y).options("split = '31..'\npreprocess = 'none'").unwrap();
    let compare = Compare::new(data).k([2]).settings(settings).method(own.clone()).method(own.clone().label("twin"));
    let verdict = compare.method(Method::named("optimal-train").unwrap()).run().unwrap();
    assert_eq!(verdict.results().projections(), ["custom", "twin", "optimal-train"]);
    assert_close("kl", verdict.results().value("twin", "kl", 2).unwrap().mean(), expected.kl(), 1e-10);
    assert_mentions(&verdict.results().notes().concat(), &["preprocess = \"none\" fits no intercept"]);

    let experiment =
        Experiment::parse("k = 2\ndata.kind = 'identity-delta'\nprojection = [{ kind = 'mine' }]").unwrap();
    assert_eq!(experiment.run().unwrap_err().key(), Some("projection.0.kind"));
    assert!(experiment.with_projection("mine", &own).unwrap().run().unwrap().value("mine", "kl", 2).is_some());
}

#[test]
fn an_experiment_gives_the_command_lines_bits_and_can_be_cancelled() {
    let text = "k = [2, 4]\ntrials = 30\ndata.kind = 'shifted'\nprojection = [{ kind = 'pca' }, { kind = 'gaussian' }]";
    let experiment = Experiment::parse(text).unwrap().set("seed=4").unwrap();
    let progress = Cell::new((0, 0));
    let results =
        experiment.run_with(&Control::new().threads(3).on_progress(|done, total| progress.set((done, total))));
    assert_same_numbers(&results.unwrap(), &Sandbox::new().run(text, &["--set", "seed=4"]));
    assert_eq!(progress.get(), (20, 20));
    let endless = experiment.set("trials=1000000000").unwrap();
    assert_eq!(endless.run_with(&Control::new().cancel_when(|| true)).unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn one_model_serves_both_fronts() {
    let sandbox = with_examples();
    let data = Data::file(sandbox.path(SENSORS[0]), "strength");
    let model = Model::fit(&data, &Method::named("optimal-train").unwrap(), 3, &Settings::new()).unwrap();
    model.save(sandbox.path("own.npz")).unwrap();
    sandbox.succeeds(&[
        "fit",
        SENSORS[0],
        "--target",
        "strength",
        "--projection",
        "optimal-train",
        "--k",
        "3",
        "--out",
        "m.npz",
    ]);
    assert!(std::fs::read(sandbox.path("own.npz")).unwrap() == std::fs::read(sandbox.path("m.npz")).unwrap());

    sandbox.write("printed.csv", sandbox.succeeds(&["predict", "m.npz", SENSORS[2]]).stdout);
    let (loaded, mut x_test) = (Model::load(sandbox.path("m.npz")).unwrap(), matrices("test").0);
    for prediction in [model.predict(x_test.as_ref()), loaded.predict_file(sandbox.path(SENSORS[2]))] {
        assert_eq!(prediction.unwrap().mean(), sandbox.rows("printed.csv").means());
    }
    x_test[(3, 0)] = 1e9;
    assert_mentions(
        &loaded.predict(x_test.as_ref()).unwrap().warnings().concat(),
        &[&loaded.feature_names().unwrap()[0]],
    );
}

#[test]
fn a_model_of_a_regression_saves_too() {
    let ((x, y), sandbox) = (waves(20, 2), Sandbox::new());
    let regression = Regression::new(x.as_ref(), &y, &Settings::new()).unwrap();
    regression.fit(Mat::identity(2, 2).as_ref()).unwrap().save(sandbox.path("m.npz")).unwrap();
    sandbox.write("new.csv", "0.5,-2.5\n");
    sandbox.write("printed.csv", sandbox.succeeds(&["predict", "m.npz", "new.csv"]).stdout);
    let (printed, full) =
        (sandbox.rows("printed.csv"), regression.predict(subspan::faer::mat![[0.5, -2.5]].as_ref()).unwrap());
    assert_close("the mean", printed.0[0].mean(), full.mean()[0], 1e-12);
    assert_close("the sd", printed.0[0].number("sd"), full.sd()[0], 1e-12);
}

#[test]
fn a_curve_holds_the_held_out_scores_of_each_first_k_columns() {
    let (x, y) = waves(50, 4);
    let (x_test, y_test) = (x.subrows(35, 15), &y[35..]);
    let regression = Regression::new(x.subrows(0, 35), &y[..35], &Settings::new()).unwrap();
    let (comparison, basis) =
        (regression.at_labelled(x_test, y_test).unwrap(), regression.basis(&Method::named("pca").unwrap(), 4).unwrap());
    let curve = comparison.curve(basis.as_ref()).unwrap();
    for (k, scores) in (1..=4).zip(&curve) {
        let prediction = regression.fit(basis.subcols(0, k)).unwrap().predict(x_test).unwrap();
        let mean_of = |term: &dyn Fn(f64, f64) -> f64| {
            (0..15).map(|i| term(y_test[i] - prediction.mean()[i], prediction.sd()[i])).sum::<f64>() / 15.0
        };
        let nll = mean_of(&|error, sd| 0.5 * (error / sd).powi(2) + (sd * std::f64::consts::TAU.sqrt()).ln());
        assert_close("rmse", scores.rmse().unwrap(), mean_of(&|error, _| error * error).sqrt(), 1e-12);
        assert_close("nll", scores.nll().unwrap(), nll, 1e-12);
        assert_close(
            "coverage",
            scores.coverage().unwrap(),
            mean_of(&|error, sd| f64::from(error.abs() < 1.96 * sd)),
            1e-12,
        );
        let beyond_noise =
            |own: &subspan::Prediction| own.sd().iter().map(|sd| sd * sd - regression.noise_sd().powi(2)).sum::<f64>();
        let share = beyond_noise(&prediction) / beyond_noise(&regression.predict(x_test).unwrap());
        assert_close("variance_kept", scores.variance_kept(), share, 1e-10);
        assert_close("kl", scores.kl(), comparison.score(basis.subcols(0, k)).unwrap().kl(), 1e-10);
    }
    assert_close("the full rmse", comparison.full_scores().unwrap().rmse().unwrap(), curve[3].rmse().unwrap(), 1e-12);
    assert_eq!(regression.at(x_test).unwrap().score(basis.as_ref()).unwrap().rmse(), None);
}

#[test]
fn centred_data_have_one_observation_fewer() {
    // With a tiny λ the features explain nothing, so σ² is the sum of squares over the observations.
    let (x, y) = (Mat::from_fn(5, 1, |i, _| i as f64 - 2.0), [1.0, -3.0, 2.0, -1.0, 1.0]);
    let noise_sd = |settings: Settings| Regression::new(x.as_ref(), &y, &settings.prior_sd(1e-6)).unwrap().noise_sd();
    assert_close("as given", noise_sd(Settings::new()), (16.0_f64 / 5.0).sqrt(), 1e-8);
    assert_close("centred", noise_sd(Settings::new().already_centred()), (16.0_f64 / 4.0).sqrt(), 1e-8);
}

#[test]
fn errors_have_a_kind_a_place_and_a_remedy() {
    let (mut x, y) = waves(20, 3);
    let error = Compare::new(Data::matrices(x.as_ref(), &y)).k([4]).run().unwrap_err();
    assert_eq!(
        (error.kind(), error.key(), error.remedy().as_deref()),
        (ErrorKind::Setting, Some("k"), Some("give k from 1 to 3"))
    );
    assert_eq!(Regression::new(x.as_ref(), &[0.0; 20], &Settings::new()).unwrap_err().kind(), ErrorKind::NoEvidence);

    x[(6, 1)] = f64::NAN;
    let data = Data::matrices(x.as_ref(), &y).feature_names(["a", "b", "c"]);
    let error = Compare::new(data.clone()).run().unwrap_err();
    assert_eq!(
        (error.kind(), error.file(), error.line(), error.column()),
        (ErrorKind::Data, Some("x_train"), Some(7), Some("b"))
    );
    assert_mentions(&error.remedy().unwrap(), &["missing = \"mean\""]);
    Compare::new(data.options("missing = \"mean\"").unwrap()).k([1]).run().unwrap();
}

/// The first columns of a stored matrix.
struct Stored(MatrixFile);

impl Projection for Stored {
    fn declaration(&self) -> Declaration {
        Declaration::new().nested()
    }

    fn basis(&self, _: &View<'_>, k: usize, _: &mut Random) -> subspan::projection::Result<Basis> {
        Ok(self.0.matrix()?.subcols(0, k).to_owned())
    }

    fn largest_k(&self) -> Option<usize> {
        self.0.matrix().ok().map(|matrix| matrix.ncols())
    }

    fn files(&mut self) -> Vec<&mut MatrixFile> {
        vec![&mut self.0]
    }
}

#[test]
fn a_projection_of_the_programs_own_has_its_files_and_its_largest_k() {
    let ((x, y), sandbox) = (waves(40, 3), Sandbox::new());
    sandbox.write("basis.csv", "1,0\n0,1\n0,0\n");
    let on_disk = serde_json::from_value(sandbox.path("basis.csv").to_str().into()).unwrap();
    let compare = Compare::new(Data::matrices(x.as_ref(), &y)).k([2, 3]).method(Method::custom(Stored(on_disk)));
    let compare = compare.method(Method::custom(Stored(Mat::identity(3, 2).into())).label("held"));
    for _ in 0..2 {
        let verdict = compare.run().unwrap();
        let kl = |label, k| verdict.results().value(label, "kl", k);
        assert!(kl("custom", 2).is_some() && kl("custom", 2) == kl("held", 2));
        assert_eq!((kl("custom", 3), kl("held", 3)), (None, None));
    }
}

#[test]
fn a_regression_predicts_rows_outside_the_span_of_its_own() {
    // The second is large, and goes by the Gram matrix of its rows.
    for d in [9, 70_000] {
        let (all, y) = waves(10, d);
        let (x, new) = (all.subrows(0, 4), all.subrows(4, 6));
        let regression = Regression::new(x, &y[..4], &Settings::new().noise_sd(0.5).prior_sd(1.0)).unwrap();
        let (kernel, cross) = (x * x.transpose() + Mat::<f64>::identity(4, 4) * 0.25, x * new.transpose());
        let (solved, prediction) = (kernel.llt(Side::Lower).unwrap().solve(&cross), regression.predict(new).unwrap());
        for i in 0..6 {
            let variance = 0.25 + new.row(i).squared_norm_l2() - cross.col(i).transpose() * solved.col(i);
            assert_close("the sd", prediction.sd()[i], variance.sqrt(), 1e-10);
            assert_close("the mean", prediction.mean()[i], (0..4).map(|j| solved[(j, i)] * y[j]).sum(), 1e-8);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_regression_refuses_a_basis_that_no_machine_holds() {
    let (x, y) = waves(2, 1_000_000);
    let regression = Regression::new(x.as_ref(), &y, &Settings::new().noise_sd(1.0).prior_sd(1.0)).unwrap();
    let error = regression.basis(&Method::named("gaussian").unwrap(), 1_000_000).unwrap_err();
    assert_mentions(&error.to_string(), &["GB of memory"]);
}
