//! Why an experiment gives no results.

use subspan_message::{Error, ErrorKind};
use subspan_projection::host::Fault;

/// A projection's fault. Its options and the problem are the user's to mend; anything else is a defect in it.
pub(crate) fn from_fault(label: &str, fault: Fault) -> Error {
    let error = match fault {
        // Every projection shares the sds and the files, so this one only happened to ask first.
        Fault::Problem(error) if error.kind() == ErrorKind::NoEvidence || error.place().file.is_some() => return error,
        Fault::Problem(error) => error,
        Fault::Option { .. } => Error::new(ErrorKind::Setting, fault),
        _ => Error::new(ErrorKind::Projection, fault),
    };
    error.preceded_by(format!("projection \"{label}\": "))
}
