//! A comparison's verdict, in words and tables.

use subspan_results::{FULL_LABEL, Metric, Ranking, Results, Rival, Row, Suggestion, Verdict};

use crate::{counted, format_estimate, format_number, saw_in_words, text_table};

/// The sizes to rank at, when there are too many to show.
const SHOWN_KS: [usize; 3] = [2, 5, 10];
const MOST_SHOWN: usize = 4;

const RANKED: [Metric; 5] = [Metric::Kl, Metric::KlPointwise, Metric::Rmse, Metric::Nll, Metric::Coverage];

fn cell(row: Option<&Row>) -> String {
    row.map_or(String::new(), |row| format_estimate(row.mean, row.se))
}

fn full(results: &Results, metric: Metric) -> Option<&Row> {
    results.rows.iter().find(|row| row.projection == FULL_LABEL && row.metric == metric)
}

/// A table with a column for each of the `metrics` that was measured, between two of text.
struct Listing<'a> {
    results: &'a Results,
    metrics: Vec<Metric>,
    rows: Vec<Vec<String>>,
}

impl<'a> Listing<'a> {
    fn new(results: &'a Results, metrics: &[Metric]) -> Self {
        let metrics = metrics.iter().copied().filter(|metric| results.outline.metrics.contains(metric)).collect();
        Listing { results, metrics, rows: Vec::new() }
    }

    fn add(&mut self, first: [String; 2], find: impl Fn(Metric) -> Option<&'a Row>, last: String) {
        self.rows.push(
            first.into_iter().chain(self.metrics.iter().map(|&metric| cell(find(metric)))).chain([last]).collect(),
        );
    }

    fn finish(mut self, first: [&str; 2], full_model: [String; 2]) -> String {
        let results = self.results;
        if self.metrics.iter().any(|metric| metric.is_held_out()) {
            self.add(full_model, |metric| full(results, metric), String::new());
        }
        let header: Vec<&str> =
            first.into_iter().chain(self.metrics.iter().map(|metric| metric.name())).chain(["saw"]).collect();
        text_table(&header, &self.rows).trim_end().to_owned()
    }
}

fn saw(results: &Results, label: &str) -> String {
    let projection = results.outline.projections.iter().find(|projection| projection.label == label);
    projection.map(|projection| saw_in_words(projection.saw)).unwrap_or_default()
}

fn ranking(results: &Results, Ranking { k, labels }: &Ranking) -> String {
    let find = |label: &str, metric| results.find(0, *k, label, metric);
    let mut listing = Listing::new(results, &RANKED);
    if let Some(floor) = find(&labels[0], Metric::KlFloor) {
        listing.add([String::new(), "floor".into()], |metric| (metric == Metric::Kl).then_some(floor), String::new());
    }
    for (index, label) in labels.iter().enumerate() {
        listing.add([(index + 1).to_string(), label.clone()], |metric| find(label, metric), saw(results, label));
    }
    format!("At k = {k}, ranked by kl:\n{}", listing.finish(["rank", "projection"], [String::new(), FULL_LABEL.into()]))
}

fn suggestions(results: &Results, Verdict { features, tolerance, suggestions, .. }: &Verdict) -> String {
    let (ks, mut listing) = (&results.outline.ks, Listing::new(results, &[Metric::KlPointwise, Metric::Rmse]));
    for Suggestion { label, k } in suggestions {
        let answer = k.map_or(format!("none up to {}", ks[ks.len() - 1]), |k| k.to_string());
        listing.add([label.clone(), answer], |metric| results.find(0, (*k)?, label, metric), saw(results, label));
    }
    let table = listing.finish(["projection", "k"], [FULL_LABEL.into(), features.to_string()]);
    format!("The smallest k tried whose kl_pointwise is within {tolerance} nats a row (--tolerance):\n{table}")
}

/// The rankings at a few k, and the suggested k, for a terminal.
pub fn verdict_text(results: &Results, verdict: &Verdict) -> String {
    let (n, m, d) = (verdict.train_rows, verdict.test_rows, verdict.features);
    let ks = &results.outline.ks;
    let mut shown: Vec<usize> =
        ks.iter().copied().filter(|k| ks.len() <= MOST_SHOWN || (SHOWN_KS.contains(k) && 2 * k <= d)).collect();
    if shown.is_empty() {
        shown = vec![ks[0], ks[ks.len() / 2]];
    }
    let mut heading = format!(
        "{}: {}, {}, {}",
        results.outline.title,
        counted(n, "training row"),
        counted(m, "test row"),
        counted(d, "feature")
    );
    if let Some(fit) = results.fits.first() {
        heading += &format!("\nnoise_sd = {}, prior_sd = {}", format_number(fit.noise_sd), format_number(fit.prior_sd));
    }
    let mut parts = vec![heading];
    parts.extend(verdict.rankings.iter().filter(|at| shown.contains(&at.k)).map(|at| ranking(results, at)));
    if !verdict.suggestions.is_empty() {
        parts.push(suggestions(results, verdict));
    }
    parts.join("\n\n")
}

/// The warning that a low `kl` is faithful to a poor model.
pub fn rival_text(Rival { label, k, rmse, full_rmse }: &Rival) -> String {
    format!(
        "{label} at k = {k} predicts clearly better than the full model (RMSE {} against {}). A low kl means faithful \
         to the full model, which here is not accurate; weigh the held-out scores too",
        format_number(*rmse),
        format_number(*full_rmse),
    )
}
