//! Errors of differences between rows, which share their random numbers group by group.

use subspan_results::{Metric, Row};

/// The standard error of Σ weight × mean, or `None` if random rows have fewer than two groups.
///
/// With d_g the same sum over group g's means and n_g its trials, se² = Σ n_g (d_g − d̄)² / ((G − 1) Σ n_g).
pub(crate) fn paired_se(terms: &[(f64, &Row)], group_trials: &[u64]) -> Option<f64> {
    let random = || terms.iter().filter(|(_, row)| row.se != Some(0.0));
    if random().next().is_none() {
        return Some(0.0);
    }
    if group_trials.len() < 2 || random().any(|(_, row)| row.groups.len() != group_trials.len()) {
        return None;
    }
    let sum_in = |group: usize| random().map(|(weight, row)| weight * row.groups[group]).sum::<f64>();
    let groups = || group_trials.iter().enumerate().map(|(group, &trials)| (trials as f64, sum_in(group)));
    let trials: f64 = group_trials.iter().map(|&trials| trials as f64).sum();
    let mean = groups().map(|(trials, sum)| trials * sum).sum::<f64>() / trials;
    let squares: f64 = groups().map(|(trials, sum)| trials * (sum - mean).powi(2)).sum();
    Some((squares / ((group_trials.len() - 1) as f64 * trials)).sqrt())
}

/// The largest difference between values of about this size that is mere rounding.
pub(crate) fn rounding(metric: Metric, size: f64) -> f64 {
    // A divergence of 0 comes from terms of order 1 or more that cancel. Only the RMSE has units of its own.
    1e-9 * if metric == Metric::Rmse { size.abs() } else { size.abs().max(1.0) }
}
