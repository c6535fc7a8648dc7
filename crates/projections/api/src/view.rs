//! What a projection sees of a problem.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use faer::{Mat, MatRef};
use subspan_core::{Dataset, KnownImages, Lazy, Mean, Posterior, Problem, Sds};

use crate::declaration::Read;
use crate::error::Fault;
use crate::{Declaration, Error, Inputs, Modes, Result, Spectrum};

/// The sizes of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub(crate) train_rows: usize,
    pub(crate) test_rows: usize,
    pub(crate) features: usize,
    pub(crate) largest_k: usize,
}

impl Shape {
    /// n.
    pub fn train_rows(&self) -> usize {
        self.train_rows
    }

    /// m.
    pub fn test_rows(&self) -> usize {
        self.test_rows
    }

    /// d.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The largest k that will be asked for. It may size shared work, but must not change the basis for a smaller k.
    pub fn largest_k(&self) -> usize {
        self.largest_k
    }

    /// The bytes of a basis at the largest k.
    pub fn basis_bytes(&self) -> f64 {
        8.0 * self.features as f64 * self.largest_k as f64
    }
}

/// Consecutive rows of a problem.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    inputs: MatRef<'a, f64>,
    labels: Option<&'a [f64]>,
    view: &'a View<'a>,
}

impl<'a> Block<'a> {
    /// Some rows × d.
    pub fn inputs(&self) -> MatRef<'a, f64> {
        self.inputs
    }

    /// A label for each training row. Needs `reads_labels`.
    pub fn labels(&self) -> Result<&'a [f64]> {
        self.view.read(&[Read::Labels])?;
        self.labels.ok_or_else(|| Error::new("no projection may read the test labels"))
    }
}

/// A problem as the model sees it, after preprocessing. Everything is computed on first use and shared.
///
/// Each method names the part of the [`Declaration`] that it needs, and fails without it.
pub struct View<'a> {
    pub(crate) problem: &'a dyn Problem,
    shape: Shape,
    pub(crate) declaration: Declaration,
    /// The [`Read`]s so far.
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

    pub(crate) fn read(&self, reads: &[Read]) -> Result<()> {
        for &read in reads {
            self.used.fetch_or(read as u8, Ordering::Relaxed);
            if self.declaration.reads & read as u8 == 0 {
                let remedy = self.declaration.language.how_to_declare(read);
                return Err(Error(Fault::Undeclared(format!("it reads more than it declares; {remedy}"))));
            }
        }
        Ok(())
    }

    /// The sizes.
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

    pub(crate) fn check_rows(&self, columns: MatRef<'_, f64>, expected: usize) -> Result<()> {
        if columns.nrows() == expected {
            return Ok(());
        }
        Err(Error::new(format!("it passed a matrix of {} rows where {expected} are needed", columns.nrows())))
    }

    /// σ. Needs `reads_model`.
    pub fn noise_sd(&self) -> Result<f64> {
        Ok(self.sds()?.noise())
    }

    /// λ. Needs `reads_model`.
    pub fn prior_sd(&self) -> Result<f64> {
        Ok(self.sds()?.prior())
    }

    /// Whether the projected model keeps the full posterior mean (`mean = "full"`). Needs `reads_model`.
    pub fn keeps_full_mean(&self) -> Result<bool> {
        self.read(&[Read::Model])?;
        Ok(self.problem.mean() == Mean::Full)
    }

    /// XᵀX, or X\*ᵀX\*, times a matrix of d rows. Needs those inputs.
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

    /// Uᵀy, where X = U·S·Vᵀ: the labels along each of the [`singular_values`](Self::singular_values). It keeps digits
    /// that Xᵀy loses when those differ widely. Needs `reads_train_inputs` and `reads_labels`.
    pub fn principal_labels(&self) -> Result<Vec<f64>> {
        let train = self.labelled()?;
        train.spectrum().and_then(|spectrum| spectrum.settled_labels(train)).map_err(Error::problem)
    }

    /// All the singular vectors of X, without the cost of forming them. Needs `reads_train_inputs`.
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

    /// The full model's predictive at some inputs. Needs those, `reads_train_inputs` and `reads_model`.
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

    /// Work that every k shares, for a projection that is not nested. It is done once for each `name` and type.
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
            remembered().iter().filter(|(own, _)| *own == name).find_map(|(_, value)| value.clone().downcast().ok());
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
