//! What a pass over a network's examples leaves to factorise: Gram matrices, of which the lower triangles count.

use faer::Mat;

use crate::linalg::{Cholesky, into_scaled};
use crate::{Result, Sds, numerical_error};

/// The upper triangular S for which SSᵀ is the inverse of `gram`/σ² + I/λ².
pub fn covariance_root(gram: Mat<f64>, sds: Sds) -> Result<Mat<f64>> {
    let root = Cholesky::new(into_scaled(gram, sds.noise().powi(-2)), sds.prior().powi(-2));
    let lost = || numerical_error("the posterior").remedy("use a smaller prior_sd, or model.double()");
    Ok(root.ok_or_else(lost)?.inverse().transpose().to_owned())
}
