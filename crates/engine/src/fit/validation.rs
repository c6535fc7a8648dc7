//! Holds a fitted model to rows that it has not seen: to calibrate it, to find its limits, and to warn of its faults.

use subspan_core::{Cloud, Dataset, FullVariance, HeldOut, Sds, limits};
use subspan_message::{Notices, Text, counted, key, text};

use super::fitter::{Choice, Fitter};
use super::folds::Datasets;
use super::mode::{AMPLE_ERRORS, Pace, Rule, Validation};
use super::{ErrorSource, Report, Variance};
use crate::chance::{is_too_narrow, is_wide_enough};
use crate::model::{Calibration, Range, Target};
use crate::{Error, ErrorKind, Result};

/// The held-out rows or groups that give the limits well.
const AMPLE_DISTANCES: usize = 1000;

/// A slow fit is refitted in the folds that hold out so many, and in so many folds at most.
const FEWEST_ROWS: usize = 100;
const MOST_SLOW_FOLDS: usize = 2;

/// T² and Q of some rows, each with its weight.
type Sample = Vec<([f64; 2], f64)>;

/// The variance that a fold's errors are measured against.
#[derive(Clone, Copy)]
enum FoldVariance {
    /// The variance of the fold's own model.
    Own,
    /// The fold's own variance, scaled to the mean of the final model's. The full variance falls steeply as the rows
    /// come to span the features, and the errors of a subspace that misses some signal do not fall with it.
    Rescaled,
    /// Only the mean of the final model's variance, since a fold's own axes would double a slow fit. It holds for
    /// single rows, and not for groups or later times, which lie further from the training rows.
    Final,
}

/// What refitting a model in some folds showed.
#[derive(Default)]
struct Refits {
    /// The scores of each fold, if the folds were scored.
    scores: Vec<HeldOut>,
    sample: Sample,
}

