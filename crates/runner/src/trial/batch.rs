//! Scores a small basis in several trials at once, one in each SIMD lane.

use std::cell::OnceCell;

use subspan_core::lanes::{self, Design, Lanes};
use subspan_core::linalg::column;
use subspan_projection::host::{Fault, Source};
use subspan_projection::{Inputs, View};
use subspan_results::Metric;

use super::Scores;
use super::dense::Scorer;
use super::graph::Curve;
use super::problem::Trial;

/// A fault, and the lane that it happened in.
type LaneFault = (usize, Fault);

/// Puts one lane's basis for a curve in place.
type SetBasis<'a> = dyn Fn(usize, &Curve, &mut Lanes) -> Result<(), Fault> + 'a;

fn in_first_lane(error: subspan_core::Error) -> LaneFault {
    (0, error.into())
}

/// The trials of a batch at one sweep point. They share a design, and the first one's cache holds what is in lanes.
/// Spare lanes repeat the last trial, so that a fixed value is whole for later batches.
pub(crate) struct Batch<'a> {
    trials: &'a [Trial<'a>],
    design: &'a Design,
    labels: &'a Lanes,
    full_means: Lanes,
}

impl<'a> Batch<'a> {
    pub fn new(trials: &'a [Trial<'a>]) -> Result<Self, LaneFault> {
        let first = &trials[0];
        let design =
            first.caches.get(&first.nodes.lane_design, || Design::new(first.inputs(Inputs::Train)?, first.full()?));
        let design = design.map_err(in_first_lane)?;
        let labels = first.caches.get(&first.nodes.lane_labels, || {
            let sizes = first.point.generator.sizes();
            let mut labels = Lanes::zeros(sizes.n.min(sizes.d), 1);
            for lane in 0..lanes::width() {
                let trial = &trials[lane.min(trials.len() - 1)];
                let coordinates = trial.labelled().and_then(|train| train.label_coordinates());
                labels.set(lane, column(coordinates.map_err(|error| (lane, error.into()))?));
            }
            Ok(labels)
        })?;
        Ok(Batch { trials, design, labels, full_means: design.full_means(labels) })
    }

    /// Writes `kl_mean` and `kl_cov` into each trial's run of `scores`, for those of the `curves` that are in lanes.
    pub fn score(&self, projection: usize, curves: &[Curve], mut scores: Vec<&mut [Scores]>) -> Result<(), LaneFault> {
        let views = OnceCell::new();
        let basis = |lane: usize, curve: &Curve, bases: &mut Lanes| {
            let views: &Vec<View<'_>> =
                views.get_or_init(|| self.trials.iter().map(|trial| trial.view(projection)).collect());
            let own = lane.min(self.trials.len() - 1);
            bases.set(lane, Scorer::new(&self.trials[own], &views[own], projection, curve).basis()?.as_ref());
            Ok(())
        };
        curves.iter().filter(|curve| curve.in_lanes).try_for_each(|curve| self.score_curve(curve, &basis, &mut scores))
    }

    fn score_curve(&self, curve: &Curve, basis: &SetBasis<'_>, scores: &mut [&mut [Scores]]) -> Result<(), LaneFault> {
        let (first, design) = (&self.trials[0], self.design);
        let ks = &first.ks[curve.ks.clone()];
        let posteriors = first.caches.get(&curve.lane_posteriors, || {
            let mut bases = Lanes::zeros(first.point.generator.sizes().d, ks[ks.len() - 1]);
            (0..lanes::width()).try_for_each(|lane| basis(lane, curve, &mut bases).map_err(|fault| (lane, fault)))?;
            Ok(design.posteriors(bases))
        })?;
        let predictives =
            first.caches.get(&curve.lane_predictives, || design.predictives(posteriors, ks).map_err(in_first_lane))?;
        let mut kl_mean = None;
        if !first.keeps_full_mean() {
            let whitened =
                first.caches.get(&curve.lane_means, || Ok(design.whitened_means(posteriors, self.labels)))?;
            kl_mean = Some(design.kl_mean(predictives, &self.full_means, whitened, ks).map_err(in_first_lane)?);
        }
        for (lane, scores) in scores.iter_mut().enumerate() {
            for (index, scores) in scores[curve.ks.clone()].iter_mut().enumerate() {
                scores[Metric::KlCov] = predictives.kl_cov().get(lane, index);
                scores[Metric::KlMean] = kl_mean.as_ref().map_or(0.0, |curve| curve.get(lane, index));
            }
        }
        Ok(())
    }
}
