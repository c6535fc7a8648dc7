//! The Gram matrices of large rows, and what is worked out from them: each at most once, and only if it is needed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use faer::{Mat, MatRef};

use crate::linalg::threaded::transposed_product;
use crate::linalg::{
    Cholesky, Eigen, TopPairs, Tridiagonal, column, copy_of, into_vector, is_in_range, top_eigenvalue, top_pairs,
};
use crate::parallel::{lock, ranges};
use crate::products::Operator;
use crate::{Error, GramOf, Lazy, Products, Result};

/// An eigenvalue below this share of the largest has lost half of its digits.
const LEAST_SOUND: f64 = 1e-8;

/// As [`LEAST_SOUND`], for the last of the top eigenvalues that are found by iteration.
const LEAST_TOP: f64 = 1e-6;

/// An eigenvalue counts for the evidence from this many times its usual rounding error.
const RESOLVED: f64 = 8.0;

/// A larger Gram matrix of sparse rows takes longer to make than the products that it would save.
const MOST_SPARSE: usize = 4096;

/// The Cholesky factor of a Gram matrix with a ridge.
pub(crate) type RootCell = Arc<Lazy<Cholesky>>;

type TopCell = Lazy<Option<Arc<TopPairs>>>;

#[derive(Default)]
pub(crate) struct GramCells {
    of_rows: Lazy<Mat<f64>>,
    of_columns: Lazy<Mat<f64>>,
    norm: Lazy<f64>,
    reduced: Lazy<Arc<Tridiagonal>>,
    rank: Lazy<Rank>,
    eigen: Lazy<Eigen>,
    top: Mutex<BTreeMap<usize, Arc<TopCell>>>,
    /// The Cholesky factor for the latest ridge only, since a sweep over the sds asks for many.
    root: Mutex<Option<(GramOf, f64, RootCell)>>,
}

/// What the smaller Gram matrix shows of the singular values of X.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rank {
    /// The number of eigenvalues above the worst case of their rounding error.
    pub count: usize,
    /// The worst case of the eigenvalues' rounding error.
    pub rounding: f64,
    /// The number of eigenvalues well above the usual size of their rounding error. The evidence uses these.
    pub resolved: usize,
    /// The usual size of the eigenvalues' rounding error.
    pub usual_error: f64,
    /// Whether some unresolved eigenvalues are not zero either, but were drowned by the largest.
    pub hides_some: bool,
    /// Whether all the eigenvalues are known well enough that QR would give the same.
    pub is_sound: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Grams<'a> {
    pub products: &'a dyn Products,
    pub cells: &'a GramCells,
    pub most_bytes: f64,
}

impl<'a> Grams<'a> {
    /// The smaller of the two Gram matrices, whose eigenvalues and eigenvectors are used.
    pub fn smaller(self) -> GramOf {
        let (count, width) = self.products.shape();
        if count <= width { GramOf::Rows } else { GramOf::Columns }
    }

    pub fn size(self) -> usize {
        self.size_of(self.smaller())
    }

    fn size_of(self, of: GramOf) -> usize {
        let (count, width) = self.products.shape();
        if of == GramOf::Rows { count } else { width }
    }

    /// Forms a Gram matrix. A fit of sparse rows is planned without one, so a projection that needs one too large is
    /// refused here.
    fn made(self, of: GramOf) -> Result<Mat<f64>> {
        /// The Gram matrix, its reduction, its eigenvectors, and two more squares while those are found.
        const SQUARES: f64 = 5.0;
        let (size, gigabytes) = (self.size_of(of), |bytes: f64| bytes / 1e9);
        let bytes = 8.0 * SQUARES * (size as f64).powi(2);
        if !self.products.is_dense() && size > MOST_SPARSE && bytes > self.most_bytes {
            let [needed, limit] = [bytes, self.most_bytes].map(gigabytes);
            let problem =
                format!("a {size}×{size} Gram matrix needs about {needed:.1} GB, over the limit of {limit} GB");
            return Err(Error::setting("data", problem).remedy("use pls or a random projection, or raise `memory_gb`"));
        }
        self.products.gram(of)
    }

