//! A table for booktabs, in which users' text stays text.

use subspan_results::Row;

use super::Contents;
use crate::format::{format_row, printable};
use crate::math::{ACCENTS, Level, SYMBOLS, Typeset, runs};

pub(super) fn write(contents: &Contents<'_>, has_math: bool, warnings: &mut Vec<String>) -> String {
    let text = |text: &String| escape(text, has_math);
    let setting = |cell: &String| if cell.parse::<f64>().is_ok() { number(cell) } else { text(cell) };
    let line = |cells: Vec<String>| format!("{} \\\\\n", cells.join(" & "));
    let body = contents
        .lines
        .iter()
        .map(|own| line(contents.settings(own).iter().map(setting).chain(own.cells.iter().map(estimate)).collect()));
    let columns = "l".repeat(contents.keys.0.len()) + &"r".repeat(contents.columns.len());
    let table = format!(
        "\\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
        line(contents.header().iter().map(text).collect()),
        String::from_iter(body),
    );
    let unknown = contents.header().into_iter().flat_map(|name| Typeset::new(&name, has_math).unknown);
    warnings.extend(unknown.map(|name| format!("\\{name} is not known, and is shown as typed")));
    if let Some(sign) = table.chars().find(|&sign| sign > '\u{17f}') {
        warnings.push(format!("pdfLaTeX may not know “{sign}”; use LuaLaTeX or XeLaTeX, or another legend"));
    }
    // TeX reads ^^ as the start of any character, even in a comment.
    format!("% {}. It needs the package booktabs.\n{table}", contents.description().replace('^', " "))
}

/// Such as `-1.5e-7`, in text that can be made bold.
fn number(text: &str) -> String {
    let signed = |text: &str| text.replace('-', "$-$");
    match text.split_once('e') {
        Some((digits, power)) => format!("{}$\\times$10\\textsuperscript{{{}}}", signed(digits), signed(power)),
        None => signed(text),
    }
}

fn estimate(cell: &Option<(&Row, bool)>) -> String {
    let Some((row, is_best)) = cell else { return "--".to_owned() };
    let text = Vec::from_iter(format_row(row).split(" ± ").map(number)).join(" $\\pm$ ");
    if *is_best { format!("\\textbf{{{text}}}") } else { text }
}

fn escape(text: &str, has_math: bool) -> String {
    let run = |(text, level): (String, Level)| {
        let mut signs: Vec<String> = Vec::new();
        for sign in text.chars() {
            match (ACCENTS.iter().find(|(_, own)| *own == sign), signs.last_mut()) {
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
        _ => SYMBOLS.iter().find(|(_, own)| *own == sign).map_or(sign.to_string(), |(name, _)| format!("$\\{name}$")),
    }
}
