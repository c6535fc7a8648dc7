//! Fits one target: chooses its sds and its k, and then holds rows out to calibrate it and to find its limits.

use faer::Mat;
use subspan_core::{Cloud, Evidence, GivenProblem, HeldOut, Problem, Scorer, Sds, Side, Wanted, limits};
use subspan_message::{Notices, counted, key, text};
use subspan_projection::View;
use subspan_projection::host::{self, Fault, Read};

use super::folds::{Tables, Validation};
use super::route::Route;
use super::{FitOptions, Report, Size};
use crate::model::{Curve, Range, Target};
use crate::narrow::is_too_narrow;
use crate::plan::{Configured, PointModel};
use crate::warnings::rounding_warning;
use crate::{Error, Result, USUAL_TOLERANCE, activity, evidence_warnings};

/// With fewer rows for each feature, a model's own training rows say little about its intervals and its limits.
const MANY_ROWS: usize = 20;

/// The held-out rows that give the limits: as many as give them well, or as few as will do where a fold is slow.
const AMPLE_ROWS: f64 = 1000.0;
const FEWEST_ROWS: f64 = 100.0;

/// How a model is fitted, to all the training rows or to some.
pub(super) struct Fitter<'a> {
    pub route: Route<'a>,
    pub label: &'a str,
    pub settings: PointModel,
    pub asked: FitOptions,
    /// Whether anything that was asked for needs held-out rows.
    pub is_validated: bool,
    /// The one k, or those that the one-standard-error rule chooses from.
    pub ks: Vec<usize>,
    pub all: Tables,
    pub folds: Validation<'a>,
    /// Words a fault of the projection.
    pub blame: &'a (dyn Fn(Fault) -> Error + Sync),
}

/// A model's sds and k, and what choosing them showed.
pub(super) struct Choice {
    pub sds: Sds,
    pub k: usize,
    pub k_curve: Option<Curve>,
    pub penalty_curve: Option<Curve>,
    /// The noise sd that fits this very model's held-out errors, if that is known already.
    pub fitting_sd: Option<f64>,
    pub report: Report,
}

/// T² and Q of some rows, each with its weight.
type Sample = Vec<([f64; 2], f64)>;

