//! Why a projection gives no basis.

use std::fmt;

use crate::declaration::{Language, Read};

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Other(String),
    Option { key: String, message: String },
    Undeclared(Read, Language),
    Problem(subspan_core::Error),
}

/// Why a projection gives no basis, or a generator no rows. subspan adds its name, the sweep point and the trial.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) Kind);

impl Error {
    /// A failure that no single option explains.
    pub fn new(message: impl Into<String>) -> Error {
        Error(Kind::Other(message.into()))
    }

    /// A bad value of the option `key`. subspan adds its line and value, so `message` should give the remedy.
    pub fn option(key: &str, message: impl Into<String>) -> Error {
        Error(Kind::Option { key: key.into(), message: message.into() })
    }

    pub(crate) fn problem(error: subspan_core::Error) -> Error {
        Error(Kind::Problem(error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Other(message) => formatter.write_str(message),
            Kind::Option { key, message } => write!(formatter, "{key}: {message}"),
            Kind::Undeclared(read, language) => {
                write!(formatter, "it reads more than it declares; {}", language.how_to_declare(*read))
            }
            Kind::Problem(error) => error.fmt(formatter),
        }
    }
}

impl std::error::Error for Error {}

/// A value, or why a projection cannot give it.
pub type Result<T, E = Error> = std::result::Result<T, E>;
