//! The rows of a fit, and of each of its folds, which the targets and the steps of the fit share.

use std::sync::Arc;

use subspan_core::{Dataset, FullVariance, GivenProblem, Lazy, Mean, Sds, map_in_parallel};
use subspan_data::{Folds, Pool, Prepared, Rows};
use subspan_generators::{Draws, files};

use crate::{Activity, ErrorKind, Result};

/// Preprocessed rows with all their targets.
pub(super) struct Datasets {
    train: Dataset,
    test: Option<Dataset>,
    reference: Option<Dataset>,
    pub is_centred: bool,
    variance: Lazy<Arc<FullVariance>>,
}

impl Datasets {
    pub fn new(rows: &Prepared, most_bytes: f64) -> Result<Datasets> {
        let [test, reference] = [&rows.test, &rows.reference].map(|rows| rows.as_ref().map(Rows::dataset).transpose());
        let (train, is_centred) = (rows.train.dataset()?.holding_at_most(most_bytes), rows.preparation.is_centred());
        Ok(Datasets { train, test: test?, reference: reference?, is_centred, variance: Lazy::default() })
    }

    pub fn train(&self, target: usize) -> Dataset {
        self.train.with_target(target)
    }

    /// The training rows stand in for test rows that are not given.
    pub fn test(&self, target: usize) -> Dataset {
        self.test.as_ref().unwrap_or(&self.train).with_target(target)
    }

    /// The training rows, less the one that centring takes.
    pub fn observations(&self) -> usize {
        self.train.count() - usize::from(self.is_centred)
    }

    pub fn has_test_rows(&self) -> bool {
        self.test.is_some()
    }

    pub fn problem(&self, target: usize, sds: Sds, mean: Mean) -> GivenProblem {
        GivenProblem::new(self.train(target), self.test(target), sds, mean).with_reference(self.reference.clone())
    }

    pub fn full_variance(&self) -> Result<&Arc<FullVariance>> {
        self.variance.get(|| FullVariance::of(&self.train).map(Arc::new))
    }

    /// The share of a new row's variance under the full model that is noise, as the mean over rows that are left out.
    pub fn noise_share(&self, sds: Sds) -> Result<f64> {
        let observations = self.observations().max(1);
        let unfitted = self.full_variance()?.unfitted(sds, observations).sum / observations as f64;
        // That is the share for a row of the mean weight, and a new row has the weight 1.
        let mean_weight = self.train.total_weight() / self.train.count() as f64;
        Ok((unfitted * mean_weight / (unfitted * mean_weight + (1.0 - unfitted))).max(f64::MIN_POSITIVE))
    }
}

/// The folds of a fit. Nothing is drawn or read until it is needed.
pub(super) struct FoldDatasets<'a> {
    pub pool: &'a Pool,
    pub count: usize,
    pub draws: Draws,
    pub most_bytes: f64,
    pub in_parallel: bool,
    pub activity: &'a Activity,
    pub folds: Lazy<Folds<'a>>,
    /// A cell for each fold, if there is room to keep them.
    pub kept: Vec<Lazy<Datasets>>,
}

impl FoldDatasets<'_> {
    fn folds(&self) -> Result<&Folds<'_>> {
        self.folds.get(|| files::draw_folds(self.pool, self.count, &self.draws))
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.count).collect()
    }

    /// All but those that train on under half as many rows as another, whose models are too unlike the final one.
    pub fn representative(&self) -> Result<Vec<usize>> {
        let sizes = self.folds()?.sizes();
        let most = sizes.iter().map(|[train, _]| *train).max().unwrap_or(0);
        Ok((0..self.count).filter(|&fold| 2 * sizes[fold][0] >= most).collect())
    }

    /// The last of `some` folds, until they hold out so many rows or groups.
    pub fn holding_out(&self, mut some: Vec<usize>, wanted: usize) -> Result<Vec<usize>> {
        let (sizes, mut rows) = (self.folds()?.sizes(), wanted as f64 * self.pool.rows_together());
        let mut first = some.len();
        while first > 0 && rows > 0.0 {
            first -= 1;
            rows -= sizes[some[first]][1] as f64;
        }
        Ok(some.split_off(first))
    }

    /// What `work` gives for each of some folds, which it gets with their numbers.
    ///
    /// A fold whose training rows give the evidence nothing to go by, as with constant labels, is passed over unless
    /// all of them are like that.
    pub fn each<T: Send>(
        &self,
        some: Vec<usize>,
        work: impl Fn(usize, &Datasets) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let folds = self.folds()?;
        let one = |fold: usize| {
            self.activity.check()?;
            let (unkept, read) = (Lazy::default(), || Datasets::new(&folds.hold_out(fold)?, self.most_bytes));
            let outcome = self.kept.get(fold).unwrap_or(&unkept).get(read).and_then(|rows| work(fold, rows));
            outcome.map_err(|error| error.preceded_by(format!("fold {} of {}: ", fold + 1, self.count)))
        };
        let unless_passed_over = |fold: usize| match one(fold) {
            Err(error) if error.kind() != ErrorKind::NoEvidence => Err(error),
            outcome => Ok(outcome),
        };
        let mut outcomes: Vec<Result<T>> = self.activity.during("cross-validating", || match self.in_parallel {
            true => map_in_parallel(some, unless_passed_over),
            false => some.into_iter().map(unless_passed_over).collect(),
        })?;
        if outcomes.iter().any(Result::is_ok) {
            outcomes.retain(Result::is_ok);
        }
        outcomes.into_iter().collect()
    }
}
