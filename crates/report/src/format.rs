//! Numbers and tables as text.

pub use subspan_message::counted;
use subspan_results::{Row, Saw};

/// A smaller spread, relative to the mean, is rounding error between trials that agree.
const ROUNDING: f64 = 1e-13;

/// A divergence comes from terms of order 1 or more that cancel, and leave about this much.
const ZERO_NATS: f64 = 1e-12;

/// The columns of a terminal that text may take.
pub(crate) const WIDTH: usize = 100;

/// Four significant digits without trailing zeros, and with an exponent below 0.0001 and from a million.
pub fn format_number(number: f64) -> String {
    significant(number, 4)
}

/// `mean ± se`, with two digits of `se` and the mean to the same place. An exact or lone value is just the mean.
pub fn format_estimate(mean: f64, se: Option<f64>) -> String {
    let Some(se) = se.filter(|&se| se > ROUNDING * mean.abs() && se.is_finite() && mean.is_finite()) else {
        return format_number(mean);
    };
    let place = exponent(se, 2) - 1;
    let leading = exponent(mean.abs().max(se), 4);
    if leading - place > 6 {
        return format!("{} ± {}", significant(mean, 6), significant(se, 2));
    }
    if (-4..6).contains(&leading) {
        let decimals = (-place).max(0) as usize;
        return format!("{} ± {se:.decimals$}", unsigned_zero(format!("{mean:.decimals$}")));
    }
    let digits = (exponent(mean, 4) - place).clamp(0, 6) as usize;
    format!("{mean:.digits$e} ± {se:.1e}")
}

/// A row's mean ± its standard error. A divergence within rounding error of 0 is 0.
pub(crate) fn format_row(row: &Row) -> String {
    let is_zero = row.metric.name().starts_with("kl") && row.mean.abs().max(row.se.unwrap_or(0.0)) <= ZERO_NATS;
    if is_zero { "0".to_owned() } else { format_estimate(row.mean, row.se) }
}

/// The power of ten of the first digit, after rounding to `digits` digits.
fn exponent(number: f64, digits: usize) -> i32 {
    let text = format!("{number:.*e}", digits - 1);
    text.split_once('e').and_then(|(_, exponent)| exponent.parse().ok()).unwrap_or(0)
}

fn unsigned_zero(text: String) -> String {
    if text.bytes().all(|byte| b"-0.".contains(&byte)) { text.replace('-', "") } else { text }
}

/// As [`format_number`], with any number of digits.
pub fn significant(number: f64, digits: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let power = exponent(number, digits);
    if (-4..6).contains(&power) {
        let decimals = (digits as i32 - 1 - power).max(0) as usize;
        return unsigned_zero(trim(&format!("{number:.decimals$}")));
    }
    let text = format!("{number:.*e}", digits - 1);
    format!("{}e{power}", trim(text.split('e').next().unwrap_or_default()))
}

/// What a projection read, such as `training inputs, labels`.
pub fn saw_in_words(saw: Saw) -> String {
    let parts = [
        (saw.train_inputs, "training inputs"),
        (saw.labels, "labels"),
        (saw.test_inputs, "test inputs"),
        (saw.reference_inputs, "reference inputs"),
        (saw.unknown, "unknown data"),
    ];
    let read: Vec<&str> = parts.into_iter().filter_map(|(was_read, name)| was_read.then_some(name)).collect();
    let read = if read.is_empty() { "no data".to_owned() } else { read.join(", ") };
    if saw.random { format!("{read} (random)") } else { read }
}

/// Replaces what a terminal would obey or XML would refuse. Line breaks and tabs become spaces.
pub(crate) fn printable(text: &str) -> String {
    let replace = |letter: char| match letter {
        '\t' | '\n' | '\r' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        _ if letter.is_control() => '\u{fffd}',
        _ => letter,
    };
    text.chars().map(replace).collect()
}

/// Escapes text for an element or an attribute of HTML or SVG.
pub(crate) fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// At most `limit` characters of printable text, ending in `…` if it was longer.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.chars().count() <= limit {
        return printable(text);
    }
    printable(&text.chars().take(limit.saturating_sub(1)).chain(['…']).collect::<String>())
}

/// Aligned columns under a ruled header, each line ending in a newline. Columns of numbers align to the right.
pub fn text_table(header: &[&str], rows: &[Vec<String>]) -> String {
    let header: Vec<String> = header.iter().map(|name| printable(name)).collect();
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let count = rows.iter().map(Vec::len).fold(header.len(), usize::max);
    let is_number = |cell: &String| {
        cell.split(' ').next().is_none_or(|first| first.parse::<f64>().is_ok() || ["", "-", "*"].contains(&first))
    };
    let columns: Vec<(usize, bool)> = (0..count)
        .map(|column| {
            let cells = || rows.iter().filter_map(move |row| row.get(column));
            let width = cells().chain(header.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0);
            (width, cells().all(is_number))
        })
        .collect();
    let rule: Vec<String> = columns.iter().map(|&(width, _)| "-".repeat(width)).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, &(width, is_numeric)): (&String, &(usize, bool))| {
            let padding = " ".repeat(width - cell.chars().count());
            if is_numeric { padding + cell } else { cell.clone() + &padding }
        };
        row.iter().zip(&columns).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    [&header, &rule].into_iter().chain(&rows).map(line).collect()
}

/// Lines of at most [`WIDTH`] columns, where the words allow. The first starts with `lead`, and the others as far in.
pub(crate) fn wrapped(lead: &str, text: &str) -> String {
    let (indent, mut lines) = (lead.chars().count(), vec![lead.to_owned()]);
    for word in printable(text).split(' ') {
        let last = lines.len() - 1;
        let used = lines[last].chars().count();
        if used > indent && used + 1 + word.chars().count() > WIDTH {
            lines.push(" ".repeat(indent) + word);
        } else {
            lines[last] += &format!("{}{word}", if used > indent { " " } else { "" });
        }
    }
    lines.join("\n")
}
