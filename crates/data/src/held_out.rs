//! Which rows are held out: a share, or each fold of a cross-validation in turn. A group stays together.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use subspan_core::map_in_parallel;
use subspan_formats::Row;
use subspan_message::{Error, Notices, Result, counted, key, set, text};

use crate::lines::Files;
use crate::recipe::{Prepared, Recipe};
use crate::repeats::find_copies;
use crate::sink::{Sink, Tallied, Tallies};
use crate::store::{Dense, Inputs, Marks, Store};
use crate::tally::Tally;

/// Among more rows than this, a few copies teach a model nothing of each other.
const MOST_ROWS: usize = 1 << 20;

/// The training rows before anything was fitted to them. Clones share them.
#[derive(Clone)]
pub struct Pool {
    pub(crate) store: Arc<Store>,
    units: Arc<Units>,
    pub(crate) recipe: Arc<Recipe>,
    splits: Option<Arc<Splits>>,
}

/// Folds that the user made.
#[derive(Debug)]
struct Splits {
    /// Each row's role in each split, as in [`SPLITS_TABLE`](crate::SPLITS_TABLE).
    roles: Arc<[u8]>,
    width: usize,
    /// The splits that still have rows on both sides, once some rows were left out.
    usable: Vec<usize>,
}

impl Splits {
    fn new(roles: Arc<[u8]>, width: usize, places: &[usize]) -> Splits {
        let mut splits = Splits { roles, width, usable: Vec::new() };
        let has = |split: usize, is_test| places.iter().any(|&place| splits.is_test(split, place) == Some(is_test));
        splits.usable = (0..width).filter(|&split| has(split, false) && has(split, true)).collect();
        splits
    }

    fn is_test(&self, split: usize, place: usize) -> Option<bool> {
        self.roles.get(place * self.width + split).filter(|&&role| role > 0).map(|&role| role == 2)
    }
}

impl Pool {
    pub(crate) fn new(store: Arc<Store>, recipe: Recipe, roles: Option<Arc<[u8]>>) -> Pool {
        let splits = roles.zip(recipe.options.cv).map(|(roles, width)| Splits::new(roles, width, &store.marks.places));
        let units = Arc::new(Units::of(&store.marks.groups, store.rows));
        Pool { units, store, recipe: Arc::new(recipe), splits: splits.map(Arc::new) }
    }

    /// A pool of some of this pool's rows, with the same given folds.
    pub(crate) fn of_part(&self, store: Arc<Store>, recipe: Recipe) -> Pool {
        Pool::new(store, recipe, self.splits.as_ref().map(|splits| splits.roles.clone()))
    }

    pub(crate) fn files(&self) -> &Files {
        &self.recipe.files
    }

    /// Makes the folds hold out all the copies of a row together, unless groups or an order decide the folds.
    pub fn with_copies_together(self) -> Result<Pool> {
        if !self.is_random() || !self.units.of_row.is_empty() {
            return Ok(self);
        }
        Ok(match find_copies(&self.store, MOST_ROWS)? {
            Some(copies) if !copies.are_by_chance && copies.different < self.count() => {
                Pool { units: Arc::new(Units::of(&copies.numbers, self.count())), ..self }
            }
            _ => self,
        })
    }

    /// For each row, the weight that goes when it is left out: its own, and that of the copies that go with it.
    pub fn weights_together(&self) -> Vec<f64> {
        let sums = self.units.sums(self.count(), |row| self.store.row_weights().of(row));
        (0..self.count()).map(|row| sums[self.units.of_row(row)]).collect()
    }

    /// The number of rows that differ in some feature or label.
    pub fn different_rows(&self) -> Result<usize> {
        Ok(find_copies(&self.store, MOST_ROWS)?.map_or(self.count(), |copies| copies.different))
    }

    /// The mean number of rows that are held out together: those of a group, or the copies of a row.
    pub fn rows_together(&self) -> f64 {
        self.count() as f64 / self.units.count as f64
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.store.rows
    }

    /// Whether the folds are drawn at random, rather than given or in the order of time.
    pub fn is_random(&self) -> bool {
        self.splits.is_none() && !self.recipe.options.ordered
    }

    /// How many folds there are when so many are asked for.
    pub fn folds_for(&self, asked: usize) -> usize {
        self.splits.as_ref().map_or(asked, |splits| splits.usable.len())
    }

    /// The most folds: one for each group, or else for each row. That many are always drawn alike.
    pub fn most_folds(&self) -> usize {
        self.units.count - usize::from(self.recipe.options.ordered)
    }

