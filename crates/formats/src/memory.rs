//! A table that a program holds in memory. It is read as a file is, so the same checks and options apply.

use std::fmt;
use std::sync::Arc;

use subspan_message::{Error, Result};

use crate::array::Array;
use crate::array_body::ArrayBody;
use crate::blob::Blob;
use crate::failure::{damaged, no_rows, reading};
use crate::frame::{Frame, FrameBody};
use crate::layout::Layout;
use crate::sparse::{SparseMatrix, check_sparse_shape};
use crate::sparse_body::SparseBody;
use crate::table::{Body, Opened};

#[derive(Clone)]
enum Values {
    Dense(Array),
    Sparse { matrix: Arc<SparseMatrix>, float_bytes: usize },
    Frame(Arc<Frame>),
}

/// An array, a sparse matrix or a data frame, with NaN for a missing number. Clones share its values.
#[derive(Clone)]
pub struct MemoryTable {
    values: Values,
    shape: (usize, usize),
    names: Option<Vec<String>>,
}

impl MemoryTable {
    /// Copies `value(row, column)` for each cell.
    pub fn new(rows: usize, width: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut bytes = Vec::with_capacity(rows * width * size_of::<f64>());
        for row in 0..rows {
            (0..width).for_each(|column| bytes.extend_from_slice(&value(row, column).to_ne_bytes()));
        }
        Self::of_array(Array::spooled(Blob::of_bytes(Box::new(bytes)), rows, width))
    }

    /// Reads the array where it lies.
    pub fn of_array(array: Array) -> Self {
        Self { shape: (array.rows, array.width), values: Values::Dense(array), names: None }
    }

    /// A table of a frame's columns. `None` unless there are some, all of one length.
    pub fn of_frame(frame: Frame) -> Option<Self> {
        let shape = (frame.columns.first()?.0.rows, frame.columns.len());
        let is_even = frame.columns.iter().all(|(array, _)| (array.rows, array.width) == (shape.0, 1));
        is_even.then(|| Self { values: Values::Frame(Arc::new(frame)), shape, names: None })
    }

    /// Sparse rows of `width` columns, which were floats of `float_bytes`. Messages call them `name`.
    pub fn of_sparse(matrix: SparseMatrix, width: usize, float_bytes: usize, name: &str) -> Result<Self> {
        if !matrix.is_sound(width) {
            return Err(damaged(name, "its indices do not fit its shape and its values"));
        }
        let shape = (matrix.rows(), width);
        check_sparse_shape(shape.0, width, name)?;
        Ok(Self { values: Values::Sparse { matrix: Arc::new(matrix), float_bytes }, shape, names: None })
    }

    /// Names the table's columns.
    #[must_use]
    pub fn named(self, names: Option<&[String]>) -> Self {
        Self { names: names.map(<[String]>::to_vec), ..self }
    }

    /// The hash of the table's values.
    pub(crate) fn hash(&self, name: &str) -> Result<blake3::Hash> {
        let hash = |array: &Array| array.blob.hash().map_err(|cause| reading(name, cause));
        let mut hasher = blake3::Hasher::new();
        match &self.values {
            Values::Dense(array) => {
                hasher.update(hash(array)?.as_bytes());
            }
            Values::Sparse { matrix, .. } => {
                hasher.update(bytemuck::cast_slice(&matrix.starts)).update(bytemuck::cast_slice(&matrix.columns));
                hasher.update(bytemuck::cast_slice(&matrix.values));
            }
            Values::Frame(frame) => {
                for (array, coding) in &frame.columns {
                    hasher.update(hash(array)?.as_bytes()).update(format!("{coding:?}").as_bytes());
                }
            }
        }
        Ok(hasher.update(format!("{:?}", self.shape).as_bytes()).finalize())
    }

    /// Opens the table under a `name`. The words in `missing` stand for a missing value.
    pub(crate) fn open(&self, name: &str, missing: Vec<String>) -> Result<Opened> {
        let (rows, width) = self.shape;
        if let Some(names) = self.names.as_ref().filter(|names| names.len() != width) {
            return Err(Error::in_file(name, format!(" has {width} columns, but {} names", names.len())));
        } else if rows == 0 {
            return Err(no_rows(name));
        }
        let mut layout = Layout { is_in_memory: true, ..Layout::new(name, "row", width, self.names.clone()) };
        let body: Box<dyn Body> = match &self.values {
            Values::Dense(array) => Box::new(ArrayBody::new(name, array.clone())),
            Values::Sparse { matrix, float_bytes } => {
                Box::new(SparseBody::of_matrix((**matrix).clone(), width, *float_bytes))
            }
            Values::Frame(frame) => {
                frame.describe(&mut layout);
                Box::new(FrameBody::new(name, frame.clone(), missing))
            }
        };
        Ok((layout, body))
    }
}

impl fmt::Debug for MemoryTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "MemoryTable({}×{})", self.shape.0, self.shape.1)
    }
}
