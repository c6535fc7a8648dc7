//! The posterior of a large problem, from M = Gram + I/t², where t = λ/σ.
//!
//! With the Gram matrix of the columns, the posterior precision is M/σ². With that of the rows, the posterior
//! covariance is λ²(I − XᵀM⁻¹X), and nothing is d×d.

use faer::{Mat, MatRef};

use super::variances_of;
use crate::divergence::ROUNDING;
use crate::grams::RootCell;
use crate::linalg::threaded::{add_outer, transposed_product};
use crate::linalg::{
    Cholesky, apply, column, copy_of, into_scaled, into_vector, product, well_conditioned_root, with_scaled_rows, zeros,
};
use crate::parallel::ranges;
use crate::route::gram_for;
use crate::{Dataset, GramOf, Lazy, Result, Sds, numerical_error};

/// About how many whitened entries of test rows are held at once.
const WHITENED_VALUES: usize = 1 << 22;

#[derive(Debug)]
pub(crate) struct ByGram {
    pub train: Dataset,
    sds: Sds,
    of: GramOf,
    /// eps·t²·‖X‖², training and query rows together.
    pub error: f64,
    /// Whether the query is the training rows. Their eigenvectors are then needed anyway, and stand in for the root.
    pub is_own_query: bool,
    root: RootCell,
    /// X·X*ᵀ, for the query.
    cross: Lazy<Mat<f64>>,
}

impl ByGram {
    /// The posterior by a Gram matrix. `None` if that loses too many digits, so that QR should take over.
    pub fn new(train: &Dataset, query: Option<&Dataset>, sds: Sds) -> Result<Option<ByGram>> {
        let others = query.filter(|query| !query.shares_inputs(train));
        let others_norm = others.map_or(Ok(0.0), |others| others.grams().norm())?;
        let error = f64::EPSILON * (sds.prior() / sds.noise()).powi(2) * (train.grams().norm()? + others_norm);
        let of = gram_for(train.count(), others.map_or(0, Dataset::count), train.width());
        let solver = ByGram {
            train: train.clone(),
            sds,
            of,
            error,
            is_own_query: query.is_some() && others.is_none(),
            root: train.grams().root_cell(of, (sds.noise() / sds.prior()).powi(2)),
            cross: Lazy::default(),
        };
        let is_in_range = solver.ratio().is_normal() && solver.ratio().recip().is_normal();
        Ok(train.load(others).accepts(if is_in_range { error } else { f64::INFINITY })?.then_some(solver))
    }

    /// t².
    pub fn ratio(&self) -> f64 {
        (self.sds.prior() / self.sds.noise()).powi(2)
    }

    fn root(&self) -> Result<&Cholesky> {
        self.root.get(|| {
            let root = Cholesky::new(self.train.grams().matrix(self.of)?, self.ratio().recip());
            root.ok_or_else(|| numerical_error("the posterior"))
        })
    }

    fn cross(&self, query: &Dataset) -> Result<&Mat<f64>> {
        self.cross.get(|| self.train.products().cross_gram(query.products()))
    }

    /// M⁻¹ times the columns.
    fn solve(&self, mut columns: Mat<f64>) -> Result<Mat<f64>> {
        if !self.is_own_query {
            self.root()?.solve(columns.as_mut());
            return Ok(columns);
        }
        let (eigen, ridge) = (self.train.grams().eigen()?, self.ratio().recip());
        let shrunk =
            with_scaled_rows(eigen.coordinates(columns).as_ref(), |i| (eigen.values[i].max(0.0) + ridge).recip());
        Ok(eigen.times(shrunk.as_ref()))
    }

    /// The weights of the rows, or those of the features, that make the posterior mean.
    fn solution(&self, train: &Dataset) -> Result<Mat<f64>> {
        self.solve(column(if self.of == GramOf::Rows { train.labels()? } else { train.cross_moment()? }).to_owned())
    }

    pub fn mean(&self, train: &Dataset) -> Result<Vec<f64>> {
        let solution = self.solution(train)?;
        Ok(into_vector(if self.of == GramOf::Rows { train.transpose_times(solution.as_ref())? } else { solution }))
    }

    /// The length of the posterior mean in whitened coordinates.
    pub fn whitened_length(&self, train: &Dataset) -> Result<f64> {
        let solution = self.solution(train)?;
        let square = match self.of {
            GramOf::Rows => apply(train.grams().operator(self.of)?(solution.as_ref()).transpose(), train.labels()?),
            GramOf::Columns => apply(solution.transpose(), train.cross_moment()?),
        };
        Ok(square[0].max(0.0).sqrt() / self.sds.noise())
    }

