//! Numbers, tables and the summary.

mod common;

use common::{axis, figure, outline, results};
use proptest::prelude::*;
use subspan_report::{draw, format_estimate, format_number, saw_in_words, summary, text_table};
use subspan_results::{Metric, Saw};

#[test]
fn numbers_are_short() {
    let cases =
        [(0.0, "0"), (-0.0, "0"), (0.1 + 0.2, "0.3"), (122.349, "122.3"), (-12345.6, "-12346"), (9.99996, "10")];
    for (number, text) in cases.into_iter().chain([(1.5e-7, "1.5e-7"), (2e9, "2e9"), (f64::INFINITY, "inf")]) {
        assert_eq!(format_number(number), text);
    }
}

#[test]
fn a_mean_is_rounded_to_its_error() {
    assert_eq!(format_estimate(1.23456, Some(0.0123)), "1.235 ± 0.012");
    assert_eq!(format_estimate(-0.0001, Some(0.0996)), "0.00 ± 0.10");
    assert_eq!(format_estimate(1234.5678, Some(25.0)), "1235 ± 25");
    assert_eq!(format_estimate(1.2346e-7, Some(2.1e-9)), "1.235e-7 ± 2.1e-9");
    assert_eq!(format_estimate(2.5, Some(1e-12)), "2.5 ± 1e-12");
    assert_eq!([Some(1e-16), Some(0.0), None].map(|se| format_estimate(2.5, se)), ["2.5"; 3]);
}

#[test]
fn tables_align_and_drop_terminal_escapes() {
    let rows = [["δ²", "1.5"], ["a\u{1b}b", "10 ± 2"]].map(|row| row.map(String::from).to_vec());
    assert_eq!(text_table(&["name", "kl"], &rows), "name      kl\n----  ------\nδ²       1.5\na\u{fffd}b   10 ± 2\n");
    assert_eq!(saw_in_words(Saw { train_inputs: true, labels: true, ..Saw::default() }), "training inputs, labels");
}

#[test]
fn a_small_summary_shows_everything() {
    let outline = outline(Vec::new(), &[2], &["pca", "pls"], &[Metric::Kl, Metric::Rmse]);
    let results = results(outline, |_, k, index, _| ((k + index) as f64, 0.25 * index as f64));
    let expected = "\
Made up
Mean ± standard error over 100 trials
k  projection           kl         rmse
-  ----------  -----------  -----------
2  pca                   2            2
2  pls         3.00 ± 0.25  3.00 ± 0.25
   full                             100
Saw training inputs: pca
Saw training inputs, labels: pls
";
    assert_eq!(summary(&results), expected);
}

#[test]
fn users_text_stays_text() {
    let hostile = "<script>a&b δ²\u{0}";
    let mut outline = outline(vec![axis(hostile, [1.0])], &[1, 2], &["pca"], &[Metric::Kl]);
    outline.title = hostile.into();
    outline.projections[0].legend = hostile.into();
    let mut results = results(outline, |_, k, _, _| (k as f64, 0.0));
    results.experiment = format!("# </pre>{hostile}");
    results.warnings = vec![hostile.into()];
    let drawn = draw(&results, &[figure("f", "x = 'k'; title = '</title><script>'")]).unwrap();
    for index in [0, 3] {
        let text = str::from_utf8(&drawn.files[index].1).unwrap();
        assert!(text.contains("&lt;script&gt;a&amp;b δ²") && !text.contains("<script") && !text.contains('\0'));
    }
    assert!(!str::from_utf8(&drawn.files[3].1).unwrap().contains("://"));
}

proptest! {
    #![proptest_config(common::seeded(48))]

    #[test]
    fn a_summary_fits_a_screen(
        sweep in prop::collection::vec(1..6u32, 0..4),
        ks in 1..5usize,
        projections in 1..30usize,
        metrics in prop::sample::subsequence(Metric::ALL, 1..6),
    ) {
        let axes = sweep.iter().zip(0..).map(|(&count, key)| axis(&format!("projection.sparse.option_{key}"), (0..count).map(f64::from)));
        let labels: Vec<String> = (0..projections).map(|index| format!("projection-{index}")).collect();
        let labels: Vec<&str> = labels.iter().map(String::as_str).collect();
        let outline = outline(axes.collect(), &Vec::from_iter(1..=ks), &labels, &metrics);
        let text = summary(&results(outline, |_, _, _, _| (1234.5, 1.5)));
        prop_assert!(text.contains("1234.5 ± 1.5"), "{text}");
        prop_assert!(text.lines().count() <= 30 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    }
}
