//! What a projection sees of a problem: its rows, their spectrum and the full model's predictive.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use faer::{Mat, MatRef};
use subspan_core::{
    Dataset, FullPredictive, KnownImages, Lazy, Mean, Posterior, Problem, Scorer, Scores, Sds, Side, Wanted,
};

use crate::declaration::Read;
use crate::error::Fault;
use crate::{Declaration, Error, Result};

/// The sizes of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub(crate) train_rows: usize,
    pub(crate) test_rows: usize,
    pub(crate) features: usize,
    pub(crate) largest_k: usize,
}

impl Shape {
    /// n, the number of training rows.
    pub fn train_rows(&self) -> usize {
        self.train_rows
    }

    /// m, the number of test rows.
    pub fn test_rows(&self) -> usize {
        self.test_rows
    }

    /// d, the number of features.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The largest k that will be asked for. A projection may size shared work by it, but the basis for a smaller k
    /// must not depend on it.
    pub fn largest_k(&self) -> usize {
        self.largest_k
    }

    /// The bytes of a basis at the largest k.
    pub fn basis_bytes(&self) -> f64 {
        8.0 * self.features as f64 * self.largest_k as f64
    }
}

/// Consecutive rows of a problem, as [`View::for_each_block`] gives them.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    inputs: MatRef<'a, f64>,
    labels: Option<&'a [f64]>,
    view: &'a View<'a>,
}

impl<'a> Block<'a> {
    /// The block's inputs, with a column for each of the d features.
    pub fn inputs(&self) -> MatRef<'a, f64> {
        self.inputs
    }

    /// A label for each of the block's rows, which must be training rows. Needs `reads_labels`.
    pub fn labels(&self) -> Result<&'a [f64]> {
        self.view.read(&[Read::Labels])?;
        self.labels.ok_or_else(|| Error::new("no projection may read the test labels"))
    }
}

/// What a projection sees of a problem, after preprocessing. Everything is computed on first use, and then shared.
///
/// X stands for the training inputs, y for their labels, and X\* for the test inputs. "Needs" says what the
/// projection's [`Declaration`] must have for a method to succeed. A method that takes [`Inputs`] needs the matching
/// `reads_train_inputs`, `reads_test_inputs` or `reads_reference_inputs`.
pub struct View<'a> {
    problem: &'a dyn Problem,
    shape: Shape,
    pub(crate) declaration: Declaration,
    /// The bits of every [`Read`] that the projection has made so far.
    pub(crate) used: AtomicU8,
    pub(crate) images: KnownImages,
    posterior: Lazy<Posterior, Error>,
    remembered: Mutex<Vec<(&'static str, Arc<dyn Any + Send + Sync>)>>,
}

impl<'a> View<'a> {
    pub(crate) fn new(problem: &'a dyn Problem, shape: Shape, declaration: Declaration) -> Self {
        let (used, images, posterior, remembered) = Default::default();
        View { problem, shape, declaration, used, images, posterior, remembered }
    }

    fn read(&self, reads: &[Read]) -> Result<()> {
        for &read in reads {
            self.used.fetch_or(read as u8, Ordering::Relaxed);
            if self.declaration.reads & read as u8 == 0 {
                let remedy = self.declaration.language.how_to_declare(read);
                return Err(Error(Fault::Undeclared(format!("it reads more than it declares; {remedy}"))));
            }
        }
        Ok(())
    }

    /// The numbers of rows and of features, and the largest k.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// d, the number of rows of a basis.
    pub fn features(&self) -> usize {
        self.shape.features
    }

