//! A table that a program holds in memory. It is read as a file is, so the same checks and options apply.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use subspan_message::{Error, Result, quoted};

use crate::array::Array;
use crate::array_body::ArrayBody;
use crate::blob::{Blob, HeldBytes};
use crate::failure::{damaged, no_rows, reading};
use crate::layout::Layout;
use crate::sparse::{SparseBody, SparseMatrix, check_sparse_shape};
use crate::table::Opened;
use crate::words_body::{Words, WordsBody};

#[derive(Clone)]
enum Numbers {
    Dense(Array),
    Sparse(Arc<SparseMatrix>),
}

/// Rows of numbers, with NaN for a missing one. Clones share them.
#[derive(Clone)]
pub struct MemoryTable {
    numbers: Numbers,
    shape: (usize, usize),
    /// The size of its floats, or 8 if it holds other numbers.
    float_bytes: usize,
    names: Option<Vec<String>>,
    words: Arc<Words>,
}

impl MemoryTable {
    fn of(numbers: Numbers, shape: (usize, usize), float_bytes: usize) -> Self {
        Self { numbers, shape, float_bytes, names: None, words: Arc::default() }
    }

    /// Copies `value(row, column)` for each cell.
    pub fn new(rows: usize, width: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut bytes = Vec::with_capacity(rows * width * size_of::<f64>());
        for row in 0..rows {
            (0..width).for_each(|column| bytes.extend_from_slice(&value(row, column).to_ne_bytes()));
        }
        Self::of(Numbers::Dense(Array::spooled(Blob::of_bytes(Box::new(bytes)), rows, width)), (rows, width), 8)
    }

    /// Reads a NumPy array's `bytes` where they lie. `None` unless they fit the shape and a real type, such as `<f4`.
    pub fn of_array(bytes: HeldBytes, kind: &str, (rows, width): (usize, usize), column_major: bool) -> Option<Self> {
        let ((element, float_bytes), blob) = (crate::numpy::element_of(kind)?, Blob::of_bytes(bytes));
        let fits = rows.checked_mul(width)?.checked_mul(element.size)? as u64 == blob.size();
        let array =
            Array { blob, offset: 0, rows, width, element, column_major: column_major && rows > 1 && width > 1 };
        fits.then(|| Self::of(Numbers::Dense(array), (rows, width), float_bytes))
    }

    /// Sparse rows of `width` columns. Messages call them `name`.
    pub fn of_sparse(matrix: SparseMatrix, width: usize, name: &str) -> Result<Self> {
        if !matrix.is_sound(width) {
            return Err(damaged(name, "its indices do not fit its shape and its values"));
        }
        let shape = (matrix.rows(), width);
        check_sparse_shape(shape.0, width, name)?;
        Ok(Self::of(Numbers::Sparse(Arc::new(matrix)), shape, 8))
    }

    /// Names its columns.
    #[must_use]
    pub fn named(self, names: Option<&[String]>) -> Self {
        Self { names: names.map(<[String]>::to_vec), ..self }
    }

    /// Makes some dense columns hold words. Each of their numbers is an index into the column's own list.
    #[must_use]
    pub fn with_words(self, words: BTreeMap<usize, Vec<String>>) -> Self {
        Self { words: Arc::new(words), ..self }
    }

    /// The hash of its values.
    pub(crate) fn hash(&self, name: &str) -> Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        match &self.numbers {
            Numbers::Dense(array) => {
                let hash = crate::checksum::hash(&array.blob).map_err(|cause| reading(name, cause))?;
                hasher.update(hash.as_bytes())
            }
            Numbers::Sparse(matrix) => hasher
                .update(bytemuck::cast_slice(&matrix.starts))
                .update(bytemuck::cast_slice(&matrix.columns))
                .update(bytemuck::cast_slice(&matrix.values)),
        };
        Ok(hasher.update(format!("{:?}", (self.shape, &self.words)).as_bytes()).finalize())
    }

    /// The words in `missing` stand for a missing value.
    pub(crate) fn open(&self, name: &str, missing: Vec<String>) -> Result<Opened> {
        let (rows, width) = self.shape;
        if let Some(names) = self.names.as_ref().filter(|names| names.len() != width) {
            return Err(Error::in_file(name, format!(" has {width} columns, but {} names", names.len())));
        } else if rows == 0 {
            return Err(no_rows(name));
        }
        let mut layout = Layout::new(name, "row", width, self.names.clone());
        let array = match &self.numbers {
            Numbers::Dense(array) => ArrayBody::new(name, array.clone(), self.float_bytes),
            Numbers::Sparse(matrix) => {
                return Ok((layout, Box::new(SparseBody::of_matrix((**matrix).clone(), width, self.float_bytes))));
            }
        };
        let example =
            |words: &[String]| words.first().map_or("no values".into(), |word| format!("such as {}", quoted(word)));
        layout.text_columns = self.words.iter().map(|(&column, words)| (column, example(words))).collect();
        Ok((
            layout,
            if self.words.is_empty() {
                Box::new(array)
            } else {
                Box::new(WordsBody::new(array, self.words.clone(), missing))
            },
        ))
    }
}

impl fmt::Debug for MemoryTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "MemoryTable({}×{})", self.shape.0, self.shape.1)
    }
}
