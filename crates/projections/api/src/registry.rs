//! The plugins that a program knows: those linked in, and those that it adds while it runs.

use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Projection;
use crate::read_options::{OptionsError, read_options};

/// A trait that plugins implement.
pub trait Plugin {
    /// What messages call such a plugin.
    const NOUN: &'static str;
    /// The keys of a plugin's TOML table that belong to subspan, and are not the plugin's options.
    const RESERVED_KEYS: &'static [&'static str];
}

impl Plugin for dyn Projection {
    const NOUN: &'static str = "projection";
    const RESERVED_KEYS: &'static [&'static str] = &["kind", "label", "legend", "stream"];
}

/// Whether a word can be a kind or a label.
pub fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

type Configure<P> = dyn Fn(toml::Table) -> Result<Configured<P>, OptionsError> + Send + Sync;

/// One kind of projection, or of generator.
pub struct Entry<P: ?Sized = dyn Projection> {
    /// The kind's name in experiment files.
    pub kind: String,
    /// What supplied the kind, such as a crate.
    pub owner: String,
    /// Whether the kind ships with subspan.
    pub is_built_in: bool,
    /// Whether the program has the kind from its start, so that a command can name it.
    pub is_linked: bool,
    /// The file that a command must load to have the kind.
    pub file: Option<String>,
    /// The path and the checksum of `file`, and of each module that it imports from its folder.
    pub sources: Vec<(String, String)>,
    /// The JSON Schema of the kind's options.
    pub schema: Schema,
    configure: Box<Configure<P>>,
}

impl<P: Plugin + ?Sized + 'static> Entry<P> {
    /// A kind that `owner` supplies. `schema` describes its options, and `configure` makes the plugin from them.
    pub fn new(
        kind: &str,
        owner: &str,
        schema: Schema,
        configure: impl Fn(toml::Table) -> Result<Configured<P>, OptionsError> + Send + Sync + 'static,
    ) -> Self {
        let (kind, owner, configure) = (kind.into(), owner.into(), Box::new(configure));
        Entry { kind, owner, is_built_in: false, is_linked: false, file: None, sources: Vec::new(), schema, configure }
    }

    /// The plugin with these options.
    pub fn configure(&self, options: toml::Table) -> Result<Configured<P>, OptionsError> {
        (self.configure)(options)
    }

    fn check(&self) -> Result<(), String> {
        let (Entry { kind, owner, schema, .. }, noun) = (self, P::NOUN);
        if !is_name(kind) {
            return Err(format!(
                "{owner} registers the kind {kind:?}, but a kind is a letter, then letters, digits, _ or -"
            ));
        }
        match P::RESERVED_KEYS.iter().find(|key| schema.pointer(&format!("/properties/{key}")).is_some()) {
            Some(key) => {
                Err(format!("the {noun} \"{kind}\" has an option `{key}`, which is subspan's own key; rename it"))
            }
            None => Ok(()),
        }
    }
}

/// A short name for a kind with some options, as `optimal-train` is.
#[derive(Clone, Debug)]
pub struct Alias {
    /// The short name.
    pub name: String,
    /// The kind that it stands for.
    pub kind: String,
    /// The options that it sets.
    pub options: toml::Table,
}

/// The projections, or the generators, of a program: one for each kind.
pub struct Registry<P: ?Sized = dyn Projection> {
    entries: Vec<Arc<Entry<P>>>,
    aliases: Vec<Alias>,
    /// A notice for each built-in kind that was replaced.
    pub notices: Vec<String>,
}

impl<P: ?Sized> Default for Registry<P> {
    fn default() -> Self {
        Registry { entries: Vec::new(), aliases: Vec::new(), notices: Vec::new() }
    }
}

impl<P: ?Sized> Clone for Registry<P> {
    fn clone(&self) -> Self {
        Registry { entries: self.entries.clone(), aliases: self.aliases.clone(), notices: self.notices.clone() }
    }
}

