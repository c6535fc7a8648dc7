//! Quotes that are escaped with a backslash, as R, Spark and MySQL write them.
//!
//! `\"` becomes `""`, which is as long, so that the rest of the reader knows one way of quoting.

use memchr::{memchr, memmem};

/// Whether the whole lines in `text` escape quotes so, or `None` if they do not show it.
///
/// `\"` may also end a field such as `"C:\data\"`, so both readings are tried.
pub(super) fn escape_quotes(text: &[u8]) -> Option<bool> {
    memmem::find(text, br#"\""#)?;
    let mut rewritten = text.to_vec();
    double_quotes(&mut rewritten);
    let (as_is, escaped) = (irregular_quotes(text), irregular_quotes(&rewritten));
    (as_is != escaped).then_some(escaped < as_is)
}

pub(super) fn double_quotes(text: &mut [u8]) {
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
