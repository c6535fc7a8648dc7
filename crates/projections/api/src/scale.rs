//! The scales of a random basis.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_core::linalg::into_scaled;

use crate::linalg::Orthonormal;
use crate::{Basis, Result};

/// How a random basis is scaled. Only an orthonormal basis leaves the prior as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scale {
    /// The columns are orthonormalised in order.
    #[default]
    Orthonormal,
    /// As drawn, as in the paper.
    Raw,
    /// Divided by √d.
    Unit,
    /// Divided by √k, as in Johnson-Lindenstrauss embeddings.
    Jl,
}

impl Scale {
    /// Scales a raw basis. When orthonormalising, the first free axes stand in for dependent columns.
    pub fn apply(self, raw: Basis) -> Result<Basis> {
        let (d, k) = raw.shape();
        Ok(match self {
            Scale::Orthonormal => Orthonormal::from_matrix(raw)?.completed(k),
            Scale::Raw => raw,
            Scale::Unit => into_scaled(raw, (d as f64).sqrt().recip()),
            Scale::Jl => into_scaled(raw, (k as f64).sqrt().recip()),
        })
    }

    /// Whether nested raw bases stay nested. They do not when the scale depends on k.
    pub fn keeps_nesting(self) -> bool {
        self != Scale::Jl
    }
}
