//! Cross-validation: the training rows are dealt into folds, and each is held out in turn.

use std::fmt;
use std::sync::Arc;

use subspan_message::{Error, Result, set, text};

use crate::deal::{Units, deal};
use crate::recipe::{Prepared, Recipe};
use crate::store::Store;

/// The training rows before anything was fitted to them. Clones share them.
#[derive(Clone)]
pub struct Pool {
    store: Arc<Store>,
    units: Arc<Units>,
    recipe: Arc<Recipe>,
}

impl Pool {
    pub(crate) fn new(store: Arc<Store>, recipe: Recipe) -> Pool {
        Pool { units: Arc::new(Units::of(&store)), store, recipe: Arc::new(recipe) }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.store.rows
    }

    /// The most folds: one for each group, or else for each row. That many are always dealt alike.
    pub fn most_folds(&self) -> usize {
        self.units.count
    }

    /// Refuses a number of folds that these rows cannot fill.
    pub fn check(&self, folds: usize) -> Result<()> {
        let (file, most) = (&self.store.file, self.units.count);
        if (2..=most).contains(&folds) {
            return Ok(());
        }
        let remedy =
            if most < 2 { "cross-validation needs at least 2".to_owned() } else { format!("give 2 to {most} folds") };
        Err(Error::setting("cv", text!("{}: {file} has {}", set("cv", folds), self.units.counted())).remedy(remedy))
    }

    /// Deals the rows into folds of nearly equal size. `uniform` yields draws in [0, 1).
    pub fn deal(&self, folds: usize, uniform: &mut dyn FnMut() -> f64) -> Result<Folds<'_>> {
        self.check(folds)?;
        Ok(Folds { pool: self, count: folds, of_unit: self.units.folds(folds, uniform) })
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Pool({} rows of {})", self.store.rows, self.store.file)
    }
}

/// One deal of a [`Pool`].
#[derive(Debug)]
pub struct Folds<'a> {
    pool: &'a Pool,
    count: usize,
    of_unit: Vec<usize>,
}

impl Folds<'_> {
    /// The number of folds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The fold that holds out a row.
    pub fn of_row(&self, row: usize) -> usize {
        self.of_unit[self.pool.units.of_row(row)]
    }

    /// The problem whose test rows are one fold. Its levels and its preprocessing see only the other rows.
    pub fn hold_out(&self, fold: usize) -> Result<Prepared> {
        let [train, test] = deal(&self.pool.store, |row| self.of_row(row) == fold)?;
        self.pool.recipe.prepare(train, Some(test), None)
    }
}
