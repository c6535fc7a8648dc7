//! Zip archives, which hold both NumPy's arrays and workbooks.

use std::io::BufReader;

use subspan_message::Result;
use zip::ZipArchive;

use crate::blob::{Blob, BlobReader};
use crate::failure::{damaged, guarded};

pub(crate) type Archive = ZipArchive<BufReader<BlobReader>>;

pub(crate) fn open_archive(blob: &Blob, file: &str) -> Result<Archive> {
    guarded(file, || ZipArchive::new(BufReader::new(blob.reader_at(0))).map_err(|cause| damaged(file, cause)))
}

/// No CRC covers the names, and an entry whose name is damaged would pass for absent. But each is stored twice.
pub(crate) fn check_names(archive: &mut Archive, blob: &Blob, file: &str) -> Result<()> {
    const NAME_OFFSET: u64 = 30;
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(|cause| damaged(file, cause))?;
        let mut name = vec![0; entry.name_raw().len()];
        if blob.read_exact_at(&mut name, entry.header_start() + NAME_OFFSET).is_err() || name != entry.name_raw() {
            return Err(damaged(file, "its directory does not match its contents"));
        }
    }
    Ok(())
}

/// Unpacks the entry `name`, which checks it against its CRC.
pub(crate) fn extract(archive: &mut Archive, name: &str, file: &str) -> Result<Blob> {
    guarded(file, || Blob::copy_of(archive.by_name(name).map_err(|cause| damaged(file, cause))?, file))
}
