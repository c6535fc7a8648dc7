//! Walks through a table's rows, and says where a bad one is.

use std::sync::Arc;

use crate::remarks::Remarks;
use crate::table::{Block, Body, Layout, Selection, Table, no_rows};
use crate::{Error, Result};

impl Table {
    pub fn select(self, selection: Selection) -> Cursor {
        let Self { layout, body, missing_numbers } = self;
        let stored = |&value: &f64| selection.columns.iter().map(|&column| body.as_stored(column, value)).collect();
        let at = Position {
            layout,
            missing_numbers: missing_numbers.iter().map(stored).collect(),
            selection: Arc::new(selection),
            block: Block::default(),
            next: 0,
            faults: 0,
            count: 0,
            remarks: Remarks::default(),
        };
        Cursor { body, at }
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

/// One pass over a table's rows.
pub(crate) struct Cursor {
    body: Box<dyn Body>,
    pub at: Position,
}

impl Cursor {
    /// Moves to the next row. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool> {
        while !self.at.step() {
            if !self.body.next_block(&self.at.selection, &mut self.at.block)? {
                return Ok(false);
            }
            self.at.enter_block();
        }
        Ok(true)
    }

    /// Visits every row of a new cursor in order, while later rows are parsed.
    pub fn for_each(&mut self, mut visit: impl FnMut(&Position) -> Result<()> + Send) -> Result<()> {
        let selection = Arc::clone(&self.at.selection);
        let mut ready = self.body.read_ahead(&selection)?;
        while !ready.is_empty() {
            let visit_ready = || {
                ready.into_iter().try_for_each(|block| {
                    self.at.block = block;
                    self.at.enter_block();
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
pub(crate) struct Position {
    pub layout: Layout,
    /// Each number that stands for a missing value, as each selected column stores it.
    missing_numbers: Vec<Vec<f64>>,
    selection: Arc<Selection>,
    block: Block,
    /// The index in the block of the row after the current one.
    next: usize,
    /// The number of faulty rows in the block, up to and including the current one.
    faults: usize,
    count: usize,
    remarks: Remarks,
}

impl Position {
    /// The current row's number among the data rows, from 1; at the end, the number of rows.
    pub fn row_number(&self) -> usize {
        self.count
    }

    /// The number of empty rows above the current one.
    pub fn empty_rows_above(&self) -> usize {
        let (empty, place) = (&self.block.empty_places, self.block.places[self.next - 1]);
        self.remarks.empty_rows.count - empty.len() + empty.partition_point(|&empty| empty < place)
    }

    fn enter_block(&mut self) {
        for missing in &self.missing_numbers {
            let cells = self.block.values.iter_mut().zip(missing.iter().cycle());
            cells.filter(|(value, missing)| **value == **missing).for_each(|(value, _)| *value = f64::NAN);
        }
        (self.next, self.faults) = (0, 0);
        self.remarks.add(&self.block);
    }

    /// Moves to the block's next row, if it has one.
    fn step(&mut self) -> bool {
        if self.next >= self.block.places.len() {
            return false;
        }
        self.faults += usize::from(self.block.faults.get(self.faults).is_some_and(|fault| fault.row == self.next));
        self.next += 1;
        self.count += 1;
        true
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
        let Layout { file, unit, .. } = &self.layout;
        let column = column.map(|column| format!(", column {}", self.layout.label(column))).unwrap_or_default();
        Error::Input(format!("{file}, {unit} {}{column}: {problem}", self.block.places[self.next - 1]))
    }

    /// Call at the end: refuses a table without rows, and says what was passed over.
    pub fn finish(&self, notices: &mut Vec<String>) -> Result<()> {
        let file = &self.layout.file;
        if self.count == 0 {
            return Err(no_rows(file));
        }
        notices.extend(self.remarks.notices(&self.layout));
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
