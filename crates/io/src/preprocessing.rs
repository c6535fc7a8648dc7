//! Centring, scaling and filling, from the training rows alone.
//!
//! A mean is kept as an origin (the column's first value) plus an offset (the mean of the differences from it).
//! So a large common offset costs no digits, and a constant column centres to exactly 0. Sums run down each column
//! in row order, so they do not depend on the format, the blocks or the threads.

use crate::array::piece_rows;
use crate::error::{counted, listed};
use crate::rows::Store;
use crate::{Columns, Error, Preprocess, Result};

/// What turns a file's values into the model's inputs: x ↦ ((x − origin) − offset) / scale.
#[derive(Clone, Debug, PartialEq)]
pub struct Preprocessing {
    pub(crate) mode: Preprocess,
    /// Whether training filled missing values with the mean.
    pub(crate) fills_missing: bool,
    /// The user's own spellings of a missing value, which hold for new rows too.
    pub(crate) missing_values: Vec<String>,
    pub(crate) origin: Vec<f64>,
    pub(crate) offset: Vec<f64>,
    pub(crate) scale: Vec<f64>,
    pub(crate) label_mean: f64,
}

impl Preprocessing {
    /// Whether features and labels are centred on their training means.
    pub fn is_centred(&self) -> bool {
        self.mode != Preprocess::None
    }

    /// What was subtracted from the labels: their training mean, or 0 without centring.
    pub fn label_mean(&self) -> f64 {
        self.label_mean
    }

    /// Whether `origin` and `offset` hold the training means, which are not computed unless needed.
    pub(crate) fn has_means(&self) -> bool {
        self.is_centred() || self.fills_missing
    }

    pub(crate) fn identity(width: usize) -> Self {
        let zeros = vec![0.0; width];
        Self {
            mode: Preprocess::None,
            fills_missing: false,
            missing_values: Vec::new(),
            origin: zeros.clone(),
            offset: zeros,
            scale: vec![1.0; width],
            label_mean: 0.0,
        }
    }

    /// Transforms whole rows in place. With `fill`, NaN becomes the training mean.
    pub(crate) fn apply(&self, rows: &mut [f64], fill: bool) {
        for row in rows.chunks_exact_mut(self.scale.len()) {
            let means = self.origin.iter().zip(&self.offset);
            match self.mode {
                Preprocess::Standardize => {
                    for ((value, (origin, offset)), scale) in row.iter_mut().zip(means.clone()).zip(&self.scale) {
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

    /// Computes the preprocessing from the training rows in `store`, whose `tally` was taken as they were read.
    pub(crate) fn fit(
        mode: Preprocess,
        fills_missing: bool,
        tally: &Tally,
        store: &Store,
        columns: &Columns,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let (file, width) = (&store.file, columns.width());
        let named = |test: &dyn Fn(usize) -> bool| -> Vec<String> {
            (0..width).filter(|&feature| test(feature)).map(|feature| columns.feature_label(feature)).collect()
        };
        let empty = named(&|feature| tally.origin[feature].is_nan());
        if !empty.is_empty() {
            return Err(Error::Input(format!(
                "{file}: no training row has a value in column {}, so there is no mean to fill in; leave it out with --drop",
                listed(empty)
            )));
        }
        let (origin, offset) = (tally.origin.clone(), tally.offsets());
        let huge = named(&|feature| !offset[feature].is_finite() || !(2.0 * tally.reach[feature]).is_finite());
        if !huge.is_empty() {
            let huge = listed(huge);
            return Err(Error::Input(format!(
                "{file}: the values in column {huge} are too large to add up; rescale them"
            )));
        }
        let mut fitted = Self { mode, fills_missing, origin, offset, ..Self::identity(width) };
        let constant = named(&|feature| tally.reach[feature] == 0.0);
        if fitted.is_centred() && !constant.is_empty() {
            let (count, names) = (counted(constant.len(), "column"), listed(constant));
            notices
                .push(format!("{file}: constant in the training rows, so centred but not scaled ({count}): {names}"));
        }
        if mode == Preprocess::Standardize {
            fitted.scale = fitted.standard_deviations(&tally.reach, store)?;
        }
        Ok(fitted)
    }

    /// With divisor n, in which filled cells count; 1 for a constant column.
    fn standard_deviations(&self, reach: &[f64], store: &Store) -> Result<Vec<f64>> {
        // In units of each column's reach, squares neither overflow nor underflow.
        let units = reach.iter().map(|&reach| if reach > 0.0 { reach } else { 1.0 }).collect();
        let to_units = Self { scale: units, ..self.clone() };
        let width = reach.len();
        let (mut squares, mut piece) = (vec![0.0; width], Vec::new());
        for first in (0..store.rows()).step_by(piece_rows(width)) {
            piece.resize(piece_rows(width).min(store.rows() - first) * width, 0.0);
            store.read_inputs(first, &mut piece)?;
            to_units.apply(&mut piece, self.fills_missing);
            for row in piece.chunks_exact(width) {
                squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
            }
        }
        let deviations =
            squares.iter().zip(&to_units.scale).map(|(sum, unit)| unit * (sum / store.rows() as f64).sqrt());
        Ok(deviations.map(|sd| if sd > 0.0 { sd } else { 1.0 }).collect())
    }
}

/// Running sums for the columns' means.
pub(crate) struct Tally {
    rows: usize,
    /// Each column's first value; NaN until it has one.
    pub origin: Vec<f64>,
    has_every_origin: bool,
    sum: Vec<f64>,
    /// The greatest distance from the origin, which is 0 exactly when the column is constant.
    reach: Vec<f64>,
    gaps: Vec<usize>,
}

impl Tally {
    pub fn new(width: usize) -> Self {
        let (origin, zeros) = (vec![f64::NAN; width], vec![0.0; width]);
        Self { rows: 0, origin, has_every_origin: false, sum: zeros.clone(), reach: zeros, gaps: vec![0; width] }
    }

    /// Adds a row, which is `complete` if it holds no NaN.
    pub fn add(&mut self, row: &[f64], complete: bool) {
        self.rows += 1;
        if !self.has_every_origin {
            for (origin, value) in self.origin.iter_mut().zip(row).filter(|(origin, _)| origin.is_nan()) {
                *origin = *value;
            }
            self.has_every_origin = complete;
        }
        if !complete {
            self.gaps.iter_mut().zip(row).for_each(|(gaps, value)| *gaps += usize::from(value.is_nan()));
        }
        for (((value, origin), sum), reach) in row.iter().zip(&self.origin).zip(&mut self.sum).zip(&mut self.reach) {
            let difference = if value.is_nan() { 0.0 } else { value - origin };
            *sum += difference;
            *reach = if difference.abs() > *reach { difference.abs() } else { *reach };
        }
    }

    /// Each column's mean, less its origin.
    pub fn offsets(&self) -> Vec<f64> {
        self.sum.iter().zip(&self.gaps).map(|(sum, gaps)| sum / (self.rows - gaps) as f64).collect()
    }
}
