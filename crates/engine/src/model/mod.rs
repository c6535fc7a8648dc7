//! The one fitted model. It preprocesses, predicts, saves and loads, whichever front made it.

mod file;
mod intervals;
mod predictions;
mod target;

use std::iter::repeat_n;
use std::path::PathBuf;
use std::sync::Arc;

use faer::{Mat, MatRef};
pub use file::check_replaces_only;
pub use intervals::check_level;
pub use predictions::{Distances, Outcome, Predictions};
use subspan_core::linalg::{column, is_finite};
use subspan_core::{Batch, FullVariance, GivenProblem, Span, numerical_error};
use subspan_data::Preparation;
pub(crate) use target::{Calibration, Range};
pub use target::{Curve, Target};

use crate::{Error, Result};

/// A weight's posterior.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effect {
    /// The weight's posterior mean.
    pub weight: f64,
    /// The weight's posterior sd: within the subspace, unless the model has the full variance.
    pub sd: f64,
}

/// A regression in a subspace for each target, with all that is needed to apply them to new rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) projection: String,
    pub(crate) preparation: Preparation,
    /// The regression for each target. There is at least one.
    pub(crate) targets: Vec<Target>,
    /// The full variance of each cohort of targets. Empty if the sds are the subspace's.
    pub(crate) full: Vec<Arc<FullVariance>>,
    /// The files and folders that the model was fitted on, which saving must not change.
    pub(crate) input_paths: Vec<PathBuf>,
}

impl Model {
    /// The regression of `problem` in the span of a d×k basis. `preparation` made the problem's rows.
    pub fn new(problem: &GivenProblem, basis: Mat<f64>, projection: &str, preparation: Preparation) -> Result<Model> {
        let (targets, input_paths) = (vec![Target::new(problem, basis)?], Vec::new());
        Ok(Model { projection: projection.into(), preparation, targets, full: Vec::new(), input_paths })
    }

    /// The name of the projection that gave the bases.
    pub fn projection(&self) -> &str {
        &self.projection
    }

    /// How a table's rows become the model's inputs.
    pub fn preparation(&self) -> &Preparation {
        &self.preparation
    }

    /// The regression for each target. There is at least one.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// What to call each target. One without a name goes by its number, as `y2`.
    pub fn target_names(&self) -> Vec<String> {
        (0..self.targets.len()).map(|target| self.preparation.columns.target_called(target)).collect()
    }

    /// The model of one target alone.
    #[must_use]
    pub fn of_target(&self, target: usize) -> Model {
        Model {
            projection: self.projection.clone(),
            preparation: self.preparation.of_target(target),
            targets: vec![self.targets[target].clone()],
            full: Vec::from_iter(self.full.get(self.preparation.cohort_of(target)).cloned()),
            input_paths: self.input_paths.clone(),
        }
    }

    /// Whether the predictive sds come from the full model, rather than from the subspace.
    pub fn has_full_variance(&self) -> bool {
        !self.full.is_empty()
    }

    /// The targets' bases, side by side.
    pub fn bases(&self) -> Mat<f64> {
        let columns = Vec::from_iter(self.targets.iter().flat_map(|target| target.basis.col_iter()));
        Mat::from_fn(self.targets[0].weights().len(), columns.len(), |i, j| columns[j][i])
    }

    /// The rows that have these coordinates and nothing outside the subspace, as the d features in their own units.
    pub fn rows_at(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let mut bases = self.bases();
        if coordinates.ncols() != bases.ncols() {
            let (given, expected) = (coordinates.ncols(), bases.ncols());
            return Err(Error::data(format!("the coordinates have {given} columns, but the model has {expected}")));
        } else if !is_finite(coordinates) {
            return Err(Error::data("the coordinates hold an infinite or NaN value"));
        }
        // Each target's basis acts on rows in its own cohort's units. Here all are made to act on the first target's.
        let (first, mut coordinates) = (Vec::from_iter(self.preparation.centres_and_scales(0)), coordinates.to_owned());
        let owners = self.targets.iter().enumerate().flat_map(|(index, target)| repeat_n(index, target.basis.ncols()));
        for (column, target) in owners.enumerate() {
            let (units, mut shift) = (first.iter().zip(self.preparation.centres_and_scales(target)), 0.0);
            for (entry, ((first_centre, first_scale), (centre, scale))) in
                bases.col_as_slice_mut(column).iter_mut().zip(units)
            {
                shift += *entry * (first_centre - centre) / scale;
                *entry *= first_scale / scale;
            }
            coordinates.col_as_slice_mut(column).iter_mut().for_each(|value| *value -= shift);
        }
        let mut rows = Span::of(bases.as_ref())?.rows_at(coordinates.as_ref());
        for (feature, (centre, scale)) in first.into_iter().enumerate() {
            rows.col_as_slice_mut(feature).iter_mut().for_each(|value| *value = centre + scale * *value);
        }
        if is_finite(rows.as_ref()) { Ok(rows) } else { Err(numerical_error("the rows")) }
    }

    /// For a target, the weight of each feature in the data's own units, and then the intercept.
    ///
    /// The intercept's sd leaves out the error of the labels' mean, as the predictions do.
    pub fn effects(&self, target: usize) -> Result<(Vec<Effect>, Effect)> {
        let (fitted, full) =
            (&self.targets[target], self.full.get(self.preparation.cohort_of(target)).map(AsRef::as_ref));
        let (centres, scales): (Vec<f64>, Vec<f64>) = self.preparation.centres_and_scales(target).unzip();
        let sds = match full {
            Some(variance) => FullVariance::weight_sds(variance, fitted.sds),
            None => fitted.map.get(.., 1..).row_iter().map(|row| row.norm_l2()).collect(),
        };
        let effect = |(j, scale): (usize, &f64)| Effect {
            weight: fitted.weights()[j] / scale,
            sd: fitted.widening() * sds[j] / scale,
        };
        let origin: Vec<f64> = centres.iter().zip(&scales).map(|(centre, scale)| -centre / scale).collect();
        let row = Batch::dense(column(&origin).transpose());
        let (mean, sd) = fitted.means(&row, target::split(full, &row)?.as_ref())?[0];
        let intercept = Effect { weight: self.preparation.label_means()[target] + mean, sd: fitted.widening() * sd };
        Ok((scales.iter().enumerate().map(effect).collect(), intercept))
    }
}
