//! The full model's predictive, for projections that are built on it.

use faer::{Mat, MatRef};
use subspan_core::{FullPredictive, Scorer, Scores, Side, Wanted};

use crate::declaration::Read;
use crate::{Error, Result, View};

/// One of a problem's sets of inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Inputs {
    /// The test inputs.
    Test,
    /// The training inputs.
    Train,
    /// The reference inputs.
    Reference,
}

impl Inputs {
    pub(crate) fn side(self) -> Side {
        match self {
            Inputs::Train => Side::Train,
            Inputs::Test => Side::Test,
            Inputs::Reference => Side::Reference,
        }
    }

    pub(crate) fn read(self) -> Read {
        match self {
            Inputs::Train => Read::TrainInputs,
            Inputs::Test => Read::TestInputs,
            Inputs::Reference => Read::ReferenceInputs,
        }
    }
}

/// The eigenvectors, or modes, of the full model's joint predictive covariance at some inputs.
///
/// With the posterior precision RᵀR, they come from the SVD X\*R⁻¹/σ = U·diag(√h)·Vᵀ.
#[derive(Clone, Copy, Debug)]
pub struct Modes<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) side: Side,
    pub(crate) full: &'a FullPredictive,
}

impl Modes<'_> {
    /// h: each mode's variance beyond the noise, in units of σ², descending.
    pub fn variances(&self) -> &[f64] {
        self.full.variances()
    }

    /// R⁻¹V times `weights`, which has a row for each mode: combinations of the modes' directions among the features.
    pub fn directions(&self, weights: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.view.check_rows(weights, self.variances().len())?;
        self.full.mode_directions(weights).map_err(Error::problem)
    }

    /// The posterior mean μ, from the factorisation that the modes have made already. Needs `reads_labels`.
    pub fn posterior_mean(&self) -> Result<Vec<f64>> {
        self.full.posterior().mean(self.view.labelled()?).map_err(Error::problem)
    }

    /// The cosine between Rμ and each column of V; all zero if the posterior mean μ is. Needs `reads_labels`.
    pub fn mean_cosines(&self) -> Result<Vec<f64>> {
        Ok(self.full.mean(self.view.labelled()?).map_err(Error::problem)?.cosines())
    }

    /// The `kl` at these inputs of the first 1, 2, … columns of a basis. Needs `reads_labels`.
    pub fn kl_curve(&self, basis: MatRef<'_, f64>) -> Result<Vec<f64>> {
        self.view.labelled()?;
        let (ks, wanted) = (Vec::from_iter(1..=basis.ncols()), Wanted { divergence: true, ..Wanted::default() });
        let curve = Scorer { ks: &ks, wanted, at: self.side }
            .score_among(self.view.problem, basis, Some(&self.view.images))
            .map_err(Error::problem)?;
        Ok(curve.iter().map(Scores::kl).collect())
    }
}
