//! What a model knows of one target.

use std::sync::Arc;

use faer::{Mat, MatRef};
use subspan_core::linalg::{apply, column, product};
use subspan_core::{
    Batch, Cloud, Dataset, FullVariance, GivenProblem, HeldOut, Lazy, Mean, Parts, Posterior, Problem,
    ProjectedPosterior, Sds, Span, Unfitted, held_out,
};

use super::intervals::{check_level, reach};
use crate::Result;

/// A regression in a subspace.
///
/// For a preprocessed row x, the predictive mean is x·w, and the subspace's variance is σ² + ‖xᵀPS‖².
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// The basis, P, d×k.
    pub(super) basis: Mat<f64>,
    /// The posterior mean in the basis's coordinates.
    pub(super) coordinates: Vec<f64>,
    /// The root of the coordinates' covariance, S, k×k. That covariance is S·Sᵀ.
    pub(super) root: Mat<f64>,
    /// The mean over the features, w, and then the product PS. w is the basis times `coordinates`, unless the full mean is kept.
    pub(super) map: Mat<f64>,
    pub(super) sds: Sds,
    pub(super) calibration: Option<Calibration>,
    pub(crate) range: Option<Range>,
    pub(crate) k_curve: Option<Curve>,
    pub(crate) penalty_curve: Option<Curve>,
}

/// What a model's errors on rows that it had not seen say of its noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Calibration {
    /// σ̂. Every predictive sd is multiplied by σ̂/σ.
    pub noise_sd: f64,
    /// The number of independent errors behind `noise_sd`. It is infinite in a file of format 2 or 3.
    pub degrees_of_freedom: f64,
}

/// Where the rows lie that a model can be trusted on.
#[derive(Clone, Debug)]
pub(crate) struct Range {
    pub cloud: Cloud,
    /// The limits of T² and Q.
    pub limits: [f64; 2],
    /// The number of independent rows that gave the limits.
    pub limit_rows: f64,
    /// The span of the basis, which is computed for the first prediction.
    span: Arc<Lazy<Span>>,
}

impl Range {
    pub fn new(cloud: Cloud, limits: [f64; 2], limit_rows: f64) -> Range {
        Range { cloud, limits, limit_rows, span: Arc::default() }
    }
}

impl PartialEq for Range {
    fn eq(&self, other: &Range) -> bool {
        (&self.cloud, self.limits, self.limit_rows) == (&other.cloud, other.limits, other.limit_rows)
    }
}

/// The figures behind a choice. The first column holds what was tried.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    /// The columns' names.
    pub names: Vec<String>,
    /// A row for each trial.
    pub values: Mat<f64>,
}

impl Curve {
    pub(crate) fn new<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [f64; N]>) -> Curve {
        let rows = Vec::from_iter(rows);
        Curve { names: names.map(String::from).into(), values: Mat::from_fn(rows.len(), N, |i, j| rows[i][j]) }
    }

    /// Each column, with its name.
    pub fn columns(&self) -> Vec<(&str, &[f64])> {
        self.names.iter().enumerate().map(|(j, name)| (name.as_str(), self.values.col_as_slice(j))).collect()
    }
}

impl Target {
    /// The regression of `problem` in the span of a d×k basis.
    pub(crate) fn new(problem: &GivenProblem, basis: Mat<f64>) -> Result<Target> {
        let (train, sds) = (problem.labelled()?, problem.sds()?);
        let posterior = ProjectedPosterior::new(train, basis.as_ref(), sds)?;
        let (root, coordinates) = (posterior.covariance_root(), posterior.mean(train)?);
        let weights = match problem.mean() {
            Mean::Full => Posterior::new(train, None, sds)?.mean(train)?,
            _ => apply(basis.as_ref(), &coordinates),
        };
        let map = faer::concat![[column(&weights), product(basis.as_ref(), root.as_ref())]];
        let (calibration, range, k_curve, penalty_curve) = Default::default();
        Ok(Target { basis, coordinates, root, map, sds, calibration, range, k_curve, penalty_curve })
    }

