//! Tells a file's format from its first bytes, and opens it as a table.

use std::io::Read;

use subspan_message::{Error, Notices, Result, key, set, text};

use crate::blob::Blob;
use crate::failure::reading;
use crate::folder::Parts;
use crate::input_file::{Content, InputFile};
use crate::layout::{Layout, MAX_COLUMNS};
use crate::options::{Missing, ReadOptions};
use crate::table::{Opened, TableReader};
use crate::text::{Reading, Turn};
use crate::{numpy, zipped};

/// Opens any supported file. `expected_names`, from the training file, help to recognise a header of numbers.
pub fn open_table(
    input: &InputFile,
    options: &ReadOptions,
    expected_names: Option<&[String]>,
    notices: &mut Notices,
) -> Result<TableReader> {
    let turn = if options.transpose { Turn::Always } else { Turn::Never };
    open(input, Reading { options, expected_names, notices, turn })
}

/// Opens a file of labels. Even beside transposed features, it is transposed only if it has more columns than rows.
pub fn open_labels(input: &InputFile, options: &ReadOptions, notices: &mut Notices) -> Result<TableReader> {
    let turn = if options.transpose { Turn::IfWide } else { Turn::Never };
    open(input, Reading { options, expected_names: None, notices, turn })
}

/// Adds advice to an `error` about the columns of `input`, if it `suits` once it is transposed. It should have `names`.
pub fn suggest_transposing(
    error: Error,
    input: &InputFile,
    options: &ReadOptions,
    names: Option<&[String]>,
    suits: impl FnOnce(TableReader) -> bool,
) -> Error {
    let turned = ReadOptions { transpose: true, ..options.clone() };
    let open = || open_table(input, &turned, names, &mut Notices::default());
    if options.transpose || names.is_none() || !input.is_small() || !open().is_ok_and(suits) {
        return error;
    }
    error.remedy(text!("its samples seem to be its columns, so pass {}", key("transpose")))
}

fn open(input: &InputFile, mut reading: Reading) -> Result<TableReader> {
    let opened = match &input.content {
        Content::Bytes(blob) => {
            open_bytes(input, blob, &mut reading).map_err(|error| blob.explaining(error, &input.name))?
        }
        Content::Folder(parts) => open_parquet(&input.name, Parts::Folder(parts.clone()), &mut reading)?,
        Content::Memory(table) => table.open(&input.name, reading.options.missing_spellings())?,
    };
    let ((layout, body), Reading { options, notices, .. }) = (turned(opened, &mut reading)?, reading);
    if layout.width == 0 || (layout.width > MAX_COLUMNS && !body.is_sparse()) {
        let Layout { file, width, .. } = layout;
        return Err(Error::in_file(&file, format!(" has {width} columns; a table needs from 1 to {MAX_COLUMNS}")));
    }
    let spellings = options.missing_spellings();
    for spelling in spellings.iter().filter(|spelling| spelling.contains(',')) {
        notices.note(text!(
            "{} is one value, with its comma; repeat {} to give several",
            set("na", spelling),
            key("na")
        ));
    }
    let missing_numbers: Vec<f64> = spellings.iter().filter_map(|spelling| spelling.parse().ok()).collect();
    if body.is_sparse() && missing_numbers.contains(&0.0) {
        let problem = format!("{} is sparse, so its zeros cannot stand for missing values", layout.file);
        return Err(Error::setting("na", problem).remedy(text!("take 0 out of {}", key("na"))));
    }
    Ok(TableReader {
        layout,
        body,
        missing_numbers,
        stops_at_missing: options.missing.unwrap_or_default() == Missing::Error,
    })
}

/// Transposes a table if that is still to be done. Text was transposed before its header was looked for.
fn turned((mut layout, mut body): Opened, how: &mut Reading) -> Result<Opened> {
    if how.turn == Turn::Never {
        return Ok((layout, body));
    } else if layout.libsvm.is_some() && how.turn == Turn::Always {
        let problem = format!("{} is LIBSVM, whose lines are always its rows", layout.file);
        return Err(Error::setting("transpose", problem).remedy(text!("leave out {}", key("transpose"))));
    }
    let width = if layout.names.is_none() { body.transpose(how.turn == Turn::IfWide) } else { None };
    let Some(width) = width else {
        return crate::text::open_rewritten(
            TableReader { layout, body, missing_numbers: Vec::new(), stops_at_missing: false },
            how,
        );
    };
    layout.width = width;
    Ok((layout, body))
}

fn open_bytes(input: &InputFile, blob: &Blob, how: &mut Reading) -> Result<Opened> {
    let (file, mut magic) = (&input.name, Vec::new());
    blob.reader_at(0).take(8).read_to_end(&mut magic).map_err(|cause| reading(file, cause))?;
    let extension = file.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default();
    let refuse = |problem: &str, remedy: &str| Err(Error::in_file(file, problem).remedy(remedy));
    if magic.starts_with(b"PK\x03\x04") || magic.starts_with(b"PK\x05\x06") {
        let archive = zipped::open_archive(blob, file)?;
        match archive.index_for_name("xl/workbook.xml") {
            Some(_) => open_workbook(input, archive, how),
            None => numpy::open_npz(archive, input),
        }
    } else if input.part.is_some() {
        refuse(" is not an .npz or .xlsx file, so it has no parts", "name the file alone")
    } else if magic.starts_with(numpy::MAGIC) {
        numpy::open_npy(blob.clone(), file)
    } else if magic.starts_with(b"PAR1") && (extension == "parquet" || has_parquet_footer(blob) || !magic.is_ascii()) {
        open_parquet(file, Parts::Lone(blob.clone()), how)
    } else if magic.starts_with(b"\xD0\xCF\x11\xE0") {
        refuse(" is an old or password-protected workbook", "save it as plain .xlsx or CSV")
    } else if ["npy", "npz", "xlsx", "parquet"].contains(&extension.as_str()) {
        refuse(&format!(" is not the .{extension} file that its name says"), "save it again, or rename it")
    } else {
        crate::text::open(file, blob, magic.starts_with(b"\x1F\x8B"), how)
    }
}

fn has_parquet_footer(blob: &Blob) -> bool {
    let mut end = [0; 4];
    blob.read_exact_at(&mut end, blob.size().saturating_sub(4)).is_ok() && &end == b"PAR1"
}

#[cfg(feature = "parquet")]
fn open_parquet(table: &str, parts: Parts, how: &mut Reading) -> Result<Opened> {
    crate::failure::guarded(table, || crate::parquet::open(table, parts, how.options, how.notices))
}

#[cfg(not(feature = "parquet"))]
fn open_parquet(table: &str, _: Parts, _: &mut Reading) -> Result<Opened> {
    Err(Error::in_file(table, " is Parquet").remedy("build subspan with its feature `parquet`"))
}

#[cfg(feature = "xlsx")]
fn open_workbook(input: &InputFile, archive: zipped::Archive, how: &mut Reading) -> Result<Opened> {
    let read = || crate::workbook::sheet_as_text(input, archive, how.options.decimal, how.notices);
    let (name, sheet) = crate::failure::guarded(&input.name, read)?;
    crate::text::open_sheet(&name, &sheet, how)
}

#[cfg(not(feature = "xlsx"))]
fn open_workbook(input: &InputFile, _: zipped::Archive, _: &mut Reading) -> Result<Opened> {
    Err(Error::in_file(&input.name, " is a workbook").remedy("build subspan with its feature `xlsx`"))
}
