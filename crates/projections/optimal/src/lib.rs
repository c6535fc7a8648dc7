//! The `optimal` projection: floor(k) ≤ kl ≤ floor(k−1) on the inputs that it is built on.
//!
//! The basis is the better of two nested ones. One keeps the predictive's largest modes, and so has `kl_cov` at the
//! floor. The other starts from the posterior mean, and so has no `kl_mean`. `docs/maths.md` has the proof.

mod downdate;

use subspan_projection::faer::Mat;
use subspan_projection::linalg::{Orthonormal, right_singular_vectors, with_fixed_signs, zeros};
use subspan_projection::{
    Basis, Declaration, Inputs, Modes, Projection, Random, Result, Shape, View, options, register,
};

/// Nats within which two values of `kl` near zero differ only by rounding.
const NEAR_TIE: f64 = 1e-11;

/// Up to this many modes, one SVD gives all the directions around the mean.
const FEW_MODES: usize = 200;

options! {
    /// Within one dimension of the best possible subspace. It needs the full posterior.
    struct Optimal {
        /// Which inputs it is built on, and so where its guarantee holds.
        inputs: Inputs = Inputs::Test,
    }
}

impl Projection for Optimal {
    fn declaration(&self) -> Declaration {
        let declaration = Declaration::new().reads_train_inputs().reads_labels_for_mean().reads_model();
        match self.inputs {
            Inputs::Test => declaration.reads_test_inputs(),
            Inputs::Reference => declaration.reads_reference_inputs(),
            _ => declaration,
        }
    }

    fn memory(&self, shape: &Shape) -> f64 {
        2.0 * shape.basis_bytes()
    }

    fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
        let candidates = view.once("candidates", || Candidates::new(view, self.inputs))?;
        let best = match &candidates.around_mean {
            Some((basis, wins)) if wins[k - 1] => basis,
            _ => &candidates.largest_modes,
        };
        let mut basis = zeros(best.nrows(), k);
        basis.copy_from(best.subcols(0, k));
        Ok(basis)
    }
}

register!("optimal", Optimal);

struct Candidates {
    largest_modes: Basis,
    /// The basis that starts from the mean, and whether it has the lower `kl` at k = 1, 2, …. `None` if the mean is
    /// zero or is not projected.
    around_mean: Option<(Basis, Vec<bool>)>,
}

impl Candidates {
    fn new(view: &View<'_>, inputs: Inputs) -> Result<Candidates> {
        let (modes, k) = (view.modes(inputs)?, view.shape().largest_k());
        // Modes without variance point wherever rounding left them, so the axes complete the basis instead.
        let rank = modes.variances().iter().take_while(|&&variance| variance > 0.0).count();
        let directions = modes.directions(Mat::identity(modes.variances().len(), k.min(rank)).as_ref())?;
        let largest_modes = with_fixed_signs(Orthonormal::from_matrix(directions)?.completed(k));
        if view.keeps_full_mean()? || rank == 0 {
            return Ok(Candidates { largest_modes, around_mean: None });
        }
        let mean = modes.posterior_mean()?;
        if mean.iter().all(|&weight| weight == 0.0) {
            return Ok(Candidates { largest_modes, around_mean: None });
        }
        let basis = with_fixed_signs(around_mean(&modes, &mean, (k - 1).min(rank))?.completed(k));
        let (kl_around_mean, rival) = (modes.kl_curve(basis.as_ref())?, modes.kl_curve(largest_modes.as_ref())?);
        // From the rank on, the largest modes lose nothing unless rounding meets a huge mean, so they win near ties.
        let margin = |k: usize| if k >= rank { NEAR_TIE } else { 0.0 };
        let wins = (1..=k).map(|k| kl_around_mean[k - 1] + margin(k) < rival[k - 1]).collect();
        Ok(Candidates { largest_modes, around_mean: Some((basis, wins)) })
    }
}

/// The mean û, then the top `others` right singular vectors of M = diag(ω)·Vᵀ·(I − ûûᵀ), where ω² = h/(1+h).
///
/// Up to multiples of û, which the span holds anyway, those are V·diag(ω) times the eigenvectors of
/// MMᵀ = diag(ω)·(I − aaᵀ)·diag(ω), where a = Vᵀû. And I − aaᵀ is the square of I − γ·aaᵀ.
fn around_mean(modes: &Modes<'_>, mean: &[f64], others: usize) -> Result<Orthonormal> {
    let omega: Vec<f64> = modes.variances().iter().map(|h| (h / (1.0 + h)).sqrt()).collect();
    let (a, count) = (modes.mean_cosines()?, omega.len());
    let vectors = if count <= FEW_MODES {
        let gamma = 1.0 / (1.0 + (1.0 - a.iter().map(|cosine| cosine * cosine).sum::<f64>()).max(0.0).sqrt());
        let root = Mat::from_fn(count, count, |i, j| (f64::from(i == j) - gamma * a[i] * a[j]) * omega[j]);
        right_singular_vectors(root.as_ref())?.1
    } else {
        let (diagonal, taken): (Vec<f64>, Vec<f64>) = omega.iter().zip(&a).map(|(w, a)| (w * w, w * a)).unzip();
        downdate::top_eigenvectors(&diagonal, &taken, others)
    };
    let weights = Mat::from_fn(count, 1 + others, |i, j| if j == 0 { 0.0 } else { omega[i] * vectors[(i, j - 1)] });
    let mut columns = modes.directions(weights.as_ref())?;
    columns.col_as_slice_mut(0).copy_from_slice(mean);
    Orthonormal::from_matrix(columns)
}

#[test]
fn conforms_on_any_inputs() {
    for inputs in [Inputs::Test, Inputs::Train, Inputs::Reference] {
        subspan_projection::conformance::check(&Optimal { inputs }).unwrap();
    }
}
