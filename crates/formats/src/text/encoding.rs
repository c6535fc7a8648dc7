//! Bytes to UTF-8 text.

use std::io::{Cursor, Read};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use subspan_message::{Error, Notices, Result, key, quoted, text};

use super::window::{PROBE, Stream};
use crate::failure::reading;

/// `stream` as UTF-8. A byte-order mark decides its encoding, or else `label`, or else its first bytes.
pub(super) fn decoded(mut stream: Stream, label: Option<&str>, file: &str, notices: &mut Notices) -> Result<Stream> {
    let mut start = Vec::new();
    stream.by_ref().take(PROBE as u64).read_to_end(&mut start).map_err(|cause| reading(file, cause))?;
    let named = label.filter(|label| *label != "auto").map(named_encoding).transpose()?;
    let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
    let encoding = marked.or(named).map_or_else(|| unmarked_encoding(&start, file), Ok)?;
    if named.is_none() && encoding != UTF_8 {
        notices.note(text!("{file}: read as {} text; {} names another", encoding.name(), key("encoding")));
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    // UTF-8 is passed through as it is, which saves a pass over a large file.
    decoder.encoding((encoding != UTF_8).then_some(encoding)).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(decoder.build(Cursor::new(start).chain(stream))))
}

fn named_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::setting("encoding", text!("{} {} is unknown", key("encoding"), quoted(label)))
            .remedy("try utf-8, utf-16, latin1, windows-1250 or shift_jis")
    })
}

/// The encoding of a file that begins with `start` and has no byte-order mark: UTF-8, or else Excel's Windows-1252.
///
/// A table has too few words for a statistical detector: chardetng takes a header with "µg" and "µm" for Chinese.
fn unmarked_encoding(start: &[u8], file: &str) -> Result<&'static Encoding> {
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    if controls > 2 + start.len() / 20 {
        let remedy = text!("save it as one of them, or give {} if it is UTF-16 text", key("encoding"));
        return Err(Error::in_file(file, " is not delimited text, LIBSVM, .xlsx, Parquet, .npy or .npz").remedy(remedy));
    }
    // An error with no length is a character that the end of `start` cut in two.
    Ok(if std::str::from_utf8(start).is_err_and(|error| error.error_len().is_some()) { WINDOWS_1252 } else { UTF_8 })
}
