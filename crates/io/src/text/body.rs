//! Parses the data rows, in pieces that are cut by size and parsed in parallel.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::buffer::Window;
use super::fields::Role;
use super::number::Spelling;
use super::tokens::{Delimiter, Ending, Field, Tokens, whole_records};
use crate::Result;
use crate::error::{counted, quoted};
use crate::remarks::Met;
use crate::split::TextTest;
use crate::table::{Block, Body, Fault, Selection};

const BATCH_BYTES: usize = 1 << 20;
const PIECE_BYTES: usize = 1 << 15;

pub(super) struct TextBody {
    window: Window,
    delimiter: Delimiter,
    spelling: Spelling,
    roles: Vec<Role>,
    /// Worked out from the selection, for the first block.
    actions: Vec<Action>,
    parsed: VecDeque<Block>,
    /// The length of the last piece, which is more than was asked for if records are very long.
    piece_bytes: usize,
}

/// What to do with a field.
#[derive(Clone, Copy)]
enum Action {
    Number { column: usize, slot: usize },
    Test { slot: usize },
    Skip,
    RequireEmpty,
}

impl TextBody {
    pub fn new(window: Window, delimiter: Delimiter, spelling: Spelling, roles: Vec<Role>) -> Self {
        Self { window, delimiter, spelling, roles, actions: Vec::new(), parsed: VecDeque::new(), piece_bytes: 0 }
    }

    fn plan(&self, selection: &Selection) -> Vec<Action> {
        let mut by_column = vec![Action::Skip; self.roles.len()];
        for (slot, &column) in selection.columns.iter().enumerate() {
            let is_tested = selection.text_test.as_ref().is_some_and(|(tested, _)| *tested == column);
            by_column[column] = if is_tested { Action::Test { slot } } else { Action::Number { column, slot } };
        }
        let action = |role: &Role| match *role {
            Role::Column(column) => by_column[column],
            Role::RowNames => Action::Skip,
            Role::Empty => Action::RequireEmpty,
        };
        self.roles.iter().map(action).collect()
    }

    /// The ends of the next pieces of whole records; none at the end of the file.
    fn cut(&mut self) -> Result<Vec<usize>> {
        self.window.fill(BATCH_BYTES.max(self.piece_bytes.min(4 << 20) * 5))?;
        loop {
            let (bytes, mut ends, mut start) = (self.window.bytes(), Vec::new(), 0);
            while let Some(length) = whole_records(&bytes[start..], PIECE_BYTES, self.delimiter) {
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
    fn next_block(&mut self, selection: &Selection, block: &mut Block) -> Result<bool> {
        if self.parsed.is_empty() {
            self.parsed = self.read_ahead(selection)?.into();
        }
        Ok(self.parsed.pop_front().map(|next| *block = next).is_some())
    }

    fn read_ahead(&mut self, selection: &Selection) -> Result<Vec<Block>> {
        if self.actions.is_empty() {
            self.actions = self.plan(selection);
        }
        let ends = self.cut()?;
        let parser = Parser {
            delimiter: self.delimiter,
            spelling: &self.spelling,
            actions: &self.actions,
            width: selection.columns.len(),
            text_test: selection.text_test.as_ref().map(|(_, test)| test),
        };
        let bytes = self.window.bytes();
        let piece = |index: usize| &bytes[index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]];
        let pieces: Vec<_> =
            (0..ends.len()).into_par_iter().with_max_len(1).map(|index| parser.parse(piece(index))).collect();
        let number_lines = |(mut block, length, lines): (Block, usize, u64)| {
            block.start_at(self.window.line);
            self.window.consume(length, lines);
            block
        };
        Ok(pieces.into_iter().map(number_lines).collect())
    }
}

struct Parser<'a> {
    delimiter: Delimiter,
    spelling: &'a Spelling,
    actions: &'a [Action],
    width: usize,
    text_test: Option<&'a TextTest>,
}

/// What became of a record.
enum Outcome {
    Row(Label),
    Empty,
    Fault(Option<usize>, String),
}

/// What a row's first cell calls it.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Data,
    Total,
    /// Such as "sd" or "max". These may be names too, so they count only below a total.
    Statistic,
}

impl Label {
    fn of(field: &Field) -> Label {
        let text = field.text.strip_suffix(b":").unwrap_or(field.text);
        let is_among = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
        if is_among(&["total", "totals", "grand total", "sum", "mean", "average"]) {
            Label::Total
        } else if is_among(&["sd", "std", "stdev", "std dev", "variance", "median", "min", "max", "count"]) {
            Label::Statistic
        } else {
            Label::Data
        }
    }
}

