//! Cross-validates the one projection of a model, to choose its k and to calibrate its intervals.

use subspan_core::{Dataset, Evidence, GivenProblem, HeldOut, Problem, Scorer, Scores, Side, Wanted, map_in_parallel};
use subspan_data::{Folds, Prepared, Rows};
use subspan_message::{Notices, key, text};
use subspan_projection::host::{self, Fault};

use super::{Configured, PointModel};
use crate::{Activity, Result, USUAL_TOLERANCE};

/// How one model is fitted, to all the training rows or to some.
pub(super) struct Fitter<'a> {
    pub projection: &'a Configured,
    pub settings: PointModel,
    pub most_bytes: f64,
    pub activity: &'a Activity,
    /// Words a fault of the projection.
    pub blame: &'a (dyn Fn(Fault) -> crate::Error + Sync),
}

impl Fitter<'_> {
    /// The training rows stand in for test rows that are not given.
    pub fn problem(&self, rows: &Prepared) -> Result<(GivenProblem, Evidence)> {
        let train = rows.train.dataset()?.holding_at_most(self.most_bytes);
        let test = rows.test.as_ref().map_or_else(|| Ok(train.clone()), Rows::dataset)?;
        let reference: Option<Dataset> = rows.reference.as_ref().map(Rows::dataset).transpose()?;
        let evidence = self.settings.evidence(&train, rows.preparation.is_centred())?;
        Ok((GivenProblem::new(train, test, evidence.sds, self.settings.mean).with_reference(reference), evidence))
    }

    /// The held-out scores at each of the ascending `ks`, pooled over the folds.
    ///
    /// Unless the model `sees_test_rows`, no fold shows its test inputs to the projection either.
    pub fn cross_validate(
        &self,
        folds: &Folds<'_>,
        ks: &[usize],
        sees_test_rows: bool,
        in_parallel: bool,
    ) -> Result<Vec<HeldOut>> {
        let score = |fold: usize| {
            self.activity.check()?;
            let scores = folds.hold_out(fold).and_then(|rows| self.score(&rows, ks, sees_test_rows));
            scores.map_err(|error| error.preceded_by(format!("fold {} of {}: ", fold + 1, folds.count())))
        };
        let all = Vec::from_iter(0..folds.count());
        let each = if in_parallel { map_in_parallel(all, score) } else { all.into_iter().map(score).collect() }?;
        Ok((0..ks.len()).map(|k| HeldOut::pooled(&Vec::from_iter(each.iter().map(|fold| fold[k])))).collect())
    }

    /// The index of the first of `ks` whose `kl_pointwise` on the reference rows is within the tolerance, or else the last.
    pub fn faithful_at_reference(&self, problem: &GivenProblem, ks: &[usize], notices: &mut Notices) -> Result<usize> {
        let at_reference = problem.with_test_rows(problem.inputs(Side::Reference)?.clone());
        let curve =
            self.activity.during("choosing k on the reference rows", || self.curve(problem, &at_reference, ks))?;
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

    fn score(&self, rows: &Prepared, ks: &[usize], sees_test_rows: bool) -> Result<Vec<HeldOut>> {
        let (problem, _) = self.problem(rows)?;
        let blind = (!sees_test_rows && host::reads(self.projection.declaration, host::Read::TestInputs))
            .then(|| problem.with_test_rows(problem.train().clone()));
        let own_ks = crate::trial::within(ks, problem.train().width());
        let curve = self.curve(blind.as_ref().unwrap_or(&problem), &problem, &own_ks)?;
        Ok((0..ks.len()).filter_map(|k| curve[k.min(curve.len() - 1)].held_out).collect())
    }

    /// The scores by rows on `problem`, of bases that are built on what is `seen`.
    fn curve(&self, seen: &GivenProblem, problem: &GivenProblem, ks: &[usize]) -> Result<Vec<Scores>> {
        let Configured { projection, declaration, stream, .. } = self.projection;
        let shape = host::shape_of(seen, ks[ks.len() - 1]);
        host::guard(|| projection.check(&shape)).and_then(|checked| Ok(checked?)).map_err(self.blame)?;

        let (view, mut scores) = (host::view(seen, shape, *declaration), Vec::new());
        for ks in ks.chunks(if host::is_nested(*declaration) { ks.len() } else { 1 }) {
            let basis =
                host::draw(projection.as_ref(), &view, ks[ks.len() - 1], stream.random(0)).map_err(self.blame)?;
            let scorer = Scorer { ks, wanted: Wanted { rows: true, ..Wanted::default() }, at: Side::Test };
            scores.extend(scorer.score_among(problem, basis.as_ref(), Some(host::images(&view)))?);
        }
        Ok(scores)
    }
}

/// The index of the first of the `scores` whose mean squared error is within one standard error of the lowest.
pub(super) fn simplest_within_one_error(scores: &[HeldOut]) -> usize {
    let Some(best) = scores.iter().min_by(|a, b| a.rmse.total_cmp(&b.rmse)) else { return 0 };
    let most = best.rmse * (1.0 + best.relative_error()).sqrt();
    scores.iter().position(|scores| scores.rmse <= most).unwrap_or(0)
}
