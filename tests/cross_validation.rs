//! Folds, groups, calibration and the choice of k, against the same folds fitted one by one.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use subspan::projection::{Basis, Declaration, Inputs, Projection, Random, Result, View};
use subspan::{Compare, Data, Method, Model, Settings};

use crate::support::{Rows, Sandbox, assert_all_close, assert_close, assert_mentions, number_after};

const ROWS: usize = 24;
const GROUP: usize = 6;

/// Smooth, nearly collinear features like a spectrum's, a category, and a batch for each run of rows.
fn line(i: usize) -> String {
    let factor = |f: usize| ((i * i + 1) as f64 * (f + 2) as f64).sin();
    let feature = |j: usize| {
        (0..5).map(|f| factor(f) * (j as f64 * (f + 1) as f64 / 7.0).cos() / (1 + f * f) as f64).sum::<f64>()
    };
    let (features, kind) = (String::from_iter((0..7).map(|j| format!("{},", feature(j)))), ["a", "b", "c"][i % 3]);
    format!("{features}{kind},batch {},{}\n", i / GROUP, 10.0 + factor(0) + 2.0 * factor(2) + 0.2 * factor(9))
}

fn with_table(edit: impl Fn(usize, String) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!("a,b,c,d,e,f,g,kind,batch,y\n{}", String::from_iter((0..ROWS).map(|i| edit(i, line(i))))),
    );
    sandbox
}

fn table() -> Sandbox {
    with_table(|_, line| line)
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[test]
fn folds_pool_as_the_same_splits_do_one_by_one() {
    let (sandbox, common) = (table(), "compare t.csv --target y --k 2 --projection pls,optimal --out out");
    let output = sandbox.does(&format!("{common} --cv 4 --groups batch"));
    assert_mentions(&output.stdout, &["24 rows in 4 folds, 10 features"]);
    let pooled = sandbox.rows("out/results.csv");
    let split = |batch| {
        sandbox.does(&format!("{common} --drop batch --split 'batch == batch {batch}'"));
        sandbox.rows("out/results.csv")
    };
    let each: Vec<Rows> = (0..4).map(split).collect();
    for projection in ["pls", "optimal"] {
        let values = |metric| each.iter().map(move |rows| rows.one(projection, metric).mean());
        let check = |metric, expected| assert_close(metric, pooled.one(projection, metric).mean(), expected, 1e-9);
        ["kl", "kl_mean", "kl_cov", "kl_floor"].into_iter().for_each(|metric| check(metric, values(metric).sum()));
        ["nll", "coverage", "kl_pointwise"].into_iter().for_each(|metric| check(metric, mean(values(metric))));
        check("rmse", mean(values("rmse").map(|rmse| rmse * rmse)).sqrt());
    }
}

/// Each row's squared error, and its variance in units of σ², from a model that was fitted without its batch.
fn errors_by_hand(sandbox: &Sandbox, k: usize) -> Vec<(f64, f64)> {
    let (mut errors, labels) = (Vec::new(), sandbox.rows("t.csv").numbers("y"));
    for batch in 0..4 {
        let split = format!("drop = 'batch'\nsplit = 'batch == batch {batch}'");
        let data = Data::file(sandbox.path("t.csv"), "y").options(&split).unwrap();
        let model =
            Model::fit(&data, &Method::named("pca").unwrap(), k, &Settings::new().subspace_variance().no_calibrate())
                .unwrap();
        let prediction = model.predict_file(sandbox.path("t.csv")).unwrap();
        let error =
            |i: usize| ((prediction.mean()[i] - labels[i]).powi(2), (prediction.sd()[i] / model.noise_sd()).powi(2));
        errors.extend((batch * GROUP..(batch + 1) * GROUP).map(error));
    }
    errors
}

#[test]
fn calibration_keeps_the_mean_and_scales_every_sd_to_the_folds_errors() {
    let (sandbox, fit) =
        (table(), "fit t.csv --target y --groups batch --projection pca --k 2 --variance subspace --out m.npz");
    sandbox.does(&format!("{fit} --no-calibrate"));
    let plain = sandbox.prints("predict m.npz t.csv");
    sandbox.does(fit);
    let (model, calibrated) = (Model::load(sandbox.path("m.npz")).unwrap(), sandbox.prints("predict m.npz t.csv"));
    let expected = mean(errors_by_hand(&sandbox, 2).iter().map(|(squared, variance)| squared / variance)).sqrt();
    assert_close("the calibrated sd", model.calibrated_noise_sd().unwrap(), expected, 1e-9);
    assert_eq!(calibrated.numbers("mean"), plain.numbers("mean"));
    let widened = Vec::from_iter(plain.numbers("sd").iter().map(|sd| sd * expected / model.noise_sd()));
    assert_all_close("sd", &calibrated.numbers("sd"), &widened, 1e-9);
}

#[test]
fn k_auto_is_the_smallest_within_one_standard_error() {
    let sandbox = table();
    let curve =
        Vec::from_iter((1..=10).map(|k| Vec::from_iter(errors_by_hand(&sandbox, k).iter().map(|error| error.0))));
    let squared = |errors: &Vec<f64>| mean(errors.iter().copied());
    let best = curve.iter().min_by(|a, b| squared(a).total_cmp(&squared(b))).unwrap();
    let se =
        (best.iter().map(|error| (error - squared(best)).powi(2)).sum::<f64>() / (ROWS * (ROWS - 1)) as f64).sqrt();
    let expected = 1 + curve.iter().position(|errors| squared(errors) <= squared(best) + se).unwrap();
    assert!((2..10).contains(&expected), "{expected} tests nothing");
    let output = sandbox.does("fit t.csv --target y --groups batch --projection pca --k auto --out m.npz");
    assert_mentions(&output.stdout, &[&format!("k = {expected} of 10"), "calibrated"]);
    assert_close("rmse", number_after(&output.stdout, "rmse = "), squared(&curve[expected - 1]).sqrt(), 1e-6);
}

/// Keeps all that was fitted in each fold: the encoded and scaled rows, the centred labels, the sds and two bases.
#[derive(Clone, Default)]
struct Spy(Arc<Mutex<BTreeSet<String>>>);

impl Projection for Spy {
    fn declaration(&self) -> Declaration {
        Declaration::new().reads_train_inputs().reads_labels().reads_model().reads_rows()
    }

    fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
        let mut seen =
            format!("{:?}", (view.noise_sd()?, view.prior_sd()?, view.posterior_mean()?, view.principal_axes(k)?));
        let mut rows = 0;
        view.for_each_block(Inputs::Train, |block| {
            rows += block.inputs().nrows();
            seen += &format!("{:?}", (block.inputs(), block.labels()?));
            Ok(())
        })?;
        self.0.lock().unwrap().extend((rows < ROWS).then_some(seen));
        view.principal_axes(k)
    }
}

