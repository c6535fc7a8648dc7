//! A trial of a cross-validation. Each fold is scored as a problem of its own, and the scores are pooled.

use std::sync::atomic::{AtomicBool, Ordering};

use subspan_data::Pool;
use subspan_generators::{Draws, Sizes, files};
use subspan_projection::host::{self};
use subspan_results::Outline;

use super::cache::Caches;
use super::problem::Trial;
use super::values::MetricValues;
use super::{BlockRun, Graph};
use crate::blocks::Fitted;
use crate::plan::Point;
use crate::{Error, Result, projection_error};

/// The ascending `ks`, ending at d. A fold that lacks some level has fewer features, and d then stands for any larger k.
pub(crate) fn within(ks: &[usize], d: usize) -> Vec<usize> {
    let mut capped: Vec<usize> = ks.iter().map(|&k| k.min(d)).collect();
    capped.dedup();
    capped
}

impl BlockRun<'_> {
    /// Fills the trial's sheet, unless `stop` is set first.
    pub(super) fn score_folds(
        &self,
        trial: &Trial<'_>,
        (pool, count): (&Pool, usize),
        sheet: &mut [MetricValues],
        fit: &mut Fitted,
        stop: &AtomicBool,
    ) -> Result<()> {
        let folds = files::draw_folds(pool, count, &Draws::new(trial.seed, trial.number))?;
        let (outline, mut fitted) = (Outline { trials: 1, ..self.plan.outline().clone() }, Fitted::default());
        let held = folds.held_weights();
        let all_held: f64 = held.iter().sum();
        sheet.fill(MetricValues::default());
        for fold in (0..count).take_while(|_| !stop.load(Ordering::Relaxed)) {
            let in_fold = |error: Error| error.preceded_by(format!("fold {} of {count}: ", fold + 1));
            let supplier = files::fold(&folds, fold).map_err(in_fold)?;
            let (sizes, Point { model, projections, .. }) = (supplier.sizes(), trial.point);
            let point = Point {
                supplier,
                model: *model,
                projections: projections.clone(),
                others: Vec::new(),
                ks: within(trial.ks, sizes.d),
            };
            let fold_sheet = self.score_fold(trial, &point, &outline, &mut fitted).map_err(in_fold)?;
            for (cells, fold_sheet) in sheet.chunks_mut(trial.ks.len()).zip(fold_sheet.chunks(point.ks.len())) {
                for (k, cell) in cells.iter_mut().enumerate() {
                    cell.add_fold(&fold_sheet[k.min(fold_sheet.len() - 1)], held[fold] / all_held);
                }
            }
        }
        self.mark_wins(sheet, trial.ks.len());
        fit.join(&fitted.as_one_trial());
        Ok(())
    }

    fn score_fold(
        &self,
        trial: &Trial<'_>,
        point: &Point,
        outline: &Outline,
        fit: &mut Fitted,
    ) -> Result<Vec<MetricValues>> {
        for (configured, info) in point.projections.iter().zip(&outline.projections) {
            let Sizes { n, m, d } = point.supplier.sizes();
            let Some(last) = point.ks_of(info).last() else { continue };
            let shape = host::shape(n, m, d, *last);
            configured
                .check(&shape, true, &info.label, &mut Default::default())
                .map_err(|fault| projection_error(&info.label, fault))?;
        }
        let graph = Graph::of(outline, std::slice::from_ref(point), 0);
        let caches = Caches { fixed: &graph.fixed, varying: &graph.interner.cache(true) };
        let fold_trial = Trial { point, nodes: &graph.nodes[0], caches, ks: &point.ks, ..*trial };
        let mut sheet = [vec![MetricValues::default(); (outline.projections.len() + 2) * point.ks.len()]];
        self.score(&[fold_trial], &mut sheet, fit).map_err(|(_, error)| error)?;
        Ok(std::mem::take(&mut sheet[0]))
    }
}