    /// The d×k basis.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.basis.as_ref()
    }

    /// The posterior mean of the d weights on the preprocessed features.
    pub fn weights(&self) -> &[f64] {
        self.map.col_as_slice(0)
    }

    /// The sds of the noise and the prior.
    pub fn sds(&self) -> Sds {
        self.sds
    }

    /// The curve that chose k, unless k was given.
    pub fn k_curve(&self) -> Option<&Curve> {
        self.k_curve.as_ref()
    }

    /// The curve that chose the penalty σ²/λ², if that was tuned.
    pub fn penalty_curve(&self) -> Option<&Curve> {
        self.penalty_curve.as_ref()
    }

    /// The T² and the Q beyond which a row is outside, if the model has such limits.
    pub fn limits(&self) -> Option<[f64; 2]> {
        self.range.as_ref().map(|range| range.limits)
    }

    /// T² and Q of each row, if the model has limits for them.
    pub(super) fn distances(&self, rows: &Batch<'_>) -> Result<Option<Vec<[f64; 2]>>> {
        let Some(Range { cloud, span, .. }) = &self.range else { return Ok(None) };
        cloud.distances(rows, self.basis(), span.get(|| Span::of(self.basis()))?).map(Some)
    }

    /// What the model leaves unfitted of the `observations` that it was fitted to.
    pub(crate) fn unfitted(&self, observations: usize) -> Unfitted {
        // The shares are those of the prior's variance that are left in the posterior.
        let root = &self.root / self.sds.prior();
        let (shares, untouched) = (product(root.transpose(), root.as_ref()), observations as f64 - root.ncols() as f64);
        Unfitted { sum: untouched + root.squared_norm_l2(), squares: untouched + shares.squared_norm_l2() }
    }

    /// Widens or narrows the intervals, and returns whether it could. Errors that are all 0 give them no width.
    pub(crate) fn calibrate(&mut self, calibration: Calibration) -> bool {
        self.calibration = Some(calibration).filter(|found| (found.noise_sd / self.sds.noise()).is_normal());
        self.calibration.is_some()
    }

    /// The noise sd that cross-validation found, if the model is calibrated.
    pub fn calibrated_noise_sd(&self) -> Option<f64> {
        self.calibration.map(|found| found.noise_sd)
    }

    /// The degrees of freedom of the Student's t that gives the intervals. Infinite, for Gaussian intervals, unless the
    /// model is calibrated.
    pub fn degrees_of_freedom(&self) -> f64 {
        self.calibration.map_or(f64::INFINITY, |found| found.degrees_of_freedom)
    }

    /// How many sds on either side of a predictive mean hold this `level` of the labels.
    pub fn reach(&self, level: f64) -> Result<f64> {
        check_level(level).map(|()| reach(level, self.degrees_of_freedom()))
    }

    pub(super) fn widening(&self) -> f64 {
        self.calibration.map_or(1.0, |found| found.noise_sd / self.sds.noise())
    }

    /// Each row's centred mean, and the sd of that mean before calibration: the subspace's, unless the rows come split
    /// for the `full` one.
    pub(super) fn means(&self, rows: &Batch<'_>, full: Option<&(&FullVariance, Parts)>) -> Result<Vec<(f64, f64)>> {
        let image = rows.times(if full.is_some() { self.map.subcols(0, 1) } else { self.map.as_ref() })?;
        let sds = match full {
            Some((variance, parts)) => variance.sds(parts, self.sds),
            None => image.get(.., 1..).row_iter().map(|row| row.norm_l2()).collect(),
        };
        Ok(image.col_as_slice(0).iter().copied().zip(sds).collect())
    }

    /// Each row's centred mean, and its sd with the noise.
    pub(super) fn predict(&self, rows: &Batch<'_>, full: Option<&(&FullVariance, Parts)>) -> Result<Vec<(f64, f64)>> {
        let with_noise = |(mean, sd): (f64, f64)| (mean, sd.hypot(self.sds.noise()) * self.widening());
        Ok(self.means(rows, full)?.into_iter().map(with_noise).collect())
    }

    /// The scores on labelled rows that are preprocessed already.
    pub(crate) fn score(&self, rows: &Dataset, full: Option<&FullVariance>) -> Result<HeldOut> {
        let noise_sd = self.sds.noise() * self.widening();
        held_out(rows, noise_sd, self.reach(0.95)?, |rows| self.predict(rows, split(full, rows)?.as_ref()))
    }
}

/// What the `full` variance needs of some rows, which every target shares.
pub(super) fn split<'a>(full: Option<&'a FullVariance>, rows: &Batch<'_>) -> Result<Option<(&'a FullVariance, Parts)>> {
    full.map(|variance| Ok((variance, variance.split(rows)?))).transpose()
}
