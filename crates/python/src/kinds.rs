//! The kinds that a call knows: the built-in ones, and a user's functions.

use pyo3::prelude::*;
use subspan_engine::{ProjectionSpec, Registry, refused};
use subspan_message::{Error, ErrorKind, Result};
use subspan_projection::host::{self, Entry, OptionsError};
use toml::Table;

use crate::errors::{Raised, raise};
use crate::{generator, projection};

/// From the JSON of a dict.
pub fn table(json: &str) -> Result<Table> {
    serde_json::from_str(json)
        .map_err(|error| Error::new(ErrorKind::Setting, format!("a setting is unusable: {error}")))
}

pub fn json(table: &Table) -> String {
    serde_json::to_string(table).unwrap_or_default()
}

/// A function's options with their defaults filled in, by its own keywords.
pub fn configure(plugin: &Py<PyAny>, given: &Table) -> Result<Table, OptionsError> {
    let answer = Python::attach(|py| {
        plugin.call_method1(py, "configure", (json(given),))?.extract::<(Option<String>, String)>(py)
    });
    match answer {
        Ok((None, filled)) => table(&filled).map_err(|error| (String::new(), error.to_string())),
        Ok((Some(key), message)) => Err((key, message)),
        Err(error) => Err((String::new(), error.to_string())),
    }
    .map_err(|(key, message)| OptionsError { key, message })
}

/// What the package says of a function.
#[derive(FromPyObject)]
pub struct Described {
    pub name: String,
    pub owner: String,
    schema: String,
    is_generator: bool,
    pub reads: Vec<String>,
    pub random: bool,
    pub nested: bool,
    pub made_elsewhere: bool,
    pub largest_k: Option<usize>,
    pub is_unformed: bool,
    file: Option<String>,
    sources: Vec<(String, Vec<u8>)>,
}

impl Described {
    pub fn schema(&self) -> schemars::Schema {
        serde_json::from_str(&self.schema).unwrap_or_default()
    }

    fn placed<P: ?Sized>(&self, mut entry: Entry<P>) -> Entry<P> {
        (entry.is_linked, entry.file) = (self.file.is_some(), self.file.clone());
        entry.sources =
            self.sources.iter().map(|(path, code)| (path.clone(), blake3::hash(code).to_string())).collect();
        entry
    }
}

pub fn register(plugins: &[Bound<'_, PyAny>], raised: &Raised, registry: &mut Registry) -> PyResult<()> {
    for plugin in plugins {
        let (about, plugin, raised): (Described, _, _) = (plugin.extract()?, plugin.clone().unbind(), raised.clone());
        let inserted = match about.is_generator {
            true => registry.generators.insert(about.placed(generator::entry(&about, plugin, raised))),
            false => registry.projections.insert(about.placed(projection::entry(&about, plugin, raised))),
        };
        inserted.map_err(|error| raise(Error::new(ErrorKind::Setting, error)))?;
    }
    registry.check().map_err(raise)
}

/// What an alias stands for, with any options of `given` on top.
pub fn resolved(given: ProjectionSpec, registry: &Registry) -> Result<ProjectionSpec> {
    let named = ProjectionSpec::named(&given.kind, registry)
        .map_err(|error| error.preceded_by(format!("projection \"{}\": ", given.kind)))?;
    let options = named.options.into_iter().chain(given.options).collect();
    Ok(ProjectionSpec { kind: named.kind, label: given.label.or(named.label), options, ..given })
}

fn in_kind(kind: &str, error: Error) -> Error {
    error.preceded_by(format!("\"{kind}\": "))
}

#[pyclass(frozen, module = "subspan._native")]
pub struct Kinds {
    pub registry: Registry,
    pub raised: Raised,
}

impl Kinds {
    /// The projection that the JSON `spec` describes.
    pub fn configured(&self, spec: &str) -> Result<(ProjectionSpec, host::Configured)> {
        let unfit = |error: toml::de::Error| Error::new(ErrorKind::Setting, error.message());
        let spec = resolved(table(spec)?.try_into().map_err(unfit)?, &self.registry)?;
        let configured = spec.configured(&self.registry).map_err(|error| in_kind(&spec.kind, error))?;
        Ok((spec, configured))
    }
}

#[pymethods]
impl Kinds {
    #[new]
    fn new(plugins: Vec<Bound<'_, PyAny>>) -> PyResult<Kinds> {
        let (mut registry, raised) = (subspan::host::registry().map_err(raise)?, Raised::default());
        register(&plugins, &raised, &mut registry)?;
        Ok(Kinds { registry, raised })
    }

    fn notices(&self) -> Vec<String> {
        self.registry.notices().cloned().collect()
    }

    /// What the projection that the JSON `spec` describes declares that it reads.
    fn reads(&self, spec: &str) -> PyResult<Vec<&'static str>> {
        let declaration = self.configured(spec).map_err(raise)?.1.plugin.declaration();
        Ok(host::Read::ALL.into_iter().filter(|read| host::reads(declaration, *read)).map(host::Read::name).collect())
    }

    /// The conformance checks that a kind fails, and the text of their reasons.
    fn check(&self, py: Python<'_>, kind: &str, is_generator: bool, options: &str) -> PyResult<(Vec<String>, String)> {
        let (options, Registry { projections, generators }) = (table(options).map_err(raise)?, &self.registry);
        let unknown = || raise(Error::new(ErrorKind::Setting, format!("unknown kind \"{kind}\"")));
        let outcome = if is_generator {
            let entry = generators.find(kind).ok_or_else(unknown)?;
            entry.configure(options.clone()).map_err(|error| raise(in_kind(kind, refused(&error))))?;
            py.detach(|| subspan_generator::conformance::check_kind(entry, options))
        } else {
            let configured = projections.find(kind).ok_or_else(unknown)?.configure(options);
            let configured = configured.map_err(|error| raise(in_kind(kind, refused(&error))))?;
            py.detach(|| subspan_projection::conformance::check(configured.plugin.as_ref()))
        };
        Ok(outcome
            .err()
            .map(|failed| (failed.names().map(String::from).collect(), failed.to_string()))
            .unwrap_or_default())
    }
}
