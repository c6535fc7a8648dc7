//! The first records of a text file, and the delimiter that makes most sense of them.

use std::collections::BTreeMap;

use subspan_message::{Error, Result, key, quoted, text};

use super::number::{Kind, Spelling, any_number};
use super::tokens::{Delimiter, Field, Tokens};
use super::window::Window;
use crate::layout::MAX_COLUMNS;

pub(super) const COMMA: Delimiter = Delimiter::Byte(b',');

/// The most records that the delimiter is judged from.
const VOTING_RECORDS: usize = 200;

/// A record that is not empty.
pub(super) struct Record<'a> {
    pub line: u64,
    /// Where the record starts in the window.
    pub start: usize,
    /// The position and the line that follow the record.
    pub next: (usize, u64),
    pub fields: Vec<Field<'a>>,
    pub kinds: Vec<Kind>,
}

impl Record<'_> {
    pub fn kind(&self, field: usize) -> Kind {
        self.kinds.get(field).copied().unwrap_or(Kind::Empty)
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.kinds.iter().filter(|&&other| other == kind).count()
    }

    pub fn filled(&self) -> usize {
        self.kinds.len() - self.count(Kind::Empty)
    }

    /// The number of fields up to the last that is not empty.
    pub fn extent(&self) -> usize {
        self.kinds.iter().rposition(|&kind| kind != Kind::Empty).map_or(0, |last| last + 1)
    }

    /// Whether the record starts with a `#` that is not part of a value such as `#DIV/0!`.
    pub fn is_comment(&self) -> bool {
        self.kind(0) == Kind::Text
            && self.fields[0].text.starts_with(b"#")
            && self.count(Kind::Number) * 2 < self.filled()
    }
}

/// Up to `most` records from the start of the window.
pub(super) fn records<'a>(
    window: &'a Window,
    delimiter: Delimiter,
    spelling: &Spelling,
    most: usize,
) -> Vec<Record<'a>> {
    let mut tokens = Tokens::new(window.bytes(), delimiter);
    let mut records = Vec::new();
    while !tokens.is_done() && records.len() < most {
        let (start, line) = (tokens.position, window.line + tokens.lines);
        let mut fields = Vec::new();
        // A few over the limit are enough for the table to be refused.
        tokens.record(&mut fields, MAX_COLUMNS + 2);
        let may_be_cut = tokens.is_done() && !window.ended && !records.is_empty();
        if !may_be_cut && fields.iter().any(|field| !field.text.is_empty()) {
            let kinds = fields.iter().map(|field| spelling.kind(field.text)).collect();
            records.push(Record { line, start, next: (tokens.position, window.line + tokens.lines), fields, kinds });
        }
    }
    records
}

/// The most common number of fields among the records that hold numbers, or else among all.
pub(super) fn usual_width(records: &[Record]) -> usize {
    let mut votes = BTreeMap::<usize, (usize, usize)>::new();
    for record in records {
        let (numeric, all) = votes.entry(record.fields.len()).or_default();
        *numeric += usize::from(record.count(Kind::Number) > 0 && !record.is_comment());
        *all += 1;
    }
    // In a tie, a header is the better witness.
    let header = records.first().filter(|record| record.count(Kind::Number) == 0).map(|record| record.fields.len());
    votes.into_iter().max_by_key(|&(width, votes)| (votes, Some(width) == header)).map_or(0, |(width, _)| width)
}

pub(super) fn parse_delimiter(word: &str) -> Result<Option<Delimiter>> {
    Ok(Some(match word.to_lowercase().as_bytes() {
        b"auto" => return Ok(None),
        b"tab" | b"\\t" => Delimiter::Byte(b'\t'),
        b" " | b"space" | b"spaces" | b"whitespace" => Delimiter::Blanks,
        b"comma" => Delimiter::Byte(b','),
        b"semicolon" => Delimiter::Byte(b';'),
        b"pipe" => Delimiter::Byte(b'|'),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n.+-".contains(&byte) => Delimiter::Byte(byte),
        _ => {
            let forms = "auto, tab, space, or one character that is not part of a number, such as ';'";
            return Err(Error::setting("delimiter", text!("{} {} is not {forms}", key("delimiter"), quoted(word))));
        }
    }))
}

