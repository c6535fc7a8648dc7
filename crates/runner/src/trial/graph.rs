//! What depends on what, at the sweep points of one chunk. From this follows what is computed once and what is shared.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use subspan_core::lanes::{self, Lanes};
use subspan_core::{Dataset, Evidence, FullMean, FullPredictive, ProjectedPosterior, ProjectedPredictive, TestRows};
use subspan_generators::{Side, Sizes};
use subspan_paper::Spectra;
use subspan_projection::Basis;
use subspan_projection::host::{self, Fault, Read};
use subspan_results::{Metric, Outline};

use super::Scores;
use super::cache::{Cache, Id, Interner, Node};
use crate::Plan;
use crate::plan::{Configured, Point};

/// With fewer trials, the lanes would stand mostly empty.
const LEAST_LANE_TRIALS: u64 = 8;

/// The kinds of work that an experiment's metrics call for.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub divergence: bool,
    pub reverse: bool,
    pub rows: bool,
    pub overlap: bool,
    pub floor: bool,
    pub closed_forms: bool,
}

impl Wanted {
    fn new(outline: &Outline) -> Wanted {
        let any = |metrics: &[Metric]| metrics.iter().any(|metric| outline.metrics.contains(metric));
        Wanted {
            divergence: any(&[Metric::Kl, Metric::KlMean, Metric::KlCov, Metric::KlGain]),
            reverse: any(&[Metric::KlReverse]),
            rows: any(&[Metric::KlPointwise, Metric::Rmse, Metric::Nll, Metric::Coverage]),
            overlap: any(&[Metric::PcaOverlap]),
            floor: any(&[Metric::KlFloor]),
            closed_forms: outline.metrics.iter().any(|metric| metric.is_paper()),
        }
    }
}

/// One basis, and the k that it serves: all of them if the projection is nested, or else one.
pub(crate) struct Curve {
    /// Indices into the experiment's ks.
    pub ks: Range<usize>,
    pub basis: Node<Basis, Fault>,
    pub posterior: Node<ProjectedPosterior, Fault>,
    pub predictive: Node<ProjectedPredictive, Fault>,
    pub overlap: Node<Vec<f64>, Fault>,
    /// Whether `kl_mean` and `kl_cov` come from the lanes.
    pub in_lanes: bool,
    pub lane_posteriors: Node<lanes::Posteriors, (usize, Fault)>,
    pub lane_predictives: Node<lanes::Predictives, (usize, Fault)>,
    pub lane_means: Node<Lanes, (usize, Fault)>,
    /// Whether other scores need its basis again. If none does, it is not kept, since bases can be large.
    pub is_reused: bool,
}

/// The quantities of one sweep point. Arrays hold the training side, then the test side.
pub(crate) struct Nodes {
    pub inputs: [Node<Dataset>; 2],
    pub labelled: [Node<Dataset>; 2],
    pub evidence: Node<Evidence>,
    pub predictive: [Node<FullPredictive>; 2],
    pub mean: Node<FullMean>,
    pub variances: Node<Vec<f64>>,
    pub rows: Node<TestRows>,
    pub spectra: Node<Spectra, subspan_paper::Error>,
    pub lane_design: Node<lanes::Design>,
    pub lane_labels: Node<Lanes, (usize, Fault)>,
    /// For each projection.
    pub curves: Vec<Vec<Curve>>,
    /// For each projection, at every k. They are one node, so that one thread does the work that its k share.
    pub scores: Vec<Node<Vec<Scores>, Fault>>,
}

pub(crate) struct Graph {
    pub points: Range<usize>,
    pub nodes: Vec<Nodes>,
    pub wanted: Wanted,
    pub fixed: Cache,
    pub interner: Interner,
}

impl Graph {
    pub fn new(plan: &Plan, points: Range<usize>) -> Graph {
        let (mut interner, wanted) = (Interner::default(), Wanted::new(plan.outline()));
        let mut nodes: Vec<Nodes> = plan.points[points.clone()]
            .iter()
            .map(|point| Nodes::new(&mut interner, plan.outline(), wanted, point))
            .collect();
        let mut users: HashMap<Id, HashSet<Id>> = HashMap::new();
        for (curves, scores) in nodes.iter().flat_map(|nodes| nodes.curves.iter().zip(&nodes.scores)) {
            users.entry(curves[0].basis.id).or_default().insert(scores.id);
        }
        for (curves, scores) in nodes.iter_mut().flat_map(|nodes| nodes.curves.iter_mut().zip(&nodes.scores)) {
            let basis = curves[0].basis.id;
            let is_reused = (scores.id.varies && !basis.varies) || users[&basis].len() > 1;
            curves.iter_mut().for_each(|curve| curve.is_reused = is_reused || curve.in_lanes);
        }
        Graph { points, nodes, wanted, fixed: interner.cache(false), interner }
    }

