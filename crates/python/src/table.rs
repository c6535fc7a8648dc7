//! A user's array, frame or sparse matrix, as a table that the engine reads.

use std::collections::BTreeMap;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use subspan_data::{InputFile, InputRoot, MemoryTable, SparseMatrix};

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
pub struct Table(pub MemoryTable);

/// Tables by the names that messages give them.
pub type Tables<'py> = BTreeMap<String, PyRef<'py, Table>>;

pub fn root(tables: &Tables<'_>) -> InputRoot {
    InputRoot {
        tables: tables.iter().map(|(name, table)| (name.clone(), table.0.clone())).collect(),
        ..InputRoot::default()
    }
}

#[pymethods]
impl Table {
    #[staticmethod]
    fn dense(
        bytes: Bound<'_, PyArray1<u8>>,
        kind: &str,
        shape: (usize, usize),
        column_major: bool,
        names: Option<Vec<String>>,
        words: BTreeMap<usize, Vec<String>>,
    ) -> PyResult<Table> {
        let (start, length) = bytes.try_readonly()?.as_slice().map(|slice| (slice.as_ptr(), slice.len()))?;
        let table = MemoryTable::of_array(
            Box::new(Borrowed { start, length, _owner: bytes.unbind() }),
            kind,
            shape,
            column_major,
        );
        let table = table.ok_or_else(|| PyValueError::new_err(format!("these bytes are no array of {kind}")))?;
        Ok(Table(table.named(names.as_deref()).with_words(words)))
    }

    #[staticmethod]
    fn sparse(
        starts: PyReadonlyArray1<'_, usize>,
        columns: PyReadonlyArray1<'_, u32>,
        values: PyReadonlyArray1<'_, f64>,
        width: usize,
        name: &str,
    ) -> PyResult<Table> {
        let matrix = SparseMatrix {
            starts: starts.as_array().to_vec(),
            columns: columns.as_array().to_vec(),
            values: vector(&values),
        };
        MemoryTable::of_sparse(matrix, width, name).map(Table).map_err(raise)
    }

    fn checksum(&self, py: Python<'_>, call: &crate::calls::Call) -> PyResult<String> {
        let input = InputFile::in_memory("the table", self.0.clone());
        call.run(py, move |_| Ok(input.checksum()?.blake3))
    }
}
