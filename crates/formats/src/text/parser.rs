//! Turns whole records into rows of numbers.

use subspan_message::{counted, key, quoted, text};

use super::fields::Role;
use super::number::{Kind, Spelling};
use super::tokens::{Delimiter, Ending, Field, Tokens};
use crate::batch::{Fault, Occurrences, RowBatch};
use crate::compare::TIME_FORMS;
use crate::table::Selection;

/// All that the first lines showed of how the records are written.
pub(super) struct Grammar {
    pub delimiter: Delimiter,
    pub spelling: Spelling,
    pub roles: Vec<Role>,
    /// Whether a row of empty cells is written without separators, as in a sheet or a lone column.
    pub blank_lines_are_gaps: bool,
}

/// What to do with a field.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Number { column: usize, slot: usize },
    Test { column: usize, slot: usize },
    Skip,
    RequireEmpty,
}

impl Grammar {
    pub fn actions(&self, selection: &Selection) -> Vec<Action> {
        let mut by_column = vec![Action::Skip; self.roles.len()];
        for (slot, &column) in selection.columns.iter().enumerate() {
            let is_tested = selection.test_of(column).is_some();
            by_column[column] = if is_tested { Action::Test { column, slot } } else { Action::Number { column, slot } };
        }
        let action = |role: &Role| match *role {
            Role::Column(column) => by_column[column],
            Role::RowNames => Action::Skip,
            Role::Empty => Action::RequireEmpty,
        };
        self.roles.iter().map(action).collect()
    }

    /// The field of each copied column.
    pub fn copied_fields(&self, selection: &Selection) -> Vec<usize> {
        let fields: Vec<usize> =
            (0..self.roles.len()).filter(|&field| matches!(self.roles[field], Role::Column(_))).collect();
        selection.copied.iter().map(|&column| fields[column]).collect()
    }
}

pub(super) struct Parser<'a> {
    pub grammar: &'a Grammar,
    pub actions: &'a [Action],
    pub selection: &'a Selection,
    pub copied_fields: &'a [usize],
}

/// What became of a record.
enum Outcome {
    Row(Label),
    Empty,
    Fault(Fault),
}

/// What a row's first cell calls it.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Data,
    Total,
    /// Such as "sd" or "max". These may be names too, so they count only below a total.
    Statistic,
}

/// Whether a word at the start of a last row marks it as one of totals, such as "Average".
pub fn is_summary_word(word: &str) -> bool {
    Label::of(word.as_bytes()) == Label::Total
}

