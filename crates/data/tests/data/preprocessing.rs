//! Centring, scaling and filling.

use proptest::prelude::*;
use subspan_data::Loaded;

use crate::support::*;

fn loaded(text: &str, keys: &str) -> Loaded {
    Folder::with(&[("t.csv", text)]).load(&format!("train = 't.csv', target = 'y', {keys}")).unwrap()
}

/// A sample with mean 5 and, with divisor n, sd 2.
const SAMPLE: [f64; 8] = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0];

#[test]
fn offsets_and_units_do_not_change_the_standardised_values() {
    for (offset, unit) in [(0.0, 1.0), (1e9, 1.0), (-1e15, 1.0), (0.0, 1e-150), (0.0, 1e200), (0.0, 1e-300)] {
        let rows: String = SAMPLE.iter().map(|value| format!("{:e},{value}\n", offset + value * unit)).collect();
        let loaded = loaded(&format!("a,y\n{rows}"), "");
        assert_close(&contents(&loaded.train).0, &[-1.5, -0.5, -0.5, -0.5, 0.0, 0.0, 1.0, 2.0]);
        assert_eq!(contents(&loaded.train).1, SAMPLE.map(|value| value - 5.0));
        assert_eq!(loaded.preparation.label_means()[0], 5.0);
    }
}

#[test]
fn constants_centre_to_exactly_zero_and_keep_their_units() {
    let loaded = loaded("a,y\n0.1,0.7\n0.1,0.7\n0.1,0.7\n2.1,1\n", "split = '4..'");
    assert_eq!(contents(&loaded.train), (vec![0.0; 3], vec![0.0; 3]));
    assert_close(&contents(&loaded.test.unwrap()).0, &[2.0]);
    assert_noticed(&loaded.notices, "constant");
}

#[test]
fn test_rows_use_the_training_statistics_and_do_not_change_them() {
    let text = "a,y\n1,10\n5,20\n1003,115\n";
    for (mode, train, test) in [("standardize", [-1.0, 1.0], 500.0), ("center", [-2.0, 2.0], 1000.0)] {
        let loaded = loaded(text, &format!("split = '3..', preprocess = '{mode}'"));
        assert!(loaded.preparation.is_centred());
        assert_eq!(contents(&loaded.train), (train.to_vec(), vec![-5.0, 5.0]));
        assert_eq!(contents(&loaded.test.unwrap()), (vec![test], vec![100.0]));
    }
    let plain = loaded(text, "preprocess = 'none'").preparation;
    assert_eq!((plain.is_centred(), plain.label_means()[0]), (false, 0.0));
}

#[test]
fn gaps_are_dropped_or_filled_with_the_training_mean() {
    let text = "a,y\nNA,1\n2,2\n6,3\n100,\n,4\n50,5\n";
    let filled = loaded(text, "missing = 'mean', split = '5..', preprocess = 'none'");
    assert_eq!(contents(&filled.train), (vec![4.0, 2.0, 6.0], vec![1.0, 2.0, 3.0]));
    assert_eq!(contents(&filled.test.unwrap()).0, [4.0, 50.0]);
    assert_noticed(&filled.notices, "left out 1 row");
    assert_noticed(&filled.notices, "filled 2");
    let scaled = loaded(text, "missing = 'mean', split = '5..'");
    assert_close(&contents(&scaled.train).0, &[0.0, -1.5f64.sqrt(), 1.5f64.sqrt()]);
    assert_eq!(contents(&loaded(text, "missing = 'drop-rows', preprocess = 'none'").train).0, [2.0, 6.0, 50.0]);
    assert_refused(raw("a,b,y\n1,,2\n2,,3\n", "target = 'y', missing = 'mean'"), &["\"b\"", "--drop"]);
}

#[test]
fn values_that_overflow_are_refused() {
    let folder = Folder::with(&[("t.csv", "a,y\n1.7e308,1\n-1.7e308,2\n")]);
    assert_refused(folder.load("train = 't.csv', target = 'y'"), &["\"a\"", "too large"]);
    assert_refused(folder.load("train = 't.csv', target = 'a'"), &["labels", "too large"]);
}

proptest! {
    #![proptest_config(seeded(50))]

    #[test]
    fn standardising_follows_the_textbook_formula(values in prop::collection::vec(-10.0..10.0f64, 5..40)) {
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let sd = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / n).sqrt();
        let rows: String = values.iter().map(|value| format!("{value},1\n")).collect();
        let expected: Vec<f64> = values.iter().map(|value| (value - mean) / sd).collect();
        assert_close(&contents(&loaded(&format!("a,y\n{rows}"), "").train).0, &expected);
    }
}

#[test]
fn many_levels_are_encoded_as_they_are_read() {
    let rows = String::from_iter((0..90).map(|row| format!("{row},L{:02},{},1\n", row % 30, -row)));
    let train = raw(format!("a,c,b,y\n{rows}"), "target = 'y', categorical = 'c'").unwrap().train;
    let expected = |row: usize, feature: usize| match feature {
        0 => row as f64,
        31 => -(row as f64),
        _ => f64::from(feature == 1 + row % 30),
    };
    for features in [0..32, 5..9, 20..32] {
        let tile = train.tile(10..70, features.clone(), &mut Vec::new()).unwrap().to_owned();
        assert_eq!(tile, faer::Mat::from_fn(60, features.len(), |i, j| expected(10 + i, features.start + j)));
    }
}
