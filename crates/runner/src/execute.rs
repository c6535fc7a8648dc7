//! Runs a plan's blocks on threads, saves them as they finish, and joins them in order.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use subspan_results::Results;

use crate::store::{Assembly, Block, Journal, Shard};
use crate::trial::{Graph, Runner};
use crate::{Error, Plan, Result};

/// How often the run looks for a request to stop.
const POLL: Duration = Duration::from_millis(20);

/// Hears how a run goes.
pub trait Observer {
    /// Something that the user should know.
    fn notice(&self, message: &str);
    /// How many of the run's blocks are finished.
    fn progress(&self, done: u64, total: u64);
    /// Whether the user has asked the run to stop.
    fn is_interrupted(&self) -> bool;
}

/// Where and how to run. None of this changes the results.
#[derive(Clone, Debug)]
pub struct RunOptions {
    /// The results folder.
    pub dir: PathBuf,
    /// At least 1.
    pub threads: usize,
    /// Run only this share, and keep its blocks for [`merge`](crate::merge).
    pub shard: Option<Shard>,
    /// Ignore saved work.
    pub fresh: bool,
}

/// A run whose trials are done. It still holds the folder.
pub struct Finished {
    plan: Arc<Plan>,
    journal: Journal,
    results: Option<Results>,
}

impl Finished {
    /// Hands the results to `write`. A shard has no results.
    pub fn publish<E: From<Error>>(
        mut self,
        write: impl FnOnce(&Results) -> std::result::Result<(), E>,
    ) -> std::result::Result<Option<(Results, SavedWork)>, E> {
        let Some(results) = self.results else { return Ok(None) };
        if let Err(error) = write(&results) {
            // The first failure is the one to report, and this one most likely has the same cause.
            let _ = self.journal.save(&self.plan.job, true);
            return Err(error);
        }
        Ok(Some((results, SavedWork(Some(self.journal).filter(Journal::is_started)))))
    }
}

/// The blocks of a published run. They stay until the whole command is done, so that it can resume past this run.
pub struct SavedWork(Option<Journal>);

impl SavedWork {
    /// Deletes them, since the results stand in their place.
    pub fn discard(self) -> Result<()> {
        self.0.map_or(Ok(()), Journal::discard)
    }
}

/// The blocks still to run, and the graph of the chunk that they have reached.
struct Queue {
    blocks: Peekable<Box<dyn Iterator<Item = u64> + Send>>,
    graph: Option<(usize, Arc<Graph>)>,
}

/// Tells the workers to stop, whichever way the run ends.
struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn work(
    plan: &Plan,
    queue: &Mutex<Queue>,
    has_spare_thread: bool,
    stop: &AtomicBool,
    done: &Sender<(u64, Result<Block>)>,
) {
    loop {
        let (index, task, graph) = {
            let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(index) = queue.blocks.next() else { return };
            let task = plan.schedule.task(index);
            // Blocks come chunk by chunk, so a graph and its cache go when the chunk's last block ends.
            let kept = queue.graph.take().filter(|(chunk, _)| *chunk == task.chunk).map(|(_, graph)| graph);
            let graph =
                kept.unwrap_or_else(|| Arc::new(Graph::new(plan, plan.schedule.chunks[task.chunk].points.clone())));
            queue.graph = queue.blocks.peek().is_some().then(|| (task.chunk, graph.clone()));
            (index, task, graph)
        };
        let Some(outcome) = Runner::new(plan, &graph).run(index, &task, has_spare_thread, stop).transpose() else {
            return;
        };
        if done.send((index, outcome)).is_err() {
            return;
        }
    }
}

/// Runs what the folder does not hold already.
pub fn run(plan: Arc<Plan>, options: &RunOptions, observer: &dyn Observer) -> Result<Finished> {
    let (started, job) = (Instant::now(), &plan.job);
    let mut journal = Journal::open(&options.dir, options.shard, job, options.fresh, observer)?;
    let (own, saved) = (options.shard.unwrap_or(Shard::WHOLE).blocks(job.blocks), journal.saved_blocks());
    let (total, resumed) = (own.size_hint().0 as u64, saved.len() as u64);
    let blocks: Box<dyn Iterator<Item = u64> + Send> = Box::new(own.filter(move |block| !saved.contains(block)));
    if resumed > 0 {
        observer.notice(&format!(
            "resuming in {}: {resumed} of {total} blocks are already done (--fresh starts over)",
            options.dir.display()
        ));
    }

    // The workers are not joined: an interrupted run must not wait for a long factorisation to end.
    let (stop, (sender, receiver)) = (StopOnDrop(Arc::default()), mpsc::channel());
    let workers = plan.usable_threads(options.threads).min(total.saturating_sub(resumed) as usize);
    let (has_spare_thread, queue) =
        (workers < options.threads, Arc::new(Mutex::new(Queue { blocks: blocks.peekable(), graph: None })));
    for _ in 0..workers {
        let (plan, queue, stop, sender) = (plan.clone(), queue.clone(), stop.0.clone(), sender.clone());
        std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn(move || work(&plan, &queue, has_spare_thread, &stop, &sender))
            .map_err(|error| {
                Error::new(crate::ErrorKind::System, format!("cannot start a thread: {error}; lower --threads"))
            })?;
    }
    drop(sender);

    let mut assembly = options.shard.is_none().then(|| Assembly::new(job));
    let (mut done, mut joined, mut early) = (resumed, 0, BTreeMap::new());
    loop {
        while let Some(assembly) = &mut assembly
            && let Some(block) = early.remove(&joined).map_or_else(|| journal.read(joined), |block| Ok(Some(block)))?
        {
            assembly.add(&block)?;
            joined += 1;
        }
        observer.progress(done, total);
        if done == total {
            break;
        }
        let failure = match receiver.recv_timeout(POLL) {
            Ok((index, Ok(block))) => {
                early.extend(assembly.is_some().then(|| (index, block.clone())));
                journal.add(block);
                done += 1;
                None
            }
            Ok((_, Err(error))) => Some(error),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => {
                Some(Error::new(crate::ErrorKind::System, "a worker thread stopped unexpectedly"))
            }
        };
        let is_interrupted = observer.is_interrupted();
        if journal.is_due() || is_interrupted || (failure.is_some() && journal.is_started()) {
            journal.save(job, is_interrupted)?;
        }
        if let Some(error) = failure {
            return Err(error);
        } else if is_interrupted {
            return Err(Error::new(
                crate::ErrorKind::Interrupted,
                format!("interrupted, with {done} of {total} blocks saved; the same command resumes from there"),
            ));
        }
    }
    if options.shard.is_some() || journal.is_started() {
        journal.save(job, options.shard.is_some())?;
    }
    let seconds = (resumed == 0).then(|| started.elapsed().as_secs_f64());
    let results = assembly.map(|assembly| assembly.finish(env!("CARGO_PKG_VERSION"), seconds)).transpose()?;
    Ok(Finished { plan, journal, results })
}
