//! Works out the preprocessing from the training rows.

use subspan_message::{Error, Notices, Result, counted, key, listed, text};

use crate::columns::Columns;
use crate::options::Preprocess;
use crate::preprocessing::Preprocessing;
use crate::store::{Store, Tallies};
use crate::tally::Tally;
use crate::yardstick::Yardstick;

/// The preprocessing for the rows in `store`, whose `tallies` were taken as they were read.
pub(crate) fn preprocessing(
    mode: Preprocess,
    fills_missing: bool,
    Tallies { features: tally, labels }: &Tallies,
    store: &Store,
    columns: &Columns,
    notices: &mut Notices,
) -> Result<Preprocessing> {
    let (file, width) = (&store.file, columns.width());
    let mut fitted = Preprocessing { mode, fills_missing, ..Preprocessing::identity(width) };
    if mode != Preprocess::Standardize {
        fitted.extra_yardstick = Yardstick::of(tally);
    }
    if !fitted.has_means() {
        return Ok(fitted);
    }
    let named = |test: &dyn Fn(usize) -> bool| -> Vec<String> {
        (0..width).filter(|&feature| test(feature)).map(|feature| columns.feature_label(feature)).collect()
    };
    let empty = named(&|feature| tally.origin[feature].is_nan());
    if !empty.is_empty() {
        let problem =
            format!(": no training row has a value in column {}, so there is no mean to fill in", listed(empty));
        return Err(Error::in_file(file, problem).remedy(text!("leave it out with {}", key("drop"))));
    }
    let huge = named(&|feature| !tally.offset(feature).is_finite() || !(2.0 * tally.reach(feature)).is_finite());
    if !huge.is_empty() {
        let problem = format!(": the values in column {} are too large to add up", listed(huge));
        return Err(Error::in_file(file, problem).remedy("rescale them"));
    }
    (fitted.origin, fitted.offset) = (tally.origin.clone(), (0..width).map(|feature| tally.offset(feature)).collect());
    if !fitted.is_centred() {
        return Ok(fitted);
    }
    let constant = named(&|feature| tally.is_constant(feature));
    if !constant.is_empty() {
        let (count, names) = (counted(constant.len(), "column"), listed(constant));
        notices.note(format!("{file}: constant in the training rows, so centred but not scaled ({count}): {names}"));
    }
    if mode == Preprocess::Standardize {
        fitted.scale = standard_deviations(&fitted, tally, store)?;
    }
    fitted.label_mean = labels.origin[0] + labels.offset(0);
    if !fitted.label_mean.is_finite() {
        return Err(Error::in_file(file, ": the labels are too large to add up").remedy("rescale them"));
    }
    Ok(fitted)
}

/// With divisor n, in which filled cells count; 1 for a constant column.
fn standard_deviations(centring: &Preprocessing, tally: &Tally, store: &Store) -> Result<Vec<f64>> {
    // In units of each column's reach, squares neither overflow nor underflow.
    let width = tally.width();
    let units = (0..width).map(|column| if tally.is_constant(column) { 1.0 } else { tally.reach(column) }).collect();
    let to_units = Preprocessing { scale: units, ..centring.clone() };
    let mut squares = vec![0.0; width];
    store.for_each_piece(|piece, _| {
        to_units.apply(piece, centring.fills_missing);
        for row in piece.chunks_exact(width) {
            squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
        }
        Ok(())
    })?;
    let deviation = |column: usize| {
        let sd = to_units.scale[column] * (squares[column] / store.rows() as f64).sqrt();
        if sd > 0.0 && !tally.is_constant(column) { sd } else { 1.0 }
    };
    Ok((0..width).map(deviation).collect())
}