    /// Refuses a number of folds that these rows cannot fill.
    pub fn check(&self, folds: usize) -> Result<()> {
        let (file, most) = (&self.store.file, self.most_folds());
        match &self.splits {
            Some(_) if self.recipe.options.ordered => {
                return Err(Error::setting("cv", text!("{} gives the folds itself", key("cv")))
                    .remedy(text!("leave out {}", key("ordered"))));
            }
            Some(splits) if splits.usable.is_empty() => {
                return Err(Error::setting("cv", text!("no split of {} has rows of {file} on both sides", key("cv"))));
            }
            None if !(2..=most).contains(&folds) => {}
            _ => return Ok(()),
        }
        let least = 2 + usize::from(self.recipe.options.ordered);
        let remedy = if most < 2 {
            format!("cross-validation needs at least {least}")
        } else {
            format!("give 2 to {most} folds")
        };
        if self.recipe.options.cv.is_none() {
            let problem = format!(" has {}, which is too few for folds", self.units.counted());
            return Err(Error::in_file(file, problem).remedy(remedy));
        }
        Err(Error::setting("cv", text!("{}: {file} has {}", set("cv", folds), self.units.counted())).remedy(remedy))
    }

    /// Cuts the rows into folds: the given ones, or ones of nearly equal size. `uniform` yields draws in [0, 1).
    pub fn draw_folds(&self, folds: usize, uniform: &mut dyn FnMut() -> f64) -> Result<Folds<'_>> {
        self.check(folds)?;
        let cut = match &self.splits {
            Some(splits) => Cut::Given(splits),
            None if self.recipe.options.ordered => Cut::Ordered(self.units.count / (folds + 1)),
            None => Cut::Drawn(self.units.folds(folds, self.count(), uniform)),
        };
        Ok(Folds { pool: self, count: self.folds_for(folds), cut })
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
    cut: Cut<'a>,
}

#[derive(Debug)]
enum Cut<'a> {
    /// The fold of each unit.
    Drawn(Vec<usize>),
    /// Each fold holds out the next run of so many units, and the last ends at the last unit.
    Ordered(usize),
    Given(&'a Splits),
}

impl Folds<'_> {
    /// The number of folds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// For each row, whether a fold holds it out. `None` if the fold does not train on it either.
    pub fn roles(&self, fold: usize) -> Vec<Option<bool>> {
        let (units, rows) = (&self.pool.units, 0..self.pool.count());
        match &self.cut {
            Cut::Drawn(fold_of) => rows.map(|row| Some(fold_of[units.of_row(row)] == fold)).collect(),
            Cut::Ordered(run) => {
                let first = units.count - (self.count - fold) * run;
                units.in_order(first..first + run, rows.len())
            }
            Cut::Given(splits) => {
                self.pool.store.marks.places.iter().map(|&place| splits.is_test(splits.usable[fold], place)).collect()
            }
        }
    }

    /// How many rows each fold trains on, and how many it holds out.
    pub fn sizes(&self) -> Vec<[usize; 2]> {
        let of_fold = |fold| {
            let mut sizes = [0; 2];
            self.roles(fold).into_iter().flatten().for_each(|is_held| sizes[usize::from(is_held)] += 1);
            sizes
        };
        (0..self.count).map(of_fold).collect()
    }

    /// For each fold, the sum of the weights of the rows that it holds out.
    pub fn held_weights(&self) -> Vec<f64> {
        let of_fold = |fold| {
            let held = self.roles(fold).into_iter().enumerate().filter(|(_, role)| *role == Some(true));
            held.map(|(row, _)| self.pool.store.row_weights().of(row)).sum()
        };
        (0..self.count).map(of_fold).collect()
    }

    /// The problem whose test rows are one fold. Its levels and its preprocessing see only the other rows.
    pub fn hold_out(&self, fold: usize) -> Result<Prepared> {
        let roles = self.roles(fold);
        let [train, test] = partition(&self.pool.store, |row| roles[row])?;
        self.pool.recipe.prepare(train, Some(test), None)
    }
}

/// From this width a row is worth a read of its own, and so is not copied when the pool is split.
const WIDE: usize = 1024;

/// The training rows, and then the test rows. `is_test` is asked about each row in turn, and may leave it out.
fn partition(pool: &Store, mut is_test: impl FnMut(usize) -> Option<bool>) -> Result<[Tallied; 2]> {
    if let Inputs::Dense(dense) = &pool.inputs
        && pool.width >= WIDE
    {
        let mut sides = [Vec::new(), Vec::new()];
        (0..pool.rows)
            .filter_map(|row| Some((row, is_test(row)?)))
            .for_each(|(row, side)| sides[usize::from(side)].push(row));
        return Ok([picked(pool, dense, &sides[0])?, picked(pool, dense, &sides[1])?]);
    }
    let (mut sides, mut count) = ([Sink::new(pool.width), Sink::new(pool.width)], 0);
    pool.for_each_row(|row, beside| {
        count += 1;
        is_test(count - 1).map_or(Ok(()), |side| sides[usize::from(side)].push(row, beside))
    })?;
    let [train, test] = sides;
    Ok([train.finish(&pool.file)?, test.finish(&pool.file)?])
}

