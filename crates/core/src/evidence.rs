//! σ and λ by the full model's marginal likelihood.
//!
//! With the singular values sᵢ of X, the labels' coordinates zᵢ along them, and t = λ/σ, minus twice the log
//! likelihood of N observations is N·ln σ² + Σ ln(1 + t²sᵢ²) + q(t)/σ², where q(t) = residual² + Σ zᵢ²/(1 + t²sᵢ²).
//! The search is over ln t, in units where ‖y‖ = ‖X‖₂ = 1.

use std::ops::ControlFlow;

use crate::error::no_evidence;
use crate::grams::Rank;
use crate::linalg::{apply, norm};
use crate::{Dataset, GramOf, Result, Sds, numerical_error};

/// The grid's spacing in ln t. A term of the likelihood takes about ten steps to turn.
const GRID_STEP: f64 = 0.2;

/// How far past every scale in the problem the grid goes. The likelihood is within 1e-8 a term of its limit there.
const MARGIN: f64 = 1e4;

/// A residual below this share of ‖y‖ is rounding error: the labels are an exact sum of the features.
const EXACT_FIT: f64 = 1e-11;

/// A Gram matrix gives the squared residual as a share of ‖y‖². Below the first it has lost digits, and below the
/// second all of them.
const NEAR_FIT: f64 = 1e-6;
const GRAM_EXACT_FIT: f64 = 1e-13;

/// The relative error of a term of the likelihood from which the sds are in doubt.
const DOUBTFUL_TERM: f64 = 1e-2;

/// The sds that were chosen, and whether a rule had to stand in for a maximum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    /// σ and λ.
    pub sds: Sds,
    /// The likelihood is highest as σ → 0, so σ = rms(y)/100.
    pub noise_vanishes: bool,
    /// The noise vanishes although the features are fewer than the observations, so the labels are an exact sum of
    /// features.
    pub is_exact_fit: bool,
    /// The likelihood is highest as λ → 0, so λ = σ/‖X‖₂.
    pub prior_vanishes: bool,
    /// The rows are too many to hold, and their Gram matrix lost the smallest singular values in rounding error.
    pub is_blurred: bool,
}

/// Fits whichever of σ and λ is not given. Centred data count as n − 1 observations.
pub fn maximise_evidence(train: &Dataset, centred: bool, noise: Option<f64>, prior: Option<f64>) -> Result<Evidence> {
    let given = Sds::new(noise.unwrap_or(1.0), prior.unwrap_or(1.0))?;
    if noise.is_some() && prior.is_some() {
        return Ok(Evidence {
            sds: given,
            noise_vanishes: false,
            is_exact_fit: false,
            prior_vanishes: false,
            is_blurred: false,
        });
    }
    check_variation(train)?;
    let likelihood = Likelihood::new(train, centred)?;
    let (label_unit, prior_unit) = (likelihood.label_norm, likelihood.label_norm / likelihood.input_norm);
    let mut known = match (noise, prior) {
        (Some(noise), _) => Known::Noise(noise / label_unit),
        (_, Some(prior)) => Known::Prior(prior / prior_unit),
        _ => Known::Neither,
    };
    let mut peak = likelihood.search(known)?;
    let noise_vanishes = peak == Peak::NoNoise;
    if noise_vanishes {
        let fallback = 0.01 / train.total_weight().sqrt();
        peak = match known {
            Known::Prior(prior) => Peak::At((prior / fallback).ln()),
            _ => likelihood.search(Known::Noise(fallback))?,
        };
        known = Known::Noise(fallback);
    }
    let log_ratio = if let Peak::At(log_ratio) = peak { log_ratio } else { 0.0 };
    let fitted_noise = likelihood.at(known, log_ratio).noise;
    let fitted_prior = fitted_noise * log_ratio.exp();
    let sds = Sds::new(noise.unwrap_or(fitted_noise * label_unit), prior.unwrap_or(fitted_prior * prior_unit))
        .map_err(|_| numerical_error("the evidence"))?;
    let is_blurred = likelihood.is_blurred(log_ratio);
    let is_exact_fit = noise_vanishes && train.width() + usize::from(centred) < train.count();
    Ok(Evidence { sds, noise_vanishes, is_exact_fit, prior_vanishes: peak == Peak::NoPrior, is_blurred })
}

