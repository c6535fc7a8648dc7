//! The rule of `k = "best"`: tune the full model's prior for accuracy, and take the smallest subspace that predicts alike.

use faer::Mat;
use subspan_core::linalg::norm;
use subspan_core::{
    Dataset, Evidence, GivenProblem, LeftOut, Mean, NoiseAtPenalty, RidgePath, Sds, check_variation, fitted_gaps,
    noise_at_penalty, numerical_error,
};
use subspan_message::{Notices, key, text};
use subspan_projection::host;

use super::fitter::{Choice, Fitter};
use super::mode::Tuning;
use super::{Report, Variance};
use crate::model::{Calibration, Curve, Target};
use crate::plan::PointModel;
use crate::warnings::leak_warning;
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
    /// Whether the subspace predicts as the tuned full model does.
    pub is_alike: bool,
}

/// The full model with a tuned prior.
struct Full {
    sds: Sds,
    penalty: f64,
    /// The most likely noise sd at that penalty, whatever was given, though no more than the held-out error.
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

/// σ²/λ².
pub(super) fn penalty_of(sds: Sds) -> f64 {
    (sds.noise() / sds.prior()).powi(2).clamp(f64::MIN_POSITIVE, f64::MAX)
}

impl Fitter<'_> {
    pub fn tune(&self, target: usize, tuning: Tuning, notices: &mut Notices) -> Result<Choice> {
        let activity = self.folds.activity;
        let full = activity.during("tuning the prior", || self.tuned_full_model(target, tuning, notices))?;
        let problem = self.problem(&self.all, target, full.sds);
        let gaps = activity.during("choosing k", || self.gaps(&problem, &full))?;
        let alike = gaps.iter().find(|(_, gap)| *gap <= GAP);
        let &(k, gap) = alike.or(gaps.iter().min_by(|a, b| a.1.total_cmp(&b.1))).expect("one k at least is tried");
        if alike.is_none() {
            notices.warn(text!(
                "up to k = {}, no subspace of {} predicts as the full model does: the nearest has a mean squared gap \
                 of {:.1}% of the noise's variance; give a larger {}, or use pls",
                gaps[gaps.len() - 1].0,
                self.request.label,
                100.0 * gap,
                key("k")
            ));
        }
        let tuned = Tuned { rmse: full.errors.rmse, is_alike: alike.is_some() };
        // The full model's errors are this model's only if it has the same mean and the same variance.
        let has_its_errors = tuning == Tuning::EachRow && self.mode.variance == Variance::Full && tuned.is_alike;
        let train = problem.train();
        let degrees_of_freedom = train.row_weights().effective_count(train.count()) / self.folds.pool.rows_together();
        Ok(Choice {
            sds: full.sds,
            k,
            k_curve: Some(Curve::new(["k", "gap"], gaps.iter().map(|&(k, gap)| [k as f64, gap]))),
            penalty_curve: Some(full.curve),
            calibration: has_its_errors.then_some(Calibration { noise_sd: full.errors.fitting_sd, degrees_of_freedom }),
            report: Report { tuned: Some(tuned), ..Report::default() },
        })
    }

    /// Whether a `model` has the mean of the full model with the same sds, by the measure that chooses k.
    pub fn predicts_as_full_model(&self, model: &Target, target: usize) -> Result<bool> {
        let (train, sds) = (self.all.train(target), model.sds());
        let penalty = penalty_of(sds);
        let gaps = fitted_gaps(&train, model.basis(), penalty, RidgePath::exact(&train).weights(&[penalty])?.as_ref())?;
        Ok(self.request.settings.mean == Mean::Full || (gaps[gaps.len() - 1] / sds.noise()).powi(2) <= GAP)
    }

