//! Finds the few values of a column that lie far from the rest.
//!
//! Real columns have long tails, so a distance in sds says little alone. A value is *far* only if it lies beyond the
//! square of the distance that the farthest of the rest has: 7 sds beside a bell curve, and 100 where others reach 10.

use crate::tally::Tally;

/// The most values among so many `rows` that can count as slips. Any more are a part of the data.
fn most_far(rows: usize) -> usize {
    (rows / 20).clamp(5, 100).min(rows / 5)
}

/// The rest count as reaching so many sds at least.
const LEAST_REACH: f64 = 2.5;

/// How many times further than far one value must lie to be *wild*, among so many columns that each may have one by chance.
pub(crate) fn wildness(columns: usize) -> f64 {
    2.0 * (1.0 + (columns as f64).log10())
}

/// The sds beyond which a value is far, if the other `rows` reach so many. Few rows give only a rough sd.
fn far_beyond(reach: f64, rows: usize) -> f64 {
    reach.max(LEAST_REACH).powi(2) * (1.0 + 10.0 / rows as f64)
}

/// A value that lies far from the rest.
#[derive(Clone, Copy)]
pub(crate) struct Far {
    pub row: usize,
    pub value: f64,
    /// The value's distance from the mean of the rest, in the sds of the rest.
    pub sds: f64,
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
pub(crate) struct Extremes {
    centre: f64,
    /// How many values count as the most distant.
    most: usize,
    /// The most distant values, each with its row, the most distant first.
    farthest: Vec<(usize, f64)>,
    rest: Moments,
}

impl Extremes {
    pub fn around(centre: f64, rows: usize) -> Extremes {
        let rest = Moments { count: 0.0, mean: 0.0, squares: 0.0, least: f64::INFINITY, greatest: f64::NEG_INFINITY };
        Extremes { centre, most: most_far(rows), farthest: Vec::new(), rest }
    }

    pub fn add(&mut self, row: usize, value: f64) {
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
    pub fn beyond(&self, times: f64) -> Vec<Far> {
        let (mut rest, rows) = (self.rest, self.rest.count as usize + self.farthest.len());
        for count in (1..=self.farthest.len()).rev() {
            let limit = times * far_beyond(rest.sds_to(rest.least).max(rest.sds_to(rest.greatest)), rows);
            let far = |&(row, value): &(usize, f64)| Far { row, value, sds: rest.sds_to(value) };
            let all = self.farthest[..count].iter().map(far);
            if 5 * count <= rows && rest.squares > 0.0 && all.clone().rev().all(|candidate| candidate.sds > limit) {
                return all.collect();
            }
            rest.add(self.farthest[count - 1].1);
        }
        Vec::new()
    }
}

/// Whether a column's sums leave room for a value that is `times` further than far, though such values inflate its sd.
pub(crate) fn may_have_far_value(tally: &Tally, column: usize, rows: usize, times: f64) -> bool {
    const MARGIN: f64 = 0.8;
    let (mean, count) = (tally.origin[column] + tally.offset(column), most_far(rows));
    let reach = (tally.greatest[column] - mean).max(mean - tally.least[column]) / tally.rough_sd(column);
    let sds = times * far_beyond(0.0, rows);
    let share = (count as f64 / (rows as f64 * tally.filled_share(column))).min(0.2);
    count > 0
        && reach > MARGIN * sds / (1.0 + sds * sds * count as f64 / (rows - count) as f64).sqrt()
        && tally.kurtosis(column).is_none_or(|kurtosis| reach > least_reach(sds, share, kurtosis))
}

/// How many of a column's own sds from its mean a value must lie, to be so many `sds` from the rest, if the rest is all
/// but this `share` of the values.
///
/// By Hölder's inequality, that share holds at most √(share·kurtosis) of the squares. So a column without long tails,
/// such as a bell curve, cannot hide far values in an sd that they have inflated.
fn least_reach(sds: f64, share: f64, kurtosis: f64) -> f64 {
    // The kurtosis counts rows by their weights, and the search for far values does not.
    const MARGIN: f64 = 0.9;
    let rest = 1.0 - share;
    let variance_of_rest = (1.0 - (share * kurtosis).sqrt() / rest).max(0.0) / rest;
    let shift_of_mean = share / rest * (kurtosis / share).powf(0.25);
    MARGIN * (sds * variance_of_rest.sqrt() - shift_of_mean)
}

#[cfg(test)]
mod tests {
    use subspan_formats::Row;

    use super::*;

    /// Whether the sums leave room for a far value, and whether there is one.
    fn suspected_and_found(values: &[f64]) -> (bool, bool) {
        let mut tally = Tally::new(1);
        values.iter().for_each(|&value| tally.add(Row::new(&[value], None), 1.0));
        let mut extremes = Extremes::around(tally.origin[0] + tally.offset(0), values.len());
        values.iter().enumerate().for_each(|(row, &value)| extremes.add(row, value));
        (may_have_far_value(&tally, 0, values.len(), 1.0), !extremes.beyond(1.0).is_empty())
    }

    /// Values on a bell curve, by Box and Muller's formula on two evenly spread sequences.
    fn bell(rows: usize) -> Vec<f64> {
        let radius = |row: usize| (-2.0 * ((row as f64 + 0.5) / rows as f64).ln()).sqrt();
        (0..rows).map(|row| radius(row) * (2.399963 * row as f64).cos()).collect()
    }

    #[test]
    fn the_sums_clear_a_bell_curve() {
        for rows in [200, 1000, 2000, 20_000] {
            assert_eq!(suspected_and_found(&bell(rows)), (false, false), "{rows}");
        }
    }

    #[test]
    fn the_sums_never_clear_a_column_with_far_values() {
        let mut columns_with_far_values = 0;
        for (rows, scale) in [(30, 1.0), (200, 1e-90), (200, 1e90), (1000, 1.0), (1000, 1e-78)] {
            for (slips, size) in (1..=most_far(rows)).flat_map(|slips| [7.0, 9.0, 14.0, 1e4].map(|size| (slips, size)))
            {
                for sign in [1.0_f64, -1.0] {
                    let mut values = bell(rows);
                    (0..slips).for_each(|row| values[row] = size * sign.powi(row as i32));
                    values.iter_mut().for_each(|value| *value = scale * (*value + 100.0));
                    let (is_suspected, is_found) = suspected_and_found(&values);
                    assert!(is_suspected || !is_found, "{slips} of {size} among {rows}, times {scale}");
                    columns_with_far_values += usize::from(is_found);
                }
            }
        }
        assert!(columns_with_far_values > 500, "{columns_with_far_values}");
    }
}
