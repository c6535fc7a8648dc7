//! Centring, scaling and filling, by what the training rows showed.

use std::ops::Range;

use subspan_core::linalg::with_simd;
use subspan_core::{RowWeights, SparseRows, map_in_parallel};
use subspan_formats::SparseMatrix;
use subspan_message::{Error, Notices, Result, key, listed, listed_by, text};

use crate::columns::Columns;
use crate::options::Preprocess;
use crate::store::{Inputs, Store};
use crate::suspicious::Spread;
use crate::tally::Tally;

/// What turns a file's values into the model's inputs: x ↦ ((x − origin) − offset) / scale.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Preprocessing {
    pub(crate) mode: Preprocess,
    /// Whether training filled missing values with the mean.
    pub(crate) fills_missing: bool,
    /// The user's own spellings of a missing value, which hold for new rows too.
    pub(crate) missing_values: Vec<String>,
    pub(crate) origin: Vec<f64>,
    pub(crate) offset: Vec<f64>,
    pub(crate) scale: Vec<f64>,
    /// Where the training rows lay, if the fields above do not say. Older models lack it.
    pub(crate) extra_spread: Option<Spread>,
}

impl Preprocessing {
    /// Whether features and labels are centred on their training means.
    pub fn is_centred(&self) -> bool {
        self.mode != Preprocess::None
    }

    /// Whether `origin` and `offset` hold the training means, which are kept only where they are used.
    pub(crate) fn has_means(&self) -> bool {
        self.is_centred() || self.fills_missing
    }

    pub(crate) fn spread(&self) -> Option<Spread> {
        if self.mode != Preprocess::Standardize {
            return self.extra_spread.clone();
        }
        let mean = self.origin.iter().zip(&self.offset).map(|(origin, offset)| origin + offset).collect();
        Some(Spread { mean, sd: self.scale.clone() })
    }

    pub(crate) fn identity(width: usize) -> Self {
        let (origin, offset, scale) = (vec![0.0; width], vec![0.0; width], vec![1.0; width]);
        Self { mode: Preprocess::None, origin, offset, scale, ..Self::default() }
    }

    /// Transforms sparse rows of these labels without making them dense. The `constant` features become zero.
    pub(crate) fn sparse_rows(
        &self,
        matrix: SparseMatrix,
        fill: bool,
        constant: &[usize],
        labels: Vec<f64>,
    ) -> SparseRows {
        let SparseMatrix { starts, columns, mut values } = matrix;
        let mut zeros = vec![0.0; self.scale.len()];
        self.apply(&mut zeros, fill);
        let mut is_constant = vec![false; zeros.len()];
        constant.iter().for_each(|&feature| (zeros[feature], is_constant[feature]) = (0.0, true));
        for (value, column) in values.iter_mut().zip(columns.iter().map(|&column| column as usize)) {
            self.transform(std::slice::from_mut(value), column..column + 1, fill);
            *value = if is_constant[column] { 0.0 } else { *value };
        }
        SparseRows::new(starts, columns, values, zeros, labels)
    }

    /// Transforms whole rows in place. With `fill`, NaN becomes the training mean.
    pub(crate) fn apply(&self, rows: &mut [f64], fill: bool) {
        self.apply_to_tile(rows, 0..self.scale.len(), fill);
    }

    /// As [`apply`](Self::apply), for rows of only some `columns`.
    pub(crate) fn apply_to_tile(&self, rows: &mut [f64], columns: Range<usize>, fill: bool) {
        with_simd(
            #[inline(always)]
            || self.transform(rows, columns, fill),
        );
    }

