//! Reads the answer off a comparison's results.

use serde::{Deserialize, Serialize};
use subspan_message::{Error, Result, set, text};
use subspan_results::{Choice, FULL_LABEL, FitRequest, Metric, Ranking, Results, Rival, Row, Suggestion, Verdict};

use crate::chance::{is_too_narrow, is_wide_enough};

/// A smaller gain in RMSE is not worth a warning, however many test rows there are.
const LEAST_GAIN: f64 = 0.05;

/// The size at which the intervals of all the projections are judged, or the next that was tried.
const TYPICAL_K: usize = 5;

/// Scores that differ by less than this share differ by rounding error, and the smaller k wins.
const TIE: f64 = 1e-9;

/// Refuses a tolerance that a verdict cannot use, before any work is done.
pub fn check_tolerance(tolerance: f64) -> Result<()> {
    if !(tolerance.is_finite() && tolerance >= 0.0) {
        return Err(Error::setting(
            "tolerance",
            text!("{}: give a number of nats, 0 or more", set("tolerance", tolerance)),
        ));
    }
    Ok(())
}

/// Keys of an experiment, each with a value.
pub(crate) type Settings = Vec<(String, String)>;

/// What a verdict needs besides the results.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub train_rows: usize,
    pub test_rows: usize,
    pub features: usize,
    #[serde(default)]
    pub is_network: bool,
    pub folds: Option<usize>,
    /// A subspace counts as faithful if its `kl_pointwise` is at most this.
    pub tolerance: f64,
    /// What every fit on these data takes. `None` if they are not all in files.
    pub settings: Option<Settings>,
    /// The projections that can be deployed.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub label: String,
    pub is_random: bool,
    /// The name by which a command knows the projection, and the projection's own settings.
    pub request: Option<(String, Settings)>,
}

fn choice(row: &Row) -> Choice {
    Choice { label: row.projection.clone(), k: row.k }
}

impl Question {
    /// The verdict on the `results`. `None` if they have no `kl`.
    pub fn verdict(&self, results: &Results) -> Option<Verdict> {
        let (outline, &Question { train_rows, test_rows, features, folds, tolerance, .. }) = (&results.outline, self);
        if !outline.metrics.contains(&Metric::Kl) {
            return None;
        }
        let labels = || outline.projections.iter().map(|projection| projection.label.clone());
        let mean =
            |k: usize, label: &str, metric| results.find(0, k, label, metric).map_or(f64::INFINITY, |row| row.mean);
        let ranking = |&k: &usize| {
            let all = labels().chain(outline.others.iter().map(|other| other.label.clone()));
            let mut labels: Vec<String> = all.filter(|label| mean(k, label, Metric::Kl).is_finite()).collect();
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
        let (rankings, rival) = (outline.ks.iter().map(ranking).collect(), rival(results, test_rows));
        // Every subspace of a network has the same mean.
        let accurate = self.lowest(results, Metric::Rmse, |_| !self.is_network).map(choice);
        let faithful = self.most_faithful(results);

        let is_within = |choice: &&Choice| mean(choice.k, &choice.label, Metric::KlPointwise) <= tolerance;
        let trusted = faithful.as_ref().filter(is_within).filter(|_| rival.is_none());
        let recommended = trusted.or(accurate.as_ref()).or(faithful.as_ref());
        let narrow = self.narrow(results, [recommended, accurate.as_ref(), faithful.as_ref()]);
        let is_checked = |choice: &Choice| {
            let coverage = results.find(0, choice.k, &choice.label, Metric::Coverage);
            coverage.is_some_and(|row| is_wide_enough(row.mean, test_rows))
        };
        let fit = recommended.and_then(|choice| self.request(results, choice, !is_checked(choice)));
        Some(Verdict {
            train_rows,
            test_rows,
            features,
            is_network: self.is_network,
            folds,
            tolerance,
            rankings,
            suggestions,
            rival,
            faithful,
            accurate,
            narrow,
            fit,
        })
    }

    /// The rows of the candidates, by k, each with whether its projection is random.
    fn rows<'a>(&'a self, results: &'a Results, metric: Metric) -> impl Iterator<Item = (&'a Row, bool)> {
        let is_random =
            |row: &Row| Some(self.candidates.iter().find(|candidate| candidate.label == row.projection)?.is_random);
        results.rows.iter().filter(move |row| row.metric == metric).filter_map(move |row| Some((row, is_random(row)?)))
    }

