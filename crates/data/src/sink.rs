//! Collects checked rows into a store, and keeps their running sums.

use std::sync::Arc;

use subspan_formats::{Array, Row, SPOOL_MEMORY, SparseMatrix, Spool};
use subspan_message::Result;

use crate::store::{Beside, Dense, Inputs, Marks, Store};
use crate::tally::Tally;

enum Collected {
    Spooled(Spool),
    /// The rows need no copy, since they can be read from these inputs.
    InPlace(Inputs),
    Sparse(SparseMatrix),
}

/// The running sums of the rows.
pub(crate) struct Tallies {
    pub features: Tally,
    pub labels: Tally,
}

/// Rows, with their sums.
#[derive(Clone)]
pub(crate) struct Tallied {
    pub store: Arc<Store>,
    pub tallies: Arc<Tallies>,
}

impl std::fmt::Debug for Tallied {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Tallied({} rows of {})", self.store.rows, self.store.file)
    }
}

pub(crate) struct Sink {
    pub rows: usize,
    marks: Marks,
    width: usize,
    targets: usize,
    inputs: Collected,
    labels: Option<Spool>,
    tallies: Option<Tallies>,
}

impl Sink {
    /// A sink for rows that will be handed on to other sinks, and so need no sums.
    pub fn pool(width: usize) -> Self {
        Self {
            rows: 0,
            marks: Marks::default(),
            width,
            targets: 0,
            inputs: Collected::Spooled(Spool::new(SPOOL_MEMORY)),
            labels: None,
            tallies: None,
        }
    }

    pub fn new(width: usize) -> Self {
        Self { tallies: Some(Tallies { features: Tally::new(width), labels: Tally::new(0) }), ..Self::pool(width) }
    }

    /// Promises that every row of `array` will be pushed, with these `features`.
    pub fn keep_in_place(&mut self, array: Array, features: &[usize]) {
        let features = array.proper_selection(features).map(<[usize]>::to_vec);
        self.keep_as(Inputs::Dense(Dense { array, features, picked: None }));
    }

    /// Promises that the rows to be pushed are those of `inputs`.
    pub fn keep_as(&mut self, inputs: Inputs) {
        self.inputs = Collected::InPlace(inputs);
    }

    /// Adds a row. Every row is like the first: sparse or not, and with the same parts beside it.
    pub fn push(&mut self, features: Row<'_>, beside: Beside<'_>) -> Result<()> {
        if self.rows == 0 && features.slots.is_some() {
            self.inputs = Collected::Sparse(SparseMatrix::default());
        }
        (self.rows, self.targets) = (self.rows + 1, beside.labels.len());
        self.marks.push(beside);
        match &mut self.inputs {
            Collected::Spooled(spool) => spool.write_values(features.values)?,
            Collected::InPlace(_) => {}
            Collected::Sparse(matrix) => {
                matrix
                    .push_row(features.slots.unwrap_or_default().iter().copied().zip(features.values.iter().copied()));
            }
        }
        if self.targets > 0 {
            self.labels.get_or_insert_with(|| Spool::new(SPOOL_MEMORY / 8)).write_values(beside.labels)?;
        }
        if let Some(tallies) = &mut self.tallies {
            if self.rows == 1 {
                tallies.labels = Tally::new(self.targets);
            }
            let weight = beside.weight.unwrap_or(1.0);
            tallies.features.add(features, weight);
            tallies.labels.add(Row::new(beside.labels, None), weight);
        }
        Ok(())
    }

    /// The collected rows, with their sums. A sink from [`pool`](Self::pool) has empty sums.
    pub fn finish(self, file: &str) -> Result<Tallied> {
        let Self { rows, width, targets, .. } = self;
        let inputs = match self.inputs {
            Collected::Spooled(spool) => Inputs::Dense(Dense {
                array: Array::spooled(spool.finish()?, rows, width),
                features: None,
                picked: None,
            }),
            Collected::InPlace(inputs) => inputs,
            Collected::Sparse(matrix) => Inputs::Sparse(matrix),
        };
        let labels = self.labels.map(Spool::finish).transpose()?.map(|blob| Array::spooled(blob, rows, targets));
        let mut tallies = self.tallies.unwrap_or(Tallies { features: Tally::new(0), labels: Tally::new(0) });
        tallies.features.settle();
        let store = Store { file: file.to_owned(), rows, width, inputs, labels, marks: self.marks };
        Ok(Tallied { store: Arc::new(store), tallies: Arc::new(tallies) })
    }
}
