//! Crossings and winners, which rest on paired errors.

mod common;

use common::{axis, figure, outline, results};
use proptest::prelude::*;
use subspan_report::{crossings, draw};
use subspan_results::{Key, Metric, Results};

/// pca and gaussian against δ = 0, 1, …, 5, as (mean, se).
fn pair(metric: Metric, value: impl Fn(f64) -> [(f64, f64); 2]) -> Results {
    let outline = outline(vec![axis("data.delta", (0..6).map(f64::from))], &[1], &["pca", "gaussian"], &[metric]);
    results(outline, |at, _, index, _| value(at[0])[index])
}

#[test]
fn a_crossing_has_the_error_of_the_gap_over_its_slope() {
    let results = pair(Metric::Kl, |delta| [(2.0 * delta, 0.0), (4.5, 0.05)]);
    let [crossing] = &crossings(&results, Metric::Kl, Key::Swept(0))[..] else { panic!("expected one crossing") };
    assert_eq!((crossing.lower_before.as_str(), crossing.at, crossing.between), ("pca", 2.25, (2.0, 3.0)));
    assert!((crossing.se - 0.025).abs() < 1e-12);
    let page = draw(&results, &[]).unwrap().files.remove(0).1;
    assert!(String::from_utf8(page).unwrap().contains("data.delta = 2.250 ± 0.025"));
}

#[test]
fn noise_that_both_curves_share_cancels() {
    let found = crossings(&pair(Metric::Kl, |delta| [(2.0 * delta, 9.0), (4.5, 9.0)]), Metric::Kl, Key::Swept(0));
    assert!(found.len() == 1 && found[0].se < 1e-12, "{found:?}");
}

#[test]
fn noise_and_rounding_do_not_cross() {
    for (level, wobble, se) in [(3.0, 0.1, 0.1), (3.0, 1e-13, 0.0), (0.0, 1e-13, 0.0)] {
        let results = pair(Metric::Kl, |delta| [(level, 0.0), (level + wobble * (3.0 * delta).cos(), se)]);
        assert_eq!(crossings(&results, Metric::Kl, Key::Swept(0)), []);
    }
}

#[test]
fn the_winner_is_the_best_by_its_metric_unless_it_is_within_the_paired_error() {
    let (pca, gaussian, tie) = ("#0072B2", "#D55E00", "#E4E4E4");
    for (metric, values, expected) in [
        (Metric::Kl, [(1.0, 0.0), (1.2, 0.1)], pca),
        (Metric::Kl, [(1.0, 0.0), (1.2, 0.3)], tie),
        (Metric::Kl, [(1.0, 5.0), (1.2, 5.0)], pca),
        (Metric::Kl, [(1e-14, 0.0), (-1e-14, 0.0)], tie),
        (Metric::KlGain, [(0.0, 0.0), (1.0, 0.1)], gaussian),
        (Metric::Coverage, [(1.0, 0.0), (0.93, 0.0)], gaussian),
    ] {
        let keys = format!("kind = 'winner'; x = 'data.delta'; y = 'k'; value = '{metric}'");
        let svg = draw(&pair(metric, |_| values), &[figure("f", &keys)]).unwrap().files.remove(0).1;
        let svg = String::from_utf8(svg).unwrap();
        // Six cells, and the legend's swatch.
        let cells = svg.lines().filter(|line| line.starts_with("<rect") && line.contains(expected)).count();
        assert_eq!(cells, 7, "{metric} {values:?}");
    }
}

proptest! {
    #![proptest_config(common::seeded(64))]

    #[test]
    fn straight_lines_cross_where_algebra_says(root in 1.1..7.9f64, slope in 0.1..10.0) {
        let axes = vec![axis("data.delta", [8.0, 1.0, 3.0]), axis("data.d", [10.0, 20.0])];
        let outline = outline(axes, &[1, 4, 8], &["pca", "pls"], &[Metric::Kl]);
        let results = results(outline, |at, k, index, _| (index as f64 * slope * (at[0] - root) * (k as f64 - root), 0.0));
        for along in [Key::Swept(0), Key::K] {
            let found = crossings(&results, Metric::Kl, along);
            prop_assert_eq!(found.len(), 6);
            prop_assert!(found.iter().all(|crossing| (crossing.at - root).abs() < 1e-9 && crossing.se == 0.0));
        }
    }
}
