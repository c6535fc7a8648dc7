//! Options: which columns and rows are used, and for what.

use proptest::prelude::*;
use subspan_data::{DataOptions, Loaded, load};

use crate::support::*;

fn labels(loaded: &Loaded) -> (Vec<f64>, Vec<f64>) {
    (contents(&loaded.train).1, contents(loaded.test.as_ref().unwrap()).1)
}

#[test]
fn options_round_trip_through_toml() {
    for keys in
        ["train = 'a'", "train = 'a', target = 3, drop = ['x', 2], na = -9.5, split = 0.2, missing = 'drop-rows'"]
    {
        let options = options(keys);
        assert_eq!(toml::from_str::<DataOptions>(&toml::to_string(&options).unwrap()).unwrap(), options);
    }
    assert!(toml::from_str::<DataOptions>("target = 1").unwrap_err().to_string().contains("train"));
    assert!(toml::from_str::<DataOptions>("train = 'a'\ntraget = 1").unwrap_err().to_string().contains("traget"));
    let schema = schemars::schema_for!(DataOptions);
    let properties = schema.get("properties").unwrap().as_object().unwrap();
    assert!(
        properties.values().all(|property| property["description"].as_str().is_some_and(|text| !text.contains('\n')))
    );
}

#[test]
fn columns_are_found_by_name_before_number() {
    let text = "\"p, q\",a,A,1,y\n1,2,3,4,5\n";
    let kept = |drop: &str| contents(&raw(text, &format!("target = ' Y', drop = {drop}")).unwrap().train).0;
    assert_eq!(kept("'p, q'"), [2.0, 3.0, 4.0]);
    assert_eq!(kept("'A'"), [1.0, 2.0, 4.0]);
    assert_eq!(kept("1"), [1.0, 2.0, 3.0]);
    assert_eq!(kept("'a,3'"), [1.0, 4.0]);
    assert_eq!(kept("['P,  Q', 2]"), [3.0, 4.0]);
    assert_refused(raw("weight,y\n1,2\n", "target = 'wieght'"), &["did you mean \"weight\""]);
    assert_refused(raw(CLEAN, ""), &["--target", "\"a\", \"b\", \"y\""]);
    assert_refused(raw(CLEAN, "target = 'y', drop = 'a,b'"), &["none is left"]);
    assert_eq!(raw(CLEAN, "target = 'y', drop = 'y'").unwrap_err().place().key.as_deref(), Some("drop"));
}

#[test]
fn a_number_names_a_wavelength_before_it_counts_columns() {
    let text = "2.0,4.0,6.0,y\n1.5,2.5,3.5,4.5\n";
    let loaded = raw(text, "target = 'y', drop = 2").unwrap();
    assert_eq!(contents(&loaded.train).0, [2.5, 3.5]);
    assert_noticed(&loaded.notices, "--drop 2 is the column of that name, \"2.0\", which is number 1");
    for counted in ["'2..2'", "'@1'"] {
        assert_eq!(contents(&raw(text, &format!("target = 'y', drop = {counted}")).unwrap().train).0, [1.5, 3.5]);
    }
}

#[test]
fn splits_name_the_test_rows() {
    let text =
        "Age (day),site,day,a,y\n7,n,2020-01-05,0,1\n28,s,2020-02-05,0,2\n56,n,2020-03-05,0,3\n90,s,2020-04-05,0,4\n";
    let cases: [(&str, &[f64], &[f64]); 11] = [
        ("split = '3..'", &[1., 2.], &[3., 4.]),
        ("split = '..1,4..4'", &[2., 3.], &[1., 4.]),
        ("split = 'Age (day) > 28'", &[1., 2.], &[3., 4.]),
        ("split = 'age (day)<=28'", &[3., 4.], &[1., 2.]),
        ("split = 'y != 2'", &[2.], &[1., 3., 4.]),
        ("split = '1 = 56'", &[1., 2., 4.], &[3.]),
        ("split = 'site == \"s\"'", &[1., 3.], &[2., 4.]),
        ("split = 'day >= 2020-02-05'", &[1.], &[2., 3., 4.]),
        ("test_rows = '2..3'", &[1., 4.], &[2., 3.]),
        ("test_rows = 4, train_rows = '1..2'", &[1., 2.], &[4.]),
        ("test_rows = '2..3', train_rows = '1..2'", &[1., 2.], &[2., 3.]),
    ];
    for (index, (keys, train, test)) in cases.into_iter().enumerate() {
        let loaded = raw(text, &format!("target = 'y', drop = [1, 2, 3], {keys}")).unwrap();
        assert_eq!(labels(&loaded), (train.to_vec(), test.to_vec()), "{keys}");
        assert_eq!(
            loaded.notices.iter().any(|notice| notice.text.worded(Voice::Flags).contains("share 1 row")),
            index == 10
        );
    }
    for split in
        ["1.5", "0", "'0..2'", "'3..2'", "'2..9'", "'1..'", "'y > 9'", "'z > 1'", "'y > x'", "'site < s'", "'half'"]
    {
        let error = raw(text, &format!("target = 'y', drop = [1, 2, 3], split = {split}")).unwrap_err();
        assert_eq!(error.place().key.as_deref(), Some("split"), "{error}");
    }
    assert!(raw(CLEAN, "target = 'y'").unwrap().test.is_none());
    assert_refused(raw(CLEAN, "target = 'y', split = 0.5, test = 't.csv'"), &["only one"]);
}

