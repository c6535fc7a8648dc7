//! The projections that ship with subspan. This is the only place that names them.

use subspan_projection::host::{REGISTRATIONS, Registry, RegistryError};

/// A crate that no code names is not linked, so each is imported as well as listed.
macro_rules! built_in {
    ($($name:ident,)*) => {
        $(use $name as _;)*
        pub(crate) const CRATES: &[&str] = &[$(stringify!($name)),*];
    };
}

built_in! {
    subspan_countsketch,
    subspan_fixed,
    subspan_gaussian,
    subspan_optimal,
    subspan_pca,
    subspan_pls,
    subspan_sgd,
    subspan_sparse,
}

/// The built-in projections, and any others that the program links.
pub(crate) fn registry() -> Result<Registry, RegistryError> {
    Registry::new(&REGISTRATIONS, CRATES)
}