/// What the labels show of σ at one penalty σ²/λ². The two estimates agree at the evidence's own penalty.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoiseAtPenalty {
    /// The most likely σ. It counts the penalty on the weights as noise, which on precise data can dwarf the real noise.
    pub likeliest: f64,
    /// From the squared training errors, over the observations that are left unfitted.
    pub by_errors: f64,
}

/// The noise of some rows when σ²/λ² is this `penalty`.
pub fn noise_at_penalty(train: &Dataset, centred: bool, penalty: f64) -> Result<NoiseAtPenalty> {
    let observations = train.count() - usize::from(centred);
    let Split { terms, residual, .. } = Split::of(train, observations)?;
    let unfitted = |value: f64| 1.0 / (1.0 + (value / penalty.sqrt()).powi(2));
    let spare = observations - terms.len();
    let length = |power: f64| {
        let parts = terms.iter().map(|&(value, along)| unfitted(value).powf(power) * along);
        norm(&Vec::from_iter(parts.chain((spare > 0).then_some(residual))))
    };
    let freedom = spare as f64 + terms.iter().map(|&(value, _)| unfitted(value)).sum::<f64>();
    Ok(NoiseAtPenalty {
        likeliest: length(0.5) / (observations as f64).sqrt(),
        by_errors: length(1.0) / freedom.max(f64::MIN_POSITIVE).sqrt(),
    })
}

/// The noise sd of least squares over ‖y‖, which is 0 for an exact fit. `None` if it has no observation to spare.
pub(crate) fn relative_noise(train: &Dataset, centred: bool) -> Result<Option<f64>> {
    let Likelihood { terms, residual, observations, .. } = Likelihood::new(train, centred)?;
    let spare = observations - terms.len() as f64;
    Ok((spare > 0.0).then(|| residual / spare.sqrt()))
}