    /// A random projection must win by two standard errors, since its model is only one draw.
    fn lowest<'a>(&'a self, results: &'a Results, metric: Metric, is_wanted: impl Fn(&Row) -> bool) -> Option<&'a Row> {
        let cautious = |(row, is_random): (&'a Row, bool)| {
            (row, row.mean + if is_random { 2.0 * row.se.unwrap_or(0.0) } else { 0.0 })
        };
        let rows = self.rows(results, metric).filter(|(row, _)| is_wanted(row)).map(cautious);
        let rounding = |score: f64| TIE * if metric == Metric::Rmse { score } else { score.max(1.0) };
        Some(rows.reduce(|best, next| if next.1 < best.1 - rounding(best.1) { next } else { best })?.0)
    }

    fn most_faithful(&self, results: &Results) -> Option<Choice> {
        let is_within = |row: &Row| row.mean <= self.tolerance;
        let smallest = self.rows(results, Metric::KlPointwise).find(|(row, _)| is_within(row)).map(|(row, _)| row.k);
        let by_rows =
            self.lowest(results, Metric::KlPointwise, |row| smallest.is_none_or(|k| row.k == k && is_within(row)));
        by_rows.or_else(|| self.lowest(results, Metric::Kl, |_| true)).map(choice)
    }

    /// The first of the `answers` that is too narrow, to warn of. Those were picked on the test rows, and most users fit
    /// a smaller k. So the middle projection at a typical k is judged too.
    fn narrow(&self, results: &Results, answers: [Option<&Choice>; 3]) -> Option<Choice> {
        let coverage = |choice: &Choice| results.find(0, choice.k, &choice.label, Metric::Coverage);
        let ks = &results.outline.ks;
        let typical = *ks.iter().find(|&&k| k >= TYPICAL_K).or(ks.last())?;
        let is_judged = |(row, is_random): &(&Row, bool)| row.k == typical && !is_random;
        let mut all: Vec<&Row> = self.rows(results, Metric::Coverage).filter(is_judged).map(|(row, _)| row).collect();
        all.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let middle = all.get(all.len().saturating_sub(1) / 2).copied();
        answers
            .into_iter()
            .flatten()
            .filter_map(coverage)
            .chain(middle)
            .find(|row| is_too_narrow(row.mean, self.test_rows))
            .map(choice)
    }

    fn request(&self, results: &Results, choice: &Choice, calibrates: bool) -> Option<FitRequest> {
        let (projection, projection_settings) =
            self.candidates.iter().find(|candidate| candidate.label == choice.label)?.request.clone()?;
        let mut settings = [self.settings.clone()?, projection_settings].concat();
        let saw = results.outline.projections.iter().find(|info| info.label == choice.label)?.saw;
        settings.retain(|(key, _)| match key.as_str() {
            "data.cv" => calibrates,
            "data.reference" => saw.reference_inputs,
            _ => true,
        });
        Some(FitRequest { choice: choice.clone(), projection, calibrates, settings })
    }
}

fn rival(results: &Results, test_rows: usize) -> Option<Rival> {
    let rmses = || results.rows.iter().filter(|row| row.metric == Metric::Rmse);
    let full_rmse = rmses().find(|row| row.projection == FULL_LABEL)?.mean;
    let cautious = |row: &Row| row.mean + 2.0 * row.se.unwrap_or(0.0);
    let is_fair = |row: &&Row| {
        results.outline.projections.iter().any(|info| info.label == row.projection && !info.is_yardstick())
    };
    let best = rmses().filter(is_fair).min_by(|a, b| cautious(a).total_cmp(&cautious(b)))?;
    // An RMSE from m rows is itself uncertain by about 1/√(2m) of its value.
    let gain = LEAST_GAIN.max(1.5 / (2.0 * test_rows as f64).sqrt());
    (cautious(best) < full_rmse * (1.0 - gain)).then(|| Rival {
        label: best.projection.clone(),
        k: best.k,
        rmse: best.mean,
        full_rmse,
    })
}
