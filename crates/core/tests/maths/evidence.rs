//! The evidence against the dense marginal likelihood, and its rules where that has no maximum.

use faer::Mat;
use proptest::prelude::*;
use subspan_core::linalg::{column, norm};
use subspan_core::{Dataset, Evidence, maximise_evidence};

use crate::dense::{inverse, log_det};
use crate::support::{assert_close, normal, seeded, stream};

fn fit(x: &Mat<f64>, y: &[f64], centred: bool, noise: Option<f64>, prior: Option<f64>) -> Evidence {
    maximise_evidence(&Dataset::new(x.clone()).unwrap().with_labels(y.to_vec()).unwrap(), centred, noise, prior)
        .unwrap()
}

fn labels(x: &Mat<f64>, noise: f64, seed: u64) -> Vec<f64> {
    (x * normal(x.ncols(), 1, seed ^ 1) + normal(x.nrows(), 1, seed ^ 2) * noise).col_as_slice(0).to_vec()
}

fn centre(values: &mut [f64]) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
}

/// Minus twice the log density of y under N(0, σ²I + λ²XXᵀ), less the direction that centring removed.
fn cost(x: &Mat<f64>, y: &[f64], centred: bool, noise: f64, prior: f64) -> f64 {
    let covariance = x * x.transpose() * (prior * prior) + Mat::<f64>::identity(y.len(), y.len()) * (noise * noise);
    let misfit = (column(y).transpose() * inverse(&covariance) * column(y))[(0, 0)];
    log_det(&covariance) + misfit - if centred { 2.0 * noise.ln() } else { 0.0 }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn no_other_sds_are_more_likely(n in 6..20_usize, d in 2..24_usize, centred in any::<bool>(), given in 0..3, seed in any::<u64>()) {
        let mut x = normal(n, d, seed);
        let mut y = labels(&x, 1.0, seed);
        if centred {
            (0..d).for_each(|j| centre(x.col_as_slice_mut(j)));
            centre(&mut y);
        }
        let (noise, prior) = ((given == 1).then_some(0.8), (given == 2).then_some(0.6));
        let evidence = fit(&x, &y, centred, noise, prior);
        let streamed = maximise_evidence(&stream(&x, &y), centred, noise, prior).unwrap();
        assert_close("streamed σ", streamed.sds.noise(), evidence.sds.noise(), 1e-8);
        let at = |own_noise: f64, own_prior: f64| cost(&x, &y, centred, noise.unwrap_or(own_noise), prior.unwrap_or(own_prior));
        let grid = || (-24..12).map(|i| (0.2 * f64::from(i)).exp());
        let best_on_grid = grid().flat_map(|a| grid().map(move |b| (a, b))).map(|(a, b)| at(a, b)).fold(f64::MAX, f64::min);
        let (sigma, lambda) = (evidence.sds.noise(), evidence.sds.prior());
        if evidence.noise_vanishes {
            prop_assert!(grid().any(|b| at(1e-4, b) < best_on_grid + 1e-6));
        } else if evidence.prior_vanishes {
            prop_assert!(grid().any(|a| at(a, 1e-8) < best_on_grid + 0.05));
        } else {
            let nearby = [(1.001, 1.0), (0.999, 1.0), (1.0, 1.001), (1.0, 0.999)].map(|(a, b)| at(a * sigma, b * lambda));
            prop_assert!(at(sigma, lambda) <= nearby.into_iter().fold(best_on_grid, f64::min) + 1e-10);
        }
    }
}

#[test]
fn an_exact_fit_takes_a_hundredth_of_the_labels_size() {
    let x = normal(30, 4, 1);
    let y = labels(&x, 0.0, 1);
    let evidence = fit(&x, &y, false, None, None);
    assert!(evidence.noise_vanishes && !evidence.prior_vanishes);
    assert_close("σ", evidence.sds.noise(), norm(&y) / 30_f64.sqrt() / 100.0, 1e-12);
    assert_close("λ", evidence.sds.prior(), fit(&x, &y, false, Some(evidence.sds.noise()), None).sds.prior(), 1e-9);
    assert_close("σ for a given λ", fit(&x, &y, false, None, Some(2.0)).sds.noise(), evidence.sds.noise(), 1e-12);
}

#[test]
fn labels_unrelated_to_the_features_take_the_noise_over_the_largest_singular_value() {
    let x = faer::mat![[3.0, 0.0], [0.0, 2.0], [0.0, 0.0], [0.0, 0.0]];
    for noise in [None, Some(0.5)] {
        let evidence = fit(&x, &[0.0, 0.0, 1.0, -1.0], false, noise, None);
        assert!(evidence.prior_vanishes && !evidence.noise_vanishes);
        assert_close("σ", evidence.sds.noise(), noise.unwrap_or(0.5_f64.sqrt()), 1e-12);
        assert_close("λ", evidence.sds.prior(), evidence.sds.noise() / 3.0, 1e-12);
    }
}

#[test]
fn the_sds_follow_the_units() {
    let x = normal(25, 3, 4);
    let y = labels(&x, 0.5, 4);
    let tiny: Vec<f64> = y.iter().map(|label| label * 1e-120).collect();
    let (plain, scaled) = (fit(&x, &y, false, None, None).sds, fit(&(&x * 1e100), &tiny, false, None, None).sds);
    assert_close("σ", scaled.noise() * 1e120, plain.noise(), 1e-9);
    assert_close("λ", scaled.prior() * 1e220, plain.prior(), 1e-9);
}

#[test]
fn constant_labels_or_features_are_refused() {
    let refusal =
        |x: Mat<f64>, y: Vec<f64>| maximise_evidence(&stream(&x, &y), false, None, None).unwrap_err().to_string();
    assert!(refusal(normal(3, 2, 1), vec![0.1; 3]).contains("labels are constant"));
    assert!(refusal(Mat::ones(3, 2), vec![1.0, 2.0, 3.0]).contains("no feature varies"));
}
