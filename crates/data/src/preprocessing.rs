//! Centring, scaling and filling, by what the training rows showed.

use std::ops::Range;

use subspan_core::SparseRows;
use subspan_core::linalg::with_simd;
use subspan_formats::SparseMatrix;

use crate::options::Preprocess;
use crate::yardstick::Yardstick;

/// What turns a file's values into the model's inputs: x ↦ ((x − origin) − offset) / scale.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Preprocessing {
    pub(crate) mode: Preprocess,
    /// Whether training filled missing values with the mean.
    pub(crate) fills_missing: bool,
    /// The user's own spellings of a missing value, which hold for new rows too.
    pub(crate) missing_values: Vec<String>,
    pub(crate) origin: Vec<f64>,
    pub(crate) offset: Vec<f64>,
    pub(crate) scale: Vec<f64>,
    pub(crate) label_mean: f64,
    /// Where the training rows lay, if the fields above do not say. Older models lack it.
    pub(crate) extra_yardstick: Option<Yardstick>,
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

    pub(crate) fn yardstick(&self) -> Option<Yardstick> {
        if self.mode != Preprocess::Standardize {
            return self.extra_yardstick.clone();
        }
        let mean = self.origin.iter().zip(&self.offset).map(|(origin, offset)| origin + offset).collect();
        Some(Yardstick { mean, sd: self.scale.clone() })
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
            extra_yardstick: None,
        }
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

    /// The same, for rows of only some `columns`.
    pub(crate) fn apply_to_tile(&self, rows: &mut [f64], columns: Range<usize>, fill: bool) {
        with_simd(
            #[inline(always)]
            || self.transform(rows, columns, fill),
        );
    }

    #[inline(always)]
    pub(crate) fn transform(&self, rows: &mut [f64], columns: Range<usize>, fill: bool) {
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
