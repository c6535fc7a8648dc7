//! Walks through a table's rows, and says where a bad one is.

use std::sync::Arc;

use subspan_message::{Error, Notices, Result, Text, by_front, counted, quoted, set, text};

use crate::batch::{Fault, Occurrences, RowBatch};
use crate::cells::{Cell, Meaning};
use crate::failure::no_rows;
use crate::layout::Layout;
use crate::row::Row;
use crate::sparse::SparseMatrix;
use crate::table::{Body, Selection, TableReader};

impl TableReader {
    /// Starts a pass over the selected columns.
    pub fn select(self, selection: Selection) -> Cursor {
        let Self { layout, body, missing_numbers, stops_at_missing } = self;
        // The outcome of a test is no number of the file's.
        let stored =
            |column, value| if selection.test_of(column).is_some() { f64::NAN } else { body.as_stored(column, value) };
        let by_column = |&value: &f64| selection.columns.iter().map(|&column| stored(column, value)).collect();
        let at = Position {
            layout,
            missing_numbers: missing_numbers.iter().map(by_column).collect(),
            missing_codes: missing_numbers,
            stops_at_missing,
            selection: Arc::new(selection),
            ..Position::default()
        };
        Cursor { body, at }
    }
}

/// One pass over a table's rows.
pub struct Cursor {
    body: Box<dyn Body>,
    /// The row that the pass has reached.
    pub at: Position,
}

impl Cursor {
    /// Moves to the next row. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool> {
        while !self.at.step() {
            if !self.body.next_batch(&self.at.selection, &mut self.at.batch)? {
                return Ok(false);
            }
            self.at.enter_batch();
        }
        Ok(true)
    }

    /// What `value` becomes when it is stored in the selection's column at `slot`, which may have fewer than 64 bits.
    pub fn as_stored(&self, slot: usize, value: f64) -> f64 {
        self.body.as_stored(self.at.selection.columns[slot], value)
    }

    /// Visits every row of a new cursor in order, while later rows are parsed.
    pub fn for_each(&mut self, mut visit: impl FnMut(&Position) -> Result<()> + Send) -> Result<()> {
        let selection = Arc::clone(&self.at.selection);
        let mut ready = self.body.read_ahead(&selection)?;
        while !ready.is_empty() {
            let visit_ready = || {
                ready.into_iter().try_for_each(|batch| {
                    self.at.batch = batch;
                    self.at.enter_batch();
                    while self.at.step() {
                        visit(&self.at)?;
                    }
                    Ok(())
                })
            };
            let (visited, next) = rayon::join(visit_ready, || self.body.read_ahead(&selection));
            ready = visited.and(next)?;
        }
        while self.advance()? {
            visit(&self.at)?;
        }
        Ok(())
    }
}

/// The row that a cursor has reached.
#[derive(Default)]
pub struct Position {
    /// The table's columns.
    pub layout: Layout,
    /// Each number that stands for a missing value, as each selected column stores it.
    missing_numbers: Vec<Vec<f64>>,
    /// The numbers that stand for a missing value, as the user gave them.
    missing_codes: Vec<f64>,
    stops_at_missing: bool,
    selection: Arc<Selection>,
    batch: RowBatch,
    /// The index in the batch of the row after the current one.
    next: usize,
    /// The number of faulty rows in the batch, up to and including the current one.
    faults: usize,
    count: usize,
    remarks: Remarks,
}

impl Position {
    /// The current row's number among the data rows, from 1; at the end, the number of rows.
    pub fn row_number(&self) -> usize {
        self.count
    }

    /// The current row's line, or its row in a file without lines, from 1.
    pub fn place(&self) -> u64 {
        self.batch.places[self.next - 1]
    }

    fn count_below(&self, places: &[u64]) -> usize {
        places.len() - places.partition_point(|&place| place < self.place())
    }

    /// The number of gaps, which are rows of empty cells, above the current row.
    pub fn gaps_above(&self) -> usize {
        self.remarks.gaps.count - self.count_below(&self.batch.gaps)
    }

