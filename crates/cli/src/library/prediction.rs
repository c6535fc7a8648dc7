//! A model's predictions and intervals for new rows.

use faer::MatRef;

use super::{Error, ErrorKind, Result};

pub(super) fn check_width(inputs: MatRef<'_, f64>, features: usize) -> Result<()> {
    if inputs.ncols() != features {
        let problem = format!("the inputs have {} columns, but the model has {features} features", inputs.ncols());
        return Err(Error::new(ErrorKind::Data, problem));
    }
    Ok(())
}

/// A mean and an sd for each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    mean: Vec<f64>,
    sd: Vec<f64>,
    warnings: Vec<String>,
}

impl Prediction {
    pub(super) fn new((mean, sd): (Vec<f64>, Vec<f64>), warnings: Vec<String>) -> Result<Prediction> {
        if !mean.iter().chain(&sd).all(|value| value.is_finite()) {
            return Err(Error::of(subspan_core::numerical_error("the prediction")));
        }
        Ok(Prediction { mean, sd, warnings })
    }

    /// The predictive means.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The predictive sds, noise included.
    pub fn sd(&self) -> &[f64] {
        &self.sd
    }

    /// Warnings about the rows, such as that too many lie outside the range of the training rows.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// A predictive interval for each row's label.
#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    lower: Vec<f64>,
    upper: Vec<f64>,
    warnings: Vec<String>,
}

impl Interval {
    /// The intervals that extend `reach` sds to either side of each mean.
    pub(super) fn around(Prediction { mean, sd, warnings }: Prediction, reach: f64) -> Interval {
        let (lower, upper) = mean.iter().zip(sd).map(|(mean, sd)| (mean - reach * sd, mean + reach * sd)).unzip();
        Interval { lower, upper, warnings }
    }

    /// The lower ends.
    pub fn lower(&self) -> &[f64] {
        &self.lower
    }

    /// The upper ends.
    pub fn upper(&self) -> &[f64] {
        &self.upper
    }

    /// Warnings about the rows, as for a [`Prediction`].
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
