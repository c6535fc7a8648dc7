//! A whole numeric matrix from any supported file.

use subspan_message::{Error, Notices, Result, set};

use crate::input_file::{Checksum, InputFile, InputRoot};
use crate::open::open_table;
use crate::options::ReadOptions;
use crate::table::Selection;

const MOST_SPARSE_COLUMNS: usize = 10_000;

/// A matrix in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The entries, row-major. All are finite.
    pub values: Vec<f64>,
    /// What was detected or left out.
    pub notices: Notices,
    /// The file that was read.
    pub file: Checksum,
}

/// Reads `FILE` or `FILE:PART`. A header and row names are left out; a missing value is an error.
pub fn read_matrix(source: &str, root: &InputRoot) -> Result<Matrix> {
    // A matrix takes no settings, so advice that needs one cannot be followed.
    let followable = |error: Error| match error.advice().settings().count() {
        0 => error,
        _ => error.remedy("write a matrix as plain rows of numbers with decimal points, or save it as .npy"),
    };
    read(&InputFile::open(source, root)?).map_err(followable)
}

fn read(source: &InputFile) -> Result<Matrix> {
    let mut notices = Notices::default();
    let table = open_table(source, &ReadOptions::default(), None, &mut notices)?;
    if table.is_sparse() && table.layout.width > MOST_SPARSE_COLUMNS {
        return Err(Error::in_file(&source.name, " is sparse, and too wide to be made dense")
            .remedy(format!("give a matrix of at most {MOST_SPARSE_COLUMNS} columns")));
    }
    let columns = table.layout.width;
    let all: Vec<usize> = (0..columns).collect();
    table.layout.require_numbers(&all)?;
    let (mut cursor, mut values) = (table.select(Selection::of(all)), Vec::new());
    while cursor.advance()? {
        let row = cursor.at.row()?;
        if let Some(slot) = row.first_missing {
            return Err(cursor.at.error_in_slot(slot, "the value is missing; a matrix needs a number in every cell"));
        }
        values.extend_from_slice(row.values);
    }
    cursor.at.finish(true, &mut notices)?;
    if let Some((complaint, _)) = cursor.at.totals() {
        notices.warn(complaint);
    }
    // A matrix usually has no header.
    notices.retain(|notice| notice.text.settings().all(|setting| setting != set("header", "yes")));
    Ok(Matrix { rows: cursor.at.row_number(), columns, values, notices, file: source.checksum()? })
}
