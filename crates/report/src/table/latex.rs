//! A table for booktabs, in which users' text stays text.

use super::{Cell, Contents};
use crate::format::{format_row, printable};
use crate::math::{ACCENTS, Level, SYMBOLS, Typeset, runs};

/// About as many characters as one column of a two-column page holds at 10 points.
const COLUMN_CHARS: usize = 45;

/// Scales its argument down if it is wider than the line. Without the package graphicx it does nothing.
const SHRINK: &str =
    "\\providecommand{\\resizebox}[3]{#3}%\n\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}";

pub(super) fn write(contents: &Contents<'_>, has_math: bool, warnings: &mut Vec<String>) -> String {
    let text = |text: &String| escape(text, has_math);
    let setting = |cell: &String| if cell.parse::<f64>().is_ok() { number(cell) } else { text(cell) };
    let line = |cells: Vec<String>| format!("{} \\\\\n", cells.join(" & "));
    let body = contents.lines.iter().enumerate().map(|(index, entry)| {
        let rule = if index > 0 && entry.subject.is_some() && contents.opens(entry) { "\\midrule\n" } else { "" };
        rule.to_owned()
            + &line(contents.lead(entry).iter().map(setting).chain(entry.cells.iter().map(estimate)).collect())
    });
    let numbers = contents.lines[0].cells.len();
    let columns = "l".repeat(contents.header().len() - numbers) + &"r".repeat(numbers);
    let table = format!(
        "\\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
        line(contents.header().iter().map(text).collect()),
        String::from_iter(body),
    );
    let names = contents.subjects.iter().map(|&subject| contents.name(subject));
    let unknown = names.flat_map(|name| Typeset::new(&name, has_math).unknown);
    warnings.extend(unknown.map(|name| format!("\\{name} is not known, and is shown as typed")));
    if let Some(sign) = table.chars().find(|&sign| sign > '\u{17f}') {
        warnings.push(format!("pdfLaTeX may not know “{sign}”; use LuaLaTeX or XeLaTeX, or another legend"));
    }
    // TeX reads ^^ as the start of any character, even in a comment.
    let comment = format!("% {}. It needs the package booktabs", contents.description().replace('^', " "));
    if width(contents) <= COLUMN_CHARS {
        return format!("{comment}.\n{table}");
    }
    format!("{comment}, and graphicx to shrink to its column.\n{SHRINK}{{%\n{}%\n}}\n", table.trim_end())
}

/// The table's width in characters, with three for the space around each column.
fn width(contents: &Contents<'_>) -> usize {
    let mut widths = Vec::from_iter(contents.header().iter().map(|name| name.chars().count()));
    for line in &contents.lines {
        let numbers = line.cells.iter().map(|cell| cell.map(|(row, _)| format_row(row)).unwrap_or_default());
        for (width, text) in widths.iter_mut().zip(contents.lead(line).into_iter().chain(numbers)) {
            *width = text.chars().count().max(*width);
        }
    }
    widths.iter().map(|width| width + 3).sum()
}

/// A number such as `-1.5e-7`, as text that can be made bold.
fn number(text: &str) -> String {
    let signed = |text: &str| text.replace('-', "$-$");
    match text.split_once('e') {
        Some((digits, power)) => format!("{}$\\times$10\\textsuperscript{{{}}}", signed(digits), signed(power)),
        None => signed(text),
    }
}

fn estimate(cell: &Cell<'_>) -> String {
    let Some((row, is_best)) = cell else { return "--".to_owned() };
    let text = Vec::from_iter(format_row(row).split(" ± ").map(number)).join(" $\\pm$ ");
    if *is_best { format!("\\textbf{{{text}}}") } else { text }
}

fn escape(text: &str, has_math: bool) -> String {
    let run = |(text, level): (String, Level)| {
        let mut signs: Vec<String> = Vec::new();
        for sign in text.chars() {
            match (ACCENTS.iter().find(|(_, known)| *known == sign), signs.last_mut()) {
                (Some((accent, _)), Some(last)) => *last = format!("$\\{accent}{{\\mbox{{{last}}}}}$"),
                _ => signs.push(escape_sign(sign)),
            }
        }
        let text = signs.concat().replace("--", "-{}-").replace("--", "-{}-");
        match level {
            Level::Base => text,
            Level::Sub => format!("\\textsubscript{{{text}}}"),
            Level::Super => format!("\\textsuperscript{{{text}}}"),
        }
    };
    runs(&Typeset::new(&printable(text), has_math).letters).map(run).collect()
}

fn escape_sign(sign: char) -> String {
    match sign {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{sign}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '|' => "\\textbar{}".to_owned(),
        '"' => "\\texttt{\"}".to_owned(),
        '`' => "\\textasciigrave{}".to_owned(),
        // At the start of a line these would be arguments of the line break before it.
        '[' | '*' => format!("{{{sign}}}"),
        '\u{a0}' => "~".to_owned(),
        '†' => "\\dag{}".to_owned(),
        '−' => "$-$".to_owned(),
        '–' => "\\textendash{}".to_owned(),
        '—' => "\\textemdash{}".to_owned(),
        '’' => "'".to_owned(),
        _ => {
            SYMBOLS.iter().find(|(_, known)| *known == sign).map_or(sign.to_string(), |(name, _)| format!("$\\{name}$"))
        }
    }
}
