//! Numbers the levels of a column as its rows are read, and judges whether it is a category.

use std::collections::{BTreeMap, HashMap};

use subspan_formats::{
    Cell, Layout, Meaning, Position, Row, RowBuffer, Selection, TableReader, folded, is_summary_word,
};
use subspan_message::{Error, Notices, Result, counted, key, listed, quoted, text};

use crate::levels::level_of;

/// The most levels of a category that is found by itself, and of one that is named.
const MOST_FOUND: usize = 100;
const MOST_NAMED: usize = 10_000;

/// The rows that are read on once a column has proved to be no category, to find the others for the same message.
const PATIENCE: usize = 10_000;

/// The levels of one column, in the order that they were met.
#[derive(Default)]
pub(crate) struct Lexicon {
    pub levels: Vec<String>,
    counts: Vec<usize>,
    codes: HashMap<String, u32>,
    /// Whether the column is on trial: it holds text, but the user did not name it as a category.
    is_on_trial: bool,
    most_levels: usize,
    has_failed: bool,
}

impl Lexicon {
    pub fn of_category(is_named: bool) -> Self {
        Self { is_on_trial: !is_named, most_levels: if is_named { MOST_NAMED } else { MOST_FOUND }, ..Self::default() }
    }

    fn of_groups() -> Self {
        Self { most_levels: usize::MAX, ..Self::default() }
    }

    fn code(&mut self, cell: Cell<'_>) -> u32 {
        if self.has_failed {
            return 0;
        }
        let level = level_of(cell);
        let code = self.codes.get(level.as_ref()).copied().unwrap_or_else(|| {
            let is_other =
                cell.meaning != Meaning::Missing && self.is_on_trial && (cell.is_numeral() || cell.is_date());
            self.has_failed = is_other || self.levels.len() == self.most_levels;
            self.codes.insert(level.to_string(), self.levels.len() as u32);
            self.levels.push(level.into_owned());
            self.counts.push(0);
            self.levels.len() as u32 - 1
        });
        self.counts[code as usize] += 1;
        code
    }
}

/// Turns the copied cells of a row into codes. They are its categories, and then its group.
#[derive(Default)]
pub(crate) struct Coder {
    pub lexicons: Vec<Lexicon>,
    groups: Option<Lexicon>,
    buffer: RowBuffer,
    rows_since_failure: usize,
}

impl Coder {
    pub fn new(lexicons: Vec<Lexicon>, has_groups: bool) -> Self {
        Self { lexicons, groups: has_groups.then(Lexicon::of_groups), ..Self::default() }
    }

    /// The `count` numbers of the current row followed by its codes, and its group.
    pub fn row<'a>(&'a mut self, numbers: Row<'a>, count: usize, at: &Position) -> (Row<'a>, Option<u32>) {
        let group = self.groups.as_mut().map(|groups| groups.code(at.cell(self.lexicons.len())));
        if self.lexicons.is_empty() {
            return (numbers, group);
        }
        let codes = self
            .lexicons
            .iter_mut()
            .enumerate()
            .map(|(index, lexicon)| (count + index, f64::from(lexicon.code(at.cell(index)))));
        let width = count + codes.len();
        (self.buffer.fill(numbers, width, |slot| slot, codes), group)
    }

    /// Stops a pass that [`refuse`](Self::refuse) is sure to refuse. It is called once a row.
    pub fn check_hope(&mut self) -> Result<()> {
        self.rows_since_failure += usize::from(self.lexicons.iter().any(|lexicon| lexicon.has_failed));
        if self.rows_since_failure > PATIENCE { Err(Error::data("a column is no category")) } else { Ok(()) }
    }

    /// Counts the levels of these `columns` afresh, in the first rows of `table`. Returns whether those were all.
    pub fn look_again(&mut self, table: TableReader, columns: &[usize]) -> bool {
        self.lexicons.iter_mut().for_each(|lexicon| lexicon.counts.fill(0));
        let mut cursor = table.select(Selection { copied: columns.to_vec(), ..Selection::default() });
        for _ in 0..PATIENCE {
            match cursor.advance() {
                Ok(true) if cursor.at.row().is_ok() => {}
                more => return matches!(more, Ok(false)),
            }
            for (index, lexicon) in self.lexicons.iter_mut().enumerate() {
                lexicon.code(cursor.at.cell(index));
            }
        }
        false
    }

    /// Whether a level such as "Average" has more rows than the last `totals`, which are then no totals.
    pub fn explains(&self, totals: usize) -> bool {
        let levels = self.lexicons.iter().flat_map(|lexicon| lexicon.levels.iter().zip(&lexicon.counts));
        levels.into_iter().any(|(level, &count)| count > totals && is_summary_word(level))
    }

    /// Warns of levels that are most likely one, typed in two ways. Only the user knows: "Aa" and "AA" are two genotypes.
    pub fn warn_of_spellings(&self, layout: &Layout, columns: &[usize], notices: &mut Notices) {
        for (lexicon, &column) in self.lexicons.iter().zip(columns) {
            let mut spellings: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for (level, &count) in lexicon.levels.iter().zip(&lexicon.counts) {
                let spelling = format!("{} ({})", quoted(level), counted(count, "row"));
                // Numbers that are written differently are codes.
                let key = if level.parse::<f64>().is_ok() { level.clone() } else { folded(level) };
                spellings.entry(key).or_default().push(spelling);
            }
            let alike = Vec::from_iter(
                spellings.into_values().filter(|variants| variants.len() > 1).map(|variants| variants.join(" and ")),
            );
            if !alike.is_empty() {
                notices.warn(format!(
                    "{}: column {} has levels that differ only in letter case or spaces, and each gets its own feature: {}; \
                     if they are one level, spell them alike",
                    layout.file,
                    layout.label(column),
                    listed(alike)
                ));
            }
        }
    }

    /// Ends the checks on levels once the training file has been read, since later files may hold any level.
    pub fn close(&mut self) {
        self.groups = None;
        for lexicon in &mut self.lexicons {
            (lexicon.is_on_trial, lexicon.most_levels) = (false, usize::MAX);
        }
    }

    /// Refuses the training file's `columns` that are no categories, and its `unspelt` ones, in one message. Only a pass
    /// that `is_whole` shows whether a column has too few rows for its levels.
    pub fn refuse(
        &self,
        layout: &Layout,
        columns: &[usize],
        unspelt: &[usize],
        features: usize,
        is_whole: bool,
    ) -> Result<()> {
        let mut refused = unspelt.to_vec();
        for (lexicon, &column) in self.lexicons.iter().zip(columns) {
            let is_thin = is_whole && 2 * lexicon.levels.len() > lexicon.counts.iter().sum();
            if lexicon.is_on_trial && (lexicon.has_failed || is_thin) {
                refused.push(column);
            } else if lexicon.has_failed {
                let problem =
                    format!("{}: column {} has more than {MOST_NAMED} levels", layout.file, layout.label(column));
                return Err(Error::setting("categorical", problem)
                    .remedy(text!("leave it out with {}", layout.dropping(&[column]))));
            }
        }
        refused.sort_unstable();
        if refused.is_empty() {
            return Ok(());
        }
        let error = layout.not_numbers(&refused, refused.len() < features);
        let rule = text!(
            "; a column of words is a category only with no number or date, and at most {MOST_FOUND} levels and half as \
             many as rows, unless {} names it",
            key("categorical")
        );
        Err(if refused.len() > unspelt.len() {
            error.clone().remedy(text!("{}{}", error.advice().clone(), rule))
        } else {
            error
        })
    }
}
