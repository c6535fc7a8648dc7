//! Delimited text. The layout is judged from the first lines, and every later row is held to it.

mod body;
mod buffer;
mod fields;
mod header;
mod number;
mod numbered;
mod sample;
mod tokens;

use flate2::read::MultiGzDecoder;

pub(crate) use self::header::NO_HEADER_REMEDY;

use self::body::TextBody;
use self::buffer::{Stream, Window};
use self::number::{Kind, Spelling};
use self::tokens::{Delimiter, next_line};
use crate::blob::Blob;
use crate::formats::Opened;
use crate::source::Source;
use crate::table::no_rows;
use crate::{Decimal, ReadOptions, Result};

/// The most records that the layout is judged from.
const SAMPLE_RECORDS: usize = 2000;

pub(crate) struct Request<'a> {
    pub options: &'a ReadOptions,
    /// Names that a header would hold.
    pub expected_names: Option<&'a [String]>,
    pub notices: &'a mut Vec<String>,
}

pub(crate) fn open(source: &Source, gzipped: bool, request: &mut Request) -> Result<Opened> {
    let (file, options) = (&source.name, request.options);
    let given = options.delimiter.as_deref().map(sample::parse_delimiter).transpose()?.flatten();
    let bytes = source.blob.reader_at(0);
    let stream: Stream = if gzipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let stream = buffer::decoded(stream, options.encoding.as_deref(), file, request.notices)?;
    let mut window = at_table(Window::new(file.clone(), stream), options)?;
    let declared = declared_delimiter(&window);
    if declared.is_some() {
        window.skip_line()?;
        request.notices.push(format!("{file}: left out the line that declares the separator"));
    }
    let delimiter = given.or(declared).unwrap_or_else(|| {
        let spelling = Spelling::new(options.decimal, options.missing_spellings());
        let (delimiter, notice) = sample::detect_delimiter(&window, &spelling);
        request.notices.extend(notice.map(|notice| format!("{file}: {notice}; --delimiter sets the separator")));
        delimiter
    });
    open_window(window, delimiter, "line", request)
}

/// Opens a sheet that was rewritten as tab-separated UTF-8.
pub(crate) fn open_sheet(name: String, text: &Blob, request: &mut Request) -> Result<Opened> {
    let window = at_table(Window::new(name, Box::new(text.reader_at(0))), request.options)?;
    open_window(window, Delimiter::Byte(b'\t'), "row", request)
}

fn at_table(mut window: Window, options: &ReadOptions) -> Result<Window> {
    for _ in 0..options.skip_rows.unwrap_or(0) {
        if !window.skip_line()? {
            let message = format!("{} has no rows below those that --skip-rows leaves out", window.file);
            return Err(crate::Error::in_option("skip_rows", message));
        }
    }
    window.fill_sample()?;
    Ok(window)
}

/// Excel's `sep=;` line.
fn declared_delimiter(window: &Window) -> Option<Delimiter> {
    let line = window.bytes()[..next_line(window.bytes(), 0)?].strip_prefix(b"\"").unwrap_or(window.bytes());
    match line.strip_prefix(b"sep=")? {
        [delimiter, b'"' | b'\r' | b'\n', ..] => sample::parse_delimiter(&char::from(*delimiter).to_string()).ok()?,
        _ => None,
    }
}

fn open_window(mut window: Window, delimiter: Delimiter, unit: &'static str, request: &mut Request) -> Result<Opened> {
    let file = window.file.clone();
    let mut spelling = Spelling::new(request.options.decimal, request.options.missing_spellings());
    let records = sample::records(&window, delimiter, &spelling, SAMPLE_RECORDS);
    if records.is_empty() {
        return Err(no_rows(&file));
    }
    let top = header::find_top(&records, &file, unit, request)?;
    let data = &records[top.first_data..];
    let first = data.first().ok_or_else(|| no_rows(&file))?;
    let (layout, roles) = fields::assign(top.header.map(|index| &records[index]), data, (&file, unit), request)?;
    if request.options.decimal == Decimal::Auto {
        let is_numeric =
            |role: &fields::Role| matches!(*role, fields::Role::Column(column) if layout.holds_text(column).is_none());
        let cells = data.iter().flat_map(|record| record.fields.iter().zip(&record.kinds).zip(&roles).enumerate());
        let numbers = cells.filter(|(_, ((_, kind), role))| **kind == Kind::Number && is_numeric(role));
        let notices =
            spelling.detect(numbers.map(|(index, ((field, _), _))| (index, field.text)), delimiter == sample::COMMA);
        request.notices.extend(notices.iter().map(|notice| format!("{file}: {notice}")));
    }
    // From just below the header, since the sample passes over rows of empty cells.
    let (start, line) = match top.first_data.checked_sub(1) {
        Some(above) if top.header.is_some() => records[above].next,
        Some(_) => (first.start, first.line),
        None => (0, window.line),
    };
    window.consume(start, line - window.line);
    Ok((layout, Box::new(TextBody::new(window, delimiter, spelling, roles))))
}
