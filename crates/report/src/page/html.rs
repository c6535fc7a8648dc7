//! HTML in which all text is escaped.

use crate::format::escape;
use crate::math::{Level, Typeset, runs};

/// `tag` may carry attributes.
pub(super) fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{}>", escape(text), tag.split(' ').next().unwrap_or(tag))
}

/// A sentence of subspan's own, in which backticks enclose code.
pub(super) fn prose(text: &str) -> String {
    let (mut html, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('`')
        && let Some((code, after)) = after.split_once('`')
    {
        html += &(escape(before) + &element("code", code));
        rest = after;
    }
    html + &escape(rest)
}

/// A legend, set as the figures set it.
pub(super) fn typeset(text: &str, has_math: bool) -> String {
    let run = |(text, level): (String, Level)| match level {
        Level::Base => escape(&text),
        Level::Sub => element("sub", &text),
        Level::Super => element("sup", &text),
    };
    runs(&Typeset::new(text, has_math).letters).map(run).collect()
}

pub(super) fn note(text: &str) -> String {
    format!("<p class=\"note\">{}</p>\n", prose(text))
}

pub(super) fn list(class: &str, items: &[String]) -> String {
    if items.is_empty() {
        return String::new();
    }
    format!(
        "<ul class=\"{class}\">{}</ul>\n",
        items.iter().map(|item| format!("<li>{}</li>", prose(item))).collect::<String>()
    )
}

pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = rows.into_iter().map(|row| row.iter().map(|cell| escape(cell)).collect());
    table_of_html(&Vec::from_iter(header.iter().map(|name| escape(name))), rows.collect())
}

/// Its cells are HTML already. A column with no text in any row is left out.
pub(super) fn table_of_html(header: &[String], rows: Vec<Vec<String>>) -> String {
    let shown: Vec<usize> =
        (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let header: String = shown.iter().map(|&column| format!("<th>{}</th>", header[column])).collect();
    let line = |row: Vec<String>| {
        format!("<tr>{}</tr>\n", shown.iter().map(|&column| format!("<td>{}</td>", row[column])).collect::<String>())
    };
    let body: String = rows.into_iter().map(line).collect();
    format!("<div class=\"scroll\"><table>\n<thead><tr>{header}</tr></thead>\n<tbody>\n{body}</tbody></table></div>\n")
}

/// A heading and its body, or nothing if the body is empty.
pub(super) fn section(heading: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{}\n{body}", element("h2", heading)) }
}