    fn inputs(&self, inputs: Inputs) -> Result<&'a Dataset> {
        self.read(&[inputs.read()])?;
        self.problem.inputs(inputs.side()).map_err(Error::problem)
    }

    pub(crate) fn labelled(&self) -> Result<&'a Dataset> {
        self.read(&[Read::TrainInputs, Read::Labels])?;
        self.problem.labelled().map_err(Error::problem)
    }

    fn sds(&self) -> Result<Sds> {
        self.read(&[Read::Model])?;
        self.problem.sds().map_err(Error::problem)
    }

    fn check_rows(&self, columns: MatRef<'_, f64>, expected: usize) -> Result<()> {
        if columns.nrows() == expected {
            return Ok(());
        }
        Err(Error::new(format!("it passed a matrix of {} rows where {expected} are needed", columns.nrows())))
    }

    /// σ, the sd of the labels' noise. Needs `reads_model`.
    pub fn noise_sd(&self) -> Result<f64> {
        Ok(self.sds()?.noise())
    }

    /// λ, the sd of the prior on each weight. Needs `reads_model`.
    pub fn prior_sd(&self) -> Result<f64> {
        Ok(self.sds()?.prior())
    }

    /// Whether the projected model keeps the full posterior mean (`mean = "full"`). Needs `reads_model`.
    pub fn keeps_full_mean(&self) -> Result<bool> {
        self.read(&[Read::Model])?;
        Ok(self.problem.mean() == Mean::Full)
    }

    /// AᵀA times a matrix of d rows, where A is the chosen `inputs`. Needs those inputs.
    pub fn gram_times(&self, inputs: Inputs, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.check_rows(columns, self.features())?;
        self.inputs(inputs)?.gram_times(columns).map_err(Error::problem)
    }

    /// Xᵀy. Needs `reads_train_inputs` and `reads_labels`.
    pub fn cross_moment(&self) -> Result<Vec<f64>> {
        Ok(self.labelled()?.cross_moment().map_err(Error::problem)?.to_vec())
    }

    /// The singular values of X above rounding error, descending. Ties are exactly equal. Needs `reads_train_inputs`.
    pub fn singular_values(&self) -> Result<Vec<f64>> {
        Ok(self.spectrum()?.singular_values().to_vec())
    }

    /// The first k ≤ d right singular vectors of X, as `pca` gives them. Needs `reads_train_inputs`.
    pub fn principal_axes(&self, k: usize) -> Result<Mat<f64>> {
        self.inputs(Inputs::Train)?.principal_axes(k.min(self.features())).map_err(Error::problem)
    }

    /// Uᵀy, where X = U·S·Vᵀ: an entry for each of the [`singular_values`](Self::singular_values). When the singular
    /// values differ widely, it keeps digits that Xᵀy loses. Needs `reads_train_inputs` and `reads_labels`.
    pub fn principal_labels(&self) -> Result<Vec<f64>> {
        let train = self.labelled()?;
        train.spectrum().and_then(|spectrum| spectrum.settled_labels(train)).map_err(Error::problem)
    }

    /// The SVD of X, without the cost of forming its singular vectors. Needs `reads_train_inputs`.
    pub fn spectrum(&self) -> Result<Spectrum<'_>> {
        Ok(Spectrum { view: self, inner: self.inputs(Inputs::Train)?.spectrum().map_err(Error::problem)? })
    }

    fn posterior(&self) -> Result<&Posterior> {
        self.posterior.get(|| Posterior::new(self.inputs(Inputs::Train)?, None, self.sds()?).map_err(Error::problem))
    }

    /// The full posterior mean μ. Needs `reads_train_inputs`, `reads_labels` and `reads_model`.
    pub fn posterior_mean(&self) -> Result<Vec<f64>> {
        self.posterior()?.mean(self.labelled()?).map_err(Error::problem)
    }

    /// The full posterior covariance times a matrix of d rows. Needs `reads_train_inputs` and `reads_model`.
    pub fn posterior_covariance_times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.check_rows(columns, self.features())?;
        self.posterior()?.covariance_times(columns).map_err(Error::problem)
    }

    /// The modes of the full model's predictive at `inputs`. Needs those inputs, `reads_train_inputs` and
    /// `reads_model`.
    pub fn modes(&self, inputs: Inputs) -> Result<Modes<'_>> {
        self.read(&[Read::TrainInputs, Read::Model, inputs.read()])?;
        Ok(Modes {
            view: self,
            side: inputs.side(),
            full: self.problem.predictive(inputs.side()).map_err(Error::problem)?,
        })
    }

    /// Visits all rows in order, a block at a time. Each call is a new pass. Needs those inputs and `reads_rows`.
    pub fn for_each_block(&self, inputs: Inputs, mut visit: impl FnMut(Block<'_>) -> Result<()>) -> Result<()> {
        self.read(&[Read::Rows, inputs.read()])?;
        let has_labels = inputs == Inputs::Train && self.declaration.reads & Read::Labels as u8 != 0;
        let rows = if has_labels { self.problem.labelled() } else { self.problem.inputs(inputs.side()) };
        let mut outcome = Ok(());
        let pass = rows.map_err(Error::problem)?.for_each_block(&mut |inputs, labels| {
            outcome = visit(Block { inputs, labels: has_labels.then_some(labels), view: self });
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        outcome.and(pass.map_err(Error::problem))
    }

    /// Calls `compute` the first time for this `name` and type, and returns the same value for every later k. It saves
    /// work for a projection that is not nested.
    ///
    /// `compute` must not depend on k. It may size its work by [`Shape::largest_k`], and draw only from a clone of
    /// the random generator.
    pub fn once<T: Any + Send + Sync>(
        &self,
        name: &'static str,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let remembered = || self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            remembered().iter().filter(|(key, _)| *key == name).find_map(|(_, value)| value.clone().downcast().ok());
        if let Some(value) = known {
            return Ok(value);
        }
        let value = Arc::new(compute()?);
        remembered().push((name, value.clone()));
        Ok(value)
    }
}

impl std::fmt::Debug for View<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("View").field("shape", &self.shape).finish_non_exhaustive()
    }
}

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
    fn side(self) -> Side {
        match self {
            Inputs::Train => Side::Train,
            Inputs::Test => Side::Test,
            Inputs::Reference => Side::Reference,
        }
    }

    fn read(self) -> Read {
        match self {
            Inputs::Train => Read::TrainInputs,
            Inputs::Test => Read::TestInputs,
            Inputs::Reference => Read::ReferenceInputs,
        }
    }
}

