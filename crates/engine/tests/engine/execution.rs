//! The journal, progress and cancellation are the caller's, and change no number.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use subspan_engine::{Assembly, Execution, Journal, Observer, Planner, TrialBlock};
use subspan_message::{Error, ErrorKind, Result};
use subspan_projection::{Basis, Declaration};

use crate::support::*;

const JOB: &str =
    "k = [1, 3]\ntrials = 60\nprojection = [{ kind = 'signs' }]\ndata.kind = 'shifted'\nsweep.'data.delta' = [0, 2]";

#[derive(Default)]
struct InMemory {
    earlier: BTreeMap<u64, TrialBlock>,
    new: Vec<TrialBlock>,
    stopped_by: Option<ErrorKind>,
}

impl InMemory {
    fn reopen(&mut self) {
        self.earlier.extend(self.new.drain(..).map(|block| (block.index, block)));
    }
}

impl Journal for InMemory {
    fn saved_blocks(&self) -> BTreeSet<u64> {
        self.earlier.keys().copied().collect()
    }

    fn read(&self, index: u64) -> Result<Option<TrialBlock>> {
        Ok(self.earlier.get(&index).cloned())
    }

    fn add(&mut self, block: TrialBlock) {
        self.new.push(block);
    }

    fn tick(&mut self) -> Result<()> {
        Ok(())
    }

    fn stop(&mut self, reason: &Error) -> Result<()> {
        self.stopped_by = Some(reason.kind());
        Ok(())
    }
}

/// Cancels once it has heard of `limit` finished blocks.
struct Watcher {
    limit: u64,
    heard: RefCell<Vec<(u64, u64)>>,
    was_told: Cell<bool>,
}

impl Watcher {
    fn new(limit: u64) -> Watcher {
        Watcher { limit, heard: RefCell::default(), was_told: Cell::new(false) }
    }
}

impl Observer for Watcher {
    fn progress(&self, done: u64, total: u64) {
        self.heard.borrow_mut().push((done, total));
    }

    fn is_cancelled(&self) -> bool {
        self.heard.borrow().last().is_some_and(|&(done, _)| done >= self.limit)
    }

    fn stopping(&self, _: &Error) {
        self.was_told.set(true);
    }
}

#[test]
fn a_cancelled_run_resumes_from_its_journal_to_the_same_bits() {
    let (plan, mut journal, watcher) = (plan(JOB).unwrap(), InMemory::default(), Watcher::new(5));
    let error = plan.run(Execution { threads: 2, observer: &watcher, journal: Some(&mut journal) }, "").unwrap_err();
    assert_eq!(
        (error.kind(), journal.stopped_by, watcher.was_told.get()),
        (ErrorKind::Interrupted, Some(ErrorKind::Interrupted), true)
    );

    journal.reopen();
    let (saved, total, watcher) = (journal.earlier.len() as u64, plan.blocks(), Watcher::new(u64::MAX));
    let resumed = plan.run(Execution { threads: 3, observer: &watcher, journal: Some(&mut journal) }, "").unwrap();
    assert_eq!(resumed.rows, run(&plan, 1).rows);
    assert!((5..total).contains(&saved) && journal.new.len() as u64 == total - saved);
    let heard = watcher.heard.take();
    assert!(heard.is_sorted() && heard[0] == (saved, total) && heard[heard.len() - 1] == (total, total));
}

#[test]
fn shares_join_to_the_same_bits() {
    let (plan, mut all) = (plan(JOB).unwrap(), InMemory::default());
    for first in [2, 0, 1] {
        let execution = Execution { threads: 2, observer: &Silent, journal: Some(&mut all) };
        plan.run_share((first..plan.blocks()).step_by(3), execution).unwrap();
    }
    all.reopen();
    let mut assembly = Assembly::new(plan.job());
    all.earlier.values().for_each(|block| assembly.add(block).unwrap());
    assert_eq!(assembly.finish("", None).unwrap().rows, run(&plan, 1).rows);
}

#[test]
fn no_worker_outlives_a_run_that_is_cancelled_or_fails() {
    for fails in [false, true] {
        let (started, ended) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (mut registry, counters) = (registry(), (started.clone(), ended.clone()));
        let slow = entry("slow", Declaration::new().random(), move |view, k, _| {
            let is_second = counters.0.fetch_add(1, Ordering::SeqCst) == 1;
            std::thread::sleep(Duration::from_millis(if is_second { 0 } else { 150 }));
            counters.1.fetch_add(1, Ordering::SeqCst);
            Basis::identity(view.features(), if fails && is_second { k + 1 } else { k })
        });
        registry.projections.insert(slow).unwrap();
        let job = experiment("k = 1\ntrials = 7\nprojection = [{ kind = 'slow' }]\ndata.kind = 'shifted'");
        let (plan, watcher) =
            (Planner::new(&registry).plan(&job).unwrap(), Watcher::new(if fails { u64::MAX } else { 1 }));
        let error = plan.run(Execution { threads: 2, observer: &watcher, journal: None }, "").unwrap_err();
        assert_eq!(error.kind(), if fails { ErrorKind::Projection } else { ErrorKind::Interrupted });
        let ended = ended.load(Ordering::SeqCst);
        assert!((2..7).contains(&ended) && started.load(Ordering::SeqCst) == ended);
    }
}