    /// The number of gaps and blank lines above the current row.
    pub fn empty_rows_above(&self) -> usize {
        self.gaps_above() + self.remarks.blank_lines.count - self.count_below(&self.batch.blank_lines)
    }

    /// Call at the end: the number of gaps.
    pub fn gaps(&self) -> usize {
        self.remarks.gaps.count
    }

    fn enter_batch(&mut self) {
        for missing in &self.missing_numbers {
            let cells = self.batch.values.iter_mut().zip(missing.iter().cycle());
            cells.filter(|(value, missing)| **value == **missing).for_each(|(value, _)| *value = f64::NAN);
            if let Some(SparseMatrix { columns, values, .. }) = &mut self.batch.sparse {
                let cells = values.iter_mut().zip(columns).filter(|(value, slot)| **value == missing[**slot as usize]);
                cells.for_each(|(value, _)| *value = f64::NAN);
            }
        }
        (self.next, self.faults) = (0, 0);
        self.remarks.add(&self.batch);
    }

    /// Moves to the batch's next row, if it has one.
    fn step(&mut self) -> bool {
        if self.next >= self.batch.places.len() {
            return false;
        }
        self.faults += usize::from(self.batch.faults.get(self.faults).is_some_and(|(row, _)| *row == self.next));
        self.next += 1;
        self.count += 1;
        true
    }

    /// The current row. A bad cell or an infinite value is an error.
    pub fn row(&self) -> Result<Row<'_>> {
        if let Some((_, fault)) = self.batch.faults[..self.faults].last().filter(|(row, _)| row + 1 == self.next) {
            return Err(self.explain(fault));
        }
        let width = self.selection.columns.len();
        let (slots, values) = match self.batch.sparse.as_ref().map(|sparse| sparse.row(self.next - 1)) {
            Some((slots, values)) => (Some(slots), values),
            None => (None, &self.batch.values[(self.next - 1 - self.faults) * width..][..width]),
        };
        let row = Row { values, slots, first_missing: None };
        // Without an early exit, the usual case vectorises.
        if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Ok(row);
        }
        if let Some(slot) = row.find(f64::is_infinite) {
            let remedy = text!("correct it{}", self.or_as_missing(&row.get(slot).to_string()));
            return Err(self.error_in_slot(slot, "the value is infinite").remedy(remedy));
        }
        Ok(Row::new(values, slots))
    }

    /// The current row's cell in one of the selection's copied columns, by its index among those.
    pub fn cell(&self, index: usize) -> Cell<'_> {
        let cell = self.batch.cells.get((self.next - 1) * self.selection.copied.len() + index);
        match cell.meaning {
            Meaning::Number(number) if self.missing_codes.contains(&number) => {
                Cell { meaning: Meaning::Missing, ..cell }
            }
            _ => cell,
        }
    }

    fn explain(&self, fault: &Fault) -> Error {
        match fault {
            Fault::Plain { column, problem, remedy } => {
                let or_drop = column.map(|column| self.or_drop(column)).unwrap_or_default();
                self.error_at(*column, problem).remedy(text!("{}{}", remedy.clone(), or_drop))
            }
            Fault::Word { column, word } => self
                .error_at(Some(*column), format!("{} is not a number", quoted(word)))
                .remedy(text!("correct it{}{}", self.or_as_missing(word), self.or_drop(*column))),
            Fault::JoinedLines(more) => {
                let (first, last) = (self.place(), self.place() + more);
                self.error_at(
                    None,
                    format!("a quote opens here and closes on line {last}, so lines {first} to {last} are one row"),
                )
                .remedy("remove those quotes, or write each as \"\" inside a quoted field")
            }
        }
    }

    fn or_as_missing(&self, cell: &str) -> Text {
        if cell.len() > 40 || cell.contains(char::is_control) {
            return Text::default();
        }
        let also = if self.stops_at_missing { text!(" and {}", set("missing", "drop-rows")) } else { Text::default() };
        text!(", or treat it as missing with {}{}", set("na", cell), also)
    }

    fn or_drop(&self, column: usize) -> Text {
        let droppable = &self.selection.columns[..self.selection.droppable];
        if droppable.len() < 2 || !droppable.contains(&column) {
            return Text::default();
        }
        let list = self.layout.groups.iter().find(|group| group.is_list && group.columns.contains(&column));
        let setting = list.map_or_else(|| self.layout.dropping(&[column]), |list| set("drop", &list.name).into());
        text!(", or leave the column out with {}", setting)
    }

    /// An error about the current row's value at index `slot`.
    pub fn error_in_slot(&self, slot: usize, problem: impl Into<Text>) -> Error {
        self.error_at(Some(self.selection.columns[slot]), problem)
    }

    fn error_at(&self, column: Option<usize>, problem: impl Into<Text>) -> Error {
        let Layout { file, unit, names, .. } = &self.layout;
        let label = column.map(|column| format!(", column {}", self.layout.label(column))).unwrap_or_default();
        let name =
            |column: usize| names.as_ref().map_or_else(|| self.layout.label(column), |names| names[column].clone());
        let index = match column.filter(|_| self.layout.is_in_memory) {
            Some(_) if self.layout.width == 1 => format!(" ({file}[{}])", self.place() - 1),
            Some(column) => format!(" ({file}[{}, {}])", self.place() - 1, self.layout.number_of(column) - 1),
            None => String::new(),
        };
        Error::in_file(file, text!(", {unit} {}{label}{}: {}", self.place(), by_front("", index), problem))
            .placed(|place| (place.line, place.column) = (Some(self.place()), column.map(name)))
    }

    /// Call at the end: refuses a table without rows, and says what was passed over.
    pub fn finish(&self, gaps_were_left_out: bool, notices: &mut Notices) -> Result<()> {
        if self.count == 0 {
            return Err(no_rows(&self.layout.file));
        }
        self.remarks.note(&self.layout, gaps_were_left_out, notices);
        Ok(())
    }

    /// Call at the end: a complaint and the number of rows above them, if the last rows are labelled as totals.
    pub fn totals(&self) -> Option<(String, usize)> {
        let (Layout { file, unit, .. }, totals) = (&self.layout, self.remarks.totals);
        let what = if totals.count > 1 { "rows look like rows" } else { "row looks like a row" };
        let complaint = format!("{file}, {unit} {}: the last {what} of totals", totals.first_place);
        (totals.count > 0).then_some((complaint, self.count - totals.count))
    }
}

