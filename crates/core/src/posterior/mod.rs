//! Step 2: the full model's posterior, apart from the labels.

mod by_gram;
mod factored;

pub(crate) use by_gram::ByGram;
pub(crate) use factored::Factored;
use faer::{Mat, MatRef};

use crate::linalg::product;
use crate::{Dataset, Error, GramOf, Result, Sds};

/// Scoring a joint covariance of this many rows takes about 15 GB.
const MOST_JOINT_ROWS: usize = 15_000;

/// About how many entries of rows are whitened at once.
const BLOCK_VALUES: usize = 1 << 22;

/// The posterior of the weights on all the features.
#[derive(Debug)]
pub struct Posterior {
    sds: Sds,
    pub(crate) solver: Solver,
}

#[derive(Debug)]
pub(crate) enum Solver {
    Factored(Factored),
    ByGram(ByGram),
}

impl Posterior {
    /// The posterior given the rows of `train`. `query` holds any other rows that will be predicted.
    pub fn new(train: &Dataset, query: Option<&Dataset>, sds: Sds) -> Result<Posterior> {
        let others = query.filter(|query| !query.shares_inputs(train));
        if let Some(test) = others.filter(|test| test.width() != train.width()) {
            let (train, test) = (train.width(), test.width());
            return Err(Error::data(format!("the training rows have {train} features, but the test rows {test}")));
        }
        if (train.is_large() || others.is_some_and(Dataset::is_large))
            && let Some(solver) = ByGram::new(train, query, sds)?
        {
            return Ok(Posterior { sds, solver: Solver::ByGram(solver) });
        }
        Ok(Posterior { sds, solver: Solver::Factored(Factored::new(train, others, sds)?) })
    }

    /// The predictive mean and sd, noise included, of each of some `rows`. The cost is linear in their number.
    pub fn predict(train: &Dataset, rows: &Dataset, sds: Sds) -> Result<(Vec<f64>, Vec<f64>)> {
        let posterior = Posterior::new(train, None, sds)?;
        let variances = match &posterior.solver {
            Solver::Factored(solver) => solver.variances_anywhere(rows)?,
            Solver::ByGram(solver) => solver.variances(rows, || rows.products().squared_lengths())?,
        };
        Ok((posterior.means(train, rows)?, variances.iter().map(|variance| sds.noise() * variance.sqrt()).collect()))
    }

    /// σ and λ.
    pub fn sds(&self) -> Sds {
        self.sds
    }

    /// About the rounding error that a Gram matrix gives the predictive variances over σ². It is 0 without one.
    pub fn gram_error(&self) -> f64 {
        match &self.solver {
            Solver::Factored(_) => 0.0,
            Solver::ByGram(solver) => solver.error,
        }
    }

    /// The posterior mean μ, for the labels of `train`.
    pub fn mean(&self, train: &Dataset) -> Result<Vec<f64>> {
        match &self.solver {
            Solver::Factored(solver) => solver.mean(train),
            Solver::ByGram(solver) => solver.mean(train),
        }
    }

    /// The posterior covariance times d-vectors.
    pub fn covariance_times(&self, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        match &self.solver {
            Solver::Factored(solver) => Ok(solver.covariance_times(columns)),
            Solver::ByGram(solver) => solver.covariance_times(columns),
        }
    }

    /// The predictive variance over σ² of each of the `query` rows, which no label changes.
    pub fn variances(&self, query: &Dataset) -> Result<Vec<f64>> {
        match &self.solver {
            Solver::Factored(solver) => solver.variances(query),
            // The joint predictive has made their Gram matrix already.
            Solver::ByGram(solver) => solver.variances(query, || {
                Ok(query.grams().matrix(GramOf::Rows)?.diagonal().column_vector().iter().copied().collect())
            }),
        }
    }

    /// The joint predictive covariance of the `query` rows, beyond the noise and over σ².
    pub fn covariance(&self, query: &Dataset) -> Result<Mat<f64>> {
        if query.count() > MOST_JOINT_ROWS {
            let problem = format!("a joint covariance may have {MOST_JOINT_ROWS} rows, and this has {}", query.count());
            return Err(Error::data(problem).remedy("use fewer test rows, or only the covariance's diagonal"));
        }
        self.covariances(query, query.count())
    }

    /// Each example's diagonal block of the joint predictive covariance, one below the other.
    pub fn blocks(&self, query: &Dataset) -> Result<Mat<f64>> {
        self.covariances(query, query.block())
    }

    /// The diagonal blocks of this `size`.
    fn covariances(&self, query: &Dataset, size: usize) -> Result<Mat<f64>> {
        let mut blocks = Mat::zeros(query.count(), size);
        let whitened = |rows| match &self.solver {
            Solver::Factored(solver) => Ok(solver
                .whiten(query.products().tile(rows, 0..query.width(), &mut Vec::new())?, self.sds.noise().recip())),
            Solver::ByGram(solver) => solver.whitened_rows(query, rows),
        };
        let whole = match &self.solver {
            Solver::ByGram(solver) => solver.covariance_by_rows(query)?,
            Solver::Factored(_) => None,
        };
        let step = (BLOCK_VALUES / query.width()).max(256).next_multiple_of(size);
        for first in (0..query.count()).step_by(step) {
            let rows = first..query.count().min(first + step);
            let root = if whole.is_none() { whitened(rows.clone())? } else { Mat::new() };
            for start in rows.step_by(size) {
                let mut block = blocks.as_mut().subrows_mut(start, size);
                match &whole {
                    Some(covariance) => block.copy_from(covariance.submatrix(start, start, size, size)),
                    None => {
                        let example_root = root.subrows(start - first, size);
                        block.copy_from(product(example_root, example_root.transpose()));
                    }
                }
            }
        }
        Ok(blocks)
    }

    /// The predictive mean of each of the `query` rows, for the labels of `train`.
    pub(crate) fn means(&self, train: &Dataset, query: &Dataset) -> Result<Vec<f64>> {
        match &self.solver {
            Solver::Factored(solver) => solver.means(train, query),
            Solver::ByGram(solver) => solver.means(train, query),
        }
    }
}

/// One more than each whitened row's sum of squares.
fn variances_of(whitened: MatRef<'_, f64>) -> Vec<f64> {
    let mut variances = vec![1.0; whitened.nrows()];
    for column in whitened.col_iter() {
        variances.iter_mut().zip(column.iter()).for_each(|(sum, z)| *sum += z * z);
    }
    variances
}
