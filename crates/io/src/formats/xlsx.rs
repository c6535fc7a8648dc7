//! Workbooks. A sheet is rewritten as tab-separated text, so that titles, headers and row names are found in one way.

use std::fmt::Write;
use std::io::{BufRead, BufReader};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use crate::blob::{Blob, BlobReader, SPOOL_MEMORY, Spool};
use crate::error::{listed, quoted};
use crate::names::find_part;
use crate::source::Source;
use crate::table::no_rows;
use crate::{Decimal, Error, ReadOptions, Result};

/// Excel stops at 1,048,576 rows and 16,384 columns, but other writers go further.
const MAX_ROWS: u32 = 1 << 24;
const MAX_COLUMNS: u32 = 1 << 17;

/// A sheet with a line for each row, not yet padded to one width.
struct Sheet {
    text: Blob,
    tabs: usize,
    rows_with_numbers: usize,
}

/// The sheet's name for messages, and its text.
pub(super) fn sheet_as_text(
    source: &Source,
    options: &ReadOptions,
    notices: &mut Vec<String>,
) -> Result<(String, Blob)> {
    let file = &source.name;
    let mut workbook =
        Xlsx::new(BufReader::new(source.blob.reader_at(0))).map_err(|cause| Error::damaged(file, cause))?;
    let mut sheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).collect();
    sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
    let names: Vec<String> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
    if let Some(part) = &source.part {
        let name = &names[find_part(file, "sheet", part, &names)?];
        return Ok((format!("{file}:{name}"), padded(&read_sheet(&mut workbook, name, file, options)?, file)?));
    }
    // The first sheet with a table of numbers, or else the nearest thing to one.
    let rank = |sheet: &Sheet| (sheet.rows_with_numbers.min(2), sheet.text.size() > 0);
    let mut best: Option<(&String, Sheet)> = None;
    for name in &names {
        let sheet = read_sheet(&mut workbook, name, file, options)?;
        let is_table = sheet.rows_with_numbers >= 2;
        if best.as_ref().is_none_or(|(_, best)| rank(&sheet) > rank(best)) {
            best = Some((name, sheet));
        }
        if is_table {
            break;
        }
    }
    let (name, sheet) = best.ok_or_else(|| no_rows(file))?;
    if names.len() > 1 {
        let others = listed(names.iter().filter(|other| *other != name).map(|other| quoted(other)));
        notices.push(format!("{file}: read the sheet {}, not {others}; {file}:SHEET picks another", quoted(name)));
    }
    Ok((if names.len() > 1 { format!("{file}:{name}") } else { file.clone() }, padded(&sheet, file)?))
}

fn read_sheet(
    workbook: &mut Xlsx<BufReader<BlobReader>>,
    name: &str,
    file: &str,
    options: &ReadOptions,
) -> Result<Sheet> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(|cause| Error::damaged(file, cause))?;
    let (mut spool, mut field) = (Spool::new(SPOOL_MEMORY), String::new());
    let (mut tabs, mut rows_with_numbers, mut last_with_number) = (0, 0, None);
    let mut previous: Option<(u32, u32)> = None;
    while let Some(cell) = cells.next_cell().map_err(|cause| Error::damaged(file, cause))? {
        let ((row, column), value) = (cell.get_position(), cell.get_value());
        if matches!(value, DataRef::Empty) {
            continue;
        }
        if row >= MAX_ROWS || column >= MAX_COLUMNS || previous.is_some_and(|previous| previous >= (row, column)) {
            return Err(Error::damaged(file, format!("a cell of sheet {} is out of place", quoted(name))));
        }
        let (from_row, from_column) = previous.replace((row, column)).unwrap_or_default();
        field.clear();
        field.extend((from_row..row).map(|_| '\n'));
        field.extend((if row == from_row { from_column } else { 0 }..column).map(|_| '\t'));
        write_cell(value, options.decimal, &mut field).map_err(|cause| Error::damaged(file, cause))?;
        spool.write(field.as_bytes())?;
        tabs = tabs.max(column as usize);
        if matches!(value, DataRef::Int(_) | DataRef::Float(_)) && last_with_number.replace(row) != Some(row) {
            rows_with_numbers += 1;
        }
    }
    Ok(Sheet { text: spool.finish()?, tabs, rows_with_numbers })
}

fn write_cell(value: &DataRef, decimal: Decimal, out: &mut String) -> std::fmt::Result {
    let text = match value {
        DataRef::Empty => return Ok(()),
        DataRef::Int(value) => return write!(out, "{value}"),
        DataRef::Bool(value) => return write!(out, "{value}"),
        DataRef::Error(error) => return write!(out, "{error}"),
        DataRef::Float(value) if decimal == Decimal::Comma => {
            return out.write_str(&value.to_string().replace('.', ","));
        }
        DataRef::Float(value) => {
            // A fourth decimal keeps 1.234 from passing for a thousand among text with decimal commas.
            let text = value.to_string();
            let has_three_decimals = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
            return write!(out, "{text}{}", if has_three_decimals && decimal == Decimal::Auto { "0" } else { "" });
        }
        DataRef::DateTime(time) if time.is_duration() => return write!(out, "{} days", time.as_f64()),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            write!(out, "{year:04}-{month:02}-{day:02}")?;
            return if hour | minute | second == 0 {
                Ok(())
            } else {
                write!(out, " {hour:02}:{minute:02}:{second:02}")
            };
        }
        DataRef::SharedString(text) => *text,
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
    };
    write!(out, "\"{}\"", text.replace(['\t', '\r', '\n'], " ").replace('"', "\"\""))
}

/// A sheet stores no empty cells, so its rows end early where their last values are missing.
fn padded(sheet: &Sheet, file: &str) -> Result<Blob> {
    let mut spool = Spool::new(SPOOL_MEMORY);
    for line in BufReader::new(sheet.text.reader_at(0)).split(b'\n') {
        let mut line = line.map_err(|cause| Error::reading(file, cause))?;
        if !line.is_empty() {
            line.resize(line.len() + sheet.tabs - memchr::memchr_iter(b'\t', &line).count(), b'\t');
        }
        line.push(b'\n');
        spool.write(&line)?;
    }
    spool.finish()
}
