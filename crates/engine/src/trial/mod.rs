//! Runs the trials of one block.

mod bases;
mod cache;
mod closed_forms;
mod folds;
mod graph;
mod problem;
mod values;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use cache::{Cache, Caches};
pub(crate) use folds::within;
pub(crate) use graph::Graph;
use problem::Trial;
use subspan_core::{Problem, Side, Wanted, is_large, numerical_error};
use subspan_generators::{Holding, Sizes};
use subspan_results::{Metric, Subject};
use values::MetricValues;
pub use values::metrics_of;

use crate::blocks::{Fitted, PointTally, Series, TrialBlock};
use crate::faults::in_projection;
use crate::plan::{Task, at_point};
use crate::{Error, ErrorKind, Plan, Result};

/// From this many features, the full predictive is worth a thread beside the first basis.
const OVERLAP_FEATURES: usize = 200;

impl Graph {
    fn trial<'a>(&'a self, plan: &'a Plan, point: usize, number: u64, varying: &'a Cache) -> Trial<'a> {
        let (outline, caches) = (plan.outline(), Caches { fixed: &self.fixed, varying });
        Trial {
            plan,
            point: &plan.points[point],
            nodes: &self.nodes[point - self.points.start],
            caches,
            ks: &plan.points[point].ks,
            seed: outline.seed,
            number,
        }
    }
}

/// Refuses what only the data can show to be unusable: a broken assumption, or nothing for the evidence to fit.
pub(crate) fn probe(plan: &Plan) -> Result<()> {
    let outline = plan.outline();
    let has_forms = outline.metrics.iter().any(|metric| metric.is_paper());
    for (index, point) in plan.points.iter().enumerate() {
        let is_fitted_to_files = point.model.is_fitted() && point.supplier.holding() != Holding::Memory;
        if !has_forms && !is_fitted_to_files {
            continue;
        }
        let graph = Graph::new(plan, index..index + 1);
        let cache = graph.interner.cache(true);
        let (trial, place) = (graph.trial(plan, index, 0, &cache), at_point(outline, index));
        if is_fitted_to_files {
            trial.labelled().and_then(subspan_core::check_variation).map_err(|error| error.followed_by(&place))?;
        }
        closed_forms::evaluate(&trial, &outline.metrics, &mut vec![MetricValues::default(); outline.k_count()])
            .map_err(|(metric, error)| Error::setting("metrics", format!("{metric} does not apply{place}: {error}")))?;
    }
    Ok(())
}

/// Half for a tie, which is a difference within rounding error.
fn share_won(kl: f64, baseline: f64) -> f64 {
    const TIE: f64 = 1e-11;
    if (kl - baseline).abs() <= TIE * baseline.max(1.0) { 0.5 } else { f64::from(kl < baseline) }
}

/// One block in progress.
pub(crate) struct BlockRun<'a> {
    plan: &'a Plan,
    graph: &'a Graph,
    series: Vec<Series>,
    baseline: Option<usize>,
}

impl<'a> BlockRun<'a> {
    pub fn new(plan: &'a Plan, graph: &'a Graph) -> Self {
        let outline = plan.outline();
        let baseline = outline.projections.iter().position(|info| Some(&info.label) == outline.baseline.as_ref());
        BlockRun { plan, graph, series: Series::all(outline).collect(), baseline }
    }

    /// Runs one block, or gives `None` if `stop` is set first. With `has_spare_thread`, large factorisations overlap.
    pub fn run(
        &self,
        index: u64,
        task: &Task,
        has_spare_thread: bool,
        stop: &AtomicBool,
    ) -> Result<Option<TrialBlock>> {
        let cache = self.graph.interner.cache(true);
        let first = self.graph.trial(self.plan, self.graph.points.start, task.trials.start, &cache);
        // By QR, a wide problem's factorisations are each as large as its data, so they take turns.
        let sizes = first.point.supplier.sizes();
        let is_slow = (OVERLAP_FEATURES..=sizes.n).contains(&sizes.d) || is_large(sizes.n, sizes.d);
        let overlaps = is_slow && first.point.supplier.folds().is_none() && !first.nodes.predictive.test.id.varies;
        std::thread::scope(|scope| {
            if has_spare_thread && overlaps && self.graph.wanted.scores.divergence {
                // The predictive, or its error, stays in the cache for the trial that asks for it.
                scope.spawn(subspan_message::interrupt::inheriting(|| first.predictive(Side::Test).is_ok()));
            }
            self.run_trials(index, task, stop)
        })
    }

