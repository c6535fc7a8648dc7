//! Every path on the reference cases, whose values come from 60-digit arithmetic.

use faer::Mat;
use serde_json::Value;
use subspan_core::{Approximation, FullModel, GivenProblem, Mean, Posterior, Predictive, Sds};

use crate::support::{Example, curve};

fn vector(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

fn matrix(value: &Value) -> Mat<f64> {
    let rows: Vec<Vec<f64>> = serde_json::from_value(value.clone()).unwrap();
    Mat::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j])
}

#[test]
fn all_cases_pass_in_memory_streamed_and_in_lanes() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/reference/cases.json");
    let cases: Vec<Value> = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert_eq!(cases.len(), 24);
    for case in &cases {
        let number = |key: &str| case[key].as_f64().unwrap();
        let within = |what: &str, got: f64, expected: f64, scale: f64| {
            let allowed = number("atol") + number("rtol") * scale.abs();
            assert!((got - expected).abs() <= allowed, "{}: {what} is {got:e}, not {expected:e}", case["name"]);
        };
        let check = |metric: &str, got: f64| {
            let expected = case["expected"][metric].as_f64().unwrap();
            within(metric, got, expected, expected);
        };
        let sds = Sds::new(number("noise_sd"), number("prior_sd")).unwrap();
        let (x, y, x_test) = (matrix(&case["x_train"]), vector(&case["y_train"]), matrix(&case["x_test"]));
        let (problem, basis) = (Example { x, y, x_test, sds }, matrix(&case["basis"]));
        for data in [problem.in_memory(), problem.streamed()] {
            let scores = curve(&data, sds, basis.as_ref(), &[basis.ncols()]).remove(0);
            check("kl_mean", scores.kl_mean);
            check("kl_cov", scores.kl_cov);
            check("kl_floor", scores.kl_floor);
            check("kl_reverse", scores.kl_reverse);
            check("kl_pointwise", scores.kl_pointwise);

            let given = GivenProblem::new(data.0.clone(), data.1.clone(), sds, Mean::Projected);
            let Predictive { mean, covariance } = FullModel.predictive(&given, false).unwrap();
            let variances = covariance.col(0).iter().map(|variance| variance + sds.noise().powi(2)).collect();
            let alone = Posterior::predict(&data.0, &data.1, sds).unwrap();
            let all = [mean, variances, alone.0, alone.1.iter().map(|sd| sd * sd).collect()];
            for (name, got) in ["full_mean", "full_variance"].into_iter().cycle().zip(all) {
                let expected = vector(&case["expected"][name]);
                let largest = expected.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
                got.iter().zip(expected).for_each(|(&got, expected)| within(name, got, expected, largest));
            }
        }
        let (kl_mean, kl_cov) = problem.score_in_lanes(basis.as_ref(), &[basis.ncols()])[0];
        check("kl_mean", kl_mean);
        check("kl_cov", kl_cov);
    }
}
