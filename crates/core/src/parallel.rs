//! Runs the fixed tasks of one large operation on spare threads.
//!
//! The tasks depend on the sizes alone, so the bits do not depend on the threads. These are plain threads rather than
//! rayon's: one of those that waited here could steal a job that needs the very value being computed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use subspan_message::interrupt::{checkpoint, inheriting};

use crate::Result;

/// The helpers at work in this process. Trials that run side by side share them.
static BUSY: AtomicUsize = AtomicUsize::new(0);

/// The most helper threads. More would only wait for the memory, and each has buffers of its own.
pub const MOST_HELPERS: usize = 15;

static MOST_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Sets the most threads that one operation uses, in place of the size of rayon's current pool.
pub fn limit_threads(threads: usize) {
    MOST_THREADS.store(threads, Ordering::Relaxed);
}

pub(crate) fn most_threads() -> usize {
    Some(MOST_THREADS.load(Ordering::Relaxed)).filter(|&most| most > 0).unwrap_or_else(rayon::current_num_threads)
}

struct Helper;

impl Helper {
    fn hire() -> Option<Helper> {
        let most = (most_threads() - 1).min(MOST_HELPERS);
        BUSY.try_update(Ordering::Relaxed, Ordering::Relaxed, |busy| (busy < most).then_some(busy + 1)).ok()?;
        Some(Helper)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// faer's widest kernel takes this many rows at once.
const KERNEL_ROWS: usize = 48;

/// Cuts a range into nearly equal ones of at most `most` items. If `most` suits faer's kernels, so do they.
pub(crate) fn ranges(whole: Range<usize>, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + Send {
    let length = whole.len().div_ceil(whole.len().div_ceil(most.max(1)).max(1)).max(1);
    let length = if most.is_multiple_of(KERNEL_ROWS) { length.next_multiple_of(KERNEL_ROWS) } else { length };
    whole.clone().step_by(length).map(move |first| first..whole.end.min(first + length))
}

/// Does every task, each with its thread's scratch value, and stops at the first failure.
pub(crate) fn try_for_each<T, S: Default>(
    tasks: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(T, &mut S) -> Result<()> + Sync,
) -> Result<()> {
    let queue = Mutex::new((tasks.into_iter(), Ok(())));
    // Gives the next task, and how many are left after it.
    let take = || {
        let (tasks, outcome) = &mut *lock(&queue);
        outcome.as_ref().ok().and_then(|()| Some((tasks.next()?, tasks.len())))
    };
    let run = |task, scratch: &mut S| {
        checkpoint();
        if let Err(error) = work(task, scratch) {
            lock(&queue).1 = Err(error);
        }
    };
    std::thread::scope(|scope| {
        let (mut scratch, mut helpers) = (S::default(), 0);
        while let Some((task, left)) = take() {
            // Another operation may have let its helpers go meanwhile.
            while helpers < left
                && let Some(helper) = Helper::hire()
            {
                helpers += 1;
                // If no thread can be started, this one does the work.
                let _ = std::thread::Builder::new().spawn_scoped(
                    scope,
                    inheriting(|| {
                        let (_helper, mut scratch) = (helper, S::default());
                        while let Some((task, _)) = take() {
                            run(task, &mut scratch);
                        }
                    }),
                );
            }
            run(task, &mut scratch);
        }
    });
    checkpoint();
    lock(&queue).1.clone()
}

/// As [`try_for_each`], for work that cannot fail.
pub(crate) fn for_each<T, S: Default>(
    tasks: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(T, &mut S) + Sync,
) {
    let _ = try_for_each(tasks, |task, scratch| {
        work(task, scratch);
        Ok(())
    });
}

/// The outcome of each task, in order, or else the failure of the first that fails.
pub fn map_in_parallel<T: Send, U: Send>(tasks: Vec<T>, work: impl Fn(T) -> Result<U> + Sync) -> Result<Vec<U>> {
    let outcomes = Mutex::new(BTreeMap::new());
    // Tasks start in order, so every one before a failure ends.
    let _ = try_for_each(tasks.into_iter().enumerate(), |(index, task), (): &mut ()| {
        let outcome = work(task);
        let told = outcome.as_ref().map(drop).map_err(Clone::clone);
        lock(&outcomes).insert(index, outcome);
        told
    });
    outcomes.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
}
