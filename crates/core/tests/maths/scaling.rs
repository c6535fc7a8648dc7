//! Large offsets, huge units and tiny noise, where formulas that are equal on paper part ways.

use faer::Mat;
use proptest::prelude::*;
use subspan_core::linalg::column;
use subspan_core::{Sds, maximise_evidence};

use crate::support::{Example, assert_close, normal, orthonormal, seeded, stream};

/// The whole space loses nothing, however the basis is turned.
fn assert_lossless(problem: &Example, basis: &Mat<f64>) {
    let scores = problem.score(basis.as_ref());
    let (kl_mean, kl_cov) = problem.score_in_lanes(basis.as_ref(), &[basis.ncols()])[0];
    let total = scores.kl_mean + scores.kl_cov + scores.kl_pointwise + kl_mean + kl_cov;
    assert!(total < 1e-8, "{scores:?}, and {kl_mean} + {kl_cov} in lanes");
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_large_offset_does_not_move_the_mean(n in 2..10_usize, m in 1..5_usize, d in 3..8_usize, seed in any::<u64>()) {
        let mut problem = Example::random(n, m, d, seed);
        problem.x += Mat::full(n, d, 1e9);
        problem.x_test += Mat::full(m, d, 1e9);
        problem.y = (&problem.x * normal(d, 1, seed ^ 5) + column(&problem.y)).col_as_slice(0).to_vec();
        // The hardest basis starts at a right angle to the offset.
        let mut columns = normal(d, d, seed ^ 6);
        let mean = columns.col(0).sum() / d as f64;
        columns.col_as_slice_mut(0).iter_mut().for_each(|entry| *entry -= mean);
        assert_lossless(&problem, &columns.qr().compute_thin_Q());
    }

    #[test]
    fn tiny_noise_does_not_move_the_mean(n in 1..6_usize, m in 1..9_usize, d in 3..12_usize, seed in any::<u64>()) {
        let problem = Example { sds: Sds::new(1e-8, 1.0).unwrap(), ..Example::random(n, m, d, seed) };
        assert_lossless(&problem, &orthonormal(d, d, seed ^ 6));
    }
}

/// Orthogonal columns, so that the singular values are their lengths.
fn with_one_huge_column(huge: f64, place: usize) -> Mat<f64> {
    let mut x = orthonormal(3000, 5, 1);
    let mut lengths = vec![33.0, 32.0, 31.0, 30.0];
    lengths.insert(place, huge);
    lengths
        .iter()
        .enumerate()
        .for_each(|(j, length)| x.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry *= length));
    x
}

#[test]
fn a_feature_in_huge_units_neither_ties_nor_hides_the_others() {
    for (huge, place) in [(1e11, 0), (1e14, 2), (1e19, 4)] {
        let data = stream(&with_one_huge_column(huge, place), &[]);
        let values = data.axes().unwrap().singular_values();
        assert_eq!(values.len(), 5);
        values
            .iter()
            .zip([huge, 33.0, 32.0, 31.0, 30.0])
            .for_each(|(&got, expected)| assert_close("s", got, expected, 1e-10));
    }
}

#[test]
fn the_evidence_finds_the_noise_beside_a_feature_in_huge_units() {
    let x = with_one_huge_column(1e14, 0);
    let y = x.subcols(1, 4) * Mat::<f64>::ones(4, 1) + normal(3000, 1, 2) * 0.3;
    let evidence = maximise_evidence(&stream(&x, y.col_as_slice(0)), false, None, None).unwrap();
    assert!(!evidence.noise_vanishes && !evidence.prior_vanishes);
    assert_close("σ", evidence.sds.noise(), 0.3, 0.05);
}
