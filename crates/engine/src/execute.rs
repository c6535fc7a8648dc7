//! Runs a plan's blocks on threads, and joins them in order.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use subspan_message::interrupt::inheriting;
use subspan_results::Results;

use crate::blocks::{Assembly, TrialBlock};
use crate::trial::{BlockRun, Graph};
use crate::{Error, ErrorKind, Plan, Result};

/// How often the run looks for a request to stop.
const POLL: Duration = Duration::from_millis(20);

/// Hears how a run goes. It is called on the caller's own thread.
pub trait Observer {
    /// How many of the run's blocks are finished.
    fn progress(&self, _done: u64, _total: u64) {}

    /// Whether the run should stop.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// The run was cancelled, and its journal is safe. It now waits for the trials in flight, and returns `error`.
    fn stopping(&self, _error: &Error) {}
}

/// Keeps finished blocks, so that a later run need not compute them again.
pub trait Journal {
    /// The indices of the blocks that earlier runs finished.
    fn saved_blocks(&self) -> BTreeSet<u64>;
    /// A block of an earlier run, if there is one.
    fn read(&self, index: u64) -> Result<Option<TrialBlock>>;
    /// Takes a block that has just finished.
    fn add(&mut self, block: TrialBlock);
    /// A chance to write, which comes many times a second.
    fn tick(&mut self) -> Result<()>;
    /// The run ends early, for this reason.
    fn stop(&mut self, reason: &Error) -> Result<()>;
}

/// How to run. None of this changes the numbers.
pub struct Execution<'a> {
    /// The most threads to use.
    pub threads: usize,
    /// Hears of progress, and may cancel.
    pub observer: &'a dyn Observer,
    /// Where finished blocks are saved. Without a journal, a run that stops leaves nothing.
    pub journal: Option<&'a mut dyn Journal>,
}

/// The blocks still to run, and the graph of the chunk that they have reached.
struct Queue<I: Iterator> {
    blocks: Peekable<I>,
    graph: Option<(usize, Arc<Graph>)>,
}

/// Tells the workers to stop, whichever way the run ends.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Plan {
    /// Runs every block that the journal lacks. The results record `program_version`. No worker outlives the call.
    pub fn run(&self, mut execution: Execution<'_>, program_version: &str) -> Result<Results> {
        let (started, mut assembly) = (Instant::now(), Assembly::new(&self.job));
        let is_fresh = execution.journal.as_ref().is_none_or(|journal| journal.saved_blocks().is_empty());
        execution.run(self, 0..self.job.blocks, Some(&mut assembly))?;
        assembly.finish(program_version, is_fresh.then(|| started.elapsed().as_secs_f64()))
    }

    /// Runs some `blocks` into the journal, for an [`Assembly`] to join later.
    pub fn run_share(
        &self,
        blocks: impl Iterator<Item = u64> + Clone + Send,
        mut execution: Execution<'_>,
    ) -> Result<()> {
        execution.run(self, blocks, None)
    }

    /// Whether a block of an earlier run has the same numbers when it is computed again.
    pub fn repeats(&self, saved: &TrialBlock) -> bool {
        let task = self.schedule.task(saved.index);
        let graph = Graph::new(self, self.schedule.chunks[task.chunk].points.clone());
        let again = BlockRun::new(self, &graph).run(saved.index, &task, false, &AtomicBool::new(false));
        matches!(again, Ok(Some(again)) if again.means == saved.means)
    }

    fn work(
        &self,
        queue: &Mutex<Queue<impl Iterator<Item = u64>>>,
        has_spare_thread: bool,
        stop: &AtomicBool,
        done: &Sender<Result<TrialBlock>>,
    ) {
        loop {
            let (index, task, graph) = {
                let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
                let Some(index) = queue.blocks.next() else { return };
                let task = self.schedule.task(index);
                // Blocks come chunk by chunk, so a graph and its cache go when the chunk's last block ends.
                let kept = queue.graph.take().filter(|(chunk, _)| *chunk == task.chunk).map(|(_, graph)| graph);
                let graph =
                    kept.unwrap_or_else(|| Arc::new(Graph::new(self, self.schedule.chunks[task.chunk].points.clone())));
                queue.graph = queue.blocks.peek().is_some().then(|| (task.chunk, graph.clone()));
                (index, task, graph)
            };
            let Some(outcome) = BlockRun::new(self, &graph).run(index, &task, has_spare_thread, stop).transpose()
            else {
                return;
            };
            if done.send(outcome).is_err() {
                return;
            }
        }
    }
}

