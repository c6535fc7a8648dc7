//! New rows for a saved model, a block at a time.

use std::fmt;
use std::path::Path;

use crate::cursor::Cursor;
use crate::error::counted;
use crate::formats::open_table;
use crate::scan::MISSING_FEATURE;
use crate::source::Source;
use crate::{Columns, Error, Missing, Preprocessing, ReadOptions, Result, Scalar, Scalars};

/// A file's rows, matched to a model's columns and preprocessed as in training.
pub struct FeatureStream {
    cursor: Cursor,
    preprocessing: Preprocessing,
    missing: Missing,
    notices: Vec<String>,
    incomplete_rows: usize,
    ended: bool,
}

impl FeatureStream {
    /// Opens `FILE` or `FILE:PART`, and finds the features in it.
    pub fn open(source: &str, options: &ReadOptions, columns: &Columns, preprocessing: &Preprocessing) -> Result<Self> {
        let missing =
            options.missing.unwrap_or(if preprocessing.fills_missing { Missing::Mean } else { Missing::Error });
        if missing == Missing::Mean && !preprocessing.has_means() {
            let message = "--missing mean needs the training means, which a model fitted with --preprocess none lacks; \
                           fit it again with --missing mean, or pass --missing drop-rows";
            return Err(Error::in_option("missing", message));
        }
        let spellings = options.missing_spellings().into_iter().chain(preprocessing.missing_values.iter().cloned());
        let options = ReadOptions { na: Some(Scalars::Many(spellings.map(Scalar::Text).collect())), ..options.clone() };
        let mut notices = Vec::new();
        let table = open_table(&Source::open(source, Path::new(""))?, &options, columns.feature_names(), &mut notices)?;
        let located = columns.locate(&table.layout, &mut notices).map_err(|error| error.after(&notices))?;
        if !located.extra.is_empty() {
            let (file, extra) = (&table.layout.file, table.layout.labels(located.extra));
            notices.push(format!("{file}: ignored columns that the model does not use: {extra}"));
        }
        let cursor = table.select_columns(located.features);
        Ok(Self { cursor, preprocessing: preprocessing.clone(), missing, notices, incomplete_rows: 0, ended: false })
    }

    /// What was detected or left out. Reaching the end may add to these, such as a count of empty rows.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Fills `inputs` with up to `max_rows` rows, row-major, and returns their number: 0 at the end.
    ///
    /// Each row of the file gives one. Under `drop-rows`, an incomplete row is all NaN.
    pub fn read(&mut self, max_rows: usize, inputs: &mut Vec<f64>) -> Result<usize> {
        inputs.clear();
        let mut count = 0;
        while count < max_rows && !self.ended {
            if !self.cursor.advance()? {
                self.finish()?;
                break;
            }
            let row = self.cursor.at.row()?;
            match (row.first_missing, self.missing) {
                (Some(slot), Missing::Error) => return Err(self.cursor.at.error_in_slot(slot, MISSING_FEATURE)),
                (Some(_), Missing::DropRows) => inputs.extend(row.values.iter().map(|_| f64::NAN)),
                _ => inputs.extend_from_slice(row.values),
            }
            self.incomplete_rows += usize::from(row.first_missing.is_some());
            count += 1;
        }
        self.preprocessing.apply(inputs, self.missing == Missing::Mean);
        Ok(count)
    }

    fn finish(&mut self) -> Result<()> {
        self.ended = true;
        let at = &self.cursor.at;
        at.finish(&mut self.notices)?;
        self.notices.extend(at.totals().map(|(complaint, _)| complaint + ", but read as data"));
        if self.incomplete_rows > 0 {
            let done = if self.missing == Missing::Mean { "filled with the training means" } else { "left empty" };
            let rows = counted(self.incomplete_rows, "row");
            self.notices.push(format!("{}: {rows} with missing values, {done}", at.layout.file));
        }
        Ok(())
    }
}

impl fmt::Debug for FeatureStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "FeatureStream({}, after row {})", self.cursor.at.layout.file, self.cursor.at.row_number())
    }
}