/// The eigenvectors, or modes, of the full model's joint predictive covariance at some inputs.
///
/// If the posterior precision is RᵀR, the modes come from the SVD X\*R⁻¹/σ = U·diag(√h)·Vᵀ.
#[derive(Clone, Copy, Debug)]
pub struct Modes<'a> {
    view: &'a View<'a>,
    side: Side,
    full: &'a FullPredictive,
}

impl Modes<'_> {
    /// h: each mode's variance beyond the noise, in units of σ², descending.
    pub fn variances(&self) -> &[f64] {
        self.full.variances()
    }

    /// R⁻¹V times `coefficients`, which has a row for each mode: combinations of the modes' directions among the features.
    pub fn directions(&self, coefficients: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.view.check_rows(coefficients, self.variances().len())?;
        self.full.mode_directions(coefficients).map_err(Error::problem)
    }

    /// The posterior mean μ, from the factorisation that the modes have made already. Needs `reads_labels`.
    pub fn posterior_mean(&self) -> Result<Vec<f64>> {
        self.full.posterior().mean(self.view.labelled()?).map_err(Error::problem)
    }

    /// The cosine between Rμ and each column of V, where μ is the posterior mean. All are 0 if μ is 0. Needs
    /// `reads_labels`.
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

/// The SVD X = U·S·Vᵀ of the training inputs, without the singular values that are only rounding error.
///
/// On a wide problem V is as large as X, so it is never formed. The signs of V's columns, and their directions among
/// equal singular values, match U's but are otherwise arbitrary. [`View::principal_axes`] gives fixed ones.
#[derive(Debug)]
pub struct Spectrum<'a> {
    view: &'a View<'a>,
    inner: subspan_core::Spectrum<'a>,
}

impl Spectrum<'_> {
    /// The diagonal of S, descending. Ties are exactly equal.
    pub fn singular_values(&self) -> &[f64] {
        self.inner.singular_values()
    }

    /// Uᵀy: the labels' coordinate along each left singular vector. Needs `reads_labels`.
    pub fn labels(&self) -> Result<Vec<f64>> {
        self.inner.labels(self.view.labelled()?).map_err(Error::problem)
    }

    /// V times `coefficients`, which has a row for each singular value.
    pub fn directions(&self, coefficients: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.view.check_rows(coefficients, self.singular_values().len())?;
        self.inner.directions(coefficients).map_err(Error::problem)
    }
}
