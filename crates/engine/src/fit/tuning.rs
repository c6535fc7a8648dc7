//! The rule of `k = "best"`: tune the full model's prior for accuracy, and take the smallest subspace that predicts alike.

use faer::Mat;
use subspan_core::linalg::norm;
use subspan_core::{
    Dataset, Evidence, GivenProblem, LeftOut, RidgePath, Sds, beyond_floats, check_variation, fitted_gaps,
    noise_at_penalty,
};
use subspan_message::{Notices, key, text};
use subspan_projection::host;

use super::Report;
use super::fitter::{Choice, Fitter};
use super::route::Route;
use crate::model::Curve;
use crate::plan::PointModel;
use crate::{Result, evidence_warnings};

/// A subspace predicts as the full model does if the mean squared gap between their fitted values is at most this
/// share of the noise's variance. New rows have a larger gap, by about as much as their error is larger than the noise.
const GAP: f64 = 0.002;

/// The columns that are tried at first, of a nested basis or of the Krylov space. They double up to the most.
const FIRST_COLUMNS: usize = 32;
const MOST_COLUMNS: usize = 512;

/// What tuning found.
#[derive(Clone, Copy, Debug)]
pub struct Tuned {
    /// The held-out error of the tuned full model.
    pub rmse: f64,
    /// Whether the subspace predicts as that model does.
    pub is_alike: bool,
}

/// The full model with a tuned prior.
struct Full {
    sds: Sds,
    penalty: f64,
    /// The most likely noise sd at that penalty, whatever was given.
    likely_noise: f64,
    weights: Mat<f64>,
    errors: LeftOut,
    curve: Curve,
}

impl Full {
    /// For each k, the gap of the basis's first k columns, as a share of the noise's variance.
    fn gaps(&self, train: &Dataset, basis: &Mat<f64>) -> Result<Vec<f64>> {
        let gaps = fitted_gaps(train, basis.as_ref(), self.penalty, self.weights.as_ref())?;
        Ok(gaps.into_iter().map(|gap| (gap / self.likely_noise.max(f64::MIN_POSITIVE)).powi(2).min(f64::MAX)).collect())
    }
}

