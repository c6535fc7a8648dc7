//! Cuts the data rows into pieces by size, and parses those in parallel.

use std::collections::VecDeque;

use rayon::prelude::*;
use subspan_message::Result;

use super::parser::{Action, Grammar, Parser};
use super::tokens::whole_records;
use super::window::Window;
use crate::batch::RowBatch;
use crate::table::{Body, Selection};

const WINDOW_BYTES: usize = 1 << 20;
const PIECE_BYTES: usize = 1 << 15;

pub(super) struct TextBody {
    window: Window,
    grammar: Grammar,
    /// What to do with each field. It is worked out from the selection, for the first batch.
    actions: Vec<Action>,
    parsed: VecDeque<RowBatch>,
    /// The length of the last piece, which is more than was asked for if records are very long.
    piece_bytes: usize,
}

impl TextBody {
    pub fn new(window: Window, grammar: Grammar) -> Self {
        Self { window, grammar, actions: Vec::new(), parsed: VecDeque::new(), piece_bytes: 0 }
    }

    /// The ends of the next pieces of whole records; none at the end of the file.
    fn cut(&mut self) -> Result<Vec<usize>> {
        self.window.fill(WINDOW_BYTES.max(self.piece_bytes.min(4 << 20) * 5))?;
        loop {
            let (bytes, mut ends, mut start) = (self.window.bytes(), Vec::new(), 0);
            while let Some(length) = whole_records(&bytes[start..], PIECE_BYTES, self.grammar.delimiter) {
                start += length;
                self.piece_bytes = length;
                ends.push(start);
            }
            if self.window.ended && start < bytes.len() {
                ends.push(bytes.len());
            }
            if self.window.ended || !ends.is_empty() {
                return Ok(ends);
            }
            self.window.grow()?;
        }
    }
}

impl Body for TextBody {
    fn next_batch(&mut self, selection: &Selection, batch: &mut RowBatch) -> Result<bool> {
        if self.parsed.is_empty() {
            self.parsed = self.read_ahead(selection)?.into();
        }
        Ok(self.parsed.pop_front().map(|next| *batch = next).is_some())
    }

    fn read_ahead(&mut self, selection: &Selection) -> Result<Vec<RowBatch>> {
        if self.actions.is_empty() {
            self.actions = self.grammar.actions(selection);
        }
        let ends = self.cut()?;
        let copied_fields =
            &if selection.copied.is_empty() { Vec::new() } else { self.grammar.copied_fields(selection) };
        let parser = Parser { grammar: &self.grammar, actions: &self.actions, selection, copied_fields };
        let bytes = self.window.bytes();
        let piece = |index: usize| &bytes[index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]];
        let pieces: Vec<_> =
            (0..ends.len()).into_par_iter().with_max_len(1).map(|index| parser.parse(piece(index))).collect();
        let number_lines = |(mut batch, length, lines): (RowBatch, usize, u64)| {
            batch.start_at(self.window.line);
            self.window.consume(length, lines);
            batch
        };
        Ok(pieces.into_iter().map(number_lines).collect())
    }
}
