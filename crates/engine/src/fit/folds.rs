//! The rows of a fit, and of each of its folds, which the targets and the steps of the fit share.

use std::sync::Arc;

use subspan_core::{Dataset, FullVariance, GivenProblem, Lazy, Mean, Sds, map_in_parallel};
use subspan_data::{Folds, Pool, Prepared, Rows};
use subspan_generators::{Draws, files};

use crate::{Activity, Result};

/// Preprocessed rows with all their targets.
pub(super) struct Tables {
    train: Dataset,
    test: Option<Dataset>,
    reference: Option<Dataset>,
    pub is_centred: bool,
    variance: Lazy<Arc<FullVariance>>,
}

impl Tables {
    pub fn new(rows: &Prepared, most_bytes: f64) -> Result<Tables> {
        let [test, reference] = [&rows.test, &rows.reference].map(|rows| rows.as_ref().map(Rows::dataset).transpose());
        let (train, is_centred) = (rows.train.dataset()?.holding_at_most(most_bytes), rows.preparation.is_centred());
        Ok(Tables { train, test: test?, reference: reference?, is_centred, variance: Lazy::default() })
    }

    pub fn train(&self, target: usize) -> Dataset {
        self.train.with_target(target)
    }

    /// The training rows stand in for test rows that are not given.
    pub fn test(&self, target: usize) -> Dataset {
        self.test.as_ref().unwrap_or(&self.train).with_target(target)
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
}

/// The folds of a fit. Nothing is drawn or read until it is needed.
pub(super) struct Validation<'a> {
    pub pool: &'a Pool,
    pub count: usize,
    pub draws: Draws,
    pub most_bytes: f64,
    pub in_parallel: bool,
    pub activity: &'a Activity,
    pub folds: Lazy<Folds<'a>>,
    /// A cell for each fold, if there is room to keep them.
    pub kept: Vec<Lazy<Tables>>,
}

impl Validation<'_> {
    fn folds(&self) -> Result<&Folds<'_>> {
        self.folds.get(|| files::draw_folds(self.pool, self.count, &self.draws))
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.count).collect()
    }

    /// The last folds, until they hold out so many `rows`. One that trains on under half as many rows as another is
    /// passed over, since its model is too unlike the final one.
    pub fn telling(&self, mut rows: f64) -> Result<Vec<usize>> {
        let (sizes, mut folds) = (self.folds()?.sizes(), Vec::new());
        let most = sizes.iter().map(|[train, _]| *train).fold(0.0, f64::max);
        for (fold, [train, held]) in sizes.into_iter().enumerate().rev() {
            if rows > 0.0 && 2.0 * train >= most {
                rows -= held;
                folds.push(fold);
            }
        }
        folds.reverse();
        Ok(folds)
    }

    /// What `work` gives for each of some folds, which it gets with their numbers.
    pub fn each<T: Send>(&self, some: Vec<usize>, work: impl Fn(usize, &Tables) -> Result<T> + Sync) -> Result<Vec<T>> {
        let folds = self.folds()?;
        let one = |fold: usize| {
            self.activity.check()?;
            let (own, read) = (Lazy::default(), || Tables::new(&folds.hold_out(fold)?, self.most_bytes));
            let outcome = self.kept.get(fold).unwrap_or(&own).get(read).and_then(|rows| work(fold, rows));
            outcome.map_err(|error| error.preceded_by(format!("fold {} of {}: ", fold + 1, self.count)))
        };
        self.activity.during("cross-validating", || match self.in_parallel {
            true => map_in_parallel(some, one),
            false => some.into_iter().map(one).collect(),
        })
    }
}
