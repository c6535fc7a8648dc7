//! What can go wrong with a results folder.

use std::io;
use std::path::{Path, PathBuf};

use subspan_message::ErrorKind;

/// A results folder could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no `run.json` of subspan's.
    #[error("{} is not a results folder: {reason}. Give a folder that `subspan run` wrote.", dir.display())]
    NotResults {
        /// The folder.
        dir: PathBuf,
        /// What was found instead.
        reason: &'static str,
    },
    /// A run stopped while it was replacing files.
    #[error("{} is unfinished: a run stopped while it was writing there. Run the same command again.", dir.display())]
    Unfinished {
        /// The folder.
        dir: PathBuf,
    },
    /// A file is missing, edited, or from another run.
    #[error("{} is damaged: {reason}. Restore it, or run the experiment again.", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A later subspan wrote the folder.
    #[error("{} has format version {found}, and this subspan reads up to {known}. Upgrade subspan.", path.display())]
    Newer {
        /// Its `run.json`.
        path: PathBuf,
        /// The folder's format version.
        found: u64,
        /// The latest that this program knows.
        known: u64,
    },
    /// Writing would replace something that no run wrote.
    #[error(
        "{} is in the way, and no earlier run wrote it. Move it, or choose another folder.",
        path.display()
    )]
    Foreign {
        /// The file in the way.
        path: PathBuf,
    },
    /// Writing would replace a file that its owner has protected.
    #[error("{} is read-only. Make it writable, or choose another folder.", path.display())]
    ReadOnly {
        /// The file.
        path: PathBuf,
    },
    /// Writing would replace or change what the run reads.
    #[error("{} is an input of this run, and its results would go there. Choose another folder.", path.display())]
    OwnInput {
        /// The input.
        path: PathBuf,
    },
    /// A drawn file's name is not that of a figure or of the page.
    #[error("`{name}` cannot be a file of a results folder. Name figures with letters, digits, `_`, `-` and `.`.")]
    BadName {
        /// The name.
        name: String,
    },
    /// The stored experiment's figures cannot be read.
    #[error("the figures in experiment.toml cannot be read: {0}")]
    Figures(String),
    /// The system refused, as on a full disk.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was being done.
        action: &'static str,
        /// To which file.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
}

impl Error {
    /// Whether the user's input is at fault (exit 2), and not the system (exit 1).
    pub fn is_input(&self) -> bool {
        !matches!(self, Error::Io { .. })
    }

    /// Whether another folder would do. A front may add how to name one.
    pub fn is_about_the_place(&self) -> bool {
        matches!(self, Error::Foreign { .. } | Error::ReadOnly { .. } | Error::OwnInput { .. })
    }

    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io { action, path: path.to_owned(), cause }
    }

    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Error {
        Error::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }
}

impl From<Error> for subspan_message::Error {
    fn from(error: Error) -> Self {
        Self::new(if error.is_input() { ErrorKind::Data } else { ErrorKind::System }, error)
    }
}