    #[inline(always)]
    fn transform(&self, rows: &mut [f64], columns: Range<usize>, fill: bool) {
        for row in rows.chunks_exact_mut(columns.len()) {
            let means = self.origin[columns.clone()].iter().zip(&self.offset[columns.clone()]);
            match self.mode {
                Preprocess::Standardize => {
                    for ((value, (origin, offset)), scale) in
                        row.iter_mut().zip(means.clone()).zip(&self.scale[columns.clone()])
                    {
                        *value = ((*value - origin) - offset) / scale;
                    }
                }
                Preprocess::Center => {
                    for (value, (origin, offset)) in row.iter_mut().zip(means.clone()) {
                        *value = (*value - origin) - offset;
                    }
                }
                Preprocess::None => {}
            }
            if fill {
                for (value, (origin, offset)) in row.iter_mut().zip(means).filter(|(value, _)| value.is_nan()) {
                    *value = if self.is_centred() { 0.0 } else { origin + offset };
                }
            }
        }
    }
}

/// The preprocessing for the rows in `store`, whose `tally` was taken as they were read.
pub(crate) fn fit(
    mode: Preprocess,
    fills_missing: bool,
    tally: &Tally,
    store: &Store,
    columns: &Columns,
    notices: &mut Notices,
) -> Result<Preprocessing> {
    let (file, width) = (&store.file, store.width);
    let mut fitted = Preprocessing { mode, fills_missing, ..Preprocessing::identity(width) };
    if mode != Preprocess::Standardize {
        fitted.extra_spread = Spread::of(tally);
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
        notices.note(format!("{file}: constant in the training rows, and so of no use to the model: {names}"));
    }
    if mode == Preprocess::Standardize {
        fitted.scale = standard_deviations(&fitted, tally, store)?;
    }
    Ok(fitted)
}

/// Each column's sd, with divisor n, in which filled cells count. A constant column gets 1.
fn standard_deviations(centring: &Preprocessing, tally: &Tally, store: &Store) -> Result<Vec<f64>> {
    // In units of each column's reach, squares neither overflow nor underflow.
    let width = tally.width();
    let units = (0..width).map(|column| if tally.is_constant(column) { 1.0 } else { tally.reach(column) }).collect();
    let to_units = Preprocessing { scale: units, ..centring.clone() };
    let squares = match &store.inputs {
        Inputs::Dense(_) | Inputs::OneHot(_) => dense_squares(store, &to_units)?,
        Inputs::Sparse(matrix) => sparse_squares(matrix, store.row_weights(), &to_units),
    };
    let rows = store.row_weights().total(store.rows);
    let deviation = |column: usize| {
        let sd = to_units.scale[column] * (squares[column] / rows).sqrt();
        if sd > 0.0 && !tally.is_constant(column) { sd } else { 1.0 }
    };
    Ok((0..width).map(deviation).collect())
}

fn dense_squares(store: &Store, to_units: &Preprocessing) -> Result<Vec<f64>> {
    let squares_of = |columns: std::ops::Range<usize>| {
        let mut squares = vec![0.0; columns.len()];
        store.for_each_piece(columns.clone(), |piece, weights| {
            to_units.apply_to_tile(piece, columns.clone(), to_units.fills_missing);
            for (index, row) in piece.chunks_exact(columns.len()).enumerate() {
                let weight = weights.of(index);
                squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value * value);
            }
        })?;
        Ok(squares)
    };
    Ok(map_in_parallel(store.column_runs(), squares_of)?.concat())
}

fn sparse_squares(matrix: &SparseMatrix, weights: RowWeights<'_>, to_units: &Preprocessing) -> Vec<f64> {
    let mut squares = vec![0.0; to_units.scale.len()];
    let square = |column: usize, mut value: f64| {
        to_units.transform(std::slice::from_mut(&mut value), column..column + 1, to_units.fills_missing);
        value * value
    };
    let mut entries = vec![0.0; squares.len()];
    for ((columns, values), weight) in (0..matrix.rows()).map(|row| (matrix.row(row), weights.of(row))) {
        for (&column, &value) in columns.iter().zip(values) {
            squares[column as usize] += weight * square(column as usize, value);
            entries[column as usize] += weight;
        }
    }
    let rows = weights.total(matrix.rows());
    for (column, entries) in entries.into_iter().enumerate().filter(|(_, entries)| *entries < rows) {
        squares[column] += (rows - entries) * square(column, 0.0);
    }
    squares
}
