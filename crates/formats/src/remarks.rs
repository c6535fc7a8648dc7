//! What a pass over a table meets besides plain rows, and must not keep to itself.

use subspan_message::{Notices, counted};

use crate::batch::{Met, RowBatch};
use crate::layout::Layout;

#[derive(Default)]
pub(crate) struct Remarks {
    pub gaps: Met,
    pub blank_lines: Met,
    comments: Met,
    spanning_rows: Met,
    /// The rows of totals and other statistics with which the rows so far end.
    pub totals: Met,
}

impl Remarks {
    pub fn add(&mut self, batch: &RowBatch) {
        batch.gaps.iter().for_each(|&place| self.gaps.add(place));
        batch.blank_lines.iter().for_each(|&place| self.blank_lines.add(place));
        self.comments.join(batch.comments);
        self.spanning_rows.join(batch.spanning_rows);
        if batch.totals.count < batch.places.len() {
            self.totals = Met::default();
        }
        self.totals.join(batch.totals);
    }

    pub fn tell(&self, Layout { file, unit, .. }: &Layout, gaps_were_left_out: bool, notices: &mut Notices) {
        let Self { comments, spanning_rows, .. } = self;
        let mut empty_rows = self.blank_lines;
        if gaps_were_left_out {
            empty_rows.join(self.gaps);
        }
        if empty_rows.count > 0 {
            notices.note(format!(
                "{file}: left out {} ({}), which row numbers do not count; write NA in one that stands for missing values",
                counted(empty_rows.count, "empty row"),
                empty_rows.place(unit)
            ));
        }
        if comments.count > 0 {
            notices.note(format!("{file}: left out {} ({})", counted(comments.count, "comment"), comments.place(unit)));
        }
        if spanning_rows.count > 0 {
            notices.note(format!(
                "{file}: a quoted field runs over several lines in {} ({}); if its quotes are strays, remove them",
                counted(spanning_rows.count, "row"),
                spanning_rows.place(unit)
            ));
        }
    }
}