impl Fitter<'_> {
    pub fn fit(&self, target: usize, notices: &mut Notices) -> Result<(Target, Report)> {
        let choice =
            if self.asked.size == Size::Best { self.tune(target, notices) } else { self.choose(target, notices) }?;
        let (activity, problem) = (self.folds.activity, self.all.problem(target, choice.sds, self.settings.mean));
        let (train, mut report) = (problem.train(), choice.report);
        // So many rows stand for new ones, and folds would add nothing.
        let is_tall = self.folds.pool.is_random() && self.folds.pool.most_folds() >= MANY_ROWS * train.width();
        let (by_folds, sample) = if self.is_validated && choice.fitting_sd.is_none() {
            let (scores, sample) = self.hold_out(target, &choice, true)?;
            report.cross_validated = Some(self.scored_folds()?.len()).zip(scores);
            (scores, sample)
        } else if !is_tall && (self.is_validated || self.route.is_quick) {
            // Nobody asked for this check, so a fold that cannot be fitted is no error.
            self.hold_out(target, &choice, !self.is_validated)
                .or_else(|_| activity.check().map(|()| Default::default()))?
        } else {
            Default::default()
        };

        let basis =
            activity.during(&format!("building the basis of {}", self.label), || self.basis(&problem, choice.k))?;
        let mut model = activity.during("fitting the model", || Target::new(&problem, basis))?;
        if let Some(warning) = rounding_warning(train.gram_error(choice.sds)?, true) {
            notices.warn(warning);
        }
        let by_folds = by_folds.or(report.cross_validated.map(|(_, scores)| scores));
        if let Some(noise_sd) =
            choice.fitting_sd.or(by_folds.map(|scores| scores.fitting_sd)).filter(|_| self.asked.calibrates)
        {
            model.calibrate(noise_sd)?;
        }
        if is_tall || !sample.is_empty() {
            // Rows that are all alike in the subspace give no distances, and yet a model.
            let range = |cloud: Cloud| {
                // On very wide rows, PLS gives held-out rows a smaller T² than the training rows.
                let [own, held] = [cloud.sample(train, model.basis())?, sample].map(limits);
                Ok(Range { cloud, limits: [own[0].max(held[0]), own[1].max(held[1])] })
            };
            let range = Cloud::of(train, model.basis()).and_then(range).ok();
            model.range = range.filter(|range| range.limits.iter().all(|limit| limit.is_finite()));
        }
        let full = self.route.is_full.then(|| self.all.full_variance()).transpose()?.map(AsRef::as_ref);
        let has_test_labels = self.all.has_test_rows() && problem.test().has_labels();
        report.held_out = has_test_labels.then(|| model.score(problem.test(), full)).transpose()?;
        warn_if_narrow(&model, report.held_out, by_folds, || model.score(train, full), notices)?;
        (model.k_curve, model.penalty_curve) = (choice.k_curve, choice.penalty_curve);
        Ok((model, report))
    }

    pub fn basis(&self, problem: &GivenProblem, k: usize) -> Result<Mat<f64>> {
        let Configured { projection, stream, .. } = self.route.projection;
        host::basis(problem, projection.as_ref(), k, stream.random(0)).map_err(self.blame)
    }

    pub fn evidence(&self, rows: &Tables, target: usize) -> Result<Evidence> {
        self.settings.evidence(&rows.train(target), rows.is_centred)
    }

    /// Unless the model sees test rows, no fold shows its test inputs to the projection either.
    fn as_seen(&self, fold: &GivenProblem) -> GivenProblem {
        let is_blind = !self.all.has_test_rows() && host::reads(self.route.projection.declaration, Read::TestInputs);
        fold.with_test_rows(if is_blind { fold.train() } else { fold.test() }.clone())
    }

    pub fn scored_folds(&self) -> Result<Vec<usize>> {
        if self.asked.size == Size::Best { self.folds.telling(f64::INFINITY) } else { Ok(self.folds.all()) }
    }

    /// Fits the chosen model to folds. It gives their pooled scores if it `scores`, and some held-out rows' distances.
    fn hold_out(&self, target: usize, choice: &Choice, scores: bool) -> Result<(Option<HeldOut>, Sample)> {
        let sampled = self.folds.telling(if scores || self.route.is_quick { AMPLE_ROWS } else { FEWEST_ROWS })?;
        let each = self.folds.each(if scores { self.scored_folds()? } else { sampled.clone() }, |fold, rows| {
            let sds =
                if scores && self.asked.size != Size::Best { self.evidence(rows, target)?.sds } else { choice.sds };
            let problem = rows.problem(target, sds, self.settings.mean);
            let basis = self.basis(&self.as_seen(&problem), choice.k.min(problem.train().width()))?;
            let sample = |cloud: Cloud| cloud.sample(problem.test(), basis.as_ref());
            let sample = sampled.contains(&fold).then(|| Cloud::of(problem.train(), basis.as_ref()).and_then(sample));
            let score = || {
                let full = self.route.is_full.then(|| rows.full_variance()).transpose()?;
                Target::new(&problem, basis)?.score(problem.test(), full.map(AsRef::as_ref))
            };
            Ok((scores.then(score).transpose()?, sample.and_then(Result::ok).unwrap_or_default()))
        })?;
        let (parts, samples): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        Ok((parts.into_iter().collect::<Option<Vec<_>>>().map(|parts| HeldOut::pooled(&parts)), samples.concat()))
    }

    /// The sds by the evidence, and k as it is given or by the one-standard-error rule.
    fn choose(&self, target: usize, notices: &mut Notices) -> Result<Choice> {
        let evidence = self.folds.activity.during(activity::EVIDENCE, || self.evidence(&self.all, target))?;
        evidence_warnings(&evidence).into_iter().for_each(|warning| notices.warn(warning));
        let (k_curve, penalty_curve, fitting_sd, report) = Default::default();
        let mut choice = Choice { sds: evidence.sds, k: self.ks[0], k_curve, penalty_curve, fitting_sd, report };
        if self.asked.size == Size::Given {
            return Ok(choice);
        }
        let curve = self.cross_validate(target)?;
        let by_errors = simplest_within_one_error(&curve);
        // The training rows say nothing of how much variance a model needs at shifted rows.
        let by_reference = match host::reads(self.route.projection.declaration, Read::ReferenceInputs) {
            true => self.faithful_at_reference(&self.all.problem(target, evidence.sds, self.settings.mean), notices)?,
            false => 0,
        };
        let chosen = by_errors.max(by_reference);
        let row =
            |(&k, scores): (&usize, &HeldOut)| [k as f64, scores.rmse, 0.5 * scores.rmse * scores.relative_error()];
        (choice.k, choice.k_curve) =
            (self.ks[chosen], Some(Curve::new(["k", "rmse", "rmse_se"], self.ks.iter().zip(&curve).map(row))));
        choice.fitting_sd = (!self.route.is_full).then_some(curve[chosen].fitting_sd);
        choice.report.cross_validated = Some((self.folds.count, curve[chosen]));
        choice.report.largest_tried = self.ks.last().copied().filter(|_| chosen == by_errors);
        Ok(choice)
    }

    /// The held-out scores at each k, pooled over the folds.
    fn cross_validate(&self, target: usize) -> Result<Vec<HeldOut>> {
        let each = self.folds.each(self.folds.all(), |_, rows| {
            let problem = rows.problem(target, self.evidence(rows, target)?.sds, self.settings.mean);
            let ks = crate::trial::within(&self.ks, problem.train().width());
            self.curve(&self.as_seen(&problem), &ks, |scorer, basis, view| {
                scorer.held_out(&problem, basis.as_ref(), host::images(view))
            })
        })?;
        let at = |k: usize| HeldOut::pooled(&Vec::from_iter(each.iter().map(|fold| fold[k.min(fold.len() - 1)])));
        Ok((0..self.ks.len()).map(at).collect())
    }

    /// The index of the first k whose `kl_pointwise` on the reference rows is within the tolerance, or else the last.
    fn faithful_at_reference(&self, problem: &GivenProblem, notices: &mut Notices) -> Result<usize> {
        let (ks, at_reference) = (&self.ks, problem.with_test_rows(problem.inputs(Side::Reference)?.clone()));
        let curve = self.folds.activity.during("choosing k on the reference rows", || {
            self.curve(problem, ks, |scorer, basis, view| {
                scorer.score_among(&at_reference, basis.as_ref(), Some(host::images(view)))
            })
        })?;
        let Some(first) = curve.iter().position(|scores| scores.kl_pointwise <= USUAL_TOLERANCE) else {
            let (last, kl) = (ks.len() - 1, curve[ks.len() - 1].kl_pointwise);
            notices.warn(text!(
                "even k = {} has a kl_pointwise of {kl:.2e} on the reference rows, so the intervals may be too narrow \
                 there; give a larger {}",
                ks[last],
                key("k")
            ));
            return Ok(last);
        };
        notices.note(format!("on the reference rows, kl_pointwise is within {USUAL_TOLERANCE} from k = {}", ks[first]));
        Ok(first)
    }

    /// What `score` gives at each of the ascending `ks`, for bases that are built on what is `seen`.
    fn curve<T>(
        &self,
        seen: &GivenProblem,
        ks: &[usize],
        score: impl Fn(Scorer<'_>, Mat<f64>, &View<'_>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let Configured { projection, declaration, stream, .. } = self.route.projection;
        let shape = host::shape_of(seen, ks[ks.len() - 1]);
        host::guard(|| projection.check(&shape)).and_then(|checked| Ok(checked?)).map_err(self.blame)?;

        let (view, mut scores) = (host::view(seen, shape, *declaration), Vec::new());
        for ks in ks.chunks(if host::is_nested(*declaration) { ks.len() } else { 1 }) {
            let basis =
                host::draw(projection.as_ref(), &view, ks[ks.len() - 1], stream.random(0)).map_err(self.blame)?;
            let scorer = Scorer { ks, wanted: Wanted { rows: true, ..Wanted::default() }, at: Side::Test };
            scores.extend(score(scorer, basis, &view)?);
        }
        Ok(scores)
    }
}

