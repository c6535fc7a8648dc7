//! Preprocessed rows, for the models to read.

use std::fmt;

use subspan_message::Result;

use crate::preprocessing::Preprocessing;
use crate::store::Store;

/// Preprocessed rows, which can be read any number of times, from several threads at once.
pub struct Rows {
    pub(crate) store: Store,
    pub(crate) preprocessing: Preprocessing,
    /// The origin and the offset that centre the labels.
    pub(crate) label_centre: (f64, f64),
    /// The features that are 0 once centred, but for rounding. Only training rows have any.
    pub(crate) constant_features: Vec<usize>,
    pub(crate) has_constant_labels: bool,
}

impl Rows {
    /// The number of rows.
    pub fn count(&self) -> usize {
        self.store.rows()
    }

    /// The number of features, d.
    pub fn width(&self) -> usize {
        self.store.width()
    }

    /// Whether the rows have labels.
    pub fn has_labels(&self) -> bool {
        self.store.has_labels()
    }

    /// A new reader, at the first row.
    pub fn reader(&self) -> RowReader<'_> {
        RowReader { rows: self, next: 0 }
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Rows({}×{} of {})", self.count(), self.width(), self.store.file)
    }
}

/// One pass over [`Rows`].
#[derive(Debug)]
pub struct RowReader<'a> {
    rows: &'a Rows,
    next: usize,
}

impl RowReader<'_> {
    /// Fills the buffers with exactly min(`max_rows`, remaining) rows, and returns that number: 0 at the end.
    ///
    /// `inputs` is row-major. `labels` is left empty if the rows have none.
    pub fn read(&mut self, max_rows: usize, inputs: &mut Vec<f64>, labels: &mut Vec<f64>) -> Result<usize> {
        let Rows { store, preprocessing, label_centre: (origin, offset), constant_features, has_constant_labels } =
            self.rows;
        let count = max_rows.min(store.rows() - self.next);
        inputs.resize(count * store.width(), 0.0);
        for (index, piece) in inputs.chunks_mut(store.piece_rows() * store.width()).enumerate() {
            store.read_inputs(self.next + index * store.piece_rows(), piece)?;
            preprocessing.apply(piece, preprocessing.fills_missing);
            for row in piece.chunks_exact_mut(store.width()) {
                constant_features.iter().for_each(|&feature| row[feature] = 0.0);
            }
        }
        store.read_labels(self.next, count, labels)?;
        labels
            .iter_mut()
            .for_each(|label| *label = if *has_constant_labels { 0.0 } else { (*label - origin) - offset });
        self.next += count;
        Ok(count)
    }
}
