//! How far an interval reaches on either side of a predictive mean.

use statrs::distribution::{ContinuousCDF, StudentsT};
use subspan_message::{Error, Result};

/// From here Student's t is the normal distribution to six digits, and its own tails begin to lose digits.
const NORMAL_FROM: f64 = 1e7;

/// Refuses a share of the labels that no interval holds.
pub fn check_level(level: f64) -> Result<()> {
    if !(level > 0.0 && level < 1.0) {
        let problem = format!("{level} is not a share between 0 and 1");
        return Err(Error::setting("level", problem).remedy("give one such as 0.95"));
    }
    Ok(())
}

/// The sds on either side of the mean that hold this `level` of Student's t, for at least one degree of freedom.
///
/// The library's own quantile fails for many degrees of freedom, so this bisects its tail.
pub(super) fn reach(level: f64, degrees_of_freedom: f64) -> f64 {
    let freedom = if degrees_of_freedom < NORMAL_FROM { degrees_of_freedom } else { f64::INFINITY };
    let distribution = StudentsT::new(0.0, 1.0, freedom).expect("the degrees of freedom are positive");
    let is_within = |sds: f64| 2.0 * distribution.sf(sds) > 1.0 - level;
    let (mut low, mut high) = (0.0, 4.0);
    while is_within(high) {
        (low, high) = (high, 2.0 * high);
    }
    for _ in 0..56 {
        let middle = 0.5 * (low + high);
        if is_within(middle) { low = middle } else { high = middle }
    }
    high
}

#[test]
fn the_reach_is_the_quantile_of_students_t() {
    // One and two degrees of freedom have closed forms. The others are SciPy's.
    for (level, freedom, expected) in [
        (0.95, 1.0, (0.475 * std::f64::consts::PI).tan()),
        (0.999_999, 2.0, 0.999_999 * (2.0 / (1.0 - 0.999_999_f64.powi(2))).sqrt()),
        (0.5, 6.5, 0.714_092_401_051_448_9),
        (0.95, 1000.0, 1.962_339_080_826_408_3),
        (0.95, 1e6, 1.959_966_356_814_107),
        (0.95, f64::INFINITY, 1.959_963_984_540_054),
    ] {
        let got = reach(level, freedom);
        assert!((got / expected - 1.0).abs() < 1e-8, "{level} at {freedom}: {got} for {expected}");
    }
}
