//! The projections that ship with subspan. Only this file links them in.

use subspan_engine::Registry;
use subspan_message::{Error, ErrorKind, Result};
use subspan_projection::host::{self, Alias, REGISTRATIONS};

/// A crate that no code names is not linked, so each is imported as well as listed.
macro_rules! built_in {
    ($($name:ident,)*) => {
        $(use $name as _;)*
        const CRATES: &[&str] = &[$(stringify!($name)),*];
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

/// The projections that a comparison ranks unless the user names others.
pub const USUAL: [&str; 8] =
    ["pca", "pls", "gaussian", "achlioptas", "sparse", "optimal", "optimal-train", "optimal-reference"];

/// The built-in projections and generators, and any others that the program links.
pub fn registry() -> Result<Registry> {
    let projections = host::Registry::new(&REGISTRATIONS, CRATES);
    let mut registry = Registry::new(projections.map_err(|error| Error::new(ErrorKind::Projection, error))?)?;
    for inputs in ["train", "reference"] {
        registry.projections.add_alias(Alias {
            name: format!("optimal-{inputs}"),
            kind: "optimal".into(),
            options: toml::toml! { inputs = inputs },
        });
    }
    Ok(registry)
}
