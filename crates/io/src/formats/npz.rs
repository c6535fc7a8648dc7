//! NumPy's `.npz` archives.

use std::io::BufReader;

use zip::ZipArchive;

use super::{Opened, npy};
use crate::blob::{Blob, BlobReader};
use crate::error::{listed, quoted};
use crate::guard::guarded;
use crate::names::find_part;
use crate::source::Source;
use crate::{Error, Result};

pub(crate) type Archive = ZipArchive<BufReader<BlobReader>>;

pub(crate) fn open_archive(blob: &Blob, file: &str) -> Result<Archive> {
    guarded(file, || ZipArchive::new(BufReader::new(blob.reader_at(0))).map_err(|cause| Error::damaged(file, cause)))
}

/// Unpacks the array `name`, which checks it against its CRC.
pub(crate) fn extract(archive: &mut Archive, name: &str, file: &str) -> Result<Blob> {
    guarded(file, || {
        Blob::copy_of(archive.by_name(&format!("{name}.npy")).map_err(|cause| Error::damaged(file, cause))?, file)
    })
}

pub(crate) fn open(mut archive: Archive, source: &Source) -> Result<Opened> {
    let file = &source.name;
    let arrays: Vec<String> =
        archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect();
    let name = match (&source.part, arrays.as_slice()) {
        (_, []) => {
            let advice = "unpack it, or save the table as CSV or .xlsx";
            return Err(Error::Input(format!(
                "{file} is a zip archive, but not of NumPy arrays or a workbook; {advice}"
            )));
        }
        (Some(part), _) => &arrays[find_part(file, "array", part, &arrays)?],
        (None, [only]) => only,
        (None, [first, ..]) => {
            let all = listed(arrays.iter().map(|name| quoted(name)));
            return Err(Error::Input(format!("{file} holds the arrays {all}; pick one, as in {file}:{first}")));
        }
    };
    npy::open(extract(&mut archive, name, file)?, format!("{file}:{name}"))
}
