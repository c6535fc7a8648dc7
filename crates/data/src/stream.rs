//! New rows for a saved model, a batch at a time.

use std::fmt;

use subspan_core::SparseRows;
use subspan_formats::{
    ColumnFinder, Cursor, InputFile, Meaning, Missing, ReadOptions, Row, Scalar, Scalars, Selection, SparseMatrix,
    TableReader, is_summary_word, open_table, suggest_transposing,
};
use subspan_message::{Error, Notices, Result, counted, set, text};

use crate::categories::Encoder;
use crate::cell_errors::missing_feature;
use crate::levels::level_of;
use crate::preparation::Preparation;
use crate::tally::Tally;

/// A cell that is copied beside its row's prediction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeptCell {
    /// The cell as it was written.
    pub text: String,
    /// Whether the cell holds a number.
    pub is_number: bool,
}

/// A file's rows, matched to a model's columns. Each cohort of its targets then preprocesses them as in training.
pub struct FeatureStream<'a> {
    cursor: Cursor,
    is_sparse: bool,
    encoder: Option<Encoder>,
    kept_names: Vec<String>,
    /// The kept cells of the rows that were read, and are not yet taken.
    kept: Vec<KeptCell>,
    /// Whether each row that was read, and not yet taken, is [unfamiliar](Self::take_unfamiliar).
    unfamiliar: Vec<bool>,
    preparation: &'a Preparation,
    missing: Missing,
    notices: Notices,
    seen: Tally,
    incomplete_rows: usize,
    /// The rows in which every feature is missing, other than rows of empty cells.
    blank_rows: usize,
    /// The rows of empty cells that were handed out, and those that are due before the cursor's row.
    gaps_given: usize,
    gaps_due: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    BetweenRows,
    AtRow,
    AtEnd,
    Finished,
}

impl<'a> FeatureStream<'a> {
    /// Finds the features in `input`, and the columns to `keep`.
    pub fn open(
        input: &InputFile,
        options: &ReadOptions,
        keep: &[String],
        preparation: &'a Preparation,
    ) -> Result<Self> {
        let (columns, preprocessing) = (&preparation.columns, &preparation.preprocessings[0]);
        let missing =
            options.missing.unwrap_or(if preprocessing.fills_missing { Missing::Mean } else { Missing::Error });
        if missing == Missing::Mean && !preprocessing.has_means() {
            let (mean, none) = (set("missing", "mean"), set("preprocess", "none"));
            let problem = text!("{} needs the training means, which a model fitted with {} lacks", mean.clone(), none);
            let remedy = text!("fit it again with {}, or pass {}", mean, set("missing", "drop-rows"));
            return Err(Error::setting("missing", problem).remedy(remedy));
        }
        let spellings = options.missing_spellings().into_iter().chain(preprocessing.missing_values.iter().cloned());
        let na = Some(Scalars::Many(spellings.map(Scalar::Text).collect()));
        let options = ReadOptions { na, missing: Some(missing), ..options.clone() };
        let mut notices = Notices::default();
        let mut table = open_table(input, &options, columns.feature_names(), &mut notices)?;
        let suits = |mut turned: TableReader| {
            turned.layout.has_own_names() && columns.locate(&mut turned, &mut Notices::default()).is_ok()
        };
        let advise = |error| suggest_transposing(error, input, &options, columns.feature_names(), suits);
        let mut located =
            columns.locate(&mut table, &mut notices).map_err(advise).map_err(|error| error.after(&notices))?;
        let (layout, file, is_sparse) = (&table.layout, &table.layout.file, table.is_sparse());
        let kept = if keep.is_empty() {
            Vec::new()
        } else {
            ColumnFinder::new(layout).find_listed(keep, "keep", &mut notices)?
        };
        let unspelt: Vec<usize> = kept.iter().copied().filter(|&column| !layout.is_spelt(column)).collect();
        layout.require_numbers(&unspelt)?;
        let name =
            |&column: &usize| layout.names.as_ref().map_or_else(|| layout.label(column), |names| names[column].clone());
        let (kept_names, (numbers, categories)) =
            (kept.iter().map(name).collect(), columns.numbers_and_categories(&located.features));
        located.extra.retain(|column| !kept.contains(column));
        if !located.extra.is_empty() {
            notices
                .note(format!("{file}: ignored columns that the model does not use: {}", layout.labels(located.extra)));
        }
        if let Some(place) = layout.doubtful_first_row {
            let unit = layout.unit;
            notices.warn(format!("{file}, {unit} {place}: this row is unlike those below it, and was read as data; delete it if it is part of the header"));
        }
        Ok(Self {
            cursor: table.select(Selection {
                is_sparse,
                copied: [categories, kept].concat(),
                ..Selection::of(numbers)
            }),
            is_sparse,
            encoder: Encoder::new(columns),
            kept_names,
            kept: Vec::new(),
            unfamiliar: Vec::new(),
            preparation,
            missing,
            notices,
            seen: Tally::new(columns.encoded_width()),
            incomplete_rows: 0,
            blank_rows: 0,
            gaps_given: 0,
            gaps_due: 0,
            state: State::BetweenRows,
        })
    }

