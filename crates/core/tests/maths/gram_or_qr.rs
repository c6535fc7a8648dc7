//! Both sides of each switch between a Gram matrix and QR or the SVD, on problems large enough to reach it.

use faer::Mat;
use subspan_core::linalg::{column, thin_svd};

use crate::dense;
use crate::support::{Example, assert_close, curve, normal, orthonormal, stream};

/// Singular values falling evenly, on a log scale, from 1 to 1/`condition`.
fn conditioned(rows: usize, columns: usize, condition: f64) -> (Mat<f64>, Vec<f64>) {
    let values: Vec<f64> = (0..columns).map(|j| condition.powf(-(j as f64) / (columns - 1) as f64)).collect();
    let mut left = orthonormal(rows, columns, 1);
    (0..columns).for_each(|j| left.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry *= values[j]));
    (left * orthonormal(columns, columns, 2).transpose(), values)
}

#[test]
fn singular_values_keep_their_digits_at_any_condition_number() {
    for condition in [1.0, 3e2, 3e3, 1e8] {
        for (rows, columns) in [(150, 30), (5000, 100)] {
            let (x, expected) = conditioned(rows, columns, condition);
            let direct = thin_svd(x.transpose()).unwrap().values;
            let data = stream(&x, &[]);
            for got in [&direct[..], data.axes().unwrap().singular_values()] {
                assert_eq!(got.len(), columns);
                got.iter().zip(&expected).for_each(|(got, expected)| assert!((got / expected - 1.0).abs() < 1e-7));
            }
        }
    }
}

#[test]
fn large_problems_equal_the_papers_equations() {
    for (n, m, d, condition) in [(5000, 130, 100, 10.0), (5000, 130, 100, 1e5), (110, 120, 260, 1.0)] {
        let mut problem = Example::random(n, m, d, 5);
        if n > d {
            problem.x = conditioned(n, d, condition).0 * 2e3;
        }
        let basis = orthonormal(d, 60, 3);
        for data in [problem.in_memory(), problem.streamed()] {
            for (k, scores) in [7, 60].into_iter().zip(curve(&data, problem.sds, basis.as_ref(), &[7, 60])) {
                dense::assert_matches(&problem, basis.subcols(0, k), &scores, 1e-7);
            }
        }
    }
}

#[test]
fn streamed_rows_with_zero_and_repeated_features_keep_their_moments() {
    for repeated in [false, true] {
        let mut x = normal(4500, 70, 1);
        x.col_as_slice_mut(3).fill(0.0);
        if repeated {
            let copy = x.col_as_slice(0).to_vec();
            [1, 40, 69].into_iter().for_each(|j| x.col_as_slice_mut(j).copy_from_slice(&copy));
        }
        let y = normal(4500, 1, 2).col_as_slice(0).to_vec();
        let data = stream(&x, &y);
        let factor = data.factor().unwrap();
        assert!((factor.transpose() * factor - x.transpose() * &x).norm_max() < 1e-9);
        let cross = factor.transpose() * column(data.label_coordinates().unwrap());
        assert!((cross - x.transpose() * column(&y)).norm_max() < 1e-9);
        assert_close(
            "rank",
            data.axes().unwrap().singular_values().len() as f64,
            if repeated { 66.0 } else { 69.0 },
            0.0,
        );
    }
}

#[test]
fn a_failing_block_ends_the_pass_with_its_error() {
    let mut x = normal(9000, 5, 1);
    x[(5000, 2)] = f64::NAN;
    assert!(stream(&x, &[]).factor().unwrap_err().to_string().contains("QR"));
}

#[test]
fn compression_has_the_same_bits_on_any_number_of_threads() {
    for x in [normal(9000, 50, 1), conditioned(9000, 50, 1e7).0] {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| stream(&x, &[]).factor().unwrap().to_owned())
        };
        assert!(on(1) == on(2) && on(1) == on(7));
    }
}
