//! The kinds that a call knows: the built-in ones, and a user's functions.

use pyo3::prelude::*;
use subspan_engine::{ProjectionSpec, Registry, refused};
use subspan_message::{Error, ErrorKind, Result};
use subspan_projection::host;

use crate::errors::{Raised, raise};
use crate::plugin::PluginDeclaration;
use crate::settings::{parse_table, resolved};
use crate::{generator, projection};

pub fn register(plugins: &[Bound<'_, PyAny>], raised: &Raised, registry: &mut Registry) -> PyResult<()> {
    for plugin in plugins {
        let (about, plugin, raised): (PluginDeclaration, _, _) =
            (plugin.extract()?, plugin.clone().unbind(), raised.clone());
        let inserted = match about.is_generator {
            true => registry.generators.insert(about.with_sources(generator::entry(&about, plugin, raised))),
            false => registry.projections.insert(about.with_sources(projection::entry(&about, plugin, raised))),
        };
        inserted.map_err(|error| raise(Error::new(ErrorKind::Setting, error)))?;
    }
    registry.check().map_err(raise)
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
        let spec = resolved(parse_table(spec)?.try_into().map_err(unfit)?, &self.registry)?;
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

    /// What a projection declares that it reads. `spec` is its JSON.
    fn reads(&self, spec: &str) -> PyResult<Vec<&'static str>> {
        let declaration = self.configured(spec).map_err(raise)?.1.plugin.declaration();
        Ok(host::Read::ALL.into_iter().filter(|read| host::reads(declaration, *read)).map(host::Read::name).collect())
    }

    /// The names of the conformance checks that a kind fails, and the text of the reasons.
    fn check(&self, py: Python<'_>, kind: &str, is_generator: bool, options: &str) -> PyResult<(Vec<String>, String)> {
        let (options, Registry { projections, generators }) = (parse_table(options).map_err(raise)?, &self.registry);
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