impl<P: ?Sized> fmt::Debug for Registry<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.entries.iter().map(|entry| &entry.kind)).finish()
    }
}

impl<P: Plugin + ?Sized + 'static> Registry<P> {
    /// A registry of the linked `registrations`. A kind from one of the `built_in` crates gives way to any other of the
    /// same name.
    pub fn new(registrations: &[Registration<P>], built_in: &[&str]) -> Result<Self, String> {
        let entry = |linked: &Registration<P>| {
            let owner = linked.module.split("::").next().unwrap_or_default();
            let entry = Entry::new(linked.kind, owner, (linked.schema)(), linked.configure);
            Entry { is_built_in: built_in.contains(&owner), is_linked: true, ..entry }
        };
        let mut entries: Vec<Entry<P>> = registrations.iter().map(entry).collect();
        // The linker's order is not fixed, and messages should be.
        entries.sort_by_key(|entry| (!entry.is_built_in, entry.kind.clone(), entry.owner.clone()));
        let mut registry = Registry::default();
        entries.into_iter().try_for_each(|entry| registry.insert(entry))?;
        Ok(registry)
    }

    /// Adds a kind. It may replace a built-in one, with a notice, but no other.
    pub fn insert(&mut self, entry: Entry<P>) -> Result<(), String> {
        entry.check()?;
        let (Entry { kind, owner, .. }, noun) = (&entry, P::NOUN);
        match self.entries.binary_search_by(|known| known.kind.cmp(kind)) {
            Err(place) => self.entries.insert(place, entry.into()),
            Ok(place) if self.entries[place].is_built_in && !entry.is_built_in => {
                self.notices.push(format!("{owner} replaces the built-in {noun} \"{kind}\""));
                self.entries[place] = entry.into();
            }
            Ok(place) => {
                let first = &self.entries[place].owner;
                return Err(format!("{first} and {owner} both register the {noun} \"{kind}\"; rename one"));
            }
        }
        Ok(())
    }

    /// Adds a short name. A kind of the same name takes precedence.
    pub fn add_alias(&mut self, alias: Alias) {
        self.aliases.push(alias);
    }

    /// Every entry, sorted by kind.
    pub fn entries(&self) -> impl Iterator<Item = &Entry<P>> {
        self.entries.iter().map(Arc::as_ref)
    }

    /// The entry of a kind.
    pub fn find(&self, kind: &str) -> Option<&Entry<P>> {
        self.entries().find(|entry| entry.kind == kind)
    }

    /// The short names that no kind has taken.
    pub fn aliases(&self) -> impl Iterator<Item = &Alias> {
        self.aliases.iter().filter(|alias| self.find(&alias.name).is_none())
    }
}

/// Makes a projection known to subspan under a kind: a letter, then letters, digits, `_` or `-`.
///
/// A program gets the projection by naming its crate, as in `use my_projection as _;`. A projection that takes a
/// built-in's kind replaces that built-in. The type is usually declared with [`options!`](crate::options).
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
    /// The plugin, whose files are not loaded yet.
    pub plugin: Box<P>,
    /// The options with every default filled in.
    pub options: toml::Table,
}

/// One linked kind of projection, or of generator.
pub struct Registration<P: ?Sized = dyn Projection> {
    /// The kind's name in experiment files.
    pub kind: &'static str,
    /// The path of the module that registered it.
    pub module: &'static str,
    /// Makes the plugin from its options.
    pub configure: fn(toml::Table) -> Result<Configured<P>, OptionsError>,
    /// Gives the JSON Schema of the options.
    pub schema: fn() -> Schema,
}

impl Registration {
    /// The registration that `register!` links.
    pub const fn new<P>(kind: &'static str, module: &'static str) -> Registration
    where
        P: Projection + Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        Registration { kind, module, configure: configure::<P>, schema: inline_schema::<P> }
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
