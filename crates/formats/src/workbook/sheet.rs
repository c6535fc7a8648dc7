//! One sheet's cells, gathered into lines of text.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};

use calamine::{DataRef, ExcelDateTime, Xlsx};
use chrono::{NaiveDate, TimeDelta};
use subspan_message::{Error, Result, quoted};

use super::formulas::Summaries;
use crate::batch::Occurrences;
use crate::blob::{Blob, BlobReader, SPOOL_MEMORY, Spool};
use crate::failure::{damaged, reading};
use crate::options::Decimal;
use crate::text::UNCALCULATED;

/// Excel stops at 1,048,576 rows and 16,384 columns, but other writers go further.
const MAX_ROWS: u32 = 1 << 24;
const MAX_COLUMNS: u32 = 1 << 17;

/// A sheet may span this many cells however few it fills, and beyond that so many times as many as it fills.
const ALWAYS_ALLOWED_AREA: usize = 1 << 24;
const MAX_AREA_PER_CELL: usize = 100;

/// Stands before a formula's 0 or "", which is what libraries store in place of a result.
const DOUBTFUL: char = '\u{2}';

/// A sheet with a line for each row, not yet padded to one width.
pub(super) struct Sheet {
    text: Spool,
    /// The last row that was written, from 0.
    last_row: u32,
    filled_rows: usize,
    tabs: usize,
    /// The columns in which some formula has a real result.
    calculated: HashSet<usize>,
    pub cells: usize,
    pub rows_with_numbers: usize,
    /// The rows that were left out as totals.
    pub totals: Occurrences,
}

/// The row that is being read.
#[derive(Default)]
struct Line {
    row: u32,
    text: String,
    tabs: usize,
    cells: usize,
    typed_numbers: usize,
    /// Formulas that give numbers, or that may.
    formulas: usize,
    /// The formulas that sum up their own column.
    summaries: usize,
    calculated: Vec<usize>,
}

impl Sheet {
    pub fn read(
        workbook: &mut Xlsx<BufReader<BlobReader>>,
        name: &str,
        file: &str,
        decimal: Decimal,
        awaits_calculation: bool,
    ) -> Result<Sheet> {
        let mut cells = workbook.worksheet_cells_reader(name).map_err(|cause| damaged(file, cause))?;
        let (last_row, filled_rows, tabs, calculated, totals) = Default::default();
        let text = Spool::new(SPOOL_MEMORY);
        let mut sheet = Sheet { text, last_row, filled_rows, tabs, calculated, cells: 0, rows_with_numbers: 0, totals };
        let (mut line, mut summaries, mut previous) = (Line::default(), Summaries::default(), None);
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(|cause| damaged(file, cause))? {
            let ((row, column), value) = (cell.pos, &cell.value);
            if *value == DataRef::Empty && cell.formula.is_none() {
                continue;
            }
            if row >= MAX_ROWS || column >= MAX_COLUMNS || previous.replace(cell.pos) >= Some(cell.pos) {
                return Err(damaged(file, format!("a cell of sheet {} is out of place", quoted(name))));
            }
            if row != line.row {
                sheet.add(std::mem::replace(&mut line, Line { row, ..Line::default() }), name, file)?;
            }
            line.move_to(column as usize);
            match &cell.formula {
                Some(formula) => line.add_formula(value, summaries.includes(formula, column), awaits_calculation),
                None => line.typed_numbers += usize::from(matches!(value, DataRef::Int(_) | DataRef::Float(_))),
            }
            line.text.push_str(&as_field(value, decimal));
        }
        sheet.add(line, name, file)?;
        Ok(sheet)
    }

    fn add(&mut self, line: Line, name: &str, file: &str) -> Result<()> {
        if line.typed_numbers == 0 && line.summaries * 2 > line.formulas {
            self.totals.add(u64::from(line.row) + 1);
            return Ok(());
        }
        self.text.write(&vec![b'\n'; (line.row - self.last_row) as usize])?;
        self.text.write(line.text.as_bytes())?;
        self.last_row = line.row;
        self.filled_rows += 1;
        self.tabs = self.tabs.max(line.tabs);
        self.calculated.extend(line.calculated);
        self.cells += line.cells;
        self.rows_with_numbers += usize::from(line.typed_numbers + line.formulas > 0);
        let (rows, columns) = (self.filled_rows, self.tabs + 1);
        if rows * columns > ALWAYS_ALLOWED_AREA.max(self.cells * MAX_AREA_PER_CELL) {
            let problem = format!(
                ": the sheet {} spans {columns} columns, but {rows} of its rows fill only {} cells",
                quoted(name),
                self.cells
            );
            return Err(Error::in_file(file, problem).remedy("delete the cells that lie far from the table"));
        }
        Ok(())
    }

