//! A sparse matrix's rows, as a table's.

use std::num::NonZeroU32;
use std::ops::Range;

use subspan_message::Result;

use crate::batch::RowBatch;
use crate::sparse::SparseMatrix;
use crate::table::{Body, Selection, narrowed};

/// A table with fewer cells and columns than these is read as a dense one, as is one that is a quarter full.
const FEW_CELLS: usize = 1 << 22;
const FEW_COLUMNS: usize = 1 << 14;

/// About how many values a batch holds.
const BATCH_VALUES: usize = 1 << 16;

/// A sparse matrix as a table. With `labels`, those are its first column.
pub(crate) struct SparseBody {
    matrix: SparseMatrix,
    labels: Option<Vec<f64>>,
    /// Each row's line, if the file has lines.
    lines: Vec<u64>,
    float_bytes: usize,
    /// The matrix's columns that the table has.
    covered: Range<usize>,
    /// Where each of the table's columns stands in the selection, from 1.
    slots: Vec<Option<NonZeroU32>>,
    next: usize,
}

impl SparseBody {
    pub fn of_matrix(matrix: SparseMatrix, width: usize, float_bytes: usize) -> Self {
        Self { matrix, labels: None, lines: Vec::new(), float_bytes, covered: 0..width, slots: Vec::new(), next: 0 }
    }

    pub fn of_lines(matrix: SparseMatrix, covered: Range<usize>, labels: Vec<f64>, lines: Vec<u64>) -> Self {
        Self { labels: Some(labels), lines, covered, ..Self::of_matrix(matrix, 0, 8) }
    }

    fn value(&self, row: usize, column: usize) -> f64 {
        let (columns, values) = self.matrix.row(row);
        match (&self.labels, column) {
            (Some(labels), 0) => labels[row],
            (labels, _) => {
                let index = column + self.covered.start - usize::from(labels.is_some());
                columns.binary_search(&(index as u32)).map_or(0.0, |entry| values[entry])
            }
        }
    }

    /// A row's selected entries, by their slots.
    fn selected(&self, row: usize) -> Vec<(u32, f64)> {
        let ((columns, values), shift) = (self.matrix.row(row), usize::from(self.labels.is_some()));
        let entries = columns.iter().zip(values).filter(|(column, _)| self.covered.contains(&(**column as usize)));
        let cells = entries.map(|(&column, &value)| (column as usize - self.covered.start + shift, value));
        let label = self.labels.as_ref().map(|labels| (0, labels[row]));
        let mut selected: Vec<(u32, f64)> =
            cells.chain(label).filter_map(|(column, value)| Some((self.slots[column]?.get() - 1, value))).collect();
        selected.sort_by_key(|(slot, _)| *slot);
        selected
    }
}

impl Body for SparseBody {
    fn next_batch(&mut self, selection: &Selection, batch: &mut RowBatch) -> Result<bool> {
        if self.slots.is_empty() {
            self.slots = vec![None; self.covered.len() + 1];
            for (number, &column) in (1..).zip(&selection.columns) {
                self.slots[column] = NonZeroU32::new(number);
            }
        }
        *batch = RowBatch::default();
        let mut sparse = SparseMatrix::default();
        while self.next < self.matrix.rows() && batch.values.len() + sparse.values.len() + sparse.rows() < BATCH_VALUES
        {
            let entries = self.selected(self.next);
            if selection.is_sparse {
                sparse.push_row(entries);
            } else {
                let first = batch.values.len();
                batch.values.resize(first + selection.columns.len(), 0.0);
                entries.into_iter().for_each(|(slot, value)| batch.values[first + slot as usize] = value);
            }
            selection
                .copied
                .iter()
                .for_each(|&column| batch.cells.push_number(self.value(self.next, column), self.float_bytes));
            batch.places.push(self.lines.get(self.next).copied().unwrap_or(self.next as u64 + 1));
            self.next += 1;
        }
        batch.sparse = selection.is_sparse.then_some(sparse);
        Ok(!batch.places.is_empty())
    }

    fn as_stored(&self, _: usize, value: f64) -> f64 {
        narrowed(value, self.float_bytes)
    }

    fn transpose(&mut self, if_wide: bool) -> Option<usize> {
        let (rows, width) = (self.matrix.rows(), self.covered.len());
        if self.labels.is_none() && (!if_wide || width > rows) {
            let SparseMatrix { starts, columns, values } = &self.matrix;
            let row_of: Vec<usize> =
                (0..rows).flat_map(|row| std::iter::repeat_n(row, starts[row + 1] - starts[row])).collect();
            let column_of: Vec<usize> = columns.iter().map(|&column| column as usize).collect();
            self.matrix = SparseMatrix::from_entries(width, &column_of, &row_of, values, |a, b| a + b);
            self.covered = 0..rows;
        }
        Some(self.covered.len() + usize::from(self.labels.is_some()))
    }

    fn is_sparse(&self) -> bool {
        let (width, cells) = (self.covered.len(), self.matrix.rows() * self.covered.len());
        4 * self.matrix.values.len() < cells && (cells > FEW_CELLS || width >= FEW_COLUMNS)
    }

    fn cover(&mut self, indices: Range<usize>) -> usize {
        self.covered = indices;
        self.matrix.columns.iter().filter(|&&column| !self.covered.contains(&(column as usize))).count()
    }
}
