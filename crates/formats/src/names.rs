//! Finds columns, sheets and arrays by name.

use std::collections::HashMap;
use std::ops::Range;

use subspan_message::{Error, ErrorKind, Notices, Result, key, listed, nearest, quoted, set, text};

use crate::layout::{Layout, folded};

/// Looks names up in constant time, for tables of many thousands of columns.
pub struct NameIndex<'a> {
    exact: HashMap<&'a str, Vec<usize>>,
    folded: HashMap<String, Vec<usize>>,
}

impl<'a> NameIndex<'a> {
    /// Indexes `names`.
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
    let near = nearest(name.trim(), names.iter().map(String::as_str));
    near.map(|near| format!(" (did you mean {}?)", quoted(near))).unwrap_or_default()
}

/// The index of the sheet or array `part`, which `noun` says.
pub(crate) fn find_part(file: &str, noun: &str, part: &str, parts: &[String]) -> Result<usize> {
    NameIndex::new(parts).find(part).first().copied().ok_or_else(|| {
        let (hint, all) = (suggestion(part, parts), listed(parts.iter().map(|part| quoted(part))));
        Error::in_file(file, format!(" has no {noun} {}{hint}; it has {all}", quoted(part)))
    })
}

/// Resolves the user's words for a table's columns.
pub struct ColumnFinder<'a> {
    layout: &'a Layout,
    index: NameIndex<'a>,
}

impl<'a> ColumnFinder<'a> {
    /// Indexes the names in `layout`.
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, index: NameIndex::new(layout.names.as_deref().unwrap_or_default()) }
    }

    /// The columns that have this name.
    pub fn named(&self, name: &str) -> &[usize] {
        self.index.find(name)
    }

    /// The one column that `word`, from the setting `setting`, names or else numbers.
    pub fn find(&self, word: &str, setting: &'static str, notices: &mut Notices) -> Result<usize> {
        match self.find_all(word, setting, notices)?[..] {
            [column] => Ok(column),
            ref several => {
                let (file, word, labels) = (&self.layout.file, quoted(word), self.layout.labels(several.to_vec()));
                let problem = format!("{file}: {word} stands for the columns {labels}");
                Err(Error::setting(setting, problem).remedy(text!("give {} one of them", key(setting))))
            }
        }
    }

    /// The columns that `word` stands for: a column's name, that of a list or a struct, a number, a range or a position.
    fn find_all(&self, word: &str, setting: &'static str, notices: &mut Notices) -> Result<Vec<usize>> {
        let Layout { file, names, groups, .. } = self.layout;
        if let Some(position) = word.strip_prefix('@').and_then(|digits| digits.parse().ok())
            && self.named(word).is_empty()
        {
            return self.at_position(position, setting, notices);
        }
        let number = word.trim().parse::<usize>().ok();
        let numbered = number.and_then(|number| self.layout.numbered(number));
        // Among the columns y, 0.5 and 1.0, the number 1 is y.
        if let (Some(names), Some(counted), &[namesake]) = (names, &numbered, self.named(word))
            && names[namesake] != word.trim()
            && names[counted.start].parse::<f64>().is_err()
        {
            let (taken, other) = (self.layout.label(counted.start), self.layout.label(namesake));
            notices.note(text!("{file}: {} is the column of that number, {taken}, not {other}", set(setting, word)));
            return Ok(counted.clone().collect());
        }
        let group = groups.iter().find(|group| folded(&group.name) == folded(word)).map(|group| group.columns.clone());
        match (self.named(word), group) {
            (&[column], _) => {
                let actual = self.layout.number_of(column);
                if numbered.is_some() && number != Some(actual) {
                    let (given, label) = (set(setting, word), self.layout.label(column));
                    notices
                        .note(text!("{file}: {} is the column of that name, {label}, which is number {actual}", given));
                }
                Ok(vec![column])
            }
            (_, Some(columns)) => Ok(columns.collect()),
            ([], None) => numbered.or_else(|| self.ranged(word)).map(Vec::from_iter).ok_or_else(|| {
                let hint = suggestion(word, names.as_deref().unwrap_or_default());
                let problem = text!("{file} has no column {} for {}{hint}", quoted(word), key(setting));
                Error::setting(setting, problem).remedy(self.layout.choices())
            }),
            (several, None) => {
                let last = self.layout.number_of(several[several.len() - 1]);
                let error = self.repeated(word, several).of_kind(ErrorKind::Setting).blaming(setting);
                Err(error.remedy(text!("give {} its number, such as {last}", key(setting))))
            }
        }
    }

    /// The column at a position from 0, as Python gives it; or else, beyond the last one, the column of that name.
    fn at_position(&self, position: usize, setting: &'static str, notices: &mut Notices) -> Result<Vec<usize>> {
        let (Layout { file, libsvm, .. }, name) = (self.layout, position.to_string());
        let (first, namesakes) = (libsvm.map_or(1, |libsvm| libsvm.first_index), self.named(&name));
        match self.layout.numbered(position.saturating_add(first)) {
            Some(columns) => {
                if namesakes.iter().any(|column| !columns.contains(column)) {
                    notices.warn(text!(
                        "{file}: {} takes {position} for a position, which is column {}; for the column of that name, give {}",
                        key(setting),
                        self.layout.label(columns.start),
                        quoted(&name)
                    ));
                }
                Ok(columns.collect())
            }
            None if !namesakes.is_empty() => self.find_all(&name, setting, notices),
            None => {
                let last = self.layout.number_of(self.layout.width - 1).saturating_sub(first);
                let problem = text!("{file} has no column at position {position} for {}", key(setting));
                Err(Error::setting(setting, problem).remedy(format!("give a position from 0 to {last}, or a name")))
            }
        }
    }

    /// The columns that some `entries` stand for, in their order. An entry may hold several, with commas between.
    pub fn find_listed(&self, entries: &[String], setting: &'static str, notices: &mut Notices) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for entry in entries {
            let words = if self.named(entry).is_empty() { entry.split(',').collect() } else { vec![entry.as_str()] };
            for word in words.into_iter().filter(|word| !word.trim().is_empty()) {
                columns.extend(self.find_all(word, setting, notices)?);
            }
        }
        Ok(columns)
    }

    /// The columns from one number to another, both included: `3..7`, `3..` or `..7`.
    fn ranged(&self, word: &str) -> Option<Range<usize>> {
        let (first, last) = word.trim().split_once("..").filter(|ends| *ends != ("", ""))?;
        let numbered = |number: &str| self.layout.numbered(number.parse().ok()?);
        let start = if first.is_empty() { 0 } else { numbered(first)?.start };
        let end = if last.is_empty() { self.layout.width } else { numbered(last)?.end };
        (start < end).then_some(start..end)
    }

    /// The complaint that `columns` share a name.
    pub fn repeated(&self, name: &str, columns: &[usize]) -> Error {
        let numbers = listed(columns.iter().map(|&column| self.layout.number_of(column).to_string()));
        Error::in_file(&self.layout.file, format!(": the name {} is repeated, in columns {numbers}", quoted(name)))
    }
}
