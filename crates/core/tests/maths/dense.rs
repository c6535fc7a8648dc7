//! The paper's equations 1 to 3, with their m×m matrices: the plain form that every fast path must equal.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, MatRef};
use subspan_core::linalg::column;
use subspan_core::{GivenProblem, Mean, Problem, Scorer, Scores, Side, Wanted};

use crate::support::{Divergences, Example, assert_close, normal};

pub struct Gaussian {
    pub mean: Mat<f64>,
    pub covariance: Mat<f64>,
}

pub fn inverse(matrix: &Mat<f64>) -> Mat<f64> {
    matrix.partial_piv_lu().inverse()
}

pub fn log_det(matrix: &Mat<f64>) -> f64 {
    let root = matrix.llt(faer::Side::Lower).unwrap();
    (0..matrix.nrows()).map(|i| 2.0 * root.L()[(i, i)].ln()).sum()
}

/// Equations 1 and 2, which take σ = λ = 1, on inputs scaled by λ/σ and labels by 1/σ. The result is in units of σ.
pub fn predictive(problem: &Example, basis: MatRef<'_, f64>) -> Gaussian {
    let ratio = problem.sds.prior() / problem.sds.noise();
    let (x, test) = (&problem.x * basis * ratio, &problem.x_test * basis * ratio);
    let identity = |size| Mat::<f64>::identity(size, size);
    let inner = inverse(&(x.transpose() * &x + test.transpose() * &test + identity(x.ncols())));
    let covariance = inverse(&(identity(test.nrows()) - &test * &inner * test.transpose()));
    let mean = &covariance * &test * &inner * (x.transpose() * column(&problem.y)) / problem.sds.noise();
    Gaussian { mean, covariance }
}

/// Equation 3, as its mean and covariance parts.
pub fn kl(from: &Gaussian, to: &Gaussian) -> (f64, f64) {
    let (precision, gap) = (inverse(&to.covariance), &to.mean - &from.mean);
    let trace = (&precision * &from.covariance).diagonal().column_vector().sum();
    let covariance = trace - gap.nrows() as f64 + log_det(&to.covariance) - log_det(&from.covariance);
    (0.5 * (gap.transpose() * &precision * &gap)[(0, 0)], 0.5 * covariance)
}

pub fn full(problem: &Example) -> Gaussian {
    predictive(problem, Mat::identity(problem.x.ncols(), problem.x.ncols()).as_ref())
}

#[track_caller]
pub fn assert_matches(problem: &Example, basis: MatRef<'_, f64>, got: &Divergences, rtol: f64) {
    let (full, projected) = (full(problem), predictive(problem, basis));
    let ((kl_mean, kl_cov), reverse) = (kl(&projected, &full), kl(&full, &projected));
    let rows = full.mean.nrows();
    let marginal = |of: &Gaussian, i| Gaussian {
        mean: of.mean.subrows(i, 1).to_owned(),
        covariance: of.covariance.submatrix(i, i, 1, 1).to_owned(),
    };
    let pointwise: f64 = (0..rows).map(|i| kl(&marginal(&projected, i), &marginal(&full, i))).map(|(a, b)| a + b).sum();
    let ascending = full.covariance.self_adjoint_eigenvalues(faer::Side::Lower).unwrap();
    let floor: f64 = ascending.iter().rev().skip(basis.ncols()).map(|v| v.ln() - 1.0 + 1.0 / v).sum();
    assert_close("kl_mean", got.kl_mean, kl_mean, rtol);
    assert_close("kl_cov", got.kl_cov, kl_cov, rtol);
    assert_close("kl_floor", got.kl_floor, 0.5 * floor, rtol);
    assert_close("kl_reverse", got.kl_reverse, reverse.0 + reverse.1, rtol);
    assert_close("kl_pointwise", got.kl_pointwise, pointwise / rows as f64, rtol);
}

#[test]
fn a_basis_that_is_known_only_by_its_images_has_the_dense_scores() {
    for (n, m, d) in [(12, 9, 5), (4, 3, 20)] {
        let (example, basis, ks) = (Example::random(n, m, d, 3), normal(d, 4, 8), [1, 4]);
        let (train, test) = example.in_memory();
        let problem = GivenProblem::new(train, test, example.sds, Mean::Projected);
        let scorer = Scorer { ks: &ks, wanted: Wanted::AGAINST_FULL, at: Side::Test };
        let curve = scorer.score_images(&problem, (&example.x * &basis).as_ref(), &example.x_test * &basis).unwrap();
        for (k, Scores { kl_mean, kl_cov, kl_reverse, kl_pointwise, .. }) in ks.into_iter().zip(curve) {
            let kl_floor = problem.predictive(Side::Test).unwrap().floor(k);
            let got = Divergences { kl_mean, kl_cov, kl_floor, kl_reverse, kl_pointwise };
            assert_matches(&example, basis.subcols(0, k), &got, 1e-8);
        }
    }
}
