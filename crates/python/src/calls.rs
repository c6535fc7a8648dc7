//! Runs the engine on threads of its own, while the caller's shows progress and listens for Ctrl-C.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::Builder;
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use subspan_engine::{Activity, Observer};
use subspan_message::interrupt::{Interrupt, between_checkpoints, inheriting, is_requested};
use subspan_message::{Result, Voice};

use crate::errors::{Raised, lock, raise_in};

const POLL: Duration = Duration::from_millis(50);

/// How one call runs.
#[pyclass(frozen, module = "subspan._native")]
pub struct Call {
    threads: usize,
    /// A Python function that shows progress. It takes the number of blocks done, their total, and the step's name.
    watch: Py<PyAny>,
}

/// What a call hands to the work that it runs.
pub struct Work {
    pub threads: usize,
    pub activity: Activity,
    progress: Mutex<(u64, u64)>,
}

impl Observer for Work {
    fn progress(&self, done: u64, total: u64) {
        *lock(&self.progress) = (done, total);
    }

    fn is_cancelled(&self) -> bool {
        is_requested()
    }
}

#[pymethods]
impl Call {
    #[new]
    fn new(threads: Option<usize>, watch: Py<PyAny>) -> Call {
        Call { threads: threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)), watch }
    }
}

impl Call {
    /// Runs `work`, which calls none of the user's functions.
    pub fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&Work) -> Result<T> + Send) -> PyResult<T> {
        self.run_in(py, Voice::Arguments, &Raised::default(), work)
    }

    /// Runs `work`, words its error in `voice`, and raises again what a user's function `raised`.
    ///
    /// Each call has a thread pool of its own, since one from before a fork would have no threads.
    pub fn run_in<T: Send>(
        &self,
        py: Python<'_>,
        voice: Voice,
        raised: &Raised,
        work: impl FnOnce(&Work) -> Result<T> + Send,
    ) -> PyResult<T> {
        let shared = &Work { threads: self.threads, activity: Activity::default(), progress: Mutex::default() };
        subspan_core::limit_threads(self.threads);
        let (interrupt, mut threads) = (Interrupt::default(), Vec::new());
        let start = |thread: rayon::ThreadBuilder| {
            let interrupt = interrupt.clone();
            threads.push(Builder::new().stack_size(8 << 20).spawn(move || _ = interrupt.govern(|| thread.run()))?);
            Ok(())
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).spawn_handler(start).build();
        let outcome = pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start a thread: {error}")));
        let outcome = outcome.and_then(|pool| {
            let ((sender, receiver), governed) = (mpsc::channel(), || inheriting(|| work(shared))().flatten());
            std::thread::scope(|scope| {
                scope.spawn(move || catch_unwind(AssertUnwindSafe(|| _ = sender.send(pool.install(governed)))).is_ok());
                self.wait(py, receiver, shared, &interrupt)
            })
        });
        py.detach(|| threads.into_iter().for_each(|thread| _ = thread.join()));
        outcome?.map_err(|error| raise_in(voice, &error, raised.behind(&error)))
    }

    /// Shows progress and listens for Ctrl-C until the work has ended, by itself or after an interruption.
    fn wait<T: Send>(&self, py: Python<'_>, mut end: Receiver<T>, work: &Work, interrupt: &Interrupt) -> PyResult<T> {
        let mut interruption = None;
        loop {
            let end = &mut end;
            let received = py.detach(move || end.recv_timeout(POLL));
            if !matches!(received, Err(RecvTimeoutError::Timeout)) {
                let failed = |_| PyRuntimeError::new_err("subspan's engine failed");
                return interruption.map_or(received.map_err(failed), Err);
            }
            if interruption.is_none() {
                let (done, total) = *lock(&work.progress);
                let watch = |()| self.watch.call1(py, (done, total, work.activity.current()));
                interruption = py.check_signals().and_then(|()| check_interrupted()).and_then(watch).err();
            }
            if interruption.is_some() {
                interrupt.request();
                stop_functions(py);
            }
        }
    }
}

/// Raises `KeyboardInterrupt` on a thread of a call that was interrupted.
#[pyfunction]
pub fn check_interrupted() -> PyResult<()> {
    if is_requested() { Err(PyKeyboardInterrupt::new_err(())) } else { Ok(()) }
}

/// Runs Python on one of the engine's threads.
pub fn in_python<T>(work: impl FnOnce(Python<'_>) -> T) -> T {
    between_checkpoints(|| Python::attach(work))
}

/// The threads that are in a user's function, by Python's thread id. Lock it only while attached to Python.
static IN_FUNCTIONS: Mutex<BTreeMap<u64, Interrupt>> = Mutex::new(BTreeMap::new());

/// As [`in_python`], for a user's function. Such a function has no checkpoints, so Ctrl-C is raised inside it.
pub fn in_function<T>(work: impl FnOnce(Python<'_>) -> T) -> T {
    in_python(|py| {
        let thread = py.import("threading").and_then(|module| module.call_method0("get_ident")?.extract::<u64>());
        let Some((thread, interrupt)) = thread.ok().zip(Interrupt::current()) else { return work(py) };
        lock(&IN_FUNCTIONS).insert(thread, interrupt);
        let outcome = work(py);
        lock(&IN_FUNCTIONS).remove(&thread);
        outcome
    })
}

/// Interrupts each function of a call that should stop, once.
fn stop_functions(py: Python<'_>) {
    let running = lock(&IN_FUNCTIONS).clone();
    for (thread, _) in running.into_iter().filter(|(_, interrupt)| interrupt.is_requested()) {
        if py.import("subspan._calls").and_then(|calls| calls.call_method1("interrupt", (thread,))).is_ok() {
            lock(&IN_FUNCTIONS).remove(&thread);
        }
    }
}
