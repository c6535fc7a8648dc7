//! Whether 95% intervals are clearly too narrow.

/// A higher coverage is near enough, however many rows show that it is below 95%.
const TOLERATED: f64 = 0.9;

/// How seldom honest intervals may cover so few rows by chance.
const CHANCE: f64 = 0.01;

/// For intervals that covered this share of so many `rows`.
pub(crate) fn is_too_narrow(coverage: f64, rows: usize) -> bool {
    let (count, covered) = (rows as f64, (coverage * rows as f64).round() as usize);
    let chance_of = |hits: f64| {
        let ways = libm::lgamma(count + 1.0) - libm::lgamma(hits + 1.0) - libm::lgamma(count - hits + 1.0);
        (ways + hits * 0.95_f64.ln() + (count - hits) * 0.05_f64.ln()).exp()
    };
    coverage < TOLERATED && (0..=covered).map(|hits| chance_of(hits as f64)).sum::<f64>() < CHANCE
}

#[test]
fn few_rows_need_a_low_coverage() {
    // Of 16 honest intervals, 3 or more miss with a chance of 0.043, and 4 or more with 0.007.
    assert!(!is_too_narrow(13.0 / 16.0, 16) && is_too_narrow(12.0 / 16.0, 16));
    assert!(!is_too_narrow(0.0, 1) && is_too_narrow(0.0, 2));
    assert!(!is_too_narrow(0.91, 100_000) && is_too_narrow(0.89, 100_000));
}
