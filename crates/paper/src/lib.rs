//! The closed forms of "PCA Subspaces Are Not Always Optimal for Bayesian Learning", by Bense, Joudaki, Rudner and
//! Fortuin. They are here to be drawn over the exact curves; nothing else in subspan computes with them.
//!
//! rᵢ and r\*ᵢ are the singular values of X and X\* along PCA's axes, and Q = Uᵀy.
//!
//! This crate is internal to subspan.

use subspan_core::linalg::{apply, norm, product};
use subspan_core::{Dataset, Mean, Sds};

/// Relative differences below this are rounding error, when an assumption is checked.
const TOLERANCE: f64 = 1e-9;

/// The paper calls labels small up to 0.1 and large from 10, "with high probability". This size parts the two.
const LABEL_DIVIDE: f64 = 1.0;

/// Why a closed form has no value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The problem breaks one of the closed form's assumptions.
    #[error("it assumes {0}")]
    Assumption(&'static str),
    /// The problem cannot be computed.
    #[error(transparent)]
    Problem(#[from] subspan_core::Error),
}

fn assume(holds: bool, assumption: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Assumption(assumption)) }
}

/// The paper's −x − ln(1 − x) with x = r\*²/(1 + r² + r\*²), from the squares (r², r\*²).
fn dropped((train, test): (f64, f64)) -> f64 {
    (test / (1.0 + train)).ln_1p() - test / (1.0 + train + test)
}

/// A design that meets the assumptions common to every form.
#[derive(Debug)]
pub struct Spectra {
    /// (rᵢ², r\*ᵢ²).
    squares: Vec<(f64, f64)>,
    /// Takes the compressed labels to rᵢ·Qᵢ.
    label_map: faer::Mat<f64>,
}

impl Spectra {
    /// Refuses a design or model that the paper does not cover.
    pub fn new(train: &Dataset, test: &Dataset, sds: Sds, mean: Mean) -> Result<Spectra, Error> {
        let d = train.width();
        assume(sds.noise() == 1.0 && sds.prior() == 1.0, "σ = λ = 1; set model.noise_sd and model.prior_sd to 1")?;
        assume(mean == Mean::Projected, "that the mean is projected too; set model.mean to \"projected\"")?;
        assume(d <= train.count(), "d ≤ n; give at least as many training rows as features")?;
        let axes = train.axes()?.top(d);
        let (along, test_along) = (product(train.factor()?, axes.as_ref()), product(test.factor()?, axes.as_ref()));
        let gram = product(test_along.transpose(), test_along.as_ref());
        let rounding = |i: usize, j: usize| TOLERANCE * (1.0 + gram[(i, i)]).sqrt() * (1.0 + gram[(j, j)]).sqrt();
        let shares_axes = (0..d).all(|i| (0..i).all(|j| gram[(i, j)].abs() <= rounding(i, j)));
        assume(shares_axes, "that X and X* share their right singular vectors, as in identity-delta")?;
        let squares = (0..d).map(|i| (along.col(i).squared_norm_l2(), gram[(i, i)])).collect();
        Ok(Spectra { squares, label_map: along.transpose().to_owned() })
    }

    fn sum(&self, term: impl Fn((f64, f64)) -> f64) -> f64 {
        self.squares.iter().copied().map(term).sum()
    }

    /// The labels of `train` as the forms take them: rᵢ·Qᵢ.
    pub fn labels(&self, train: &Dataset) -> Result<Vec<f64>, Error> {
        Ok(apply(self.label_map.as_ref(), train.label_coordinates()?))
    }

    /// Theorem 1 (equation 4): PCA's `kl`.
    pub fn theorem_1(&self, k: usize, labels: &[f64]) -> f64 {
        let term = |(&(train, test), label): (&(f64, f64), &f64)| {
            dropped((train, test)) + label * label * test / ((1.0 + train + test) * (1.0 + train))
        };
        0.5 * self.squares.iter().zip(labels).skip(k).map(term).fold(0.0, |sum, term| sum + term)
    }

    /// The expectation of equation 5's label-free part, with appendix 8's Σ̂.
    pub fn equation_5(&self, k: usize) -> f64 {
        let sigma_hat = 1.0 / (1.0 + self.sum(|(train, test)| train + 2.0 * test));
        0.5 * (self.sum(dropped) - sigma_hat * k as f64 * self.sum(|(train, test)| test * test / (1.0 + train + test)))
    }

    /// Equation 5 with Woodbury's sign corrected, and the log-determinant kept rather than replaced by a trace.
    pub fn equation_5_mended(&self, k: usize) -> f64 {
        let s = 1.0 / (1.0 + self.sum(|(train, _)| train));
        let trace = s * self.sum(|(train, test)| test * (1.0 + train) / (1.0 + train + test));
        0.5 * (self.sum(dropped) + k as f64 * (trace - (s * self.sum(|(_, test)| test)).ln_1p()))
    }

    /// δ, under assumption D.
    fn delta(&self, k: usize) -> Result<f64, Error> {
        let is_one = |square: f64| (square - 1.0).abs() <= TOLERANCE;
        assume(self.squares.iter().all(|&(train, _)| is_one(train)), "X = I; use identity-delta")?;
        let mut stretched = self.squares.iter().enumerate().filter(|(_, (_, test))| !is_one(*test));
        let (axis, square) = stretched.next().map_or((self.squares.len() - 1, 1.0), |(axis, &(_, test))| (axis, test));
        assume(stretched.next().is_none() && square >= 1.0, "that X* stretches one axis by 1 + δ, with δ ≥ 0")?;
        assume(axis >= k, "that the stretched axis is outside PCA's subspace; keep k below data.axis")?;
        Ok(square.sqrt() - 1.0)
    }

    fn label_size(labels: &[f64]) -> f64 {
        norm(labels) / (labels.len() as f64).sqrt()
    }

    /// Appendix 9's last line for f(δ), as printed.
    pub fn appendix_9(&self, k: usize, labels: &[f64]) -> Result<f64, Error> {
        let (delta, d) = (self.delta(k)?, self.squares.len() as f64);
        assume(Self::label_size(labels) <= LABEL_DIVIDE, "small labels; keep their root mean square under 1")?;
        let (denominator, stretch) = (1.0 + 3.0 * d + 4.0 * delta + delta * delta, (1.0 + delta).powi(2));
        let random = (d - 1.0) / (12.0 * denominator) + stretch * stretch / (4.0 * denominator * (2.0 + stretch));
        Ok(0.5 * k as f64 * ((2.0_f64 / 3.0).ln() + 1.0 / 3.0 + random))
    }

    /// Equation 8: −Σ_{i≤k} Qᵢ²/12.
    pub fn equation_8(&self, k: usize, labels: &[f64]) -> Result<f64, Error> {
        self.delta(k)?;
        assume(Self::label_size(labels) > LABEL_DIVIDE, "large labels; keep their root mean square above 1")?;
        Ok(-norm(&labels[..k]).powi(2) / 12.0)
    }
}