impl Parser<'_> {
    /// The piece's rows, with lines counted from 0; its length; and its number of lines.
    fn parse(&self, piece: &[u8]) -> (Block, usize, u64) {
        let mut tokens = Tokens::new(piece, self.delimiter);
        let (mut block, mut row) = (Block::default(), vec![0.0; self.width]);
        block.values.reserve(piece.len() / 8);
        while !tokens.is_done() {
            let (start, line) = (tokens.position, tokens.lines);
            let outcome = self.record(&mut tokens, &mut row);
            let text = &piece[start..tokens.position];
            if tokens.lines - line > u64::from(matches!(text.last(), Some(b'\n' | b'\r'))) {
                block.spanning_rows.add(line);
            }
            match outcome {
                Outcome::Row(label) => {
                    block.values.extend_from_slice(&row);
                    match label {
                        Label::Total => block.totals.add(line),
                        Label::Statistic if block.totals.count > 0 => block.totals.add(line),
                        _ => block.totals = Met::default(),
                    }
                }
                Outcome::Empty => {
                    block.empty_places.push(line);
                    continue;
                }
                // A row's name may start so too, but then the row has all its fields.
                Outcome::Fault(..) if text.starts_with(b"# ") && !text.iter().any(|&byte| self.splits_at(byte)) => {
                    block.comments.add(line);
                    continue;
                }
                Outcome::Fault(column, problem) => {
                    block.totals = Met::default();
                    block.faults.push(Fault { row: block.places.len(), column, problem });
                }
            }
            block.places.push(line);
        }
        (block, piece.len(), tokens.lines)
    }

    /// Blanks do not count, since comments are full of them.
    fn splits_at(&self, byte: u8) -> bool {
        self.delimiter == Delimiter::Byte(byte)
    }

    fn record(&self, tokens: &mut Tokens, row: &mut [f64]) -> Outcome {
        let (mut fields, mut is_empty, mut label, mut bad_cell, mut stray) = (0, true, Label::Data, None, None);
        let has_point = self.spelling.has_decimal_point();
        let mut ending = Ending::Delimiter;
        while ending == Ending::Delimiter {
            let action = self.actions.get(fields).copied().unwrap_or(Action::RequireEmpty);
            fields += 1;
            if let Action::Number { slot, .. } = action
                && has_point
                && let Some(number) = tokens.plain_number()
            {
                (row[slot], ending) = number;
                is_empty = false;
                continue;
            }
            let field;
            (field, ending) = tokens.field();
            if is_empty {
                label = Label::of(&field);
            }
            // pandas writes "" for a missing value in a lone column, to tell it from an empty line.
            is_empty &= field.text.is_empty() && !(field.quoted && self.actions.len() == 1);
            match action {
                Action::Number { column, slot } if bad_cell.is_none() => match self.spelling.value(field.text) {
                    Ok(value) => row[slot] = value,
                    Err(problem) => bad_cell = Some((column, problem)),
                },
                Action::Test { slot } => {
                    row[slot] = self.text_test.map_or(f64::NAN, |test| test.apply(field.unescaped().as_bytes()));
                }
                Action::RequireEmpty if !field.text.is_empty() => stray = stray.or(Some((fields, field))),
                _ => {}
            }
        }
        let expected = self.actions.len();
        let problem = match stray {
            _ if ending == Ending::OpenQuote => "a quote is never closed; close it or remove it".to_owned(),
            _ if is_empty => return Outcome::Empty,
            _ if fields < expected => {
                let has = counted(fields, "field");
                format!("the row has {has}, but the table has {expected}; complete or delete it, or check --delimiter")
            }
            Some((number, field)) if number > expected => format!(
                "the row has {fields} fields, but the table has {expected}, so {} is left over; quote any value that \
                 holds the separator, or check --delimiter and --skip-rows",
                quoted(&field.unescaped())
            ),
            Some((number, field)) => {
                format!(
                    "field {number} holds {} in an unnamed, empty column; name the column",
                    quoted(&field.unescaped())
                )
            }
            None => {
                return bad_cell.map_or(Outcome::Row(label), |(column, problem)| Outcome::Fault(Some(column), problem));
            }
        };
        Outcome::Fault(None, problem)
    }
}
