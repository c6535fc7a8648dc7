//! Deals the rows of a pool to training and testing.

use rayon::prelude::*;
use subspan_formats::Row;
use subspan_message::{Error, Result, counted, key, text};

use crate::sink::{Sink, Tallied, Tallies};
use crate::store::{Dense, Inputs, Store};
use crate::tally::Tally;

/// From this width a row is worth a read of its own, and so is not copied when it is dealt.
const WIDE: usize = 1024;

/// The training rows, and then the test rows. `is_test` is asked about each row in turn.
pub(crate) fn deal(pool: &Store, mut is_test: impl FnMut(usize) -> bool) -> Result<[Tallied; 2]> {
    if let Inputs::Dense(dense) = &pool.inputs
        && pool.width >= WIDE
    {
        let (test, train) = (0..pool.rows).partition(|&row| is_test(row));
        return Ok([picked(pool, dense, train)?, picked(pool, dense, test)?]);
    }
    let (mut train, mut test) = (Sink::new(pool.width), Sink::new(pool.width));
    pool.for_each_row(|row, label| {
        if is_test(train.rows + test.rows) { &mut test } else { &mut train }.push(row, label)
    })?;
    Ok([train.finish(&pool.file)?, test.finish(&pool.file)?])
}

/// Some rows of a wide pool, left where they lie.
fn picked(pool: &Store, dense: &Dense, rows: Vec<usize>) -> Result<Tallied> {
    let (all_labels, mut labels) = (pool.labels(0..pool.rows)?, Sink::new(1));
    for label in rows.iter().filter_map(|&row| all_labels.get(row)) {
        labels.push(Row::new(&[*label], None), Some(*label))?;
    }
    let (labels, count) = (labels.finish(&pool.file)?, rows.len());
    let inputs = Inputs::Dense(Dense { picked: Some(rows), ..dense.clone() });
    let store = Store { file: pool.file.clone(), rows: count, width: pool.width, inputs, labels: labels.store.labels };
    let tally = |columns: std::ops::Range<usize>| {
        let mut tally = Tally::new(columns.len());
        store.for_each_piece(columns.clone(), |piece| {
            piece.chunks_exact(columns.len()).for_each(|row| tally.add(Row::new(row, None)))
        })?;
        Ok(tally)
    };
    let parts: Vec<Tally> = store.column_runs().map(tally).collect::<Result<_>>()?;
    Ok(Tallied { tallies: Tallies { features: Tally::side_by_side(parts), labels: labels.tallies.labels }, store })
}

/// Deals round(`fraction` × rows) rows for testing, by selection sampling.
pub(crate) fn deal_fraction(pool: &Store, fraction: f64, uniform: &mut dyn FnMut() -> f64) -> Result<[Tallied; 2]> {
    let rows = pool.rows;
    if rows < 2 {
        let problem = format!("{} has {}, too few to split", pool.file, counted(rows, "usable row"));
        return Err(Error::setting("split", problem).remedy(text!("give more rows or {}", key("test"))));
    }
    let mut needed = ((fraction * rows as f64).round() as usize).clamp(1, rows - 1);
    deal(pool, |row| {
        let is_test = (uniform() * ((rows - row) as f64) < needed as f64 || needed == rows - row) && needed > 0;
        needed -= usize::from(is_test);
        is_test
    })
}
