//! One parallel pass over a stream of rows.
//!
//! Blocks have a fixed size and their parts merge in order, so the result's bits do not depend on the threads.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use faer::{Mat, MatRef};

use crate::{Result, RowReader, RowSource};

/// The most bytes that blocks in flight may take, however many threads there are.
const MOST_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(crate) struct Block {
    pub rows: usize,
    inputs: Vec<f64>,
    pub labels: Vec<f64>,
}

impl Block {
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

type Reduce<'a> = dyn Fn(&Block, &mut Mat<f64>) -> Result<()> + Sync + 'a;
type Merge<'a> = dyn FnMut(&Mat<f64>) -> Result<()> + Send + 'a;

/// How many blocks have merged, and the first failure among them.
struct Merging<'a> {
    count: usize,
    outcome: Result<()>,
    merge: &'a mut Merge<'a>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each thread reads a block, reduces it to a square part of [`joined_width`], and merges that when its turn comes.
pub(crate) fn fold<'a>(
    source: &dyn RowSource,
    block_rows: usize,
    reduce: &Reduce<'_>,
    merge: &'a mut Merge<'a>,
) -> Result<()> {
    let (size, block_rows) = (joined_width(source), block_rows.min(source.count()));
    let most_threads = (MOST_BYTES / (8 * size * (block_rows + size))).max(2).min(source.count().div_ceil(block_rows));
    let (reading, turn) = (Mutex::new((source.reader()?, 0)), Condvar::new());
    let merging = Mutex::new(Merging { count: 0, outcome: Ok(()), merge });
    let work = |(mut block, mut part): (Block, Mat<f64>)| loop {
        let (index, filled) = {
            let (reader, count) = &mut *lock(&reading);
            (std::mem::replace(count, *count + 1), block.fill(reader.as_mut(), block_rows))
        };
        let reduced = filled.and_then(|has_rows| has_rows.then(|| reduce(&block, &mut part)).transpose());
        let mut state =
            turn.wait_while(lock(&merging), |state| state.count < index).unwrap_or_else(PoisonError::into_inner);
        let is_last = matches!(reduced, Ok(None));
        if state.outcome.is_ok() && !is_last {
            state.outcome = reduced.and_then(|_| (state.merge)(&part));
        }
        state.count += 1;
        turn.notify_all();
        if is_last || state.outcome.is_err() {
            return;
        }
    };
    // Allocated here, so that the memory comes back to this thread for its factorisations.
    let buffers =
        || (Block { inputs: Vec::with_capacity(block_rows * size), ..Block::default() }, Mat::zeros(size, size));
    std::thread::scope(|scope| {
        for _ in 1..rayon::current_num_threads().min(most_threads) {
            let buffers = buffers();
            scope.spawn(|| work(buffers));
        }
        work(buffers());
    });
    lock(&merging).outcome.clone()
}
