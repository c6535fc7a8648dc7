//! A value for each metric.

use std::ops::{Index, IndexMut};

use subspan_core::{ClassScores, HeldOut, Scores};
use subspan_results::Metric;

#[derive(Clone, Copy, Default)]
pub(crate) struct MetricValues([f64; Metric::ALL.len()]);

impl MetricValues {
    /// The metrics that the scorer gives. The others are worked out from these, or need no basis.
    pub fn of(scores: &Scores) -> MetricValues {
        let mut values = MetricValues::default();
        values.set_divergence(scores);
        values[Metric::KlReverse] = scores.kl_reverse;
        values[Metric::KlPointwise] = scores.kl_pointwise;
        values[Metric::PcaOverlap] = scores.pca_overlap;
        values[Metric::VarianceKept] = scores.variance_kept;
        values.set_held_out(scores.held_out, scores.classes);
        values
    }

    /// Adds a fold that has this `share` of the rows. Joint divergences add up, and the others are pooled over the rows.
    pub fn add_fold(&mut self, fold: &MetricValues, share: f64) {
        for &metric in Metric::ALL {
            self[metric] = match metric {
                Metric::Rmse => self[metric].hypot(share.sqrt() * fold[metric]),
                Metric::KlPointwise | Metric::Nll | Metric::Coverage | Metric::PcaOverlap | Metric::VarianceKept => {
                    self[metric] + share * fold[metric]
                }
                _ => self[metric] + fold[metric],
            };
        }
    }

    pub fn set_divergence(&mut self, scores: &Scores) {
        (self[Metric::KlMean], self[Metric::KlCov], self[Metric::Kl]) = (scores.kl_mean, scores.kl_cov, scores.kl());
    }

    pub fn set_held_out(&mut self, held_out: Option<HeldOut>, classes: Option<ClassScores>) {
        if let Some(ClassScores { accuracy, nll, calibration_error }) = classes {
            (self[Metric::Accuracy], self[Metric::Nll], self[Metric::CalibrationError]) =
                (accuracy, nll, calibration_error);
        }
        if let Some(HeldOut { rmse, nll, coverage, .. }) = held_out {
            (self[Metric::Rmse], self[Metric::Nll], self[Metric::Coverage]) = (rmse, nll, coverage);
        }
    }
}

impl Index<Metric> for MetricValues {
    type Output = f64;

    fn index(&self, metric: Metric) -> &f64 {
        &self.0[metric as usize]
    }
}

impl IndexMut<Metric> for MetricValues {
    fn index_mut(&mut self, metric: Metric) -> &mut f64 {
        &mut self.0[metric as usize]
    }
}
