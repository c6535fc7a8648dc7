//! A user's array, frame or sparse matrix, as a table that the engine reads.

use std::collections::BTreeMap;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use subspan_data::{self as data, Array, Coding, Frame, InputFile, InputRoot, SparseMatrix};

use crate::arrays::vector;
use crate::errors::raise;

/// An array's bytes, read where they lie. A copy would double the memory of a large problem.
struct Borrowed {
    start: *const u8,
    length: usize,
    _owner: Py<PyArray1<u8>>,
}

// SAFETY: the bytes are only read, and `_owner` keeps them alive: NumPy does not resize an array that has a view.
// As with NumPy's own functions that release the interpreter, the user must not write to them meanwhile.
#[allow(unsafe_code)]
unsafe impl Send for Borrowed {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl Sync for Borrowed {}

impl AsRef<[u8]> for Borrowed {
    #[allow(unsafe_code)]
    fn as_ref(&self) -> &[u8] {
        // SAFETY: as above, and these are the parts of the owner's own slice.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

#[pyclass(frozen, module = "subspan._native")]
pub struct MemoryTable(pub data::MemoryTable);

/// Tables by the names that messages give them.
pub type NamedTables<'py> = BTreeMap<String, PyRef<'py, MemoryTable>>;

/// Lets the engine open the `tables` by name, as it opens files.
pub fn input_root(tables: &NamedTables<'_>) -> InputRoot {
    InputRoot {
        tables: tables.iter().map(|(name, table)| (name.clone(), table.0.clone())).collect(),
        ..InputRoot::default()
    }
}

fn borrow(bytes: Bound<'_, PyArray1<u8>>, kind: &str, shape: (usize, usize), column_major: bool) -> PyResult<Array> {
    let (start, length) = bytes.try_readonly()?.as_slice().map(|slice| (slice.as_ptr(), slice.len()))?;
    Array::of_numpy(Box::new(Borrowed { start, length, _owner: bytes.unbind() }), kind, shape, column_major)
        .ok_or_else(|| PyValueError::new_err(format!("these bytes are no array of {kind}")))
}

/// A column of a frame, as the package's `_frames.Column` holds it.
#[derive(FromPyObject)]
struct Column<'py> {
    memory: Bound<'py, PyArray1<u8>>,
    kind: String,
    words: Option<Vec<String>>,
    is_numeric: bool,
    holds: Option<String>,
}

impl Column<'_> {
    fn typed(self, rows: usize) -> PyResult<(Array, Coding)> {
        let coding = match (self.words, self.holds) {
            (None, _) => Coding::Numbers,
            (Some(words), _) if self.is_numeric => Coding::Numerals(words),
            (Some(words), None) => Coding::Words(words),
            (Some(words), Some(called)) => Coding::Others(words, called),
        };
        Ok((borrow(self.memory, &self.kind, (rows, 1), false)?, coding))
    }
}

#[pymethods]
impl MemoryTable {
    #[staticmethod]
    fn dense(
        bytes: Bound<'_, PyArray1<u8>>,
        kind: &str,
        shape: (usize, usize),
        column_major: bool,
        names: Option<Vec<String>>,
    ) -> PyResult<MemoryTable> {
        Ok(MemoryTable(data::MemoryTable::of_array(borrow(bytes, kind, shape, column_major)?).named(names.as_deref())))
    }

    #[staticmethod]
    fn frame(
        columns: Vec<Column<'_>>,
        rows: usize,
        names: Option<Vec<String>>,
        nests: Vec<(String, usize, usize)>,
    ) -> PyResult<MemoryTable> {
        let columns = columns.into_iter().map(|column| column.typed(rows)).collect::<PyResult<_>>()?;
        let nests = nests.into_iter().map(|(name, start, end)| (name, start..end)).collect();
        let table = data::MemoryTable::of_frame(Frame { columns, nests });
        Ok(MemoryTable(table.ok_or_else(|| PyValueError::new_err("a frame needs a column"))?.named(names.as_deref())))
    }

    #[staticmethod]
    fn sparse(
        starts: PyReadonlyArray1<'_, usize>,
        columns: PyReadonlyArray1<'_, u32>,
        values: PyReadonlyArray1<'_, f64>,
        width: usize,
        float_bytes: usize,
        name: &str,
    ) -> PyResult<MemoryTable> {
        let matrix = SparseMatrix {
            starts: starts.as_array().to_vec(),
            columns: columns.as_array().to_vec(),
            values: vector(&values),
        };
        data::MemoryTable::of_sparse(matrix, width, float_bytes, name).map(MemoryTable).map_err(raise)
    }

    fn checksum(&self, py: Python<'_>, call: &crate::calls::Call) -> PyResult<String> {
        let input = InputFile::in_memory("the table", self.0.clone());
        call.run(py, move |_| Ok(input.checksum()?.blake3))
    }
}
