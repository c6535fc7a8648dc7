//! One parallel pass over a stream of rows.
//!
//! Blocks have a fixed size and their parts merge in order, so the result's bits do not depend on the threads.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use faer::{Mat, MatRef};

use crate::{Result, RowReader, RowSource};

/// The most bytes that blocks in flight may take, however many threads there are.
const MOST_BYTES: usize = 128 << 20;

/// Parts beyond one for each thread, so that a thread that is ahead need not wait; and their most bytes.
const SPARE_PARTS: usize = 2;
const SPARE_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct RowChunk {
    pub rows: usize,
    inputs: Vec<f64>,
    pub labels: Vec<f64>,
}

impl RowChunk {
    /// Takes the next rows, and says whether there were any.
    pub fn fill(&mut self, reader: &mut dyn RowReader, max_rows: usize) -> Result<bool> {
        self.rows = reader.read(max_rows, &mut self.inputs, &mut self.labels)?;
        Ok(self.rows > 0)
    }

    pub fn inputs(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.inputs, self.rows, self.inputs.len() / self.rows)
    }

    /// Copies [X y] into the rows of `out` from `first` on.
    pub fn copy_into(&self, out: &mut Mat<f64>, first: usize) {
        let width = self.inputs().ncols();
        out.as_mut().submatrix_mut(first, 0, self.rows, width).copy_from(self.inputs());
        if !self.labels.is_empty() {
            out.col_as_slice_mut(width)[first..first + self.rows].copy_from_slice(&self.labels);
        }
    }
}

/// The columns of [X y].
pub(crate) fn joined_width(source: &dyn RowSource) -> usize {
    source.width() + usize::from(source.has_labels())
}

type Reduce<'a> = dyn Fn(&RowChunk, &mut Mat<f64>) -> Result<()> + Sync + 'a;
type Merge<'a> = dyn FnMut(&Mat<f64>) -> Result<()> + Send + 'a;

struct Merging<'a> {
    /// How many blocks have merged.
    count: usize,
    /// The first failure among them.
    outcome: Result<()>,
    /// Blocks that are reduced before their turn, each with whether it had rows.
    early: BTreeMap<usize, (Result<bool>, Mat<f64>)>,
    free: Vec<Mat<f64>>,
    merge: &'a mut Merge<'a>,
}

impl Merging<'_> {
    fn merge_those_due(&mut self) {
        while let Some((reduced, part)) = self.early.remove(&self.count) {
            if self.outcome.is_ok() {
                self.outcome = reduced.and_then(|has_rows| if has_rows { (self.merge)(&part) } else { Ok(()) });
            }
            self.count += 1;
            self.free.push(part);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each thread reads a block and reduces it to a square part of [`joined_width`]. The parts merge in order.
pub(crate) fn fold<'a>(
    source: &dyn RowSource,
    block_rows: usize,
    reduce: &Reduce<'_>,
    merge: &'a mut Merge<'a>,
) -> Result<()> {
    let (size, block_rows) = (joined_width(source), block_rows.min(source.count()));
    let (part_bytes, block_bytes) = (8 * size * size, 8 * size * block_rows);
    let spare = if rayon::current_num_threads() > 1 { (SPARE_BYTES / part_bytes).min(SPARE_PARTS) } else { 0 };
    let most_threads = ((MOST_BYTES - spare * part_bytes) / (part_bytes + block_bytes)).max(2);
    let blocks = source.count().div_ceil(block_rows);
    let threads = rayon::current_num_threads().min(most_threads).min(blocks);
    // Parts and blocks are allocated here, so that the memory comes back to this thread for its factorisations.
    let free = (0..blocks.min(threads + spare)).map(|_| Mat::zeros(size, size)).collect();
    let block = || RowChunk { inputs: Vec::with_capacity(block_rows * size), ..RowChunk::default() };

    let (reading, freed) = (Mutex::new((source.reader()?, 0)), Condvar::new());
    let merging = Mutex::new(Merging { count: 0, outcome: Ok(()), early: BTreeMap::new(), free, merge });
    let work = |mut block: RowChunk| loop {
        // The part is taken before the block, so the block that is due always has one.
        let mut part = {
            let state = freed.wait_while(lock(&merging), |state| state.free.is_empty());
            let state = &mut *state.unwrap_or_else(PoisonError::into_inner);
            let Some(part) = state.outcome.is_ok().then(|| state.free.pop()).flatten() else { return };
            part
        };
        let (index, filled) = {
            let (reader, count) = &mut *lock(&reading);
            (std::mem::replace(count, *count + 1), block.fill(reader.as_mut(), block_rows))
        };
        let reduced =
            filled.and_then(|has_rows| if has_rows { reduce(&block, &mut part).map(|()| true) } else { Ok(false) });
        let is_last = !matches!(reduced, Ok(true));
        let mut state = lock(&merging);
        state.early.insert(index, (reduced, part));
        state.merge_those_due();
        freed.notify_all();
        if is_last {
            return;
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            let block = block();
            scope.spawn(|| work(block));
        }
        work(block());
    });
    lock(&merging).outcome.clone()
}
