//! The evidence of a linearised network whose weights are held fixed.

use std::f64::consts::TAU;

use subspan_message::{key, text};

use super::Likelihood;
use crate::{Dataset, Error, Result, Sds};

/// The search for ln(λ²/σ²) stays within this of 0.
const REACH: f64 = 200.0;

/// All that the evidence depends on besides the sds.
#[derive(Debug)]
pub struct NetworkEvidence {
    likelihood: Likelihood,
    /// The sum of squared errors, or else the labels' negative log probability.
    misfit: f64,
    /// The number of training rows.
    rows: usize,
    /// ‖θ̂‖².
    squared_weights: f64,
    /// The nonzero eigenvalues of the training rows' Gram matrix.
    eigenvalues: Vec<f64>,
    /// The rounding error of each, if they are from that matrix itself.
    eigenvalue_error: f64,
    /// How many more that error may hide.
    hidden: usize,
}

impl NetworkEvidence {
    /// `misfit` is a regression's sum of squared errors, or else the labels' negative log probability.
    pub fn new(train: &Dataset, likelihood: Likelihood, misfit: f64, squared_weights: f64) -> Result<NetworkEvidence> {
        let rank = train.rank_by_gram()?;
        let eigenvalue_error = rank.map_or(0.0, |rank| rank.usual_error);
        let hidden = rank.filter(|rank| rank.hides_some).map_or(0, |rank| train.grams().size() - rank.resolved);
        let eigenvalues = match rank {
            Some(rank) => train.grams().reduced()?.values()?[..rank.resolved].to_vec(),
            None => train.axes()?.singular_values().iter().map(|value| value * value).collect(),
        };
        let exact = NetworkEvidence::of_spectrum(eigenvalues, train.count(), likelihood, misfit, squared_weights);
        Ok(NetworkEvidence { eigenvalue_error, hidden, ..exact })
    }

    /// With these `eigenvalues` in place of those of the Gram matrix of so many `rows`. A diagonal may stand for some.
    pub fn of_spectrum(
        eigenvalues: Vec<f64>,
        rows: usize,
        likelihood: Likelihood,
        misfit: f64,
        squared_weights: f64,
    ) -> NetworkEvidence {
        NetworkEvidence { likelihood, misfit, rows, squared_weights, eigenvalues, eigenvalue_error: 0.0, hidden: 0 }
    }

    /// ln p(labels | θ̂) − ‖θ̂‖²/(2λ²) − ½ ln det(λ²A). A classification's noise sd is 1.
    pub fn log_evidence(&self, sds: Sds) -> f64 {
        let (noise, prior) = (sds.noise().powi(2), sds.prior().powi(2));
        let surprise = match self.likelihood {
            Likelihood::Regression => 0.5 * (self.misfit / noise + self.rows as f64 * (TAU * noise).ln()),
            _ => self.misfit,
        };
        let log_det: f64 = self.eigenvalues.iter().map(|value| (value * prior / noise).ln_1p()).sum();
        -surprise - 0.5 * (self.squared_weights / prior + log_det)
    }

    /// About the most that rounding changes it by. It bounds the error of γ too, and so the doubt about chosen sds.
    pub fn rounding_error(&self, sds: Sds) -> f64 {
        let ridge = (sds.noise() / sds.prior()).powi(2);
        let weights: f64 = self.eigenvalues.iter().map(|value| (value + ridge).recip()).sum();
        self.eigenvalue_error * (weights + self.hidden as f64 / ridge)
    }

    /// The sds that maximise it, apart from those that are given.
    ///
    /// With t = λ²/σ² and γ = Σ ts/(1 + ts) over the eigenvalues s, the maximum has λ² = ‖θ̂‖²/γ and
    /// σ² = misfit/(rows − γ). The ratio of those falls as t grows, so bisection finds where it is t.
    pub fn maximise(&self, noise: Option<f64>, prior: Option<f64>) -> Result<Sds> {
        let sds_at = |log_ratio: f64| {
            let ratio = log_ratio.exp();
            // Each eigenvalue's share and its rest are summed apart, since either may be lost beside 1.
            let (used, left) = self
                .eigenvalues
                .iter()
                .map(|value| value * ratio)
                .fold((0.0, 0.0), |sums, signal| (sums.0 + signal / (1.0 + signal), sums.1 + 1.0 / (1.0 + signal)));
            // A diagonal can count more than the rows, and no noise is then large enough.
            let left = (self.rows as f64 - self.eigenvalues.len() as f64 + left).max(0.0);
            (noise.unwrap_or((self.misfit / left).sqrt()), prior.unwrap_or((self.squared_weights / used).sqrt()))
        };
        let (mut low, mut high) = (-REACH, REACH);
        for _ in 0..64 {
            let middle = 0.5 * (low + high);
            let (noise, prior) = sds_at(middle);
            if 2.0 * (prior / noise).ln() > middle { low = middle } else { high = middle }
        }
        let (own_noise, own_prior) = sds_at(high);
        if low > -REACH && high < REACH {
            return Sds::new(own_noise, own_prior);
        }
        let (cause, sd) = match () {
            () if noise.is_none() && (self.misfit == 0.0 || prior.is_some()) => ("fits its labels exactly", "noise_sd"),
            () if self.squared_weights == 0.0 => ("has only weights of 0", "prior_sd"),
            () => ("hardly depends on its weights", "prior_sd"),
        };
        Err(Error::data(format!("the evidence has no maximum, since the network {cause}"))
            .remedy(text!("give {}", key(sd))))
    }
}