impl Label {
    fn of(text: &[u8]) -> Label {
        let text = text.strip_suffix(b":").unwrap_or(text);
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
    pub fn parse(&self, piece: &[u8]) -> (RowBatch, usize, u64) {
        let mut tokens = Tokens::new(piece, self.grammar.delimiter);
        let (mut batch, mut row) = (RowBatch::default(), vec![0.0; self.selection.columns.len()]);
        let mut fields = Vec::new();
        batch.values.reserve(piece.len() / 8);
        while !tokens.is_done() {
            let (start, line) = (tokens.position, tokens.lines);
            let mut outcome = self.record(&mut tokens, &mut row);
            let text = &piece[start..tokens.position];
            let more_lines =
                tokens.lines - line - u64::from(tokens.lines > line && matches!(text.last(), Some(b'\n' | b'\r')));
            if more_lines > 0 {
                batch.spanning_rows.add(line);
                if self.joins_rows(text) {
                    outcome = Outcome::Fault(Fault::JoinedLines(more_lines));
                }
            }
            if !self.copied_fields.is_empty() {
                Tokens::new(text, self.grammar.delimiter).record(&mut fields, usize::MAX);
            }
            let copied = || self.copied_fields.iter().map(|&index| fields.get(index));
            if let Outcome::Row(_) = outcome {
                let mut cells = copied().flatten().zip(&self.selection.copied);
                let calculated =
                    cells.try_for_each(|(field, &column)| Spelling::require_calculated(field.text, column));
                outcome = calculated.map_or_else(Outcome::Fault, |()| outcome);
            }
            let has_separators = || text.iter().any(|&byte| self.splits_at(byte));
            match outcome {
                Outcome::Row(label) => {
                    batch.values.extend_from_slice(&row);
                    match label {
                        Label::Total => batch.totals.add(line),
                        Label::Statistic if batch.totals.count > 0 => batch.totals.add(line),
                        _ => batch.totals = Occurrences::default(),
                    }
                }
                Outcome::Empty => {
                    let is_gap = self.grammar.blank_lines_are_gaps || has_separators();
                    if is_gap { &mut batch.gaps } else { &mut batch.blank_lines }.push(line);
                    continue;
                }
                // A row's name may start so too, but then the row has all its fields.
                Outcome::Fault(_) if text.starts_with(b"# ") && !has_separators() => {
                    batch.comments.add(line);
                    continue;
                }
                Outcome::Fault(fault) => {
                    batch.totals = Occurrences::default();
                    batch.faults.push((batch.places.len(), fault));
                }
            }
            batch.places.push(line);
            for field in copied() {
                let text = field.map(Field::unescaped).unwrap_or_default();
                batch.cells.push(&text, self.grammar.spelling.meaning(text.trim().as_bytes()));
            }
        }
        (batch, piece.len(), tokens.lines)
    }

    /// Blanks do not count, since comments are full of them.
    fn splits_at(&self, byte: u8) -> bool {
        self.grammar.delimiter == Delimiter::Byte(byte)
    }

    /// Whether a record of several lines is really several rows, two of which hold a stray quote.
    fn joins_rows(&self, record: &[u8]) -> bool {
        let mut tokens = Tokens::new(record, self.grammar.delimiter);
        let mut closes_badly = false;
        while !tokens.is_done() {
            let (field, ending) = tokens.field();
            if ending == Ending::OpenQuote {
                return false;
            }
            closes_badly |= !field.quoted && field.text.iter().any(|byte| b"\r\n".contains(byte));
        }
        let mut lines = record.split(|byte| b"\r\n".contains(byte));
        closes_badly
            || (lines.next().is_some_and(|line| self.is_full_row(line)) && lines.any(|line| self.is_full_row(line)))
    }

    /// Whether one line has a row's fields and numbers, if a quote that it leaves open is taken for a letter.
    fn is_full_row(&self, line: &[u8]) -> bool {
        let (mut rest, mut kinds) = (line, Vec::new());
        loop {
            let mut tokens = Tokens::new(rest, self.grammar.delimiter);
            let (field, ending) = tokens.field();
            if ending == Ending::OpenQuote {
                rest = &field.text[1..];
                continue;
            }
            kinds.push(self.grammar.spelling.kind(field.text));
            rest = &rest[tokens.position..];
            if ending == Ending::Record {
                break;
            }
        }
        let fits = |(action, kind): (&Action, &Kind)| {
            !matches!(action, Action::Number { .. }) || matches!(kind, Kind::Number | Kind::Missing)
        };
        kinds.len() == self.actions.len() && self.actions.iter().zip(&kinds).all(fits)
    }

    fn record(&self, tokens: &mut Tokens, row: &mut [f64]) -> Outcome {
        let (mut fields, mut is_empty, mut label, mut bad_cell, mut stray) = (0, true, Label::Data, None, None);
        let has_point = self.grammar.spelling.has_decimal_point();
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
                label = Label::of(field.text);
            }
            // pandas writes "" for a missing value in a lone column, to tell it from an empty line.
            is_empty &= field.text.is_empty() && !(field.quoted && self.actions.len() == 1);
            let (slot, value) = match action {
                Action::Number { column, slot } if bad_cell.is_none() => {
                    (slot, self.grammar.spelling.value(field.text, column))
                }
                Action::Test { column, slot } if bad_cell.is_none() => (slot, self.test(&field, column)),
                Action::RequireEmpty if !field.text.is_empty() => {
                    stray = stray.or(Some((fields, field)));
                    continue;
                }
                _ => continue,
            };
            match value {
                Ok(value) => row[slot] = value,
                Err(fault) => bad_cell = Some(fault),
            }
        }
        let expected = self.actions.len();
        let (problem, remedy) = match stray {
            _ if ending == Ending::OpenQuote => ("a quote is never closed".to_owned(), text!("close it or remove it")),
            _ if is_empty => return Outcome::Empty,
            _ if fields < expected => (
                format!("the row has {}, but the table has {expected}", counted(fields, "field")),
                text!("complete or delete it, or check {}", key("delimiter")),
            ),
            Some((number, field)) if number > expected => (
                format!(
                    "the row has {fields} fields, but the table has {expected}, so {} is left over",
                    quoted(&field.unescaped())
                ),
                text!(
                    "quote any value that holds the separator, or check {} and {}",
                    key("delimiter"),
                    key("skip_rows")
                ),
            ),
            Some((number, field)) => (
                format!("field {number} holds {} in an unnamed, empty column", quoted(&field.unescaped())),
                text!("name the column"),
            ),
            None => return bad_cell.map_or(Outcome::Row(label), Outcome::Fault),
        };
        Outcome::Fault(Fault::new(None, problem, remedy))
    }

    fn test(&self, field: &Field, column: usize) -> Result<f64, Fault> {
        let spelling = &self.grammar.spelling;
        Spelling::require_calculated(field.text, column)?;
        let Some(test) = self.selection.test_of(column) else { return Ok(f64::NAN) };
        test.of_text(&field.unescaped(), |cell| spelling.kind(cell.as_bytes()) == Kind::Missing)
            .map_err(|problem| Fault::new(Some(column), problem, TIME_FORMS))
    }
}
