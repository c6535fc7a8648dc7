//! The archives of `scipy.sparse.save_npz`.

use npyz::{TypeChar, TypeStr};
use subspan_message::{Error, Result, quoted};

use super::archive::ArchiveReader;
use super::npy::float_bytes;
use crate::failure::damaged;
use crate::layout::Layout;
use crate::sparse::{SparseMatrix, check_sparse_shape};
use crate::sparse_body::SparseBody;
use crate::table::{Opened, narrowed};

pub(super) fn is_sparse(arrays: &[String]) -> bool {
    ["format", "shape", "data"].iter().all(|name| arrays.iter().any(|array| array == name))
}

pub(super) fn open(mut archive: ArchiveReader, file: &str) -> Result<Opened> {
    let (format, shape) = (archive.word("format")?, archive.integers("shape")?);
    let [rows, width] = shape[..] else {
        return Err(Error::in_file(file, format!(" has shape {shape:?}")).remedy("reshape it to rows × columns"));
    };
    check_sparse_shape(rows, width, file)?;
    if !["csr", "csc", "coo"].contains(&format.as_str()) {
        return Err(Error::in_file(file, format!(" is a sparse matrix in the format {}", quoted(&format)))
            .remedy("convert it with .tocsr(), and save it again"));
    }
    let (values, kind) = archive.list("data")?;
    let mut lines_of = |count| expand(&archive.integers("indptr")?, count, values.len(), file);
    let (row_of, column_of) = match format.as_str() {
        "csr" => (lines_of(rows)?, archive.integers("indices")?),
        "csc" => lines_of(width).and_then(|columns| Ok((archive.integers("indices")?, columns)))?,
        _ => (archive.integers("row")?, archive.integers("col")?),
    };
    let fits = |indices: &[usize], count| indices.len() == values.len() && indices.iter().all(|&index| index < count);
    if !fits(&row_of, rows) || !fits(&column_of, width) {
        return Err(damaged(file, "its indices do not fit its shape and its values"));
    }
    let matrix = SparseMatrix::from_entries(rows, &row_of, &column_of, &values, |a, b| sum_in(&kind, a, b));
    Ok((Layout::new(file, "row", width, None), Box::new(SparseBody::of_matrix(matrix, width, float_bytes(&kind)))))
}

/// SciPy adds the entries of one place in their own type, so booleans stay 0 or 1 and small integers wrap.
fn sum_in(kind: &TypeStr, a: f64, b: f64) -> f64 {
    let spare_bits = 128 - 8 * kind.num_bytes().unwrap_or(8);
    match kind.type_char() {
        TypeChar::Bool => a.max(b),
        TypeChar::Int => (((a + b) as i128) << spare_bits >> spare_bits) as f64,
        TypeChar::Uint => (((a + b) as u128) << spare_bits >> spare_bits) as f64,
        _ => narrowed(a + b, float_bytes(kind)),
    }
}

/// Each entry's line, from where each of `count` lines starts.
fn expand(starts: &[usize], count: usize, entries: usize, file: &str) -> Result<Vec<usize>> {
    if starts.len() != count + 1 || starts[0] != 0 || starts[count] != entries || !starts.is_sorted() {
        return Err(damaged(file, "indptr does not fit its shape and its values"));
    }
    Ok((0..count).flat_map(|line| std::iter::repeat_n(line, starts[line + 1] - starts[line])).collect())
}
