//! Finds columns, sheets and arrays by name.

use std::collections::HashMap;

use crate::error::{listed, quoted};
use crate::table::Layout;
use crate::{Error, Result};

/// A name without its letter case and stray spaces; or a number without the zeros that only some formats write.
pub(crate) fn folded(name: &str) -> String {
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match name.split_once('.') {
        Some((whole, decimals)) if is_digits(whole) && is_digits(decimals) => {
            name.trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        _ => name,
    }
}

/// Looks names up in constant time, for tables of many thousands of columns.
pub(crate) struct NameIndex<'a> {
    exact: HashMap<&'a str, Vec<usize>>,
    folded: HashMap<String, Vec<usize>>,
}

impl<'a> NameIndex<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut index = Self { exact: HashMap::new(), folded: HashMap::new() };
        for (position, name) in names.iter().enumerate() {
            index.exact.entry(name).or_default().push(position);
            index.folded.entry(folded(name)).or_default().push(position);
        }
        index
    }

    /// The exact matches, or else those that differ only in case and spaces.
    pub fn find(&self, name: &str) -> &[usize] {
        self.exact.get(name).or_else(|| self.folded.get(&folded(name))).map_or(&[], Vec::as_slice)
    }
}

/// " (did you mean …?)", if one of `names` is near `name`.
fn suggestion(name: &str, names: &[String]) -> String {
    let short = |name: &str| folded(name).chars().take(100).collect::<String>();
    let wanted = short(name);
    let scored = names.iter().rev().map(|name| (strsim::jaro_winkler(&wanted, &short(name)), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.75 => format!(" (did you mean {}?)", quoted(nearest)),
        _ => String::new(),
    }
}

/// The index of the sheet or array `part`, which `noun` says.
pub(crate) fn find_part(file: &str, noun: &str, part: &str, parts: &[String]) -> Result<usize> {
    NameIndex::new(parts).find(part).first().copied().ok_or_else(|| {
        let (hint, all) = (suggestion(part, parts), listed(parts.iter().map(|part| quoted(part))));
        Error::Input(format!("{file} has no {noun} {}{hint}; it has {all}", quoted(part)))
    })
}

/// Resolves the user's words for a table's columns.
pub(crate) struct ColumnFinder<'a> {
    layout: &'a Layout,
    index: NameIndex<'a>,
}

impl<'a> ColumnFinder<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, index: NameIndex::new(layout.names.as_deref().unwrap_or_default()) }
    }

    pub fn named(&self, name: &str) -> &[usize] {
        self.index.find(name)
    }

    /// The column that `word`, from the option `key`, names or else numbers.
    pub fn find(&self, word: &str, key: &'static str, notices: &mut Vec<String>) -> Result<usize> {
        let Layout { file, width, names, .. } = self.layout;
        let numbered = word.trim().parse::<usize>().ok().filter(|number| (1..=*width).contains(number)).map(|n| n - 1);
        // The number 1 does not name a column called 1.0.
        let is_spelt_so = |&column: &usize| names.as_ref().is_some_and(|names| names[column] == word.trim());
        let named = Some(self.named(word)).filter(|named| numbered.is_none() || named.iter().all(is_spelt_so));
        match (named.unwrap_or_default(), numbered) {
            (&[column], _) => {
                if numbered.is_some_and(|numbered| numbered != column) {
                    notices.push(format!(
                        "{file}: --{key} {word} is the column of that name, which is number {}",
                        column + 1
                    ));
                }
                Ok(column)
            }
            ([], Some(column)) => Ok(column),
            ([], None) => {
                let hint = suggestion(word, names.as_deref().unwrap_or_default());
                let message = format!("{file} has no column {} for --{key}{hint}; ", quoted(word));
                Err(Error::in_option(key, message + &self.layout.choices()))
            }
            (several, _) => {
                Err(Error::in_option(key, format!("{}; give --{key} a number", self.repeated(word, several))))
            }
        }
    }

    pub fn repeated(&self, name: &str, columns: &[usize]) -> String {
        let numbers = listed(columns.iter().map(|column| (column + 1).to_string()));
        format!("{}: the name {} is repeated, in columns {numbers}", self.layout.file, quoted(name))
    }
}
