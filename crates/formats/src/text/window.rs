//! UTF-8 text on its way in: given one way of quoting, and held a window at a time.

use std::io::Read;

use memchr::{memchr, memmem};
use subspan_message::{Error, Result};

use super::tokens::{count_lines, next_line};
use crate::blob::Blob;
use crate::failure::reading;

/// The longest record: 5 million numbers of 25 characters.
const MAX_RECORD: usize = 128 << 20;
/// The bytes from which a file's encoding and layout are judged.
pub(super) const PROBE: usize = 1 << 18;

pub(super) type Stream = Box<dyn Read + Send>;

/// The text that has been read but not yet used.
pub(super) struct Window {
    pub file: String,
    stream: Stream,
    bytes: Vec<u8>,
    start: usize,
    /// Whether the window reaches the end of the file.
    pub ended: bool,
    /// The number of the window's first line, from 1.
    pub line: u64,
    /// The number of bytes of text before the window.
    pub offset: u64,
    /// Whether a backslash escapes a quote. The first lines that show it decide for the whole file.
    pub has_backslash_quotes: Option<bool>,
    /// The end, in `bytes`, of the lines whose backslashes have been dealt with.
    settled: usize,
}

impl Window {
    pub fn new(file: &str, stream: Stream) -> Self {
        Self {
            file: file.to_owned(),
            stream,
            bytes: Vec::new(),
            start: 0,
            ended: false,
            line: 1,
            offset: 0,
            has_backslash_quotes: None,
            settled: 0,
        }
    }

    /// On text that this crate wrote, in which a backslash escapes nothing.
    pub fn of_rewritten(file: &str, text: &Blob) -> Self {
        Self { has_backslash_quotes: Some(false), ..Self::new(file, Box::new(text.reader_at(0))) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn consume(&mut self, length: usize, lines: u64) {
        self.start += length;
        self.offset += length as u64;
        self.line += lines;
    }

    /// Reads until the window holds `length` bytes, or the file ends.
    pub fn fill(&mut self, length: usize) -> Result<()> {
        if self.ended || self.bytes().len() >= length {
            return Ok(());
        }
        self.settled = self.settled.saturating_sub(self.start);
        self.bytes.drain(..std::mem::take(&mut self.start));
        let wanted = length - self.bytes.len();
        self.bytes.reserve_exact(wanted);
        let read = self.stream.by_ref().take(wanted as u64).read_to_end(&mut self.bytes);
        self.ended = read.map_err(|cause| reading(&self.file, cause))? < wanted;
        self.settle_backslashes();
        Ok(())
    }

    fn settle_backslashes(&mut self) {
        let last_line_end = memchr::memrchr2(b'\n', b'\r', &self.bytes).map_or(0, |end| end + 1);
        let end = if self.ended { self.bytes.len() } else { last_line_end.max(self.settled) };
        self.has_backslash_quotes = self.has_backslash_quotes.or_else(|| escapes_quotes(&self.bytes[..end]));
        if self.has_backslash_quotes == Some(true) {
            double_quotes(&mut self.bytes[self.settled..end]);
        }
        self.settled = end;
    }

    /// Passes over the first `count` bytes of a new window, without counting their lines.
    pub fn skip_bytes(&mut self, count: u64) -> Result<()> {
        let skipped = std::io::copy(&mut self.stream.by_ref().take(count), &mut std::io::sink());
        self.offset += skipped.map_err(|cause| reading(&self.file, cause))?;
        Ok(())
    }

    /// Doubles the window, which holds no whole record yet.
    pub fn grow(&mut self) -> Result<()> {
        if self.bytes().len() >= MAX_RECORD {
            let problem = format!(", line {}: a row goes on for more than {} MB", self.line, MAX_RECORD >> 20);
            return Err(Error::in_file(&self.file, problem).remedy("look for a quote that is never closed"));
        }
        self.fill((2 * self.bytes().len()).clamp(PROBE, MAX_RECORD))
    }

    /// Passes over one line. Returns false at the end of the file.
    pub fn skip_line(&mut self) -> Result<bool> {
        while !self.ended && next_line(self.bytes(), 0).is_none() {
            self.grow()?;
        }
        let length = next_line(self.bytes(), 0);
        self.consume(length.unwrap_or(self.bytes().len()), length.is_some().into());
        Ok(length.is_some())
    }

    /// Reads enough to judge the table's layout by: many lines, or at least a few if they are very long.
    pub fn fill_sample(&mut self) -> Result<()> {
        self.fill(PROBE)?;
        while !self.ended && count_lines(self.bytes()) < if self.bytes().len() < 4 << 20 { 40 } else { 4 } {
            if self.bytes().len() >= MAX_RECORD && next_line(self.bytes(), 0).is_some() {
                break;
            }
            self.grow()?;
        }
        Ok(())
    }
}

/// Whether the whole lines in `text` escape quotes with a backslash, as R, Spark and MySQL do, if they show it.
///
/// `\"` may also end a field such as `"C:\data\"`, so both readings are tried.
fn escapes_quotes(text: &[u8]) -> Option<bool> {
    memmem::find(text, br#"\""#)?;
    let mut rewritten = text.to_vec();
    double_quotes(&mut rewritten);
    let (as_is, escaped) = (irregular_quotes(text), irregular_quotes(&rewritten));
    (as_is != escaped).then_some(escaped < as_is)
}

/// `\"` becomes `""`, which is as long, so that the rest of the reader knows one way of quoting.
fn double_quotes(text: &mut [u8]) {
    let mut from = 0;
    while let Some(at) = text.get(from..).and_then(|rest| memchr(b'\\', rest)).map(|offset| from + offset) {
        if text.get(at + 1) == Some(&b'"') {
            text[at] = b'"';
        }
        from = at + 2;
    }
}

/// Counts the quotes that are not at the edge of a field, and the line ends within quotes, whatever the separator.
fn irregular_quotes(text: &[u8]) -> usize {
    let is_edge = |at: Option<usize>| at.and_then(|at| text.get(at)).is_none_or(|byte| b",;|\t \r\n".contains(byte));
    let (mut count, mut is_inside, mut at) = (0, false, 0);
    while at < text.len() {
        match text[at] {
            b'"' if is_inside && text.get(at + 1) == Some(&b'"') => at += 1,
            b'"' if is_inside => (is_inside, count) = (false, count + usize::from(!is_edge(Some(at + 1)))),
            b'"' if is_edge(at.checked_sub(1)) => is_inside = true,
            b'"' => count += 1,
            b'\n' if is_inside => count += 1,
            _ => {}
        }
        at += 1;
    }
    count + usize::from(is_inside)
}
