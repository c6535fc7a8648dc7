//! Large problems, which go by products, against the same problems by QR.
//!
//! Rows with added columns of zeros are large, and have the predictive of the small rows that they came from.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};
use subspan_core::*;

use crate::dense;
use crate::support::{Example, assert_close, curve, normal, orthonormal, stream};

const WIDE: usize = 1 << 16;

/// A few strong factors under noise, with an offset, as measured spectra have.
fn factors(n: usize, m: usize, d: usize) -> Example {
    let loadings = Mat::from_fn(4, d, |i, j| (0.3 * (j * (i + 1)) as f64).sin() * 3.0 / (i + 1) as f64);
    let rows =
        |count, seed| normal(count, 4, seed) * &loadings + normal(count, d, seed + 1) * 0.4 + Mat::full(count, d, 0.5);
    let x = rows(n, 1);
    let y = (&x * normal(d, 1, 5) * 0.1 + normal(n, 1, 6)).col_as_slice(0).to_vec();
    Example { x, y, x_test: rows(m, 3), sds: Sds::new(0.7, 0.2).unwrap() }
}

/// Spread out among zeros, in order, so that every tile holds some.
fn spread(rows: MatRef<'_, f64>, width: usize) -> Mat<f64> {
    let (step, mut out) = (width / rows.ncols(), Mat::zeros(rows.nrows(), width));
    (0..rows.ncols()).for_each(|j| out.col_mut(j * step).copy_from(rows.col(j)));
    out
}

fn spread_basis(basis: MatRef<'_, f64>, width: usize) -> Mat<f64> {
    spread(basis.transpose(), width).transpose().to_owned()
}

/// Sparse rows whose fill is their first row, so that it takes part in every product.
fn sparse(x: &Mat<f64>, y: &[f64]) -> Dataset {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for i in 0..x.nrows() {
        for j in (0..x.ncols()).filter(|&j| x[(i, j)] != x[(0, j)]) {
            columns.push(j as u32);
            values.push(x[(i, j)]);
        }
        starts.push(values.len());
    }
    Dataset::streamed(Box::new(SparseRows::new(
        starts,
        columns,
        values,
        x.row(0).iter().copied().collect(),
        y.to_vec(),
    )))
}

/// In memory, streamed, sparse, and sparse beside dense.
fn large_forms(small: &Example, width: usize) -> [(Dataset, Dataset); 4] {
    let (x, x_test) = (spread(small.x.as_ref(), width), spread(small.x_test.as_ref(), width));
    let large = Example { x, x_test, y: small.y.clone(), sds: small.sds };
    let (train, streamed) = (sparse(&large.x, &large.y), large.streamed());
    assert!(train.is_large() && !small.in_memory().0.is_large());
    [large.in_memory(), streamed.clone(), (train.clone(), sparse(&large.x_test, &[])), (train, streamed.1)]
}

#[track_caller]
fn assert_near(what: &str, got: MatRef<'_, f64>, expected: MatRef<'_, f64>) {
    assert!(
        (got - expected).norm_max() <= 1e-7 * expected.norm_max(),
        "{what}: off by {:e}",
        (got - expected).norm_max()
    );
}

#[track_caller]
fn assert_same(what: &str, got: &[f64], expected: &[f64]) {
    assert_near(what, linalg::column(got), linalg::column(expected));
}

