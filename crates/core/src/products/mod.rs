//! Rows that are known by their products, so that they need not be held.

mod sparse;
mod tiles;

use std::any::Any;
use std::ops::Range;

use faer::{Mat, MatMut, MatRef};
pub use sparse::SparseRows;
pub use tiles::gram as gram_by_tiles;

use crate::Result;

/// One of the two Gram matrices of X. They have the same eigenvalues, but for zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GramOf {
    /// XXᵀ, n×n.
    Rows,
    /// XᵀX, d×d.
    Columns,
}

/// Multiplies columns by a symmetric matrix.
pub type Operator<'a> = Box<dyn Fn(MatRef<'_, f64>) -> Mat<f64> + 'a>;

/// A finite n×d matrix X. Its tiles give every product, and a matrix with structure has quicker ways of its own.
pub trait Products: Any + Send + Sync {
    /// n and d, each at least 1.
    fn shape(&self) -> (usize, usize);

    /// Some of the entries, which may be written to `buffer`.
    fn tile<'a>(
        &'a self,
        rows: Range<usize>,
        columns: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<MatRef<'a, f64>>;

    /// Whether the tiles cost no more than a product does.
    fn is_dense(&self) -> bool {
        true
    }

    /// X·P, for some of the rows.
    fn times(&self, rows: Range<usize>, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        tiles::times(self, rows, columns)
    }

    /// Adds Xᵀ·U to `out`.
    fn add_transpose_times(&self, out: MatMut<'_, f64>, columns: MatRef<'_, f64>) -> Result<()> {
        tiles::add_transpose_times(self, out, columns)
    }

    /// A Gram matrix, with both of its triangles.
    fn gram(&self, of: GramOf) -> Result<Mat<f64>> {
        tiles::gram(self, of)
    }

    /// X·Yᵀ, for a Y with as many columns.
    fn cross_gram(&self, other: &dyn Products) -> Result<Mat<f64>> {
        tiles::cross_gram(self, other)
    }

    /// Each row's sum of squares.
    fn squared_lengths(&self) -> Result<Vec<f64>> {
        let ((count, width), mut buffer) = (self.shape(), Vec::new());
        (0..count).map(|row| Ok(self.tile(row..row + 1, 0..width, &mut buffer)?.squared_norm_l2())).collect()
    }

    /// A Gram matrix as an operator, if that is quicker than the matrix, which is then not worth keeping.
    fn gram_operator(&self, _of: GramOf) -> Option<Operator<'_>> {
        None
    }
}

/// Rows, perhaps with labels, that can be read any number of times.
pub trait RowSource: Products {
    /// Whether each row has a label.
    fn has_labels(&self) -> bool;

    /// The number of labels that each row has.
    fn targets(&self) -> usize {
        usize::from(self.has_labels())
    }

    /// The labels of some rows, row by row.
    fn labels(&self, rows: Range<usize>) -> Result<Vec<f64>>;
}

impl Products for Mat<f64> {
    fn shape(&self) -> (usize, usize) {
        (self.nrows(), self.ncols())
    }

    fn tile<'a>(&'a self, rows: Range<usize>, columns: Range<usize>, _: &mut Vec<f64>) -> Result<MatRef<'a, f64>> {
        Ok(self.get(rows, columns))
    }
}