    /// How many trials to take at once.
    pub fn batch_size(&self) -> usize {
        let mut curves = self.nodes.iter().flat_map(|nodes| nodes.curves.iter().flatten());
        if curves.any(|curve| curve.in_lanes) { lanes::width() } else { 1 }
    }
}

impl Nodes {
    fn new(interner: &mut Interner, outline: &Outline, wanted: Wanted, point: &Point) -> Nodes {
        let (generator, model) = (&point.generator, point.model);
        let inputs = [Side::Train, Side::Test].map(|side| {
            let origin = generator.inputs_origin(side);
            interner.node(format!("{side:?} inputs {}", origin.key), &[], origin.varies)
        });
        let labelled = [Side::Train, Side::Test].map(|side| {
            let origin = generator.labels_origin(side).unwrap_or_default();
            interner.node(format!("labels {}", origin.key), &[inputs[side as usize].id], origin.varies)
        });
        let (train, labels) = (inputs[0].id, labelled[0].id);
        let fitted_to = if model.is_fitted() { &[labels][..] } else { &[] };
        let evidence = interner.node(format!("sds {:?} {:?}", model.noise, model.prior), fitted_to, false);
        let predictive = [0, 1].map(|side| interner.node("predictive", &[train, inputs[side].id, evidence.id], false));
        let full = predictive[1].id;
        let mut nodes = Nodes {
            mean: interner.node("mean", &[full, labels], false),
            variances: interner.node("variances", &[full], false),
            rows: interner.node("rows", &[full, labels, labelled[1].id], false),
            spectra: interner.node(format!("spectra {:?}", model.mean), &[full], false),
            lane_design: interner.node("lane design", &[full], false),
            lane_labels: interner.node("lane labels", &[labels], false),
            curves: Vec::new(),
            scores: Vec::new(),
            inputs,
            labelled,
            evidence,
            predictive,
        };
        for configured in &point.projections {
            let count = outline.ks.len();
            let step = if host::is_nested(configured.declaration) { count } else { 1 };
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
        wanted: Wanted,
        point: &Point,
        configured: &Arc<Configured>,
        ks: Range<usize>,
    ) -> Curve {
        let (sizes, mean, declaration) = (point.generator.sizes(), point.model.mean, configured.declaration);
        let (train, labels, sds, full) =
            (self.inputs[0].id, self.labelled[0].id, self.evidence.id, self.predictive[1].id);
        let readable = [
            (Read::TrainInputs, train),
            (Read::Labels, labels),
            (Read::TestInputs, self.inputs[1].id),
            (Read::Model, sds),
        ];
        let reads: Vec<Id> =
            readable.iter().filter(|(read, _)| host::reads(declaration, *read)).map(|(_, id)| *id).collect();
        let seen_mean = host::reads(declaration, Read::Model).then_some(mean);
        let key = format!("basis {:p} {sizes:?} {seen_mean:?} {ks:?}", Arc::as_ptr(configured));
        let basis = interner.node(key, &reads, host::is_random(declaration));
        let posterior = interner.node("posterior", &[basis.id, train, sds], false);
        let predictive = interner.node("projected", &[posterior.id, full], false);

        let Sizes { n, m, d } = sizes;
        let is_small = outline.trials >= LEAST_LANE_TRIALS && lanes::suits(n, m, d, outline.ks[ks.end - 1]);
        let in_lanes = wanted.divergence && is_small && !full.varies && (basis.id.varies || labels.varies);
        Curve {
            overlap: interner.node("overlap", &[basis.id, train], false),
            lane_posteriors: interner.node("lane posteriors", &[posterior.id], false),
            lane_predictives: interner.node("lane predictives", &[predictive.id], false),
            lane_means: interner.node("lane means", &[posterior.id, labels], false),
            is_reused: false,
            ks,
            in_lanes,
            basis,
            posterior,
            predictive,
        }
    }

    /// Whether a metric changes from trial to trial, for a curve or else for the full model.
    pub fn varies(&self, metric: Metric, curve: Option<&Curve>, keeps_full_mean: bool) -> bool {
        let covariance = curve.map_or(self.predictive[1].id, |curve| curve.predictive.id).varies;
        match metric {
            Metric::KlFloor | Metric::PaperEquation5 | Metric::PaperEquation5Mended | Metric::PaperAppendix9 => {
                self.predictive[1].id.varies
            }
            Metric::PcaOverlap => curve.is_some_and(|curve| curve.overlap.id.varies),
            Metric::KlCov => covariance,
            Metric::KlMean if keeps_full_mean => false,
            Metric::Rmse if keeps_full_mean => self.rows.id.varies,
            _ if metric.is_held_out() => covariance || self.rows.id.varies,
            _ => covariance || (self.mean.id.varies && !keeps_full_mean),
        }
    }
}
