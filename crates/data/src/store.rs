//! Rows that were read once, kept so that they can be read again.

use subspan_formats::{Array, SPOOL_MEMORY, Spool, piece_rows, reading};
use subspan_message::Result;

use crate::tally::Tally;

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

    pub fn has_labels(&self) -> bool {
        self.labels.is_some()
    }

    /// Hands over all the rows, a piece at a time, as row-major inputs and their labels.
    pub fn for_each_piece(&self, mut visit: impl FnMut(&mut [f64], &[f64]) -> Result<()>) -> Result<()> {
        let (mut inputs, mut labels) = (Vec::new(), Vec::new());
        for first in (0..self.rows()).step_by(self.piece_rows()) {
            let count = self.piece_rows().min(self.rows() - first);
            inputs.resize(count * self.width(), 0.0);
            self.read_inputs(first, &mut inputs)?;
            self.read_labels(first, count, &mut labels)?;
            visit(&mut inputs, &labels)?;
        }
        Ok(())
    }

    /// How many rows are best read at a time.
    pub fn piece_rows(&self) -> usize {
        piece_rows(self.inputs.width)
    }

    pub fn read_inputs(&self, first_row: usize, out: &mut [f64]) -> Result<()> {
        for (index, piece) in out.chunks_mut(self.piece_rows() * self.width()).enumerate() {
            self.inputs
                .read_rows(first_row + index * self.piece_rows(), self.features.as_deref(), piece)
                .map_err(|cause| reading(&self.file, cause))?;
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
        labels.read_rows(first_row, None, out).map_err(|cause| reading(&self.file, cause))
    }
}

enum Inputs {
    Spooled(Spool),
    /// Every row of this array is pushed, so it need not be copied.
    InPlace(Array, Option<Vec<usize>>),
}

/// The running sums of the rows.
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
    tallies: Tallies,
}

impl Sink {
    pub fn new(width: usize) -> Self {
        let tallies = Tallies { features: Tally::new(width), labels: Tally::new(1) };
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
            self.tallies.labels.add(&[label], true);
        }
        self.tallies.features.add(features, complete);
        Ok(())
    }

    pub fn finish(self, file: &str) -> Result<(Store, Tallies)> {
        let (inputs, features) = match self.inputs {
            Inputs::Spooled(spool) => (Array::spooled(spool.finish()?, self.rows, self.width), None),
            Inputs::InPlace(array, features) => (array, features),
        };
        let labels = self.labels.map(Spool::finish).transpose()?.map(|blob| Array::spooled(blob, self.rows, 1));
        Ok((Store { file: file.to_owned(), inputs, features, labels }, self.tallies))
    }
}