/// Refuses constant labels or inputs, which the evidence cannot use. It stops at the first block that shows variation.
pub fn check_variation(train: &Dataset) -> Result<()> {
    // Large rows are slow to go through, and their labels are held anyway.
    let labels = if train.is_large() { train.labels()? } else { &[] };
    let (mut first_row, mut labels_vary, mut inputs_vary) =
        (None, labels.iter().any(|label| *label != labels[0]), false);
    train.for_each_block(&mut |inputs, labels| {
        let (row, label) = first_row.get_or_insert_with(|| (inputs.row(0).to_owned(), labels.first().copied()));
        labels_vary = labels_vary || labels.iter().any(|&other| Some(other) != *label);
        inputs_vary = inputs_vary || inputs.row_iter().any(|other| other != *row);
        if inputs_vary && (labels_vary || train.is_large()) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    match (labels_vary, inputs_vary) {
        _ if train.count() == 1 => Err(no_evidence("there is only one training row")),
        (false, _) => Err(no_evidence("the training labels are constant")),
        (_, false) => Err(no_evidence("no feature varies in the training rows")),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy)]
enum Known {
    Neither,
    Noise(f64),
    Prior(f64),
}

#[derive(Clone, Copy, PartialEq)]
enum Peak {
    At(f64),
    NoNoise,
    NoPrior,
}

struct Likelihood {
    /// (sᵢ, zᵢ²).
    terms: Vec<(f64, f64)>,
    residual: f64,
    observations: f64,
    label_norm: f64,
    input_norm: f64,
    /// What the Gram matrix shows of the rank, if the terms come from one.
    rank: Option<Rank>,
}

struct Point {
    /// Minus twice the log likelihood.
    cost: f64,
    /// Half the derivative of `cost` in ln t.
    slope: f64,
    noise: f64,
}

/// The labels along the singular vectors, and what is left of them.
struct Split {
    /// (sᵢ, zᵢ), for at most as many as there are observations.
    terms: Vec<(f64, f64)>,
    residual: f64,
    label_norm: f64,
    rank: Option<Rank>,
}

impl Split {
    fn of(train: &Dataset, observations: usize) -> Result<Split> {
        Split::by_gram(train, observations)?.map_or_else(|| Split::by_factor(train, observations), Ok)
    }

    fn by_factor(train: &Dataset, observations: usize) -> Result<Split> {
        let (axes, labels) = (train.axes()?, train.compressed_labels()?);
        let values = &axes.singular_values()[..axes.singular_values().len().min(observations)];
        let left = axes.left.subcols(0, values.len());
        let along = apply(left.transpose(), &labels.coordinates);
        let across: Vec<f64> = labels.coordinates.iter().zip(apply(left, &along)).map(|(c, fit)| c - fit).collect();
        Ok(Split {
            terms: values.iter().copied().zip(along).collect(),
            residual: norm(&across).hypot(labels.residual),
            label_norm: norm(&labels.coordinates).hypot(labels.residual),
            rank: None,
        })
    }

    /// The split from a Gram matrix, without forming its eigenvectors. `None` if the rows go by QR.
    fn by_gram(train: &Dataset, observations: usize) -> Result<Option<Split>> {
        let Some(rank) = train.rank_by_gram()? else { return Ok(None) };
        let (grams, label_norm, count) = (train.grams(), norm(train.labels()?), rank.resolved.min(observations));
        let is_of_rows = grams.smaller() == GramOf::Rows;
        let pairs =
            grams.reduced()?.values_along(if is_of_rows { train.labels()? } else { train.cross_moment()? })?;
        let term =
            |&(square, along): &(f64, f64)| (square.sqrt(), if is_of_rows { along } else { along / square.sqrt() });
        let terms: Vec<(f64, f64)> = pairs[..count].iter().map(term).collect();
        let share = |terms: &[(f64, f64)]| terms.iter().map(|(_, along)| (along / label_norm).powi(2)).sum::<f64>();
        let left = if is_of_rows { share(&pairs[count..]) } else { 1.0 - share(&terms) };
        if left < NEAR_FIT && count < observations && train.load(None).suits_qr() {
            return Ok(None);
        }
        let residual = if left > GRAM_EXACT_FIT { label_norm * left.sqrt() } else { 0.0 };
        Ok(Some(Split { terms, residual, label_norm, rank: Some(rank) }))
    }
}

impl Likelihood {
    fn new(train: &Dataset, centred: bool) -> Result<Self> {
        let observations = train.count() - usize::from(centred);
        let Split { terms, residual, label_norm, rank } = Split::of(train, observations)?;
        let (input_norm, residual) = (terms.first().ok_or(numerical_error("the evidence"))?.0, residual / label_norm);
        Ok(Likelihood {
            residual: if terms.len() == observations || residual < EXACT_FIT { 0.0 } else { residual },
            terms: terms.iter().map(|(s, z)| (s / input_norm, (z / label_norm).powi(2))).collect(),
            observations: observations as f64,
            label_norm,
            input_norm,
            rank,
        })
    }

    /// Whether a Gram matrix hid some terms, or gave the least of them a rounding error that matters at this t.
    fn is_blurred(&self, log_ratio: f64) -> bool {
        let (least, ridge) = (self.terms[self.terms.len() - 1].0.powi(2), (-2.0 * log_ratio).exp());
        let is_rough = |error: f64| error / self.input_norm.powi(2) > DOUBTFUL_TERM * (least + ridge);
        self.rank.is_some_and(|rank| rank.hides_some || is_rough(rank.usual_error))
    }

    fn at(&self, known: Known, log_ratio: f64) -> Point {
        let ratio = log_ratio.exp();
        let (mut log_det, mut misfit, mut freedom, mut weight) = (0.0, self.residual.powi(2), 0.0, 0.0);
        for &(value, label) in &self.terms {
            let signal = (ratio * value).powi(2);
            let shrink = 1.0 / (1.0 + signal);
            log_det += signal.ln_1p();
            misfit += label * shrink;
            freedom += signal * shrink;
            weight += label * shrink * signal * shrink;
        }
        let noise = match known {
            Known::Neither => (misfit / self.observations).sqrt(),
            Known::Noise(noise) => noise,
            Known::Prior(prior) => prior / ratio,
        };
        let variance = noise * noise;
        let through_noise = if let Known::Prior(_) = known { misfit / variance - self.observations } else { 0.0 };
        Point {
            cost: self.observations * variance.ln() + log_det + misfit / variance,
            slope: freedom - weight / variance + through_noise,
            noise,
        }
    }

    /// A range of ln t that holds every finite maximum.
    fn range(&self, known: Known) -> (f64, f64) {
        let (mut low, mut high) = (1.0, self.terms[self.terms.len() - 1].0.recip());
        let least_noise = if self.residual > 0.0 { self.residual / self.observations.sqrt() } else { 1.0 };
        match known {
            Known::Neither => high /= least_noise,
            Known::Noise(noise) => (low, high) = (noise.min(1.0), high / noise.min(1.0)),
            Known::Prior(prior) => (low, high) = (prior.min(1.0), high.max(prior / least_noise)),
        }
        ((low / MARGIN).ln(), (high * MARGIN).ln())
    }

    /// There can be several peaks, so each one on a grid is refined, and the best is compared with both limits.
    fn search(&self, known: Known) -> Result<Peak> {
        // With an exact fit and observations to spare, the likelihood grows without bound, if only slowly.
        let has_some_to_spare = self.terms.len() as f64 + 0.5 < self.observations;
        if self.residual == 0.0 && has_some_to_spare && !matches!(known, Known::Noise(_)) {
            return Ok(Peak::NoNoise);
        }
        let (low, high) = self.range(known);
        if !(high - low).is_finite() {
            return Err(numerical_error("the evidence"));
        }
        let steps = ((high - low) / GRID_STEP).ceil() as usize;
        let grid: Vec<(f64, Point)> =
            (0..=steps).map(|i| low + GRID_STEP * i as f64).map(|x| (x, self.at(known, x))).collect();
        if grid.iter().any(|(_, point)| !point.cost.is_finite()) {
            return Err(numerical_error("the evidence"));
        }
        // A given sd cannot vanish, so that end of the range is no candidate.
        let no_prior = if let Known::Prior(_) = known { f64::INFINITY } else { grid[0].1.cost };
        let no_noise = if let Known::Noise(_) = known { f64::INFINITY } else { grid[steps].1.cost };
        // Where the likelihood is flat, as for X = I, the limit with noise wins and rounding picks no peak.
        let rounding = 1e-11 * (self.observations + no_prior.min(no_noise).abs());
        let limit = if no_noise < no_prior - rounding { Peak::NoNoise } else { Peak::NoPrior };
        let (mut best, mut best_cost) = (limit, no_prior.min(no_noise) - rounding);
        for pair in grid.windows(2).filter(|pair| pair[0].1.slope < 0.0 && pair[1].1.slope >= 0.0) {
            let log_ratio = self.refine(known, pair[0].0, pair[1].0);
            let cost = self.at(known, log_ratio).cost;
            if cost < best_cost {
                (best, best_cost) = (Peak::At(log_ratio), cost);
            }
        }
        Ok(best)
    }

    /// Bisects the slope, which gives twice the digits that comparing costs would.
    fn refine(&self, known: Known, mut low: f64, mut high: f64) -> f64 {
        for _ in 0..44 {
            let middle = 0.5 * (low + high);
            if self.at(known, middle).slope < 0.0 { low = middle } else { high = middle }
        }
        0.5 * (low + high)
    }
}
