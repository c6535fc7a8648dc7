//! HTML in which all text is escaped.

use crate::format::printable;

/// Text that stays text, in an element or an attribute.
pub(crate) fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `tag` may carry attributes.
pub(super) fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{}>", escape(text), tag.split(' ').next().unwrap_or(tag))
}

pub(super) fn note(text: &str) -> String {
    element("p class=\"note\"", text) + "\n"
}

pub(super) fn list(class: &str, items: &[String]) -> String {
    if items.is_empty() {
        return String::new();
    }
    format!("<ul class=\"{class}\">{}</ul>\n", items.iter().map(|item| element("li", item)).collect::<String>())
}

/// A column with no text in any row is left out.
pub(super) fn table(header: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    let shown: Vec<usize> =
        (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let header: String = shown.iter().map(|&column| element("th", header[column].as_ref())).collect();
    let line = |row: Vec<String>| {
        format!("<tr>{}</tr>\n", shown.iter().map(|&column| element("td", &row[column])).collect::<String>())
    };
    let body: String = rows.into_iter().map(line).collect();
    format!("<div class=\"scroll\"><table>\n<thead><tr>{header}</tr></thead>\n<tbody>\n{body}</tbody></table></div>\n")
}

/// A heading and its body, or nothing if the body is empty.
pub(super) fn section(heading: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{}\n{body}", element("h2", heading)) }
}
