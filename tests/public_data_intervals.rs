//! Cross-validation, categories and calibration on the public data sets. The expected values are NumPy's.

use subspan::{Data, Method, Model, Settings};

use crate::support::{Sandbox, assert_close, assert_mentions, number_after, shared_data};

const CORN_TARGETS: [&str; 4] = ["Moisture", "Oil", "Protein", "Starch"];

fn with_data() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&shared_data(), ".");
    sandbox
}

#[test]
#[ignore = "needs the public data sets"]
fn leave_one_out_matches_numpy() {
    let sandbox = with_data();
    let gasoline = "gasoline.csv --target octane --noise-sd 0.15 --prior-sd 0.05 --cv 60";
    let tecator = "meats.csv --target fat --drop water,protein --cv 215";
    for (data, projection, rmse, noise_sd) in [
        (gasoline, "pca", 0.2296352, 0.2188777),
        (gasoline, "pls", 0.2135867, 0.2027916),
        (tecator, "pca", 3.328644, 3.265034),
        (tecator, "pls", 3.160389, 3.099881),
    ] {
        sandbox.does(&format!("compare {data} --projection {projection} --k 5 --out out"));
        assert_close("rmse", sandbox.rows("out/results.csv").one(projection, "rmse").mean(), rmse, 1e-5);
        let output =
            sandbox.does(&format!("fit {data} --projection {projection} --k 5 --variance subspace --out m.npz"));
        assert_close("the calibrated sd", number_after(&output.stdout, "calibrated noise_sd = "), noise_sd, 1e-5);
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn categories_match_numpy() {
    let sandbox = with_data();
    let output = sandbox.does(
        "compare bike-day.csv --target cnt --drop instant,dteday,casual,registered --categorical season,weathersit \
         --split 'yr == 1' --k 5 --projection pca --out out",
    );
    assert_mentions(&output.stdout, &["16 features"]);
    let (rows, run) = (sandbox.rows("out/results.csv"), sandbox.read("out/run.json"));
    assert_close("σ", number_after(&run, "\"noise_sd\": "), 616.5944, 1e-5);
    assert_close("λ", number_after(&run, "\"prior_sd\": "), 233.709, 1e-5);
    assert_close("kl", rows.one("pca", "kl").mean(), 29.84909, 1e-5);
    assert_close("rmse", rows.one("full", "rmse").mean(), 2292.771, 1e-5);
}

#[test]
#[ignore = "needs the public data sets"]
fn calibrated_intervals_cover_their_share_in_outer_folds() {
    let root = subspan_data::InputRoot::at(&shared_data());
    let corn = (0..4).map(|column| ("corn_m5spec.csv", "corn_propvals.csv", column, 0..700));
    let others = [("gasoline.csv", 0, 1..402), ("meats.csv", 101, 0..100), ("Concrete_Data.csv", 8, 0..8)];
    for (file, labels, column, features) in
        corn.chain(others.map(|(file, column, features)| (file, file, column, features)))
    {
        let [x, y] = [file, labels].map(|file| subspan_data::read_matrix(file, &root).unwrap());
        let part = |rows: Vec<usize>| {
            let inputs = subspan::faer::Mat::from_fn(rows.len(), features.len(), |i, j| {
                x.values[rows[i] * x.columns + features.start + j]
            });
            (inputs, Vec::from_iter(rows.iter().map(|row| y.values[row * y.columns + column])))
        };
        for projection in ["pca", "pls", "optimal-train"] {
            let covered = |fold: usize| {
                let (test, train): (Vec<usize>, Vec<usize>) = (0..x.rows).partition(|row| row % 5 == fold);
                let ((inputs, labels), (new, truth)) = (part(train), part(test));
                let (data, method) = (Data::matrices(inputs.as_ref(), &labels), Method::named(projection).unwrap());
                let told = Model::fit(&data, &method, 5, &Settings::new()).unwrap().predict(new.as_ref()).unwrap();
                (0..truth.len()).filter(|&i| (told.mean()[i] - truth[i]).abs() <= 1.959964 * told.sd()[i]).count()
            };
            let coverage = (0..5).map(covered).sum::<usize>() as f64 / x.rows as f64;
            println!("{file}, column {column}, {projection}: {coverage:.3}");
            assert!((0.88..=0.99).contains(&coverage), "{file}, column {column}, {projection}: {coverage}");
        }
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn every_corn_target_is_warned_of_and_concrete_is_not() {
    let sandbox = with_data();
    let corn = CORN_TARGETS
        .map(|target| (format!("corn_m5spec.csv --train-labels corn_propvals.csv --target {target}"), true));
    for (data, warns) in corn.into_iter().chain([("Concrete_Data.csv --target 9".into(), false)]) {
        for command in [
            format!("compare {data} --trials 2"),
            format!("fit {data} --k 5 --no-calibrate --variance subspace --out m.npz"),
        ] {
            assert_eq!(sandbox.does(&command).stderr.contains("too narrow"), warns, "{command}");
        }
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn on_gasoline_the_answer_is_the_accurate_subspace() {
    let output = with_data().does("compare gasoline.csv --target octane --split 51..");
    assert_mentions(&output.stdout, &["Most accurate: pca at k = 6", "predicts clearly better", "--k best"]);
}
