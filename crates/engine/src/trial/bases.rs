//! Draws a projection's bases and hands them to the scorer, with the cells in which shared steps are kept.

use std::cell::{Cell, OnceCell};

use subspan_core::{BatchSteps, Problem, Scorer, Side, Steps, Wanted};
use subspan_projection::host;
use subspan_projection::{Basis, View};

use super::graph::Curve;
use super::problem::Trial;
use super::values::MetricValues;
use crate::faults::{in_method, plugin_error};
use crate::{Error, Result};

impl<'a> Trial<'a> {
    fn draw(&self, projection: usize, curve: &Curve, view: &View<'_>) -> Result<Basis> {
        let configured = &self.point.projections[projection];
        let random = configured.stream.random(self.drawn_in(curve.basis.id));
        host::draw(configured.projection.as_ref(), view, self.ks[curve.ks.end - 1], random).map_err(plugin_error)
    }

    fn scorer(&self, curve: &Curve, wanted: Wanted) -> Scorer<'a> {
        Scorer { ks: &self.ks[curve.ks.clone()], wanted, at: Side::Test }
    }

    /// A projection's wanted scores at every k, but for those that a batch gives.
    pub fn score(&self, projection: usize, wanted: Wanted) -> Result<&'a Vec<MetricValues>> {
        let caches = self.caches;
        let step = || format!("building and scoring {}", self.plan.outline().projections[projection].label);
        caches.get(&self.nodes.scores[projection], || {
            self.during(step, || {
                let (view, curves) = (self.view(projection), &self.nodes.curves[projection]);
                let (images, mut values) =
                    ((curves.len() > 1).then(|| host::images(&view)), vec![MetricValues::default(); self.ks.len()]);
                let mut order = Vec::from_iter(curves);
                // On large rows the longest basis comes first, since the others may be the start of it.
                if self.inputs(Side::Train)?.is_large() {
                    order.reverse();
                }
                for curve in order {
                    let scorer =
                        self.scorer(curve, Wanted { divergence: wanted.divergence && !curve.is_batched, ..wanted });
                    let draw = || self.draw(projection, curve, &view);
                    let scores = if let Some(basis) = self.point.projections[projection].projection.unformed() {
                        if wanted.overlap {
                            return Err(Error::setting(
                                "metrics",
                                "its basis is never formed, so it has no pca_overlap",
                            ));
                        }
                        let images = basis.images(self.ks[curve.ks.end - 1]);
                        let [train, test] = images.map_err(|error| plugin_error(error.into()))?;
                        scorer.score_images(self, train.as_ref(), test)?
                    } else if curve.is_reused {
                        let (posterior, predictive) = (caches.cell(&curve.posterior), caches.cell(&curve.predictive));
                        let steps = Steps { posterior, predictive, overlap: caches.cell(&curve.overlap) };
                        scorer.score_with(self, caches.get(&curve.basis, draw)?.as_ref(), steps)?
                    } else {
                        scorer.score_among(self, draw()?.as_ref(), images)?
                    };
                    values[curve.ks.clone()]
                        .iter_mut()
                        .zip(&scores)
                        .for_each(|(values, scores)| *values = MetricValues::of(scores));
                }
                Ok(values)
            })
        })
    }

    /// The wanted scores of another method.
    pub fn score_other(&self, other: usize, wanted: Wanted) -> Result<MetricValues> {
        let label = &self.plan.outline().others[other].label;
        let score = || Scorer::score_any(self, self.point.others[other].as_ref(), wanted);
        let values = || Ok(MetricValues::of(&self.during(|| format!("scoring {label:?}"), score)?));
        self.caches
            .get(&self.nodes.others[other], values)
            .copied()
            .map_err(|error| in_method(format!("against[{label:?}]: "), error))
    }
}

/// Writes the divergence of a projection's batched curves into each trial's sheet, from `run_start` on.
///
/// The first trial's cache holds the batch's steps. An error comes with the index of its trial.
pub(crate) fn score_batch(
    trials: &[Trial<'_>],
    projection: usize,
    sheets: &mut [Vec<MetricValues>],
    run_start: usize,
) -> Result<(), (usize, Error)> {
    let (first, views, at_fault) = (&trials[0], OnceCell::new(), Cell::new(0));
    let (caches, nodes) = (first.caches, first.nodes);
    for curve in nodes.curves[projection].iter().filter(|curve| curve.is_batched) {
        let basis = |index: usize| {
            let views: &Vec<View<'_>> =
                views.get_or_init(|| trials.iter().map(|trial| trial.view(projection)).collect());
            let basis = trials[index].caches.get(&curve.basis, || trials[index].draw(projection, curve, &views[index]));
            at_fault.set(if basis.is_err() { index } else { 0 });
            basis.map(Basis::as_ref)
        };
        let steps = BatchSteps {
            design: caches.cell(&nodes.batch_design),
            labels: caches.cell(&nodes.batch_labels),
            full_means: caches.cell(&nodes.batch_full_means),
            posteriors: caches.cell(&curve.batch_posteriors),
            predictives: caches.cell(&curve.batch_predictives),
            means: caches.cell(&curve.batch_means),
        };
        let start = run_start + curve.ks.start;
        let scorer = first.scorer(curve, Wanted { divergence: true, ..Wanted::default() });
        scorer
            .score_batch(trials, basis, steps, |trial, k, scores| sheets[trial][start + k].set_divergence(&scores))
            .map_err(|error| (at_fault.get(), error))?;
    }
    Ok(())
}