impl Execution<'_> {
    fn run(
        &mut self,
        plan: &Plan,
        blocks: impl Iterator<Item = u64> + Clone + Send,
        assembly: Option<&mut Assembly<'_>>,
    ) -> Result<()> {
        plan.check_machine()?;
        let saved = self.journal.as_ref().map(|journal| journal.saved_blocks()).unwrap_or_default();
        let (total, resumed) = (blocks.clone().count() as u64, saved.len() as u64);
        let workers = plan.usable_threads(self.threads).min(total.saturating_sub(resumed) as usize);
        let has_spare_thread = workers < self.threads;
        let queue =
            &Mutex::new(Queue { blocks: blocks.filter(|block| !saved.contains(block)).peekable(), graph: None });
        let stop = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            let (stopper, (sender, receiver)) = (StopOnDrop(stop), mpsc::channel());
            for sender in std::iter::repeat_n(sender, workers) {
                std::thread::Builder::new()
                    .stack_size(8 << 20)
                    .spawn_scoped(scope, inheriting(move || plan.work(queue, has_spare_thread, stop, &sender)))
                    .map_err(|error| {
                        Error::new(ErrorKind::System, format!("cannot start a thread: {error}"))
                            .remedy("use fewer threads")
                    })?;
            }
            let Err(error) = self.collect(&receiver, resumed, total, assembly) else { return Ok(()) };
            drop(stopper);
            let kept = self.journal.as_mut().map_or(Ok(()), |journal| journal.stop(&error));
            // After any other failure, that one is the one to report.
            if error.kind() == ErrorKind::Interrupted {
                kept?;
                self.observer.stopping(&error);
            }
            Err(error)
        })
    }

    /// Takes blocks as they finish, until `done` reaches `total`.
    fn collect(
        &mut self,
        finished: &Receiver<Result<TrialBlock>>,
        mut done: u64,
        total: u64,
        mut assembly: Option<&mut Assembly<'_>>,
    ) -> Result<()> {
        let (mut joined, mut early) = (0, BTreeMap::new());
        loop {
            let saved = |index| self.journal.as_ref().map_or(Ok(None), |journal| journal.read(index));
            while let Some(assembly) = &mut assembly
                && let Some(block) = early.remove(&joined).map_or_else(|| saved(joined), |block| Ok(Some(block)))?
            {
                assembly.add(&block)?;
                joined += 1;
            }
            self.observer.progress(done, total);
            if done == total {
                return Ok(());
            }
            match finished.recv_timeout(POLL) {
                Ok(block) => {
                    let block = block?;
                    if assembly.is_some() {
                        early.insert(block.index, block.clone());
                    }
                    if let Some(journal) = &mut self.journal {
                        journal.add(block);
                    }
                    done += 1;
                }
                Err(RecvTimeoutError::Disconnected) if !self.observer.is_cancelled() => {
                    return Err(Error::new(ErrorKind::System, "a worker thread stopped unexpectedly"));
                }
                Err(_) => {}
            }
            if self.observer.is_cancelled() {
                if let Some(journal) = &mut self.journal {
                    for block in finished.try_iter().flatten() {
                        journal.add(block);
                        done += 1;
                    }
                }
                let state = if self.journal.is_some() { "saved" } else { "finished" };
                return Err(Error::new(
                    ErrorKind::Interrupted,
                    format!("interrupted, with {done} of {total} blocks {state}"),
                ));
            }
            self.journal.as_mut().map_or(Ok(()), |journal| journal.tick())?;
        }
    }
}
