//! A file that the user named: its bytes, the part asked for, and its checksum.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::blob::Blob;
use crate::{Error, Result, checksum};

/// Identifies the bytes that were read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    /// The path as written, without `:PART`.
    pub path: String,
    /// The BLAKE3 hash of the file, in hexadecimal.
    pub blake3: String,
}

pub(crate) struct Source {
    /// The path as written, without `:PART`.
    pub name: String,
    /// The sheet or array asked for.
    pub part: Option<String>,
    path: PathBuf,
    pub blob: Blob,
}

impl Source {
    /// Opens `FILE` or `FILE:PART`, relative to `base`.
    pub fn open(written: &str, base: &Path) -> Result<Self> {
        let (name, part) = split_part(written, base);
        if name.is_empty() {
            return Err(Error::Input("a file's name is empty".into()));
        }
        let path = base.join(name);
        let blob = open_blob(&path)?;
        Ok(Self { name: name.to_owned(), part: part.map(str::to_owned), path, blob })
    }

    pub fn is_same_table(&self, other: &Self) -> bool {
        let real = |source: &Self| source.path.canonicalize().unwrap_or_else(|_| source.path.clone());
        self.part == other.part && real(self) == real(other)
    }

    pub fn checksum(&self) -> Result<Checksum> {
        let hash = checksum::hash(&self.blob).map_err(|cause| Error::reading(&self.name, cause))?;
        Ok(Checksum { path: self.name.clone(), blake3: hash.to_hex().to_string() })
    }

    /// The first bytes, which tell the format.
    pub fn magic(&self) -> Result<Vec<u8>> {
        let mut magic = Vec::new();
        self.blob.reader_at(0).take(8).read_to_end(&mut magic).map_err(|cause| Error::reading(&self.name, cause))?;
        Ok(magic)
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

pub(crate) fn open_blob(path: &Path) -> Result<Blob> {
    let shown = path.strip_prefix(".").ok().filter(|rest| *rest != Path::new("")).unwrap_or(path).display();
    let refuse = |cause: std::io::Error| match cause.kind() {
        std::io::ErrorKind::NotFound => Error::Input(format!("cannot open {shown}: no such file; check the path")),
        _ => Error::Input(format!("cannot open {shown}: {cause}")),
    };
    let metadata = path.metadata().map_err(refuse)?;
    if metadata.is_file() {
        Ok(Blob::of_file(File::open(path).map_err(refuse)?, metadata.len()))
    } else if is_pipe(&metadata) {
        Blob::copy_of(File::open(path).map_err(refuse)?, &shown.to_string())
    } else {
        let kind = if metadata.is_dir() { "a folder" } else { "a device" };
        Err(Error::Input(format!("cannot open {shown}: it is {kind}; name a file")))
    }
}

#[cfg(unix)]
fn is_pipe(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_pipe(_: &Metadata) -> bool {
    false
}
