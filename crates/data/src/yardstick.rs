//! Warns of test rows and new rows that lie absurdly far from the training rows.

use subspan_message::{Notices, listed};

use crate::codes::{Sightings, could_be_a_count, is_usual_code, shown};
use crate::tally::Tally;

/// So many sds from the training mean, a value is more likely a slip than a shift.
const ABSURD_SDS: f64 = 1000.0;
/// So many sds away, a value such as −999 is more likely a code than a measurement.
const UNLIKELY_SDS: f64 = 6.0;
/// The same for a code that could be a count, and for that where an sd above the mean tells of a long tail.
const UNLIKELY_COUNT_SDS: f64 = 20.0;
const UNLIKELY_TAIL_SDS: f64 = 100.0;

/// Where the training rows lay. A constant column's sd is taken as 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Yardstick {
    pub mean: Vec<f64>,
    pub sd: Vec<f64>,
}

impl Yardstick {
    /// `None` if the values were too large to add up.
    pub fn of(tally: &Tally) -> Option<Self> {
        let mean: Vec<f64> = (0..tally.width()).map(|column| tally.origin[column] + tally.offset(column)).collect();
        let sd: Vec<f64> = (0..tally.width()).map(|column| tally.rough_sd(column)).collect();
        mean.iter().chain(&sd).all(|value| value.is_finite()).then_some(Self { mean, sd })
    }

    /// Looks at the extremes of `later` rows, which are from `file`, and which `rows` describes.
    pub fn check(&self, later: &Tally, label: &dyn Fn(usize) -> String, file: &str, rows: &str, notices: &mut Notices) {
        let (mut far, mut codes) = (Vec::new(), Sightings::default());
        for column in 0..later.width() {
            let distance = |value: f64| ((value - self.mean[column]) / self.sd[column]).abs();
            if distance(later.least[column]).max(distance(later.greatest[column])) <= UNLIKELY_SDS {
                continue;
            }
            let mut extremes = vec![later.least[column], later.greatest[column]];
            extremes.retain(|value| value.is_finite());
            extremes.dedup();
            let unlikely = |code: f64| match could_be_a_count(code) {
                true if 0.0 < self.mean[column] && self.mean[column] < self.sd[column] => UNLIKELY_TAIL_SDS,
                true => UNLIKELY_COUNT_SDS,
                false => UNLIKELY_SDS,
            };
            for &code in extremes.iter().filter(|&&value| is_usual_code(value) && distance(value) > unlikely(value)) {
                codes.add(code, label(column));
            }
            let furthest = extremes.into_iter().max_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            if let Some(value) = furthest.filter(|&value| distance(value) > ABSURD_SDS) {
                far.push(format!("{} ({}, which is {:.1e} sds away)", label(column), shown(value), distance(value)));
            }
        }
        codes.warn(file, notices);
        if !far.is_empty() {
            notices.warn(format!(
                "{file}: {rows} lie absurdly far from the training rows in column {}; check the units and the values, \
                 since results for such rows mean little",
                listed(far)
            ));
        }
    }
}
