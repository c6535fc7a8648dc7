//! A table's columns: their names and numbers, and which of them hold something other than numbers.

use std::collections::HashSet;
use std::ops::Range;

use subspan_message::{Error, Result, Text, listed, quoted, set, text};

use crate::cells::composed;

/// The most columns that a table may have.
pub(crate) const MAX_COLUMNS: usize = 5_000_000;

/// A name without its letter case and stray spaces; or a number without the zeros that only some formats write.
pub fn folded(name: &str) -> String {
    let name = composed(name).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match name.split_once('.') {
        Some((whole, decimals)) if is_digits(whole) && is_digits(decimals) => {
            name.trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        _ => name,
    }
}

/// Columns that the file nests under one name.
#[derive(Clone)]
pub(crate) struct Group {
    pub name: String,
    pub columns: Range<usize>,
    /// Whether the columns are the items of one list, and so share one column number.
    pub is_list: bool,
}

/// What is special about a LIBSVM file. Its first column is the label, and the others are known by their indices.
#[derive(Clone, Copy)]
pub struct Libsvm {
    /// The index of the file's first feature: 0 or 1.
    pub first_index: usize,
    /// Whether the lines have labels. Without them, the first column is all missing.
    pub has_labels: bool,
}

/// A table's columns, not counting row names.
#[derive(Clone, Default)]
pub struct Layout {
    /// The file, and the part if it has several, for messages.
    pub file: String,
    /// What a place in the file is called: "line" or "row".
    pub unit: &'static str,
    /// The number of columns.
    pub width: usize,
    /// The columns' names, if the file gives any.
    pub names: Option<Vec<String>>,
    /// The columns that only count the rows, as far as that was seen.
    pub counters: Vec<usize>,
    /// The place of the first data row, if it looks like a second row of the header.
    pub doubtful_first_row: Option<u64>,
    /// What is special about the file, if it is LIBSVM.
    pub libsvm: Option<Libsvm>,
    /// The columns that hold neither numbers nor words, though they can be spelt, such as a frame's durations.
    pub not_words: Vec<usize>,
    /// The columns of numbers that the file's writer had as categories.
    pub written_as_categories: Vec<usize>,
    /// Whether the table is a program's own array or frame.
    pub(crate) is_in_memory: bool,
    /// The columns that do not hold numbers, in order, each with a word on what it holds.
    pub(crate) text_columns: Vec<(usize, String)>,
    /// The text columns whose cells have no spelling, such as lists.
    pub(crate) unspelt: Vec<usize>,
    /// The lists and structs, in the order of their columns.
    pub(crate) groups: Vec<Group>,
}

/// What a message needs to point at a row of a table.
#[derive(Clone, Debug)]
pub struct RowPointer {
    file: String,
    unit: &'static str,
    is_in_memory: bool,
}

impl RowPointer {
    /// Such as "t.csv, line 5". A program's own array also gets its index from 0.
    pub fn at(&self, place: u64) -> Text {
        let RowPointer { file, unit, is_in_memory } = self;
        let index = if *is_in_memory { format!(" ({file}[{}])", place - 1) } else { String::new() };
        text!("{file}, {unit} {place}{}", subspan_message::by_front("", index))
    }
}

impl Layout {
    /// For messages about its rows that come after it has been read.
    pub fn row_pointer(&self) -> RowPointer {
        RowPointer { file: self.file.clone(), unit: self.unit, is_in_memory: self.is_in_memory }
    }

    /// Plain columns of numbers.
    pub(crate) fn new(file: &str, unit: &'static str, width: usize, names: Option<Vec<String>>) -> Self {
        Self { file: file.to_owned(), unit, width, names, ..Self::default() }
    }

    /// Whether its columns have names, other than the 0, 1, 2, … that pandas gives by default.
    pub fn has_own_names(&self) -> bool {
        self.names.iter().flatten().enumerate().any(|(column, name)| *name != column.to_string())
    }

    /// The column's name in quotes, or its number.
    pub fn label(&self, column: usize) -> String {
        match (&self.names, self.libsvm) {
            (Some(names), _) => quoted(&names[column]),
            (None, Some(_)) if column == 0 => "of labels".into(),
            (None, _) => self.number_of(column).to_string(),
        }
    }

    /// Their labels, as a list that stays short.
    pub fn labels(&self, columns: impl IntoIterator<Item = usize>) -> String {
        listed(columns.into_iter().map(|column| self.label(column)))
    }

    /// A clause that tells the user what they can choose from.
    pub fn choices(&self) -> String {
        match self.names {
            Some(_) => format!("its columns are {}", self.labels(0..self.width)),
            None => {
                let (first, last) =
                    (self.libsvm.map_or(1, |libsvm| libsvm.first_index), self.number_of(self.width - 1));
                format!("its columns have no names, so give a number from {first} to {last}")
            }
        }
    }

    fn lists(&self) -> impl Iterator<Item = &Range<usize>> {
        self.groups.iter().filter(|group| group.is_list).map(|group| &group.columns)
    }

    /// The number, from 1, by which the user knows the column.
    pub fn number_of(&self, column: usize) -> usize {
        if let Some(libsvm) = self.libsvm {
            return (column + libsvm.first_index).saturating_sub(1);
        }
        let later_items = |list: &Range<usize>| column.min(list.end - 1).saturating_sub(list.start);
        column + 1 - self.lists().map(later_items).sum::<usize>()
    }

    /// The column with this number, or all the items of the list that has it.
    pub(crate) fn numbered(&self, number: usize) -> Option<Range<usize>> {
        let mut column = match self.libsvm {
            Some(libsvm) => number.checked_sub(libsvm.first_index)?.checked_add(1)?,
            None => number.checked_sub(1)?,
        };
        for list in self.lists() {
            if column == list.start {
                return Some(list.clone());
            } else if column > list.start {
                column = column.checked_add(list.len() - 1)?;
            }
        }
        (column < self.width).then(|| column..column + 1)
    }

    /// A word on what the column holds, unless that is numbers.
    pub fn holds_text(&self, column: usize) -> Option<&str> {
        let found = self.text_columns.binary_search_by_key(&column, |(column, _)| *column).ok()?;
        Some(&self.text_columns[found].1)
    }

    /// Whether the column's cells can be copied as they are written.
    pub fn is_spelt(&self, column: usize) -> bool {
        !self.unspelt.contains(&column)
    }

    /// Refuses the text columns among `columns`, all in one message.
    pub fn require_numbers(&self, columns: &[usize]) -> Result<()> {
        let text: Vec<usize> = columns.iter().copied().filter(|&column| self.holds_text(column).is_some()).collect();
        if text.is_empty() { Ok(()) } else { Err(self.not_numbers(&text, false)) }
    }

    /// The error for these text columns, which are in order.
    pub fn not_numbers(&self, text: &[usize], can_drop: bool) -> Error {
        let describe = |&column: &usize| format!("{} ({})", self.label(column), self.holds_text(column).unwrap_or(""));
        let described = listed(text.iter().map(describe));
        let (subject, them) = match text.len() {
            1 => (format!("column {described} does"), "it"),
            _ => (format!("columns {described} do"), "them"),
        };
        let remedy = match can_drop {
            true => text!("leave {them} out with {}", self.dropping(text)),
            false => text!("write {them} as numbers"),
        };
        Error::in_file(&self.file, format!(": {subject} not hold numbers")).remedy(remedy)
    }

    /// The setting that leaves out `columns`, which are in order.
    pub fn dropping(&self, columns: &[usize]) -> Text {
        const MOST_NAMES: usize = 20;
        let mut words: Vec<String> = Vec::new();
        if columns.len() <= MOST_NAMES {
            words.extend(columns.iter().map(|&column| self.drop_word(column)));
        } else {
            let numbers: Vec<usize> = columns.iter().map(|&column| self.number_of(column)).collect();
            let names: HashSet<String> = self.names.iter().flatten().map(|name| folded(name)).collect();
            words.extend(numbers.chunk_by(|a, b| b - a <= 1).map(|run| match *run {
                [only] if !names.contains(&only.to_string()) => only.to_string(),
                _ => format!("{}..{}", run[0], run[run.len() - 1]),
            }));
        }
        words.dedup();
        set("drop", words.join(",")).into()
    }

    /// The column's name, or its number where the name is repeated or would not survive in a list.
    fn drop_word(&self, column: usize) -> String {
        let (names, number) = (self.names.as_deref().unwrap_or_default(), self.number_of(column));
        let count = |word: &str| names.iter().filter(|name| *name == word).count();
        let group = |name: &str| self.groups.iter().any(|group| group.name == name && group.columns.contains(&column));
        let is_plain =
            |name: &&String| (1..=80).contains(&name.len()) && !name.contains(|c: char| c == ',' || c.is_control());
        match names.get(column).filter(is_plain) {
            Some(name) if count(name) == 1 || group(name) => name.clone(),
            // A range is always one of numbers, while a lone number may be another column's name.
            _ if names.iter().any(|name| folded(name) == number.to_string()) => format!("{number}..{number}"),
            _ => number.to_string(),
        }
    }
}
