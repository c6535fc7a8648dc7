//! Whether a count is more than chance allows: of labels beyond their intervals, or of rows beyond a model's limits.

use statrs::distribution::{Binomial, DiscreteCDF};

/// A higher coverage is near enough, however many rows show that it is below 95%.
pub(crate) const TOLERATED_COVERAGE: f64 = 0.9;

/// The chance of at least so many `hits` among `rows`, if each has this `share` of a chance.
fn chance_of_at_least(hits: usize, rows: usize, share: f64) -> f64 {
    let binomial = Binomial::new(share, rows as u64).expect("a share lies between 0 and 1");
    hits.checked_sub(1).map_or(1.0, |fewer| binomial.sf(fewer as u64))
}

/// Whether 95% intervals that covered this share of so many `rows` are shown to be too narrow.
pub(crate) fn is_too_narrow(coverage: f64, rows: usize) -> bool {
    const CHANCE: f64 = 0.01;
    let missed = ((1.0 - coverage) * rows as f64).round() as usize;
    coverage < TOLERATED_COVERAGE && chance_of_at_least(missed, rows, 0.05) < CHANCE
}

/// Whether 95% intervals that covered this share of so many `rows` are shown to hold. Few rows show nothing either way.
pub(crate) fn is_wide_enough(coverage: f64, rows: usize) -> bool {
    const POOR_COVERAGE: f64 = 0.8;
    const CHANCE: f64 = 0.05;
    let covered = (coverage * rows as f64).round() as usize;
    coverage >= TOLERATED_COVERAGE && chance_of_at_least(covered, rows, POOR_COVERAGE) < CHANCE
}

/// How many of the rows that a model predicts are beyond one target's limits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowsOutside {
    pub all: usize,
    /// The rows beyond twice a limit, or with a level or a gap that no limit covers.
    pub far: usize,
}

impl RowsOutside {
    /// Whether so many of some `rows` must be unlike the `limit_rows` that gave the limits. The same question is asked
    /// for each of so many `targets`.
    ///
    /// A later batch of ordinary samples often drifts just past the limits, and keeps its coverage there. So a row that
    /// is not far outside counts only if most are outside.
    pub fn are_too_many(self, rows: usize, limit_rows: f64, targets: usize) -> bool {
        const CHANCE: f64 = 1e-3;
        /// Two limits that are the largest of m rows leave a share of x/m outside, where x has a gamma distribution of
        /// shape 2. It is above this value with a chance of 0.001.
        const UNLUCKY: f64 = 9.2;
        let is_beyond = |count: usize, tolerated: f64| {
            let share = 1.0 - (1.0 - tolerated) * (-UNLUCKY / limit_rows).exp();
            count as f64 > share * rows as f64 && chance_of_at_least(count, rows, share) < CHANCE / targets as f64
        };
        is_beyond(self.far, 0.05) || is_beyond(self.all, 0.5)
    }
}

#[test]
fn few_rows_need_a_low_coverage() {
    // Of 16 honest intervals, 3 or more miss with a chance of 0.043, and 4 or more with 0.007.
    assert!(!is_too_narrow(13.0 / 16.0, 16) && is_too_narrow(12.0 / 16.0, 16));
    assert!(!is_too_narrow(0.0, 1) && is_too_narrow(0.0, 2));
    assert!(!is_too_narrow(0.91, 100_000) && is_too_narrow(0.89, 100_000));
}

#[test]
fn few_rows_cannot_vouch_for_intervals() {
    // 0.8¹³ is 0.055, and 0.8¹⁴ is 0.044.
    assert!(!is_wide_enough(1.0, 13) && is_wide_enough(1.0, 14));
    assert!(is_wide_enough(0.91, 100_000) && !is_wide_enough(0.89, 100_000));
}

#[test]
fn limits_from_few_rows_may_leave_many_outside() {
    let are_too_many = |far, rows, limit_rows| RowsOutside { all: far, far }.are_too_many(rows, limit_rows, 1);
    assert!(are_too_many(100, 1000, 1000.0) && !are_too_many(60, 1000, 1000.0));
    assert!(!are_too_many(400, 1000, 20.0) && are_too_many(1000, 1000, 20.0));
    assert!(!are_too_many(1, 1, 1000.0) && are_too_many(5, 5, 100.0));
}

#[test]
fn rows_just_outside_count_only_if_they_are_most() {
    let are_too_many = |all| RowsOutside { all, far: 0 }.are_too_many(100, 200.0, 1);
    assert!(!are_too_many(50) && are_too_many(80));
}
