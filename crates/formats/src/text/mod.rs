//! Delimited text. The layout is judged from the first lines, and every later row is held to it.

mod body;
mod encoding;
mod fields;
mod header;
mod libsvm;
mod number;
mod parser;
mod reading;
mod sample;
mod survey;
mod tokens;
mod transposed;
mod window;

use flate2::read::MultiGzDecoder;
use subspan_message::{Error, Notices, Result, key, text};

#[cfg(feature = "xlsx")]
pub(crate) use self::number::UNCALCULATED;
pub use self::parser::is_summary_word;
pub(crate) use self::reading::{Reading, Turn};

use self::body::TextBody;
use self::fields::Role;
use self::number::{Kind, Spelling};
use self::parser::Grammar;
use self::tokens::{Delimiter, next_line};
use self::window::{Stream, Window};
use crate::blob::Blob;
use crate::failure::no_rows;
use crate::options::{Choice, Decimal, ReadOptions};
use crate::table::{Opened, TableReader};

/// The most records that the layout is judged from.
const SAMPLE_RECORDS: usize = 2000;

/// What the text was made from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    File,
    Sheet,
    /// A file or a sheet, with its rows and columns swapped.
    Transposed,
}

pub(crate) fn open(file: &str, blob: &Blob, gzipped: bool, how: &mut Reading) -> Result<Opened> {
    let options = how.options;
    let given = options.delimiter.as_deref().map(sample::parse_delimiter).transpose()?.flatten();
    let from_start = |notices: &mut Notices| {
        let bytes = blob.reader_at(0);
        let stream: Stream = if gzipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        let stream = encoding::decoded(stream, options.encoding.as_deref(), file, notices)?;
        Ok(Window::new(file, stream))
    };
    let mut window = at_table(from_start(how.notices)?, options)?;
    if given.is_none() && options.header != Choice::Yes && libsvm::is_libsvm(&window) {
        return libsvm::open(window, how);
    }
    let declared = declared_delimiter(&window);
    if declared.is_some() {
        window.skip_line()?;
        how.note(file, "left out the line that declares the separator");
    }
    if window.has_backslash_quotes == Some(true) {
        how.note(file, r#"read \" as a quote inside a field"#);
    }
    let delimiter = given.or(declared).unwrap_or_else(|| {
        let spelling = Spelling::new(options.decimal, options.missing_spellings());
        let (delimiter, notice) = sample::detect_delimiter(&window, &spelling);
        if let Some(notice) = notice {
            how.note(file, text!("{notice}; {} sets the separator", key("delimiter")));
        }
        delimiter
    });
    open_window(window, &|| from_start(&mut Notices::default()), delimiter, Origin::File, how)
}

/// Opens a sheet that was rewritten as tab-separated UTF-8.
#[cfg(feature = "xlsx")]
pub(crate) fn open_sheet(name: &str, text: &Blob, how: &mut Reading) -> Result<Opened> {
    let from_start = || Ok(Window::of_rewritten(name, text));
    open_window(at_table(from_start()?, how.options)?, &from_start, Delimiter::Byte(b'\t'), Origin::Sheet, how)
}

/// Opens a table of another format as text, which can be transposed.
pub(crate) fn open_rewritten(table: TableReader, how: &mut Reading) -> Result<Opened> {
    let (file, text) = (table.layout.file.clone(), transposed::as_text(table)?);
    let from_start = || Ok(Window::of_rewritten(&file, &text));
    open_window(from_start()?, &from_start, Delimiter::Byte(b'\t'), Origin::Sheet, how)
}

fn at_table(mut window: Window, options: &ReadOptions) -> Result<Window> {
    for _ in 0..options.skip_rows.unwrap_or(0) {
        if !window.skip_line()? {
            let problem = text!("{} has no rows below those that {} leaves out", &window.file, key("skip_rows"));
            return Err(Error::setting("skip_rows", problem));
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

/// Judges the table's layout from the start of `window`, and opens it. `from_start` gives a second window on the same
/// text.
fn open_window(
    mut window: Window,
    from_start: &dyn Fn() -> Result<Window>,
    delimiter: Delimiter,
    origin: Origin,
    how: &mut Reading,
) -> Result<Opened> {
    let file = window.file.clone();
    if how.turn != Turn::Never {
        let text =
            transposed::rewrite(window, delimiter, std::mem::replace(&mut how.turn, Turn::Never) == Turn::IfWide)?;
        let from_start = || Ok(Window::of_rewritten(&file, &text));
        let window = at_table(from_start()?, &ReadOptions::default())?;
        return open_window(window, &from_start, delimiter, Origin::Transposed, how);
    }
    let unit = match origin {
        Origin::File => "line",
        Origin::Sheet => "row",
        Origin::Transposed => "transposed row",
    };
    let mut spelling = Spelling::new(how.options.decimal, how.options.missing_spellings());
    let records = sample::records(&window, delimiter, &spelling, SAMPLE_RECORDS);
    if records.is_empty() {
        return Err(no_rows(&file));
    }
    let top = header::find_top(&records, &file, unit, how)?;
    let data = &records[top.first_data..];
    let first = data.first().ok_or_else(|| no_rows(&file))?;
    let (mut layout, roles) = fields::assign(top.header.map(|index| &records[index]), data, (&file, unit), how)?;
    layout.doubtful_first_row = top.may_go_on.then_some(first.line);
    layout.text_columns = survey::text_columns(data, &roles, delimiter, &spelling, &window, from_start)?;
    if how.options.decimal == Decimal::Auto {
        let is_numeric = |role: &Role| matches!(*role, Role::Column(column) if layout.holds_text(column).is_none());
        let cells = data.iter().flat_map(|record| record.fields.iter().zip(&record.kinds).zip(&roles).enumerate());
        let numbers = cells.filter(|(_, ((_, kind), role))| **kind == Kind::Number && is_numeric(role));
        let numbers = numbers.map(|(index, ((field, _), _))| (index, field.text));
        spelling.detect(numbers, delimiter == sample::COMMA).into_iter().for_each(|notice| how.note(&file, notice));
    }
    // From just below the header, since the sample passes over rows of empty cells.
    let (start, line) = match top.first_data.checked_sub(1) {
        Some(above) if top.header.is_some() => records[above].next,
        None if origin == Origin::File => (0, window.line),
        _ => (first.start, first.line),
    };
    window.consume(start, line - window.line);
    let blank_lines_are_gaps = origin == Origin::Sheet || roles.len() == 1;
    Ok((layout, Box::new(TextBody::new(window, Grammar { delimiter, spelling, roles, blank_lines_are_gaps }))))
}
