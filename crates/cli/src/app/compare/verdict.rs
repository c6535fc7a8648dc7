//! What a comparison's results mean, in words and tables.

use subspan_report::{counted, format_estimate, format_number, saw_in_words, text_table};
use subspan_results::{FULL_LABEL, Metric, ProjectionInfo, Results, Row};
use subspan_runner::Sizes;

/// The sizes to rank at, when there are too many to show.
const SHOWN_KS: [usize; 3] = [2, 5, 10];
const MOST_SHOWN: usize = 4;

/// A smaller gain in RMSE is not worth a warning, however many test rows there are.
const LEAST_GAIN: f64 = 0.05;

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

fn ranking(results: &Results, k: usize) -> String {
    let find = |projection: &ProjectionInfo, metric| results.find(0, k, &projection.label, metric);
    let kl = |projection: &&ProjectionInfo| find(projection, Metric::Kl).map_or(0.0, |row| row.mean);
    let mut projections: Vec<&ProjectionInfo> = results.outline.projections.iter().collect();
    projections.sort_by(|a, b| kl(a).total_cmp(&kl(b)));
    let mut listing = Listing::new(results, &RANKED);
    if let Some(floor) = find(projections[0], Metric::KlFloor) {
        listing.add([String::new(), "floor".into()], |metric| (metric == Metric::Kl).then_some(floor), String::new());
    }
    for (index, projection) in projections.into_iter().enumerate() {
        listing.add(
            [(index + 1).to_string(), projection.label.clone()],
            |metric| find(projection, metric),
            saw_in_words(projection.saw),
        );
    }
    format!("At k = {k}, ranked by kl:\n{}", listing.finish(["rank", "projection"], [String::new(), FULL_LABEL.into()]))
}

fn suggestions(results: &Results, features: usize, tolerance: f64) -> String {
    let (ks, mut listing) = (&results.outline.ks, Listing::new(results, &[Metric::KlPointwise, Metric::Rmse]));
    let is_within =
        |label: &str, k: usize| results.find(0, k, label, Metric::KlPointwise).is_some_and(|row| row.mean <= tolerance);
    let smallest = |projection: &ProjectionInfo| ks.iter().copied().find(|&k| is_within(&projection.label, k));
    let mut projections: Vec<&ProjectionInfo> = results.outline.projections.iter().collect();
    projections.sort_by_key(|projection| smallest(projection).unwrap_or(usize::MAX));
    for projection in projections {
        let k = smallest(projection);
        let answer = k.map_or(format!("none up to {}", ks[ks.len() - 1]), |k| k.to_string());
        listing.add(
            [projection.label.clone(), answer],
            |metric| results.find(0, k?, &projection.label, metric),
            saw_in_words(projection.saw),
        );
    }
    let table = listing.finish(["projection", "k"], [FULL_LABEL.into(), features.to_string()]);
    format!("The smallest k tried whose kl_pointwise is within {tolerance} nats a row (--tolerance):\n{table}")
}

pub fn describe(results: &Results, Sizes { n, m, d }: Sizes, tolerance: f64) -> String {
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
    parts.extend(shown.into_iter().map(|k| ranking(results, k)));
    if results.outline.metrics.contains(&Metric::KlPointwise) {
        parts.push(suggestions(results, d, tolerance));
    }
    parts.join("\n\n")
}

/// If some projection predicts clearly better than the full model.
pub fn accuracy_warning(results: &Results, sizes: Sizes) -> Option<String> {
    let full = full(results, Metric::Rmse)?.mean;
    let cautious = |row: &Row| row.mean + 2.0 * row.se.unwrap_or(0.0);
    let rivals = results.rows.iter().filter(|row| row.metric == Metric::Rmse && row.projection != FULL_LABEL);
    let best = rivals.min_by(|a, b| cautious(a).total_cmp(&cautious(b)))?;
    // An RMSE from m rows is itself uncertain by about 1/√(2m) of its value.
    let gain = LEAST_GAIN.max(1.5 / (2.0 * sizes.m as f64).sqrt());
    (cautious(best) < full * (1.0 - gain)).then(|| {
        format!(
            "{} at k = {} predicts clearly better than the full model (RMSE {} against {}). A low kl means faithful \
             to the full model, which here is not accurate; weigh the held-out scores too",
            best.projection,
            best.k,
            format_number(best.mean),
            format_number(full),
        )
    })
}
