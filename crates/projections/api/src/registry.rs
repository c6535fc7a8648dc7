//! The projections that are linked into a program.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Projection;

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

/// The keys of a `[[projection]]` that are not its options.
pub const RESERVED_KEYS: [&str; 4] = ["kind", "label", "legend", "stream"];

/// A projection made from options.
pub struct Configured {
    /// Its files are not loaded yet.
    pub projection: Box<dyn Projection>,
    /// The options with every default filled in.
    pub options: toml::Table,
}

/// Options that do not fit their struct.
pub type OptionsError = serde_path_to_error::Error<toml::de::Error>;

/// One kind of projection.
#[derive(Debug)]
pub struct Registration {
    kind: &'static str,
    module: &'static str,
    configure: fn(toml::Table) -> Result<Configured, OptionsError>,
    schema: fn() -> Schema,
}

impl Registration {
    /// For `register!`.
    pub const fn new<P>(kind: &'static str, module: &'static str) -> Registration
    where
        P: Projection + Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        Registration { kind, module, configure: configure::<P>, schema: inline_schema::<P> }
    }

    /// Its name in experiment files.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The crate that registered it, as Rust spells it.
    pub fn crate_name(&self) -> &'static str {
        self.module.split("::").next().unwrap_or_default()
    }

    /// The projection with these options.
    pub fn configure(&self, options: toml::Table) -> Result<Configured, OptionsError> {
        (self.configure)(options)
    }

    /// The JSON Schema of its options.
    pub fn schema(&self) -> Schema {
        (self.schema)()
    }
}

fn configure<P: Projection + Serialize + DeserializeOwned + 'static>(
    given: toml::Table,
) -> Result<Configured, OptionsError> {
    let projection: P = serde_path_to_error::deserialize(given.clone())?;
    Ok(Configured { options: toml::Table::try_from(&projection).unwrap_or(given), projection: Box::new(projection) })
}

/// A type's JSON Schema, with no references to resolve.
pub fn inline_schema<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
}

/// Whether a word can be a kind or a label.
pub fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

/// Registrations that cannot be used together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RegistryError(String);

/// The projections of a program, one for each kind, sorted by kind.
#[derive(Clone, Debug)]
pub struct Registry {
    entries: Vec<&'static Registration>,
    notices: Vec<String>,
}

impl Registry {
    /// Any registration from outside the `built_in` crates replaces one of the same kind from inside them.
    pub fn new(registrations: &'static [Registration], built_in: &[&str]) -> Result<Registry, RegistryError> {
        let is_built_in = |entry: &Registration| built_in.contains(&entry.crate_name());
        let mut sorted: Vec<&Registration> = registrations.iter().collect();
        sorted.sort_by_key(|entry| (entry.kind, is_built_in(entry), entry.module));
        let mut registry = Registry { entries: Vec::new(), notices: Vec::new() };
        for rivals in sorted.chunk_by(|a, b| a.kind == b.kind) {
            let (first, kind, owner) = (rivals[0], rivals[0].kind, rivals[0].crate_name());
            match rivals.get(1) {
                Some(second) if is_built_in(first) == is_built_in(second) => {
                    let other = second.crate_name();
                    return Err(RegistryError(format!(
                        "the crates {owner} and {other} both register the projection \"{kind}\"; rename one in its `register!`"
                    )));
                }
                Some(_) => {
                    registry.notices.push(format!("the crate {owner} replaces the built-in projection \"{kind}\""))
                }
                None => {}
            }
            if !is_name(kind) {
                return Err(RegistryError(format!(
                    "the crate {owner} registers the kind {kind:?}, but a kind is a letter, then letters, digits, _ or -"
                )));
            }
            let schema = first.schema();
            if let Some(key) = RESERVED_KEYS.iter().find(|key| schema.pointer(&format!("/properties/{key}")).is_some())
            {
                return Err(RegistryError(format!(
                    "the projection \"{kind}\" has an option `{key}`, which is subspan's own key; rename it"
                )));
            }
            registry.entries.push(first);
        }
        Ok(registry)
    }

    /// Sorted by kind.
    pub fn entries(&self) -> &[&'static Registration] {
        &self.entries
    }

    /// The registration of a kind.
    pub fn find(&self, kind: &str) -> Option<&'static Registration> {
        self.entries.iter().copied().find(|entry| entry.kind == kind)
    }

    /// Which built-ins were replaced.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}