/// The delimiter that gives rows of one width with the most numbers, and what to tell the user.
pub(super) fn detect_delimiter(window: &Window, spelling: &Spelling) -> (Delimiter, Option<&'static str>) {
    let candidates = [
        (Delimiter::Byte(b'\t'), Some("fields are separated by tabs")),
        (Delimiter::Byte(b';'), Some("fields are separated by semicolons")),
        (Delimiter::Byte(b'|'), Some("fields are separated by |")),
        (COMMA, None),
        (Delimiter::Blanks, Some("fields are separated by runs of spaces")),
    ];
    let (mut best, mut best_score) = ((COMMA, None), 0.0);
    let by_commas = records(window, COMMA, spelling, VOTING_RECORDS);
    let is_even = by_commas.iter().all(|record| record.fields.len() == by_commas[0].fields.len().max(2));
    for (delimiter, notice) in candidates {
        if delimiter == COMMA && best_score == 0.0 && is_one_column_with_decimal_commas(window, &by_commas, spelling) {
            return (Delimiter::Byte(b';'), Some("read one column, whose commas do not separate fields"));
        }
        let others = (delimiter != COMMA).then(|| records(window, delimiter, spelling, VOTING_RECORDS));
        let records = others.as_ref().unwrap_or(&by_commas);
        let width = usual_width(records);
        let usual: Vec<&Record> = records.iter().filter(|record| record.fields.len() == width).collect();
        if width < 2 {
            continue;
        }
        let late = &usual[usual.len() / 2..];
        let text: usize = late.iter().map(|record| record.count(Kind::Text)).sum();
        // Commas split every line alike, and this only the inside of some cells, such as 1|2|3.
        if is_even && text > 0 && records[0].fields.len() == 1 && usual[0].count(Kind::Number) > 0 {
            continue;
        }
        // In `1 ,2 ,3` the commas separate, though `,2` could be a number.
        let has_loose_commas = late.iter().flat_map(|record| &record.fields).any(|field| field.text.starts_with(b","));
        let commas_suffice = is_even && by_commas.last().is_some_and(|record| record.count(Kind::Text) == 0);
        if delimiter == Delimiter::Blanks && has_loose_commas && commas_suffice {
            continue;
        }
        let numeric = 1.0 - text as f64 / late.iter().map(|record| record.filled()).sum::<usize>() as f64;
        // Commas also occur inside numbers, and blanks inside text, so they need better evidence.
        let score = match delimiter {
            Delimiter::Blanks if text == 0 => 0.9,
            Delimiter::Blanks => 0.4 * numeric,
            COMMA => 0.5 * numeric + 0.001,
            _ => numeric + 0.001,
        } * (usual.len() as f64 / records.len() as f64);
        if score > best_score {
            (best, best_score) = ((delimiter, notice), score);
        }
    }
    best
}

/// Lines such as `12,5`, under one name or none. Unless the user says so, they must not pass for two columns, nor for
/// rows numbered 1, 2, 3 as R writes them.
fn is_one_column_with_decimal_commas(window: &Window, records: &[Record], spelling: &Spelling) -> bool {
    let [first, data @ ..] = records else { return false };
    let is_value = |record: &Record| {
        record.kinds == [Kind::Missing]
            || any_number(window.bytes()[record.start..record.next.0].trim_ascii()).is_some()
    };
    let is_named = first.kinds == [Kind::Text];
    if !(is_named || is_value(first))
        || !data.iter().all(is_value)
        || records.iter().all(|record| record.fields.len() == 1)
    {
        return false;
    }
    let is_numbered =
        data.iter().zip(1..).all(|(record, row)| any_number(record.fields[0].text) == Some(f64::from(row)));
    let is_plain = if is_named { !is_numbered } else { records.iter().any(|record| record.fields.len() == 1) };
    is_plain || !spelling.has_decimal_point()
}
