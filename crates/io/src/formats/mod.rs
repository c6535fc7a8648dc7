//! Tells a file's format from its first bytes, and opens it as a table.

pub(crate) mod npy;
pub(crate) mod npz;
mod parquet;
mod xlsx;

use crate::error::quoted;
use crate::guard::guarded;
use crate::source::Source;
use crate::table::{Body, Layout, MAX_COLUMNS, Table};
use crate::{Error, ReadOptions, Result, text};

/// A format's view of a table.
pub(crate) type Opened = (Layout, Box<dyn Body>);

/// `expected_names`, from the training file, help to recognise a header that is made of numbers.
pub(crate) fn open_table(
    source: &Source,
    options: &ReadOptions,
    expected_names: Option<&[String]>,
    notices: &mut Vec<String>,
) -> Result<Table> {
    let (file, magic) = (&source.name, source.magic()?);
    let mut request = text::Request { options, expected_names, notices };
    let extension = file.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default();
    let (layout, body) = if magic.starts_with(b"PK\x03\x04") || magic.starts_with(b"PK\x05\x06") {
        let archive = npz::open_archive(&source.blob, file)?;
        if archive.index_for_name("xl/workbook.xml").is_some() {
            let (name, sheet) = guarded(file, || xlsx::sheet_as_text(source, options, request.notices))?;
            text::open_sheet(name, &sheet, &mut request)?
        } else {
            npz::open(archive, source)?
        }
    } else if source.part.is_some() {
        return Err(Error::Input(format!(
            "{file} is not an .npz or .xlsx file, so it has no parts; name the file alone"
        )));
    } else if magic.starts_with(npy::MAGIC) {
        npy::open(source.blob.clone(), file.clone())?
    } else if magic.starts_with(b"PAR1")
        && (extension == "parquet" || parquet::has_footer(&source.blob) || !magic.is_ascii())
    {
        guarded(file, || parquet::open(source, options, request.notices))?
    } else if magic.starts_with(b"\xD0\xCF\x11\xE0") {
        return Err(Error::Input(format!(
            "{file} is an old or password-protected workbook; save it as plain .xlsx or CSV"
        )));
    } else if ["npy", "npz", "xlsx", "parquet"].contains(&extension.as_str()) {
        return Err(Error::Input(format!(
            "{file} is not the .{extension} file that its name says; save it again, or rename it"
        )));
    } else {
        text::open(source, magic.starts_with(b"\x1F\x8B"), &mut request)?
    };
    if !(1..=MAX_COLUMNS).contains(&layout.width) {
        let Layout { file, width, .. } = layout;
        return Err(Error::Input(format!("{file} has {width} columns; a table needs from 1 to {MAX_COLUMNS}")));
    }
    let spellings = options.missing_spellings();
    for spelling in spellings.iter().filter(|spelling| spelling.contains(',')) {
        notices.push(format!("--na {} is one value, with its comma; repeat --na to give several", quoted(spelling)));
    }
    let missing_numbers = spellings.iter().filter_map(|spelling| spelling.parse().ok()).collect();
    Ok(Table { layout, body, missing_numbers })
}
