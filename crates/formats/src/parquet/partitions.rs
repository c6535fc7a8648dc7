//! Columns that a folder of parts stores in its subfolders' names, as in `site=north/part-0.parquet`.

use percent_encoding::percent_decode_str;
use subspan_message::{Error, Result};

use crate::cells::number_in;

/// How writers name the folder of the rows that have no value.
const NULLS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

pub(super) struct Key {
    pub name: String,
    /// One for each part; empty if it is missing.
    pub values: Vec<String>,
}

impl Key {
    /// A value that is neither a number nor missing.
    pub fn word(&self, missing: &[String]) -> Option<&String> {
        self.values.iter().find(|value| !value.is_empty() && !missing.contains(value) && number_in(value).is_none())
    }
}

/// The keys in the `paths` of the parts of `table`. Every part must have the same.
pub(super) fn keys(paths: &[&str], table: &str) -> Result<Vec<Key>> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().trim().to_owned();
    let mut keys: Vec<Key> = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
        let pairs: Vec<_> = folders.split('/').filter_map(|folder| folder.split_once('=')).collect();
        if index == 0 {
            keys.extend(pairs.iter().map(|(name, _)| Key { name: decoded(name), values: Vec::new() }));
        }
        if !pairs.iter().map(|(name, _)| decoded(name)).eq(keys.iter().map(|key| key.name.clone())) {
            let problem = format!(": {} and {path} are partitioned by different columns", paths[0]);
            return Err(Error::in_file(table, problem).remedy("keep one table in the folder"));
        }
        for (key, (_, value)) in keys.iter_mut().zip(pairs) {
            key.values.push(if NULLS.contains(&value) { String::new() } else { decoded(value) });
        }
    }
    Ok(keys)
}
