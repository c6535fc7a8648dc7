//! Threads, progress and cancellation.

use std::fmt;

use subspan_engine::{Execution, Observer, Plan};

/// The threads, progress reports and cancellation of a run. None of these changes its numbers.
///
/// The closures are called on the thread that started the run.
///
/// ```
/// let started = std::time::Instant::now();
/// let control = subspan::Control::new()
///     .threads(2)
///     .on_progress(|done, total| eprintln!("{done} of {total}"))
///     .cancel_when(|| started.elapsed().as_secs() > 60);
/// ```
#[derive(Default)]
#[must_use]
pub struct Control<'a> {
    threads: Option<usize>,
    progress: Option<Box<dyn Fn(u64, u64) + 'a>>,
    cancel: Option<Box<dyn Fn() -> bool + 'a>>,
}

impl<'a> Control<'a> {
    /// Uses all cores, reports no progress and never cancels.
    pub fn new() -> Control<'a> {
        Control::default()
    }

    /// Limits the number of threads that run trials. Files are read on rayon's current pool.
    pub fn threads(self, threads: usize) -> Control<'a> {
        Control { threads: Some(threads.max(1)), ..self }
    }

    /// Calls `progress` many times a second, with the number of finished blocks of trials and the total number.
    pub fn on_progress(self, progress: impl Fn(u64, u64) + 'a) -> Control<'a> {
        Control { progress: Some(Box::new(progress)), ..self }
    }

    /// Once `cancel` gives true, the run waits for the trials in flight, and fails with
    /// [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    pub fn cancel_when(self, cancel: impl Fn() -> bool + 'a) -> Control<'a> {
        Control { cancel: Some(Box::new(cancel)), ..self }
    }

    pub(super) fn most_threads(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub(super) fn run(&self, plan: &Plan, threads: usize) -> subspan_message::Result<subspan_results::Results> {
        plan.run(Execution { threads, observer: &Closures(self), journal: None }, env!("CARGO_PKG_VERSION"))
    }
}

/// Keeps the engine's trait out of the public interface.
struct Closures<'a>(&'a Control<'a>);

impl Observer for Closures<'_> {
    fn progress(&self, done: u64, total: u64) {
        if let Some(progress) = &self.0.progress {
            progress(done, total);
        }
    }

    fn is_cancelled(&self) -> bool {
        self.0.cancel.as_ref().is_some_and(|cancel| cancel())
    }
}

impl fmt::Debug for Control<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Control").field("threads", &self.threads).finish_non_exhaustive()
    }
}
