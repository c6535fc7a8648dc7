//! The rule of `k = "auto"`: the smallest k within one standard error of the lowest cross-validated error.

use faer::Mat;
use subspan_core::{GivenProblem, HeldOut, Problem, Scorer, Sds, Side, Wanted};
use subspan_message::{Notices, key, text};
use subspan_projection::View;
use subspan_projection::host::{self, Read};

use super::fitter::{Choice, Fitter};
use super::{ErrorSource, Variance};
use crate::model::{Calibration, Curve};
use crate::plan::Configured;
use crate::{Result, USUAL_TOLERANCE};

impl Fitter<'_> {
    pub fn choose_by_errors(&self, target: usize, sds: Sds, notices: &mut Notices) -> Result<Choice> {
        let (curve, folds) = self.cross_validate(target)?;
        let by_errors = simplest_within_one_error(&curve);
        // The training rows say nothing of how much variance a model needs at shifted rows.
        let by_reference = match host::reads(self.request.projection.declaration, Read::ReferenceInputs) {
            true => self.faithful_at_reference(&self.problem(&self.all, target, sds), notices)?,
            false => 0,
        };
        let chosen = by_errors.max(by_reference);
        let row =
            |(&k, scores): (&usize, &HeldOut)| [k as f64, scores.rmse, 0.5 * scores.rmse * scores.relative_error()];
        let mut choice = Choice::new(sds, self.ks[chosen]);
        choice.k_curve = Some(Curve::new(["k", "rmse", "rmse_se"], self.ks.iter().zip(&curve).map(row)));
        choice.calibration = (self.mode.variance == Variance::Subspace).then(|| Calibration {
            noise_sd: curve[chosen].fitting_sd,
            degrees_of_freedom: curve[chosen].effective_count / self.folds.pool.rows_together(),
        });
        choice.report.validated = Some((ErrorSource::Folds(folds), curve[chosen]));
        choice.report.largest_tried = self.ks.last().copied().filter(|_| chosen == by_errors);
        Ok(choice)
    }

    /// The held-out scores at each k, pooled over the folds, and the number of those.
    fn cross_validate(&self, target: usize) -> Result<(Vec<HeldOut>, usize)> {
        let each = self.folds.each(self.folds.all(), |_, rows| {
            let problem = self.problem(rows, target, self.evidence(rows, target)?.sds);
            let ks = crate::trial::within(&self.ks, problem.train().width());
            self.curve(&self.as_seen(&problem), &ks, |scorer, basis, view| {
                scorer.held_out(&problem, basis.as_ref(), host::images(view))
            })
        })?;
        let at = |k: usize| HeldOut::pooled(&Vec::from_iter(each.iter().map(|fold| fold[k.min(fold.len() - 1)])));
        Ok(((0..self.ks.len()).map(at).collect(), each.len()))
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
        let Configured { projection, declaration, stream, .. } = self.request.projection;
        let shape = host::shape_of(seen, ks[ks.len() - 1]);
        host::guard(|| projection.check(&shape)).and_then(|checked| Ok(checked?)).map_err(self.request.blame)?;

        let (view, mut scores) = (host::view(seen, shape, *declaration), Vec::new());
        for ks in ks.chunks(if host::is_nested(*declaration) { ks.len() } else { 1 }) {
            let basis = host::draw(projection.as_ref(), &view, ks[ks.len() - 1], stream.random(0))
                .map_err(self.request.blame)?;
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
