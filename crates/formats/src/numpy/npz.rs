//! One array of an `.npz` archive, or the sparse matrix that it holds, as a table.

use subspan_message::{Error, Result, listed, quoted};

use super::{ArchiveReader, npy, scipy};
use crate::input_file::InputFile;
use crate::names::find_part;
use crate::table::Opened;
use crate::zipped::{Archive, extract};

pub(crate) fn open(mut archive: Archive, input: &InputFile) -> Result<Opened> {
    let file = &input.name;
    let arrays: Vec<String> =
        archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect();
    let name = match (&input.part, arrays.as_slice()) {
        (_, []) => {
            return Err(Error::in_file(file, " is a zip archive, but not of NumPy arrays or a workbook")
                .remedy("unpack it, or save the table as CSV or .xlsx"));
        }
        (Some(part), _) => &arrays[find_part(file, "array", part, &arrays)?],
        (None, [only]) => only,
        (None, _) if scipy::is_sparse(&arrays) => return scipy::open(ArchiveReader::of(archive, file), file),
        (None, [first, ..]) => {
            let all = listed(arrays.iter().map(|name| quoted(name)));
            return Err(Error::in_file(file, format!(" holds the arrays {all}"))
                .remedy(format!("pick one, as in {file}:{first}")));
        }
    };
    npy::open(extract(&mut archive, &format!("{name}.npy"), file)?, &format!("{file}:{name}"))
}
