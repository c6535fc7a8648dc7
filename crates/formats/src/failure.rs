//! The errors that every format shares.

use std::fmt::Display;
use std::io;

use subspan_message::{Error, ErrorKind, Result, panics};

/// Why a read failed: the file is no longer what it was when it was opened.
#[derive(Debug, thiserror::Error)]
#[error("changed while it was being read")]
pub(crate) struct Changed;

pub(crate) fn changed(file: &str) -> Error {
    Error::in_file(file, format!(" {Changed}")).remedy("run again when nothing is writing to it")
}

/// A decoder found `file` inconsistent.
pub fn damaged(file: &str, cause: impl Display) -> Error {
    Error::in_file(file, format!(" is damaged or cut off ({cause})")).remedy("save or copy it again")
}

/// Runs `decode`, which reads `file` through another crate, and takes a panic for damage.
pub(crate) fn guarded<T>(file: &str, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    panics::quieten();
    panics::caught(decode).unwrap_or_else(|_| Err(damaged(file, "its contents are inconsistent")))
}

/// A failed read is the system's fault if the system reported it, and else a decoder's complaint.
pub fn reading(file: &str, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => Error::io("read", file.as_ref(), &cause),
        None if cause.get_ref().is_some_and(|inner| inner.is::<Changed>()) => changed(file),
        None => damaged(file, cause),
    }
}

pub(crate) fn spooling(cause: io::Error) -> Error {
    let problem = format!("cannot write a temporary file in {}: {cause}", std::env::temp_dir().display());
    Error::new(ErrorKind::System, problem).remedy("free some space there, or set TMPDIR to another folder")
}

pub(crate) fn opening(path: &std::path::Path, cause: &io::Error) -> Error {
    let shown = path.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path).display();
    let error = match cause.kind() {
        io::ErrorKind::NotFound => Error::data(format!("cannot open {shown}: no such file")).remedy("check the path"),
        _ => Error::data(format!("cannot open {shown}: {cause}")),
    };
    error.placed(|place| place.file = Some(shown.to_string()))
}

pub(crate) fn no_rows(file: &str) -> Error {
    Error::in_file(file, " has no data rows")
}
