//! A table that is stored as a folder of part files, as Spark, Dask, DuckDB and pyarrow write them.

use std::fs::File;
use std::path::{Path, PathBuf};

use subspan_message::{Error, Result};

use crate::blob::{Blob, Stamp};
use crate::failure::opening;

/// The most parts, and the deepest nesting of folders. A loop of links ends at these too.
const MAX_PARTS: usize = 1_000_000;
const MAX_DEPTH: usize = 16;

/// The files that hold a table.
pub(crate) enum Parts {
    Lone(Blob),
    Folder(Vec<PartFile>),
}

/// One file of a folder. It is opened only while it is read, since there may be thousands.
#[derive(Clone)]
pub(crate) struct PartFile {
    /// The file's path within the folder, with `/` between the names.
    pub name: String,
    pub path: PathBuf,
    stamp: Stamp,
}

impl PartFile {
    pub fn open(&self) -> Result<Blob> {
        Ok(Blob::of_file(File::open(&self.path).map_err(|cause| opening(&self.path, &cause))?, self.stamp))
    }
}

/// The parts of the table in `folder`, which the user calls `name`, in the order of their names and numbers.
pub(crate) fn list_parts(folder: &Path, name: &str) -> Result<Vec<PartFile>> {
    if folder.join("_delta_log").exists() || folder.join(".hoodie").exists() {
        let problem = " is a versioned table, whose files include rows that were deleted";
        return Err(Error::in_file(name, problem).remedy("export it as plain Parquet"));
    }
    let mut parts = Vec::new();
    collect(folder, "", name, &mut parts)?;
    if parts.is_empty() {
        return Err(Error::in_file(name, " is a folder without Parquet files").remedy("name a file"));
    }
    parts.sort_by_cached_key(|part| (natural_key(&part.name), part.name.clone()));
    Ok(parts)
}

fn collect(folder: &Path, prefix: &str, table: &str, parts: &mut Vec<PartFile>) -> Result<()> {
    for entry in folder.read_dir().map_err(|cause| opening(folder, &cause))? {
        let entry = entry.map_err(|cause| opening(folder, &cause))?;
        let (path, file_name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        // Writers keep their own notes in files such as _SUCCESS and .part-0.crc.
        if file_name.starts_with('.') || (file_name.starts_with('_') && !file_name.contains('=')) {
            continue;
        }
        let (name, metadata) =
            (format!("{prefix}{file_name}"), path.metadata().map_err(|cause| opening(&path, &cause))?);
        if parts.len() == MAX_PARTS || name.matches('/').count() > MAX_DEPTH {
            let problem = format!(" is a folder of more than {MAX_PARTS} files or {MAX_DEPTH} levels");
            return Err(Error::in_file(table, problem).remedy("name a file, or the folder of one Parquet table"));
        }
        if metadata.is_dir() {
            collect(&path, &format!("{name}/"), table, parts)?;
            continue;
        }
        let part = PartFile { name, path, stamp: Stamp::of(&metadata) };
        let is_named_so = part.name.to_lowercase().ends_with(".parquet");
        if !metadata.is_file() || !(is_named_so || starts_as_parquet(&part)?) {
            let problem = format!(" is a folder, and {} in it is not a Parquet file", part.name);
            return Err(Error::in_file(table, problem).remedy("name a file, or a folder of Parquet files alone"));
        }
        parts.push(part);
    }
    Ok(())
}

fn starts_as_parquet(part: &PartFile) -> Result<bool> {
    let mut magic = [0; 4];
    Ok(part.open()?.read_exact_at(&mut magic, 0).is_ok() && &magic == b"PAR1")
}

/// A key by which part.2 comes before part.10.
fn natural_key(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padded = |run: &[u8]| {
        let zeros = if run[0].is_ascii_digit() { 20usize.saturating_sub(run.len()) } else { 0 };
        [&vec![b'0'; zeros], run].concat()
    };
    runs.flat_map(padded).collect()
}
