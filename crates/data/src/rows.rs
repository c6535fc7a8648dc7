//! Preprocessed rows, for the models to read.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use faer::MatRef;
use subspan_core::{Dataset, Products, RowSource};
use subspan_message::Result;

use crate::preprocessing::Preprocessing;
use crate::store::{Inputs, Store};

/// Preprocessed rows, which can be read any number of times, from several threads at once. Clones share them.
///
/// Each row comes [scaled](subspan_core::RowWeights::scale) by its weight.
#[derive(Clone)]
pub struct Rows {
    pub(crate) store: Arc<Store>,
    pub(crate) preprocessing: Arc<Preprocessing>,
    /// For each target, the origin and the offset that centre its labels.
    pub(crate) label_centres: Arc<[(f64, f64)]>,
    /// The features that are 0 once centred, but for rounding, in order. Only training rows have any.
    pub(crate) constant_features: Arc<[usize]>,
    /// The targets whose labels are 0 once centred, but for rounding.
    pub(crate) constant_targets: Arc<[usize]>,
}

impl Rows {
    /// The number of rows.
    pub fn count(&self) -> usize {
        self.store.rows
    }

    /// The number of features, d.
    pub fn width(&self) -> usize {
        self.store.width
    }

    /// The number of entries that are held in memory, which only sparse rows are.
    pub fn sparse_entries(&self) -> Option<usize> {
        if let Inputs::Sparse(matrix) = &self.store.inputs { Some(matrix.values.len()) } else { None }
    }

    /// The rows as the mathematics takes them.
    pub fn dataset(&self) -> Result<Dataset> {
        let weights = self.store.row_weights();
        let dataset = match &self.store.inputs {
            Inputs::Sparse(matrix) => {
                let (labels, fill) = (self.labels(0..self.count())?, self.preprocessing.fills_missing);
                let rows = self.preprocessing.sparse_rows(matrix.clone(), fill, &self.constant_features, labels);
                Dataset::streamed(Box::new(rows.scaled_by(weights)))
            }
            _ => Dataset::with_targets(Box::new(self.clone()))?,
        };
        Ok(dataset.weighted(weights.0))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Rows({}×{} of {})", self.count(), self.width(), self.store.file)
    }
}

impl Products for Rows {
    fn shape(&self) -> (usize, usize) {
        (self.count(), self.width())
    }

    fn tile<'a>(
        &'a self,
        rows: Range<usize>,
        columns: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<MatRef<'a, f64>> {
        let (width, size, piece_rows) =
            (columns.len(), rows.len() * columns.len(), self.store.piece_rows(columns.len()));
        let place = |column: usize| self.constant_features.partition_point(|&feature| feature < column);
        let constant = &self.constant_features[place(columns.start)..place(columns.end)];
        buffer.resize(size.max(buffer.len()), 0.0);
        for (first, piece) in rows.clone().step_by(piece_rows).zip(buffer[..size].chunks_mut(piece_rows * width)) {
            self.store.read_inputs(first..first + piece.len() / width, columns.clone(), piece)?;
            self.preprocessing.apply_to_tile(piece, columns.clone(), self.preprocessing.fills_missing);
            for row in piece.chunks_exact_mut(width) {
                constant.iter().for_each(|&feature| row[feature - columns.start] = 0.0);
            }
            self.store.row_weights().part(first..first + piece.len() / width).scale(piece, width);
        }
        Ok(MatRef::from_row_major_slice(&buffer[..size], rows.len(), width))
    }
}

impl RowSource for Rows {
    fn has_labels(&self) -> bool {
        self.store.labels.is_some()
    }

    fn targets(&self) -> usize {
        self.store.targets()
    }

    fn labels(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        let mut labels = self.store.labels(rows.clone())?;
        for (label, (target, (origin, offset))) in labels.iter_mut().zip(self.label_centres.iter().enumerate().cycle())
        {
            *label =
                if self.constant_targets.binary_search(&target).is_ok() { 0.0 } else { (*label - origin) - offset };
        }
        self.store.row_weights().part(rows).scale(&mut labels, self.targets());
        Ok(labels)
    }
}
