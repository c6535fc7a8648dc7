//! What every format becomes: a layout, and batches of rows of numbers.

use std::ops::Range;

use subspan_message::Result;

use crate::array::Array;
use crate::batch::RowBatch;
use crate::compare::CellTest;
use crate::layout::Layout;

/// The columns to read.
#[derive(Default)]
pub struct Selection {
    /// The columns to read as numbers, in the order wanted. None is repeated.
    pub columns: Vec<usize>,
    /// One of `columns` that does not hold numbers. It is read as 1 where it passes the test, and 0 elsewhere.
    pub cell_test: Option<(usize, CellTest)>,
    /// How many of the first `columns` the user could drop. An error in one of those says so.
    pub droppable: usize,
    /// Columns whose cells are wanted as they are written. They may be among the others too.
    pub copied: Vec<usize>,
    /// Whether the rows come as their entries, which needs a table that [is sparse](TableReader::is_sparse).
    pub is_sparse: bool,
}

impl Selection {
    /// These columns, which hold numbers and are all needed.
    pub fn of(columns: Vec<usize>) -> Self {
        Self { columns, ..Self::default() }
    }

    pub(crate) fn test_of(&self, column: usize) -> Option<&CellTest> {
        self.cell_test.as_ref().filter(|(tested, _)| *tested == column).map(|(_, test)| test)
    }
}

/// A format's rows. Every call gets the same selection.
pub(crate) trait Body: Send {
    /// Replaces `batch` with the next rows, which may be none. Returns false at the end.
    fn next_batch(&mut self, selection: &Selection, batch: &mut RowBatch) -> Result<bool>;

    /// The next batches, if they are worth preparing while earlier ones are used. None at the end, or if not.
    fn read_ahead(&mut self, _selection: &Selection) -> Result<Vec<RowBatch>> {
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

    /// Swaps the rows and columns, or does so only `if_wide`, and returns the new width. `None` if the format cannot.
    fn transpose(&mut self, _if_wide: bool) -> Option<usize> {
        None
    }

    /// Whether the rows are best read as sparse entries.
    fn is_sparse(&self) -> bool {
        false
    }

    /// Makes these indices of a LIBSVM file its features, and returns the number of entries outside them.
    fn cover(&mut self, _indices: Range<usize>) -> usize {
        0
    }
}

/// A format's view of a table.
pub(crate) type Opened = (Layout, Box<dyn Body>);

/// An open table, whose rows have not been read yet.
pub struct TableReader {
    /// The table's columns.
    pub layout: Layout,
    pub(crate) body: Box<dyn Body>,
    /// Numbers that stand for a missing value.
    pub(crate) missing_numbers: Vec<f64>,
    /// Whether a missing value is an error, so that calling a cell missing is no remedy by itself.
    pub(crate) stops_at_missing: bool,
}

impl TableReader {
    /// The rows, if they can be read again where they lie.
    pub fn in_place(&self) -> Option<Array> {
        self.body.in_place()
    }

    /// Whether the rows are best read as sparse entries.
    pub fn is_sparse(&self) -> bool {
        self.body.is_sparse()
    }

    /// Makes these indices the features of a LIBSVM file, which does not say how many it has. Returns the number of
    /// entries that this leaves out.
    pub fn cover(&mut self, indices: Range<usize>) -> usize {
        if let Some(libsvm) = &mut self.layout.libsvm {
            (libsvm.first_index, self.layout.width) = (indices.start, 1 + indices.len());
        }
        self.body.cover(indices)
    }
}

/// `value` as the nearest float of so many bytes.
pub(crate) fn narrowed(value: f64, bytes: usize) -> f64 {
    match bytes {
        2 => half::f16::from_f64(value).into(),
        4 => (value as f32).into(),
        _ => value,
    }
}
