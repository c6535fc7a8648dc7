//! What a Python projection and a Python generator share: a declaration, options, a seed and a way to refuse.

use pyo3::prelude::*;
use subspan_projection::host::{Entry, OptionsError};
use subspan_projection::rand::Rng;
use subspan_projection::{Error, Random, Result};
use toml::Table;

use crate::settings::{parse_table, to_json};

/// A plugin's options, checked against its keyword parameters and with their defaults filled in.
pub fn configure(plugin: &Py<PyAny>, given: &Table) -> std::result::Result<Table, OptionsError> {
    let answer = Python::attach(|py| {
        plugin.call_method1(py, "configure", (to_json(given),))?.extract::<(Option<String>, String)>(py)
    });
    match answer {
        Ok((None, filled)) => parse_table(&filled).map_err(|error| (String::new(), error.to_string())),
        Ok((Some(key), message)) => Err((key, message)),
        Err(error) => Err((String::new(), error.to_string())),
    }
    .map_err(|(key, message)| OptionsError { key, message })
}

/// A plugin's declaration, as the package's `_plugins.Plugin` holds it.
#[derive(FromPyObject)]
pub struct PluginDeclaration {
    pub name: String,
    pub owner: String,
    schema: String,
    pub is_generator: bool,
    pub reads: Vec<String>,
    pub random: bool,
    pub nested: bool,
    pub made_elsewhere: bool,
    pub largest_k: Option<usize>,
    pub is_unformed: bool,
    file: Option<String>,
    sources: Vec<(String, Vec<u8>)>,
}

impl PluginDeclaration {
    pub fn schema(&self) -> schemars::Schema {
        serde_json::from_str(&self.schema).unwrap_or_default()
    }

    /// Adds to `entry` the file that the plugin came from, and the checksums of its sources.
    pub fn with_sources<P: ?Sized>(&self, mut entry: Entry<P>) -> Entry<P> {
        (entry.is_linked, entry.file) = (self.file.is_some(), self.file.clone());
        entry.sources =
            self.sources.iter().map(|(path, code)| (path.clone(), blake3::hash(code).to_string())).collect();
        entry
    }
}

/// The seed for a NumPy generator, drawn from `random`.
pub fn seed(random: &mut Random) -> [u64; 4] {
    std::array::from_fn(|_| random.next_u64())
}

/// What a user's function returned, or why the package refused that.
#[derive(FromPyObject)]
pub enum Returned<T> {
    /// The option at fault, if there is one, and what is wrong.
    Refusal(Option<String>, String),
    Value(T),
}

impl<T> Returned<T> {
    pub fn into_result(self) -> Result<T> {
        match self {
            Returned::Value(value) => Ok(value),
            Returned::Refusal(Some(key), message) => Err(Error::option(&key, message)),
            Returned::Refusal(None, message) => Err(Error::new(message)),
        }
    }
}
