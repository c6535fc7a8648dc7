//! The checked form of an experiment. A plan that exists is valid at every sweep point.

pub(crate) mod draft;
pub(crate) mod findings;
pub(crate) mod machine;
pub(crate) mod memory;
pub(crate) mod planner;
pub(crate) mod projections;
pub(crate) mod question;
mod schedule;
mod sds;
mod sweep;
pub(crate) mod tables;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use memory::Footprint;
pub use memory::{largest_square, usable_bytes};
pub use planner::Planner;
pub(crate) use projections::Configured;
pub(crate) use schedule::{Schedule, Task};
pub(crate) use sds::PointModel;
use subspan_core::{Approximation, is_large, qr_bytes};
use subspan_generators::{Holding, Side, Sizes, Supplier};
use subspan_message::Notices;
use subspan_results::{Figure, Outline, ProjectionInfo};

use crate::blocks::Job;
use crate::{Activity, Result};

/// Everything about one sweep point.
pub(crate) struct Point {
    pub supplier: Arc<dyn Supplier>,
    pub model: PointModel,
    pub projections: Vec<Arc<Configured>>,
    pub others: Vec<Arc<dyn Approximation>>,
    /// The subspace sizes, ascending.
    pub ks: Vec<usize>,
}

impl Point {
    /// The sizes that a projection reaches, which are the first of `ks`.
    pub fn ks_of(&self, projection: &ProjectionInfo) -> &[usize] {
        &self.ks[..self.ks.partition_point(|&k| projection.reaches(k))]
    }

    /// Whether each trial has its own full predictive covariance.
    fn design_varies(&self) -> bool {
        let labels_vary = self.supplier.labels_origin(Side::Train).is_some_and(|origin| origin.varies);
        [Side::Train, Side::Test].iter().any(|&side| self.supplier.inputs_origin(side).varies)
            || (self.model.is_fitted() && labels_vary)
    }
}

/// The end of a message about one sweep point.
pub(crate) fn at_point(outline: &Outline, point: usize) -> String {
    if outline.axes.is_empty() { String::new() } else { format!(" (at {})", outline.describe(point)) }
}

/// An experiment that is ready to run.
pub struct Plan {
    pub(crate) job: Job,
    pub(crate) points: Vec<Point>,
    pub(crate) schedule: Schedule,
    figures: Vec<Figure>,
    notices: Notices,
    input_paths: Vec<PathBuf>,
    pub(crate) memory_limit: f64,
    /// What the plan's run is busy with.
    pub activity: Activity,
}

impl Plan {
    /// What the blocks need to become results.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The shape of the results.
    pub fn outline(&self) -> &Outline {
        &self.job.outline
    }

    /// The figures to draw.
    pub fn figures(&self) -> &[Figure] {
        &self.figures
    }

    /// What was detected in the input files, or left out.
    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    /// The files and folders that the experiment reads.
    pub fn input_paths(&self) -> &[PathBuf] {
        &self.input_paths
    }

    /// The largest n, m and d of any sweep point.
    pub fn sizes(&self) -> Sizes {
        let larger = |a: Sizes, b: Sizes| Sizes { n: a.n.max(b.n), m: a.m.max(b.m), d: a.d.max(b.d) };
        self.points.iter().map(|point| point.supplier.sizes()).fold(Sizes { n: 0, m: 0, d: 0 }, larger)
    }

    /// Whether every sweep point has test labels.
    pub fn has_test_labels(&self) -> bool {
        self.points.iter().all(|point| point.supplier.labels_origin(Side::Test).is_some())
    }

    /// The number of blocks, which is the most shards or threads that can be kept busy.
    pub fn blocks(&self) -> u64 {
        self.schedule.blocks
    }

    /// The number of rows in `results.csv`.
    pub fn rows(&self) -> usize {
        self.points.len() * crate::blocks::Series::count(self.outline())
    }

    /// How many of these threads can work at once within the experiment's `memory_gb` and this machine's memory.
    pub fn usable_threads(&self, threads: usize) -> usize {
        let limit = self.memory_limit.min(machine::memory());
        (2..=threads).rev().find(|&threads| self.memory(threads) <= limit).unwrap_or(1)
    }

    /// An estimate of the peak memory, in bytes.
    pub fn memory(&self, threads: usize) -> f64 {
        self.schedule.memory(threads, self.rows()) + memory::kept_trials_bytes(self.outline())
    }

    /// The peak if a large problem proves ill conditioned, and QR takes over. `None` if it never does.
    pub fn memory_by_qr(&self, threads: usize) -> Option<f64> {
        let Sizes { n, m, d } = self.sizes();
        let is_dense = |point: &Point| !matches!(point.supplier.holding(), Holding::Files { sparse_entries: 1.. });
        let may_take_over = is_large(n.max(m), d) && self.points.iter().all(is_dense);
        (may_take_over && qr_bytes(n, m, d) <= self.memory_limit).then(|| self.memory(threads) + qr_bytes(n, m, d))
    }

    /// Refuses a job that needs more memory than this process may have.
    pub fn check_machine(&self) -> Result<()> {
        machine::check(self.memory(1))
    }

    /// Estimates of the bytes of the results' tables, and of the blocks that a long run saves until it ends.
    pub fn disk(&self) -> (f64, f64) {
        memory::disk_bytes(self.outline(), self.schedule.blocks_a_point())
    }
}

impl Point {
    /// How many different test labels so many `trials` see together.
    fn different_test_labels(&self, trials: u64) -> usize {
        if let Some((pool, _)) = self.supplier.folds() {
            return pool.count();
        }
        let (inputs, labels) = (self.supplier.inputs_origin(Side::Test), self.supplier.labels_origin(Side::Test));
        let varies = inputs.varies || labels.is_some_and(|origin| origin.varies);
        self.supplier.sizes().m.saturating_mul(if varies { trials as usize } else { 1 })
    }
}
