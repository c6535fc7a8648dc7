//! Problems whose rows are given: in users' files, or by a caller.

use std::sync::Arc;

use subspan_core::{Dataset, GivenProblem, Problem};
use subspan_data::{DataOptions, Folds, InputRoot, Loaded, Pool, Preparation, Prepared, Rows, Weighting};
use subspan_message::{Error, key, text};

use crate::{Built, Draws, Holding, Origin, Side, Sizes, Supplier};

/// One problem, the same in every trial.
struct Given {
    train: Dataset,
    test: Dataset,
    reference: Option<Dataset>,
    key: String,
    /// The labels' mean, if the rows were centred.
    centre: Option<f64>,
    holding: Holding,
    /// The rows and the number of folds to cross-validate. `train` and `test` then serve only to check the problem.
    folds: Option<(Pool, usize)>,
}

/// A problem that the caller has made. It has no options and no files.
pub fn at_hand(problem: &GivenProblem) -> Built {
    let (train, test, reference) =
        (problem.train().clone(), problem.test().clone(), problem.inputs(Side::Reference).ok().cloned());
    let (key, centre, folds, options, notices, idle, files) = Default::default();
    let given = Given { train, test, reference, key, centre, holding: Holding::Elsewhere, folds };
    Built { supplier: Arc::new(given), options, notices, idle, files }
}

impl Given {
    fn side(&self, side: Side) -> Option<&Dataset> {
        match side {
            Side::Train => Some(&self.train),
            Side::Test => Some(&self.test),
            Side::Reference => self.reference.as_ref(),
        }
    }
}

impl Supplier for Given {
    fn sizes(&self) -> Sizes {
        let (n, m, d) = (self.train.count(), self.test.count(), self.train.width());
        let folds = self.folds().map(|(_, folds)| folds.max(2));
        folds.map_or(Sizes { n, m, d }, |folds| Sizes { n: n - n / folds, m: n.div_ceil(folds), d })
    }

    fn inputs_origin(&self, _: Side) -> Origin {
        let varies = self.folds().is_some_and(|(pool, folds)| pool.is_random() && folds < pool.most_folds());
        Origin { key: self.key.clone(), varies }
    }

    fn labels_origin(&self, side: Side) -> Option<Origin> {
        self.side(side).filter(|rows| rows.has_labels() || rows.classes().is_some()).map(|_| Origin::default())
    }

    fn inputs(&self, side: Side, _: &Draws) -> subspan_core::Result<Dataset> {
        self.side(side).cloned().ok_or_else(subspan_core::no_reference)
    }

    fn label_mean(&self) -> Option<f64> {
        self.centre
    }

    fn is_network(&self) -> bool {
        self.train.examples().is_some()
    }

    fn has_test_classes(&self) -> bool {
        self.test.classes().is_some()
    }

    fn reference_rows(&self) -> usize {
        self.reference.as_ref().map_or(0, Dataset::count)
    }

    fn holding(&self) -> Holding {
        self.holding
    }

    fn folds(&self) -> Option<(&Pool, usize)> {
        self.folds.as_ref().map(|(pool, folds)| (pool, *folds))
    }
}

/// Reads and checks the files. A fractional split is drawn from `draws`.
pub fn load(
    options: &DataOptions,
    weighting: Weighting,
    root: &InputRoot,
    draws: &Draws,
) -> subspan_core::Result<Loaded> {
    let mut random = draws.stream("split");
    subspan_data::load(options, weighting, root, &mut || random.uniform())
}

/// Cuts a pool into folds, by a trial's `draws`.
pub fn draw_folds<'a>(pool: &'a Pool, folds: usize, draws: &Draws) -> subspan_core::Result<Folds<'a>> {
    let mut random = draws.stream("folds");
    pool.draw_folds(folds, &mut || random.uniform())
}

/// Where these rows are kept.
pub fn holding(rows: [Option<&Rows>; 3]) -> Holding {
    Holding::Files { sparse_entries: rows.into_iter().flatten().filter_map(Rows::sparse_entries).sum() }
}

fn given(
    train: &Rows,
    test: &Rows,
    reference: Option<&Rows>,
    preparation: &Preparation,
    key: String,
) -> subspan_core::Result<Given> {
    let holding = holding([Some(train), Some(test), reference]);
    let reference = reference.map(Rows::dataset).transpose()?;
    let centre = preparation.is_centred().then(|| preparation.label_means()[0]);
    let (train, test) = (train.dataset()?, test.dataset()?);
    Ok(Given { train, test, reference, key, centre, holding, folds: None })
}

/// The problem that holds out one of the `folds`.
pub fn fold(folds: &Folds<'_>, fold: usize) -> subspan_core::Result<Arc<dyn Supplier>> {
    let Prepared { train, test, reference, preparation, .. } = folds.hold_out(fold)?;
    let test = test.as_ref().unwrap_or(&train);
    Ok(Arc::new(given(&train, test, reference.as_ref(), &preparation, String::new())?))
}

pub(crate) fn supplier(loaded: &Loaded, options: &DataOptions) -> subspan_core::Result<Box<dyn Supplier>> {
    if loaded.preparation.label_means().len() > 1 {
        let problem = text!("{} names several columns, and projections are compared for one", key("target"));
        return Err(Error::setting("target", problem).remedy("name one; only a fit takes several"));
    }
    let with_test =
        |test| given(&loaded.train, test, loaded.reference.as_ref(), &loaded.preparation, format!("{options:?}"));
    match (&loaded.test, options.cv) {
        (Some(test), None) => Ok(Box::new(with_test(test)?)),
        (None, Some(folds)) => {
            let folds = Some((loaded.pool.clone(), loaded.pool.folds_for(folds)));
            Ok(Box::new(Given { centre: None, folds, ..with_test(&loaded.train)? }))
        }
        (Some(_), Some(_)) => {
            let problem = text!("{} takes the place of test rows", key("cv"));
            let remedy = text!("leave out either it or {}, {} and {}", key("test"), key("split"), key("test_rows"));
            Err(Error::setting("cv", problem).remedy(remedy))
        }
        (None, None) => {
            Err(Error::setting("test", "there are no test rows").remedy("give `test`, `split`, `test_rows` or `cv`"))
        }
    }
}
