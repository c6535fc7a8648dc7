//! Reads options from TOML into their Rust type.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::Value;

/// Options that do not fit their type.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{key}: {message}")]
pub struct OptionsError {
    /// The dotted path to the value at fault, in which a list's items count from 0.
    pub key: String,
    /// What is wrong with that value, as toml or a plugin words it.
    pub message: String,
}

impl OptionsError {
    /// Whether the type has no option with this key.
    pub fn is_unknown_key(&self) -> bool {
        self.message.starts_with("unknown field `")
    }
}

/// The options that a table, or any other value, holds.
pub fn read_options<T: DeserializeOwned>(value: impl Into<Value>) -> Result<T, OptionsError> {
    serde_path_to_error::deserialize(value.into()).map_err(|error| {
        let parts = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        OptionsError { key: Vec::from_iter(parts).join("."), message: error.inner().message().to_owned() }
    })
}
