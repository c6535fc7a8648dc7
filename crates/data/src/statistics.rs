//! Works out the preprocessing from the training rows.

use subspan_core::map_in_parallel;
use subspan_formats::SparseMatrix;
use subspan_message::{Error, Notices, Result, counted, key, listed, listed_by, text};

use crate::columns::Columns;
use crate::options::Preprocess;
use crate::preprocessing::Preprocessing;
use crate::sink::Tallies;
use crate::store::{Inputs, Store};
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
    let (file, width) = (&store.file, store.width);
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
    let constant: Vec<usize> = (0..width).filter(|&feature| tally.is_constant(feature)).collect();
    if !constant.is_empty() {
        let names = listed_by(&constant, |&feature| columns.feature_label(feature));
        let count = counted(constant.len(), "column");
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
    let squares = match &store.inputs {
        Inputs::Dense(_) | Inputs::OneHot(_) => dense_squares(store, &to_units)?,
        Inputs::Sparse(matrix) => sparse_squares(matrix, &to_units),
    };
    let deviation = |column: usize| {
        let sd = to_units.scale[column] * (squares[column] / store.rows as f64).sqrt();
        if sd > 0.0 && !tally.is_constant(column) { sd } else { 1.0 }
    };
    Ok((0..width).map(deviation).collect())
}

fn dense_squares(store: &Store, to_units: &Preprocessing) -> Result<Vec<f64>> {
    let squares_of = |columns: std::ops::Range<usize>| {
        let mut squares = vec![0.0; columns.len()];
        store.for_each_piece(columns.clone(), |piece| {
            to_units.apply_to_tile(piece, columns.clone(), to_units.fills_missing);
            for row in piece.chunks_exact(columns.len()) {
                squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
            }
        })?;
        Ok(squares)
    };
    Ok(map_in_parallel(store.column_runs(), squares_of)?.concat())
}

fn sparse_squares(matrix: &SparseMatrix, to_units: &Preprocessing) -> Vec<f64> {
    let mut squares = vec![0.0; to_units.scale.len()];
    let square = |column: usize, mut value: f64| {
        to_units.transform(std::slice::from_mut(&mut value), column..column + 1, to_units.fills_missing);
        value * value
    };
    let mut zeros = vec![matrix.rows(); squares.len()];
    for (&column, &value) in matrix.columns.iter().zip(&matrix.values) {
        squares[column as usize] += square(column as usize, value);
        zeros[column as usize] -= 1;
    }
    for (column, count) in zeros.into_iter().enumerate().filter(|(_, count)| *count > 0) {
        squares[column] += count as f64 * square(column, 0.0);
    }
    squares
}
