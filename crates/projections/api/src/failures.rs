//! The outcome of conformance checks, for projections and generators alike.

use std::fmt;

/// The checks that a projection or a generator failed.
pub struct Failures(pub(crate) Vec<(&'static str, String)>);

impl Failures {
    /// The names of the failed checks.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| *name)
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, reason)| write!(formatter, "\nconformance check `{name}` failed: {reason}"))
    }
}

/// The same as `Display`, so that `unwrap` prints the reasons.
impl fmt::Debug for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Failures {}

/// `Ok` if no check `failed`, or else the checks that did, each with its reason.
pub fn failures(failed: Vec<(&'static str, String)>) -> Result<(), Failures> {
    if failed.is_empty() { Ok(()) } else { Err(Failures(failed)) }
}