impl Fitter<'_> {
    /// Calibrates the `model` that was fitted to a `choice`, and gives it its limits.
    pub fn validate(
        &self,
        model: &mut Target,
        target: usize,
        choice: &Choice,
        notices: &mut Notices,
    ) -> Result<Report> {
        let (train, mut report) = (self.all.train(target), choice.report);
        let full = self.full_variance(&self.all)?.map(AsRef::as_ref);
        let (Refits { mut scores, sample }, mut obstacle) = match self.refits(model, target, choice) {
            // Folds that the user asked for must work. These others serve only the calibration.
            Err(error) if self.mode.validation == Validation::EnoughFolds && lies_in_the_fold(&error) => {
                (Refits::default(), Some(error))
            }
            refits => (refits?, None),
        };
        let source = if scores.is_empty() { ErrorSource::TrainingRows } else { ErrorSource::Folds(scores.len()) };
        if scores.is_empty() && choice.calibration.is_none() {
            // Among many rows for each feature the two variances hardly differ, and the subspace's is far quicker.
            scores.push(model.score(&train, full.filter(|_| !self.mode.is_tall))?);
        }
        let found = (!scores.is_empty()).then(|| (source, HeldOut::pooled(&scores)));
        let is_asked_for = match self.mode.validation {
            Validation::AllFolds | Validation::EnoughFolds => true,
            Validation::TrainingRows => self.request.asked.tries_to_calibrate(),
            Validation::OptionalFolds => false,
        };
        report.validated = found.filter(|_| is_asked_for && obstacle.is_none()).or(report.validated);
        if self.request.asked.tries_to_calibrate() && obstacle.is_none() {
            let calibration = choice.calibration.unwrap_or_else(|| self.calibration(&scores));
            let degrees_of_freedom = self.degrees_of_freedom(calibration.degrees_of_freedom, model, full);
            if !model.calibrate(Calibration { degrees_of_freedom, ..calibration }) {
                obstacle = Some(no_errors(train.labels()?));
            }
        }
        match (obstacle, self.request.asked.calibrates) {
            (Some(error), Some(true)) => {
                return Err(error.followed_by(text!(". So only {} fits this table", key("no_calibrate"))));
            }
            (Some(error), None) => {
                notices.warn(text!(
                    "the intervals are not calibrated, so they may be too narrow: {}",
                    error.parts()[0].clone()
                ));
            }
            _ => {}
        }
        // Rows that are all alike in the subspace give no distances, and yet a model.
        model.range = self.range(model, &train, sample).ok().flatten();

        self.warn_of_far_errors(model, target, notices)?;
        let test = Some(self.all.test(target)).filter(|test| self.all.has_test_rows() && test.has_labels());
        report.held_out = test.map(|test| model.score(&test, full)).transpose()?;
        // A model that could not be calibrated has its warning already, and no use for advice to calibrate.
        let is_warned_of = self.request.asked.tries_to_calibrate() && model.calibrated_noise_sd().is_none();
        if !is_warned_of && let Some(warning) = narrow_warning(model, report.held_out, found.or(report.validated)) {
            notices.warn(warning);
        }
        Ok(report)
    }

    fn refits(&self, model: &Target, target: usize, choice: &Choice) -> Result<Refits> {
        let optionally = |is_scored| {
            self.refit(model, target, is_scored).or_else(|_| self.request.activity.check().map(|()| Refits::default()))
        };
        match self.mode.validation {
            Validation::TrainingRows => Ok(Refits::default()),
            Validation::OptionalFolds => optionally(true),
            _ if choice.calibration.is_some() && self.mode.is_tall => Ok(Refits::default()),
            _ if choice.calibration.is_some() => optionally(false),
            Validation::AllFolds | Validation::EnoughFolds => self.refit(model, target, true),
        }
    }

    /// The folds whose errors count.
    fn scored_folds(&self) -> Result<Vec<usize>> {
        let (folds, is_slow) = (&self.folds, self.mode.pace == Pace::Slow);
        let all = if self.mode.is_tuned() { folds.representative()? } else { folds.all() };
        if self.mode.validation == Validation::AllFolds {
            return Ok(all);
        }
        let mut some = folds.holding_out(all, if is_slow { FEWEST_ROWS } else { AMPLE_ERRORS })?;
        Ok(if is_slow { some.split_off(some.len().saturating_sub(MOST_SLOW_FOLDS)) } else { some })
    }

    /// Refits the `model` in folds, for some held-out rows' distances and, if it `is_scored`, for their errors.
    fn refit(&self, model: &Target, target: usize, is_scored: bool) -> Result<Refits> {
        let is_slow = self.mode.pace == Pace::Slow;
        let wanted = if is_slow && !is_scored { FEWEST_ROWS } else { AMPLE_DISTANCES };
        let sampled = self.folds.holding_out(self.folds.representative()?, wanted)?;
        // Two sds learn next to nothing of any one row, so a slow fit's folds keep those of all the rows.
        let keeps_sds = !is_scored || self.mode.is_tuned() || (is_slow && self.mode.validation != Validation::AllFolds);
        let (sds, k) = (model.sds(), model.basis().ncols());
        let variance = if is_scored { self.fold_variance(model, target)? } else { FoldVariance::Own };
        let each = self.folds.each(if is_scored { self.scored_folds()? } else { sampled.clone() }, |fold, rows| {
            let problem = self.problem(rows, target, if keeps_sds { sds } else { self.evidence(rows, target)?.sds });
            let basis = self.basis(&self.as_seen(&problem), k.min(problem.train().width()))?;
            let sample = |cloud: Cloud| cloud.sample(problem.test(), basis.as_ref());
            let sample = sampled.contains(&fold).then(|| Cloud::of(problem.train(), basis.as_ref()).and_then(sample));
            let score = || self.score_fold(&Target::new(&problem, basis)?, (rows, problem.test()), sds, variance);
            Ok((is_scored.then(score).transpose()?, sample.and_then(Result::ok).unwrap_or_default()))
        })?;
        let (scores, samples): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        Ok(Refits { scores: scores.into_iter().flatten().collect(), sample: samples.concat() })
    }

    /// The scores of a fold's `model` on its held-out `rows`. The final model has `sds`.
    fn score_fold(
        &self,
        model: &Target,
        (rows, test): (&Datasets, &Dataset),
        sds: Sds,
        how: FoldVariance,
    ) -> Result<HeldOut> {
        let of_fold = || model.score(test, self.full_variance(rows)?.map(AsRef::as_ref));
        let (scores, fitting_sd) = match how {
            FoldVariance::Own => return of_fold(),
            FoldVariance::Rescaled => {
                let scores = of_fold()?;
                (scores, scores.fitting_sd / rows.noise_share(model.sds())?.sqrt())
            }
            FoldVariance::Final => {
                let scores = model.score(test, None)?;
                (scores, scores.rmse)
            }
        };
        Ok(HeldOut { fitting_sd: fitting_sd * self.all.noise_share(sds)?.sqrt(), ..scores })
    }

    fn fold_variance(&self, model: &Target, target: usize) -> Result<FoldVariance> {
        let pool = self.folds.pool;
        Ok(
            if self.mode.variance == Variance::Subspace
                || self.mode.is_tuned()
                || !self.request.asked.tries_to_calibrate()
            {
                FoldVariance::Own
            } else if self.mode.pace == Pace::Slow && pool.is_random() && pool.rows_together() == 1.0 {
                FoldVariance::Final
            } else if self.predicts_as_full_model(model, target)? {
                FoldVariance::Own
            } else {
                FoldVariance::Rescaled
            },
        )
    }

    /// The degrees of freedom of a `model` whose calibration rests on so many independent `errors`.
    fn degrees_of_freedom(&self, errors: f64, model: &Target, full: Option<&FullVariance>) -> f64 {
        let observations = self.all.observations();
        let unfitted = match full.filter(|_| self.mode.is_tuned()) {
            Some(full) => full.unfitted(model.sds(), observations),
            None => model.unfitted(observations),
        };
        // A k or a penalty that the same errors chose makes them look smaller.
        let was_chosen = match self.mode.rule {
            Rule::Given => false,
            Rule::OneStandardError => self.ks.len() > 1,
            Rule::Tuned(_) => self.request.settings.is_fitted(),
        };
        (errors.min(unfitted.degrees_of_freedom()) - f64::from(was_chosen)).max(1.0)
    }

    /// The calibration that the scores of the `folds` call for.
    ///
    /// The errors of a group's rows may be independent, or all alike. The spread between the folds tells which: a mean
    /// of ν independent squares has a relative variance of 2/ν.
    fn calibration(&self, folds: &[HeldOut]) -> Calibration {
        let all = HeldOut::pooled(folds);
        let gap = |fold: &HeldOut| fold.weight / all.weight * ((fold.fitting_sd / all.fitting_sd).powi(2) - 1.0);
        let squares: f64 = folds.iter().map(|fold| gap(fold).powi(2)).sum();
        let by_spread = 2.0 * (folds.len() - 1) as f64 / (folds.len() as f64 * squares);
        let groups = all.effective_count / self.folds.pool.rows_together();
        Calibration { noise_sd: all.fitting_sd, degrees_of_freedom: by_spread.max(groups).min(all.effective_count) }
    }

    /// The model's limits of T² and Q. `None` if there is neither a `sample` of held-out rows, nor so many training
    /// rows that those will do.
    fn range(&self, model: &Target, train: &Dataset, sample: Sample) -> Result<Option<Range>> {
        if sample.is_empty() && !self.mode.is_tall {
            return Ok(None);
        }
        let rows = if self.mode.is_tall { train.count() } else { sample.len() };
        let cloud = Cloud::of(train, model.basis())?;
        // On very wide rows, PLS gives held-out rows a smaller T² than the training rows.
        let [in_training, held] = [cloud.sample(train, model.basis())?, sample].map(limits);
        let limits = [in_training[0].max(held[0]), in_training[1].max(held[1])];
        let limit_rows = (rows as f64 / self.folds.pool.rows_together()).max(1.0);
        Ok(limits.iter().all(|limit| limit.is_finite()).then(|| Range::new(cloud, limits, limit_rows)))
    }
}

