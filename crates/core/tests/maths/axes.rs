//! The rules that make principal axes unique.

use faer::{Mat, mat};
use proptest::prelude::*;
use subspan_core::Dataset;

use crate::support::{assert_close, normal, orthonormal, seeded};

fn axes(x: Mat<f64>) -> Mat<f64> {
    let d = x.ncols();
    Dataset::new(x).unwrap().axes().unwrap().top(d)
}

#[test]
fn equal_singular_values_give_the_first_axes() {
    for d in [2, 20, 150] {
        for x in [Mat::identity(d, d), orthonormal(d + 3, d, 1) * 1e-9, Mat::zeros(1, d)] {
            assert!((axes(x) - Mat::<f64>::identity(d, d)).norm_max() < 1e-10);
        }
    }
}

#[test]
fn the_null_space_is_one_tie() {
    let half = 0.5_f64.sqrt();
    let expected = mat![[half, half, 0.0], [half, -half, 0.0], [0.0, 0.0, 1.0]];
    assert!((axes(mat![[-2.0, -2.0, 0.0]]) - expected).norm_max() < 1e-14);
}

#[test]
fn overlap_is_the_mean_squared_cosine() {
    let data = Dataset::new(mat![[3.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 1.0]]).unwrap();
    let basis = mat![[3.0, 0.0, 6.0], [0.0, 7.0, 0.0], [4.0, 0.0, 8.0]];
    let overlap = data.overlap(basis.as_ref(), &[1, 2, 3]).unwrap();
    overlap
        .iter()
        .zip([0.36, 0.68, 2.0 / 3.0])
        .for_each(|(&got, expected)| assert_close("overlap", got, expected, 0.0));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_order_of_the_rows_changes_no_sign(n in 2..12_usize, d in 2..9_usize, seed in any::<u64>()) {
        // Two standardised features have axes whose entries are equally large.
        let mut x = normal(n, d, seed);
        (0..d).for_each(|j| { let length = x.col(j).norm_l2(); x.col_as_slice_mut(j).iter_mut().for_each(|v| *v /= length) });
        let forward = axes(x.clone());
        prop_assert!((axes(x.reverse_rows().to_owned()) - &forward).norm_max() < 1e-8);
        let rotated = (&x * &forward).transpose() * (&x * &forward);
        prop_assert!((1..d).all(|j| rotated[(j, j)] <= rotated[(j - 1, j - 1)] + 1e-12 && rotated[(0, j)].abs() < 1e-12));
    }
}

#[test]
fn a_few_live_features_among_dead_ones_give_just_their_own_axes() {
    for (seed, (n, d), live) in
        (0..60).map(|seed| (seed, [(40, 44), (40, 100), (90, 30)][seed as usize % 3], 1 + seed as usize % 5))
    {
        let values = normal(n, live, seed);
        let rows =
            Dataset::new(Mat::from_fn(n, d, |i, j| if j % 3 == 0 && j / 3 < live { values[(i, j / 3)] } else { 0.0 }))
                .unwrap();
        let axes = rows.axes().unwrap();
        assert_eq!(axes.singular_values().len(), live, "seed {seed}");
        let top = axes.top(8);
        assert!((top.transpose() * &top - Mat::<f64>::identity(8, 8)).norm_max() < 1e-12, "seed {seed}");
    }
}