/// Some rows of a wide pool, left where they lie.
fn picked(pool: &Store, dense: &Dense, rows: &[usize]) -> Result<Tallied> {
    let (all_labels, mut labels, mut marks) = (pool.labels(0..pool.rows)?, Sink::new(1), Marks::default());
    for beside in rows.iter().map(|&row| pool.beside(row, &all_labels[row * pool.targets()..][..pool.targets()])) {
        labels.push(Row::new(&[0.0], None), beside)?;
        marks.push(beside);
    }
    let labels = labels.finish(&pool.file)?;
    let in_array = rows.iter().map(|&row| dense.picked.as_ref().map_or(row, |picked| picked[row])).collect();
    let store = Store {
        file: pool.file.clone(),
        rows: rows.len(),
        width: pool.width,
        inputs: Inputs::Dense(Dense { picked: Some(in_array), ..dense.clone() }),
        labels: labels.store.labels.clone(),
        marks,
    };
    let tally = |columns: Range<usize>| {
        let mut tally = Tally::new(columns.len());
        store.for_each_piece(columns.clone(), |piece, weights| {
            let rows = piece.chunks_exact(columns.len()).enumerate();
            rows.for_each(|(index, row)| tally.add(Row::new(row, None), weights.of(index)));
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
    /// The unit of each row. Empty without groups, when each row is its own unit.
    of_row: Vec<usize>,
}

impl Units {
    fn of(groups: &[u32], rows: usize) -> Units {
        let mut numbers = HashMap::new();
        let mut number = |group: &u32| {
            let next = numbers.len();
            *numbers.entry(*group).or_insert(next)
        };
        let of_row: Vec<usize> = groups.iter().map(&mut number).collect();
        Units { count: if of_row.is_empty() { rows } else { numbers.len() }, of_row }
    }

    fn of_row(&self, row: usize) -> usize {
        self.of_row.get(row).copied().unwrap_or(row)
    }

    /// "5 groups", or "60 usable rows".
    fn counted(&self) -> String {
        counted(self.count, if self.of_row.is_empty() { "usable row" } else { "group" })
    }

    /// For each unit, the sum of a value over its rows.
    fn sums(&self, rows: usize, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        (0..rows).for_each(|row| sums[self.of_row(row)] += value(row));
        sums
    }

    /// The roles of the rows when some units are `held` out, and only the rows above the first of those train.
    fn in_order(&self, held: Range<usize>, rows: usize) -> Vec<Option<bool>> {
        let first = (0..rows).position(|row| self.of_row(row) == held.start).unwrap_or(rows);
        (0..rows)
            .map(|row| if row < first { Some(false) } else { held.contains(&self.of_row(row)).then_some(true) })
            .collect()
    }

    /// The fold of each unit: in a random order, each joins the fold that has the fewest rows.
    fn folds(&self, folds: usize, rows: usize, uniform: &mut dyn FnMut() -> f64) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.count);
        if folds == self.count {
            return order;
        }
        (1..self.count).rev().for_each(|last| order.swap(last, ((uniform() * (last + 1) as f64) as usize).min(last)));
        let sizes = self.sums(rows, |_| 1.0);
        let (mut lightest, mut fold_of) =
            (BinaryHeap::from_iter((0..folds).map(|fold| Reverse((0, fold)))), vec![0; self.count]);
        for unit in order {
            if let Some(mut top) = lightest.peek_mut() {
                let Reverse((rows, fold)) = &mut *top;
                (*rows, fold_of[unit]) = (*rows + sizes[unit] as usize, *fold);
            }
        }
        fold_of
    }
}

/// For rows in the order of time, whose last groups are held out: only the rows above the first of those can train.
pub(crate) fn warn_of_interleaved_groups(pool: &Store, notices: &mut Notices) {
    let units = Units::of(&pool.marks.groups, pool.rows);
    let first_held = units.count - units.count.div_ceil(5);
    let roles = units.in_order(first_held..units.count, pool.rows);
    let [trains, idle] = [Some(false), None].map(|role| roles.iter().filter(|&&other| other == role).count());
    if idle > trains {
        notices.warn(text!(
            "{}: the groups interleave, so with {} only the first {trains} of {} train when the last groups are held out; \
             give groups that follow one another in time, such as days, or leave out {} or {}",
            &pool.file,
            key("ordered"),
            counted(pool.rows, "row"),
            key("groups"),
            key("ordered")
        ));
    }
}

/// Takes round(`fraction` × units) units for testing: the last if they are ordered, or else by selection sampling.
pub(crate) fn hold_out_share(
    pool: &Store,
    fraction: f64,
    is_ordered: bool,
    uniform: &mut dyn FnMut() -> f64,
) -> Result<[Tallied; 2]> {
    let units = Units::of(&pool.marks.groups, pool.rows);
    if units.count < 2 {
        let problem = format!("{} has {}, too few to split", pool.file, units.counted());
        return Err(Error::setting("split", problem).remedy(text!("give more rows or {}", key("test"))));
    }
    let mut needed = ((fraction * units.count as f64).round() as usize).clamp(1, units.count - 1);
    if is_ordered {
        let roles = units.in_order(units.count - needed..units.count, pool.rows);
        return partition(pool, |row| roles[row]);
    }
    let mut draw = |unit: usize| {
        let left = units.count - unit;
        let is_test = (uniform() * (left as f64) < needed as f64 || needed == left) && needed > 0;
        needed -= usize::from(is_test);
        is_test
    };
    let is_test: Vec<bool> = (0..units.count).map(&mut draw).collect();
    partition(pool, |row| Some(is_test[units.of_row(row)]))
}