    fn run_trials(&self, index: u64, task: &Task, stop: &AtomicBool) -> Result<Option<TrialBlock>> {
        let (started, graph, outline) = (Instant::now(), self.graph, self.plan.outline());
        let mut caches: Vec<Cache> = (0..graph.batch_size()).map(|_| graph.interner.cache(true)).collect();
        let mut tallies: Vec<PointTally> =
            graph.points.clone().map(|_| PointTally::new(self.series.len(), outline.keeps_trials)).collect();
        // A sheet has a run of scores over k for each projection, then for the closed forms, then for the full model and
        // for each other method, which use only their first.
        let mut sheets = vec![vec![MetricValues::default(); (outline.methods() + 2) * outline.k_count()]; caches.len()];
        let cells: Vec<(usize, Metric)> =
            self.series.iter().map(|series| (self.sheet_index(series), series.metric)).collect();
        for first in task.trials.clone().step_by(caches.len()) {
            for (point, tally) in graph.points.clone().zip(&mut tallies).filter(|(_, tally)| tally.failure.is_none()) {
                let fit = &mut tally.fit;
                let trials: Vec<Trial<'_>> = (first..task.trials.end)
                    .zip(&caches)
                    .map(|(number, cache)| graph.trial(self.plan, point, number, cache))
                    .collect();
                let scored = match trials[0].point.supplier.folds() {
                    Some(folds) => trials.iter().zip(&mut sheets).enumerate().try_for_each(|(lane, (trial, sheet))| {
                        self.score_folds(trial, folds, sheet, fit, stop).map_err(|error| (lane, error))
                    }),
                    None => self.score(&trials, &mut sheets[..trials.len()], fit),
                };
                if stop.load(Ordering::Relaxed) {
                    return Ok(None);
                }
                for sheet in sheets[..trials.len()].iter().filter(|_| scored.is_ok()) {
                    tally.add(cells.iter().map(|&(index, metric)| sheet[index][metric]));
                }
                let overflow = (!tally.is_finite()).then(|| (0, numerical_error("the mean or the spread of a score")));
                let Some((lane, error)) = scored.err().or(overflow) else { continue };
                let number = trials[lane.min(trials.len() - 1)].number + 1;
                let error = error.preceded_by(format!("trial {number}{}: ", at_point(outline, point)));
                // Another point would fare no better against a full disk, and a lone point has no others to finish.
                if matches!(error.kind(), ErrorKind::System | ErrorKind::Interrupted) || self.plan.points.len() == 1 {
                    return Err(error);
                }
                tally.failure = Some(error);
            }
            caches.iter_mut().for_each(Cache::clear);
        }
        let random = if outline.trials == 1 { self.random_cells() } else { Vec::new() };
        Ok(Some(TrialBlock::new(index, graph.points.start, task, tallies, random, started.elapsed())))
    }

    fn sheet_index(&self, series: &Series) -> usize {
        let outline = self.plan.outline();
        let run = match series.owner {
            Subject::Projection(projection) => projection,
            Subject::Paper => outline.projections.len(),
            Subject::Full | Subject::Floor => outline.projections.len() + 1,
            Subject::Other(other) => outline.projections.len() + 2 + other,
        };
        run * outline.k_count() + series.k
    }

