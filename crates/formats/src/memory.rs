//! A table that a program holds in memory. It is read as a file is, so the same checks and options apply.

use std::fmt;

use subspan_message::{Error, Result};

use crate::array::Array;
use crate::array_body::ArrayBody;
use crate::blob::Blob;
use crate::failure::no_rows;
use crate::layout::Layout;
use crate::table::Opened;

/// Rows of numbers, with NaN for a missing one. Clones share them.
#[derive(Clone)]
pub struct MemoryTable {
    pub(crate) array: Array,
    names: Option<Vec<String>>,
}

impl MemoryTable {
    /// Copies `value(row, column)` for each cell.
    pub fn new(rows: usize, width: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut bytes = Vec::with_capacity(rows * width * size_of::<f64>());
        for row in 0..rows {
            (0..width).for_each(|column| bytes.extend_from_slice(&value(row, column).to_ne_bytes()));
        }
        Self { array: Array::spooled(Blob::of_bytes(bytes), rows, width), names: None }
    }

    /// Names its columns.
    #[must_use]
    pub fn named(self, names: Option<&[String]>) -> Self {
        Self { names: names.map(<[String]>::to_vec), ..self }
    }

    pub(crate) fn open(&self, name: &str) -> Result<Opened> {
        let Array { rows, width, .. } = self.array;
        if let Some(names) = self.names.as_ref().filter(|names| names.len() != width) {
            return Err(Error::in_file(name, format!(" has {width} columns, but {} names", names.len())));
        } else if rows == 0 {
            return Err(no_rows(name));
        }
        Ok((Layout::new(name, "row", width, self.names.clone()), Box::new(ArrayBody::new(name, self.array.clone(), 8))))
    }
}

impl fmt::Debug for MemoryTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "MemoryTable({}×{})", self.array.rows, self.array.width)
    }
}
