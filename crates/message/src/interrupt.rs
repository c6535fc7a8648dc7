//! Stops long work on request, so that a caller can join its threads at once.
//!
//! Long loops call [`checkpoint`], which unwinds without a panic's message. That spares every matrix product a
//! `Result`, and leaves a value that was being computed once unset. Nothing unwinds outside [`Interrupt::govern`].

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, ErrorKind, Result};

thread_local! {
    static CURRENT: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
    static UNWINDS: Cell<bool> = const { Cell::new(false) };
}

/// What a checkpoint unwinds with.
struct Stopped;

/// A way to ask some work to stop. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// The interrupt that governs this thread, if any does.
    pub fn current() -> Option<Interrupt> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Asks the work to stop.
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the work was asked to stop.
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Runs `work`, which fails at its first checkpoint after a request.
    pub fn govern<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let (outer, unwound) = (CURRENT.replace(Some(self.clone())), UNWINDS.replace(true));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        CURRENT.set(outer);
        UNWINDS.set(unwound);
        outcome.map_err(|cause| match cause.is::<Stopped>() {
            true => Error::new(ErrorKind::Interrupted, "interrupted"),
            false => resume_unwind(cause),
        })
    }
}

/// Whether this thread's work was asked to stop.
pub fn is_requested() -> bool {
    CURRENT.with_borrow(|current| current.as_ref().is_some_and(Interrupt::is_requested))
}

/// Leaves the work, if it was asked to stop.
pub fn checkpoint() {
    if UNWINDS.get() && is_requested() {
        resume_unwind(Box::new(Stopped));
    }
}

/// `work`, governed as this thread is, for another to run. Whoever joins that thread must then call [`checkpoint`].
pub fn inheriting<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> Result<T> {
    let interrupt = Interrupt::current().filter(|_| UNWINDS.get());
    move || match interrupt {
        Some(interrupt) => interrupt.govern(work),
        None => Ok(work()),
    }
}

/// Runs code that cannot be unwound through, such as an interpreter's, between two checkpoints.
pub fn between_checkpoints<T>(work: impl FnOnce() -> T) -> T {
    checkpoint();
    let unwound = UNWINDS.replace(false);
    let outcome = work();
    UNWINDS.set(unwound);
    checkpoint();
    outcome
}

#[test]
fn only_governed_work_stops_and_its_threads_stop_with_it() {
    let interrupt = Interrupt::default();
    assert_eq!(interrupt.govern(checkpoint).ok(), Some(()));
    interrupt.request();
    assert_eq!(interrupt.govern(checkpoint).unwrap_err().kind(), ErrorKind::Interrupted);
    assert!(interrupt.govern(|| std::thread::spawn(inheriting(checkpoint)).join().unwrap()).unwrap().is_err());
    assert!(inheriting(checkpoint)().is_ok() && !is_requested());
}