    /// Fills a sheet for each trial. An error comes with the index of its trial.
    fn score(
        &self,
        trials: &[Trial<'_>],
        sheets: &mut [Vec<MetricValues>],
        fit: &mut Fitted,
    ) -> std::result::Result<(), (usize, Error)> {
        let (outline, wanted, count) = (self.plan.outline(), self.graph.wanted, trials[0].ks.len());
        // The other methods are scored first, since their predictives may be refused.
        for (lane, (trial, sheet)) in trials.iter().zip(&mut *sheets).enumerate() {
            for (other, run) in sheet.chunks_mut(count).skip(outline.projections.len() + 2).enumerate() {
                run[0] = trial.score_other(other, wanted.scores).map_err(|error| (lane, error))?;
            }
        }
        let (Sizes { n, d, .. }, mut order) =
            (trials[0].point.supplier.sizes(), Vec::from_iter(0..outline.projections.len()));
        // Every other trial goes backwards, and so takes up shared work that the others would only wait for.
        if is_large(n, d) && trials[0].number % 2 == 1 {
            order.reverse();
        }
        for (projection, curves) in
            order.into_iter().map(|projection| (projection, &trials[0].nodes.curves[projection]))
        {
            let blame = |(lane, error)| (lane, in_projection(&outline.projections[projection].label, error));
            let run = projection * count..(projection + 1) * count;
            // The smallest k is the first to suit a batch, and the largest the last.
            let Some(largest) = curves.last() else { continue };
            let divergence = wanted.scores.divergence && !largest.is_batched;
            if (Wanted { divergence, ..wanted.scores }) != Wanted::default() {
                for (lane, (trial, sheet)) in trials.iter().zip(&mut *sheets).enumerate() {
                    sheet[run.clone()]
                        .copy_from_slice(trial.score(projection, wanted.scores).map_err(|error| blame((lane, error)))?);
                }
            }
            bases::score_batch(trials, projection, sheets, run.start).map_err(blame)?;
        }
        for (lane, (trial, sheet)) in trials.iter().zip(sheets).enumerate() {
            self.complete(trial, sheet, fit).map_err(|error| (lane, error))?;
        }
        Ok(())
    }

    /// Adds the scores that need no basis, and those that are differences of others.
    fn complete(&self, trial: &Trial<'_>, sheet: &mut [MetricValues], fit: &mut Fitted) -> Result<()> {
        let (outline, wanted, count) = (self.plan.outline(), self.graph.wanted, trial.ks.len());
        let (projections, rest) = sheet.split_at_mut(outline.projections.len() * count);
        let full = if wanted.floor { Some(trial.predictive(Side::Test)?) } else { None };
        for (index, &k) in trial.ks.iter().enumerate() {
            let baseline = self.baseline.map_or(0.0, |baseline| projections[baseline * count + index][Metric::Kl]);
            for scores in projections[index..].iter_mut().step_by(count) {
                scores[Metric::KlGain] = baseline - scores[Metric::Kl];
                scores[Metric::KlFloor] = full.map_or(0.0, |full| full.floor(k));
            }
        }
        self.mark_wins(projections, count);
        if wanted.closed_forms {
            closed_forms::evaluate(trial, &outline.metrics, &mut rest[..count])
                .map_err(|(metric, error)| Error::data(format!("{metric} does not apply: {error}")))?;
        }
        if wanted.scores.rows {
            rest[count] = MetricValues::of(trial.test_rows()?.full_scores()?);
        }
        if wanted.floor || (Wanted { overlap: false, ..wanted.scores }) != Wanted::default() {
            fit.add_gram_error(trial.predictive(Side::Test)?.posterior().gram_error());
        }
        if trial.point.model.is_fitted() {
            fit.add(trial.evidence()?, !trial.nodes.evidence.id.varies);
        }
        Ok(())
    }

    /// Sets `kl_win` from `kl`, in a sheet with runs of `count` sizes.
    fn mark_wins(&self, sheet: &mut [MetricValues], count: usize) {
        let Some(baseline) = self.baseline else { return };
        for cell in 0..self.plan.outline().projections.len() * count {
            let rival = sheet[baseline * count + cell % count][Metric::Kl];
            sheet[cell][Metric::KlWin] = share_won(sheet[cell][Metric::Kl], rival);
        }
    }

    /// For each cell of the block, whether another trial could give another value.
    fn random_cells(&self) -> Vec<bool> {
        let at = |(point, nodes): (usize, &'a graph::Nodes)| {
            let keeps_full_mean = self.plan.points[point].model.mean == subspan_core::Mean::Full;
            self.series.iter().map(move |series| {
                let of = |projection: usize| {
                    let curve = nodes.curves[projection].iter().find(|curve| curve.ks.contains(&series.k));
                    nodes.varies(series.metric, curve, keeps_full_mean)
                };
                match (series.owner, self.baseline.filter(|_| series.metric.is_paired())) {
                    (Subject::Projection(index), Some(baseline)) => index != baseline && (of(index) || of(baseline)),
                    (Subject::Projection(index), None) => of(index),
                    _ => nodes.varies(series.metric, None, keeps_full_mean),
                }
            })
        };
        self.graph.points.clone().zip(&self.graph.nodes).flat_map(at).collect()
    }
}
