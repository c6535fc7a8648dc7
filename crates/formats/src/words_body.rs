//! An array in which some columns are codes for words, as a data frame's are.

use std::collections::BTreeMap;
use std::sync::Arc;

use subspan_message::Result;

use crate::array_body::ArrayBody;
use crate::batch::{Fault, RowBatch};
use crate::cells::{Cell, Cells, Meaning};
use crate::compare::TIME_FORMS;
use crate::table::{Body, Selection};

/// For each column of words, the word that each code stands for.
pub(crate) type Words = BTreeMap<usize, Vec<String>>;

pub(crate) struct WordsBody {
    codes: ArrayBody,
    words: Arc<Words>,
    missing: Vec<String>,
}

impl WordsBody {
    pub fn new(codes: ArrayBody, words: Arc<Words>, missing: Vec<String>) -> Self {
        Self { codes, words, missing }
    }

    /// Empty for a missing one. `None` if the column holds numbers.
    fn word(&self, column: usize, code: f64) -> Option<&str> {
        Some(self.words.get(&column)?.get(code as usize).filter(|_| code >= 0.0).map_or("", String::as_str))
    }
}

impl Body for WordsBody {
    fn next_batch(&mut self, selection: &Selection, batch: &mut RowBatch) -> Result<bool> {
        if !self.codes.next_batch(selection, batch)? {
            return Ok(false);
        }
        let (coded, mut spelt) = (std::mem::take(&mut batch.cells), Cells::default());
        for (index, &column) in (0..batch.places.len() * selection.copied.len()).zip(selection.copied.iter().cycle()) {
            let Cell { text, meaning } = coded.get(index);
            match self.word(column, if let Meaning::Number(code) = meaning { code } else { f64::NAN }) {
                Some(word) => spelt.push_word(word, &self.missing),
                None => spelt.push(text, meaning),
            }
        }
        batch.cells = spelt;

        let width = selection.columns.len();
        for (slot, &column) in selection.columns.iter().enumerate() {
            let Some(test) = selection.test_of(column) else { continue };
            for (row, value) in batch.values[slot..].iter_mut().step_by(width).enumerate() {
                let word = self.word(column, *value).unwrap_or_default();
                match test.of_text(word, |word| self.missing.iter().any(|spelling| spelling == word)) {
                    Ok(outcome) => *value = outcome,
                    Err(problem) => batch.faults.push((row, Fault::new(Some(column), problem, TIME_FORMS))),
                }
            }
        }
        batch.remove_values_of_faults(width);
        Ok(true)
    }
}
