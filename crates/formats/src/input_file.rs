//! A file that the user named: its bytes, the part asked for, and its checksum.

use std::path::{Path, PathBuf};

use subspan_message::{Error, Result};

use crate::blob::Blob;
use crate::checksum;
use crate::failure::reading;
use crate::folder::{PartFile, list_parts};

/// Identifies the bytes that were read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    /// The path as written, without `:PART`.
    pub path: String,
    /// The BLAKE3 hash of the file, in hexadecimal. A folder's is that of its parts' hashes and names, a line each.
    pub blake3: String,
    /// The path that was opened.
    pub location: PathBuf,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) enum Content {
    Bytes(Blob),
    Folder(Vec<PartFile>),
}

/// An open file, or a folder of part files.
pub struct InputFile {
    /// The path as written, without `:PART`.
    pub name: String,
    /// The sheet or array asked for.
    pub(crate) part: Option<String>,
    path: PathBuf,
    pub(crate) content: Content,
}

impl InputFile {
    /// Opens `FILE` or `FILE:PART`, relative to `base`.
    pub fn open(written: &str, base: &Path) -> Result<Self> {
        let (name, part) = split_part(written, base);
        if name.is_empty() {
            return Err(Error::data("a file's name is empty"));
        }
        let path = base.join(name);
        let content =
            if path.is_dir() { Content::Folder(list_parts(&path, name)?) } else { Content::Bytes(Blob::open(&path)?) };
        Ok(Self { name: name.to_owned(), part: part.map(str::to_owned), path, content })
    }

    /// Whether both are the same part of the same file.
    pub fn is_same_table(&self, other: &Self) -> bool {
        let real = |file: &Self| file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
        self.part == other.part && real(self) == real(other)
    }

    /// Reads all of it.
    pub fn checksum(&self) -> Result<Checksum> {
        let hash_of = |blob: &Blob| checksum::hash(blob).map_err(|cause| reading(&self.name, cause));
        let hash = match &self.content {
            Content::Bytes(blob) => hash_of(blob)?,
            Content::Folder(parts) => {
                let mut listing = blake3::Hasher::new();
                for part in parts {
                    listing.update(format!("{}  {}\n", hash_of(&part.open()?)?, part.name).as_bytes());
                }
                listing.finalize()
            }
        };
        Ok(Checksum { path: self.name.clone(), blake3: hash.to_string(), location: self.path.clone() })
    }
}

/// A colon starts a part only where the whole is not a file's name, so `C:\data.csv` stays whole.
fn split_part<'a>(written: &'a str, base: &Path) -> (&'a str, Option<&'a str>) {
    let has_parts = |file: &str| [".npz", ".xlsx", ".xlsm"].iter().any(|end| file.to_lowercase().ends_with(end));
    match written.rsplit_once(':') {
        Some((file, part)) if !base.join(written).exists() && (has_parts(file) || base.join(file).is_file()) => {
            (file, Some(part))
        }
        _ => (written, None),
    }
}
