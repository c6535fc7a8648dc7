//! What every format becomes: a layout, and a cursor over rows of numbers.

use crate::array::Array;
use crate::error::{counted, listed, quoted, shell_word};
use crate::split::TextTest;
use crate::{Error, Result};

/// The most columns that a table may have.
pub(crate) const MAX_COLUMNS: usize = 5_000_000;

/// A table's columns, not counting row names.
pub(crate) struct Layout {
    /// The file, and the part if it has several, for messages.
    pub file: String,
    /// What a place in it is called: "line" or "row".
    pub unit: &'static str,
    pub width: usize,
    pub names: Option<Vec<String>>,
    /// The columns that do not hold numbers, in order, each with a word on what it holds.
    pub text_columns: Vec<(usize, String)>,
}

impl Layout {
    /// The column's name in quotes, or its number.
    pub fn label(&self, column: usize) -> String {
        self.names.as_ref().map_or_else(|| (column + 1).to_string(), |names| quoted(&names[column]))
    }

    pub fn labels(&self, columns: impl IntoIterator<Item = usize>) -> String {
        listed(columns.into_iter().map(|column| self.label(column)))
    }

    /// A clause that tells the user what they can choose from.
    pub fn choices(&self) -> String {
        match self.names {
            Some(_) => format!("its columns are {}", self.labels(0..self.width)),
            None => format!("its columns have no names, so give a number from 1 to {}", self.width),
        }
    }

    pub fn holds_text(&self, column: usize) -> Option<&str> {
        let found = self.text_columns.binary_search_by_key(&column, |(column, _)| *column).ok()?;
        Some(&self.text_columns[found].1)
    }

    /// Refuses the text columns among `columns`, all in one message.
    pub fn require_numbers(&self, columns: &[usize], can_drop: bool) -> Result<()> {
        let text: Vec<_> = columns.iter().filter_map(|&column| Some((column, self.holds_text(column)?))).collect();
        if text.is_empty() {
            return Ok(());
        }
        let described = listed(text.iter().map(|(column, holds)| format!("{} ({holds})", self.label(*column))));
        let (subject, them) = match text.len() {
            1 => (format!("column {described} does"), "it"),
            _ => (format!("columns {described} do"), "them"),
        };
        let remedy = if can_drop {
            let words: Vec<_> = text.iter().map(|(column, _)| self.drop_word(*column)).collect();
            format!("leave {them} out with --drop {}", shell_word(&words.join(",")))
        } else {
            format!("write {them} as numbers")
        };
        Err(Error::Input(format!("{}: {subject} not hold numbers; {remedy}", self.file)))
    }

    /// The column's name, or its number where the name would not survive in a comma-separated list.
    fn drop_word(&self, column: usize) -> String {
        let name = self.names.as_ref().map(|names| &names[column]);
        name.filter(|name| !name.starts_with('-') && !name.contains(|c: char| c == ',' || c.is_control()))
            .map_or_else(|| (column + 1).to_string(), String::clone)
    }
}

/// The columns to read, in the order wanted. None is repeated.
#[derive(Default)]
pub(crate) struct Selection {
    pub columns: Vec<usize>,
    /// A text column among them, which is read as 1 where it passes the test and 0 elsewhere.
    pub text_test: Option<(usize, TextTest)>,
}

/// Why a row cannot be read. It is an error only if the row is used.
pub(crate) struct Fault {
    /// The row's index in its block.
    pub row: usize,
    pub column: Option<usize>,
    pub problem: String,
}

/// Consecutive rows.
#[derive(Default)]
pub(crate) struct Block {
    /// The line or row number of each row, from 1.
    pub places: Vec<u64>,
    /// The selected values of the rows without a fault, with NaN for a missing one.
    pub values: Vec<f64>,
    pub faults: Vec<Fault>,
    /// The number of empty rows that were passed over.
    pub empty_rows: usize,
    /// Whether the last row is labelled as a total.
    pub ends_in_total: bool,
}

/// A format's rows.
pub(crate) trait Body: Send {
    /// Replaces `block` with the next rows, which may be none. Returns false at the end.
    fn next_block(&mut self, selection: &Selection, block: &mut Block) -> Result<bool>;

    /// The rows, if they can be read again where they lie.
    fn in_place(&self) -> Option<Array> {
        None
    }
}

