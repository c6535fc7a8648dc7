//! The engine's errors as exceptions, and exceptions on their way through the engine.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use subspan_message::{Code, Error, ErrorKind, Notices, Place, Voice};

const MOST_KEPT: usize = 64;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The exception that the package makes of an error.
pub fn raise(error: impl Into<Error>) -> PyErr {
    raise_in(Voice::Arguments, &error.into(), None)
}

/// As [`raise`], in a given `voice`. A `cause` is raised itself, with a note from `error` of where it happened.
pub fn raise_in(voice: Voice, error: &Error, cause: Option<PyErr>) -> PyErr {
    let kind = match error.kind() {
        _ if error.is_input() => "input",
        ErrorKind::Projection | ErrorKind::Generator => "plugin",
        _ => "system",
    };
    let Place { key, file, .. } = error.place().clone();
    let names_its_cause = file.is_some() || error.text().settings().next().is_some();
    let key = key.filter(|_| voice == Voice::Arguments && !names_its_cause);
    Python::attach(|py| {
        let (code, parts) =
            (error.code().map(|code| format!("{code:?}")), error.parts().map(|part| part.worded(voice)));
        let arguments = (kind, code, parts, key, cause.map(|cause| cause.into_value(py)));
        let made = py.import("subspan._errors").and_then(|module| module.call_method1("from_engine", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// For each notice, whether it is a warning, and its text.
pub type WordedNotices = Vec<(bool, String)>;

pub fn worded(notices: &Notices, voice: Voice) -> WordedNotices {
    notices.iter().map(|notice| (notice.is_warning, notice.text.worded(voice))).collect()
}

/// The exceptions that a user's functions raised. The engine's error for one carries its index as [`Code::Raised`].
#[derive(Clone, Default)]
pub struct Raised {
    kept: Arc<Mutex<Vec<PyErr>>>,
    /// Whether to print the first with its traceback, since on the command line nothing raises it again.
    is_printed: bool,
}

impl Raised {
    pub fn printed() -> Raised {
        Raised { is_printed: true, ..Raised::default() }
    }

    /// Keeps `exception`, and returns an error of this `kind` that stands for it in the engine.
    pub fn keep(&self, py: Python<'_>, exception: PyErr, kind: ErrorKind) -> subspan_projection::Error {
        let error = Error::new(kind, format!("it raised {exception}"));
        let mut kept = lock(&self.kept);
        let place = kept.len();
        // A failing sweep point fails in every block, and each exception holds its frames' arrays.
        if place < MOST_KEPT {
            kept.push(exception.clone_ref(py));
        }
        drop(kept);
        if self.is_printed && place == 0 {
            exception.display(py);
        }
        subspan_projection::host::plugin_failure(error.coded(Code::Raised(place)))
    }

    /// The exception behind `error`, if there is one. The first exception stands in for any that was not kept.
    pub fn behind(&self, error: &Error) -> Option<PyErr> {
        let kept = std::mem::take(&mut *lock(&self.kept));
        let Code::Raised(place) = error.code()? else { return None };
        kept.into_iter().nth(if place < MOST_KEPT { place } else { 0 })
    }
}
