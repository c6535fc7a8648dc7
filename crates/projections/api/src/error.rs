//! Why a projection gives no basis.

/// Why a projection gives no basis, or a generator no rows. subspan adds the plugin's name, the sweep point and the
/// trial to the message.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(crate) Fault);

impl Error {
    /// A failure that no single option explains.
    pub fn new(message: impl Into<String>) -> Error {
        Error(Fault::Failed(message.into()))
    }

    /// A bad value of the option `key`. subspan adds the option's line and value, so `message` should give the remedy.
    pub fn option(key: &str, message: impl Into<String>) -> Error {
        Error(Fault::Option { key: key.into(), message: message.into() })
    }

    pub(crate) fn problem(error: subspan_core::Error) -> Error {
        Error(Fault::Problem(error))
    }
}

/// How a call to a plugin went wrong.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The plugin blamed an option.
    #[error("{key}: {message}")]
    Option {
        /// The option.
        key: String,
        /// The remedy.
        message: String,
    },
    /// The problem itself cannot be computed.
    #[error(transparent)]
    Problem(#[from] subspan_core::Error),
    /// The plugin returned some other error.
    #[error("{0}")]
    Failed(String),
    /// The plugin read something that it does not declare.
    #[error("{0}")]
    Undeclared(String),
    /// The plugin drew a random number, but is not declared as random.
    #[error("it draws random numbers without declaring so; {0}")]
    UndeclaredRandomness(&'static str),
    /// The plugin panicked.
    #[error("it panicked: {0}")]
    Panicked(String),
    /// What the plugin returned has the wrong shape.
    #[error("{0}")]
    Size(String),
    /// The basis has an entry that is infinite or NaN.
    #[error("it returned a basis with an infinite or NaN entry")]
    NotFinite,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        error.0
    }
}

/// A value, or why a projection cannot give it.
pub type Result<T, E = Error> = std::result::Result<T, E>;
