//! The columns that a model was trained on, and how a later file is matched to them.

use subspan_formats::{ColumnFinder, Layout, Libsvm, TableReader};
use subspan_message::{Code, Error, Notices, Result, Text, by_front, counted, key, listed, quoted, text};

/// What a message calls the table that a model was trained on.
pub(crate) fn training() -> Text {
    by_front("the training file", "the training data")
}

/// One of a table's features that is a category.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Category {
    /// The category's place among the columns that are features.
    pub column: usize,
    /// The levels, sorted, by value if all are numbers. The level of a missing value is empty, and comes last.
    pub levels: Vec<String>,
    /// Whether so many training rows have a level to themselves that a usual row may well bring a new one.
    pub expects_new_levels: bool,
}

/// A level as people read it.
pub(crate) fn shown(level: &str) -> &str {
    if level.is_empty() { "(missing)" } else { level }
}

/// The columns that are features, and the targets, as the training file laid them out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Columns {
    pub(crate) feature_names: Option<Vec<String>>,
    /// The targets' names. Empty if the targets have none.
    pub(crate) target_names: Vec<String>,
    /// The number of columns in the training file, not counting row names.
    pub(crate) source_width: usize,
    pub(crate) feature_positions: Vec<usize>,
    /// The targets' columns in the training file. Empty if the labels had their own file.
    pub(crate) target_positions: Vec<usize>,
    /// If the training file was LIBSVM, the index of its first feature. Its first column is then its label.
    pub(crate) first_index: Option<usize>,
    /// The categories, in the order of their columns.
    pub(crate) categories: Vec<Category>,
}

/// Where a later file holds the columns.
pub(crate) struct Located {
    pub features: Vec<usize>,
    /// The targets' columns. Empty unless the file has all of them.
    pub targets: Vec<usize>,
    /// Columns that play no part, if the match was by name.
    pub extra: Vec<usize>,
}

impl Columns {
    /// The number of columns that are features.
    pub fn width(&self) -> usize {
        self.feature_positions.len()
    }

    /// The number of features, d, once each category has one for each level.
    pub fn encoded_width(&self) -> usize {
        self.width() + self.categories.iter().map(|category| category.levels.len()).sum::<usize>()
            - self.categories.len()
    }

    /// These columns, with only some of the targets.
    pub(crate) fn of_targets(&self, targets: &[usize]) -> Columns {
        Columns {
            feature_names: self.feature_names.clone(),
            target_names: targets.iter().filter_map(|&target| self.target_names.get(target).cloned()).collect(),
            target_positions: targets.iter().filter_map(|&target| self.target_positions.get(target).copied()).collect(),
            feature_positions: self.feature_positions.clone(),
            categories: self.categories.clone(),
            ..*self
        }
    }

    /// Whether any column is a category.
    pub fn has_categories(&self) -> bool {
        !self.categories.is_empty()
    }

    fn category_of(&self, column: usize) -> Option<usize> {
        self.categories.binary_search_by_key(&column, |category| category.column).ok()
    }

    /// The column of each of the d features, and its category and level if it has those.
    pub(crate) fn features(&self) -> impl Iterator<Item = (usize, Option<(usize, &str)>)> {
        (0..self.width()).flat_map(move |column| {
            let category = self.category_of(column);
            let levels = category
                .into_iter()
                .flat_map(|index| self.categories[index].levels.iter().map(move |level| Some((index, level.as_str()))));
            levels.chain(category.is_none().then_some(None)).map(move |level| (column, level))
        })
    }

    /// The training table's number of columns, and the one that each of the d features comes from.
    pub fn sources(&self) -> (usize, Vec<usize>) {
        (self.source_width, self.features().map(|(column, _)| self.feature_positions[column]).collect())
    }

    /// The names of the d features, such as `site=north`. An unnamed column goes by its number.
    pub fn encoded_names(&self) -> Vec<String> {
        self.features().map(|(column, level)| self.name_of(column, level)).collect()
    }

    fn name_of(&self, column: usize, level: Option<(usize, &str)>) -> String {
        let position = self.feature_positions[column];
        let number = || self.first_index.map_or(position + 1, |first| position - 1 + first).to_string();
        let name = self.feature_names().map_or_else(number, |names| names[column].clone());
        level.map_or_else(|| name.clone(), |(_, level)| format!("{name}={}", shown(level)))
    }

    /// Splits a file's feature `columns`, given in the order of the training features, into those of numbers and those
    /// of categories.
    pub(crate) fn numbers_and_categories(&self, columns: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let numbers =
            (0..columns.len()).filter(|&column| self.category_of(column).is_none()).map(|column| columns[column]);
        (numbers.collect(), self.categories.iter().map(|category| columns[category.column]).collect())
    }