#[test]
fn nothing_of_a_folds_test_rows_reaches_what_is_fitted_in_it() {
    for folds in ["cv = 4\ngroups = 'batch'", "cv = 4\ndrop = 'batch'"] {
        for calibrates in [false, true] {
            let fitted = |sandbox: Sandbox| {
                let data =
                    Data::file(sandbox.path("t.csv"), "y").options(&format!("missing = 'mean'\n{folds}")).unwrap();
                let spy = Spy::default();
                let method = Method::custom(spy.clone());
                match calibrates {
                    true => drop(Model::fit(&data, &method, 2, &Settings::new().calibrate()).unwrap()),
                    false => drop(Compare::new(data).method(method).k([2]).trials(1).run().unwrap()),
                }
                spy.0.lock().unwrap().clone()
            };
            // Row 3 has a gap to fill. Row 8 gets wild features, a wild label and a level of its own.
            let gap = |i, line: String| if i == 3 { line[line.find(',').unwrap()..].to_owned() } else { line };
            let before = fitted(with_table(gap));
            let after =
                fitted(with_table(
                    |i, line| if i == 8 { "9,8,-7,6,5,4,3,new,batch 1,70\n".into() } else { gap(i, line) },
                ));
            assert_eq!((before.len(), after.len()), (4, 4));
            assert_eq!(before.intersection(&after).count(), 1, "only the fold that holds that row out stays the same");
        }
    }
}

#[test]
fn trials_deal_anew_whatever_the_threads() {
    let (sandbox, common) = (table(), "compare t.csv --target y --drop batch --k 2 --projection pca --out out");
    let output = sandbox.does(&format!("{common} --cv 3 --threads 1"));
    assert_mentions(&output.stdout, &["not the chance in the"]);
    let (first, rmse) = (sandbox.read("out/results.csv"), sandbox.rows("out/results.csv").one("pca", "rmse"));
    assert!(rmse.se() > 0.0 && rmse.number("trials") == 5.0, "{rmse:?}");
    sandbox.does("run out/experiment.toml --threads 2 --out again");
    assert_eq!(sandbox.read("again/results.csv"), first);
    assert_mentions(&sandbox.does(common).stderr, &["5 test rows", "--trials does not repeat", "--cv 10"]);
}

#[test]
fn folds_that_cannot_be_dealt_are_refused() {
    let sandbox = table();
    for (flags, parts) in [
        ("--drop batch --cv 1", &["--cv 1", "2 to 24"][..]),
        ("--drop batch --cv 25", &["--cv 25", "24 usable rows"]),
        ("--groups batch --cv 5", &["--cv 5", "4 groups"]),
        ("--groups y --cv 2", &["--groups names the target"]),
        ("--groups bunch --cv 2", &["\"bunch\""]),
        ("--drop batch --cv 2 --split 0.5", &["--cv takes the place of test rows"]),
    ] {
        sandbox.will_not(&format!("compare t.csv --target y {flags}"), parts);
    }
}

#[test]
fn a_random_split_keeps_groups_whole() {
    let output = table().does("compare t.csv --target y --groups batch --split 0.3 --k 1 --projection pca");
    assert_mentions(&output.stdout, &["18 training rows, 6 test rows"]);
}