/// An open table.
pub(crate) struct Table {
    pub layout: Layout,
    pub body: Box<dyn Body>,
    /// Numbers that stand for a missing value.
    pub missing_numbers: Vec<f64>,
}

impl Table {
    pub fn select(self, selection: Selection) -> Cursor {
        Cursor { table: self, selection, block: Block::default(), next: 0, faults: 0, rows: 0, empty: 0, total: None }
    }

    pub fn select_columns(self, columns: Vec<usize>) -> Cursor {
        self.select(Selection { columns, text_test: None })
    }
}

/// One row's selected values.
pub(crate) struct Row<'a> {
    pub values: &'a [f64],
    /// The index of the first missing value.
    pub first_missing: Option<usize>,
}

/// Walks through a table's rows once.
pub(crate) struct Cursor {
    table: Table,
    selection: Selection,
    block: Block,
    /// The index in the block of the row after the current one.
    next: usize,
    /// The number of faulty rows in the block, up to and including the current one.
    faults: usize,
    rows: usize,
    empty: usize,
    /// The place of the latest row, if it is labelled as a total.
    total: Option<u64>,
}

impl Cursor {
    pub fn layout(&self) -> &Layout {
        &self.table.layout
    }

    /// The current row's number among the data rows, from 1; at the end, the number of rows.
    pub fn row_number(&self) -> usize {
        self.rows
    }

    /// Moves to the next row. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool> {
        while self.next >= self.block.places.len() {
            if !self.table.body.next_block(&self.selection, &mut self.block)? {
                return Ok(false);
            }
            for missing in &self.table.missing_numbers {
                self.block.values.iter_mut().filter(|value| *value == missing).for_each(|value| *value = f64::NAN);
            }
            (self.next, self.faults) = (0, 0);
            self.empty += self.block.empty_rows;
            if let Some(&last) = self.block.places.last() {
                self.total = self.block.ends_in_total.then_some(last);
            }
        }
        if self.block.faults.get(self.faults).is_some_and(|fault| fault.row == self.next) {
            self.faults += 1;
        }
        self.next += 1;
        self.rows += 1;
        Ok(true)
    }

    /// The current row. A bad cell or an infinite value is an error.
    pub fn row(&self) -> Result<Row<'_>> {
        if let Some(fault) = self.block.faults[..self.faults].last().filter(|fault| fault.row + 1 == self.next) {
            return Err(self.error_at(fault.column, &fault.problem));
        }
        let width = self.selection.columns.len();
        let values = &self.block.values[(self.next - 1 - self.faults) * width..][..width];
        // Without an early exit, the usual case vectorises.
        if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Ok(Row { values, first_missing: None });
        }
        if let Some(slot) = values.iter().position(|value| value.is_infinite()) {
            let value = values[slot];
            let problem = format!("the value is infinite; correct it, or treat it as missing with --na={value}");
            return Err(self.error_in_slot(slot, &problem));
        }
        Ok(Row { values, first_missing: values.iter().position(|value| value.is_nan()) })
    }

    /// An error about the current row's value at index `slot`.
    pub fn error_in_slot(&self, slot: usize, problem: &str) -> Error {
        self.error_at(Some(self.selection.columns[slot]), problem)
    }

    fn error_at(&self, column: Option<usize>, problem: &str) -> Error {
        let Layout { file, unit, .. } = self.layout();
        let column = column.map(|column| format!(", column {}", self.layout().label(column))).unwrap_or_default();
        Error::Input(format!("{file}, {unit} {}{column}: {problem}", self.block.places[self.next - 1]))
    }

    /// Call at the end: refuses a table without rows, and says what was passed over.
    pub fn finish(&self, notices: &mut Vec<String>) -> Result<()> {
        let file = &self.layout().file;
        if self.rows == 0 {
            return Err(no_rows(file));
        }
        if self.empty > 0 {
            notices.push(format!("{file}: left out {}", counted(self.empty, "empty row")));
        }
        Ok(())
    }

    /// Call at the end: a complaint, if the last row is labelled as a total.
    pub fn totals_row(&self) -> Option<String> {
        let Layout { file, unit, .. } = self.layout();
        self.total.map(|place| format!("{file}, {unit} {place}: the last row looks like a row of totals"))
    }
}

pub(crate) fn no_rows(file: &str) -> Error {
    Error::Input(format!("{file} has no data rows"))
}
