//! The errors of a results folder that several places give.

use std::fmt::Display;
use std::io;
use std::path::Path;

use subspan_message::{Code, Error};

/// For a refusal by the system, as on a full disk.
pub(crate) fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::io(action, path, &cause)
}

/// A file is missing, edited, or from another run.
pub(crate) fn damaged(path: &Path, reason: impl Display) -> Error {
    let problem = format!("{} is damaged: {reason}. Restore it, or run the experiment again.", path.display());
    Error::data(problem).coded(Code::NoResults)
}

/// An error that choosing another folder would avoid. `problem` continues the sentence that `path` starts.
pub(crate) fn unusable_folder(path: &Path, problem: &str) -> Error {
    Error::data(format!("{} {problem}", path.display())).coded(Code::FolderUnfit)
}

/// Writing would replace something that no run wrote.
pub(crate) fn not_ours(path: &Path) -> Error {
    unusable_folder(path, "is in the way, and no earlier run wrote it. Move it, or choose another folder.")
}