    pub fn covariance_times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        if self.of == GramOf::Columns {
            return Ok(into_scaled(self.solve(columns.to_owned())?, self.sds.noise().powi(2)));
        }
        let prior = self.sds.prior().powi(2);
        self.minus_explained(into_scaled(columns.to_owned(), prior), into_scaled(self.train.times(columns)?, prior))
    }

    /// V − XᵀM⁻¹XV, given XV.
    fn minus_explained(&self, mut columns: Mat<f64>, images: Mat<f64>) -> Result<Mat<f64>> {
        let weights = into_scaled(self.solve(images)?, -1.0);
        self.train.products().add_transpose_times(columns.as_mut(), weights.as_ref())?;
        Ok(columns)
    }

    /// The posterior covariance times combinations of `rows`, which [`covariance_at`](Self::covariance_at) gave.
    pub fn covariance_times_rows(&self, rows: &Dataset, weights: Mat<f64>) -> Result<Mat<f64>> {
        if self.of == GramOf::Columns {
            return self.covariance_times(rows.transpose_times(weights.as_ref())?.as_ref());
        }
        let weights = into_scaled(weights, self.sds.prior().powi(2));
        self.minus_explained(
            rows.transpose_times(weights.as_ref())?,
            product(self.cross(rows)?.as_ref(), weights.as_ref()),
        )
    }

    /// At most d rows with the Gram matrix of `query`, and the lower triangle of their predictive covariance beyond
    /// the noise, over σ².
    pub fn covariance_at(&self, query: &Dataset) -> Result<(Dataset, Mat<f64>)> {
        if self.of == GramOf::Rows {
            let (whitened, mut covariance) = (self.whitened_cross(query)?, query.grams().matrix(GramOf::Rows)?);
            add_outer(covariance.as_mut(), whitened.transpose(), whitened.transpose(), -1.0);
            return Ok((query.clone(), into_scaled(covariance, self.ratio())));
        }
        let rows = if query.is_wide() { query.clone() } else { Dataset::new(root_rows(query)?)? };
        let mut whitened = zeros(rows.width(), rows.count());
        for some in ranges(0..rows.count(), 32) {
            let buffer = &mut Vec::new();
            whitened
                .get_mut(.., some.clone())
                .copy_from(rows.products().tile(some, 0..rows.width(), buffer)?.transpose());
        }
        self.root()?.whiten(whitened.as_mut());
        let mut covariance = Mat::zeros(rows.count(), rows.count());
        add_outer(covariance.as_mut(), whitened.transpose(), whitened.transpose(), 1.0);
        Ok((rows, covariance))
    }

    /// The size below which an eigenvalue of the predictive covariance is rounding error.
    pub fn rounding_of_variances(&self, largest: f64) -> f64 {
        // By the rows, the covariance is a difference of two matrices as large as the Gram matrix.
        let cancelled = if self.of == GramOf::Rows { 4.0 * self.error } else { 0.0 };
        cancelled + ROUNDING * largest
    }

    fn whitened_cross(&self, query: &Dataset) -> Result<Mat<f64>> {
        let mut whitened = copy_of(self.cross(query)?.as_ref());
        self.root()?.whiten(whitened.as_mut());
        Ok(whitened)
    }

    /// By the Gram matrix of the rows: the query's predictive covariance beyond the noise, over σ².
    pub fn covariance_by_rows(&self, query: &Dataset) -> Result<Option<Mat<f64>>> {
        let lower = (self.of == GramOf::Rows).then(|| self.covariance_at(query)).transpose()?;
        Ok(lower.map(|(_, lower)| Mat::from_fn(lower.nrows(), lower.ncols(), |i, j| lower[(i.max(j), i.min(j))])))
    }

    /// By the Gram matrix of the columns: a root of the predictive covariance, for some of the query's rows.
    pub fn whitened_rows(&self, query: &Dataset, rows: std::ops::Range<usize>) -> Result<Mat<f64>> {
        let mut whitened = copy_of(query.products().tile(rows, 0..query.width(), &mut Vec::new())?.transpose());
        self.root()?.whiten(whitened.as_mut());
        Ok(whitened.transpose().to_owned())
    }

    /// The predictive variance over σ² of each query row. `lengths` gives the rows' squared lengths, if those are
    /// needed.
    pub fn variances(&self, query: &Dataset, lengths: impl Fn() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        if self.of == GramOf::Rows {
            let (whitened, lengths) = (self.whitened_cross(query)?, lengths()?);
            let unexplained = |i: usize| (lengths[i] - whitened.col(i).squared_norm_l2()).max(0.0);
            return Ok((0..query.count()).map(|i| 1.0 + self.ratio() * unexplained(i)).collect());
        }
        let (inverse, mut variances) = (self.root()?.inverse(), Vec::with_capacity(query.count()));
        for rows in ranges(0..query.count(), (WHITENED_VALUES / query.width()).max(256)) {
            variances.extend(variances_of(query.products().times(rows, inverse.transpose())?.as_ref()));
        }
        Ok(variances)
    }

    /// The predictive mean of each of the `rows`, which are the query, or what [`covariance_at`](Self::covariance_at)
    /// gave for it.
    pub fn means(&self, train: &Dataset, rows: &Dataset) -> Result<Vec<f64>> {
        let solution = self.solution(train)?;
        Ok(into_vector(match self.of {
            GramOf::Rows => transposed_product(self.cross(rows)?.as_ref(), solution.as_ref()),
            GramOf::Columns => rows.times(solution.as_ref())?,
        }))
    }
}

/// At most d rows with the Gram matrix of more than d.
fn root_rows(rows: &Dataset) -> Result<Mat<f64>> {
    if let Some(root) = well_conditioned_root(rows.grams().matrix(GramOf::Columns)?) {
        return Ok(root);
    }
    let eigen = rows.grams().eigen()?;
    let lengths =
        Mat::from_fn(rows.width(), rows.width(), |i, j| if i == j { eigen.values[i].max(0.0).sqrt() } else { 0.0 });
    Ok(eigen.times(lengths.as_ref()).transpose().to_owned())
}
