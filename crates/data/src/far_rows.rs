//! Warns of the few training rows or labels that lie wildly far from the rest, as after a slipped decimal point.
//!
//! Real columns have long tails, so a distance in sds says little alone. A value is *far* only if it lies beyond the
//! square of the distance that the farthest of the rest has: 7 sds beside a bell curve, and 100 where others reach 10.

use std::collections::BTreeMap;

use subspan_message::{Notices, Result, Text, counted, text};

use crate::columns::Columns;
use crate::held_out::Pool;
use crate::lines::Files;
use crate::recipe::Prepared;
use crate::sink::Tallies;
use crate::store::{Inputs, Store};
use crate::suspicious::shown;
use crate::tally::Tally;

/// More values than this among so many `rows` are a part of the data, and no slips.
fn most_far(rows: usize) -> usize {
    (rows / 20).clamp(5, 100).min(rows / 5)
}

/// The rest count as reaching so many sds at least.
const LEAST_REACH: f64 = 2.5;

/// A row that is far in a quarter of the features, and in so many at least, need not be wild in any one.
const FEWEST_COLUMNS: usize = 5;

/// The most rows that get a warning of their own.
const MOST_NAMED: usize = 3;

const ADVICE: &str = "one such row can spoil the whole model, so correct it or leave it out";

/// How many times further than far one value must lie to be *wild*, among so many columns that each may have one by chance.
fn wildness(columns: usize) -> f64 {
    2.0 * (1.0 + (columns as f64).log10())
}

/// The sds beyond which a value is far, if the other `rows` reach so many. Few rows give only a rough sd.
fn far_beyond(reach: f64, rows: usize) -> f64 {
    reach.max(LEAST_REACH).powi(2) * (1.0 + 10.0 / rows as f64)
}

/// A value that lies far from the rest.
#[derive(Clone, Copy)]
struct Far {
    row: usize,
    value: f64,
    /// Its distance from the rest's mean, in their sds.
    sds: f64,
}

#[derive(Clone, Copy)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
    least: f64,
    greatest: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        let step = value - self.mean;
        self.count += 1.0;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
    }

    fn sds_to(&self, value: f64) -> f64 {
        (value - self.mean).abs() / (self.squares / self.count).sqrt()
    }
}

/// A column's most distant values, and the moments of the others, which those values therefore cannot inflate.
struct Extremes {
    centre: f64,
    /// How many values count as the most distant.
    most: usize,
    /// Each with its row, the most distant first.
    farthest: Vec<(usize, f64)>,
    rest: Moments,
}

impl Extremes {
    fn around(centre: f64, rows: usize) -> Extremes {
        let rest = Moments { count: 0.0, mean: 0.0, squares: 0.0, least: f64::INFINITY, greatest: f64::NEG_INFINITY };
        Extremes { centre, most: most_far(rows), farthest: Vec::new(), rest }
    }

    fn add(&mut self, row: usize, value: f64) {
        if value.is_nan() {
            return;
        }
        let distance = |value: f64| (value - self.centre).abs();
        let is_nearer = |&(_, other): &(usize, f64)| distance(value) <= distance(other);
        if self.farthest.len() == self.most && self.farthest.last().is_none_or(is_nearer) {
            return self.rest.add(value);
        }
        let place = self.farthest.partition_point(|&(_, other)| distance(other) >= distance(value));
        self.farthest.insert(place, (row, value));
        self.farthest.drain(self.most.min(self.farthest.len())..).for_each(|(_, value)| self.rest.add(value));
    }

    /// The most values that all lie `times` further than far from the rest. A column whose rest is constant has none.
    fn beyond(&self, times: f64) -> Vec<Far> {
        let (mut rest, rows) = (self.rest, self.rest.count as usize + self.farthest.len());
        for count in (1..=self.farthest.len()).rev() {
            let limit = times * far_beyond(rest.sds_to(rest.least).max(rest.sds_to(rest.greatest)), rows);
            let far = |&(row, value): &(usize, f64)| Far { row, value, sds: rest.sds_to(value) };
            let all = self.farthest[..count].iter().map(far);
            if 5 * count <= rows && rest.squares > 0.0 && all.clone().rev().all(|own| own.sds > limit) {
                return all.collect();
            }
            rest.add(self.farthest[count - 1].1);
        }
        Vec::new()
    }
}

/// Whether a column's sums leave room for a value that is `times` further than far, though such values inflate its sd.
fn may_have(tally: &Tally, column: usize, rows: usize, times: f64) -> bool {
    const MARGIN: f64 = 0.8;
    let (mean, count) = (tally.origin[column] + tally.offset(column), most_far(rows));
    let reach = (tally.greatest[column] - mean).max(mean - tally.least[column]) / tally.rough_sd(column);
    let sds = times * far_beyond(0.0, rows);
    count > 0 && reach > MARGIN * sds / (1.0 + sds * sds * count as f64 / (rows - count) as f64).sqrt()
}

