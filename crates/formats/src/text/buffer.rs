//! Text on its way in: decoded to UTF-8, and held a window at a time.

use std::io::{Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use subspan_message::{Error, Notices, Result, key, quoted, text};

use super::backslashes;
use super::tokens::{count_lines, next_line};
use crate::failure::reading;

/// The longest record: 5 million numbers of 25 characters.
const MAX_RECORD: usize = 128 << 20;
const PROBE: usize = 1 << 18;

pub(super) type Stream = Box<dyn Read + Send>;

/// `stream` as UTF-8 without a byte-order mark. `label` names its encoding, unless that is to be detected.
pub(super) fn decoded(mut stream: Stream, label: Option<&str>, file: &str, notices: &mut Notices) -> Result<Stream> {
    let mut start = Vec::new();
    stream.by_ref().take(PROBE as u64).read_to_end(&mut start).map_err(|cause| reading(file, cause))?;
    let marked = Encoding::for_bom(&start);
    let label = label.filter(|label| *label != "auto");
    let named = label.map(named_encoding).transpose()?;
    let encoding = match marked.map(|(encoding, _)| encoding).or(named) {
        Some(encoding) => encoding,
        None => detect(&start).ok_or_else(|| {
            Error::in_file(file, " is not delimited text, LIBSVM, .xlsx, Parquet, .npy or .npz")
                .remedy("save it as one of them")
        })?,
    };
    if named.is_none() && encoding != UTF_8 {
        let name = if encoding == WINDOWS_1252 { "Latin-1 (Windows-1252)" } else { encoding.name() };
        notices.note(text!("{file}: read as {name} text; {} names another", key("encoding")));
    }
    start.drain(..marked.map_or(0, |(_, length)| length));
    let whole = Cursor::new(start).chain(stream);
    Ok(match encoding == UTF_8 {
        true => Box::new(whole),
        false => Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_sniffing(false).build(whole)),
    })
}

fn named_encoding(label: &str) -> Result<&'static Encoding> {
    // Python's names, such as latin-1 and utf-8-sig, differ a little from the standard ones.
    let plain = label.to_lowercase().trim_end_matches("-sig").replace('_', "-");
    let spellings = [label.to_owned(), plain.replace('-', ""), plain.replace("-16-", "-16"), plain];
    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())).ok_or_else(|| {
        Error::setting("encoding", text!("{} {} is unknown", key("encoding"), quoted(label)))
            .remedy("try utf-8, utf-16, latin1 or shift_jis")
    })
}

/// `None` if the bytes are not text.
fn detect(start: &[u8]) -> Option<&'static Encoding> {
    let zeros = |parity: usize| start.iter().skip(parity).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd, quarter) = (zeros(0), zeros(1), start.len() / 4);
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    if odd > quarter && even * 20 < odd {
        Some(UTF_16LE)
    } else if even > quarter && odd * 20 < even {
        Some(UTF_16BE)
    } else if controls > 2 + start.len() / 20 {
        None
    } else if std::str::from_utf8(start).is_err_and(|error| error.error_len().is_some()) {
        Some(WINDOWS_1252)
    } else {
        Some(UTF_8)
    }
}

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
    pub fn new(file: &str, stream: Stream, has_backslash_quotes: Option<bool>) -> Self {
        Self {
            file: file.to_owned(),
            stream,
            bytes: Vec::new(),
            start: 0,
            ended: false,
            line: 1,
            offset: 0,
            has_backslash_quotes,
            settled: 0,
        }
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
        self.has_backslash_quotes =
            self.has_backslash_quotes.or_else(|| backslashes::escape_quotes(&self.bytes[..end]));
        if self.has_backslash_quotes == Some(true) {
            backslashes::double_quotes(&mut self.bytes[self.settled..end]);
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
        loop {
            match next_line(self.bytes(), 0) {
                Some(length) => self.consume(length, 1),
                None if self.ended => {
                    self.consume(self.bytes().len(), 0);
                    return Ok(false);
                }
                None => {
                    self.grow()?;
                    continue;
                }
            }
            return Ok(true);
        }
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
