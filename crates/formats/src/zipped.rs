//! Zip archives, which hold both NumPy's arrays and workbooks.

use std::io::BufReader;

use subspan_message::Result;
use zip::ZipArchive;

use crate::blob::{Blob, BlobReader};
use crate::failure::damaged;
use crate::guard::guarded;

pub(crate) type Archive = ZipArchive<BufReader<BlobReader>>;

pub(crate) fn open_archive(blob: &Blob, file: &str) -> Result<Archive> {
    guarded(file, || ZipArchive::new(BufReader::new(blob.reader_at(0))).map_err(|cause| damaged(file, cause)))
}

/// Unpacks the entry `name`, which checks it against its CRC.
pub(crate) fn extract(archive: &mut Archive, name: &str, file: &str) -> Result<Blob> {
    guarded(file, || Blob::copy_of(archive.by_name(name).map_err(|cause| damaged(file, cause))?, file))
}
