//! What a pass over a table meets besides plain rows, and must not keep to itself.

use crate::error::counted;
use crate::table::{Block, Layout};

/// How often something was met, and where first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Met {
    pub count: usize,
    pub first_place: u64,
}

impl Met {
    pub fn add(&mut self, place: u64) {
        self.join(Met { count: 1, first_place: place });
    }

    fn join(&mut self, later: Met) {
        if self.count == 0 {
            self.first_place = later.first_place;
        }
        self.count += later.count;
    }

    /// "line 7", or "from line 7".
    fn place(&self, unit: &str) -> String {
        format!("{}{unit} {}", if self.count > 1 { "from " } else { "" }, self.first_place)
    }
}

#[derive(Default)]
pub(crate) struct Remarks {
    pub empty_rows: Met,
    comments: Met,
    spanning_rows: Met,
    /// The rows of totals and other statistics with which the rows so far end.
    pub totals: Met,
}

impl Remarks {
    pub fn add(&mut self, block: &Block) {
        block.empty_places.iter().for_each(|&place| self.empty_rows.add(place));
        self.comments.join(block.comments);
        self.spanning_rows.join(block.spanning_rows);
        if block.totals.count < block.places.len() {
            self.totals = Met::default();
        }
        self.totals.join(block.totals);
    }

    pub fn notices(&self, Layout { file, unit, .. }: &Layout) -> impl Iterator<Item = String> {
        let Self { empty_rows, comments, spanning_rows, .. } = self;
        let empty = format!(
            "left out {} ({}), which row numbers do not count; write NA in one that stands for missing values",
            counted(empty_rows.count, "empty row"),
            empty_rows.place(unit)
        );
        let comment = format!("left out {} ({})", counted(comments.count, "comment"), comments.place(unit));
        let spanning = format!(
            "a quoted field runs over several lines in {} ({}); if its quotes are strays, remove them",
            counted(spanning_rows.count, "row"),
            spanning_rows.place(unit)
        );
        let all = [(empty_rows.count, empty), (comments.count, comment), (spanning_rows.count, spanning)];
        all.into_iter().filter(|(count, _)| *count > 0).map(move |(_, notice)| format!("{file}: {notice}"))
    }
}