/// Whether a fold failed for its own rows, rather than for the system or by request.
fn lies_in_the_fold(error: &Error) -> bool {
    error.is_input() || error.kind() == ErrorKind::Projection
}

/// Why the held-out errors of a model with these training `labels` are all 0.
fn no_errors(labels: &[f64]) -> Error {
    Error::data(match labels.iter().all(|label| *label == labels[0]) {
        true => "the training labels are constant, which leaves no errors to calibrate by",
        false => "the held-out errors are all 0, as when a feature gives the label away",
    })
}

/// The warning, if the model's intervals are too narrow. `on_test_rows` are the finished model's scores, and
/// `validated` those before any calibration.
fn narrow_warning(
    model: &Target,
    on_test_rows: Option<HeldOut>,
    validated: Option<(ErrorSource, HeldOut)>,
) -> Option<Text> {
    let too_narrow = |scores: HeldOut, rows: &str| {
        let (share, rows) = (100.0 * scores.coverage, counted(scores.count, rows));
        let words = format!("the 95% intervals are too narrow: they cover {share:.0}% of the {rows}");
        is_too_narrow(scores.coverage, scores.count).then_some(words)
    };
    let of_test_rows = on_test_rows.and_then(|scores| too_narrow(scores, "test label"));
    if model.calibrated_noise_sd().is_some() {
        return Some(text!(
            "{}. Calibration on the training rows cannot allow for a shift in the test rows",
            of_test_rows?
        ));
    }
    // `compare` advises an uncalibrated model on the strength of such test labels.
    if on_test_rows.is_some_and(|scores| is_wide_enough(scores.coverage, scores.count)) {
        return None;
    }
    let of_training_rows = || match validated? {
        (ErrorSource::Folds(_), scores) => too_narrow(scores, "cross-validated training label"),
        (ErrorSource::TrainingRows, scores) => too_narrow(scores, "training label"),
    };
    Some(text!(
        "{}; {} widens them to fit cross-validated errors",
        of_test_rows.or_else(of_training_rows)?,
        key("calibrate")
    ))
}
