//! Rows of inputs with their labels, in memory or streamed.

use std::ops::ControlFlow;
use std::sync::Arc;

use faer::{Mat, MatRef};

use crate::compress::{self, Compressed, CompressedLabels};
use crate::linalg::is_finite;
use crate::{Error, Lazy, PrincipalAxes, Result};

/// About how many numbers a block of streamed rows holds.
const BLOCK_VALUES: usize = 1 << 19;

/// Finite rows that can be read any number of times.
pub trait RowSource: Send + Sync {
    /// The number of rows, at least 1.
    fn count(&self) -> usize;
    /// The number of features, at least 1.
    fn width(&self) -> usize;
    /// Whether each row has a label.
    fn has_labels(&self) -> bool;
    /// A pass from the first row.
    fn reader(&self) -> Result<Box<dyn RowReader + '_>>;
}

/// One pass over a [`RowSource`].
pub trait RowReader: Send {
    /// Fills the buffers with the next `max_rows` rows, or all that remain, and returns how many. Inputs are row-major.
    fn read(&mut self, max_rows: usize, inputs: &mut Vec<f64>, labels: &mut Vec<f64>) -> Result<usize>;
}

/// Takes a block of rows and its labels.
type Visit<'a> = dyn FnMut(MatRef<'_, f64>, &[f64]) -> ControlFlow<()> + 'a;

enum Store {
    Memory(Mat<f64>),
    Stream(Box<dyn RowSource>),
}

struct Inputs {
    store: Store,
    compressed: Lazy<Compressed>,
    axes: Lazy<PrincipalAxes>,
}

struct Labels {
    values: Vec<f64>,
    compressed: Lazy<CompressedLabels>,
}

/// Inputs X and, perhaps, labels y. Clones and relabelled copies share the factorisations of X.
#[derive(Clone)]
pub struct Dataset {
    inputs: Arc<Inputs>,
    /// Only of rows in memory: a stream carries its own.
    labels: Option<Arc<Labels>>,
}

impl Dataset {
    /// Unlabelled rows in memory.
    pub fn new(inputs: Mat<f64>) -> Result<Dataset> {
        if inputs.nrows() == 0 || inputs.ncols() == 0 {
            let (rows, columns) = inputs.shape();
            return Err(Error::data(format!("the inputs are {rows}×{columns}, but need a row and a column")));
        }
        if !is_finite(inputs.as_ref()) {
            return Err(Error::data("the inputs hold an infinite or NaN value"));
        }
        Ok(Dataset::of(Store::Memory(inputs)))
    }

    /// Rows that are read when needed, and not held unless there are no more rows than features.
    pub fn streamed(source: Box<dyn RowSource>) -> Dataset {
        Dataset::of(Store::Stream(source))
    }

    fn of(store: Store) -> Dataset {
        Dataset { inputs: Arc::new(Inputs { store, compressed: Lazy::default(), axes: Lazy::default() }), labels: None }
    }

    /// The same rows in memory, with these labels.
    pub fn with_labels(&self, values: Vec<f64>) -> Result<Dataset> {
        if matches!(self.inputs.store, Store::Stream(_)) {
            return Err(Error::data("streamed rows cannot be given other labels"));
        }
        if values.len() != self.count() {
            return Err(Error::data(format!("there are {} labels for {} rows", values.len(), self.count())));
        }
        if !values.iter().all(|label| label.is_finite()) {
            return Err(Error::data("the labels hold an infinite or NaN value"));
        }
        let labels = Labels { values, compressed: Lazy::default() };
        Ok(Dataset { inputs: self.inputs.clone(), labels: Some(Arc::new(labels)) })
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        match &self.inputs.store {
            Store::Memory(inputs) => inputs.nrows(),
            Store::Stream(source) => source.count(),
        }
    }

    /// The number of features, d.
    pub fn width(&self) -> usize {
        match &self.inputs.store {
            Store::Memory(inputs) => inputs.ncols(),
            Store::Stream(source) => source.width(),
        }
    }

    /// Whether the rows have labels.
    pub fn has_labels(&self) -> bool {
        match &self.inputs.store {
            Store::Memory(_) => self.labels.is_some(),
            Store::Stream(source) => source.has_labels(),
        }
    }

    pub(crate) fn shares_inputs(&self, other: &Dataset) -> bool {
        Arc::ptr_eq(&self.inputs, &other.inputs)
    }

    /// Visits consecutive blocks of rows, each with its labels (empty if there are none), until `visit` breaks.
    pub fn for_each_block(&self, visit: &mut Visit<'_>) -> Result<()> {
        let width = self.width();
        let block_rows = (BLOCK_VALUES / width).clamp(16, 4096);
        match &self.inputs.store {
            Store::Memory(inputs) => {
                let _ = (0..inputs.nrows()).step_by(block_rows).try_for_each(|first| {
                    let rows = block_rows.min(inputs.nrows() - first);
                    let labels = self.labels.as_ref().map_or(&[][..], |labels| &labels.values[first..first + rows]);
                    visit(inputs.subrows(first, rows), labels)
                });
            }
            Store::Stream(source) => {
                let (mut reader, mut inputs, mut labels) = (source.reader()?, Vec::new(), Vec::new());
                loop {
                    let rows = reader.read(block_rows, &mut inputs, &mut labels)?;
                    if rows == 0 || visit(MatRef::from_row_major_slice(&inputs, rows, width), &labels).is_break() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn compressed(&self) -> Result<&Compressed> {
        self.inputs.compressed.get(|| match &self.inputs.store {
            Store::Memory(inputs) => compress::in_memory(inputs.as_ref()),
            Store::Stream(source) => compress::streamed(source.as_ref()),
        })
    }

    /// A matrix of min(n, d) rows with the same Gram matrix as X (step 1, before dividing by σ).
    pub fn factor(&self) -> Result<MatRef<'_, f64>> {
        match &self.inputs.store {
            Store::Memory(inputs) if inputs.nrows() <= inputs.ncols() => Ok(inputs.as_ref()),
            _ => Ok(self.compressed()?.factor.as_ref()),
        }
    }

    pub(crate) fn compressed_labels(&self) -> Result<&CompressedLabels> {
        let unlabelled = || Error::data("the rows have no labels");
        match &self.labels {
            Some(labels) if self.count() <= self.width() => {
                labels.compressed.get(|| Ok(CompressedLabels { coordinates: labels.values.clone(), residual: 0.0 }))
            }
            Some(labels) => labels.compressed.get(|| Ok(self.compressed()?.rotate(&labels.values))),
            None => self.compressed()?.labels.as_ref().ok_or_else(unlabelled),
        }
    }

    /// The labels in the coordinates of [`factor`](Self::factor)'s rows: Qᵀy.
    pub fn label_coordinates(&self) -> Result<&[f64]> {
        Ok(&self.compressed_labels()?.coordinates)
    }

    /// The singular values and right singular vectors of X.
    pub fn axes(&self) -> Result<&PrincipalAxes> {
        self.inputs.axes.get(|| PrincipalAxes::new(self.factor()?))
    }
}

impl std::fmt::Debug for Dataset {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Dataset({}×{})", self.count(), self.width())
    }
}
