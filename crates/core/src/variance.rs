//! The full model's predictive variance, in a form that needs no training rows.

use faer::{Mat, MatRef};

use crate::batch::squared_lengths;
use crate::{Batch, Dataset, Parts, Result, Sds};

/// The principal axes of the training inputs. Along one with singular value s, a weight's posterior variance is
/// 1/(s²/σ² + 1/λ²), and outside them it is λ². No label changes them.
#[derive(Clone, Debug, PartialEq)]
pub struct FullVariance {
    /// V, d×r.
    pub axes: Mat<f64>,
    /// The singular value of each axis.
    pub values: Vec<f64>,
}

/// A regression leaves a share of the labels unfitted along each direction: σ²/(σ² + λ²s²) along an axis with the
/// singular value s, and all of them elsewhere. Its errors' variances are in proportion to those shares.
#[derive(Clone, Copy, Debug)]
pub struct Unfitted {
    /// The sum of the shares.
    pub sum: f64,
    /// The sum of the shares' squares.
    pub squares: f64,
}

impl Unfitted {
    /// Satterthwaite's degrees of freedom of the sum of the squared errors. For least squares, that is the observations
    /// less the weights.
    pub fn degrees_of_freedom(self) -> f64 {
        self.sum * self.sum / self.squares
    }
}

impl FullVariance {
    /// The full variance of a model of the rows of `train`.
    pub fn of(train: &Dataset) -> Result<FullVariance> {
        let spectrum = train.spectrum()?;
        Ok(FullVariance { axes: spectrum.right_vectors()?, values: spectrum.singular_values().to_vec() })
    }

    /// What [`sds`](Self::sds) needs of some rows.
    pub fn split(&self, rows: &Batch<'_>) -> Result<Parts> {
        rows.split(self.axes.as_ref())
    }

    /// The sd of each row's predictive mean, without the noise.
    pub fn sds(&self, rows: &Parts, sds: Sds) -> Vec<f64> {
        self.sds_of(rows.inside.as_ref(), &rows.outside, sds)
    }

    /// The posterior sd of each weight.
    pub fn weight_sds(&self, sds: Sds) -> Vec<f64> {
        let is_whole = self.axes.ncols() == self.axes.nrows();
        let outside = |inside: f64| if is_whole { 0.0 } else { (1.0 - inside).max(0.0) };
        self.sds_of(
            self.axes.as_ref(),
            &Vec::from_iter(squared_lengths(self.axes.as_ref()).into_iter().map(outside)),
            sds,
        )
    }

    /// What the full model leaves unfitted of so many `observations`.
    pub fn unfitted(&self, sds: Sds, observations: usize) -> Unfitted {
        let values = &self.values[..self.values.len().min(observations)];
        let shares = values.iter().map(|value| 1.0 / (1.0 + (value * sds.prior() / sds.noise()).powi(2)));
        let untouched = (observations - values.len()) as f64;
        Unfitted {
            sum: untouched + shares.clone().sum::<f64>(),
            squares: untouched + shares.map(|share| share * share).sum::<f64>(),
        }
    }

    fn sds_of(&self, inside: MatRef<'_, f64>, outside: &[f64], sds: Sds) -> Vec<f64> {
        let mut squares = outside.to_vec();
        for (along, value) in inside.col_iter().zip(&self.values) {
            let left = 1.0 / (1.0 + (value * sds.prior() / sds.noise()).powi(2));
            squares.iter_mut().zip(along.iter()).for_each(|(sum, entry)| *sum += left * entry * entry);
        }
        squares.into_iter().map(|square| sds.prior() * square.sqrt()).collect()
    }
}
