//! Why an experiment gives no results.

use std::path::Path;

use subspan_projection::host::Fault;

/// A failure, as a whole message for the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The experiment, its files or the request must change.
    #[error("{0}")]
    Input(String),
    /// Something else went wrong, such as a plugin or the disk.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn new(is_input: bool, message: String) -> Error {
        if is_input { Error::Input(message) } else { Error::Failed(message) }
    }

    pub(crate) fn io(action: &str, path: &Path, error: &std::io::Error) -> Error {
        Error::Failed(format!("cannot {action} {}: {error}", path.display()))
    }

    /// A projection's fault. Its options and the problem are the user's to mend; anything else is a defect in it.
    pub(crate) fn from_fault(label: &str, fault: Fault) -> Error {
        let is_input = match &fault {
            // Every projection shares the sds, so this one only happened to ask first.
            Fault::Problem(error @ subspan_core::Error::NoEvidence(_)) => return error.clone().into(),
            Fault::Problem(error) => error.is_input(),
            other => matches!(other, Fault::Option { .. }),
        };
        Error::new(is_input, format!("projection \"{label}\": {fault}"))
    }

    /// The same kind of error, with `before` and `after` around its message.
    pub(crate) fn within(self, before: &str, after: &str) -> Error {
        Error::new(self.is_input(), format!("{before}{self}{after}"))
    }

    /// Whether the user can mend this by changing the input.
    pub fn is_input(&self) -> bool {
        matches!(self, Error::Input(_))
    }
}

impl From<subspan_core::Error> for Error {
    fn from(error: subspan_core::Error) -> Error {
        Error::new(error.is_input(), error.to_string())
    }
}

impl From<subspan_io::Error> for Error {
    fn from(error: subspan_io::Error) -> Error {
        Error::new(error.is_input(), error.to_string())
    }
}

/// A value, or why there is none.
pub type Result<T> = std::result::Result<T, Error>;
