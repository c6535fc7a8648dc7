//! What a pass over a network's examples leaves to factorise: Gram matrices, of which the lower triangles count.

use faer::Mat;

use crate::linalg::{Cholesky, Eigen, Tridiagonal, into_scaled};
use crate::{Result, Sds, beyond_floats};

/// Descending. One that rounding has made negative is 0.
pub fn gram_eigenvalues(gram: Mat<f64>) -> Result<Vec<f64>> {
    Ok(Tridiagonal::new(gram)?.values()?.into_iter().map(|value| value.max(0.0)).collect())
}

/// As columns, by descending eigenvalue.
pub fn gram_eigenvectors(gram: Mat<f64>) -> Result<Mat<f64>> {
    let identity = Mat::identity(gram.nrows(), gram.nrows());
    Ok(Eigen::of(gram)?.times(identity.as_ref()))
}

/// The upper triangular S for which SSᵀ is the inverse of `gram`/σ² + I/λ².
pub fn covariance_root(gram: Mat<f64>, sds: Sds) -> Result<Mat<f64>> {
    let root = Cholesky::new(into_scaled(gram, sds.noise().powi(-2)), sds.prior().powi(-2));
    let lost = || beyond_floats("the posterior").remedy("use a smaller prior_sd, or model.double()");
    Ok(root.ok_or_else(lost)?.inverse().transpose().to_owned())
}
