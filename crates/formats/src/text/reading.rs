//! What the reader of a table is told, and where it leaves its notices.

use subspan_message::{Notices, Text, text};

use crate::options::ReadOptions;

pub(crate) struct Reading<'a> {
    pub options: &'a ReadOptions,
    /// Names that a header would hold.
    pub expected_names: Option<&'a [String]>,
    pub notices: &'a mut Notices,
    pub turn: Turn,
}

/// Whether the table is still to be transposed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Turn {
    Never,
    Always,
    IfWide,
}

impl Reading<'_> {
    pub fn note(&mut self, file: &str, notice: impl Into<Text>) {
        self.notices.note(text!("{file}: {}", notice));
    }
}
