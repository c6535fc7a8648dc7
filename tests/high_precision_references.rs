//! The reference cases, whose values come from 60-digit arithmetic, through the binary and through the library.

use serde_json::Value;
use subspan::faer::Mat;
use subspan::{Regression, Settings};

use crate::support::{Sandbox, repository};

const METRICS: [&str; 6] = ["kl", "kl_mean", "kl_cov", "kl_floor", "kl_reverse", "kl_pointwise"];

struct Case(Value);

impl Case {
    fn all() -> Vec<Case> {
        let text = std::fs::read_to_string(repository("tests/reference/cases.json")).unwrap();
        let cases: Vec<Value> = serde_json::from_str(&text).unwrap();
        assert_eq!(cases.len(), 24);
        cases.into_iter().map(Case).collect()
    }

    fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap()
    }

    fn matrix(&self, key: &str) -> Mat<f64> {
        let rows: Vec<Vec<f64>> = serde_json::from_value(self.0[key].clone()).unwrap();
        Mat::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j])
    }

    /// A vector passes on the scale of its largest entry.
    fn check(&self, name: &str, got: &[f64]) {
        let expected = &self.0["expected"][name];
        let expected: Vec<f64> =
            expected.as_f64().map_or_else(|| serde_json::from_value(expected.clone()).unwrap(), |one| vec![one]);
        let allowed =
            self.number("atol") + self.number("rtol") * expected.iter().fold(0.0, |most, value| value.abs().max(most));
        let is_close = got.len() == expected.len()
            && got.iter().zip(&expected).all(|(got, expected)| (got - expected).abs() <= allowed);
        assert!(is_close, "{}: {name} is {got:?}, not {expected:?}", self.0["name"]);
    }
}

#[test]
fn every_case_passes_through_the_binary() {
    let sandbox = Sandbox::new();
    for case in Case::all() {
        let experiment = format!(
            "k = {}\nmetrics = {METRICS:?}\nmodel = {{ noise_sd = {}, prior_sd = {} }}\n\
             data = {{ kind = 'inline', x_train = {}, y_train = {}, x_test = {} }}\nprojection = [{{ kind = 'fixed', matrix = {} }}]",
            case.matrix("basis").ncols(),
            case.0["noise_sd"],
            case.0["prior_sd"],
            case.0["x_train"],
            case.0["y_train"],
            case.0["x_test"],
            case.0["basis"],
        );
        let rows = sandbox.run(&experiment, &[]);
        for metric in METRICS {
            case.check(metric, &[rows.one("fixed", metric).mean()]);
            assert_eq!(rows.one("fixed", metric).se(), 0.0);
        }
    }
}

#[test]
fn every_case_passes_through_the_library() {
    for case in Case::all() {
        let labels: Vec<f64> = serde_json::from_value(case.0["y_train"].clone()).unwrap();
        let settings = Settings::new().noise_sd(case.number("noise_sd")).prior_sd(case.number("prior_sd"));
        let regression = Regression::new(case.matrix("x_train").as_ref(), &labels, &settings).unwrap();
        let (x_test, basis) = (case.matrix("x_test"), case.matrix("basis"));
        let comparison = regression.at(x_test.as_ref()).unwrap();
        let (scores, floor) = (comparison.score(basis.as_ref()).unwrap(), comparison.floor(basis.ncols()).unwrap());
        let values =
            [scores.kl(), scores.kl_mean(), scores.kl_cov(), floor, scores.kl_reverse(), scores.kl_pointwise()];
        METRICS.iter().zip(values).for_each(|(metric, value)| case.check(metric, &[value]));

        let projected = regression.fit(basis.as_ref()).unwrap().predict(x_test.as_ref());
        for (model, prediction) in
            [("full", regression.predict(x_test.as_ref()).unwrap()), ("projected", projected.unwrap())]
        {
            case.check(&format!("{model}_mean"), prediction.mean());
            case.check(&format!("{model}_variance"), &Vec::from_iter(prediction.sd().iter().map(|sd| sd * sd)));
        }
    }
}

#[test]
fn the_library_names_what_is_wrong() {
    let (x, settings) = (Mat::<f64>::identity(3, 2), Settings::new().noise_sd(1.0).prior_sd(1.0));
    let regression = Regression::new(x.as_ref(), &[1.0, 2.0, 3.0], &settings).unwrap();
    let refusals = [
        (Regression::new(x.as_ref(), &[1.0], &settings).err(), "1 labels for 3 rows"),
        (Regression::new(x.as_ref(), &[1.0; 3], &Settings::new()).err(), "constant"),
        (Regression::new(x.as_ref(), &[1.0; 3], &settings.clone().noise_sd(-1.0)).err(), "noise_sd"),
        (regression.at(x.transpose()).err(), "3 columns"),
        (regression.fit(x.as_ref()).err(), "the basis is 3×2"),
        (regression.predict(Mat::full(1, 2, f64::NAN).as_ref()).err(), "NaN"),
        (regression.basis(&subspan::Method::named("pca").unwrap(), 3).err(), "k is 3"),
        (subspan::Method::with_options("gaussian", "scael = 'raw'").err(), "scael"),
    ];
    refusals
        .into_iter()
        .for_each(|(error, part)| crate::support::assert_mentions(&error.unwrap().to_string(), &[part]));
}

#[test]
fn any_gaussian_gets_the_closed_forms_divergence() {
    // One test row, x* = (1, 2), after X = I with y = (2, 0): the full predictive is N(1, 1 + 2.5).
    let settings = subspan::Settings::new().noise_sd(1.0).prior_sd(1.0);
    let regression = subspan::Regression::new(Mat::identity(2, 2).as_ref(), &[2.0, 0.0], &settings).unwrap();
    let comparison = regression.at(subspan::faer::mat![[1.0, 2.0]].as_ref()).unwrap();
    let scores = comparison.score_gaussian(&[3.0], subspan::faer::mat![[1.0]].as_ref()).unwrap();
    let expected = 0.5 * ((2.0 + 4.0) / 3.5 - 1.0 - (2.0_f64 / 3.5).ln());
    assert!((scores.kl().unwrap() - expected).abs() < 1e-14 && (scores.kl_pointwise() - expected).abs() < 1e-14);
    assert!(comparison.score_gaussian(&[3.0, 1.0], subspan::faer::mat![[1.0]].as_ref()).is_err());
}
