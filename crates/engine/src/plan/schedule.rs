//! How a job is cut into blocks.
//!
//! A block is a run of sweep points, which share their draws, over a run of trials. The cut depends on the sizes
//! alone, and a point's runs of trials on its own sizes alone: never on threads, shards or projections.

use std::ops::Range;

use subspan_generators::{Holding, Side, Sizes};

use super::Point;
use super::memory::Footprint;

/// The groups of `groups.csv`. Twenty give a paired error to about a sixth of itself.
const GROUPS: u64 = 20;

/// Multiplications in a block for each of its points, and for all of them: a second's worth at most.
const POINT_WORK: f64 = 1e8;
const BLOCK_WORK: f64 = 3e9;

const MOST_BLOCK_TRIALS: f64 = 128.0;
const MOST_BLOCKS_A_GROUP: u64 = 512;
const MOST_BLOCK_POINTS: usize = 32;

/// The bytes of a block's points, beyond which no more join it.
const BLOCK_BYTES: f64 = 64e6;

/// How many trials each group holds.
pub(crate) fn group_trials(trials: u64) -> Vec<u64> {
    let groups = trials.min(GROUPS);
    (0..groups).map(|group| share(trials, group, groups)).map(|range| range.end - range.start).collect()
}

/// The `index`-th of `parts` nearly equal runs of `total` items.
fn share(total: u64, index: u64, parts: u64) -> Range<u64> {
    total * index / parts..total * (index + 1) / parts
}

/// n, m, d, and the rows of the compressed training inputs, the compressed test inputs, and both.
fn dimensions(Sizes { n, m, d }: Sizes) -> [f64; 6] {
    let [n, m, d] = [n, m, d].map(|size| size as f64);
    [n, m, d, n.min(d), m.min(d), d.min(n + m)]
}

/// The weight of a point in a block, in bytes. It decides the cut, and so must not follow the estimates of memory.
fn point_bytes(point: &Point, columns: usize) -> f64 {
    let [n, m, d, train, test, span] = dimensions(point.supplier.sizes());
    let rows = match point.supplier.holding() {
        Holding::Files { .. } | Holding::Elsewhere => (n + m).min(4.0 * 2048.0) * d + 3.0 * m,
        Holding::Memory => (n + m) * d * if n.max(m) > d { 3.0 } else { 1.0 },
    };
    8.0 * (rows + (3.0 * train + test + 2.0 * span) * d + 6.0 * span * span + 3.0 * (d + span) * columns as f64)
}

/// The multiplications in one trial, for a handful of projections.
fn trial_work(point: &Point, k: usize) -> f64 {
    let ([n, m, d, train, test, span], k) = (dimensions(point.supplier.sizes()), k as f64);
    let design = if point.design_varies() { 2.0 * (n + m) * d * span + 20.0 * span.powi(3) } else { 0.0 };
    let labels =
        if point.supplier.labels_origin(Side::Train).is_some_and(|origin| origin.varies) { n * d } else { 0.0 };
    let folds = point.supplier.folds().map_or(1, |(_, folds)| folds);
    folds as f64 * (design + labels + 8.0 * (train + test + k) * d * k)
}

/// Consecutive sweep points that are run together.
pub(crate) struct Chunk {
    pub points: Range<usize>,
    blocks_a_group: u64,
    first_block: u64,
}

/// One unit of work.
pub(crate) struct Task {
    pub chunk: usize,
    pub group: usize,
    pub trials: Range<u64>,
}

pub(crate) struct Schedule {
    pub chunks: Vec<Chunk>,
    pub blocks: u64,
    trials: u64,
    /// The footprint of the largest chunk.
    footprint: Footprint,
}

impl Schedule {
    pub fn new(points: &[Point], trials: u64) -> Schedule {
        let groups = trials.min(GROUPS);
        let mut schedule = Schedule { chunks: Vec::new(), blocks: 0, trials, footprint: Footprint::default() };
        let (mut work, mut bytes, mut held) = (0.0, 0.0, Footprint::default());
        for (index, point) in points.iter().enumerate() {
            let largest_k = point.ks[point.ks.len() - 1];
            let block_trials = (POINT_WORK / trial_work(point, largest_k)).clamp(1.0, MOST_BLOCK_TRIALS) as u64;
            let blocks_a_group = (trials / groups).div_ceil(block_trials).min(MOST_BLOCKS_A_GROUP);
            let own_work = trial_work(point, largest_k) * (trials / groups / blocks_a_group) as f64;
            let own_bytes = point_bytes(point, point.ks.iter().sum());
            (work, bytes) = (work + own_work, bytes + own_bytes);
            match schedule.chunks.last_mut() {
                Some(last)
                    if last.blocks_a_group == blocks_a_group
                        && last.points.len() < MOST_BLOCK_POINTS
                        && work <= BLOCK_WORK
                        && bytes <= BLOCK_BYTES =>
                {
                    last.points.end += 1;
                }
                _ => {
                    schedule.chunks.push(Chunk {
                        points: index..index + 1,
                        blocks_a_group,
                        first_block: schedule.blocks,
                    });
                    schedule.blocks += groups * blocks_a_group;
                    (work, bytes, held) = (own_work, own_bytes, Footprint::default());
                }
            }
            held = held.and(Footprint::of(point, points.len() > 1));
            if held.total() > schedule.footprint.total() {
                schedule.footprint = held;
            }
        }
        schedule
    }

    pub fn task(&self, block: u64) -> Task {
        let chunk = self.chunks.partition_point(|chunk| chunk.first_block <= block) - 1;
        let Chunk { blocks_a_group, first_block, .. } = self.chunks[chunk];
        let (group, part) = ((block - first_block) / blocks_a_group, (block - first_block) % blocks_a_group);
        let whole = share(self.trials, group, self.trials.min(GROUPS));
        let within = share(whole.end - whole.start, part, blocks_a_group);
        Task { chunk, group: group as usize, trials: whole.start + within.start..whole.start + within.end }
    }

    /// An estimate of the peak bytes with this many threads, for this many rows of results.
    pub fn memory(&self, threads: usize, rows: usize) -> f64 {
        let workers = threads.min(self.blocks as usize);
        self.footprint.peak(threads, workers, workers.min(self.chunks.len()), rows)
    }

    /// The mean number of blocks that a sweep point is in.
    pub fn blocks_a_point(&self) -> f64 {
        let (groups, points) = (self.trials.min(GROUPS), self.chunks[self.chunks.len() - 1].points.end);
        let parts = self.chunks.iter().map(|chunk| chunk.points.len() as u64 * chunk.blocks_a_group * groups);
        parts.sum::<u64>() as f64 / points as f64
    }
}
