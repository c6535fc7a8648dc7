//! Rows of which only the entries that are not zero are held.

use subspan_message::{Error, Result};

use crate::failure::no_rows;

/// The most rows and columns that a sparse table may have.
pub(crate) const MAX_SPARSE_ROWS: usize = 50_000_000;
pub(crate) const MAX_SPARSE_COLUMNS: usize = 20_000_000;

pub(crate) fn check_sparse_shape(rows: usize, width: usize, file: &str) -> Result<()> {
    if rows > MAX_SPARSE_ROWS || width > MAX_SPARSE_COLUMNS {
        let limit = format!("a sparse table may be {MAX_SPARSE_ROWS} × {MAX_SPARSE_COLUMNS}");
        return Err(Error::in_file(file, format!(" is {rows} × {width}; {limit}")));
    }
    if rows == 0 { Err(no_rows(file)) } else { Ok(()) }
}

/// Compressed sparse rows.
#[derive(Clone, Debug)]
pub struct SparseMatrix {
    /// Where each row's entries start, and where the last row's end.
    pub starts: Vec<usize>,
    /// Each entry's column, ascending within its row.
    pub columns: Vec<u32>,
    /// Each entry's value.
    pub values: Vec<f64>,
}

impl Default for SparseMatrix {
    fn default() -> Self {
        Self { starts: vec![0], columns: Vec::new(), values: Vec::new() }
    }
}

impl SparseMatrix {
    /// A matrix from entries in any order. Entries in the same place become one, by `add`.
    pub(crate) fn from_entries(
        rows: usize,
        row_of: &[usize],
        column_of: &[usize],
        values: &[f64],
        add: impl Fn(f64, f64) -> f64,
    ) -> SparseMatrix {
        let (mut order, mut matrix) = (Vec::from_iter(0..values.len()), SparseMatrix::default());
        order.sort_by_key(|&entry| (row_of[entry], column_of[entry]));
        let mut rest = &order[..];
        for row in 0..rows {
            let in_row = rest.split_off(..rest.partition_point(|&entry| row_of[entry] == row)).unwrap_or_default();
            let places = in_row.chunk_by(|&a, &b| column_of[a] == column_of[b]);
            let total = |same: &[usize]| same[1..].iter().map(|&entry| values[entry]).fold(values[same[0]], &add);
            matrix.push_row(places.map(|same| (column_of[same[0]] as u32, total(same))));
        }
        matrix
    }

    /// Whether the matrix is laid out as its fields say, within `width` columns.
    pub(crate) fn is_sound(&self, width: usize) -> bool {
        let SparseMatrix { starts, columns, values } = self;
        let fits = |row_columns: &[u32]| {
            row_columns.is_sorted_by(|a, b| a < b) && row_columns.last().is_none_or(|&last| (last as usize) < width)
        };
        (starts.first(), starts.last()) == (Some(&0), Some(&values.len()))
            && columns.len() == values.len()
            && starts.is_sorted()
            && (0..self.rows()).all(|row| fits(self.row(row).0))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// A row's columns and values.
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// Adds a row, from entries in ascending columns.
    pub fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f64)>) {
        for (column, value) in entries {
            self.columns.push(column);
            self.values.push(value);
        }
        self.starts.push(self.values.len());
    }
}
