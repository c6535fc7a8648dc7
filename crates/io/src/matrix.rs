//! A whole numeric matrix from any supported file.

use std::path::Path;

use crate::formats::open_table;
use crate::source::Source;
use crate::{Checksum, ReadOptions, Result};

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
    pub notices: Vec<String>,
    /// The file that was read.
    pub file: Checksum,
}

/// Reads `FILE` or `FILE:PART`, relative to `base`. A header and row names are left out; a missing value is an error.
pub fn read_matrix(source: &str, base: &Path) -> Result<Matrix> {
    let source = Source::open(source, base)?;
    let mut notices = Vec::new();
    let table = open_table(&source, &ReadOptions::default(), None, &mut notices)?;
    let columns = table.layout.width;
    let all: Vec<usize> = (0..columns).collect();
    table.layout.require_numbers(&all, false)?;
    let (mut cursor, mut values) = (table.select_columns(all), Vec::new());
    while cursor.advance()? {
        let row = cursor.at.row()?;
        if let Some(slot) = row.first_missing {
            return Err(cursor.at.error_in_slot(slot, "the value is missing; a matrix needs a number in every cell"));
        }
        values.extend_from_slice(row.values);
    }
    cursor.at.finish(&mut notices)?;
    notices.extend(cursor.at.totals().map(|(complaint, _)| complaint));
    // A matrix usually has no header, and takes no flags.
    notices.retain(|notice| !notice.ends_with(crate::text::NO_HEADER_REMEDY));
    Ok(Matrix { rows: cursor.at.row_number(), columns, values, notices, file: source.checksum()? })
}
