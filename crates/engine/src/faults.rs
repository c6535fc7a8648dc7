//! A projection's failures, as errors.

use subspan_message::{Error, ErrorKind};
use subspan_projection::host::Fault;

/// A projection's options and the problem are the user's to mend; anything else is a defect in the projection.
pub fn plugin_error(fault: Fault) -> Error {
    match fault {
        Fault::Problem(error) => error,
        Fault::Option { .. } => Error::new(ErrorKind::Setting, fault),
        _ => Error::new(ErrorKind::Projection, fault),
    }
}

/// Names the projection that met `error`.
pub(crate) fn in_projection(label: &str, error: Error) -> Error {
    in_method(format!("projection \"{label}\": "), error)
}

/// Starts `error` with the `name` of the method that met it.
pub(crate) fn in_method(name: String, error: Error) -> Error {
    // Every method shares the sds and the data, so this one only happened to ask first.
    if matches!(error.kind(), ErrorKind::NoEvidence | ErrorKind::Generator) || error.place().file.is_some() {
        return error;
    }
    error.preceded_by(name)
}

/// The error for a fault of the projection with this label.
pub fn projection_error(label: &str, fault: Fault) -> Error {
    in_projection(label, plugin_error(fault))
}
