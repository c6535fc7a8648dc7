//! The one pass over a file, which checks its rows and sends them to training and testing.

use subspan_formats::{Cursor, Missing, Position, Relation};
use subspan_message::{Error, Notices, Result, counted, key, set, text};

use crate::cell_errors::{is_missing, missing_feature, unfillable, weight_at};
use crate::lexicon::Coder;
use crate::lines::Line;
use crate::side_tables::SideTables;
use crate::sink::Sink;
use crate::split::RowSet;
use crate::store::Beside;

#[derive(Default)]
pub(crate) enum Labels {
    #[default]
    None,
    /// In the slots after the features.
    Inline,
    File(Box<Cursor>),
}

/// What a split's condition looks at.
pub(crate) enum Operand {
    Slot(usize),
    /// A target's label, in a file of labels.
    Label(usize),
}

/// The rows that a file gives up for testing.
#[derive(Default)]
pub(crate) enum TestRows {
    #[default]
    None,
    Numbered(RowSet),
    Where(Operand, Relation, f64),
    /// The rows for which a test of text left 1 in this slot.
    Flagged(usize),
}

/// How to sort a file's rows. Its cursor selects the features that are numbers, then the labels if they are inline,
/// then the weight, then the condition's column if that is none of those.
#[derive(Default)]
pub(crate) struct Scan {
    /// The number of features that are numbers.
    pub width: usize,
    pub side_tables: SideTables,
    pub labels: Labels,
    /// The number of labels that a row has.
    pub targets: usize,
    pub weight_slot: Option<usize>,
    pub missing: Missing,
    /// The rows to keep, other than for testing; all by default.
    pub kept_rows: Option<RowSet>,
    /// The key that sets `kept_rows`.
    pub rows_key: &'static str,
    pub test_rows: TestRows,
    /// Whether a row that is named for testing may be kept too.
    pub may_overlap: bool,
}

/// What became of rows with missing values, or a weight of 0.
#[derive(Default)]
struct Gaps {
    dropped: usize,
    filled: usize,
    weightless: usize,
    /// The kept rows that have only some of several labels.
    partly_labelled: usize,
}

/// Whether rows and labels that are paired in order would also be paired line by line.
#[derive(Default)]
struct Pairing {
    /// The first data row with more empty rows above it in one file than in the other.
    parted_at: Option<usize>,
    is_misaligned: bool,
}

impl Pairing {
    fn add(&mut self, row: &Position, label: &Position) {
        self.is_misaligned = row.empty_rows_above() != label.empty_rows_above();
        self.parted_at = self.parted_at.or(self.is_misaligned.then_some(row.row_number()));
    }

    /// Files that part and meet again have as many lines as each other, so either pairing may be meant.
    fn check(&self, file: &str, labels_file: &str) -> Result<()> {
        let Some(row) = self.parted_at.filter(|_| !self.is_misaligned) else { return Ok(()) };
        let problem = format!(
            " and {labels_file} have empty rows in different places, so from data row {row} the labels may belong to other rows"
        );
        Err(Error::in_file(file, problem)
            .remedy("delete the empty rows, or write NA in those that stand for missing values"))
    }
}

impl Scan {
    /// Sends test rows to `test` and the other kept rows to `kept`. Returns the number of rows in the file.
    pub fn run(
        mut self,
        cursor: &mut Cursor,
        coder: &mut Coder,
        kept: &mut Sink,
        test: &mut Sink,
        notices: &mut Notices,
    ) -> Result<usize> {
        let (mut gaps, mut used, mut pairing) = (Gaps::default(), false, Pairing::default());
        let (mut uses_first_row, mut own_labels) = (false, Vec::new());
        // A 32-bit 0.2 is above the 64-bit one, yet it was written as 0.2.
        match (&mut self.test_rows, &self.labels) {
            (TestRows::Where(Operand::Slot(slot), _, value), _) => *value = cursor.as_stored(*slot, *value),
            (TestRows::Where(Operand::Label(slot), _, value), Labels::File(labels)) => {
                *value = labels.as_stored(*slot, *value)
            }
            _ => {}
        }
        cursor.for_each(|at| {
            if let Labels::File(labels) = &mut self.labels {
                // Rows beyond the last label are only counted, for the error below.
                used = labels.advance()?;
                if !used {
                    return Ok(());
                }
                pairing.add(at, &labels.at);
            }
            used = self.take_row(at, coder, [kept, test], &mut own_labels, &mut gaps)?;
            uses_first_row |= used && at.row_number() == 1;
            coder.check_hope()
        })?;
        cursor.at.finish(true, notices)?;
        let (file, rows) = (&cursor.at.layout.file, cursor.at.row_number());
        match cursor.at.totals().filter(|(_, above)| used && !coder.explains(rows - above)) {
            Some((complaint, _)) if self.kept_rows.is_some() => notices.warn(complaint + ", but read as data"),
            Some((complaint, last)) => {
                let without = set(self.rows_key, format!("1..{last}"));
                return Err(
                    Error::data(complaint).remedy(text!("delete that, or name the rows to use, as in {}", without))
                );
            }
            None => {}
        }
        if let Some(place) = cursor.at.layout.doubtful_first_row.filter(|_| uses_first_row) {
            notices.warn(text!(
                "{file}, {} {place}: this row is unlike those below it, and was read as data; if it is part of the \
                 header, delete it or pass {}",
                cursor.at.layout.unit,
                set(self.rows_key, "2..")
            ));
        }
        if let Labels::File(labels) = &mut self.labels {
            while labels.advance()? {}
            labels.at.finish(true, notices)?;
            if labels.at.row_number() != rows {
                let (has, wanted) = (counted(labels.at.row_number(), "label"), counted(rows, "data row"));
                return Err(Error::in_file(&labels.at.layout.file, format!(" has {has}, but {file} has {wanted}"))
                    .remedy(text!("there must be a label for each row, so check the files and {}", key("header"))));
            }
            pairing.check(file, &labels.at.layout.file)?;
        }
        self.kept_rows.iter().try_for_each(|set| set.check_within(rows, file))?;
        if let TestRows::Numbered(set) = &self.test_rows {
            set.check_within(rows, file)?;
        }
        self.side_tables.check_lengths(rows, file)?;
        if gaps.weightless > 0 && kept.rows + test.rows == 0 {
            return Err(Error::setting("weights", format!("{file}: every row has a weight of zero")));
        } else if gaps.weightless > 0 {
            notices.note(format!("{file}: left out {} with a weight of 0", counted(gaps.weightless, "row")));
        }
        if gaps.dropped > 0 {
            let lacking = match (self.missing, &self.test_rows) {
                (Missing::Mean, TestRows::Where(..) | TestRows::Flagged(_)) => "no label, or no value for the split",
                (Missing::Mean, _) => "no label",
                _ => "missing values",
            };
            notices.note(format!("{file}: left out {} with {lacking}", counted(gaps.dropped, "row")));
        }
        if gaps.partly_labelled > 0 {
            notices.note(format!(
                "{file}: some of the labels are missing in {}; each target uses the rows that have its own",
                counted(gaps.partly_labelled, "row")
            ));
        }
        if gaps.filled > 0 {
            notices.note(format!("{file}: filled {} with the training mean", counted(gaps.filled, "missing value")));
        }
        Ok(rows)
    }

