//! Theorems, on random problems whose unequal sizes would show a transposition.

use faer::Mat;
use proptest::prelude::*;
use subspan_core::linalg::column;
use subspan_core::{Dataset, FullPredictive, GivenProblem, Mean, Posterior, Scorer, Sds, Side, TestRows, Wanted};

use crate::dense;
use crate::support::{Example, assert_close, curve, normal, orthonormal, seeded};

/// (n, m, d, k, seed): tall, square and wide.
fn sizes() -> impl Strategy<Value = (usize, usize, usize, usize, u64)> {
    (1..14_usize, 1..11_usize, 1..18_usize).prop_flat_map(|(n, m, d)| (Just(n), Just(m), Just(d), 1..=d, any::<u64>()))
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn the_whole_curve_equals_the_papers_equations((n, m, d, k, seed) in sizes()) {
        let (problem, basis) = (Example::random(n, m, d, seed), normal(d, k, seed ^ 3));
        let ks: Vec<usize> = (1..=k).filter(|j| j % 3 != 2 || *j == k).collect();
        let in_lanes = problem.score_in_lanes(basis.as_ref(), &ks);
        for data in [problem.in_memory(), problem.streamed()] {
            for ((&k, scores), lane) in ks.iter().zip(curve(&data, problem.sds, basis.as_ref(), &ks)).zip(&in_lanes) {
                dense::assert_matches(&problem, basis.subcols(0, k), &scores, 1e-8);
                assert_close("kl_mean in lanes", lane.0, scores.kl_mean, 1e-10);
                assert_close("kl_cov in lanes", lane.1, scores.kl_cov, 1e-10);
            }
        }
    }

    #[test]
    fn no_basis_at_any_scale_beats_the_floor((n, m, d, k, seed) in sizes(), exponent in -3.0..3.0_f64) {
        let scores = Example::random(n, m, d, seed).score((normal(d, k, seed ^ 3) * 10_f64.powf(exponent)).as_ref());
        prop_assert!(scores.kl_mean >= 0.0 && scores.kl_cov >= scores.kl_floor - 1e-12, "{scores:?}");
    }

    #[test]
    fn the_whole_space_loses_nothing((n, m, d, _, seed) in sizes()) {
        let scores = Example::random(n, m, d, seed).score(orthonormal(d, d, seed ^ 3).as_ref());
        prop_assert!(scores.kl_mean + scores.kl_cov + scores.kl_reverse + scores.kl_pointwise < 1e-11, "{scores:?}");
    }

    #[test]
    fn rotating_a_basis_within_its_span_changes_nothing((n, m, d, k, seed) in sizes()) {
        let (problem, basis) = (Example::random(n, m, d, seed), normal(d, k, seed ^ 3));
        let (before, after) = (problem.score(basis.as_ref()), problem.score((&basis * orthonormal(k, k, seed)).as_ref()));
        assert_close("kl_mean", after.kl_mean, before.kl_mean, 1e-9);
        assert_close("kl_cov", after.kl_cov, before.kl_cov, 1e-9);
    }

    #[test]
    fn the_posterior_keeps_the_prior_where_training_saw_nothing((n, m, d, _, seed) in sizes()) {
        let problem = Example::random(n, m, d, seed);
        let (x, noise, identity) = (&problem.x, problem.sds.noise().powi(2), Mat::<f64>::identity(d, d));
        let covariance = dense::inverse(&(x.transpose() * x / noise + &identity / problem.sds.prior().powi(2)));
        let train = problem.in_memory().0;
        let posterior = Posterior::new(&train, None, problem.sds).unwrap();
        prop_assert!((posterior.covariance_times(identity.as_ref()).unwrap() - &covariance).norm_max() < 1e-10);
        let mean = &covariance * x.transpose() * column(&problem.y) / noise;
        prop_assert!((column(&posterior.mean(&train).unwrap()) - mean).norm_max() < 1e-10);
    }

    #[test]
    fn held_out_scores_follow_their_definitions((n, m, d, k, seed) in sizes(), keep_full_mean in any::<bool>()) {
        let (problem, basis) = (Example::random(n, m, d, seed), normal(d, k, seed ^ 3));
        let labels = (normal(m, 1, seed ^ 4) * 3.0).col_as_slice(0).to_vec();
        let (train, test) = problem.in_memory();
        let test = test.with_labels(labels.clone()).unwrap();
        let full = FullPredictive::new(&train, &test, problem.sds).unwrap();
        let variances = full.posterior().variances(&test).unwrap();
        let rows = TestRows::new(full.posterior(), &variances, &train, &test).unwrap();
        let given = GivenProblem::new(train, test, problem.sds, if keep_full_mean { Mean::Full } else { Mean::Projected });
        let scorer = Scorer { ks: &[k], wanted: Wanted { rows: true, ..Wanted::default() }, at: Side::Test };
        let in_subspace = scorer.score(&given, basis.as_ref()).unwrap()[0].held_out;
        let mut projected = dense::predictive(&problem, basis.as_ref());
        if keep_full_mean {
            projected.mean = dense::full(&problem).mean;
        }
        for (got, expected) in [(in_subspace, projected), (rows.full_scores().unwrap().held_out, dense::full(&problem))] {
            let noise = problem.sds.noise();
            let mean_of = |term: &dyn Fn(f64, f64) -> f64| {
                let row = |i: usize| term(labels[i] - noise * expected.mean[(i, 0)], noise * expected.covariance[(i, i)].sqrt());
                (0..m).map(row).sum::<f64>() / m as f64
            };
            let got = got.unwrap();
            assert_close("rmse", got.rmse, mean_of(&|error, _| error * error).sqrt(), 1e-8);
            let nll = mean_of(&|error, sd| (sd * std::f64::consts::TAU.sqrt()).ln() + 0.5 * (error / sd).powi(2));
            assert_close("nll", got.nll, nll, 1e-8);
            assert_close("coverage", got.coverage, mean_of(&|error, sd| f64::from(error.abs() <= 1.959964 * sd)), 0.0);
        }
    }
}

#[test]
fn bad_numbers_are_errors_and_not_hangs() {
    assert!(Dataset::new(faer::mat![[1.0, f64::INFINITY]]).is_err());
    assert!(Dataset::new(faer::mat![[1.0]]).unwrap().with_labels(vec![f64::NAN]).is_err());
    assert!(Sds::new(0.0, 1.0).is_err());
    let huge = Dataset::new(normal(5, 3, 1) * 1e300).unwrap();
    assert!(FullPredictive::new(&huge, &huge, Sds::new(1e-300, 1.0).unwrap()).is_err());
}
