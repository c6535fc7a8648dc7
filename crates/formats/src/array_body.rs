//! An array's rows, as a table's.

use subspan_message::Result;

use crate::array::Array;
use crate::batch::RowBatch;
use crate::failure::reading;
use crate::table::{Body, Selection, narrowed};

pub(crate) struct ArrayBody {
    file: String,
    array: Array,
    next: usize,
    /// Whether the selection is every column, which is slow to find out again for each row of a wide array.
    is_whole: Option<bool>,
}

impl ArrayBody {
    pub fn new(file: &str, array: Array) -> Self {
        Self { file: file.to_owned(), array, next: 0, is_whole: None }
    }
}

impl Body for ArrayBody {
    fn next_batch(&mut self, selection: &Selection, batch: &mut RowBatch) -> Result<bool> {
        let width = selection.columns.len();
        let count = self.array.batch_rows(width).min(self.array.rows - self.next);
        if count == 0 {
            return Ok(false);
        }
        batch.resize(self.next, count, width);
        let is_whole = *self.is_whole.get_or_insert_with(|| self.array.proper_selection(&selection.columns).is_none());
        let read = |columns: &[usize], is_whole: bool, out: &mut [f64]| match columns {
            [] => Ok(()),
            _ => self
                .array
                .read_rows(self.next, (!is_whole).then_some(columns), out)
                .map_err(|cause| reading(&self.file, cause)),
        };
        let mut copied = vec![0.0; count * selection.copied.len()];
        read(&selection.columns, is_whole, &mut batch.values)
            .and_then(|()| read(&selection.copied, false, &mut copied))?;
        let places = (self.next..).flat_map(|row| selection.copied.iter().map(move |&column| (row, column)));
        for (number, place) in copied.into_iter().zip(places) {
            self.array.spell(place, number, &mut batch.cells).map_err(|cause| reading(&self.file, cause))?;
        }
        self.next += count;
        Ok(true)
    }

    fn as_stored(&self, _: usize, value: f64) -> f64 {
        narrowed(value, self.array.element.float_bytes)
    }

    fn transpose(&mut self, if_wide: bool) -> Option<usize> {
        let Array { rows, width, column_major, .. } = &mut self.array;
        if !if_wide || *width > *rows {
            (*rows, *width, *column_major) = (*width, *rows, !*column_major && *rows > 1 && *width > 1);
        }
        Some(*width)
    }

    fn in_place(&self) -> Option<Array> {
        (!self.array.column_major).then(|| self.array.clone())
    }
}
