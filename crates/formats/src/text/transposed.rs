//! Rewrites text whose samples are its columns, so that it can be read as any other.

use subspan_message::{Error, Result, counted, key, text};

use super::tokens::{Delimiter, Ending, Field, Tokens};
use super::window::Window;
use crate::blob::{Blob, SPOOL_MEMORY, Spool};
use crate::table::{Selection, TableReader};

/// The whole file is held while it is rewritten.
const MOST_BYTES: usize = 1 << 30;

/// The rest of `window` with its rows and columns swapped. With `if_wide`, only if it has more columns than rows.
pub(super) fn rewrite(mut window: Window, delimiter: Delimiter, if_wide: bool) -> Result<Blob> {
    while !window.ended {
        if window.bytes().len() >= MOST_BYTES {
            return Err(Error::in_file(&window.file, " has over 1 GB of text, too much to transpose")
                .remedy("save it as .npy, or with a sample in each row"));
        }
        window.fill(2 * window.bytes().len() + 1)?;
    }
    let rows = even_rows(&window, delimiter)?;
    let (width, mut spool) = (rows.first().map_or(0, Vec::len), Spool::new(SPOOL_MEMORY));
    let swaps = !if_wide || width > rows.len();
    let (lines, fields) = if swaps { (width, rows.len()) } else { (rows.len(), width) };
    let separator = if let Delimiter::Byte(byte) = delimiter { byte } else { b' ' };
    let field_at = |line: usize, place: usize| if swaps { rows[place][line] } else { rows[line][place] };
    for line in 0..lines {
        for place in 0..fields {
            let field = field_at(line, place);
            let quote: &[u8] = if field.quoted { b"\"" } else { b"" };
            let end = if place + 1 == fields { b'\n' } else { separator };
            [quote, field.text, quote, &[end]].into_iter().try_for_each(|bytes| spool.write(bytes))?;
        }
    }
    spool.finish()
}

/// The records, without comments and empty lines.
fn even_rows<'a>(window: &'a Window, delimiter: Delimiter) -> Result<Vec<Vec<Field<'a>>>> {
    let (mut tokens, mut rows) = (Tokens::new(window.bytes(), delimiter), Vec::new());
    let refuse = |line: u64, problem: &str| Error::in_file(&window.file, format!(", line {line}: {problem}"));
    while !tokens.is_done() {
        let (line, mut fields) = (window.line + tokens.lines, Vec::new());
        if tokens.record(&mut fields, usize::MAX) == Ending::OpenQuote {
            return Err(refuse(line, "a quote is never closed").remedy("close it or remove it"));
        }
        let is_comment = !fields[0].quoted && (fields[0].text.starts_with(b"# ") || fields[0].text == b"#");
        if !is_comment && fields.iter().any(|field| !field.text.is_empty()) {
            rows.push((line, fields));
        }
    }
    let width = rows.last().map_or(0, |(_, fields)| fields.len());
    // R leaves out the corner above its row names.
    if let Some((_, first)) = rows.first_mut().filter(|(_, first)| first.len() + 1 == width) {
        first.insert(0, Field { text: b"", quoted: true });
    }
    if let Some((line, fields)) = rows.iter().find(|(_, fields)| fields.len() != width) {
        let problem = format!("the row has {}, but the last has {width}", counted(fields.len(), "field"));
        return Err(refuse(*line, &problem).remedy(text!(
            "complete it, or check {} and {}",
            key("skip_rows"),
            key("delimiter")
        )));
    }
    Ok(rows.into_iter().map(|(_, fields)| fields).collect())
}

/// Another format's table as tab-separated text, with its names in the first row.
pub(super) fn as_text(table: TableReader) -> Result<Blob> {
    let (copied, mut spool) = (Vec::from_iter(0..table.layout.width), Spool::new(SPOOL_MEMORY));
    let unspelt: Vec<usize> = copied.iter().copied().filter(|&column| !table.layout.is_spelt(column)).collect();
    table.layout.require_numbers(&unspelt)?;
    let mut write = |cells: &mut dyn Iterator<Item = &str>| {
        let quoted = |cell: &str| {
            if cell.contains(['\t', '"', '\n', '\r']) {
                format!("\"{}\"", cell.replace('"', "\"\""))
            } else {
                cell.to_owned()
            }
        };
        spool.write((Vec::from_iter(cells.map(quoted)).join("\t") + "\n").as_bytes())
    };
    write(&mut table.layout.names.iter().flatten().map(String::as_str))?;
    let (width, mut cursor) = (copied.len(), table.select(Selection { copied, ..Selection::default() }));
    while cursor.advance()? {
        write(&mut (0..width).map(|column| cursor.at.cell(column).text))?;
    }
    spool.finish()
}
