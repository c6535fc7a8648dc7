//! One array of an `.npz` archive, or the matrix that `scipy.sparse.save_npz` put there, as a table.

use npyz::{TypeChar, TypeStr};
use subspan_message::{Error, Result, listed, quoted};

use super::archive::ArchiveReader;
use super::npy;
use super::npy::float_bytes;
use crate::failure::damaged;
use crate::input_file::InputFile;
use crate::layout::Layout;
use crate::names::find_part;
use crate::sparse::{SparseMatrix, check_sparse_shape};
use crate::sparse_body::SparseBody;
use crate::table::{Opened, narrowed};
use crate::zipped::{Archive, extract};

pub(crate) fn open(mut archive: Archive, input: &InputFile) -> Result<Opened> {
    let file = &input.name;
    let arrays: Vec<String> =
        archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect();
    let name = match (&input.part, arrays.as_slice()) {
        (_, []) => {
            return Err(Error::in_file(file, " is a zip archive, but not of NumPy arrays or a workbook")
                .remedy("unpack it, or save the table as CSV or .xlsx"));
        }
        (Some(part), _) => &arrays[find_part(file, "array", part, &arrays)?],
        (None, [only]) => only,
        (None, _) if is_sparse(&arrays) => return open_sparse(ArchiveReader::of(archive, file), file),
        (None, [first, ..]) => {
            let all = listed(arrays.iter().map(|name| quoted(name)));
            return Err(Error::in_file(file, format!(" holds the arrays {all}"))
                .remedy(format!("pick one, as in {file}:{first}")));
        }
    };
    npy::open(extract(&mut archive, &format!("{name}.npy"), file)?, &format!("{file}:{name}"))
}

fn is_sparse(arrays: &[String]) -> bool {
    ["format", "shape", "data"].iter().all(|name| arrays.iter().any(|array| array == name))
}

fn open_sparse(mut archive: ArchiveReader, file: &str) -> Result<Opened> {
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