    /// Large sparse rows are solved within their Krylov space, which grows until its last quarter adds nothing.
    fn tuned_full_model(&self, target: usize, tuning: Tuning, notices: &mut Notices) -> Result<Full> {
        let train = self.all.train(target);
        if self.request.settings.is_fitted() {
            check_variation(&train)?;
        }
        if tuning != Tuning::FoldsByProducts {
            return self.tuned_by(target, tuning, &|train| Ok(RidgePath::exact(train)), notices);
        }
        let mut size = FIRST_COLUMNS;
        loop {
            let full = self.tuned_by(target, tuning, &|train| RidgePath::by_products(train, size), notices)?;
            let gaps = full.gaps(&train, &train.krylov(size)?.0)?;
            if gaps.len() < size
                || gaps[3 * size / 4] <= GAP
                || size == MOST_COLUMNS
                || self.room.check(2 * size).is_err()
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
        tuning: Tuning,
        path_of: &(dyn Fn(&Dataset) -> Result<RidgePath> + Sync),
        notices: &mut Notices,
    ) -> Result<Full> {
        /// Errors that differ by less differ by rounding, which must not decide.
        const TIE: f64 = 1.0 + 1e-9;
        let (path, PointModel { noise, prior, .. }) = (path_of(&self.all.train(target))?, self.request.settings);
        let penalties = match noise.zip(prior) {
            Some((noise, prior)) => vec![penalty_of(Sds::new(noise, prior)?)],
            None => path.penalties(self.all.is_centred)?,
        };
        // Folds that are much smaller than the final model must differ by a standard error to overrule the evidence.
        let mut leeway = TIE;
        let errors = if tuning == Tuning::EachRow {
            path.left_out(&penalties, self.all.is_centred, &self.folds.pool.weights_together())?
        } else {
            let each = self.folds.each(self.folds.representative()?, |_, rows| {
                let test = rows.test(target);
                Ok((path_of(&rows.train(target))?.errors(&test, &penalties)?, test.total_weight(), test.count()))
            })?;
            let (weight, rows) = each.iter().fold((0.0, 0), |sums, (_, weight, rows)| (sums.0 + weight, sums.1 + rows));
            if each.len() < self.folds.count {
                leeway += (2.0 * rows as f64).sqrt().recip();
            }
            let rmse =
                |at: usize| norm(&Vec::from_iter(each.iter().map(|(errors, ..)| errors[at]))) / f64::sqrt(weight);
            (0..penalties.len()).map(|at| LeftOut { rmse: rmse(at), ..LeftOut::default() }).collect()
        };
        let lowest = errors.iter().map(|at_penalty| at_penalty.rmse).fold(f64::INFINITY, f64::min);
        let by_errors = errors.iter().position(|at_penalty| at_penalty.rmse <= TIE * lowest && lowest.is_finite());
        let mut at = by_errors.ok_or_else(|| numerical_error("the held-out error"))?;
        if tuning != Tuning::FoldsByProducts {
            let evidence = self.evidence_of_all(target)?;
            let doubts = evidence_warnings(&Evidence { noise_vanishes: false, prior_vanishes: false, ..evidence });
            doubts
                .into_iter()
                .chain(evidence.is_exact_fit.then(leak_warning))
                .for_each(|warning| notices.warn(warning));
            self.warn_of_copied_label(target, &evidence, notices)?;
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
        let shown = match errors[at].rmse > 0.0 {
            true => noise_at_penalty(path.rows(), self.all.is_centred, penalty)?,
            false => NoiseAtPenalty::default(),
        };
        // The noise is that of a row of weight 1, and the held-out error that of a row of the mean weight.
        let mean_weight = path.rows().total_weight() / path.rows().count() as f64;
        let likely_noise = shown.likeliest.min(errors[at].rmse * mean_weight.sqrt());
        // A Krylov space does not show how many observations are left unfitted.
        let found_noise = if tuning == Tuning::FoldsByProducts { likely_noise } else { shown.by_errors };
        let noise = noise.or(prior.map(|prior| prior * penalty.sqrt())).unwrap_or(found_noise);
        let curve = penalties.iter().zip(&errors).rev().map(|(&penalty, at_penalty)| [penalty, at_penalty.rmse]);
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
            (self.room.largest_k(MOST_COLUMNS), host::is_nested(self.request.projection.declaration));
        let (mut k, mut curve) = (if is_nested { FIRST_COLUMNS.min(most) } else { 1 }, Vec::new());
        loop {
            self.folds.activity.check()?;
            let gaps = full.gaps(problem.train(), &self.basis(problem, k)?)?;
            curve.extend((1..).zip(gaps).skip(if is_nested { curve.len() } else { k - 1 }));
            let next = most.min(if is_nested { 2 * k } else { k + (k / 4).max(1) });
            if curve.iter().any(|(_, gap)| *gap <= GAP) || next == k || self.room.check(next).is_err() {
                return Ok(curve);
            }
            k = next;
        }
    }
}