/// All that the scorer and a projection can ask for.
fn assert_equivalent(small: &Example, large: &(Dataset, Dataset), by_gram: bool) {
    let (by_qr, width, d) = (small.in_memory(), large.0.width(), small.x.ncols());
    let (basis, widen) = (orthonormal(d, 6, 9), |columns: Mat<f64>| spread_basis(columns.as_ref(), width));
    for (k, scores) in [2, 6].into_iter().zip(curve(large, small.sds, widen(basis.clone()).as_ref(), &[2, 6])) {
        if small.x_test.nrows() < 200 {
            dense::assert_matches(small, basis.subcols(0, k), &scores, 1e-7);
        }
        let expected = curve(&by_qr, small.sds, basis.subcols(0, k), &[k]).remove(0);
        let all =
            |of: &crate::support::Divergences| [of.kl_mean, of.kl_cov, of.kl_floor, of.kl_reverse, of.kl_pointwise];
        all(&scores)
            .into_iter()
            .zip(all(&expected))
            .for_each(|(got, expected)| assert_close("a score", got, expected, 1e-7));
    }
    let [got, expected] = [&large.0, &by_qr.0].map(|train| maximise_evidence(train, false, None, None).unwrap());
    assert_same(
        "the sds",
        &[got.sds.noise() / expected.sds.noise(), got.sds.prior() / expected.sds.prior()],
        &[1.0; 2],
    );
    assert_near(
        "the axes",
        large.0.principal_axes(5).unwrap().as_ref(),
        widen(by_qr.0.principal_axes(5).unwrap()).as_ref(),
    );
    assert_near(
        "XᵀX·P",
        large.0.gram_times(widen(basis.clone()).as_ref()).unwrap().as_ref(),
        widen(small.x.transpose() * &small.x * &basis).as_ref(),
    );
    let [got, expected] = [&large.0, &by_qr.0].map(|train| train.spectrum().unwrap());
    assert_same("the singular values", got.singular_values(), expected.singular_values());
    assert_same("Uᵀy", &got.settled_labels(&large.0).unwrap(), &expected.settled_labels(&by_qr.0).unwrap());

    for side in [Side::Test, Side::Train] {
        let problems = [large, &by_qr]
            .map(|(train, test)| GivenProblem::new(train.clone(), test.clone(), small.sds, Mean::Projected));
        let [got, expected] = [0, 1].map(|which| problems[which].predictive(side).unwrap());
        assert_eq!(got.posterior().gram_error() > 0.0, by_gram);
        let mean = widen(linalg::column(&expected.posterior().mean(&by_qr.0).unwrap()).to_owned());
        assert_same("the mean", &got.posterior().mean(&large.0).unwrap(), mean.col_as_slice(0));
        let times = got.posterior().covariance_times(widen(basis.clone()).as_ref()).unwrap();
        assert_near(
            "the covariance",
            times.as_ref(),
            widen(expected.posterior().covariance_times(basis.as_ref()).unwrap()).as_ref(),
        );
        // A mode's sign is arbitrary, but its product with the mean's cosine along it is not.
        let along_mean = |full: &FullPredictive, train: &Dataset| {
            let cosines = full.mean(train).unwrap().cosines();
            let weights = Mat::from_fn(cosines.len(), 1, |i, _| cosines[i] * full.variances()[i]);
            full.mode_directions(weights.as_ref()).unwrap()
        };
        assert_near("the modes", along_mean(got, &large.0).as_ref(), widen(along_mean(expected, &by_qr.0)).as_ref());
        let scorer = Scorer { ks: &[6], wanted: Wanted { divergence: true, ..Wanted::default() }, at: side };
        let kl = |which: usize, basis: &Mat<f64>| scorer.score(&problems[which], basis.as_ref()).unwrap()[0].kl();
        assert_close("kl", kl(0, &widen(basis.clone())), kl(1, &basis), 1e-7);
    }
}

#[test]
fn wide_rows_give_what_qr_gives() {
    let small = factors(30, 8, 50);
    large_forms(&small, WIDE).iter().for_each(|large| assert_equivalent(&small, large, true));
    // With this many rows, the top axes are found by iteration.
    let small = factors(90, 20, 120);
    assert_equivalent(&small, &large_forms(&small, WIDE)[2], true);
}

#[test]
fn long_rows_give_what_qr_gives_with_few_test_rows_and_with_many() {
    for m in [30, 1100] {
        let small = factors(4100, m, 40);
        // Most columns are zero, and QR would take over from the spectrum of so low a rank if it could hold them.
        let (train, test) = large_forms(&small, 1025)[if m < 1025 { 1 } else { 2 }].clone();
        assert_equivalent(&small, &(train.holding_at_most(1e6), test), true);
    }
}

