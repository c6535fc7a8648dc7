//! `run.json`. Keys may be added to it; none may be removed or change its meaning within a format version.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::{Map, Value as Json, json};
use subspan_message::{Code, Error, Result, Voice};

use crate::error::{damaged, failed};
use crate::file_names::{MANIFEST_FILE, is_result_file};
use crate::{Fit, Results};

/// The format version that is written. Every earlier one must stay readable.
const FORMAT_VERSION: u64 = 3;
const PROGRAM: &str = "subspan";

/// Each table's CRC-32 by its file name, to tell when one is edited or comes from another run.
pub(super) type Checksums = BTreeMap<String, u32>;

/// `run.json` as a tree, so that keys of later versions survive an update.
pub(super) struct Manifest(Map<String, Json>);

impl Manifest {
    /// A manifest with no results in it. An incomplete one marks a folder whose files are being replaced.
    pub fn new(is_complete: bool) -> Manifest {
        let keys =
            [("program", json!(PROGRAM)), ("format_version", json!(FORMAT_VERSION)), ("complete", json!(is_complete))];
        Manifest(keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// A finished run's manifest. It holds all of the results but their rows.
    pub fn of(results: &Results, crc32: Checksums) -> Manifest {
        let Results { outline, fits, warnings, .. } = results;
        let Manifest(mut keys) = Manifest::new(true);
        let is_like_first = |fit: &Fit| (fit.noise_sd, fit.prior_sd) == (fits[0].noise_sd, fits[0].prior_sd);
        if fits.len() == outline.points() && fits.iter().all(is_like_first) {
            keys.extend([("noise_sd".into(), json!(fits[0].noise_sd)), ("prior_sd".into(), json!(fits[0].prior_sd))]);
        }
        keys.extend(json!(results).as_object().cloned().unwrap_or_default());
        // `warnings` is plain text. `warning_parts` keeps the settings as data, to be spelt as flags, keys or arguments.
        keys.insert("warnings".into(), json!(results.worded_warnings(Voice::Keys)));
        keys.extend((!warnings.is_empty()).then(|| ("warning_parts".into(), json!(warnings))));
        keys.insert("crc32".into(), json!(crc32));
        Manifest(keys)
    }

    pub fn read(dir: &Path) -> Result<Manifest> {
        let path = dir.join(MANIFEST_FILE);
        let not_results = |reason: &str| {
            let remedy = "Give a folder that `subspan run` wrote.";
            Error::data(format!("{} is not a results folder: {reason}. {remedy}", dir.display())).coded(Code::NoResults)
        };
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => {}
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(Error::io("read", &path, &error)),
            _ if dir.is_dir() => return Err(not_results("it has no run.json")),
            _ if dir.exists() => return Err(not_results("it is a file")),
            _ => return Err(not_results("it does not exist")),
        }
        let bytes = fs::read(&path).map_err(failed("read", &path))?;
        let tree: Json = serde_json::from_slice(&bytes).map_err(|error| damaged(&path, error))?;
        match (tree["program"].as_str(), tree["format_version"].as_u64(), tree.as_object()) {
            (Some(PROGRAM), Some(found), _) if found > FORMAT_VERSION => Err(Error::data(format!(
                "{} has format version {found}, and this subspan reads up to {FORMAT_VERSION}. Upgrade subspan.",
                path.display()
            ))),
            (Some(PROGRAM), Some(1..), Some(keys)) => Ok(Manifest(keys.clone())),
            _ => Err(not_results("subspan did not write its run.json")),
        }
    }

    pub fn check_complete(&self, dir: &Path) -> Result<()> {
        let problem = "is unfinished: a run stopped while it was writing there. Run the same command again.";
        let is_complete = self.0.get("complete") == Some(&Json::Bool(true));
        if is_complete { Ok(()) } else { Err(Error::data(format!("{} {problem}", dir.display()))) }
    }

    /// The results, as yet without their rows.
    pub fn into_results(mut self, dir: &Path) -> Result<(Results, Checksums)> {
        self.check_complete(dir)?;
        if let Some(parts) = self.0.remove("warning_parts") {
            self.0.insert("warnings".into(), parts);
        }
        let unreadable = |error| damaged(&dir.join(MANIFEST_FILE), error);
        let crc32 = serde_json::from_value(self.0.remove("crc32").unwrap_or_default()).map_err(unreadable)?;
        Ok((serde_json::from_value(Json::Object(self.0)).map_err(unreadable)?, crc32))
    }

    /// The folder's own files. A name that no run could have written is ignored, so none leads outside.
    pub fn files(&self) -> BTreeSet<String> {
        let names = self.0.get("files").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
        names.filter(|name| is_result_file(name)).map(str::to_owned).collect()
    }

    /// The file's bytes, with `files` as the folder's own.
    pub fn into_bytes(mut self, files: &BTreeSet<String>) -> Vec<u8> {
        self.0.insert("files".into(), json!(files));
        format!("{:#}\n", Json::Object(self.0)).into_bytes()
    }
}
