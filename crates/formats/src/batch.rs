//! Consecutive rows, as a format hands them over.

use subspan_message::Text;

use crate::cells::Cells;
use crate::sparse::SparseMatrix;

/// How often something occurred, and where first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Occurrences {
    pub count: usize,
    pub first_place: u64,
}

impl Occurrences {
    pub fn add(&mut self, place: u64) {
        self.join(Occurrences { count: 1, first_place: place });
    }

    pub fn join(&mut self, other: Occurrences) {
        if other.count > 0 && (self.count == 0 || other.first_place < self.first_place) {
            self.first_place = other.first_place;
        }
        self.count += other.count;
    }

    /// "line 7", or "from line 7".
    pub fn place(&self, unit: &str) -> String {
        format!("{}{unit} {}", if self.count > 1 { "from " } else { "" }, self.first_place)
    }
}

/// Why a row cannot be read. It is an error only if the row is used.
pub(crate) enum Fault {
    /// The row as a whole, or one column of it.
    Plain { column: Option<usize>, problem: String, remedy: Text },
    /// A cell holds a word in place of a number.
    Word { column: usize, word: String },
    /// Quotes have joined this many further lines to the row.
    JoinedLines(u64),
}

impl Fault {
    pub fn new(column: Option<usize>, problem: impl Into<String>, remedy: impl Into<Text>) -> Self {
        Self::Plain { column, problem: problem.into(), remedy: remedy.into() }
    }
}

/// Consecutive rows.
#[derive(Default)]
pub(crate) struct RowBatch {
    /// The line or row number of each row, from 1.
    pub places: Vec<u64>,
    /// The selected values of the rows without a fault, with NaN for a missing one.
    pub values: Vec<f64>,
    /// In place of `values`, the entries of sparse rows. Their columns are the slots of the selection.
    pub sparse: Option<SparseMatrix>,
    /// The copied cells of every row, those with a fault too.
    pub cells: Cells,
    /// The rows' faults, in order, each with the index of its row in the batch.
    pub faults: Vec<(usize, Fault)>,
    /// The places of the rows of empty cells, which were passed over.
    pub gaps: Vec<u64>,
    /// The places of the lines that hold not even a separator, which were passed over too.
    pub blank_lines: Vec<u64>,
    pub comments: Occurrences,
    /// Rows that take several lines.
    pub spanning_rows: Occurrences,
    /// The last rows, if they are labelled as totals.
    pub totals: Occurrences,
}

impl RowBatch {
    /// Turns places that count from 0 into those of the file.
    pub fn start_at(&mut self, first: u64) {
        let met = [&mut self.comments, &mut self.spanning_rows, &mut self.totals].map(|met| &mut met.first_place);
        let listed = [&mut self.places, &mut self.gaps, &mut self.blank_lines].into_iter().flatten();
        listed.chain(met).for_each(|place| *place += first);
    }

    /// Puts the faults in order, one to a row, and takes those rows out of `values`, which held every row.
    pub fn remove_values_of_faults(&mut self, width: usize) {
        self.faults.sort_by_key(|(row, _)| *row);
        self.faults.dedup_by_key(|(row, _)| *row);
        if !self.faults.is_empty() && width > 0 {
            let is_sound = |(row, _): &(usize, &[f64])| self.faults.binary_search_by_key(row, |(row, _)| *row).is_err();
            self.values = self
                .values
                .chunks_exact(width)
                .enumerate()
                .filter(is_sound)
                .flat_map(|(_, row)| row)
                .copied()
                .collect();
        }
    }

    /// Makes room for `count` rows of `width` values, which follow `rows_before` others.
    pub fn resize(&mut self, rows_before: usize, count: usize, width: usize) {
        self.values.resize(count * width, 0.0);
        self.cells = Cells::default();
        self.faults.clear();
        self.places.clear();
        self.places.extend((1..=count).map(|row| (rows_before + row) as u64));
    }
}
