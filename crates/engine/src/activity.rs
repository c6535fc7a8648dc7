//! What the engine is busy with, for a front to show during long steps.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use subspan_message::interrupt;

use crate::{Error, ErrorKind, Result};

/// The steps in progress on any thread. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    steps: Arc<Mutex<Vec<String>>>,
}

impl Activity {
    fn steps(&self) -> MutexGuard<'_, Vec<String>> {
        self.steps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The step that began last, such as "reading the data".
    pub fn current(&self) -> Option<String> {
        self.steps().last().cloned()
    }

    /// Fails once the work was asked to stop.
    pub fn check(&self) -> Result<()> {
        if interrupt::is_requested() { Err(Error::new(ErrorKind::Interrupted, "interrupted")) } else { Ok(()) }
    }

    pub(crate) fn during<T>(&self, step: &str, work: impl FnOnce() -> T) -> T {
        self.steps().push(step.to_owned());
        let outcome = work();
        let mut steps = self.steps();
        if let Some(place) = steps.iter().rposition(|other| other == step) {
            steps.remove(place);
        }
        outcome
    }
}

pub(crate) const READING: &str = "reading the data";
pub(crate) const EVIDENCE: &str = "choosing the sds by the evidence";
pub(crate) const FACTORISING: &str = "factorising the full model";
