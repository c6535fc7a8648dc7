//! Step 2: the full model's posterior, apart from the labels.

mod by_gram;
mod factored;

pub(crate) use by_gram::ByGram;
pub(crate) use factored::Factored;
use faer::{Mat, MatRef};

use crate::{Dataset, Error, Result, Sds};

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
    /// `query` holds any other rows that will be predicted.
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
            Solver::ByGram(solver) => solver.variances(query),
        }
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
