//! Where each row stood in its file, for messages that come after the file has been read.

use subspan_formats::RowPointer;

/// A row's line, or its row in a file without lines, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    pub of_features: u64,
    /// The line of the row's labels, which differs only if the labels have their own file.
    pub of_labels: u64,
}

impl Line {
    fn below(self, rows: usize) -> Line {
        Line { of_features: self.of_features + rows as u64, of_labels: self.of_labels + rows as u64 }
    }
}

/// The lines of all the rows, as runs of consecutive ones, so that a long file takes no memory.
#[derive(Default)]
pub(crate) struct Lines {
    rows: usize,
    /// The first row of each run, and its line.
    runs: Vec<(usize, Line)>,
}

impl Lines {
    pub fn push(&mut self, line: Line) {
        if self.runs.last().is_none_or(|&(first, start)| start.below(self.rows - first) != line) {
            self.runs.push((self.rows, line));
        }
        self.rows += 1;
    }

    /// The line of a row. `None` if the rows keep no lines.
    pub fn of(&self, row: usize) -> Option<Line> {
        let &(first, start) = self.runs[..self.runs.partition_point(|&(first, _)| first <= row)].last()?;
        Some(start.below(row - first))
    }
}

/// The files that the training rows' lines are of.
#[derive(Clone, Debug)]
pub(crate) struct Files {
    pub of_features: RowPointer,
    pub of_labels: RowPointer,
}
