//! Workbooks. A sheet is rewritten as tab-separated text, so that titles, headers and row names are found in one way.

mod formulas;
mod sheet;

use std::io::BufReader;

use calamine::{Reader, SheetType, SheetVisible, Xlsx};
use subspan_message::{Error, Notices, Result, counted, listed, quoted};

use self::sheet::Sheet;
use crate::blob::Blob;
use crate::failure::{damaged, no_rows};
use crate::input_file::InputFile;
use crate::names::find_part;
use crate::options::Decimal;
use crate::zipped::Archive;

/// The sheet's name for messages, and its text.
pub(crate) fn sheet_as_text(
    input: &InputFile,
    mut archive: Archive,
    decimal: Decimal,
    notices: &mut Notices,
) -> Result<(String, Blob)> {
    let file = &input.name;
    refuse_inflated_parts(&mut archive, file)?;
    let awaits_calculation = formulas::awaits_calculation(&mut archive, file)?;
    let mut workbook =
        Xlsx::new(BufReader::new(archive.into_inner().into_inner())).map_err(|cause| damaged(file, cause))?;
    let mut sheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).collect();
    sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
    let names: Vec<String> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
    let mut read = |name: &str| Sheet::read(&mut workbook, name, file, decimal, awaits_calculation);
    let (name, sheet) = match &input.part {
        Some(part) => {
            let name = &names[find_part(file, "sheet", part, &names)?];
            (name, read(name)?)
        }
        None => first_table(&names, read)?.ok_or_else(|| no_rows(file))?,
    };
    if names.len() > 1 && input.part.is_none() {
        let others = listed(names.iter().filter(|other| *other != name).map(|other| quoted(other)));
        notices.note(format!("{file}: read the sheet {}, not {others}; {file}:SHEET picks another", quoted(name)));
    }
    let shown = if names.len() > 1 || input.part.is_some() { format!("{file}:{name}") } else { file.clone() };
    if sheet.totals.count > 0 {
        let (rows, place) = (counted(sheet.totals.count, "row"), sheet.totals.place("row"));
        notices.note(format!("{shown}: left out {rows} of totals ({place}), whose formulas sum up their own columns"));
    }
    Ok((shown, sheet.finish(file)?))
}

/// The first sheet with a table of numbers, or else the nearest thing to one.
fn first_table(names: &[String], mut read: impl FnMut(&str) -> Result<Sheet>) -> Result<Option<(&String, Sheet)>> {
    let rank = |sheet: &Sheet| (sheet.rows_with_numbers.min(2), sheet.cells > 0);
    let mut best: Option<(&String, Sheet)> = None;
    for name in names {
        let sheet = read(name)?;
        if sheet.rows_with_numbers >= 2 {
            return Ok(Some((name, sheet)));
        }
        if best.as_ref().is_none_or(|(_, best)| rank(&sheet) > rank(best)) {
            best = Some((name, sheet));
        }
    }
    Ok(best)
}

/// Real sheets shrink some 5 to 30 times. The text of all cells is held in memory, so far more than that is refused.
fn refuse_inflated_parts(archive: &mut Archive, file: &str) -> Result<()> {
    const ALWAYS_ALLOWED: u64 = 64 << 20;
    const MAX_RATIO: u64 = 200;
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).map_err(|cause| damaged(file, cause))?;
        if part.size() > ALWAYS_ALLOWED.max(part.compressed_size().saturating_mul(MAX_RATIO)) {
            let problem = format!(" would unpack to {} MB, over {MAX_RATIO} times its size", part.size() >> 20);
            return Err(Error::in_file(file, problem).remedy("save the table as CSV"));
        }
    }
    Ok(())
}
