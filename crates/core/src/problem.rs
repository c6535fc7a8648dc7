//! A problem, which is rows, a likelihood and a prior, as the scorer and the projections see it.

use std::ops::Index;

use subspan_message::{key, text};

use crate::{Dataset, Error, FullMean, FullPredictive, Lazy, Mean, Result, Sds, TestRows};

/// One of the sets of rows of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The training inputs X and their labels y.
    Train,
    /// The test inputs X\* and their labels.
    Test,
    /// Unlabelled rows like those to come. They take no part in the fit or the scores.
    Reference,
}

/// The error for reference rows that a problem lacks.
pub fn no_reference() -> Error {
    Error::setting("reference", "there are no reference rows").remedy(text!(
        "give {} as {}",
        subspan_message::by_front("a file of them", "them"),
        key("reference")
    ))
}

/// A value for each [`Side`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Sides<T> {
    /// For the training rows.
    pub train: T,
    /// For the test rows.
    pub test: T,
    /// For the reference rows.
    pub reference: T,
}

impl<T> Sides<T> {
    /// Calls `make` for each side, starting with the training side.
    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Sides { train: make(Side::Train), test: make(Side::Test), reference: make(Side::Reference) }
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Train => &self.train,
            Side::Test => &self.test,
            Side::Reference => &self.reference,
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
    /// What was taken off the labels to centre them.
    fn label_mean(&self) -> f64 {
        0.0
    }
    /// The full model's joint predictive at a side's inputs, apart from the labels.
    fn predictive(&self, side: Side) -> Result<&FullPredictive>;
    /// What the training labels add to a side's [`predictive`](Self::predictive).
    fn full_mean(&self, side: Side) -> Result<&FullMean>;
    /// The full model's prediction of each test row, with the test labels if there are any.
    fn test_rows(&self) -> Result<&TestRows>;
}

/// A [`Problem`] whose rows the caller gives.
#[derive(Debug)]
pub struct GivenProblem {
    train: Dataset,
    test: Dataset,
    reference: Option<Dataset>,
    sds: Sds,
    mean: Mean,
    predictives: Sides<Lazy<FullPredictive>>,
    means: Sides<Lazy<FullMean>>,
    test_rows: Lazy<TestRows>,
}

impl GivenProblem {
    /// A problem of labelled `train` rows and some `test` rows, which may be a clone of them.
    pub fn new(train: Dataset, test: Dataset, sds: Sds, mean: Mean) -> GivenProblem {
        let (predictives, means, test_rows) = Default::default();
        GivenProblem { train, test, reference: None, sds, mean, predictives, means, test_rows }
    }

    /// Whether the rows are a linearised network's. A network's mean stays its own output, so its rows have no training
    /// labels.
    pub fn is_network(&self) -> bool {
        self.train.examples().is_some()
    }

    /// Adds reference rows to the problem.
    #[must_use]
    pub fn with_reference(self, reference: Option<Dataset>) -> GivenProblem {
        GivenProblem { reference, ..self }
    }

    /// The same model, at other test rows.
    pub fn with_test_rows(&self, test: Dataset) -> GivenProblem {
        let other = GivenProblem::new(self.train.clone(), test, self.sds, self.mean);
        GivenProblem { reference: self.reference.clone(), ..other }
    }

    /// The training rows.
    pub fn train(&self) -> &Dataset {
        &self.train
    }

    /// The test rows.
    pub fn test(&self) -> &Dataset {
        &self.test
    }
}

impl Problem for GivenProblem {
    fn inputs(&self, side: Side) -> Result<&Dataset> {
        match side {
            Side::Train => Ok(&self.train),
            Side::Test => Ok(&self.test),
            Side::Reference => self.reference.as_ref().ok_or_else(no_reference),
        }
    }

    fn labelled(&self) -> Result<&Dataset> {
        Ok(&self.train)
    }

    fn sds(&self) -> Result<Sds> {
        Ok(self.sds)
    }

    fn mean(&self) -> Mean {
        self.mean
    }

    fn predictive(&self, side: Side) -> Result<&FullPredictive> {
        self.predictives[side].get(|| FullPredictive::new(&self.train, self.inputs(side)?, self.sds))
    }

    fn full_mean(&self, side: Side) -> Result<&FullMean> {
        self.means[side].get(|| self.predictive(side)?.mean(&self.train))
    }

    fn test_rows(&self) -> Result<&TestRows> {
        self.test_rows.get(|| {
            let (posterior, Self { train, test, .. }) = (self.predictive(Side::Test)?.posterior(), self);
            TestRows::new(posterior, &posterior.variances(test)?, train, test)
        })
    }
}