    /// Sends the current row to its sink. Returns whether it was used.
    fn take_row(
        &self,
        at: &Position,
        coder: &mut Coder,
        [kept, test]: [&mut Sink; 2],
        labels: &mut Vec<f64>,
        gaps: &mut Gaps,
    ) -> Result<bool> {
        let number = at.row_number();
        let is_kept = self.kept_rows.as_ref().is_none_or(|set| set.contains(number));
        let may_be_test = match &self.test_rows {
            TestRows::None => false,
            TestRows::Numbered(set) => set.contains(number),
            TestRows::Where(..) | TestRows::Flagged(_) => true,
        };
        if !is_kept && !may_be_test {
            return Ok(false);
        }
        let row = at.row()?;
        let features = row.first(self.width);
        let weight = match self.weight_slot {
            Some(slot) => Some(weight_at(at, slot)?),
            None => self.side_tables.weights.as_ref().map(|weights| weights.get(number - 1).copied().unwrap_or(1.0)),
        };
        if weight == Some(0.0) {
            gaps.weightless += 1;
            return Ok(false);
        }
        let (labels_at, labels_row, first_label) = match &self.labels {
            Labels::File(labels) => (&labels.at, labels.at.row()?, 0),
            _ => (at, row, self.width),
        };
        labels.clear();
        labels.extend((first_label..first_label + self.targets).map(|slot| labels_row.get(slot)));
        let complete = features.first_missing.is_none();
        let lacking = labels.iter().position(|label| label.is_nan());
        let operand = match self.test_rows {
            TestRows::Where(Operand::Slot(slot), ..) | TestRows::Flagged(slot) => Some(row.get(slot)),
            TestRows::Where(Operand::Label(target), ..) => Some(labels[target]),
            _ => None,
        };
        if self.missing == Missing::Error {
            match row.first_missing {
                Some(slot) if !complete => return Err(missing_feature(at, slot)),
                _ if let Some(target) = lacking => {
                    return Err(unfillable(labels_at, first_label + target, is_missing("label")));
                }
                Some(slot) => return Err(unfillable(at, slot, "there is no value for the split to compare")),
                None => {}
            }
        }
        let is_unlabelled = lacking.is_some() && labels.iter().all(|label| label.is_nan());
        if is_unlabelled || operand.is_some_and(f64::is_nan) || (!complete && self.missing == Missing::DropRows) {
            gaps.dropped += 1;
            return Ok(false);
        }
        gaps.partly_labelled += usize::from(lacking.is_some());
        let is_test = match self.test_rows {
            TestRows::Where(_, relation, value) => operand.is_some_and(|cell| relation.holds(cell, value)),
            TestRows::Flagged(_) => operand == Some(1.0),
            _ => may_be_test,
        };
        let (coded, group) = coder.row(features, self.width, at);
        if is_test {
            test.push(coded, Beside { labels, weight, ..Beside::default() })?;
        }
        if is_kept && (!is_test || self.may_overlap) {
            let group = group.or_else(|| self.side_tables.groups.as_ref()?.get(number - 1).copied());
            let place = self.side_tables.splits.as_ref().map(|_| number - 1);
            let line = Some(Line { of_features: at.place(), of_labels: labels_at.place() });
            kept.push(coded, Beside { labels, group, weight, place, line })?;
        }
        if !complete && (is_kept || is_test) {
            gaps.filled += features.values.iter().filter(|value| value.is_nan()).count();
        }
        Ok(is_kept || is_test)
    }
}