impl Fitter<'_> {
    pub fn tune(&self, target: usize, notices: &mut Notices) -> Result<Choice> {
        let activity = self.folds.activity;
        let full = activity.during("tuning the prior", || self.tuned_full_model(target, notices))?;
        let problem = self.all.problem(target, full.sds, self.settings.mean);
        let gaps = activity.during("choosing k", || self.gaps(&problem, &full))?;
        let alike = gaps.iter().find(|(_, gap)| *gap <= GAP);
        let &(k, gap) = alike.or(gaps.iter().min_by(|a, b| a.1.total_cmp(&b.1))).expect("one k at least is tried");
        if alike.is_none() {
            notices.warn(text!(
                "up to k = {}, no subspace of {} predicts as the full model does: the nearest has a mean squared gap \
                 of {:.1}% of the noise's variance; give a larger {}, or use pls",
                gaps[gaps.len() - 1].0,
                self.label,
                100.0 * gap,
                key("k")
            ));
        }
        let Route { leaves_out, is_full, .. } = self.route;
        let tuned = Tuned { rmse: full.errors.rmse, is_alike: alike.is_some() };
        Ok(Choice {
            sds: full.sds,
            k,
            k_curve: Some(Curve::new(["k", "gap"], gaps.iter().map(|&(k, gap)| [k as f64, gap]))),
            penalty_curve: Some(full.curve),
            fitting_sd: (leaves_out && is_full && tuned.is_alike).then_some(full.errors.fitting_sd),
            report: Report { tuned: Some(tuned), ..Report::default() },
        })
    }

    /// Large sparse rows are solved within their Krylov space, which grows until its last quarter adds nothing.
    fn tuned_full_model(&self, target: usize, notices: &mut Notices) -> Result<Full> {
        let train = self.all.train(target);
        if self.settings.is_fitted() {
            check_variation(&train)?;
        }
        if !self.route.is_by_products {
            return self.tuned_by(target, &|train| Ok(RidgePath::exact(train)), notices);
        }
        let mut size = FIRST_COLUMNS;
        loop {
            let full = self.tuned_by(target, &|train| RidgePath::by_products(train, size), notices)?;
            let gaps = full.gaps(&train, &train.krylov(size)?.0)?;
            if gaps.len() < size
                || gaps[3 * size / 4] <= GAP
                || size == MOST_COLUMNS
                || self.route.check(2 * size).is_err()
            {
                return Ok(full);
            }
            size *= 2;
        }
    }

    /// The penalty σ²/λ² is the geometric mean of the one of lowest held-out error and the evidence's, where that has one.
    fn tuned_by(
        &self,
        target: usize,
        path_of: &(dyn Fn(&Dataset) -> Result<RidgePath> + Sync),
        notices: &mut Notices,
    ) -> Result<Full> {
        /// Errors that differ by less differ by rounding, which must not decide.
        const TIE: f64 = 1.0 + 1e-9;
        let (path, PointModel { noise, prior, .. }) = (path_of(&self.all.train(target))?, self.settings);
        let penalties = match noise.zip(prior) {
            Some((noise, prior)) => vec![(noise / prior).powi(2).clamp(f64::MIN_POSITIVE, f64::MAX)],
            None => path.penalties()?,
        };
        // Folds that are much smaller than the final model must differ by a standard error to overrule the evidence.
        let mut leeway = TIE;
        let errors = if self.route.leaves_out {
            path.left_out(&penalties, self.all.is_centred, &self.folds.pool.weights_together())?
        } else {
            let each = self.folds.each(self.scored_folds()?, |_, rows| {
                let test = rows.test(target);
                Ok((path_of(&rows.train(target))?.errors(&test, &penalties)?, test.total_weight()))
            })?;
            let rows: f64 = each.iter().map(|(_, rows)| rows).sum();
            if each.len() < self.folds.count {
                leeway += (2.0 * rows).sqrt().recip();
            }
            let rmse = |at: usize| norm(&Vec::from_iter(each.iter().map(|(errors, _)| errors[at]))) / rows.sqrt();
            (0..penalties.len()).map(|at| LeftOut { rmse: rmse(at), ..LeftOut::default() }).collect()
        };
        let lowest = errors.iter().map(|own| own.rmse).fold(f64::INFINITY, f64::min);
        let by_errors = errors.iter().position(|own| own.rmse <= TIE * lowest && lowest.is_finite());
        let mut at = by_errors.ok_or_else(|| beyond_floats("the held-out error"))?;
        if !self.route.is_by_products {
            let evidence = self.evidence(&self.all, target)?;
            let doubts = evidence_warnings(&Evidence { noise_vanishes: false, prior_vanishes: false, ..evidence });
            doubts.into_iter().for_each(|warning| notices.warn(warning));
            if !evidence.noise_vanishes {
                let nearest = |wanted: f64, most_rmse: f64| {
                    let distance = |at: &usize| (penalties[*at] / wanted).ln().abs();
                    let allowed = (0..penalties.len()).filter(|&at| errors[at].rmse <= most_rmse);
                    allowed.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(at)
                };
                let root = evidence.sds.noise() / evidence.sds.prior();
                let by_errors = penalties[nearest(root * root, leeway * lowest)];
                at = nearest(TIE * by_errors.sqrt() * root, f64::INFINITY);
            }
        }
        let penalty = penalties[at];
        let likely_noise = match errors[at].rmse > 0.0 {
            true => noise_at_penalty(path.rows(), self.all.is_centred, penalty)?,
            false => 0.0,
        };
        let noise = noise.or(prior.map(|prior| prior * penalty.sqrt())).unwrap_or(likely_noise);
        let curve = penalties.iter().zip(&errors).rev().map(|(&penalty, own)| [penalty, own.rmse]);
        Ok(Full {
            sds: Sds::new(noise, prior.unwrap_or(noise / penalty.sqrt()))?,
            penalty,
            likely_noise,
            weights: path.weights(&[penalty])?,
            errors: errors[at],
            curve: Curve::new(["penalty", "rmse"], curve),
        })
    }

    /// Each k that is tried, with its gap, until one is small enough.
    fn gaps(&self, problem: &GivenProblem, full: &Full) -> Result<Vec<(usize, f64)>> {
        let (most, is_nested) =
            (self.route.largest_k(MOST_COLUMNS), host::is_nested(self.route.projection.declaration));
        let (mut k, mut curve) = (if is_nested { FIRST_COLUMNS.min(most) } else { 1 }, Vec::new());
        loop {
            self.folds.activity.check()?;
            let gaps = full.gaps(problem.train(), &self.basis(problem, k)?)?;
            curve.extend((1..).zip(gaps).skip(if is_nested { curve.len() } else { k - 1 }));
            let next = most.min(if is_nested { 2 * k } else { k + (k / 4).max(1) });
            if curve.iter().any(|(_, gap)| *gap <= GAP) || next == k || self.route.check(next).is_err() {
                return Ok(curve);
            }
            k = next;
        }
    }
}
