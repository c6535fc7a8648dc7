//! What depends on what, at the sweep points of one chunk. From this follows what is computed once and what is shared.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use subspan_core::{
    Dataset, Evidence, FullMean, FullPredictive, LaneDesign, LanePosteriors, LanePredictives, Lanes,
    ProjectedPosterior, ProjectedPredictive, Scorer, Sides, TestRows, Wanted,
};
use subspan_generators::Sizes;
use subspan_paper::Spectra;
use subspan_projection::Basis;
use subspan_projection::host::{self, Read};
use subspan_results::{Metric, Outline};

use super::cache::{Cache, Id, Interner, Node};
use super::values::MetricValues;
use crate::Plan;
use crate::plan::{Configured, Point};

/// With fewer trials, a batch would stand mostly empty.
const LEAST_BATCH_TRIALS: u64 = 8;

/// The kinds of work that an experiment's metrics call for.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub scores: Wanted,
    pub floor: bool,
    pub closed_forms: bool,
}

impl Work {
    fn new(outline: &Outline) -> Work {
        let any = |metrics: &[Metric]| metrics.iter().any(|metric| outline.metrics.contains(metric));
        Work {
            scores: Wanted {
                divergence: any(&[Metric::Kl, Metric::KlMean, Metric::KlCov, Metric::KlGain, Metric::KlWin]),
                reverse: any(&[Metric::KlReverse]),
                rows: any(&[Metric::KlPointwise]) || outline.metrics.iter().any(|metric| metric.is_held_out()),
                variance: any(&[Metric::VarianceKept]),
                overlap: any(&[Metric::PcaOverlap]),
            },
            floor: any(&[Metric::KlFloor]),
            closed_forms: outline.metrics.iter().any(|metric| metric.is_paper()),
        }
    }
}

/// One basis, and the k that it serves: all of them if the projection is nested, or else one.
pub(crate) struct Curve {
    /// Indices into the point's ks.
    pub ks: Range<usize>,
    pub basis: Node<Basis>,
    pub posterior: Node<ProjectedPosterior>,
    pub predictive: Node<ProjectedPredictive>,
    pub overlap: Node<Vec<f64>>,
    /// Whether `kl_mean` and `kl_cov` are scored for a batch of trials at once.
    pub is_batched: bool,
    pub batch_posteriors: Node<LanePosteriors>,
    pub batch_predictives: Node<LanePredictives>,
    pub batch_means: Node<Lanes>,
    /// Whether other scores need its basis again. If none does, it is not kept, since bases can be large.
    pub is_reused: bool,
}

/// The quantities of one sweep point.
pub(crate) struct Nodes {
    pub inputs: Sides<Node<Dataset>>,
    pub labelled: Sides<Node<Dataset>>,
    pub evidence: Node<Evidence>,
    pub predictive: Sides<Node<FullPredictive>>,
    pub mean: Sides<Node<FullMean>>,
    pub variances: Node<Vec<f64>>,
    pub rows: Node<TestRows>,
    pub spectra: Node<Spectra, subspan_paper::Error>,
    pub batch_design: Node<LaneDesign>,
    pub batch_labels: Node<Lanes>,
    pub batch_full_means: Node<Lanes>,
    /// The curves of each projection.
    pub curves: Vec<Vec<Curve>>,
    /// The scores of each projection, at every k. They are one node, so that one thread does the work that all the k
    /// share.
    pub scores: Vec<Node<Vec<MetricValues>>>,
    /// The scores of each other method.
    pub others: Vec<Node<MetricValues>>,
}

pub(crate) struct Graph {
    pub points: Range<usize>,
    pub nodes: Vec<Nodes>,
    pub wanted: Work,
    pub fixed: Cache,
    pub interner: Interner,
}

impl Graph {
    pub fn new(plan: &Plan, points: Range<usize>) -> Graph {
        Graph::of(plan.outline(), &plan.points[points.clone()], points.start)
    }

    /// The graph of some consecutive `points`, of which the first has the index `first`.
    pub fn of(outline: &Outline, points: &[Point], first: usize) -> Graph {
        let (mut interner, wanted) = (Interner::default(), Work::new(outline));
        let mut nodes: Vec<Nodes> =
            points.iter().map(|point| Nodes::new(&mut interner, outline, wanted, point)).collect();
        let mut users: HashMap<Id, HashSet<Id>> = HashMap::new();
        for (curves, scores) in nodes.iter().flat_map(|nodes| nodes.curves.iter().zip(&nodes.scores)) {
            if let Some(first) = curves.first() {
                users.entry(first.basis.id).or_default().insert(scores.id);
            }
        }
        for (curves, scores) in nodes.iter_mut().flat_map(|nodes| nodes.curves.iter_mut().zip(&nodes.scores)) {
            let Some(basis) = curves.first().map(|first| first.basis.id) else { continue };
            let is_reused = (scores.id.varies && !basis.varies) || users[&basis].len() > 1;
            curves.iter_mut().for_each(|curve| curve.is_reused = is_reused || curve.is_batched);
        }
        Graph { points: first..first + points.len(), nodes, wanted, fixed: interner.cache(false), interner }
    }

    /// How many trials to take at once.
    pub fn batch_size(&self) -> usize {
        let mut curves = self.nodes.iter().flat_map(|nodes| nodes.curves.iter().flatten());
        if curves.any(|curve| curve.is_batched) { Scorer::batch_size() } else { 1 }
    }
}

