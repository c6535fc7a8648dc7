//! The one fitted model. It preprocesses, predicts, saves and loads, whichever front made it.

mod file;

use faer::{Mat, MatRef};
use subspan_core::linalg::{apply, product};
use subspan_core::{GivenProblem, Mean, Posterior, Problem, ProjectedPosterior, Sds, predict, predict_by_products};
use subspan_data::{FeatureStream, InputFile, Preparation, ReadOptions};
use subspan_message::Notices;

use crate::{Error, ErrorKind, Result};

/// About how many numbers of new rows are held at once.
const BATCH_VALUES: usize = 1 << 19;

/// Each batch of sparse rows costs one pass over the model, so they are long.
const SPARSE_BATCH_ROWS: usize = 1 << 15;

/// A regression in a subspace, with all that is needed to apply it to new rows. It holds no training data.
///
/// For a preprocessed row x, the predictive mean is x·w plus the label mean, and the variance is σ² + ‖xᵀPS‖².
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    projection: String,
    preparation: Preparation,
    /// The basis, P, d×k.
    basis: Mat<f64>,
    /// The posterior mean in the basis's coordinates.
    coordinates: Vec<f64>,
    /// The root of their covariance, S, k×k: that covariance is S·Sᵀ.
    root: Mat<f64>,
    /// The mean over the features, w: the basis times `coordinates`, unless the full mean is kept.
    weights: Vec<f64>,
    /// The product PS.
    spread: Mat<f64>,
    sds: Sds,
}

impl Model {
    /// The regression of `problem` in the span of a d×k basis. `preparation` made the problem's rows.
    pub fn new(problem: &GivenProblem, basis: Mat<f64>, projection: &str, preparation: Preparation) -> Result<Model> {
        let (train, sds) = (problem.labelled()?, problem.sds()?);
        let posterior = ProjectedPosterior::new(train, basis.as_ref(), sds)?;
        let (root, coordinates) = (posterior.covariance_root(), posterior.mean(train)?);
        let weights = match problem.mean() {
            Mean::Full => Posterior::new(train, None, sds)?.mean(train)?,
            _ => apply(basis.as_ref(), &coordinates),
        };
        let spread = product(basis.as_ref(), root.as_ref());
        Ok(Model { projection: projection.into(), preparation, basis, coordinates, root, weights, spread, sds })
    }

    /// The name of the projection that gave its basis.
    pub fn projection(&self) -> &str {
        &self.projection
    }

    /// How a table's rows become its inputs.
    pub fn preparation(&self) -> &Preparation {
        &self.preparation
    }

    /// Its d×k basis.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.basis.as_ref()
    }

    /// The posterior mean of the d weights on the preprocessed features.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The sds of the noise and the prior.
    pub fn sds(&self) -> Sds {
        self.sds
    }

    /// Starts to predict the rows of a table, which may be of any length.
    pub fn predict(&self, input: &InputFile, options: &ReadOptions) -> Result<Predictions<'_>> {
        let rows = FeatureStream::open(input, options, &self.preparation)?;
        Ok(Predictions { model: self, file: input.name.clone(), rows, inputs: Vec::new(), done: 0 })
    }
}

/// A table's predictions, a batch at a time.
#[derive(Debug)]
pub struct Predictions<'a> {
    model: &'a Model,
    file: String,
    rows: FeatureStream<'a>,
    inputs: Vec<f64>,
    done: usize,
}

impl Predictions<'_> {
    /// The mean and sd, noise included, of each of the next rows. It is empty at the end.
    ///
    /// A row that is left out for its missing values keeps its place, as `None`.
    pub fn next_batch(&mut self) -> Result<Vec<Option<(f64, f64)>>> {
        let Model { weights, spread, sds, preparation, .. } = self.model;
        let ((means, sds), left_out) = if self.rows.is_sparse() {
            let Some((rows, left_out)) = self.rows.read_sparse(SPARSE_BATCH_ROWS)? else { return Ok(Vec::new()) };
            (predict_by_products(&rows, weights, spread.as_ref(), sds.noise())?, left_out)
        } else {
            let count = self.rows.read((BATCH_VALUES / weights.len()).clamp(1, 4096), &mut self.inputs)?;
            let rows = MatRef::from_row_major_slice(&self.inputs, count, weights.len());
            let left_out = rows.col(0).iter().map(|value| value.is_nan()).collect();
            (predict(rows, weights, spread.as_ref(), sds.noise()), left_out)
        };
        let first = self.done + 1;
        self.done += means.len();
        let prediction = |(row, (mean, sd)): (usize, (f64, f64))| match mean + preparation.label_mean() {
            _ if left_out[row] => Ok(None),
            mean if mean.is_finite() && sd.is_finite() => Ok(Some((mean, sd))),
            _ => {
                let problem = format!(", data row {}: its values are too large to predict from", first + row);
                Err(Error::in_file(&self.file, problem).of_kind(ErrorKind::Numerical).remedy("check their units"))
            }
        };
        means.into_iter().zip(sds).enumerate().map(prediction).collect()
    }

    /// What was detected or left out so far. Warnings about the values come at the end.
    pub fn notices(&self) -> &Notices {
        self.rows.notices()
    }
}
