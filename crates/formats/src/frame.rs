//! A data frame's columns, each in its own type.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use subspan_message::{Result, quoted};

use crate::array::{Array, tall_batch_rows};
use crate::batch::{Fault, RowBatch};
use crate::cells::number_in;
use crate::compare::TIME_FORMS;
use crate::failure::reading;
use crate::layout::{Group, Layout};
use crate::table::{Body, Selection, narrowed};

/// What a column's values stand for. In all but the first kind, a value is an index into the list, or else missing.
#[derive(Debug)]
pub enum Coding {
    /// The values are the numbers themselves.
    Numbers,
    /// Numbers whose spelling matters in a category: `true` and `false`, or integers of any length.
    Numerals(Vec<String>),
    /// Words, dates or times.
    Words(Vec<String>),
    /// Things such as durations, and what to call them. They are a category only if the user says so.
    Others(Vec<String>, String),
}

impl Coding {
    fn words(&self) -> Option<&[String]> {
        match self {
            Coding::Numbers => None,
            Coding::Numerals(words) | Coding::Words(words) | Coding::Others(words, _) => Some(words),
        }
    }
}

/// Columns of one length.
pub struct Frame {
    /// Each column as an array of width 1, with what its values stand for.
    pub columns: Vec<(Array, Coding)>,
    /// The runs of columns that were one column of lists or of structs, each with that column's name.
    pub nests: Vec<(String, Range<usize>)>,
}

impl Frame {
    /// Says in `layout` what its columns hold.
    pub(crate) fn describe(&self, layout: &mut Layout) {
        for (column, (_, coding)) in self.columns.iter().enumerate() {
            match coding {
                Coding::Numbers | Coding::Numerals(_) => {}
                Coding::Words(words) => {
                    let example = words.first().map_or("no values".into(), |word| format!("such as {}", quoted(word)));
                    layout.text_columns.push((column, example));
                }
                Coding::Others(_, called) => {
                    layout.text_columns.push((column, called.clone()));
                    layout.not_words.push(column);
                }
            }
        }
        let group = |(name, columns)| Group { name, columns, is_list: true };
        layout.groups = self.nests.iter().cloned().map(group).collect();
    }
}

pub(crate) struct FrameBody {
    name: String,
    frame: Arc<Frame>,
    missing: Vec<String>,
    /// For each selected column that is coded, what each of its words is read as. Worked out for the first batch.
    readings: Vec<Option<Vec<Result<f64, String>>>>,
    next: usize,
}

impl FrameBody {
    /// The rows of `frame`, in which the words in `missing` stand for a missing value.
    pub fn new(name: &str, frame: Arc<Frame>, missing: Vec<String>) -> Self {
        Self { name: name.to_owned(), frame, missing, readings: Vec::new(), next: 0 }
    }

    fn readings_of(&self, column: usize, selection: &Selection) -> Option<Vec<Result<f64, String>>> {
        let read = |word: &String| match selection.test_of(column) {
            Some(test) => test.of_text(word.trim(), |word| self.missing.iter().any(|spelling| spelling == word)),
            None => Ok(number_in(word).unwrap_or(f64::NAN)),
        };
        Some(self.frame.columns[column].1.words()?.iter().map(read).collect())
    }

    fn fill(&self, selection: &Selection, batch: &mut RowBatch) -> io::Result<()> {
        let (count, width) = (batch.places.len(), selection.columns.len());
        let read = |&column: &usize| {
            let mut values = vec![0.0; count];
            self.frame.columns[column].0.read_rows(self.next, None, &mut values).map(|()| values)
        };
        for (slot, (column, readings)) in selection.columns.iter().zip(&self.readings).enumerate() {
            for (row, value) in read(column)?.into_iter().enumerate() {
                batch.values[row * width + slot] = match readings.as_ref().map(|readings| decoded(readings, value)) {
                    None => value,
                    Some(None) => f64::NAN,
                    Some(Some(Ok(number))) => *number,
                    Some(Some(Err(problem))) => {
                        batch.faults.push((row, Fault::new(Some(*column), problem, TIME_FORMS)));
                        f64::NAN
                    }
                };
            }
        }
        batch.remove_values_of_faults(width);
        let copied: Vec<Vec<f64>> = selection.copied.iter().map(read).collect::<io::Result<_>>()?;
        for row in 0..count {
            for (&column, values) in selection.copied.iter().zip(&copied) {
                let (array, coding) = &self.frame.columns[column];
                match coding.words().map(|words| decoded(words, values[row])) {
                    Some(word) => batch.cells.push_word(word.map_or("", String::as_str), &self.missing),
                    None => array.spell((self.next + row, 0), values[row], &mut batch.cells)?,
                }
            }
        }
        Ok(())
    }
}

fn decoded<T>(list: &[T], code: f64) -> Option<&T> {
    list.get(code as usize).filter(|_| code >= 0.0)
}

impl Body for FrameBody {
    fn next_batch(&mut self, selection: &Selection, batch: &mut RowBatch) -> Result<bool> {
        if self.next == 0 {
            self.readings = selection.columns.iter().map(|&column| self.readings_of(column, selection)).collect();
        }
        let count = tall_batch_rows(self.frame.columns.len()).min(self.frame.columns[0].0.rows - self.next);
        if count == 0 {
            return Ok(false);
        }
        batch.resize(self.next, count, selection.columns.len());
        self.fill(selection, batch).map_err(|cause| reading(&self.name, cause))?;
        self.next += count;
        Ok(true)
    }

    fn as_stored(&self, column: usize, value: f64) -> f64 {
        match &self.frame.columns[column] {
            (array, Coding::Numbers) => narrowed(value, array.element.float_bytes),
            _ => value,
        }
    }
}
