//! Warns of the few training rows or labels that lie wildly far from the rest, as after a slipped decimal point.

use std::collections::BTreeMap;
use std::ops::Range;

use subspan_core::map_in_parallel;
use subspan_formats::piece_rows;
use subspan_message::{Notices, Result, Text, counted, text};

use crate::columns::Columns;
use crate::extremes::{Extremes, Far, may_have_far_value, wildness};
use crate::lines::Files;
use crate::sink::Tallies;
use crate::store::{Inputs, Store};
use crate::suspicious::shown;
use crate::tally::Tally;

/// A row that is far in a quarter of the features, and in so many at least, need not be wild in any one.
const FEWEST_COLUMNS: usize = 5;

/// The most rows that get a warning of their own.
const MOST_NAMED: usize = 3;

pub(crate) const ADVICE: &str = "one such row can spoil the whole model, so correct it or leave it out";

/// What is far in one row, each with its feature or its target.
#[derive(Default)]
struct Findings {
    far_features: Vec<(usize, Far)>,
    has_wild_feature: bool,
    wild_labels: Vec<(usize, Far)>,
}

/// Warns of training rows with a wild feature or label, and returns their lines.
///
/// Each of the `codes` is a column, counting the labels after the features, and a value that has had its own warning. A
/// row with such a value is returned, but not warned of again. The rows are read only if the sums of some column leave
/// room for a far value.
pub(crate) fn look_for_far_rows(
    store: &Store,
    Tallies { features, labels }: &Tallies,
    (columns, files): (&Columns, &Files),
    codes: &[(usize, f64)],
    notices: &mut Notices,
) -> Result<Vec<u64>> {
    let (rows, width) = (store.rows, store.width);
    let [for_features, for_labels] = [width, labels.width()].map(wildness);
    let many_columns = FEWEST_COLUMNS.max(columns.width().div_ceil(4));
    // A level's feature and a sparse one are mostly 0, which leaves their usual values far too.
    let is_dense = !matches!(store.inputs, Inputs::Sparse(_));
    let numbers = columns.features().enumerate().filter(|(_, (_, level))| is_dense && level.is_none());
    let mut suspects =
        Vec::from_iter(numbers.map(|(at, _)| at).filter(|&at| may_have_far_value(features, at, rows, 1.0)));
    if suspects.len() < many_columns && !suspects.iter().any(|&at| may_have_far_value(features, at, rows, for_features))
    {
        suspects.clear();
    }
    let watch = |tally: &Tally, at: usize| (at, Extremes::around(tally.origin[at] + tally.offset(at), rows));
    // A run of columns at a time, so that their extremes stay in the cache.
    let search = |run: Range<usize>| {
        let [first, end] = [run.start, run.end].map(|column| suspects.partition_point(|&at| at < column));
        let (mut watched, mut row) = (Vec::from_iter(suspects[first..end].iter().map(|&at| watch(features, at))), 0);
        if !watched.is_empty() {
            store.for_each_piece(run.clone(), |piece, _| {
                for (at, extremes) in &mut watched {
                    let values = piece[*at - run.start..].iter().step_by(run.len());
                    (row..).zip(values).for_each(|(row, &value)| extremes.add(row, value));
                }
                row += piece.len() / run.len();
            })?;
        }
        let far = watched.iter().map(|(at, extremes)| (*at, extremes.beyond(1.0), extremes.beyond(for_features)));
        Ok(Vec::from_iter(far))
    };
    let mut found: BTreeMap<usize, Findings> = BTreeMap::new();
    for (at, far, wild) in map_in_parallel(store.column_runs(), search)?.into_iter().flatten() {
        far.into_iter().for_each(|far| found.entry(far.row).or_default().far_features.push((at, far)));
        wild.iter().for_each(|far| found.entry(far.row).or_default().has_wild_feature = true);
    }

    let targets = (0..labels.width()).filter(|&at| may_have_far_value(labels, at, rows, for_labels));
    let mut of_labels = Vec::from_iter(targets.map(|at| watch(labels, at)));
    if !of_labels.is_empty() {
        let step = piece_rows(labels.width());
        for first in (0..rows).step_by(step) {
            for (row, values) in (first..).zip(store.labels(first..rows.min(first + step))?.chunks(labels.width())) {
                of_labels.iter_mut().for_each(|(at, extremes)| extremes.add(row, values[*at]));
            }
        }
    }
    for (at, extremes) in &of_labels {
        let wild = extremes.beyond(for_labels).into_iter();
        wild.for_each(|far| found.entry(far.row).or_default().wild_labels.push((*at, far)));
    }
    let (mut lines, mut warnings) = (Vec::new(), Vec::new());
    for (line, findings) in found.iter().filter_map(|(&row, findings)| Some((store.marks.lines.of(row)?, findings))) {
        let is_wild = findings.has_wild_feature || findings.far_features.len() >= many_columns;
        let feature = findings.far_features.iter().filter(|_| is_wild).max_by(|a, b| a.1.sds.total_cmp(&b.1.sds));
        let (column, far, place, name) = match (feature, findings.wild_labels.first()) {
            (Some(&(at, far)), _) => (at, far, files.of_features.at(line.of_features), columns.feature_label(at)),
            (_, Some(&(at, far))) => (width + at, far, files.of_labels.at(line.of_labels), columns.target_label(at)),
            _ => continue,
        };
        lines.push(line.of_features);
        if !codes.contains(&(column, far.value)) {
            let (what, others) = if column < width { ("value", findings.far_features.len() - 1) } else { ("label", 0) };
            let also = if others > 0 {
                format!(", and the row is far in {}", counted(others, "more column"))
            } else {
                String::new()
            };
            let (value, sds) = (shown(far.value), shown(far.sds.round()));
            warnings.push(text!(
                "{}: the {what} {value} in column {name} lies {sds} sds from the rest{also}; {ADVICE}",
                place
            ));
        }
    }
    warn_of_some(warnings, &store.file, notices);
    Ok(lines)
}

/// Gives the first few `warnings`, and counts the others in one more.
pub(crate) fn warn_of_some(warnings: Vec<Text>, file: &str, notices: &mut Notices) {
    let more = warnings.len().saturating_sub(MOST_NAMED);
    warnings.into_iter().take(MOST_NAMED).for_each(|warning| notices.warn(warning));
    if more > 0 {
        notices.warn(format!("{file}: a value lies wildly far from the rest in {}", counted(more, "more row")));
    }
}