/// The index of the first of the `scores` whose mean squared error is within one standard error of the lowest.
fn simplest_within_one_error(scores: &[HeldOut]) -> usize {
    let Some(best) = scores.iter().min_by(|a, b| a.rmse.total_cmp(&b.rmse)) else { return 0 };
    let most = best.rmse * (1.0 + best.relative_error()).sqrt();
    scores.iter().position(|scores| scores.rmse <= most).unwrap_or(0)
}

fn warn_if_narrow(
    model: &Target,
    held_out: Option<HeldOut>,
    by_folds: Option<HeldOut>,
    on_training_rows: impl FnOnce() -> Result<HeldOut>,
    notices: &mut Notices,
) -> Result<()> {
    let is_narrow = |scores: &HeldOut| is_too_narrow(scores.coverage, scores.count);
    let too_narrow = |scores: HeldOut, rows: &str| {
        format!(
            "the 95% intervals are too narrow: they cover {:.0}% of the {}",
            100.0 * scores.coverage,
            counted(scores.count, rows)
        )
    };
    if model.calibrated_noise_sd().is_some() {
        if let Some(scores) = held_out.filter(is_narrow) {
            notices.warn(
                too_narrow(scores, "test label")
                    + ". Calibration on the training rows cannot allow for a shift in the test rows",
            );
        }
        return Ok(());
    }
    let (own, called) = match (held_out.filter(is_narrow), by_folds) {
        (Some(scores), _) => (scores, "test label"),
        (None, Some(scores)) => (scores, "cross-validated training label"),
        (None, None) => (on_training_rows()?, "training label"),
    };
    if is_narrow(&own) {
        notices.warn(text!(
            "{}; {} widens them to fit cross-validated errors",
            too_narrow(own, called),
            key("calibrate")
        ));
    }
    Ok(())
}
