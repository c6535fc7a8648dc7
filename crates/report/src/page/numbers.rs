//! The page's tables of means and of crossings.

use subspan_results::{Best, Key, Metric, Outline, Results};

use super::MAX_ROWS;
use super::html::{element, note, prose, table, table_of_html, typeset};
use crate::crossings::{Crossing, MAX_PROJECTIONS, crossings};
use crate::format::{escape, format_estimate, format_number, format_row};
use crate::names;
use crate::rows::{case_cells, case_count, case_keys, metrics_by_interest, row, sources, spread_cases};

/// A table for each metric, with a column for each projection.
pub(super) fn metric_tables(results: &Results, has_math: bool) -> String {
    let outline = &results.outline;
    let cases = spread_cases(outline, MAX_ROWS);
    let mut body = note(if outline.trials == 1 {
        "There was one trial, so random values have no standard error."
    } else {
        "Each cell is a mean over trials ± its standard error. A value without ± is the same in every trial."
    });
    if cases.len() < case_count(outline) {
        let all = case_count(outline);
        body += &note(&format!(
            "The tables show {} of {all} settings, evenly spread. results.csv has them all.",
            cases.len()
        ));
    }
    body += &projections_note(outline);
    for (place, metric) in metrics_by_interest(outline).into_iter().enumerate() {
        let sources = sources(outline, metric, MAX_PROJECTIONS);
        let keys = case_keys(outline).map(|key| escape(key.name(outline)));
        let header: Vec<String> =
            keys.chain(sources.iter().map(|&source| typeset(&names::source(outline, source), has_math))).collect();
        let rows = cases.iter().map(|&case| {
            let rows = sources.iter().map(|&source| row(results, case, source, metric));
            let estimates = rows.map(|row| row.map_or_else(String::new, format_row));
            case_cells(outline, case).into_iter().chain(estimates).map(|cell| escape(&cell)).collect()
        });
        body += &format!(
            "<details{}><summary>{}: {}</summary>\n{}</details>\n",
            if place == 0 { " open" } else { "" },
            element("b", metric.name()),
            prose(metric.description()),
            table_of_html(&header, rows.collect())
        );
    }
    body
}

fn projections_note(outline: &Outline) -> String {
    match outline.projections.len() {
        ..=MAX_PROJECTIONS => String::new(),
        all => note(&format!("This covers the first {MAX_PROJECTIONS} of {all} projections.")),
    }
}

/// The table of crossings, which is empty if no two curves could cross.
pub(super) fn crossing_table(results: &Results) -> String {
    let outline = &results.outline;
    let is_axis =
        |key: &Key| key.count(outline) > 1 && key.numbers(outline, &Vec::from_iter(0..key.count(outline))).is_some();
    let telling = |leader: Key| leader.members(outline).find(is_axis);
    let axes: Vec<Key> = Key::all(outline).filter(|key| key.is_setting()).filter_map(telling).collect();
    if axes.is_empty() || outline.projections.len() < 2 {
        return String::new();
    }
    // The parts of kl, and the gains, say little beside it. A lower coverage or overlap is no better.
    let is_part = |metric| {
        matches!(metric, Metric::KlGain | Metric::KlMean | Metric::KlCov) && outline.metrics.contains(&Metric::Kl)
    };
    let is_ranked = |metric: Metric| metric.best() == Best::Lowest || metric == Metric::KlGain;
    let is_asked = |metric| results.verdict.is_none() || matches!(metric, Metric::Kl | Metric::Rmse);
    let metrics = metrics_by_interest(outline)
        .into_iter()
        .filter(|&metric| !is_part(metric) && is_ranked(metric) && is_asked(metric));
    let searches = metrics.flat_map(|metric| axes.iter().map(move |&along| (metric, along)));
    let found = searches.flat_map(|(metric, along)| {
        crossings(results, metric, along)
            .into_iter()
            .filter(move |crossing| matters(results, metric, along, crossing))
            .map(move |crossing| crossing_cells(outline, metric, along, &crossing))
    });
    let mut rows: Vec<Vec<String>> = found.take(MAX_ROWS + 1).collect();
    if rows.is_empty() {
        let reason = if outline.trials == 1 { " Random curves need more than one trial for that." } else { "" };
        return note(&format!(
            "No two projections change order in a way that matters, by more than their noise.{reason}"
        )) + &projections_note(outline);
    }
    let rest =
        if rows.len() > MAX_ROWS { note(&format!("These are the first {MAX_ROWS} crossings.")) } else { String::new() };
    rows.truncate(MAX_ROWS);
    let method = "A crossing lies on the straight lines between measured values. Its ± is one standard error, from \
                  paired groups of trials, and leaves out the error of those lines. The order is beyond doubt (99%) at \
                  the two values under “Between”.";
    let header = ["Metric", "Lower before", "Lower after", "Crossing", "Between", "Where"];
    note(method) + &table(&header, rows) + &rest + &projections_note(outline)
}

/// A comparison looks for the best choice, so there only a clear change of the lead among those that can be deployed
/// matters. Elsewhere each pair may be what the study is about.
fn matters(results: &Results, metric: Metric, along: Key, crossing: &Crossing) -> bool {
    const LEAST_LEAD: f64 = 0.02;
    if results.verdict.is_none() || along != Key::K {
        return true;
    }
    let at = |k: f64, label: &str| results.find(0, k as usize, label, metric).map_or(f64::INFINITY, |row| row.mean);
    let deployable = || results.outline.projections.iter().filter(|projection| !projection.is_yardstick());
    let least = |k: f64| deployable().map(|projection| at(k, &projection.label)).fold(f64::INFINITY, f64::min);
    let ((before, after), Crossing { lower_before, lower_after, .. }) = (crossing.between, crossing);
    let leads =
        |k: f64, label: &String| at(k, label) == least(k) && deployable().any(|projection| projection.label == *label);
    let is_clear = |k: f64, first: &str, second: &str| at(k, first) < (1.0 - LEAST_LEAD) * at(k, second);
    let is_ever_clear = |first, second, is_later: bool| {
        results.outline.ks.iter().map(|&k| k as f64).any(|k| (k >= after) == is_later && is_clear(k, first, second))
    };
    leads(before, lower_before)
        && leads(after, lower_after)
        && is_ever_clear(lower_before, lower_after, false)
        && is_ever_clear(lower_after, lower_before, true)
}

fn crossing_cells(outline: &Outline, metric: Metric, along: Key, crossing: &Crossing) -> Vec<String> {
    let k = outline.ks_at(crossing.point).iter().position(|&k| k == crossing.k).unwrap_or(0);
    let others = case_keys(outline)
        .zip(case_cells(outline, (crossing.point, k)))
        .filter(|&(key, _)| key.leader() != along.leader());
    vec![
        metric.to_string(),
        crossing.lower_before.clone(),
        crossing.lower_after.clone(),
        format!("{} = {}", along.name(outline), format_estimate(crossing.at, Some(crossing.se))),
        format!("{} and {}", format_number(crossing.between.0), format_number(crossing.between.1)),
        others.map(|(key, value)| format!("{} = {value}", key.name(outline))).collect::<Vec<_>>().join(", "),
    ]
}
