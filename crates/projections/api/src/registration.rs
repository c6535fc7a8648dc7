//! The projections that are linked into a program.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Projection;
use crate::misfit::{OptionsError, read_options};

/// Makes a projection known to subspan under a kind: a letter, then letters, digits, `_` or `-`.
///
/// A program gets it by naming its crate, as in `use my_projection as _;`. If it takes a built-in's kind, it replaces
/// that one. The type is usually declared with [`options!`](crate::options).
#[macro_export]
macro_rules! register {
    ($kind:expr, $projection:ty $(,)?) => {
        const _: () = {
            #[$crate::linkme::distributed_slice($crate::host::REGISTRATIONS)]
            #[linkme(crate = $crate::linkme)]
            static REGISTRATION: $crate::host::Registration =
                $crate::host::Registration::new::<$projection>($kind, ::core::module_path!());
        };
    };
}

/// Every `register!` in the program, in no fixed order.
#[linkme::distributed_slice]
pub static REGISTRATIONS: [Registration];

/// A projection, or a generator, made from options.
pub struct Configured<P: ?Sized = dyn Projection> {
    /// Its files are not loaded yet.
    pub plugin: Box<P>,
    /// The options with every default filled in.
    pub options: toml::Table,
}

/// One kind of projection, or of generator.
pub struct Registration<P: ?Sized = dyn Projection> {
    pub(crate) kind: &'static str,
    module: &'static str,
    pub(crate) configure: fn(toml::Table) -> Result<Configured<P>, OptionsError>,
    pub(crate) schema: fn() -> Schema,
}

impl Registration {
    /// For `register!`.
    pub const fn new<P>(kind: &'static str, module: &'static str) -> Registration
    where
        P: Projection + Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        Registration::with(kind, module, configure::<P>, inline_schema::<P>)
    }
}

impl<P: ?Sized> Registration<P> {
    /// From its parts.
    pub const fn with(
        kind: &'static str,
        module: &'static str,
        configure: fn(toml::Table) -> Result<Configured<P>, OptionsError>,
        schema: fn() -> Schema,
    ) -> Self {
        Registration { kind, module, configure, schema }
    }

    /// The crate that registered it, as Rust spells it.
    pub(crate) fn crate_name(&self) -> &'static str {
        self.module.split("::").next().unwrap_or_default()
    }
}

fn configure<P: Projection + Serialize + DeserializeOwned + 'static>(
    given: toml::Table,
) -> Result<Configured, OptionsError> {
    let projection: P = read_options(given.clone())?;
    Ok(Configured { options: toml::Table::try_from(&projection).unwrap_or(given), plugin: Box::new(projection) })
}

/// A type's JSON Schema, with no references to resolve.
pub fn inline_schema<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
}