    /// The text, with every line as wide as the widest, and with the doubtful results settled.
    pub fn finish(self, file: &str) -> Result<Blob> {
        let mut spool = Spool::new(SPOOL_MEMORY);
        for line in BufReader::new(self.text.finish()?.reader_at(0)).lines() {
            let mut line = line.map_err(|cause| reading(file, cause))?;
            if line.contains(DOUBTFUL) {
                let settled = line.split('\t').enumerate().map(|(column, field)| match field.strip_prefix(DOUBTFUL) {
                    Some(result) if self.calculated.contains(&column) => result,
                    Some(_) => UNCALCULATED,
                    None => field,
                });
                line = Vec::from_iter(settled).join("\t");
            }
            if !line.is_empty() {
                line += &"\t".repeat(self.tabs - line.matches('\t').count());
            }
            spool.write((line + "\n").as_bytes())?;
        }
        spool.finish()
    }
}

impl Line {
    fn move_to(&mut self, column: usize) {
        self.text.extend(std::iter::repeat_n('\t', column - self.tabs));
        self.tabs = column;
        self.cells += 1;
    }

    fn add_formula(&mut self, result: &DataRef, is_summary: bool, awaits_calculation: bool) {
        let is_placeholder = match result {
            DataRef::Int(value) => *value == 0,
            DataRef::Float(value) => *value == 0.0,
            DataRef::DateTime(value) => value.as_f64() == 0.0,
            DataRef::String(text) => text.is_empty(),
            _ => false,
        };
        match result {
            DataRef::Empty => self.text.push_str(UNCALCULATED),
            _ if is_placeholder && awaits_calculation => self.text.push(DOUBTFUL),
            _ => self.calculated.push(self.tabs),
        }
        if is_summary || matches!(result, DataRef::Empty | DataRef::Int(_) | DataRef::Float(_)) {
            self.formulas += 1;
            self.summaries += usize::from(is_summary);
        }
    }
}

/// Only names and short words matter, and one long string may be shared by a million cells.
const LONGEST_TEXT: usize = 1000;

/// The cell as a field of a tab-separated line.
fn as_field(value: &DataRef, decimal: Decimal) -> String {
    let text = match value {
        DataRef::Empty => return String::new(),
        DataRef::Int(value) => return value.to_string(),
        DataRef::Bool(value) => return value.to_string(),
        DataRef::Float(value) if decimal == Decimal::Comma => return value.to_string().replace('.', ","),
        DataRef::Float(value) => {
            // A fourth decimal keeps 1.234 from passing for a thousand among text with decimal commas.
            let text = value.to_string();
            let has_three_decimals = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
            return if has_three_decimals && decimal == Decimal::Auto { text + "0" } else { text };
        }
        DataRef::DateTime(time) if time.is_duration() => return format!("{} days", time.as_f64()),
        DataRef::DateTime(time) => return as_time(time),
        DataRef::Error(error) => &error.to_string(),
        DataRef::SharedString(text) => *text,
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
    };
    let kept = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    format!("\"{}\"", kept.replace(|c: char| c.is_ascii_control(), " ").replace('"', "\"\""))
}

/// To the millisecond, which is all that a sheet's fractions of a day can tell.
fn as_time(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
    let since_midnight = TimeDelta::milliseconds(seconds * 1000 + i64::from(milli));
    let midnight =
        NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).and_then(|day| day.and_hms_opt(0, 0, 0));
    match midnight.filter(|_| !since_midnight.is_zero()) {
        Some(midnight) => (midnight + since_midnight).to_string(),
        None => format!("{year:04}-{month:02}-{day:02}"),
    }
}
