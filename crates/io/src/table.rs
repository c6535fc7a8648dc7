//! What every format becomes: a layout, and blocks of rows of numbers.

use crate::array::Array;
use crate::error::{listed, quoted, shell_word};
use crate::remarks::Met;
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
    /// The columns that only count the rows, as far as that was seen.
    pub counters: Vec<usize>,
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
    /// The places of the empty rows that were passed over.
    pub empty_places: Vec<u64>,
    pub comments: Met,
    /// Rows that take several lines.
    pub spanning_rows: Met,
    /// The last rows, if they are labelled as totals.
    pub totals: Met,
}

impl Block {
    /// Turns places that count from 0 into those of the file.
    pub fn start_at(&mut self, first: u64) {
        let met = [&mut self.comments, &mut self.spanning_rows, &mut self.totals].map(|met| &mut met.first_place);
        self.places.iter_mut().chain(&mut self.empty_places).chain(met).for_each(|place| *place += first);
    }
}

/// A format's rows.
pub(crate) trait Body: Send {
    /// Replaces `block` with the next rows, which may be none. Returns false at the end.
    fn next_block(&mut self, selection: &Selection, block: &mut Block) -> Result<bool>;

    /// The next blocks, if they are worth preparing while earlier ones are used. None at the end, or if not.
    fn read_ahead(&mut self, _selection: &Selection) -> Result<Vec<Block>> {
        Ok(Vec::new())
    }

    /// What `value` becomes when it is stored in `column`, which may have fewer than 64 bits.
    fn as_stored(&self, _column: usize, value: f64) -> f64 {
        value
    }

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

/// `value` as the nearest float of so many bytes.
pub(crate) fn narrowed(value: f64, bytes: usize) -> f64 {
    match bytes {
        2 => half::f16::from_f64(value).into(),
        4 => (value as f32).into(),
        _ => value,
    }
}

pub(crate) fn no_rows(file: &str) -> Error {
    Error::Input(format!("{file} has no data rows"))
}
