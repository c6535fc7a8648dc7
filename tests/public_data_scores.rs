//! `compare` on the public data sets, as people download them. Their authors are credited beside the files.

use serde_json::Value;

use crate::support::{Output, Rows, Sandbox, assert_close, assert_mentions, repository, shared_data};

const CORN: &str = "corn_m5spec.csv --test corn_mp5spec.csv --train-labels corn_propvals.csv \
                    --test-labels corn_propvals.csv --train-rows 1..50 --test-rows 51..80";

struct Compared {
    sandbox: Sandbox,
    output: Output,
    rows: Rows,
    run: Value,
}

/// Runs in the data's folder, with the words of `flags` and then `more`.
fn compare(flags: &str, more: &[&str]) -> Compared {
    let (data, sandbox) = (shared_data(), Sandbox::new());
    let mut command = sandbox.command(&["compare", "--k", "2,5", "--trials", "2"]);
    command.args(flags.split_whitespace()).args(more).arg("--out").arg(sandbox.path("out")).current_dir(data);
    let output = Output::of(&mut command);
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    let (rows, run) = (sandbox.rows("out/results.csv"), serde_json::from_str(&sandbox.read("out/run.json")).unwrap());
    Compared { sandbox, output, rows, run }
}

impl Compared {
    fn assert_matches_reference(&self, name: &str) {
        let reference = Rows::read(&repository("tests/reference/real_data.csv")).at("data", name).0;
        assert_eq!(reference.len(), 2);
        for expected in reference {
            let [n, m, d, k] = ["n", "m", "d", "k"].map(|column| expected.text(column));
            assert_mentions(&self.output.stdout, &[&format!(" {n} training rows, {m} test rows, {d} features")]);
            let at_k = self.rows.at("k", k);
            for (column, got) in [
                ("noise_sd", self.run["noise_sd"].as_f64().unwrap()),
                ("prior_sd", self.run["prior_sd"].as_f64().unwrap()),
                ("kl_pca", at_k.one("pca", "kl").mean()),
                ("kl_pls", at_k.one("pls", "kl").mean()),
                ("kl_floor", at_k.one("pca", "kl_floor").mean()),
                ("rmse_full", self.rows.one("full", "rmse").mean()),
                ("rmse_pca", at_k.one("pca", "rmse").mean()),
                ("nll_full", self.rows.one("full", "nll").mean()),
                ("nll_pca", at_k.one("pca", "nll").mean()),
            ] {
                assert_close(&format!("{name} at k = {k}: {column}"), got, expected.number(column), 1e-5);
            }
            let (optimal, most) = (at_k.one("optimal", "kl").mean(), expected.number("kl_optimal_at_most"));
            let half_of_seventh_digit = 5e-7 * 10_f64.powf(most.log10().floor());
            assert!(optimal <= most + half_of_seventh_digit, "{name} at k = {k}: optimal has {optimal}, over {most}");
            assert!(optimal >= expected.number("kl_floor"), "{name} at k = {k}: optimal is below the floor");
        }
        assert_eq!(self.run["warnings"].to_string(), "[]");
    }

    fn assert_warns_that_noise_vanishes(&self) {
        let (stored, page) = (self.run["warnings"].to_string(), self.sandbox.read("out/report.html"));
        let (flag, key) = ("--noise-sd", "model.noise_sd");
        for (record, setting) in [(&self.output.stderr, flag), (&stored, key), (&page, flag)] {
            assert_mentions(record, &["no finite maximum", "noise_sd → 0", setting]);
        }
    }
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn wine_matches_the_reference() {
    let wine = compare("winequality-white.csv --test winequality-red.csv --target quality", &[]);
    wine.assert_matches_reference("wine");
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn tecator_matches_the_reference() {
    let tecator = compare("meats.csv --target fat --drop water,protein --split 173..", &[]);
    tecator.assert_matches_reference("tecator");
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn gasoline_matches_the_reference() {
    let gasoline = compare("gasoline.csv --target octane --split 51..", &[]);
    gasoline.assert_matches_reference("gasoline");
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn corn_matches_the_reference() {
    let corn = compare(CORN, &["--target", "Protein"]);
    corn.assert_matches_reference("corn");
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn concrete_matches_the_reference_and_warns_that_faithful_is_not_accurate() {
    let concrete = compare("Concrete_Data.csv --target 9 --split", &["Age (day) > 28"]);
    concrete.assert_matches_reference("concrete");
    assert_mentions(&concrete.output.stderr, &["pca at k = 2 predicts clearly better than the full model"]);
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn auto_mpg_runs_with_the_flags_that_its_errors_name() {
    let data = shared_data();
    let (sandbox, file) = (Sandbox::new(), data.join("auto-mpg.data"));
    let start = ["compare", file.to_str().unwrap(), "--target", "1"];
    sandbox.refuses(&start, &["column 9", "--drop 9"]);
    sandbox.refuses(&[&start[..], &["--drop", "9"]].concat(), &["line 33", "column 4", "--missing drop-rows"]);

    // Six of the 398 cars lack their horsepower, and a fifth of those that are kept is held out.
    for (missing, sizes) in [("drop-rows", "314 training rows, 78 test"), ("mean", "318 training rows, 80 test")] {
        let cars = compare("auto-mpg.data --target 1 --drop 9 --missing", &[missing]);
        assert_mentions(&cars.output.stdout, &[sizes, " 7 features"]);
    }
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn bike_runs_without_the_columns_that_give_the_label_away() {
    let bike = compare("bike-day.csv --target cnt --split yr==1 --drop dteday,casual,registered", &[]);
    assert_mentions(&bike.output.stdout, &["365 training rows, 366 test rows, 12 features"]);
    assert_mentions(&bike.output.stderr, &["constant in the training rows", "\"yr\""]);
    assert!(!bike.output.stderr.contains("no finite maximum"), "{}", bike.output.stderr);
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn bike_with_casual_and_registered_warns() {
    let bike = compare("bike-day.csv --target cnt --split yr==1 --drop dteday", &[]);
    bike.assert_warns_that_noise_vanishes();
}

#[test]
#[ignore = "reads the public data sets in ../shared/data"]
fn corn_moisture_warns() {
    let corn = compare(CORN, &["--target", "Moisture"]);
    corn.assert_warns_that_noise_vanishes();
}
