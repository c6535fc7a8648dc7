//! Which rows are held out: a random share, or each fold of a cross-validation in turn. A group stays together.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use subspan_core::map_in_parallel;
use subspan_formats::Row;
use subspan_message::{Error, Result, counted, key, set, text};

use crate::recipe::{Prepared, Recipe};
use crate::sink::{Sink, Tallied, Tallies};
use crate::store::{Dense, Inputs, Store};
use crate::tally::Tally;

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

    /// The most folds: one for each group, or else for each row. That many are always drawn alike.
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

    /// Cuts the rows into random folds of nearly equal size. `uniform` yields draws in [0, 1).
    pub fn draw_folds(&self, folds: usize, uniform: &mut dyn FnMut() -> f64) -> Result<Folds<'_>> {
        self.check(folds)?;
        Ok(Folds { pool: self, count: folds, of_unit: self.units.folds(folds, uniform) })
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Pool({} rows of {})", self.store.rows, self.store.file)
    }
}

/// One way to cut a [`Pool`] into folds.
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
        let [train, test] = partition(&self.pool.store, |row| self.of_row(row) == fold)?;
        self.pool.recipe.prepare(train, Some(test), None)
    }
}

/// From this width a row is worth a read of its own, and so is not copied when the pool is split.
const WIDE: usize = 1024;

/// The training rows, and then the test rows. `is_test` is asked about each row in turn.
fn partition(pool: &Store, mut is_test: impl FnMut(usize) -> bool) -> Result<[Tallied; 2]> {
    if let Inputs::Dense(dense) = &pool.inputs
        && pool.width >= WIDE
    {
        let (test, train): (Vec<usize>, Vec<usize>) = (0..pool.rows).partition(|&row| is_test(row));
        return Ok([picked(pool, dense, &train)?, picked(pool, dense, &test)?]);
    }
    let (mut train, mut test) = (Sink::new(pool.width), Sink::new(pool.width));
    pool.for_each_row(|row, label| {
        let index = train.rows + test.rows;
        let sink = if is_test(index) { &mut test } else { &mut train };
        sink.groups.extend(pool.groups.get(index));
        sink.push(row, label)
    })?;
    Ok([train.finish(&pool.file)?, test.finish(&pool.file)?])
}

/// Some rows of a wide pool, left where they lie.
fn picked(pool: &Store, dense: &Dense, rows: &[usize]) -> Result<Tallied> {
    let (all_labels, mut labels) = (pool.labels(0..pool.rows)?, Sink::new(1));
    for label in rows.iter().filter_map(|&row| all_labels.get(row)) {
        labels.push(Row::new(&[*label], None), Some(*label))?;
    }
    let labels = labels.finish(&pool.file)?;
    let in_array = rows.iter().map(|&row| dense.picked.as_ref().map_or(row, |picked| picked[row])).collect();
    let store = Store {
        file: pool.file.clone(),
        rows: rows.len(),
        width: pool.width,
        inputs: Inputs::Dense(Dense { picked: Some(in_array), ..dense.clone() }),
        labels: labels.store.labels.clone(),
        groups: rows.iter().filter_map(|&row| pool.groups.get(row).copied()).collect(),
    };
    let tally = |columns: Range<usize>| {
        let mut tally = Tally::new(columns.len());
        store.for_each_piece(columns.clone(), |piece| {
            piece.chunks_exact(columns.len()).for_each(|row| tally.add(Row::new(row, None)))
        })?;
        Ok(tally)
    };
    let features = Tally::side_by_side(map_in_parallel(store.column_runs(), tally)?);
    Ok(Tallied {
        store: Arc::new(store),
        tallies: Arc::new(Tallies { features, labels: labels.tallies.labels.clone() }),
    })
}

/// What is held out whole: each group, or else each row. They are numbered in the order that they come.
struct Units {
    count: usize,
    /// Empty without groups.
    of_row: Vec<usize>,
}

impl Units {
    fn of(pool: &Store) -> Units {
        let mut numbers = HashMap::new();
        let mut number = |group: &u32| {
            let next = numbers.len();
            *numbers.entry(*group).or_insert(next)
        };
        let of_row: Vec<usize> = pool.groups.iter().map(&mut number).collect();
        Units { count: if of_row.is_empty() { pool.rows } else { numbers.len() }, of_row }
    }

    fn of_row(&self, row: usize) -> usize {
        self.of_row.get(row).copied().unwrap_or(row)
    }

    /// "5 groups", or "60 usable rows".
    fn counted(&self) -> String {
        counted(self.count, if self.of_row.is_empty() { "usable row" } else { "group" })
    }

    /// The fold of each unit: in a random order, each joins the fold that has the fewest rows.
    fn folds(&self, folds: usize, uniform: &mut dyn FnMut() -> f64) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.count);
        if folds == self.count {
            return order;
        }
        (1..self.count).rev().for_each(|last| order.swap(last, ((uniform() * (last + 1) as f64) as usize).min(last)));
        let mut sizes = vec![usize::from(self.of_row.is_empty()); self.count];
        self.of_row.iter().for_each(|&unit| sizes[unit] += 1);
        let (mut lightest, mut fold_of) =
            (BinaryHeap::from_iter((0..folds).map(|fold| Reverse((0, fold)))), vec![0; self.count]);
        for unit in order {
            if let Some(mut top) = lightest.peek_mut() {
                let Reverse((rows, fold)) = &mut *top;
                (*rows, fold_of[unit]) = (*rows + sizes[unit], *fold);
            }
        }
        fold_of
    }
}

/// Draws round(`fraction` × units) units for testing, by selection sampling.
pub(crate) fn hold_out_share(pool: &Store, fraction: f64, uniform: &mut dyn FnMut() -> f64) -> Result<[Tallied; 2]> {
    let units = Units::of(pool);
    if units.count < 2 {
        let problem = format!("{} has {}, too few to split", pool.file, units.counted());
        return Err(Error::setting("split", problem).remedy(text!("give more rows or {}", key("test"))));
    }
    let mut needed = ((fraction * units.count as f64).round() as usize).clamp(1, units.count - 1);
    let mut draw = |unit: usize| {
        let left = units.count - unit;
        let is_test = (uniform() * (left as f64) < needed as f64 || needed == left) && needed > 0;
        needed -= usize::from(is_test);
        is_test
    };
    if pool.groups.is_empty() {
        return partition(pool, draw);
    }
    let is_test: Vec<bool> = (0..units.count).map(&mut draw).collect();
    partition(pool, |row| is_test[units.of_row(row)])
}