    /// What was detected or left out. Reaching the end may add to these, such as a count of empty rows.
    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    /// The notices, for a model to add its own to.
    pub fn notices_mut(&mut self) -> &mut Notices {
        &mut self.notices
    }

    /// The names of the kept columns.
    pub fn kept_names(&self) -> &[String] {
        &self.kept_names
    }

    /// The kept cells of the rows that were read since the last call, row by row.
    pub fn take_kept(&mut self) -> Vec<KeptCell> {
        std::mem::take(&mut self.kept)
    }

    /// For each row that was read since the last call, whether it has no value at all, or a new level in a column where
    /// that is unusual. Such a row comes out near the average one.
    pub fn take_unfamiliar(&mut self) -> Vec<bool> {
        std::mem::take(&mut self.unfamiliar)
    }

    /// Whether the rows come by [`read_sparse`](Self::read_sparse), rather than by [`read`](Self::read).
    pub fn is_sparse(&self) -> bool {
        self.is_sparse
    }

    /// Up to `max_rows` rows, and whether each is left out for gaps that are not filled. `None` at the end.
    pub fn read_sparse(&mut self, max_rows: usize) -> Result<Option<(SparseMatrix, Vec<bool>)>> {
        let (mut matrix, mut left_out) = (SparseMatrix::default(), Vec::new());
        while left_out.len() < max_rows && self.state != State::Finished {
            if !self.cursor.advance()? {
                self.finish()?;
                break;
            }
            let row = self.take_row()?;
            let entries = row.iter().flat_map(|row| row.slots.unwrap_or_default().iter().zip(row.values));
            matrix.push_row(entries.map(|(&slot, &value)| (slot, value)));
            left_out.push(row.is_none());
        }
        Ok((!left_out.is_empty()).then_some((matrix, left_out)))
    }

    /// Preprocesses rows from [`read_sparse`](Self::read_sparse) as a cohort's training rows were preprocessed.
    pub fn preprocess_sparse(&self, cohort: usize, rows: SparseMatrix) -> SparseRows {
        self.preparation.preprocessings[cohort].sparse_rows(rows, self.missing == Missing::Mean, &[], Vec::new())
    }

    /// Preprocesses rows from [`read`](Self::read), in place, as a cohort's training rows were preprocessed.
    pub fn preprocess(&self, cohort: usize, inputs: &mut [f64]) {
        self.preparation.preprocessings[cohort].apply(inputs, self.missing == Missing::Mean);
    }

    /// Fills `inputs` with up to `max_rows` rows, row-major, and returns their number: 0 at the end.
    ///
    /// Each row of the file gives one, even a row of empty cells, so that predictions line up with the file. A row
    /// with gaps that are not filled is all NaN, also once it is preprocessed.
    pub fn read(&mut self, max_rows: usize, inputs: &mut Vec<f64>) -> Result<usize> {
        inputs.clear();
        let (width, mut count) = (self.preparation.columns.encoded_width(), 0);
        while count < max_rows {
            match self.state {
                _ if self.gaps_given < self.gaps_due => {
                    inputs.resize(inputs.len() + width, f64::NAN);
                    self.kept.resize(self.kept.len() + self.kept_names.len(), KeptCell::default());
                    self.unfamiliar.push(true);
                    (self.gaps_given, self.incomplete_rows) = (self.gaps_given + 1, self.incomplete_rows + 1);
                }
                State::BetweenRows => self.advance()?,
                State::AtRow => match self.take_row()? {
                    Some(row) => inputs.extend_from_slice(row.values),
                    None => inputs.resize(inputs.len() + width, f64::NAN),
                },
                State::AtEnd => self.finish()?,
                State::Finished => break,
            }
            count = inputs.len() / width;
        }
        Ok(count)
    }

