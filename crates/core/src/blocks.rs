//! One parallel pass over a stream of rows.
//!
//! Blocks have a fixed size and their parts merge in order, so the result's bits do not depend on the threads.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Condvar, Mutex, PoisonError};

use faer::{Mat, MatRef};
use subspan_message::interrupt::{checkpoint, inheriting};

use crate::parallel::lock;
use crate::{Result, RowSource};

/// The most bytes that blocks in flight may take, however many threads there are.
const MOST_BYTES: usize = 128 << 20;

/// Parts beyond one for each thread, so that a thread that is ahead need not wait; and their most bytes.
const SPARE_PARTS: usize = 2;
const SPARE_BYTES: usize = 32 << 20;

pub(crate) struct RowChunk<'a> {
    pub inputs: MatRef<'a, f64>,
    /// A column for each target.
    pub labels: Mat<f64>,
}

impl<'a> RowChunk<'a> {
    pub fn read(source: &'a dyn RowSource, rows: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<Self> {
        checkpoint();
        let labels = source.labels(rows.clone())?;
        let labels = MatRef::from_row_major_slice(&labels, rows.len(), source.targets()).to_owned();
        Ok(RowChunk { inputs: source.tile(rows, 0..source.shape().1, buffer)?, labels })
    }

    /// Copies [X y] into the rows of `out` from `first` on.
    pub fn copy_into(&self, out: &mut Mat<f64>, first: usize) {
        let (rows, width) = self.inputs.shape();
        out.as_mut().submatrix_mut(first, 0, rows, width).copy_from(self.inputs);
        out.as_mut().submatrix_mut(first, width, rows, self.labels.ncols()).copy_from(&self.labels);
    }
}

/// The columns of [X y].
pub(crate) fn joined_width(source: &dyn RowSource) -> usize {
    source.shape().1 + source.targets()
}

type Reduce<'a> = dyn Fn(&RowChunk<'_>, &mut Mat<f64>) -> Result<()> + Sync + 'a;
type Merge<'a> = dyn FnMut(&Mat<f64>) -> Result<()> + Send + 'a;

struct Merging<'a> {
    /// How many blocks have merged.
    count: usize,
    /// The first failure among the merged blocks.
    outcome: Result<()>,
    /// How many blocks have been handed out to threads.
    taken: usize,
    /// Blocks that are reduced before their turn.
    early: BTreeMap<usize, (Result<()>, Mat<f64>)>,
    free: Vec<Mat<f64>>,
    merge: &'a mut Merge<'a>,
}

impl Merging<'_> {
    fn merge_those_due(&mut self) {
        while let Some((reduced, part)) = self.early.remove(&self.count) {
            if self.outcome.is_ok() {
                self.outcome = reduced.and_then(|()| inheriting(|| (self.merge)(&part))()?);
            }
            self.count += 1;
            self.free.push(part);
        }
    }
}

/// Each thread reads a block and reduces it to a square part of [`joined_width`]. The parts merge in order.
pub(crate) fn fold<'a>(
    source: &dyn RowSource,
    block_rows: usize,
    reduce: &Reduce<'_>,
    merge: &'a mut Merge<'a>,
) -> Result<()> {
    let count = source.shape().0;
    let (size, block_rows) = (joined_width(source), block_rows.min(count));
    let (part_bytes, block_bytes) = (8 * size * size, 8 * size * block_rows);
    let spare = if crate::parallel::most_threads() > 1 { (SPARE_BYTES / part_bytes).min(SPARE_PARTS) } else { 0 };
    let most_threads = ((MOST_BYTES - spare * part_bytes) / (part_bytes + block_bytes)).max(2);
    let blocks = count.div_ceil(block_rows);
    let threads = crate::parallel::most_threads().min(most_threads).min(blocks);
    // Parts and blocks are allocated here, so that the memory comes back to this thread for its factorisations.
    let free = (0..blocks.min(threads + spare)).map(|_| Mat::zeros(size, size)).collect();
    let block = || Vec::with_capacity(block_rows * size);

    let merging = Mutex::new(Merging { count: 0, outcome: Ok(()), taken: 0, early: BTreeMap::new(), free, merge });
    let freed = Condvar::new();
    let work = |mut buffer: Vec<f64>| loop {
        // A part is taken with its block, so the block that is due always has one.
        let (index, mut part) = {
            let state = freed.wait_while(lock(&merging), |state| state.free.is_empty());
            let state = &mut *state.unwrap_or_else(PoisonError::into_inner);
            let has_more = state.outcome.is_ok() && state.taken < blocks;
            let Some(part) = has_more.then(|| state.free.pop()).flatten() else { return };
            state.taken += 1;
            (state.taken - 1, part)
        };
        let rows = index * block_rows..count.min((index + 1) * block_rows);
        // An interruption becomes a failure here, since the other threads wait for this part.
        let reduced = inheriting(|| reduce(&RowChunk::read(source, rows, &mut buffer)?, &mut part))().flatten();
        let mut state = lock(&merging);
        state.early.insert(index, (reduced, part));
        state.merge_those_due();
        freed.notify_all();
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            let block = block();
            scope.spawn(inheriting(|| work(block)));
        }
        work(block());
    });
    checkpoint();
    lock(&merging).outcome.clone()
}