#[test]
fn long_rows_of_full_rank_give_the_dense_formulas() {
    let problem = factors(4100, 25, 1030);
    let (large, basis) = (problem.streamed(), orthonormal(1030, 4, 2));
    dense::assert_matches(&problem, basis.as_ref(), &curve(&large, problem.sds, basis.as_ref(), &[4])[0], 1e-7);
    let (by_qr, spectrum) = (large.0.axes().unwrap(), large.0.spectrum().unwrap());
    assert_near("the axes", large.0.principal_axes(6).unwrap().as_ref(), by_qr.top(6).as_ref());
    assert_same("the singular values", spectrum.singular_values(), by_qr.singular_values());
    // At the evidence's peak, σ² is the misfit over the degrees of freedom that are left.
    let sds = maximise_evidence(&large.0, false, None, None).unwrap().sds;
    let mean = Posterior::new(&large.0, Some(&large.0), sds).unwrap().mean(&large.0).unwrap();
    let freedom: f64 =
        by_qr.singular_values().iter().map(|s| 1.0 / (1.0 + (sds.noise() / sds.prior() / s).powi(2))).sum();
    let misfit = (linalg::column(&problem.y) - &problem.x * linalg::column(&mean)).squared_norm_l2();
    assert_close("σ²", sds.noise().powi(2), misfit / (4100.0 - freedom), 1e-8);
    assert_close("λ²", sds.prior().powi(2), linalg::norm(&mean).powi(2) / freedom, 1e-8);
}

#[test]
fn repeated_rows_and_ties_are_settled_as_by_qr() {
    let mut repeated = factors(40, 10, 60);
    for row in [7, 8] {
        let first = repeated.x.row(0).to_owned();
        repeated.x.row_mut(row).copy_from(first);
    }
    let mut tied = factors(40, 10, 60);
    let values =
        Mat::from_fn(40, 40, |i, j| if i == j { [9.0, 5.0, 5.0, 5.0].get(i).copied().unwrap_or(2.0) } else { 0.0 });
    tied.x = orthonormal(40, 40, 1) * values * orthonormal(60, 40, 2).transpose();
    for small in [repeated, tied] {
        assert_equivalent(&small, &large_forms(&small, WIDE)[2], true);
    }
}

fn with_offset(offset: f64) -> Example {
    let mut small = factors(30, 8, 50);
    (small.x.col_as_slice_mut(3).iter_mut()).chain(small.x_test.col_as_slice_mut(3)).for_each(|value| *value += offset);
    small
}

#[test]
fn qr_takes_over_from_an_ill_conditioned_gram_matrix() {
    for (offset, by_gram) in [(1e3, true), (1e5, false), (1e8, false)] {
        let small = with_offset(offset);
        let (large, basis) = (&large_forms(&small, WIDE)[1], orthonormal(50, 3, 1));
        let got = curve(large, small.sds, spread_basis(basis.as_ref(), WIDE).as_ref(), &[3]).remove(0);
        let expected = small.score(basis.as_ref());
        assert_close("kl", got.kl_mean + got.kl_cov, expected.kl_mean + expected.kl_cov, 1e-6);
        assert_eq!(Posterior::new(&large.0, Some(&large.1), small.sds).unwrap().gram_error() > 0.0, by_gram);
        let [got, expected] =
            [&large.0, &small.in_memory().0].map(|train| maximise_evidence(train, false, None, None).unwrap());
        assert_close("σ", got.sds.noise(), expected.sds.noise(), 1e-6);
    }
}

#[test]
fn rows_that_cannot_be_held_say_how_doubtful_they_are_or_are_refused() {
    let posterior = |offset: f64| {
        let small = with_offset(offset);
        let (train, test) = large_forms(&small, WIDE)[1].clone();
        let train = train.holding_at_most(1e6);
        (Posterior::new(&train, Some(&test), small.sds), maximise_evidence(&train, false, None, None).unwrap())
    };
    let (doubtful, evidence) = posterior(1e5);
    // The offset's column has the squared length 38·10¹⁰, and t = 2/7.
    assert_close("the error", doubtful.unwrap().gram_error() / f64::EPSILON, 38e10 * 4.0 / 49.0, 1e-3);
    assert!(!evidence.is_blurred);
    let (useless, evidence) = posterior(1e8);
    assert!(useless.unwrap_err().to_string().contains("too many to hold") && evidence.is_blurred);
}

