//! The errors that the commands raise themselves.

use subspan_message::{Error, ErrorKind};

/// A request that the user must change. The program exits with 2.
pub fn bad_input(message: impl Into<String>) -> anyhow::Error {
    Error::new(ErrorKind::Setting, message.into()).into()
}
