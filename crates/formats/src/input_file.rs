//! A file that the user named: its bytes, the part asked for, and its checksum.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use subspan_message::{Error, Result};

use crate::blob::Blob;
use crate::failure::reading;
use crate::folder::{PartFile, list_parts};
use crate::memory::MemoryTable;

/// Where the names of inputs lead.
#[derive(Clone, Debug, Default)]
pub struct InputRoot {
    /// Where relative paths start.
    pub folder: PathBuf,
    /// Tables in memory, which take the place of files of the same names.
    pub tables: BTreeMap<String, MemoryTable>,
}

impl InputRoot {
    /// A root with no tables in memory, whose relative paths start at `folder`.
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), tables: BTreeMap::new() }
    }
}

/// Identifies the bytes that were read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    /// The path as written, without `:PART`.
    pub path: String,
    /// The BLAKE3 hash of the file, in hexadecimal. A folder's is that of its parts' hashes and names, a line each.
    pub blake3: String,
    /// The path that was opened, unless the table was in memory.
    pub location: Option<PathBuf>,
}

pub(crate) enum Content {
    Bytes(Blob),
    Folder(Vec<PartFile>),
    Memory(MemoryTable),
}

/// An open file, or a folder of part files.
pub struct InputFile {
    /// The path as written, without `:PART`.
    pub name: String,
    /// The sheet or array asked for.
    pub(crate) part: Option<String>,
    path: Option<PathBuf>,
    pub(crate) content: Content,
}

impl InputFile {
    /// Opens `FILE`, `FILE:PART` or a table in memory.
    pub fn open(written: &str, root: &InputRoot) -> Result<Self> {
        if let Some(table) = root.tables.get(written) {
            return Ok(Self::in_memory(written, table.clone()));
        }
        let base = &root.folder;
        let (name, part) = split_part(written, base);
        if name.is_empty() {
            return Err(Error::data("a file's name is empty"));
        }
        let path = base.join(name);
        let content =
            if path.is_dir() { Content::Folder(list_parts(&path, name)?) } else { Content::Bytes(Blob::open(&path)?) };
        Ok(Self { name: name.to_owned(), part: part.map(str::to_owned), path: Some(path), content })
    }

    /// All that standard input holds.
    pub fn standard_input() -> Result<Self> {
        let name = "standard input";
        let content = Content::Bytes(Blob::copy_of(std::io::stdin().lock(), name)?);
        Ok(Self { name: name.to_owned(), part: None, path: None, content })
    }

    /// A table that messages call `name`.
    pub fn in_memory(name: &str, table: MemoryTable) -> Self {
        Self { name: name.to_owned(), part: None, path: None, content: Content::Memory(table) }
    }

    /// Whether both are the same part of the same file.
    pub fn is_same_table(&self, other: &Self) -> bool {
        let real = |file: &Self| file.path.as_ref()?.canonicalize().ok();
        self.part == other.part && (self.name == other.name || (real(self).is_some() && real(self) == real(other)))
    }

    /// Whether the input is one file that takes no time to read again.
    pub fn is_small(&self) -> bool {
        matches!(&self.content, Content::Bytes(blob) if blob.size() <= 32 << 20)
    }

    /// Reads all of it.
    pub fn checksum(&self) -> Result<Checksum> {
        let hash_of = |blob: &Blob| blob.hash().map_err(|cause| reading(&self.name, cause));
        let hash = match &self.content {
            Content::Bytes(blob) => hash_of(blob)?,
            Content::Memory(table) => table.hash(&self.name)?,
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
