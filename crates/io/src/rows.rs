//! Rows that were read once, kept so that they can be read again.

use std::fmt;

use crate::array::{Array, piece_rows};
use crate::blob::{SPOOL_MEMORY, Spool};
use crate::preprocessing::Tally;
use crate::{Error, Preprocessing, Result};

/// Checked rows, before preprocessing.
pub(crate) struct Store {
    pub file: String,
    inputs: Array,
    /// The features among the array's columns, unless they are all of them.
    features: Option<Vec<usize>>,
    labels: Option<Array>,
}

impl Store {
    pub fn rows(&self) -> usize {
        self.inputs.rows
    }

    pub fn width(&self) -> usize {
        self.features.as_ref().map_or(self.inputs.width, Vec::len)
    }

    /// How many rows are best read at a time.
    pub fn piece_rows(&self) -> usize {
        piece_rows(self.inputs.width)
    }

    pub fn read_inputs(&self, first_row: usize, out: &mut [f64]) -> Result<()> {
        for (index, piece) in out.chunks_mut(self.piece_rows() * self.width()).enumerate() {
            self.inputs
                .read_rows(first_row + index * self.piece_rows(), self.features.as_deref(), piece)
                .map_err(|cause| Error::reading(&self.file, cause))?;
        }
        Ok(())
    }

    /// Leaves `out` with `count` labels, or empty if there are none.
    pub fn read_labels(&self, first_row: usize, count: usize, out: &mut Vec<f64>) -> Result<()> {
        let Some(labels) = &self.labels else {
            out.clear();
            return Ok(());
        };
        out.resize(count, 0.0);
        labels.read_rows(first_row, None, out).map_err(|cause| Error::reading(&self.file, cause))
    }
}

enum Inputs {
    Spooled(Spool),
    /// Every row of this array is pushed, so it need not be copied.
    InPlace(Array, Option<Vec<usize>>),
}

/// The running sums of the training rows.
pub(crate) struct Tallies {
    pub features: Tally,
    pub labels: Tally,
}

/// Collects rows into a [`Store`].
pub(crate) struct Sink {
    pub rows: usize,
    width: usize,
    inputs: Inputs,
    labels: Option<Spool>,
    tallies: Option<Tallies>,
}

impl Sink {
    pub fn new(width: usize, tallied: bool) -> Self {
        let tallies = tallied.then(|| Tallies { features: Tally::new(width), labels: Tally::new(1) });
        Self { rows: 0, width, inputs: Inputs::Spooled(Spool::new(SPOOL_MEMORY)), labels: None, tallies }
    }

    /// Promises that every row of `array` will be pushed, with these `features`.
    pub fn keep_in_place(&mut self, array: Array, features: &[usize]) {
        let features = array.proper_selection(features).map(<[usize]>::to_vec);
        self.inputs = Inputs::InPlace(array, features);
    }

    /// Adds a row, which is `complete` if it holds no NaN. Either every row has a label, or none has.
    pub fn push(&mut self, features: &[f64], label: Option<f64>, complete: bool) -> Result<()> {
        self.rows += 1;
        if let Inputs::Spooled(spool) = &mut self.inputs {
            spool.write_values(features)?;
        }
        if let Some(label) = label {
            self.labels.get_or_insert_with(|| Spool::new(SPOOL_MEMORY / 8)).write_values(&[label])?;
        }
        if let Some(tallies) = &mut self.tallies {
            tallies.features.add(features, complete);
            tallies.labels.add(label.as_slice(), true);
        }
        Ok(())
    }

    pub fn finish(self, file: &str) -> Result<(Store, Option<Tallies>)> {
        let (inputs, features) = match self.inputs {
            Inputs::Spooled(spool) => (Array::spooled(spool.finish()?, self.rows, self.width), None),
            Inputs::InPlace(array, features) => (array, features),
        };
        let labels = self.labels.map(Spool::finish).transpose()?.map(|blob| Array::spooled(blob, self.rows, 1));
        Ok((Store { file: file.to_owned(), inputs, features, labels }, self.tallies))
    }
}

/// Preprocessed rows, which can be read any number of times, from several threads at once.
pub struct Rows {
    pub(crate) store: Store,
    pub(crate) preprocessing: Preprocessing,
    /// The origin and the offset that centre the labels.
    pub(crate) label_centre: (f64, f64),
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
        self.store.labels.is_some()
    }

    /// A new reader, at the first row.
    pub fn reader(&self) -> Result<RowReader<'_>> {
        Ok(RowReader { rows: self, next: 0 })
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
        let Rows { store, preprocessing, label_centre: (origin, offset) } = self.rows;
        let count = max_rows.min(store.rows() - self.next);
        inputs.resize(count * store.width(), 0.0);
        for (index, piece) in inputs.chunks_mut(store.piece_rows() * store.width()).enumerate() {
            store.read_inputs(self.next + index * store.piece_rows(), piece)?;
            preprocessing.apply(piece, preprocessing.fills_missing);
        }
        store.read_labels(self.next, count, labels)?;
        labels.iter_mut().for_each(|label| *label = (*label - origin) - offset);
        self.next += count;
        Ok(count)
    }
}