#[test]
fn a_test_file_is_matched_to_the_training_file() {
    let test = |text: &str| {
        Folder::with(&[("a.csv", CLEAN), ("b.csv", text)]).raw("train = 'a.csv', test = 'b.csv', target = 'y'")
    };
    let cases: [(&str, &[f64], &str); 4] = [
        ("Y,note,B ,a\n3,x,2,1\n", &[3.0], "\"note\""),
        ("b,a\n2,1\n", &[], "no labels"),
        ("1,2,3\n", &[3.0], "no column names"),
        ("1,2\n", &[], "features alone"),
    ];
    for (text, labels, notice) in cases {
        let loaded = test(text).unwrap();
        assert_eq!(contents(loaded.test.as_ref().unwrap()), (vec![1.0, 2.0], labels.to_vec()));
        assert_eq!(loaded.test.unwrap().has_labels(), !labels.is_empty());
        assert_noticed(&loaded.notices, notice);
    }
    assert_refused(test("c,y\n1,2\n"), &["b.csv lacks 2 columns", "\"a\", \"b\""]);
    assert_refused(test("a,b,a\n1,2,3\n"), &["repeated"]);
    assert_refused(test("1,5,3,2\n"), &["4 columns", "--header"]);
    let folder = Folder::with(&[("a.csv", "1,5,2\n4,2,3\n"), ("b.csv", CLEAN)]);
    assert_noticed(
        &folder.raw("train = 'a.csv', test = 'b.csv', target = 3").unwrap().notices,
        "training file has none",
    );
}

#[test]
fn labels_may_have_their_own_file() {
    let folder =
        Folder::with(&[("x.csv", CLEAN), ("l.csv", "oil,fat\n1,5\n2,6\n3,7\n4,8\n"), ("short.csv", "fat\n5\n6\n")]);
    let keys = "train = 'x.csv', train_labels = 'l.csv', target = 'fat'";
    let both = format!("{keys}, test = 'x.csv', test_labels = 'l.csv', train_rows = '1..3', test_rows = '4..'");
    assert_eq!(labels(&folder.raw(&both).unwrap()), (vec![5.0, 6.0, 7.0], vec![8.0]));
    assert_eq!(labels(&folder.raw(&format!("{keys}, split = 'fat < 6'")).unwrap()), (vec![6.0, 7.0, 8.0], vec![5.0]));
    let unlabelled = folder.raw(&format!("{keys}, test = 'x.csv'")).unwrap();
    assert!(!unlabelled.test.unwrap().has_labels());
    assert_noticed(&unlabelled.notices, "no held-out scores");
    assert_refused(folder.raw("train = 'x.csv', train_labels = 'l.csv'"), &["--target", "\"oil\", \"fat\""]);
    assert_refused(folder.raw("train = 'x.csv', train_labels = 'short.csv'"), &["2 labels", "4 data rows"]);
    assert_refused(folder.raw("train = 'short.csv', train_labels = 'l.csv', target = 1"), &["4 labels", "2 data rows"]);
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_fraction_takes_exactly_its_share(rows in 2..60usize, fraction in 0.001..0.999f64, seed: u64) {
        let text: String = (0..rows).map(|row| format!("{row},{row}\n")).collect();
        let folder = Folder::with(&[("t.csv", &format!("a,y\n{text}"))]);
        let options = options(&format!("train = 't.csv', target = 'y', preprocess = 'center', split = {fraction}"));
        let loaded = load(&options, Default::default(), &subspan_data::InputRoot::at(folder.path()), &mut draws(seed)).unwrap();
        let (train, test) = labels(&loaded);
        prop_assert_eq!(test.len(), ((fraction * rows as f64).round() as usize).clamp(1, rows - 1));
        prop_assert!(train.iter().sum::<f64>().abs() < 1e-9);
        prop_assert_eq!(&contents(&loaded.train).0, &train);
        let mut all: Vec<_> = [train, test].concat().iter().map(|y| (y + loaded.preparation.label_means()[0]).round() as usize).collect();
        all.sort_unstable();
        prop_assert!(all.into_iter().eq(0..rows));
    }
}

#[test]
fn a_date_that_could_be_either_month_is_not_compared() {
    let text = "t,a,y\n2024-01-02,1,2\n01/03/2024,2,3\n2024-01-04,3,5\n";
    assert_refused(
        raw(text, "target = 'y', drop = 't', missing = 'drop-rows', split = 't > 2024-01-03'"),
        &["line 3", "year first"],
    );
}