#[test]
fn sparse_rows_come_in_blocks_as_their_dense_twin() {
    let x = spread(factors(9, 1, 30).x.as_ref(), WIDE + 5);
    let (mut first, labels) = (0, Vec::from_iter((0..9).map(f64::from)));
    let mut visit = |rows: MatRef<'_, f64>, block_labels: &[f64]| {
        assert!(
            (rows - x.subrows(first, rows.nrows())).norm_max() < 1e-14
                && block_labels == &labels[first..first + rows.nrows()]
        );
        first += rows.nrows();
        ControlFlow::Continue(())
    };
    sparse(&x, &labels).for_each_block(&mut visit).unwrap();
    assert_eq!(first, 9);
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    for problem in [factors(600, 70, 7100), factors(4100, 300, 1030)] {
        let on = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let data = (stream(&problem.x, &problem.y), stream(&problem.x_test, &[]));
                let sds = maximise_evidence(&data.0, false, None, None).unwrap().sds;
                format!("{:?}", curve(&data, sds, data.0.principal_axes(3).unwrap().as_ref(), &[3]))
            })
        };
        assert_eq!(on(1), on(5));
    }
}

#[test]
fn the_evidence_uses_eigenvalues_far_below_the_largest_or_says_that_it_is_blurred() {
    // The offset's column has the squared length 30·offset², and the others' eigenvalues start at about 1.
    for (offset, is_blurred) in [(3e5, false), (1e6, false), (1e7, true), (3e7, true)] {
        let small = with_offset(offset);
        let train = large_forms(&small, WIDE)[1].0.clone().holding_at_most(1e6);
        let [got, expected] =
            [&train, &small.in_memory().0].map(|train| maximise_evidence(train, false, None, None).unwrap());
        assert_eq!(got.is_blurred, is_blurred, "{offset}");
        if !is_blurred {
            assert_close("σ", got.sds.noise(), expected.sds.noise(), 1e-2);
            assert_close("λ", got.sds.prior(), expected.sds.prior(), 1e-2);
        }
    }
}

#[test]
fn a_networks_log_determinant_is_within_its_stated_rounding_error() {
    let spectrum = |train: &Dataset| NetworkSpectrum::of_rows(train, &vec![1.0; train.width()]);
    let forms = [1e3, 1e6, 1e9]
        .map(with_offset)
        .map(|small| (small.in_memory().0, large_forms(&small, WIDE)[1].0.clone().holding_at_most(1e6), small.sds));
    let errors = forms.each_ref().map(|(small, large, sds)| {
        let (exact, rounded, ridge) =
            (spectrum(small).unwrap(), spectrum(large).unwrap(), (sds.noise() / sds.prior()).powi(2));
        let half_log_det = |of: &NetworkSpectrum| of.eigenvalues.iter().map(|s| 0.5 * (s / ridge).ln_1p()).sum::<f64>();
        assert_eq!(exact.rounding_error(ridge), 0.0);
        assert!((half_log_det(&rounded) - half_log_det(&exact)).abs() <= rounded.rounding_error(ridge));
        rounded.rounding_error(ridge)
    });
    assert!(errors[1] < 0.05 && errors[2] > 1.0, "{errors:?}");
}

#[test]
fn interrupted_work_leaves_the_rows_as_good_as_new() {
    let interrupt = interrupt::Interrupt::default();
    interrupt.request();
    for problem in [factors(40, 8, WIDE), factors(9000, 8, 50)] {
        let sds = |train: &Dataset| maximise_evidence(train, false, None, None).unwrap().sds;
        let train = problem.streamed().0;
        assert!(interrupt.govern(|| train.spectrum().is_ok()).is_err());
        assert_eq!(sds(&train), sds(&problem.streamed().0));
    }
}