    fn advance(&mut self) -> Result<()> {
        if self.cursor.advance()? {
            (self.state, self.gaps_due) = (State::AtRow, self.cursor.at.gaps_above());
            return Ok(());
        }
        // Spreadsheets and editors leave empty rows at the end, so those count only where gaps are expected.
        if self.missing != Missing::Error && self.cursor.at.layout.width > 1 {
            self.gaps_due = self.cursor.at.gaps();
        }
        self.state = State::AtEnd;
        Ok(())
    }

    /// The cursor's current row. `None` if it is left out for a missing value.
    fn take_row(&mut self) -> Result<Option<Row<'_>>> {
        let (at, categories) = (&self.cursor.at, self.preparation.columns.categories.len());
        let row = at.row()?;
        let kept = (0..self.kept_names.len()).map(|index| at.cell(categories + index));
        self.kept.extend(kept.map(|cell| KeptCell { text: cell.text.to_owned(), is_number: cell.is_numeral() }));
        self.incomplete_rows += usize::from(row.first_missing.is_some());
        let is_blank = row.first_missing.is_some()
            && row.values.len() + categories == self.preparation.columns.width()
            && row.values.iter().all(|value| value.is_nan())
            && (0..categories).all(|category| at.cell(category).meaning == Meaning::Missing);
        self.blank_rows += usize::from(is_blank);
        self.state = State::BetweenRows;
        let is_unseen = |encoder: &Encoder| {
            let mut closed = self
                .preparation
                .columns
                .categories
                .iter()
                .enumerate()
                .filter(|(_, category)| !category.expects_new_levels);
            closed.any(|(category, _)| !encoder.knows(category, &level_of(at.cell(category))))
        };
        self.unfamiliar.push(is_blank || self.encoder.as_ref().is_some_and(is_unseen));
        match (row.first_missing, self.missing) {
            (Some(slot), Missing::Error) => Err(missing_feature(&self.cursor.at, slot)),
            (Some(_), Missing::DropRows) => Ok(None),
            _ => {
                let row = self
                    .encoder
                    .as_mut()
                    .map_or(row, |encoder| encoder.row(row, |category| level_of(at.cell(category))));
                self.seen.add(row, 1.0);
                Ok(Some(row))
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.state = State::Finished;
        self.seen.settle();
        let (at, notices) = (&self.cursor.at, &mut self.notices);
        let file = &at.layout.file;
        at.finish(false, notices)?;
        if at.gaps() > self.gaps_given {
            notices.note(format!("{file}: left out {} at the end", counted(at.gaps() - self.gaps_given, "empty row")));
        }
        let columns = &self.preparation.columns;
        self.encoder.iter().for_each(|encoder| encoder.note_unseen(columns, file, notices));
        let has_such_a_level =
            columns.categories.iter().flat_map(|category| &category.levels).any(|level| is_summary_word(level));
        if let Some((complaint, _)) = at.totals().filter(|_| !has_such_a_level) {
            notices.warn(complaint + ", but read as data");
        }
        if self.incomplete_rows > 0 {
            let done = if self.missing == Missing::Mean { "filled with the training means" } else { "left empty" };
            notices.note(format!("{file}: {} with missing values, {done}", counted(self.incomplete_rows, "row")));
        }
        if self.missing == Missing::Mean && self.blank_rows + self.gaps_given > 0 {
            notices.warn(format!(
                "{file}: every feature is missing in {}; such a row is predicted as the average row, and its interval \
                 is far too narrow, since it takes the filled values for true",
                counted(self.blank_rows + self.gaps_given, "row")
            ));
        }
        if let Some(spread) = self.preparation.preprocessings[0].spread() {
            spread.check(
                &self.seen,
                &|feature| self.preparation.columns.feature_label(feature),
                file,
                "rows to predict",
                notices,
            );
        }
        Ok(())
    }
}

impl fmt::Debug for FeatureStream<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "FeatureStream({}, after row {})", self.cursor.at.layout.file, self.cursor.at.row_number())
    }
}
