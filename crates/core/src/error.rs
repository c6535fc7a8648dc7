//! What can go wrong in the mathematics.

/// A problem that cannot be computed. Errors are cloned because lazy values hand one failure to every caller.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Sizes that do not match, or a value that is not allowed.
    #[error("{0}")]
    Invalid(String),
    /// A quantity that 64-bit floats cannot hold or resolve.
    #[error(
        "{0} cannot be computed in 64-bit floats: the data, the basis, noise_sd and prior_sd span too many orders of \
         magnitude. Standardise the data, or bring the scales closer together"
    )]
    Numerical(&'static str),
    /// The evidence has nothing to choose the sds from.
    #[error(
        "{0}, so the evidence cannot choose the sds. Give both: noise_sd and prior_sd under [model], or --noise-sd and \
         --prior-sd to compare and fit"
    )]
    NoEvidence(&'static str),
    /// A [`RowSource`](crate::RowSource) failed.
    #[error("{message}")]
    Source {
        /// The source's own words.
        message: String,
        /// Whether the data are at fault, rather than the machine.
        is_input: bool,
    },
}

impl Error {
    /// Whether the user can mend this by changing the input.
    pub fn is_input(&self) -> bool {
        !matches!(self, Error::Source { is_input: false, .. })
    }
}

/// A value, or why it cannot be computed.
pub type Result<T> = std::result::Result<T, Error>;
