//! Scores one basis in one trial, at any size.

use subspan_core::{HeldOut, Lazy, ProjectedPosterior, ProjectedPredictive};
use subspan_projection::host::{self, Fault, Source};
use subspan_projection::{Basis, Inputs, View};
use subspan_results::Metric;

use super::Scores;
use super::cache::Node;
use super::graph::{Curve, Wanted};
use super::problem::Trial;

/// A projection's wanted scores at every k, but for those that the lanes give.
pub(crate) fn scores<'a>(trial: &Trial<'a>, projection: usize, wanted: Wanted) -> Result<&'a Vec<Scores>, Fault> {
    trial.caches.get(&trial.nodes.scores[projection], || {
        let (view, mut scores) = (trial.view(projection), Vec::with_capacity(trial.ks.len()));
        for curve in &trial.nodes.curves[projection] {
            let wanted = Wanted { divergence: wanted.divergence && !curve.in_lanes, ..wanted };
            scores.extend(Scorer::new(trial, &view, projection, curve).scores(wanted)?);
        }
        Ok(scores)
    })
}

/// One curve of one projection. Each step is made when first needed, and outlives this only if it will be needed again.
pub(crate) struct Scorer<'a> {
    trial: &'a Trial<'a>,
    view: &'a View<'a>,
    projection: usize,
    curve: &'a Curve,
    basis: Lazy<Basis, Fault>,
    posterior: Lazy<ProjectedPosterior, Fault>,
    predictive: Lazy<ProjectedPredictive, Fault>,
}

impl<'a> Scorer<'a> {
    pub fn new(trial: &'a Trial<'a>, view: &'a View<'a>, projection: usize, curve: &'a Curve) -> Self {
        Scorer {
            trial,
            view,
            projection,
            curve,
            basis: Lazy::default(),
            posterior: Lazy::default(),
            predictive: Lazy::default(),
        }
    }

    fn step<'s, T: Send + Sync + 'static>(
        &'s self,
        node: &Node<T, Fault>,
        own: &'s Lazy<T, Fault>,
        compute: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<&'s T, Fault> {
        if self.curve.is_reused { self.trial.caches.get(node, compute) } else { own.get(compute) }
    }

    fn ks(&self) -> &[usize] {
        &self.trial.ks[self.curve.ks.clone()]
    }

    pub fn basis(&self) -> Result<&Basis, Fault> {
        self.step(&self.curve.basis, &self.basis, || {
            let configured = &self.trial.point.projections[self.projection];
            let random = configured.stream.random(self.trial.drawn_in(self.curve.basis.id));
            host::draw(configured.projection.as_ref(), self.view, self.trial.ks[self.curve.ks.end - 1], random)
        })
    }

    fn posterior(&self) -> Result<&ProjectedPosterior, Fault> {
        self.step(&self.curve.posterior, &self.posterior, || {
            let basis = self.basis()?;
            Ok(ProjectedPosterior::new(self.trial.inputs(Inputs::Train)?, basis.as_ref(), self.trial.sds()?)?)
        })
    }

    fn predictive(&self) -> Result<&ProjectedPredictive, Fault> {
        self.step(&self.curve.predictive, &self.predictive, || {
            let posterior = self.posterior()?;
            Ok(ProjectedPredictive::new(self.trial.full()?, posterior, self.ks())?)
        })
    }

    /// The wanted scores at each of the curve's k.
    fn scores(&self, wanted: Wanted) -> Result<Vec<Scores>, Fault> {
        let (trial, ks) = (self.trial, self.ks());
        let mut scores = vec![Scores::default(); ks.len()];
        let mut set =
            |metric, curve: &[f64]| scores.iter_mut().zip(curve).for_each(|(scores, &value)| scores[metric] = value);
        if wanted.overlap {
            let overlap = || Ok(trial.inputs(Inputs::Train)?.axes()?.overlap(self.basis()?.as_ref(), ks)?);
            set(Metric::PcaOverlap, trial.caches.get(&self.curve.overlap, overlap)?);
        }
        let needs_mean = !trial.keeps_full_mean() && (wanted.divergence || wanted.reverse || wanted.rows);
        let whitened = if needs_mean { Some(self.posterior()?.whitened_mean(trial.labelled()?)?) } else { None };
        if wanted.divergence {
            set(Metric::KlCov, self.predictive()?.kl_cov());
            if let Some(whitened) = &whitened {
                set(Metric::KlMean, &self.predictive()?.kl_mean(trial.full()?, trial.full_mean()?, whitened)?);
            }
        }
        if wanted.reverse {
            let means =
                whitened.as_deref().map(|whitened| trial.full_mean().map(|mean| (mean, whitened))).transpose()?;
            set(Metric::KlReverse, &self.predictive()?.kl_reverse(trial.full()?, means)?);
        }
        if wanted.rows {
            for (scores, rows) in
                scores.iter_mut().zip(trial.test_rows()?.score(self.posterior()?, whitened.as_deref(), ks)?)
            {
                scores[Metric::KlPointwise] = rows.kl_pointwise;
                scores.set_held_out(rows.held_out);
            }
        }
        Ok(scores)
    }
}

impl Scores {
    pub fn set_held_out(&mut self, held_out: Option<HeldOut>) {
        if let Some(HeldOut { rmse, nll, coverage }) = held_out {
            (self[Metric::Rmse], self[Metric::Nll], self[Metric::Coverage]) = (rmse, nll, coverage);
        }
    }
}
