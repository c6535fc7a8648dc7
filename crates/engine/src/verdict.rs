//! Reads the answer off a comparison's results.

use subspan_generators::Sizes;
use subspan_message::{Error, Result, set, text};
use subspan_results::{FULL_LABEL, Metric, Ranking, Results, Rival, Row, Suggestion, Verdict};

/// A smaller gain in RMSE is not worth a warning, however many test rows there are.
const LEAST_GAIN: f64 = 0.05;

/// Refuses a tolerance that [`verdict`] cannot use, before any work is done.
pub fn check_tolerance(tolerance: f64) -> Result<()> {
    if !(tolerance.is_finite() && tolerance >= 0.0) {
        return Err(Error::setting(
            "tolerance",
            text!("{}: give a number of nats, 0 or more", set("tolerance", tolerance)),
        ));
    }
    Ok(())
}

/// `None` for a sweep, which has no one answer, and for results without `kl`.
///
/// A subspace counts as faithful if its `kl_pointwise` is at most `tolerance`.
pub fn verdict(results: &Results, Sizes { n, m, d }: Sizes, tolerance: f64) -> Option<Verdict> {
    let outline = &results.outline;
    if outline.points() != 1 || !outline.metrics.contains(&Metric::Kl) {
        return None;
    }
    let labels = || outline.projections.iter().map(|projection| projection.label.clone());
    let mean = |k: usize, label: &str, metric| results.find(0, k, label, metric).map_or(f64::INFINITY, |row| row.mean);
    let ranking = |&k: &usize| {
        let mut labels: Vec<String> = labels().collect();
        labels.sort_by(|a, b| mean(k, a, Metric::Kl).total_cmp(&mean(k, b, Metric::Kl)));
        Ranking { k, labels }
    };
    let mut suggestions = Vec::new();
    if outline.metrics.contains(&Metric::KlPointwise) {
        let smallest =
            |label: &str| outline.ks.iter().copied().find(|&k| mean(k, label, Metric::KlPointwise) <= tolerance);
        suggestions.extend(labels().map(|label| Suggestion { k: smallest(&label), label }));
        suggestions.sort_by_key(|suggestion| suggestion.k.unwrap_or(usize::MAX));
    }
    let (rankings, rival) = (outline.ks.iter().map(ranking).collect(), rival(results, m));
    Some(Verdict { train_rows: n, test_rows: m, features: d, tolerance, rankings, suggestions, rival })
}

fn rival(results: &Results, test_rows: usize) -> Option<Rival> {
    let rmses = || results.rows.iter().filter(|row| row.metric == Metric::Rmse);
    let full_rmse = rmses().find(|row| row.projection == FULL_LABEL)?.mean;
    let cautious = |row: &Row| row.mean + 2.0 * row.se.unwrap_or(0.0);
    let best = rmses().filter(|row| row.projection != FULL_LABEL).min_by(|a, b| cautious(a).total_cmp(&cautious(b)))?;
    // An RMSE from m rows is itself uncertain by about 1/√(2m) of its value.
    let gain = LEAST_GAIN.max(1.5 / (2.0 * test_rows as f64).sqrt());
    (cautious(best) < full_rmse * (1.0 - gain)).then(|| Rival {
        label: best.projection.clone(),
        k: best.k,
        rmse: best.mean,
        full_rmse,
    })
}
