//! subspan for Rust programs that hold their data as faer matrices.

mod comparison;
mod method;
mod model;
mod regression;

pub use comparison::{Comparison, Scores};
pub use method::Method;
pub(crate) use model::Weights;
pub use model::{Model, Prediction};
pub use regression::{Regression, Settings};

/// Why a call failed. Its text names the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// Not a `From`, which would make the internal crates' errors part of the interface.
    fn of(cause: impl std::fmt::Display) -> Error {
        Error(cause.to_string())
    }
}

/// A value, or why there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;
