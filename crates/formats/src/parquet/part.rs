//! The files of a Parquet table. A lone file is a table of one part.

use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use subspan_message::{Error, Result};

use super::schema::{self, Leaf};
use crate::blob::Blob;
use crate::failure::{damaged, no_rows};
use crate::folder::{PartFile, Parts};

pub(super) struct PartList {
    /// The file or folder, as the user named it.
    pub table: String,
    pub content: Parts,
}

impl PartList {
    fn files(&self) -> &[PartFile] {
        if let Parts::Folder(files) = &self.content { files } else { &[] }
    }

    pub fn is_folder(&self) -> bool {
        !self.files().is_empty()
    }

    pub fn count(&self) -> usize {
        self.files().len().max(1)
    }

    /// The parts' paths within the folder, if there is one.
    pub fn names(&self) -> Vec<&str> {
        self.files().iter().map(|file| file.name.as_str()).collect()
    }

    pub fn open(&self, index: usize) -> Result<Part> {
        let (file, blob) = match &self.content {
            Parts::Lone(blob) => (self.table.clone(), blob.clone()),
            Parts::Folder(files) => {
                (format!("{}/{}", self.table.trim_end_matches('/'), files[index].name), files[index].open()?)
            }
        };
        let metadata =
            ParquetMetaDataReader::new().parse_and_finish(&blob).map_err(|cause| refuse(&file, &blob, cause))?;
        let (leaves, has_unreadable_schema) =
            schema::leaves(metadata.file_metadata()).map_err(|cause| refuse(&file, &blob, cause))?;
        Ok(Part { index, leaves, has_unreadable_schema, file, blob, metadata })
    }

    /// The part that the columns are taken from. An empty one may have guessed its columns' types.
    pub fn first_with_rows(&self) -> Result<Part> {
        let mut parts = (0..self.count()).map(|index| self.open(index));
        parts.find(|part| part.as_ref().map_or(true, Part::has_rows)).unwrap_or_else(|| Err(no_rows(&self.table)))
    }
}

/// One open file.
pub(super) struct Part {
    pub index: usize,
    pub file: String,
    pub leaves: Vec<Leaf>,
    /// Whether the writer's Arrow schema is damaged, or has a type that Arrow lacks, such as polars' Int128.
    pub has_unreadable_schema: bool,
    pub metadata: ParquetMetaData,
    pub blob: Blob,
}

impl Part {
    pub fn has_rows(&self) -> bool {
        self.metadata.row_groups().iter().any(|group| group.num_rows() != 0)
    }

    pub fn rows_in(&self, group: usize) -> Result<usize> {
        usize::try_from(self.metadata.row_group(group).num_rows()).map_err(|cause| damaged(&self.file, cause))
    }
}

/// The error for a complaint of the parquet crate about `file`.
pub(super) fn refuse(file: &str, blob: &Blob, cause: ParquetError) -> Error {
    if matches!(cause, ParquetError::NYI(_)) {
        return Error::in_file(file, " uses a codec or an encoding that is not supported")
            .remedy("save it with snappy, zstd, lz4, gzip or brotli");
    }
    blob.explaining(damaged(file, cause), file)
}