    fn kept(self, of: GramOf) -> Result<&'a Mat<f64>> {
        let cell = if of == GramOf::Rows { &self.cells.of_rows } else { &self.cells.of_columns };
        cell.get(|| self.made(of))
    }

    /// A copy of a Gram matrix, which the caller may overwrite.
    pub fn matrix(self, of: GramOf) -> Result<Mat<f64>> {
        if self.products.gram_operator(of).is_some() { self.made(of) } else { Ok(copy_of(self.kept(of)?.as_ref())) }
    }

    /// Where the factor of a Gram matrix with this `ridge` is kept, for the posteriors at all the query rows.
    pub fn root_cell(self, of: GramOf, ridge: f64) -> RootCell {
        let mut latest = lock(&self.cells.root);
        latest.take_if(|latest| (latest.0, latest.1) != (of, ridge));
        latest.get_or_insert_with(|| (of, ridge, RootCell::default())).2.clone()
    }

    pub fn operator(self, of: GramOf) -> Result<Operator<'a>> {
        if let Some(operator) = self.products.gram_operator(of) {
            return Ok(operator);
        } else if !self.products.is_dense() && self.size_of(of) > MOST_SPARSE {
            return Ok(Box::new(move |columns| self.by_two_products(of, columns)));
        }
        let matrix = self.kept(of)?;
        Ok(Box::new(move |columns: MatRef<'_, f64>| transposed_product(matrix.as_ref(), columns)))
    }

    /// A Gram matrix times `columns`, without forming it. The rows must be sparse, so that they are in memory and
    /// cannot fail to be read.
    fn by_two_products(self, of: GramOf, columns: MatRef<'_, f64>) -> Mat<f64> {
        let (count, width) = self.products.shape();
        let times = |columns: MatRef<'_, f64>| self.products.times(0..count, columns);
        let transpose_times = |columns: MatRef<'_, f64>| {
            let mut out = Mat::zeros(width, columns.ncols());
            self.products.add_transpose_times(out.as_mut(), columns).map(|()| out)
        };
        let mut out = Mat::zeros(columns.nrows(), columns.ncols());
        for some in ranges(0..columns.ncols(), 32) {
            let by_products = match of {
                GramOf::Rows => transpose_times(columns.get(.., some.clone())).and_then(|inner| times(inner.as_ref())),
                GramOf::Columns => {
                    times(columns.get(.., some.clone())).and_then(|inner| transpose_times(inner.as_ref()))
                }
            };
            out.get_mut(.., some).copy_from(by_products.expect("sparse rows are in memory"));
        }
        out
    }

    /// About ‖X‖₂², which sets every rounding error. It is infinite if the squares overflow or underflow.
    pub fn norm(self) -> Result<f64> {
        let norm = self.cells.norm.get(|| {
            let operator = self.operator(self.smaller())?;
            let norm = top_eigenvalue(self.size(), 3, |vector| *vector = into_vector(operator(column(vector))));
            Ok(if is_in_range(norm) { norm } else { f64::INFINITY })
        });
        norm.copied()
    }

    /// The norm, if a Gram matrix has been used.
    pub fn known_norm(self) -> Option<f64> {
        self.cells.norm.known().copied()
    }

    pub fn reduced(self) -> Result<&'a Arc<Tridiagonal>> {
        self.cells.reduced.get(|| Ok(Arc::new(Tridiagonal::new(self.matrix(self.smaller())?)?)))
    }

    pub fn eigen(self) -> Result<&'a Eigen> {
        self.cells.eigen.get(|| Eigen::new(self.reduced()?.clone()))
    }

    /// The top k eigenpairs, unless they tie or are blurred, or the full decomposition is the shorter way.
    pub fn top(self, k: usize) -> Result<Option<Arc<TopPairs>>> {
        let cell = lock(&self.cells.top).entry(k).or_default().clone();
        let pairs = cell.get(|| {
            if self.norm()?.is_infinite() {
                return Ok(None);
            }
            // A matrix is read from memory for each block, which makes a wider one nearly free.
            let block = if self.products.gram_operator(self.smaller()).is_some() { 2 } else { 4 };
            let pairs = top_pairs(self.size(), k, block, &self.operator(self.smaller())?)?;
            Ok(pairs.filter(|pairs| pairs.values[k - 1] >= LEAST_TOP * pairs.values[0]).map(Arc::new))
        });
        pairs.cloned()
    }

    pub fn rank(self) -> Result<Rank> {
        let rank = self.cells.rank.get(|| {
            if self.norm()?.is_infinite() {
                let (rounding, usual_error) = (f64::INFINITY, f64::INFINITY);
                return Ok(Rank { count: 0, rounding, resolved: 0, usual_error, hides_some: true, is_sound: false });
            }
            let (values, (rows, width)) = (self.reduced()?.values()?, self.products.shape());
            let (size, largest) = (values.len(), values[0]);
            let above = |cut: f64| values.iter().take_while(|&&value| value > cut).count();
            let rounding = 32.0 * (rows.max(width) as f64).sqrt() * f64::EPSILON * largest;
            // A negative eigenvalue is nothing but error.
            let usual_error = (f64::EPSILON * largest).max(-values[size - 1]);
            let (count, least) = (above(rounding), values[above(rounding) - 1]);
            // A few features in huge units leave a low rank, and can hide the others even from the null vector.
            let is_sound = least >= LEAST_SOUND * largest
                && 2 * count >= size
                && (count == size || self.null_image(rounding)? <= rounding / least.sqrt());
            if is_sound {
                return Ok(Rank { count, rounding, resolved: count, usual_error, hides_some: false, is_sound });
            }
            let cut = (RESOLVED * usual_error).min(rounding);
            let (resolved, least) = (above(cut), values[above(cut) - 1]);
            // A true null vector's image is the error that it takes from the least eigenvector, or that of the product.
            let most_image = (usual_error / least.sqrt()).max(rounding / largest.sqrt());
            let has_gap = least > RESOLVED * cut;
            let hides_some = resolved < size && (!has_gap || self.null_image(cut)? > most_image);
            Ok(Rank { count, rounding, resolved, usual_error, hides_some, is_sound })
        });
        rank.copied()
    }

    /// The length of a null vector's image under X itself, which has twice the digits that the Gram matrix has.
    fn null_image(self, rounding: f64) -> Result<f64> {
        let (vector, (count, width)) = (self.reduced()?.null_vector(rounding), self.products.shape());
        if self.smaller() == GramOf::Columns {
            return Ok(self.products.times(0..count, vector.as_ref())?.norm_l2());
        }
        let mut image = Mat::zeros(width, 1);
        self.products.add_transpose_times(image.as_mut(), vector.as_ref())?;
        Ok(image.norm_l2())
    }
}
