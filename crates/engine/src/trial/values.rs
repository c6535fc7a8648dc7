//! A value for each metric.

use std::ops::{Index, IndexMut};

use subspan_core::Scores;
use subspan_results::Metric;

/// The metrics that some `scores` hold, but for `pca_overlap`, which only a run asks for.
pub fn metrics_of(scores: &Scores) -> impl Iterator<Item = (Metric, f64)> {
    use Metric::*;
    let joint = [(Kl, scores.kl()), (KlMean, scores.kl_mean), (KlCov, scores.kl_cov), (KlReverse, scores.kl_reverse)];
    let of_numbers = scores.held_out.map(|held| [(Rmse, held.rmse), (Nll, held.nll), (Coverage, held.coverage)]);
    let of_classes = scores
        .classes
        .map(|held| [(Accuracy, held.accuracy), (Nll, held.nll), (CalibrationError, held.calibration_error)]);
    let by_rows = [(KlPointwise, scores.kl_pointwise), (VarianceKept, scores.variance_kept)];
    (!scores.lacks_joint)
        .then_some(joint)
        .into_iter()
        .flatten()
        .chain(by_rows)
        .chain(of_numbers.or(of_classes).into_iter().flatten())
}

#[derive(Clone, Copy, Default)]
pub(crate) struct MetricValues([f64; Metric::ALL.len()]);

impl MetricValues {
    /// The metrics that the scorer gives. The others are worked out from these, or need no basis.
    pub fn of(scores: &Scores) -> MetricValues {
        let mut values = MetricValues::default();
        metrics_of(scores).for_each(|(metric, value)| values[metric] = value);
        values[Metric::PcaOverlap] = scores.pca_overlap;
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