/// What is far in one row, each with its feature or its target.
#[derive(Default)]
struct Findings {
    far_features: Vec<(usize, Far)>,
    has_wild_feature: bool,
    wild_labels: Vec<(usize, Far)>,
}

/// The rows are read again only if the sums of some column call for that. Each of the `codes` is a column, counting the
/// labels after the features, and a value that has its own warning. Returns the lines of the rows with one or the other.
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
    let mut suspects = Vec::from_iter(numbers.map(|(at, _)| at).filter(|&at| may_have(features, at, rows, 1.0)));
    if suspects.len() < many_columns {
        suspects.retain(|&at| may_have(features, at, rows, for_features));
    }
    let watch = |tally: &Tally, at: usize| (at, Extremes::around(tally.origin[at] + tally.offset(at), rows));
    let mut of_features = Vec::from_iter(suspects.into_iter().map(|at| watch(features, at)));
    let targets = (0..labels.width()).filter(|&at| may_have(labels, at, rows, for_labels));
    let mut of_labels = Vec::from_iter(targets.map(|at| watch(labels, at)));
    if of_features.is_empty() && of_labels.is_empty() {
        return Ok(Vec::new());
    }
    let mut row = 0;
    store.for_each_row(|values, beside| {
        of_features.iter_mut().for_each(|(at, extremes)| extremes.add(row, values.get(*at)));
        of_labels.iter_mut().for_each(|(at, extremes)| extremes.add(row, beside.labels[*at]));
        row += 1;
        Ok(())
    })?;

    let mut found: BTreeMap<usize, Findings> = BTreeMap::new();
    for (at, extremes) in &of_features {
        extremes
            .beyond(1.0)
            .into_iter()
            .for_each(|far| found.entry(far.row).or_default().far_features.push((*at, far)));
        extremes.beyond(for_features).iter().for_each(|far| found.entry(far.row).or_default().has_wild_feature = true);
    }
    for (at, extremes) in &of_labels {
        let wild = extremes.beyond(for_labels).into_iter();
        wild.for_each(|far| found.entry(far.row).or_default().wild_labels.push((*at, far)));
    }
    let (mut lines, mut warnings) = (Vec::new(), Vec::new());
    for (line, own) in found.iter().filter_map(|(&row, own)| Some((store.marks.lines.of(row)?, own))) {
        let is_wild = own.has_wild_feature || own.far_features.len() >= many_columns;
        let feature = own.far_features.iter().filter(|_| is_wild).max_by(|a, b| a.1.sds.total_cmp(&b.1.sds));
        let (column, far, place, name) = match (feature, own.wild_labels.first()) {
            (Some(&(at, far)), _) => (at, far, files.of_features.at(line.of_features), columns.feature_label(at)),
            (_, Some(&(at, far))) => (width + at, far, files.of_labels.at(line.of_labels), columns.target_label(at)),
            _ => continue,
        };
        lines.push(line.of_features);
        if !codes.contains(&(column, far.value)) {
            let (what, others) = if column < width { ("value", own.far_features.len() - 1) } else { ("label", 0) };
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

fn warn_of_some(warnings: Vec<Text>, file: &str, notices: &mut Notices) {
    let more = warnings.len().saturating_sub(MOST_NAMED);
    warnings.into_iter().take(MOST_NAMED).for_each(|warning| notices.warn(warning));
    if more > 0 {
        notices.warn(format!("{file}: a value lies wildly far from the rest in {}", counted(more, "more row")));
    }
}

impl Prepared {
    /// Warns of labels that lie among the others, and yet wildly far from what their features predict. `errors` has each
    /// training row's error, for one of so many `targets`, and `pool` holds the same rows. One up to `harmless` is let be.
    /// Returns whether it found any.
    pub fn warn_of_far_errors(
        &self,
        pool: &Pool,
        errors: &[f64],
        (harmless, targets): (f64, usize),
        notices: &mut Notices,
    ) -> bool {
        let (store, mut extremes) = (&self.train.store, Extremes::around(0.0, errors.len()));
        let mean_weight = store.weights().total(store.rows) / store.rows as f64;
        for (row, error) in errors.iter().enumerate() {
            // A light row is expected to be noisy. A heavy one may only be important, and no more precise for that.
            extremes.add(row, error * (store.weights().of(row) / mean_weight).min(1.0).sqrt());
        }
        let warning = |far: Far| {
            let line = store.marks.lines.of(far.row).filter(|line| !self.suspect_lines.contains(&line.of_features))?;
            Some(text!(
                "{}: the label lies {} sds of the other rows' errors from what its features predict; {ADVICE}",
                pool.files().of_labels.at(line.of_labels),
                shown(far.sds.round())
            ))
        };
        let wild = extremes.beyond(wildness(targets)).into_iter().filter(|far| far.value.abs() > harmless);
        let warnings = Vec::from_iter(wild.filter_map(warning));
        let found_some = !warnings.is_empty();
        warn_of_some(warnings, &store.file, notices);
        found_some
    }
}
