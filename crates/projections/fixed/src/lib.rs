//! The `fixed` projection.

use subspan_projection::linalg::product;
use subspan_projection::{
    Basis, Declaration, Error, MatrixFile, Projection, Random, Result, Shape, View, options, register,
};

options! {
    /// The first k columns of a given d×K matrix, used as they are.
    struct Fixed {
        /// The matrix, as an array of its d rows.
        matrix: Option<Vec<Vec<f64>>> = None,
        /// A file that holds the matrix, in place of `matrix`.
        file: Option<MatrixFile> = None,
    }
}

impl Projection for Fixed {
    fn declaration(&self) -> Declaration {
        Declaration::new().made_elsewhere().nested()
    }

    fn files(&mut self) -> Vec<&mut MatrixFile> {
        self.file.iter_mut().collect()
    }

    fn largest_k(&self) -> Option<usize> {
        match (&self.matrix, &self.file) {
            (None, Some(file)) => Some(file.matrix().ok()?.ncols()),
            (Some(rows), None) => Some(rows.first()?.len()),
            _ => None,
        }
    }

    fn check(&self, shape: &Shape) -> Result<()> {
        let (key, (rows, columns)) = match (&self.matrix, &self.file) {
            (None, Some(file)) => ("file", file.matrix()?.shape()),
            (Some(rows), None) => {
                let columns = rows.first().map_or(0, Vec::len);
                if let Some(odd) = rows.iter().position(|row| row.len() != columns) {
                    let (number, length) = (odd + 1, rows[odd].len());
                    return Err(Error::option(
                        "matrix",
                        format!("row {number} has {length} numbers and row 1 has {columns}; make them equal"),
                    ));
                }
                ("matrix", (rows.len(), columns))
            }
            _ => {
                return Err(Error::option(
                    "matrix",
                    "give either `matrix` or `file` as its option, such as projection.fixed.file=basis.csv",
                ));
            }
        };
        let (d, k) = (shape.features(), shape.largest_k());
        if rows != d || columns < k {
            let remedy =
                format!("it is {rows}×{columns}; give a row for each of the {d} features and at least k = {k} columns");
            return Err(Error::option(key, remedy));
        }
        Ok(())
    }

    fn warnings(&self, shape: &Shape) -> Vec<String> {
        /// A matrix that was saved with six digits is orthonormal to about this.
        const ROUNDED: f64 = 1e-4;
        let k = shape.largest_k();
        let Ok(basis) = self.columns(shape.features(), k) else { return Vec::new() };
        let gap = (product(basis.transpose(), basis.as_ref()) - Basis::identity(k, k)).norm_max();
        let warning = "its columns are not orthonormal, and are used as they are, so they change the prior as well as \
                       the subspace; orthonormalise them to compare the subspace alone";
        Vec::from_iter((gap > ROUNDED).then(|| warning.to_owned()))
    }

    fn basis(&self, view: &View<'_>, k: usize, _: &mut Random) -> Result<Basis> {
        self.columns(view.features(), k)
    }
}

impl Fixed {
    fn columns(&self, d: usize, k: usize) -> Result<Basis> {
        match (&self.file, self.matrix.as_deref().unwrap_or_default()) {
            (Some(file), _) => Ok(file.matrix()?.subcols(0, k).to_owned()),
            (None, rows) => Ok(Basis::from_fn(d, k, |i, j| rows[i][j])),
        }
    }
}

register!("fixed", Fixed);

#[test]
fn conforms_from_rows_and_from_a_file() {
    use subspan_projection::conformance::{FEATURES, check};
    check(&Fixed { matrix: Some(vec![vec![1.0; FEATURES]; FEATURES]), file: None }).unwrap();
    check(&Fixed { matrix: None, file: Some(Basis::identity(FEATURES, FEATURES).into()) }).unwrap();
}
