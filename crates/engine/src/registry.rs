//! The kinds that a program knows.

use subspan_data::DataOptions;
use subspan_generators::FILES;
use subspan_projection::host;
use toml::Table;

use crate::{Error, ErrorKind, OptionList, Result};

/// A program's projections and generators.
#[derive(Clone, Debug)]
pub struct Registry {
    /// The kinds of `[[projection]]`.
    pub projections: host::Registry,
    /// The kinds of `[data]`, but for `files`.
    pub generators: subspan_generator::host::Registry,
}

impl Registry {
    /// A registry of these projections, the built-in generators, and any other generators that the program links.
    pub fn new(projections: host::Registry) -> Result<Registry> {
        let registry = Registry { projections, generators: subspan_generators::built_in()? };
        registry.check().map(|()| registry)
    }

    /// Refuses a generator that has taken the name of `files`.
    pub fn check(&self) -> Result<()> {
        let Some(entry) = self.generators.find(FILES) else { return Ok(()) };
        let problem = format!("{} registers the generator \"{FILES}\", which is subspan's own kind", entry.owner);
        Err(Error::new(ErrorKind::Generator, problem).remedy("rename it"))
    }

    /// A notice for each built-in kind that was replaced.
    pub fn notices(&self) -> impl Iterator<Item = &String> {
        self.projections.notices.iter().chain(&self.generators.notices)
    }

    /// The values of `data.kind`.
    pub fn data_kinds(&self) -> impl Iterator<Item = &str> {
        self.generators.entries().map(|entry| entry.kind.as_str()).chain([FILES])
    }

    /// The JSON Schema of the options of a kind of data.
    pub fn data_schema(&self, kind: &str) -> Option<schemars::Schema> {
        if kind == FILES {
            Some(host::inline_schema::<DataOptions>())
        } else {
            Some(self.generators.find(kind)?.schema.clone())
        }
    }

    /// What a kind of data or of projection makes of some options, with its defaults filled in.
    pub fn filled(&self, is_data: bool, kind: &str, given: Table) -> Option<Table> {
        match (is_data, kind) {
            (true, FILES) => Table::try_from(given.try_into::<DataOptions>().ok()?).ok(),
            (true, _) => Some(host::guard(|| self.generators.find(kind)?.configure(given).ok()).ok()??.options),
            (false, _) => Some(host::guard(|| self.projections.find(kind)?.configure(given).ok()).ok()??.options),
        }
    }

    /// The options of a kind of data.
    pub fn data_options(&self, kind: &str) -> Option<OptionList> {
        self.data_schema(kind).as_ref().map(OptionList::new)
    }
}
