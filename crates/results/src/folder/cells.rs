//! How numbers and text are spelt in the CSV files.

use crate::{Axis, Value};

/// Appends the shortest text that reads back as `number`.
pub(super) fn push_number(line: &mut Vec<u8>, number: f64) {
    let mut buffer = zmij::Buffer::new();
    // A spreadsheet would take `-inf` for a formula; this overflows to the same value.
    let text = if number == f64::NEG_INFINITY { "-1e999" } else { buffer.format(number) };
    line.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
}

/// Puts an apostrophe before text that a spreadsheet would run, or that starts with one itself.
pub(super) fn escape_formula(text: &str) -> String {
    let is_formula = text.starts_with(['\'', '\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// The inverse of [`escape_formula`].
pub(super) fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').unwrap_or(cell)
}

/// Appends a cell and its comma, in quotes if any common dialect would split it.
pub(super) fn push_cell(line: &mut Vec<u8>, cell: &str) {
    if cell.contains([',', ';', '"', '\t', '\r', '\n', '\u{feff}']) {
        line.extend_from_slice(format!("\"{}\"", cell.replace('"', "\"\"")).as_bytes());
    } else {
        line.extend_from_slice(cell.as_bytes());
    }
    line.push(b',');
}

/// A user's text as a cell of a CSV file, which no spreadsheet runs. A number keeps its sign.
pub fn csv_cell(text: &str, is_number: bool) -> String {
    let mut cell = Vec::new();
    push_cell(&mut cell, &if is_number { text.to_owned() } else { escape_formula(text) });
    String::from_utf8_lossy(&cell[..cell.len() - 1]).into_owned()
}

/// The cell of each value of a swept key. They are distinct, even for the number 1 and the word `1`.
pub(super) fn axis_cells(axis: &Axis) -> Vec<String> {
    let is_mixed = axis.values.iter().any(|value| !matches!(value, Value::Word(_)));
    let cell = |value: &Value| match value {
        Value::Flag(flag) => flag.to_string(),
        Value::Number(number) => {
            let mut text = Vec::new();
            push_number(&mut text, *number);
            String::from_utf8_lossy(&text).into_owned()
        }
        Value::Word(word) if is_mixed && (word.parse::<f64>().is_ok() || word.parse::<bool>().is_ok()) => {
            format!("'{word}")
        }
        Value::Word(word) => escape_formula(word),
    };
    axis.values.iter().map(cell).collect()
}
