//! The plugins that a program knows: those linked in, and those that it adds while it runs.

use std::fmt;
use std::sync::Arc;

use schemars::Schema;

use crate::Projection;
use crate::misfit::OptionsError;
use crate::registration::{Configured, Registration};

/// A trait that plugins implement.
pub trait Plugin {
    /// What messages call one.
    const NOUN: &'static str;
    /// The keys of its table that are not its options.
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

/// Registrations that cannot be used together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RegistryError(String);

type Configure<P> = dyn Fn(toml::Table) -> Result<Configured<P>, OptionsError> + Send + Sync;

/// One kind of projection, or of generator.
pub struct Entry<P: ?Sized = dyn Projection> {
    kind: String,
    owner: String,
    is_built_in: bool,
    is_linked: bool,
    schema: Schema,
    configure: Arc<Configure<P>>,
    file: Option<String>,
}

impl<P: ?Sized> Clone for Entry<P> {
    fn clone(&self) -> Self {
        let Entry { kind, owner, schema, configure, file, .. } = self;
        let (kind, owner, schema, file) = (kind.clone(), owner.clone(), schema.clone(), file.clone());
        Entry { kind, owner, schema, file, configure: configure.clone(), ..*self }
    }
}

impl<P: Plugin + ?Sized + 'static> Entry<P> {
    /// A kind that `owner` supplies. `schema` describes its options, and `configure` makes the plugin from them.
    pub fn new(
        kind: &str,
        owner: &str,
        schema: Schema,
        configure: impl Fn(toml::Table) -> Result<Configured<P>, OptionsError> + Send + Sync + 'static,
    ) -> Self {
        Entry {
            kind: kind.into(),
            owner: owner.into(),
            is_built_in: false,
            is_linked: false,
            schema,
            configure: Arc::new(configure),
            file: None,
        }
    }

    /// The same, for a kind that a command gets by loading this `file`.
    #[must_use]
    pub fn loaded_from(self, file: &str) -> Self {
        Entry { is_linked: true, file: Some(file.into()), ..self }
    }

    /// The file that a command must load to have it.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// Its name in experiment files.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Who supplied it, such as a crate.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// Whether it ships with subspan.
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// Whether the program has it from its start, so that a command can name it.
    pub fn is_linked(&self) -> bool {
        self.is_linked
    }

    /// The plugin with these options.
    pub fn configure(&self, options: toml::Table) -> Result<Configured<P>, OptionsError> {
        (self.configure)(options)
    }

    /// The JSON Schema of its options.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    fn check(&self) -> Result<(), RegistryError> {
        let (Entry { kind, owner, schema, .. }, noun) = (self, P::NOUN);
        if !is_name(kind) {
            return Err(RegistryError(format!(
                "{owner} registers the kind {kind:?}, but a kind is a letter, then letters, digits, _ or -"
            )));
        }
        match P::RESERVED_KEYS.iter().find(|key| schema.pointer(&format!("/properties/{key}")).is_some()) {
            Some(key) => Err(RegistryError(format!(
                "the {noun} \"{kind}\" has an option `{key}`, which is subspan's own key; rename it"
            ))),
            None => Ok(()),
        }
    }
}

impl<P: ?Sized> fmt::Debug for Entry<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Entry({} from {})", self.kind, self.owner)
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
    entries: Vec<Entry<P>>,
    aliases: Vec<Alias>,
    notices: Vec<String>,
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
        self.entries.fmt(formatter)
    }
}

impl<P: Plugin + ?Sized + 'static> Registry<P> {
    /// Of linked `registrations`, of which those from the `built_in` crates give way to others of the same kind.
    pub fn new(registrations: &[Registration<P>], built_in: &[&str]) -> Result<Self, RegistryError> {
        let entry = |linked: &Registration<P>| Entry {
            is_built_in: built_in.contains(&linked.crate_name()),
            is_linked: true,
            ..Entry::new(linked.kind, linked.crate_name(), (linked.schema)(), linked.configure)
        };
        let mut entries: Vec<Entry<P>> = registrations.iter().map(entry).collect();
        // The linker's order is not fixed, and messages should be.
        entries.sort_by_key(|entry| (!entry.is_built_in, entry.kind.clone(), entry.owner.clone()));
        let mut registry = Registry::default();
        entries.into_iter().try_for_each(|entry| registry.insert(entry))?;
        Ok(registry)
    }

    /// Adds a kind. It may replace a built-in one, with a notice, but no other.
    pub fn insert(&mut self, entry: Entry<P>) -> Result<(), RegistryError> {
        entry.check()?;
        let (Entry { kind, owner, .. }, noun) = (&entry, P::NOUN);
        match self.entries.binary_search_by(|known| known.kind.cmp(kind)) {
            Err(place) => self.entries.insert(place, entry),
            Ok(place) if self.entries[place].is_built_in && !entry.is_built_in => {
                self.notices.push(format!("{owner} replaces the built-in {noun} \"{kind}\""));
                self.entries[place] = entry;
            }
            Ok(place) => {
                let first = &self.entries[place].owner;
                return Err(RegistryError(format!(
                    "{first} and {owner} both register the {noun} \"{kind}\"; rename one"
                )));
            }
        }
        Ok(())
    }

    /// Adds a short name. A kind of the same name takes precedence.
    pub fn add_alias(&mut self, alias: Alias) {
        self.aliases.push(alias);
    }

    /// Sorted by kind.
    pub fn entries(&self) -> &[Entry<P>] {
        &self.entries
    }

    /// The entry of a kind.
    pub fn find(&self, kind: &str) -> Option<&Entry<P>> {
        self.entries.iter().find(|entry| entry.kind == kind)
    }

    /// The short names that no kind has taken.
    pub fn aliases(&self) -> impl Iterator<Item = &Alias> {
        self.aliases.iter().filter(|alias| self.find(&alias.name).is_none())
    }

    /// Which built-ins were replaced.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}
