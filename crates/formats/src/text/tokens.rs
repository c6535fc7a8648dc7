//! Splits delimited text into fields and records.
//!
//! The csv crate knows neither runs of blanks as a separator nor a blank before an opening quote, and cannot say where
//! records end without parsing them. The tests check that this agrees with it on all that it writes.

use memchr::{memchr, memchr2};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delimiter {
    Byte(u8),
    /// Runs of spaces and tabs.
    Blanks,
}

/// What follows a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Delimiter,
    Record,
    /// The text ends inside quotes.
    OpenQuote,
}

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    /// Without surrounding quotes and blanks; inner quotes are still doubled.
    pub text: &'a [u8],
    pub quoted: bool,
}

impl Field<'_> {
    pub fn unescaped(&self) -> String {
        let text = String::from_utf8_lossy(self.text);
        if self.quoted { text.replace("\"\"", "\"") } else { text.into_owned() }
    }
}

impl Delimiter {
    pub fn separates(self, byte: u8) -> bool {
        match self {
            Self::Byte(delimiter) => byte == delimiter,
            Self::Blanks => byte == b' ' || byte == b'\t',
        }
    }

    fn is_padding(self, byte: u8) -> bool {
        (byte == b' ' || byte == b'\t') && self != Self::Byte(byte)
    }
}

/// A position in text that holds whole records.
pub(super) struct Tokens<'a> {
    bytes: &'a [u8],
    delimiter: Delimiter,
    pub position: usize,
    /// The number of line ends passed.
    pub lines: u64,
}

impl<'a> Tokens<'a> {
    pub fn new(bytes: &'a [u8], delimiter: Delimiter) -> Self {
        Self { bytes, delimiter, position: 0, lines: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.bytes.len()
    }

    /// The next field, if it is a plain number with a decimal point. Most are, so this is the hot path.
    #[inline]
    pub fn plain_number(&mut self) -> Option<(f64, Ending)> {
        let start = self.skip_padding(self.position);
        // Signs in data are unpredictable, so they are taken without a branch.
        let is_negative = self.bytes.get(start) == Some(&b'-');
        let start = start + usize::from(is_negative);
        self.bytes.get(start).filter(|byte| byte.is_ascii_digit())?;
        let (magnitude, length) = fast_float2::parse_partial::<f64, _>(&self.bytes[start..]).ok()?;
        let value = f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63);
        let end = if self.delimiter == Delimiter::Blanks { start + length } else { self.skip_padding(start + length) };
        self.is_field_end(end).then(|| (value, self.pass_ending(end)))
    }

    /// Puts the next record's fields, up to `most` of them, in place of `fields`. Returns how it ends.
    pub fn record(&mut self, fields: &mut Vec<Field<'a>>, most: usize) -> Ending {
        fields.clear();
        loop {
            let (field, ending) = self.field();
            if fields.len() < most {
                fields.push(field);
            }
            if ending != Ending::Delimiter {
                return ending;
            }
        }
    }

    pub fn field(&mut self) -> (Field<'a>, Ending) {
        let start = self.skip_padding(self.position);
        let mut closed = None;
        if self.bytes.get(start) == Some(&b'"') {
            closed = closing_quote(self.bytes, start);
            let Some(close) = closed else {
                self.position = self.bytes.len();
                return (Field { text: &self.bytes[start..], quoted: false }, Ending::OpenQuote);
            };
            self.lines += count_lines(&self.bytes[start..close]);
        }
        let mut end = closed.map_or(start, |close| close + 1);
        while !self.is_field_end(end) {
            end += 1;
        }
        let field = match closed {
            Some(close) if trimmed(&self.bytes[close + 1..end]).is_empty() => {
                Field { text: trimmed(&self.bytes[start + 1..close]), quoted: true }
            }
            _ => Field { text: trimmed(&self.bytes[start..end]), quoted: false },
        };
        (field, self.pass_ending(end))
    }

    #[inline]
    fn skip_padding(&self, mut position: usize) -> usize {
        while self.bytes.get(position).is_some_and(|&byte| self.delimiter.is_padding(byte)) {
            position += 1;
        }
        position
    }

    #[inline]
    fn is_field_end(&self, position: usize) -> bool {
        self.bytes.get(position).is_none_or(|&byte| self.delimiter.separates(byte) || byte == b'\n' || byte == b'\r')
    }

    #[inline]
    fn pass_ending(&mut self, end: usize) -> Ending {
        let end = if self.delimiter == Delimiter::Blanks { self.skip_padding(end) } else { end };
        match self.bytes.get(end) {
            None => self.position = end,
            Some(b'\n' | b'\r') => {
                self.position = after_line_end(self.bytes, end);
                self.lines += 1;
            }
            Some(_) => {
                self.position = end + usize::from(self.delimiter != Delimiter::Blanks);
                return Ending::Delimiter;
            }
        }
        Ending::Record
    }
}

/// Without blanks at either end, no-break spaces included.
fn trimmed(mut text: &[u8]) -> &[u8] {
    const NO_BREAK_SPACE: &[u8] = "\u{A0}".as_bytes();
    loop {
        text = text.trim_ascii();
        match text.strip_prefix(NO_BREAK_SPACE).or_else(|| text.strip_suffix(NO_BREAK_SPACE)) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut from = open + 1;
    loop {
        let quote = from + memchr(b'"', &bytes[from..])?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

fn after_line_end(bytes: &[u8], end: usize) -> usize {
    end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 }
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&end| !bytes[end..].starts_with(b"\r\n")).count() as u64
}

/// The position after the first line end at or beyond `from`. A last CR may be half of a CRLF, so it does not count.
pub(super) fn next_line(bytes: &[u8], from: usize) -> Option<usize> {
    let end = from + memchr2(b'\n', b'\r', bytes.get(from..)?)?;
    (&bytes[end..] != b"\r").then(|| after_line_end(bytes, end))
}

/// The length of the fewest whole records that reach beyond `least` bytes. Only quotes are looked at on the way.
pub(super) fn whole_records(bytes: &[u8], least: usize, delimiter: Delimiter) -> Option<usize> {
    let (mut position, mut end) = (0, next_line(bytes, least)?);
    while let Some(quote) = memchr(b'"', &bytes[position..end]).map(|offset| position + offset) {
        let is_padding = |&byte: &u8| delimiter.is_padding(byte) && !delimiter.separates(byte);
        let before = bytes[..quote].iter().rfind(|byte| !is_padding(byte));
        let opens = before.is_none_or(|&byte| delimiter.separates(byte) || byte == b'\n' || byte == b'\r');
        position = 1 + if opens { closing_quote(bytes, quote)? } else { quote };
        if position >= end {
            end = next_line(bytes, position)?;
        }
    }
    Some(end)
}
