//! `run.json`. Keys may be added to it; none may be removed or change its meaning within a format version.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use subspan_message::{Text, Voice};

use super::MANIFEST_FILE;
use crate::{Error, FailedPoint, Fit, Input, Outline, Results, Timings, Verdict};

/// A folder that an earlier version describes still gets that one.
const FORMAT_VERSION: u64 = 3;
const PROGRAM: &str = "subspan";

/// What `run.json` says of a finished run.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub program_version: String,
    #[serde(default)]
    pub inputs: Vec<Input>,
    #[serde(default)]
    pub timings: Timings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise_sd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior_sd: Option<f64>,
    #[serde(default)]
    pub fits: Vec<Fit>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The same with their settings as data, for each front to word.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warning_parts: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedPoint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    pub outline: Outline,
    /// The text that was run, since users may edit `experiment.toml`.
    #[serde(default)]
    pub experiment: Option<String>,
    /// Of the tables, to tell when one is edited or comes from another run.
    pub crc32: BTreeMap<String, u32>,
}

impl Record {
    pub fn new(results: &Results, crc32: BTreeMap<String, u32>) -> Record {
        let sds = |fit: &Fit| (fit.noise_sd, fit.prior_sd);
        let fits = &results.fits;
        let shared = fits
            .first()
            .map(sds)
            .filter(|&first| fits.len() == results.outline.points() && fits.iter().all(|fit| sds(fit) == first));
        Record {
            program_version: results.program_version.clone(),
            inputs: results.inputs.clone(),
            timings: results.timings.clone(),
            noise_sd: shared.map(|(noise_sd, _)| noise_sd),
            prior_sd: shared.map(|(_, prior_sd)| prior_sd),
            fits: fits.clone(),
            warnings: results.worded_warnings(Voice::Keys),
            warning_parts: results.warnings.clone(),
            failures: results.failures.clone(),
            verdict: results.verdict.clone(),
            outline: results.outline.clone(),
            experiment: Some(results.experiment.clone()),
            crc32,
        }
    }
}

/// `run.json` as a tree, so that keys of later versions survive an update.
pub(super) struct Manifest(Map<String, Json>);

impl Manifest {
    /// A finished run's manifest, or without a record the mark of a run that is replacing files.
    pub fn new(record: Option<&Record>) -> Manifest {
        let mut keys = Map::new();
        keys.insert("program".into(), json!(PROGRAM));
        let version = match record {
            Some(record) if !record.outline.others.is_empty() => 3,
            Some(record) if record.outline.needs_second_format() || !record.failures.is_empty() => 2,
            _ => 1,
        };
        keys.insert("format_version".into(), json!(version));
        keys.insert("complete".into(), json!(record.is_some()));
        if let Ok(Json::Object(record)) = serde_json::to_value(record) {
            keys.extend(record);
        }
        Manifest(keys)
    }

    pub fn read(dir: &Path) -> Result<Manifest, Error> {
        let path = dir.join(MANIFEST_FILE);
        let not_results = |reason| Error::NotResults { dir: dir.to_owned(), reason };
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => {}
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(Error::io("read", &path)(error)),
            _ if dir.is_dir() => return Err(not_results("it has no run.json")),
            _ if dir.exists() => return Err(not_results("it is a file")),
            _ => return Err(not_results("it does not exist")),
        }
        let bytes = fs::read(&path).map_err(Error::io("read", &path))?;
        let tree: Json = serde_json::from_slice(&bytes).map_err(|error| Error::damaged(&path, error))?;
        match (tree["program"].as_str(), tree["format_version"].as_u64(), tree.as_object()) {
            (Some(PROGRAM), Some(found), _) if found > FORMAT_VERSION => {
                Err(Error::Newer { path, found, known: FORMAT_VERSION })
            }
            (Some(PROGRAM), Some(1..), Some(keys)) => Ok(Manifest(keys.clone())),
            _ => Err(not_results("subspan did not write its run.json")),
        }
    }

    pub fn check_complete(&self, dir: &Path) -> Result<(), Error> {
        let is_complete = self.0.get("complete") == Some(&Json::Bool(true));
        if is_complete { Ok(()) } else { Err(Error::Unfinished { dir: dir.to_owned() }) }
    }

    pub fn into_record(self, dir: &Path) -> Result<Record, Error> {
        self.check_complete(dir)?;
        serde_json::from_value(Json::Object(self.0)).map_err(|error| Error::damaged(&dir.join(MANIFEST_FILE), error))
    }

    /// The folder's own files. A name that no run could have written is ignored, so none leads outside.
    pub fn files(&self) -> BTreeSet<String> {
        let names = self.0.get("files").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
        names.filter(|name| super::names::is_ownable(name)).map(str::to_owned).collect()
    }

    /// The file's bytes, with `files` as the folder's own.
    pub fn into_bytes(mut self, files: &BTreeSet<String>) -> Vec<u8> {
        self.0.insert("files".into(), json!(files));
        format!("{:#}\n", Json::Object(self.0)).into_bytes()
    }
}
