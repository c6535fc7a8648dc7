//! The eigenvalues of a network's Gram matrix, from which its evidence and its sds follow.

use crate::linalg::{apply, column, into_vector};
use crate::{Dataset, GramOf, Result};

/// The eigenvalues of the training rows' Gram matrix, and how the trained weights lie along its eigenvectors.
#[derive(Debug)]
pub struct NetworkSpectrum {
    /// The eigenvalues, descending. Those that are 0 may be left out.
    pub eigenvalues: Vec<f64>,
    /// The square of the weights' coordinate along each eigenvector.
    pub squared_weights: Vec<f64>,
    /// The rounding error of each eigenvalue.
    eigenvalue_error: f64,
    /// How many more eigenvalues that error may hide.
    hidden: usize,
}

impl NetworkSpectrum {
    /// The spectrum of the training rows themselves.
    pub fn of_rows(train: &Dataset, weights: &[f64]) -> Result<NetworkSpectrum> {
        let Some(rank) = train.rank_by_gram()? else {
            let axes = train.axes()?;
            let along = apply(axes.columns().transpose(), weights);
            return Ok(Self::exact(axes.singular_values().iter().map(|value| value * value).zip(along)));
        };
        let grams = train.grams();
        let pairs = match grams.smaller() {
            GramOf::Columns => grams.reduced()?.values_along(weights)?,
            // Along a left singular vector, the weights' image is their coordinate times the singular value.
            GramOf::Rows => {
                let pairs = grams.reduced()?.values_along(&into_vector(train.times(column(weights))?))?;
                pairs.into_iter().map(|(value, image)| (value, image / value.sqrt())).collect()
            }
        };
        let hidden = if rank.hides_some { grams.size() - rank.resolved } else { 0 };
        let resolved = Self::exact(pairs.into_iter().take(rank.resolved));
        Ok(NetworkSpectrum { eigenvalue_error: rank.usual_error, hidden, ..resolved })
    }

    fn exact(pairs: impl Iterator<Item = (f64, f64)>) -> NetworkSpectrum {
        let (eigenvalues, squared_weights) = pairs.map(|(value, coordinate)| (value, coordinate * coordinate)).unzip();
        NetworkSpectrum { eigenvalues, squared_weights, eigenvalue_error: 0.0, hidden: 0 }
    }

    /// About the most that rounding changes Σ ln(1 + s/`ridge`) by, over the eigenvalues s. The ridge is σ²/λ².
    pub fn rounding_error(&self, ridge: f64) -> f64 {
        let slopes: f64 = self.eigenvalues.iter().map(|value| (value + ridge).recip()).sum();
        self.eigenvalue_error * (slopes + self.hidden as f64 / ridge)
    }
}
