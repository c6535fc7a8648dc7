//! What can go wrong in the mathematics.

use subspan_message::{Error, ErrorKind, key, text};

/// The error for a quantity, `what`, that 64-bit floats cannot hold or resolve.
pub fn numerical_error(what: &str) -> Error {
    let cause = "the data, the basis, noise_sd and prior_sd span too many orders of magnitude";
    Error::new(ErrorKind::Numerical, format!("{what} cannot be computed in 64-bit floats: {cause}"))
        .remedy("standardise the data, or bring the scales closer together")
}

pub(crate) fn no_evidence(why: &str) -> Error {
    Error::new(ErrorKind::NoEvidence, format!("{why}, so the evidence cannot choose the sds")).remedy(text!(
        "give both {} and {}",
        key("model.noise_sd"),
        key("model.prior_sd")
    ))
}
