//! A comparison's verdict for a terminal: the answer, and then the tables behind it.

use subspan_message::{Voice, key};
use subspan_results::{FULL_LABEL, Metric, NO_K, Other, Outline, Ranking, Results, Row, Suggestion, Verdict};

use crate::answer::{choices, fit_command, full_row, sizes, unit};
use crate::format::{WIDTH, format_row, shorten, wrapped};
use crate::summary::saw_lines;
use crate::{format_number, text_table};

/// The sizes to rank at, when there are too many to show.
const SHOWN_KS: [usize; 3] = [2, 5, 10];
const MOST_SHOWN: usize = 4;

const LONGEST_LABEL: usize = 24;

const RANKED: [Metric; 8] = [
    Metric::Kl,
    Metric::KlPointwise,
    Metric::VarianceKept,
    Metric::Rmse,
    Metric::Accuracy,
    Metric::Nll,
    Metric::Coverage,
    Metric::CalibrationError,
];

/// Stands in place of a yardstick's rank.
pub(crate) const YARDSTICK: &str = "*";

pub(crate) const YARDSTICK_NOTE: &str =
    "A yardstick is built on the very inputs that it is scored on. It shows what is possible, and is not recommended.";

/// Follows the rank or the name of another method.
pub(crate) const OTHER: &str = "†";

/// What to know of the other methods, if there are any.
pub(crate) fn others_note(outline: &Outline) -> Option<String> {
    let lacking = Vec::from_iter(outline.others.iter().filter(|other| !other.is_joint).map(|other| &*other.label));
    let mut note = "Another method has no k, and the floor does not bind it.".to_owned();
    if !lacking.is_empty() {
        note += &format!(" Without a joint covariance there is no kl for: {}.", lacking.join("; "));
    }
    (!outline.others.is_empty()).then_some(note)
}

pub(crate) const FOLDS_NOTE: &str =
    "Each trial deals the rows anew. The ± measures the deal and the random draws, not the chance in the rows.";

/// A table with a column for each of the `metrics` that was measured, after some of text.
struct Listing<'a> {
    results: &'a Results,
    metrics: Vec<Metric>,
    rows: Vec<(Vec<String>, Vec<Option<&'a Row>>)>,
}

impl<'a> Listing<'a> {
    fn new(results: &'a Results, metrics: &[Metric]) -> Self {
        let metrics = metrics.iter().copied().filter(|metric| results.outline.metrics.contains(metric)).collect();
        Listing { results, metrics, rows: Vec::new() }
    }

    fn add(&mut self, first: [&str; 2], find: impl Fn(Metric) -> Option<&'a Row>) {
        let first = first.map(|cell| shorten(cell, LONGEST_LABEL)).into();
        self.rows.push((first, self.metrics.iter().map(|&metric| find(metric)).collect()));
    }

    /// The last columns give up their standard errors, as far as the width demands.
    fn finish(mut self, first: [&str; 2], full_model: [&str; 2]) -> String {
        let results = self.results;
        if self.metrics.iter().any(|metric| metric.is_held_out()) {
            self.add(full_model, |metric| full_row(results, metric));
        }
        let header: Vec<&str> = first.into_iter().chain(self.metrics.iter().map(|metric| metric.name())).collect();
        let with_errors = |count: usize| {
            let cell = |(column, row): (usize, &Option<&Row>)| match row {
                Some(row) if column >= count => format_row(&Row { se: None, ..(*row).clone() }),
                row => row.map(format_row).unwrap_or_default(),
            };
            let line = |(first, rows): &(Vec<String>, Vec<_>)| {
                first.iter().cloned().chain(rows.iter().enumerate().map(cell)).collect()
            };
            text_table(&header, &Vec::from_iter(self.rows.iter().map(line))).trim_end().to_owned()
        };
        let fits = |table: &String| table.lines().all(|line| line.chars().count() <= WIDTH);
        (1..=self.metrics.len()).rev().map(with_errors).find(fits).unwrap_or_else(|| with_errors(0))
    }
}

fn is_yardstick(results: &Results, label: &str) -> bool {
    results.outline.projections.iter().any(|projection| projection.label == label && projection.is_yardstick())
}

