//! Runs the engine on threads of its own, while the caller's shows progress and listens for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use subspan_engine::{Activity, Observer};
use subspan_message::{Result, Voice};

use crate::errors::{Raised, lock, raise_in};

const POLL: Duration = Duration::from_millis(50);

/// How long an interrupted call waits for its threads. A longer step ends in the background.
const GRACE: Duration = Duration::from_millis(500);

/// How one call runs.
#[pyclass(frozen, module = "subspan._native")]
pub struct Call {
    threads: usize,
    /// Takes the blocks that are done, their total, and the name of the step.
    watch: Py<PyAny>,
}

/// What the work is handed.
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
        self.activity.check().is_err()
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
    /// For work that calls none of the user's functions.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Work) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.run_in(py, Voice::Arguments, &Raised::default(), work)
    }

    /// Each call has a pool of its own, since one from before a fork would have no threads.
    pub fn run_in<T: Send + 'static>(
        &self,
        py: Python<'_>,
        voice: Voice,
        raised: &Raised,
        work: impl FnOnce(&Work) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let shared =
            Arc::new(Work { threads: self.threads, activity: Activity::default(), progress: Mutex::default() });
        subspan_core::limit_threads(self.threads);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).stack_size(8 << 20).build();
        let pool = pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start a thread: {error}")))?;
        let ((sender, mut receiver), own) = (mpsc::channel(), shared.clone());
        // A caller that was interrupted no longer listens.
        pool.spawn(move || _ = catch_unwind(AssertUnwindSafe(move || sender.send(work(&own)).is_ok())));
        let mut wait = |time| {
            let receiver = &mut receiver;
            py.detach(move || receiver.recv_timeout(time))
        };
        loop {
            match wait(POLL) {
                Ok(outcome) => return outcome.map_err(|error| raise_in(voice, &error, raised.behind(&error))),
                Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("subspan's engine failed")),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let (done, total) = *lock(&shared.progress);
            if let Err(interruption) =
                py.check_signals().and_then(|()| self.watch.call1(py, (done, total, shared.activity.current())))
            {
                shared.activity.cancel();
                drop(wait(GRACE));
                return Err(interruption);
            }
        }
    }
}