    /// The names of the columns that are features, if the training file had any.
    pub fn feature_names(&self) -> Option<&[String]> {
        self.feature_names.as_deref()
    }

    /// A target's name, if it had one.
    pub fn target_name(&self, target: usize) -> Option<&str> {
        self.target_names.get(target).map(String::as_str)
    }

    /// A target's name, or else one made from its number, such as `y2`.
    pub fn target_called(&self, target: usize) -> String {
        self.target_name(target).map_or_else(|| format!("y{}", target + 1), str::to_owned)
    }

    pub(crate) fn column_label(&self, column: usize) -> String {
        if self.feature_names.is_some() { quoted(&self.name_of(column, None)) } else { self.name_of(column, None) }
    }

    /// What a message calls one of the d features.
    pub fn feature_label(&self, feature: usize) -> String {
        let mut column = feature;
        for (index, Category { column: source, levels, .. }) in self.categories.iter().enumerate() {
            match column.checked_sub(*source) {
                Some(level) if level < levels.len() => {
                    return quoted(&self.name_of(*source, Some((index, &levels[level]))));
                }
                Some(_) => column -= levels.len() - 1,
                None => break,
            }
        }
        self.column_label(column)
    }

    pub(crate) fn target_label(&self, target: usize) -> String {
        let number =
            || self.target_positions.get(target).map_or_else(|| self.target_called(target), |at| (at + 1).to_string());
        self.target_name(target).map_or_else(number, quoted)
    }

    /// The columns of the training file that hold labels.
    fn label_positions(&self) -> &[usize] {
        if self.first_index.is_some() { &[0] } else { &self.target_positions }
    }

    /// Where a column of the training file stands once the columns of labels are taken out.
    fn without_labels(&self, position: usize) -> usize {
        position - self.label_positions().iter().filter(|&&label| label < position).count()
    }

    /// Finds the columns in `table`: by name if both sides have names, else by position.
    pub(crate) fn locate(&self, table: &mut TableReader, notices: &mut Notices) -> Result<Located> {
        if let Some(libsvm) = table.layout.libsvm {
            return Ok(self.locate_by_index(table, libsvm, notices));
        }
        let layout = &table.layout;
        if self.first_index.is_some() && layout.width != self.source_width - 1 && layout.width != self.width() {
            let (has, features) = (counted(layout.width, "column"), counted(self.source_width - 1, "feature"));
            return Err(Error::in_file(
                &layout.file,
                format!(" has {has}, but the LIBSVM training file had {features}"),
            )
            .remedy("give it the features alone, or save it as LIBSVM too"));
        }
        let located = match (self.feature_names(), &layout.names) {
            (Some(names), Some(_)) => match self.locate_by_name(names, layout) {
                Err(_) if self.may_go_by_position(layout) => self.locate_by_position(layout, notices)?,
                located => located?,
            },
            _ => self.locate_by_position(layout, notices)?,
        };
        let (numbers, mut categories) = self.numbers_and_categories(&located.features);
        categories.retain(|&column| !layout.is_spelt(column));
        layout.require_numbers(&[numbers, categories].concat())?;
        Ok(located)
    }

    /// As [`Layout::has_own_names`].
    fn has_own_names(&self) -> bool {
        self.feature_names.iter().flatten().zip(&self.feature_positions).any(|(name, at)| *name != at.to_string())
    }

    /// Where the names do not match, pandas' default ones count as none.
    fn may_go_by_position(&self, layout: &Layout) -> bool {
        let finder = ColumnFinder::new(layout);
        let shares_none = || self.feature_names.iter().flatten().all(|name| finder.named(name).is_empty());
        !layout.has_own_names() || (!self.has_own_names() && shares_none())
    }

    /// A LIBSVM file's features are taken to be the training file's, without its target, in order.
    fn locate_by_index(&self, table: &mut TableReader, libsvm: Libsvm, notices: &mut Notices) -> Located {
        let first = self.first_index.unwrap_or(libsvm.first_index);
        let last = first + self.source_width - self.label_positions().len() - 1;
        let (left_out, file) = (table.cover(first..last + 1), &table.layout.file);
        if self.first_index.is_none() {
            let taken =
                text!("{file}: its indices {first} to {last} are taken to be {}'s features, in order", training());
            notices.note_as(Code::MatchedByPosition, taken);
        }
        if left_out > 0 {
            let values = counted(left_out, "value");
            let ignored = text!("{file}: ignored {values} outside {}'s indices, {first} to {last}", training());
            match libsvm.first_index < first {
                true => notices
                    .warn(text!("{}; if only this file counts from 0, every feature is in the wrong place", ignored)),
                false => notices.note(ignored),
            }
        }
        let features = self.feature_positions.iter().map(|&position| self.without_labels(position) + 1).collect();
        let targets = Vec::from_iter((libsvm.has_labels && self.target_positions.len() == 1).then_some(0));
        Located { features, targets, extra: Vec::new() }
    }