fn ranking(results: &Results, Ranking { k, labels }: &Ranking) -> String {
    let find = |label: &str, metric| results.find(0, *k, label, metric);
    let (mut listing, mut rank) = (Listing::new(results, &RANKED), 0);
    let others = &results.outline.others;
    if let Some(floor) = labels.iter().find_map(|label| find(label, Metric::KlFloor)) {
        listing.add(["", "floor"], |metric| (metric == Metric::Kl).then_some(floor));
    }
    for label in labels {
        rank += usize::from(!is_yardstick(results, label));
        let place = if is_yardstick(results, label) { YARDSTICK.to_owned() } else { rank.to_string() };
        let mark = if others.iter().any(|other| other.label == *label) { OTHER } else { "" };
        listing.add([&(place + mark), label], |metric| find(label, metric));
    }
    for Other { label, .. } in others.iter().filter(|other| !other.is_joint) {
        listing.add([OTHER, label], |metric| find(label, metric));
    }
    format!("At k = {k}, ranked by kl:\n{}", listing.finish(["rank", "projection"], ["", FULL_LABEL]))
}

fn suggestions(results: &Results, verdict: &Verdict, voice: Voice) -> String {
    let Verdict { features, tolerance, suggestions, .. } = verdict;
    let held_out = if verdict.is_network { Metric::Nll } else { Metric::Rmse };
    let (outline, mut listing) = (&results.outline, Listing::new(results, &[Metric::KlPointwise, held_out]));
    for Suggestion { label, k } in suggestions {
        let info = outline.projections.iter().find(|info| info.label == *label);
        let largest = outline.ks.iter().rfind(|&&k| info.is_some_and(|info| info.reaches(k))).unwrap_or(&0);
        let answer = k.map_or(format!("none up to {largest}"), |k| k.to_string());
        listing.add([label, &answer], |metric| results.find(0, (*k)?, label, metric));
    }
    for Other { label, .. } in &outline.others {
        listing.add([label, OTHER], |metric| results.find(0, NO_K, label, metric));
    }
    let table = listing.finish(["projection", "k"], [FULL_LABEL, &features.to_string()]);
    format!(
        "The smallest k tried whose kl_pointwise is within {tolerance} {} ({}):\n{table}",
        unit(verdict),
        key("tolerance").worded(voice)
    )
}

/// The choices, any `warnings`, and the command that fits the recommended choice with this `program`.
pub fn answer_text(results: &Results, verdict: &Verdict, warnings: &[String], program: &str) -> String {
    let mut heading = wrapped("", &format!("{}: {}", results.outline.title, sizes(verdict)));
    if let Some(fit) = results.fits.first() {
        heading += &format!("\nnoise_sd = {}, prior_sd = {}", format_number(fit.noise_sd), format_number(fit.prior_sd));
    }
    let choices =
        choices(results, verdict).into_iter().map(|(lead, sentence)| wrapped(&format!("{lead}: "), &sentence));
    let lines = choices.chain(warnings.iter().map(|warning| wrapped("Warning: ", warning)));
    let command = fit_command(results, verdict, program).map(|(lead, command)| format!("{lead}\n{command}"));
    Vec::from_iter([heading, Vec::from_iter(lines).join("\n")].into_iter().chain(command)).join("\n\n")
}

/// The rankings at a few k and at those of the answer, the suggested k, and what each projection saw.
pub fn verdict_tables(results: &Results, verdict: &Verdict, voice: Voice) -> String {
    let (outline, ks) = (&results.outline, &results.outline.ks);
    let is_shown = |k: &usize| ks.len() <= MOST_SHOWN || (SHOWN_KS.contains(k) && 2 * k <= verdict.features);
    let mut shown: Vec<usize> = ks.iter().copied().filter(is_shown).collect();
    if shown.is_empty() {
        shown = vec![ks[0], ks[ks.len() / 2]];
    }
    let fitted = verdict.fit.as_ref().map(|fit| &fit.choice);
    shown.extend(
        [&verdict.faithful, &verdict.accurate, &verdict.narrow]
            .into_iter()
            .flatten()
            .chain(fitted)
            .map(|choice| choice.k),
    );
    let mut parts =
        Vec::from_iter(verdict.rankings.iter().filter(|at| shown.contains(&at.k)).map(|at| ranking(results, at)));
    if !verdict.suggestions.is_empty() {
        parts.push(suggestions(results, verdict, voice));
    }
    let mut notes: Vec<String> = saw_lines(outline).iter().map(|line| wrapped("", line)).collect();
    let yardsticks =
        Vec::from_iter(outline.projections.iter().filter(|info| info.is_yardstick()).map(|info| info.label.as_str()));
    if !yardsticks.is_empty() {
        notes.push(wrapped(&format!("{YARDSTICK} "), &format!("{}: {YARDSTICK_NOTE}", yardsticks.join(", "))));
    }
    notes.extend(others_note(outline).map(|note| wrapped(&format!("{OTHER} "), &note)));
    notes.extend((verdict.folds.is_some() && outline.trials > 1).then(|| wrapped("", FOLDS_NOTE)));
    parts.push(notes.join("\n"));
    parts.join("\n\n")
}
