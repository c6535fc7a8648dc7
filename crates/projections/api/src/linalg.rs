//! Linear algebra that projections often need. It runs on one thread, so no result depends on the number of threads.

use faer::{Mat, MatRef};
use subspan_core::linalg;

use crate::{Basis, Error, Result};

/// A vector with less than this share of its length outside a span lies in it, up to rounding error.
const DEPENDENT: f64 = 1e-12;

/// A zero matrix. A large one is quicker to make and to fill than with `Mat::zeros`.
pub fn zeros(rows: usize, columns: usize) -> Mat<f64> {
    linalg::zeros(rows, columns)
}

/// The matrix product A·B.
///
/// # Panics
/// If the number of A's columns is not the number of B's rows.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    linalg::product(a, b)
}

/// The singular values of a matrix, descending, and its right singular vectors as columns.
pub fn right_singular_vectors(matrix: MatRef<'_, f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    if matrix.nrows() == 0 || matrix.ncols() == 0 {
        return Ok((Vec::new(), Mat::zeros(matrix.ncols(), 0)));
    }
    linalg::thin_svd(matrix).map(|svd| (svd.values, svd.v)).map_err(Error::problem)
}

/// Flips columns so that each one's largest entry is positive, as in PCA's basis. An SVD's own signs change with the
/// order of the rows.
pub fn with_fixed_signs(basis: Basis) -> Basis {
    subspan_core::with_fixed_signs(basis)
}

/// Orthonormal columns, of which the first j span the first j independent vectors given.
///
/// ```
/// use subspan_projection::linalg::Orthonormal;
///
/// let mut span = Orthonormal::new(3);
/// assert!(span.push(&[0.0, 2.0, 0.0]));
/// assert!(!span.push(&[0.0, -1.0, 0.0]));
/// assert_eq!(span.completed(2), subspan_projection::faer::mat![[0.0, 1.0], [1.0, 0.0], [0.0, 0.0]]);
/// ```
#[derive(Clone, Debug)]
pub struct Orthonormal(linalg::Orthonormal);

impl Orthonormal {
    /// An empty set of columns, each of which will have `dimension` entries.
    pub fn new(dimension: usize) -> Self {
        Orthonormal(linalg::Orthonormal::new(dimension))
    }

    /// The same as a [`push`](Self::push) of each column in turn, but faster.
    pub fn from_columns(columns: MatRef<'_, f64>) -> Result<Self> {
        Orthonormal::from_matrix(columns.to_owned())
    }

    /// As [`from_columns`](Self::from_columns), but in the matrix's own memory where that is possible.
    pub fn from_matrix(columns: Mat<f64>) -> Result<Self> {
        let (span, _) = linalg::Orthonormal::from_columns(columns, DEPENDENT).map_err(Error::problem)?;
        Ok(Orthonormal(span))
    }

    /// Adds the part of `vector` outside the span. Returns false, and adds nothing, if that is only rounding error.
    ///
    /// # Panics
    /// If `vector` has another dimension.
    pub fn push(&mut self, vector: &[f64]) -> bool {
        self.0.push(vector.to_vec(), DEPENDENT)
    }

    /// The number of columns.
    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// The orthonormal columns so far.
    pub fn columns(&self) -> MatRef<'_, f64> {
        self.0.columns()
    }

    /// The first k ≤ `dimension` columns. If there are fewer than k, the axes e₁, e₂, … are pushed until there are
    /// enough.
    pub fn completed(mut self, k: usize) -> Basis {
        self.0.complete(k);
        let mut basis = self.0.into_matrix();
        basis.truncate(basis.nrows(), k.min(basis.ncols()));
        basis
    }
}
