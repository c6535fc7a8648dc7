//! A matrix of binary numbers in a blob: an `.npy` file's body, or spooled rows.

use std::io;
use std::ops::Range;

use crate::blob::Blob;
use crate::cells::Cells;

/// Rows move in pieces of about this many values, which stay in the cache between steps.
const PIECE_VALUES: usize = 1 << 15;

/// The number of rows of `width` values in a piece.
pub fn piece_rows(width: usize) -> usize {
    (PIECE_VALUES / width.max(1)).max(1)
}

/// The number of rows to read at a time where each of the `columns` costs a system call.
pub(crate) fn tall_batch_rows(columns: usize) -> usize {
    (16 * piece_rows(columns)).max(32)
}

/// How one number is stored.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub size: usize,
    /// The bytes of a float, or 8 for any other kind of number.
    pub float_bytes: usize,
    /// Converts packed numbers; `None` for this machine's own `f64`, which is read directly.
    pub decode: Option<Decode>,
    /// Converts a 64-bit integer, which may have more digits than a float holds.
    pub exact: Option<fn([u8; 8]) -> i128>,
}

pub(crate) type Decode = fn(&[u8], &mut [f64]);

/// Rows of numbers that can be read by position, from several threads at once.
#[derive(Clone)]
pub struct Array {
    pub(crate) blob: Blob,
    pub(crate) offset: u64,
    /// The number of rows.
    pub rows: usize,
    /// The number of values in a row.
    pub width: usize,
    pub(crate) element: Element,
    pub(crate) column_major: bool,
}

impl Array {
    /// Row-major values that [`Spool::write_values`](crate::blob::Spool::write_values) wrote.
    pub fn spooled(blob: Blob, rows: usize, width: usize) -> Self {
        let element = Element { size: 8, float_bytes: 8, decode: None, exact: None };
        Self { blob, offset: 0, rows, width, element, column_major: false }
    }

    /// How many rows of `columns` columns are best read at a time.
    pub(crate) fn batch_rows(&self, columns: usize) -> usize {
        if self.column_major { tall_batch_rows(columns) } else { piece_rows(self.width) }
    }

    /// Fills `out` with whole rows from `first_row` on: the given `columns` of each, or all.
    pub fn read_rows(&self, first_row: usize, columns: Option<&[usize]>, out: &mut [f64]) -> io::Result<()> {
        self.blob.checked(self.fill_rows(first_row, columns, out))
    }

    /// Fills `out` with a run of `columns` from each of these rows of a row-major array.
    pub fn read_tile(
        &self,
        rows: impl Iterator<Item = usize>,
        columns: Range<usize>,
        out: &mut [f64],
    ) -> io::Result<()> {
        let (mut runs, mut bytes) = (rows.zip(out.chunks_exact_mut(columns.len())), Vec::new());
        let start = |row: usize| row as u64 * self.width as u64 + columns.start as u64;
        self.blob.checked(runs.try_for_each(|(row, out)| self.read_run(start(row), out, &mut bytes)))
    }

    fn fill_rows(&self, first_row: usize, columns: Option<&[usize]>, out: &mut [f64]) -> io::Result<()> {
        let width = columns.map_or(self.width, <[usize]>::len);
        let rows = out.len() / width;
        let mut bytes = Vec::new();
        if self.column_major {
            let mut run = vec![0.0; rows];
            for slot in 0..width {
                let column = columns.map_or(slot, |columns| columns[slot]);
                self.read_run(column as u64 * self.rows as u64 + first_row as u64, &mut run, &mut bytes)?;
                out[slot..].iter_mut().step_by(width).zip(&run).for_each(|(out, value)| *out = *value);
            }
            return Ok(());
        }
        let start = first_row as u64 * self.width as u64;
        let Some(columns) = columns else { return self.read_run(start, out, &mut bytes) };
        let mut whole = vec![0.0; rows * self.width];
        self.read_run(start, &mut whole, &mut bytes)?;
        for (out, row) in out.chunks_exact_mut(width).zip(whole.chunks_exact(self.width)) {
            out.iter_mut().zip(columns).for_each(|(out, &column)| *out = row[column]);
        }
        Ok(())
    }

    /// Adds the cell at a row and a column, which was read as `number`, with all its digits.
    pub(crate) fn spell(&self, (row, column): (usize, usize), number: f64, cells: &mut Cells) -> io::Result<()> {
        match self.element.exact.filter(|_| number.abs() >= (1_u64 << f64::MANTISSA_DIGITS) as f64) {
            Some(exact) => {
                let index = if self.column_major { column * self.rows + row } else { row * self.width + column };
                let mut bytes = [0; 8];
                self.blob.read_exact_at(&mut bytes, self.offset + 8 * index as u64)?;
                cells.push_word(&exact(bytes).to_string(), &[]);
            }
            None => cells.push_number(number, self.element.float_bytes),
        }
        Ok(())
    }

    /// `columns`, unless they are all the columns in order.
    pub fn proper_selection<'a>(&self, columns: &'a [usize]) -> Option<&'a [usize]> {
        (!columns.iter().copied().eq(0..self.width)).then_some(columns)
    }

    fn read_run(&self, first: u64, out: &mut [f64], bytes: &mut Vec<u8>) -> io::Result<()> {
        let position = self.offset + first * self.element.size as u64;
        let Some(decode) = self.element.decode else {
            return self.blob.fill_unchecked(bytemuck::cast_slice_mut(out), position);
        };
        bytes.resize(out.len() * self.element.size, 0);
        self.blob.fill_unchecked(bytes, position)?;
        decode(bytes, out);
        Ok(())
    }
}