/// What a pass meets besides plain rows, and must not keep to itself.
#[derive(Default)]
struct Remarks {
    gaps: Occurrences,
    blank_lines: Occurrences,
    comments: Occurrences,
    spanning_rows: Occurrences,
    /// The rows of totals and other statistics with which the rows so far end.
    totals: Occurrences,
}

impl Remarks {
    fn add(&mut self, batch: &RowBatch) {
        batch.gaps.iter().for_each(|&place| self.gaps.add(place));
        batch.blank_lines.iter().for_each(|&place| self.blank_lines.add(place));
        self.comments.join(batch.comments);
        self.spanning_rows.join(batch.spanning_rows);
        if batch.totals.count < batch.places.len() {
            self.totals = Occurrences::default();
        }
        self.totals.join(batch.totals);
    }

    fn note(&self, Layout { file, unit, .. }: &Layout, gaps_were_left_out: bool, notices: &mut Notices) {
        let Self { comments, spanning_rows, .. } = self;
        let mut empty_rows = self.blank_lines;
        if gaps_were_left_out {
            empty_rows.join(self.gaps);
        }
        if empty_rows.count > 0 {
            notices.note(format!(
                "{file}: left out {} ({}), which row numbers do not count; write NA in one that stands for missing values",
                counted(empty_rows.count, "empty row"),
                empty_rows.place(unit)
            ));
        }
        if comments.count > 0 {
            notices.note(format!("{file}: left out {} ({})", counted(comments.count, "comment"), comments.place(unit)));
        }
        if spanning_rows.count > 0 {
            notices.note(format!(
                "{file}: a quoted field runs over several lines in {} ({}); if its quotes are strays, remove them",
                counted(spanning_rows.count, "row"),
                spanning_rows.place(unit)
            ));
        }
    }
}
