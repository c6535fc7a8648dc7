//! A regression problem, as the scorer and the projections see it.

use std::ops::Index;

use crate::{Dataset, FullMean, FullPredictive, Lazy, Mean, Result, Sds, TestRows};

/// The training or the test half of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The training inputs X and their labels y.
    Train,
    /// The test inputs X\* and their labels.
    Test,
}

/// A value for each [`Side`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Sides<T> {
    /// For the training rows.
    pub train: T,
    /// For the test rows.
    pub test: T,
}

impl<T> Sides<T> {
    /// Makes the training side's value first.
    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Sides { train: make(Side::Train), test: make(Side::Test) }
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Train => &self.train,
            Side::Test => &self.test,
        }
    }
}

/// A problem and its full model. Nothing is computed until it is asked for, and then only once.
pub trait Problem: Sync {
    /// A side's rows. Their labels, if any, are not to be read.
    fn inputs(&self, side: Side) -> Result<&Dataset>;
    /// The training rows with their labels.
    fn labelled(&self) -> Result<&Dataset>;
    /// The sds of the noise and the prior, σ and λ.
    fn sds(&self) -> Result<Sds>;
    /// Where the projected model gets its mean.
    fn mean(&self) -> Mean;
    /// The full model's joint predictive at a side's inputs, apart from the labels.
    fn predictive(&self, side: Side) -> Result<&FullPredictive>;
    /// What the training labels add to that.
    fn full_mean(&self, side: Side) -> Result<&FullMean>;
    /// The full model's prediction of each test row, with the test labels if there are any.
    fn test_rows(&self) -> Result<&TestRows>;
}

/// A [`Problem`] whose rows are at hand.
#[derive(Debug)]
pub struct GivenProblem {
    rows: Sides<Dataset>,
    sds: Sds,
    mean: Mean,
    predictives: Sides<Lazy<FullPredictive>>,
    means: Sides<Lazy<FullMean>>,
    test_rows: Lazy<TestRows>,
}

impl GivenProblem {
    /// `train` has labels. `test` may be a clone of it.
    pub fn new(train: Dataset, test: Dataset, sds: Sds, mean: Mean) -> GivenProblem {
        let (predictives, means, test_rows) = Default::default();
        GivenProblem { rows: Sides { train, test }, sds, mean, predictives, means, test_rows }
    }

    /// A side's rows.
    pub fn rows(&self, side: Side) -> &Dataset {
        &self.rows[side]
    }
}

impl Problem for GivenProblem {
    fn inputs(&self, side: Side) -> Result<&Dataset> {
        Ok(&self.rows[side])
    }

    fn labelled(&self) -> Result<&Dataset> {
        Ok(&self.rows.train)
    }

    fn sds(&self) -> Result<Sds> {
        Ok(self.sds)
    }

    fn mean(&self) -> Mean {
        self.mean
    }

    fn predictive(&self, side: Side) -> Result<&FullPredictive> {
        self.predictives[side].get(|| FullPredictive::new(&self.rows.train, &self.rows[side], self.sds))
    }

    fn full_mean(&self, side: Side) -> Result<&FullMean> {
        self.means[side].get(|| self.predictive(side)?.mean(&self.rows.train))
    }

    fn test_rows(&self) -> Result<&TestRows> {
        self.test_rows.get(|| {
            let (posterior, Sides { train, test }) = (self.predictive(Side::Test)?.posterior(), &self.rows);
            TestRows::new(posterior, &posterior.variances(test)?, train, test)
        })
    }
}