impl Nodes {
    fn new(interner: &mut Interner, outline: &Outline, wanted: Work, point: &Point) -> Nodes {
        let (supplier, model) = (&point.supplier, point.model);
        let inputs = Sides::from_fn(|side| {
            let origin = supplier.inputs_origin(side);
            interner.node(format!("{side:?} inputs {}", origin.key), &[], origin.varies)
        });
        let labelled = Sides::from_fn(|side| {
            let origin = supplier.labels_origin(side).unwrap_or_default();
            interner.node(format!("labels {}", origin.key), &[inputs[side].id], origin.varies)
        });
        let (train, labels) = (inputs.train.id, labelled.train.id);
        let fitted_to = if model.is_fitted() { &[labels][..] } else { &[] };
        let evidence = interner.node(format!("sds {:?} {:?}", model.noise, model.prior), fitted_to, false);
        let predictive =
            Sides::from_fn(|side| interner.node("predictive", &[train, inputs[side].id, evidence.id], false));
        let full = predictive.test.id;
        let mut nodes = Nodes {
            mean: Sides::from_fn(|side| interner.node("mean", &[predictive[side].id, labels], false)),
            variances: interner.node("variances", &[full], false),
            rows: interner.node("rows", &[full, labels, labelled.test.id], false),
            spectra: interner.node(format!("spectra {:?}", model.mean), &[full], false),
            batch_design: interner.node("batch design", &[full], false),
            batch_labels: interner.node("batch labels", &[labels], false),
            batch_full_means: interner.node("batch full means", &[full, labels], false),
            curves: Vec::new(),
            scores: Vec::new(),
            others: (0..point.others.len())
                .map(|other| interner.node(format!("other {other}"), &[full, labels], false))
                .collect(),
            inputs,
            labelled,
            evidence,
            predictive,
        };
        for (info, configured) in outline.projections.iter().zip(&point.projections) {
            let count = point.ks_of(info).len();
            let step = if host::is_nested(configured.declaration) { count.max(1) } else { 1 };
            let curves = (0..count)
                .step_by(step)
                .map(|first| nodes.curve(interner, outline, wanted, point, configured, first..first + step));
            let curves: Vec<Curve> = curves.collect();
            let inputs: Vec<Id> = curves.iter().map(|curve| curve.predictive.id).chain([nodes.rows.id]).collect();
            nodes.scores.push(interner.node(format!("scores {:?}", model.mean), &inputs, false));
            nodes.curves.push(curves);
        }
        nodes
    }

    fn curve(
        &self,
        interner: &mut Interner,
        outline: &Outline,
        wanted: Work,
        point: &Point,
        configured: &Arc<Configured>,
        ks: Range<usize>,
    ) -> Curve {
        let (sizes, mean, declaration) = (point.supplier.sizes(), point.model.mean, configured.declaration);
        let (train, labels, sds, full) =
            (self.inputs.train.id, self.labelled.train.id, self.evidence.id, self.predictive.test.id);
        let readable = [
            (Read::TrainInputs, train),
            (Read::Labels, labels),
            (Read::TestInputs, self.inputs.test.id),
            (Read::ReferenceInputs, self.inputs.reference.id),
            (Read::Model, sds),
        ];
        let reads: Vec<Id> =
            readable.iter().filter(|(read, _)| host::reads(declaration, *read)).map(|(_, id)| *id).collect();
        let seen_mean = host::reads(declaration, Read::Model).then_some(mean);
        let key = format!("basis {:p} {sizes:?} {seen_mean:?} {:?}", Arc::as_ptr(configured), &point.ks[ks.clone()]);
        let basis = interner.node(key, &reads, host::is_random(declaration));
        let posterior = interner.node("posterior", &[basis.id, train, sds], false);
        let predictive = interner.node("projected", &[posterior.id, full], false);

        let Sizes { n, m, d } = sizes;
        let is_small = outline.trials >= LEAST_BATCH_TRIALS && Scorer::suits_batch(n, m, d, point.ks[ks.end - 1]);
        let is_batched = wanted.scores.divergence && is_small && !full.varies && (basis.id.varies || labels.varies);
        Curve {
            overlap: interner.node("overlap", &[basis.id, train], false),
            batch_posteriors: interner.node("batch posteriors", &[posterior.id], false),
            batch_predictives: interner.node("batch predictives", &[predictive.id], false),
            batch_means: interner.node("batch means", &[posterior.id, labels], false),
            is_reused: false,
            ks,
            is_batched,
            basis,
            posterior,
            predictive,
        }
    }

    /// Whether a metric changes from trial to trial, for a curve or else for the full model.
    pub fn varies(&self, metric: Metric, curve: Option<&Curve>, keeps_full_mean: bool) -> bool {
        let covariance = curve.map_or(self.predictive.test.id, |curve| curve.predictive.id).varies;
        match metric {
            Metric::KlFloor | Metric::PaperEquation5 | Metric::PaperEquation5Mended | Metric::PaperAppendix9 => {
                self.predictive.test.id.varies
            }
            Metric::PcaOverlap => curve.is_some_and(|curve| curve.overlap.id.varies),
            Metric::KlCov | Metric::VarianceKept => covariance,
            Metric::KlMean if keeps_full_mean => false,
            Metric::Rmse if keeps_full_mean => self.rows.id.varies,
            _ if metric.is_held_out() => covariance || self.rows.id.varies,
            _ => covariance || (self.mean.test.id.varies && !keeps_full_mean),
        }
    }
}