    fn locate_by_name(&self, names: &[String], layout: &Layout) -> Result<Located> {
        let finder = ColumnFinder::new(layout);
        let mut taken = vec![false; layout.width];
        let targets = self.target_names.iter().take(self.target_positions.len());
        let wanted: Vec<&str> = names.iter().chain(targets).map(String::as_str).collect();
        let mut found = vec![None; wanted.len()];
        // A repeated name is resolved by its place, if the file is laid out as the training file was.
        let is_in_order = |located: &Located| {
            located
                .features
                .iter()
                .chain(&located.targets)
                .zip(&wanted)
                .all(|(column, name)| finder.named(name).contains(column))
        };
        let in_order = self.by_position(layout.width).map(|(located, _)| located).filter(is_in_order);
        // Exact matches go first, so that "a" cannot take the column of "A".
        for exact in [true, false] {
            for (name, found) in wanted.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
                match *finder.named(name) {
                    [] => {}
                    [column] => {
                        let is_exact = layout.names.as_ref().is_some_and(|names| names[column] == *name);
                        if is_exact == exact && !std::mem::replace(&mut taken[column], true) {
                            *found = Some(column);
                        }
                    }
                    ref several => {
                        let mut located =
                            in_order.ok_or_else(|| finder.repeated(name, several).remedy("rename all but one"))?;
                        let is_used = |column: &usize| {
                            located.features.binary_search(column).is_ok() || located.targets.contains(column)
                        };
                        located.extra = (0..layout.width).filter(|column| !is_used(column)).collect();
                        return Ok(located);
                    }
                }
            }
        }
        let absent: Vec<_> = names.iter().zip(&found).filter(|(_, found)| found.is_none()).collect();
        if !absent.is_empty() {
            let (count, names) = (counted(absent.len(), "column"), listed(absent.iter().map(|(name, _)| quoted(name))));
            let problem = format!(" lacks {count} of the training data: {names}");
            return Err(Error::in_file(&layout.file, problem).remedy(layout.choices()));
        }
        Ok(Located {
            features: found[..names.len()].iter().flatten().copied().collect(),
            targets: found[names.len()..].iter().copied().collect::<Option<_>>().unwrap_or_default(),
            extra: (0..layout.width).filter(|&column| !taken[column]).collect(),
        })
    }

    /// The columns of a file of this `width`, and how it was read if it is narrower than the training file.
    fn by_position(&self, width: usize) -> Option<(Located, Option<Text>)> {
        let positions = self.feature_positions.iter().copied();
        let (features, targets, reading) = match self.label_positions() {
            targets if width == self.source_width => (positions.collect(), targets.to_vec(), None),
            _ if width == self.width() => ((0..width).collect(), Vec::new(), Some("the features alone".into())),
            targets if width + targets.len() == self.source_width => {
                let shifted = positions.map(|position| self.without_labels(position));
                (shifted.collect(), Vec::new(), Some(text!("{}'s without the target", training())))
            }
            _ => return None,
        };
        Some((Located { features, targets, extra: Vec::new() }, reading))
    }

    fn locate_by_position(&self, layout: &Layout, notices: &mut Notices) -> Result<Located> {
        let Layout { file, width, .. } = layout;
        let (located, reading) = self.by_position(*width).ok_or_else(|| {
            let (has, features) = (counted(*width, "column"), counted(self.width(), "feature"));
            let problem = text!(" has {has}, but {} had {}, with {features}", training(), self.source_width);
            let named = by_front("both files name them", "both are frames with names");
            let mut remedy = text!("columns are matched by position unless {}, so give it the same columns", named);
            if layout.unit == "line" {
                remedy.push(text!(", or check {} and {}", key("header"), key("row_names")));
            }
            Error::in_file(file, problem).remedy(remedy)
        })?;
        let because = match (self.has_own_names(), layout.has_own_names()) {
            (true, false) => text!("it has no column names, though {} has, so ", training()),
            (false, true) => text!("it has column names, but {} has none, so ", training()),
            _ => Text::default(),
        };
        if !because.is_empty() || reading.is_some() {
            let reading = reading.unwrap_or_else(|| text!("{}'s", training()));
            let taken = text!("{file}: {}its columns are taken to be {}, in the same order", because, reading);
            notices.note_as(Code::MatchedByPosition, taken);
        }
        Ok(located)
    }
}
