//! Values that are legal, but probably not what they seem.

use crate::support::*;

/// A cell, from a draw in [0, 1).
type Column = fn(f64) -> f64;

/// The warnings about a table whose column `a` is `value` of the row's number and of a draw in [0, 1).
fn warnings(value: impl Fn(usize, f64) -> f64) -> Vec<String> {
    let mut draw = draws(3);
    let rows: String = (0..300).map(|row| format!("{},{}\n", value(row, draw()), draw())).collect();
    raw(format!("a,y\n{rows}"), "target = 'y'")
        .unwrap()
        .notices
        .warnings()
        .map(|text| text.worded(Voice::Flags))
        .collect()
}

#[test]
fn likely_codes_for_missing_are_named() {
    let cases: [(f64, Column); 7] = [
        (-200.0, |draw| 650.0 + 1400.0 * draw),
        (-200.0, |draw| -2.0 + 45.0 * draw),
        (-999.0, |draw| draw),
        (-999.9, |draw| 30.0 * draw),
        (9999.0, |draw| (90.0 * draw).round()),
        (99.0, |draw| (1.0 + 4.0 * draw).round()),
        (-1.0, |draw| 36.0 + 4.0 * draw),
    ];
    for (code, usual) in cases {
        let warned = warnings(|row, draw| if row % 20 == 7 { code } else { usual(draw) });
        assert!(
            warned.concat().contains(&format!("\"a\" (15 cells); if it stands for a missing value, pass --na={code},")),
            "{code}: {warned:?}"
        );
    }
}

#[test]
fn ordinary_columns_get_no_warning() {
    let columns: [Column; 8] = [
        |draw| (2.0 * draw).round() - 1.0,
        |draw| 2.0 * draw.round() - 1.0,
        |draw| (99.0 * draw).round(),
        |draw| (400.0 * draw).round() - 200.0,
        |draw| 10f64.powi((4.0 * draw) as i32),
        |draw| (-3.0 * draw.ln()).round().min(9.0),
        |draw| (30.0 * draw - 20.0).max(-9.0),
        |draw| if draw < 0.9 { 0.0 } else { 1000.0 * draw },
    ];
    for (index, column) in columns.into_iter().enumerate() {
        assert_eq!(warnings(|_, draw| column(draw)), [""; 0], "column {index}");
    }
}

#[test]
fn the_end_of_a_long_tail_of_counts_is_no_code() {
    let count = |row: usize| if row < 2 { 98 } else { 150 / (row + 1) };
    assert_eq!(warnings(|row, _| count(row) as f64), [""; 0]);
    let in_test_rows = |value: &dyn Fn(usize) -> usize| {
        let rows = String::from_iter((0..300).map(|row| format!("{},{row}\n", value(row))));
        raw(format!("a,y\n{rows}"), "target = 'y', split = '1..1'").unwrap().notices.warnings().count()
    };
    assert_eq!(in_test_rows(&count), 0);
    assert_eq!(in_test_rows(&|row| if row == 0 { 98 } else { 1 + row % 5 }), 1);
}

#[test]
fn a_range_within_rounding_is_constant_at_any_size() {
    for size in [1.0, -0.3, 1.7e9, 1e-30] {
        let column = |steps: f64| {
            let rows: String = (0..4)
                .map(|row| format!("{:e},{row}\n", size * (1.0 + f64::from(row % 2) * steps * f64::EPSILON)))
                .collect();
            contents(
                &Folder::with(&[("t.csv", &format!("a,y\n{rows}"))])
                    .load("train = 't.csv', target = 'y'")
                    .unwrap()
                    .train,
            )
            .0
        };
        assert_eq!(column(14.0), [0.0; 4]);
        assert_close(&Vec::from_iter(column(20.0).into_iter().map(f64::abs)), &[1.0; 4]);
    }
}
