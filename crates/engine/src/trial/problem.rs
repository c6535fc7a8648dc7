//! The problem of one trial at one sweep point, made lazily through the caches.

use subspan_core::{Dataset, Evidence, FullMean, FullPredictive, Mean, Problem, Result, Sds, TestRows};
use subspan_generators::{Draws, Side, Sizes};
use subspan_projection::View;
use subspan_projection::host::{self};

use super::cache::{Caches, Id};
use super::graph::Nodes;
use crate::plan::Point;
use crate::{Plan, activity};

/// With fewer entries, no step of a trial takes long enough to be worth naming.
const SLOW_ENTRIES: usize = 1 << 18;

#[derive(Clone, Copy)]
pub(crate) struct Trial<'a> {
    pub plan: &'a Plan,
    pub point: &'a Point,
    pub nodes: &'a Nodes,
    pub caches: Caches<'a>,
    pub ks: &'a [usize],
    pub seed: u64,
    pub number: u64,
}

impl<'a> Trial<'a> {
    /// The trial whose draws a quantity takes. A fixed one takes the first's, whichever trial asks for it.
    pub fn drawn_in(&self, id: Id) -> u64 {
        if id.varies { self.number } else { 0 }
    }

    pub fn during<T>(&self, step: impl FnOnce() -> String, work: impl FnOnce() -> T) -> T {
        let Sizes { n, m, d } = self.point.supplier.sizes();
        if (n + m) * d < SLOW_ENTRIES { work() } else { self.plan.activity.during(&step(), work) }
    }

    fn rows_of(&self, side: Side) -> Result<&'a Dataset> {
        let node = &self.nodes.inputs[side];
        let draws = Draws::new(self.seed, self.drawn_in(node.id));
        self.caches.get(node, || Ok(self.point.supplier.inputs(side, &draws)?.holding_at_most(self.plan.memory_limit)))
    }

    pub fn labelled_rows(&self, side: Side) -> Result<&'a Dataset> {
        let node = &self.nodes.labelled[side];
        let draws = Draws::new(self.seed, self.drawn_in(node.id));
        self.caches.get(node, || self.point.supplier.labelled(side, self.rows_of(side)?, &draws))
    }

    pub fn evidence(&self) -> Result<&'a Evidence> {
        self.caches.get(&self.nodes.evidence, || {
            let model = self.point.model;
            let train = if model.is_fitted() { self.labelled_rows(Side::Train)? } else { self.rows_of(Side::Train)? };
            self.during(
                || activity::EVIDENCE.into(),
                || model.evidence(train, self.point.supplier.label_mean().is_some()),
            )
        })
    }

    /// What one of the point's projections sees.
    pub fn view(&self, projection: usize) -> View<'_> {
        let Sizes { n, m, d } = self.point.supplier.sizes();
        let last = self.nodes.curves[projection].last().map_or(0, |curve| curve.ks.end - 1);
        host::view(self, host::shape(n, m, d, self.ks[last]), self.point.projections[projection].declaration)
    }
}

impl Problem for Trial<'_> {
    fn inputs(&self, side: Side) -> Result<&Dataset> {
        self.rows_of(side)
    }

    fn labelled(&self) -> Result<&Dataset> {
        self.labelled_rows(Side::Train)
    }

    fn sds(&self) -> Result<Sds> {
        Ok(self.evidence()?.sds)
    }

    fn mean(&self) -> Mean {
        self.point.model.mean
    }

    fn label_mean(&self) -> f64 {
        self.point.supplier.label_mean().unwrap_or(0.0)
    }

    fn predictive(&self, side: Side) -> Result<&FullPredictive> {
        self.caches.get(&self.nodes.predictive[side], || {
            let (train, rows, sds) = (self.rows_of(Side::Train)?, self.rows_of(side)?, self.sds()?);
            self.during(|| activity::FACTORISING.into(), || FullPredictive::new(train, rows, sds))
        })
    }

    fn full_mean(&self, side: Side) -> Result<&FullMean> {
        self.caches.get(&self.nodes.mean[side], || self.predictive(side)?.mean(self.labelled()?))
    }

    fn test_rows(&self) -> Result<&TestRows> {
        self.caches.get(&self.nodes.rows, || {
            let (posterior, test) = (self.predictive(Side::Test)?.posterior(), self.labelled_rows(Side::Test)?);
            let variances = self.caches.get(&self.nodes.variances, || posterior.variances(test))?;
            TestRows::new(posterior, variances, self.labelled()?, test)
        })
    }
}
