//! Why a call failed.

use std::fmt;

pub use subspan_message::ErrorKind;
use subspan_message::{Notices, Voice};

use super::Results;

/// Why a call failed. Its text names the cause, and its methods give the parts of that as values.
///
/// ```
/// let error = subspan::Method::named("pac").unwrap_err();
/// assert_eq!(error.kind(), subspan::ErrorKind::Setting);
/// ```
#[derive(Clone)]
pub struct Error {
    cause: subspan_message::Error,
    finished: Option<Box<Results>>,
}

impl Error {
    /// Not a `From`, which would make the internal crates' errors part of the interface.
    pub(super) fn of(cause: impl Into<subspan_message::Error>) -> Error {
        Error { cause: cause.into(), finished: None }
    }

    /// For an experiment that was built in code and has no lines to point to. The text starts with the key at fault.
    pub(super) fn located(cause: subspan_message::Error) -> Error {
        Error::of(subspan_runner::Document::default().locate(cause))
    }

    pub(super) fn new(kind: ErrorKind, problem: impl fmt::Display) -> Error {
        Error::of(subspan_message::Error::new(kind, problem))
    }

    pub(super) fn with_finished(self, results: Results) -> Error {
        Error { finished: Some(Box::new(results)), ..self }
    }

    /// If only some points of a sweep failed, the results of the others.
    pub fn finished(&self) -> Option<&Results> {
        self.finished.as_deref()
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    /// The setting at fault, as the key of an experiment file, such as `k` or `data.split`.
    pub fn key(&self) -> Option<&str> {
        self.cause.place().key.as_deref().filter(|key| !key.is_empty())
    }

    /// The file or matrix at fault.
    pub fn file(&self) -> Option<&str> {
        self.cause.place().file.as_deref()
    }

    /// The line or row at fault in the [`file`](Self::file), counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.cause.place().line
    }

    /// The column at fault in the [`file`](Self::file): its name, or its number from 1.
    pub fn column(&self) -> Option<&str> {
        self.cause.place().column.as_deref()
    }

    /// What to do about the error, if it gives advice separately from its cause. Settings are spelt as in an experiment
    /// file.
    pub fn remedy(&self) -> Option<String> {
        Some(self.cause.advice().worded(Voice::Keys)).filter(|remedy| !remedy.is_empty())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(formatter)
    }
}

/// Leaves out the finished results, which could fill many screens.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Error").field(&self.cause).finish()
    }
}

impl std::error::Error for Error {}

/// A value, or why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The text of the warnings among `notices`, or of the notes if `warnings` is false.
pub(super) fn worded(notices: &Notices, warnings: bool) -> Vec<String> {
    notices
        .iter()
        .filter(|notice| notice.is_warning == warnings)
        .map(|notice| notice.text.worded(Voice::Keys))
        .collect()
}
