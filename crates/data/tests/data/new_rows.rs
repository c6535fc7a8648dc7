//! New rows, matched to the training table and prepared as its rows were.

use subspan_data::{FeatureStream, InputFile, InputRoot, Preparation, ReadOptions};
use subspan_message::Result;

use crate::support::*;

fn prepared(keys: &str) -> Preparation {
    Folder::with(&[("t.csv", CLEAN)]).load(&format!("train = 't.csv', target = 'y', {keys}")).unwrap().preparation
}

fn stream(preparation: &Preparation, text: &str, options: &str) -> Result<(Vec<f64>, Notices)> {
    let (folder, options): (_, ReadOptions) = (Folder::with(&[("new.csv", text)]), toml::from_str(options).unwrap());
    let mut stream =
        FeatureStream::open(&InputFile::open("new.csv", &InputRoot::at(folder.path()))?, &options, &[], preparation)?;
    let (mut all, mut batch) = (Vec::new(), Vec::new());
    while stream.read(3, &mut batch)? > 0 {
        stream.preprocess(0, &mut batch);
        all.extend(&batch);
    }
    Ok((all, stream.notices().clone()))
}

#[test]
fn the_training_rows_are_prepared_as_they_were_in_training() {
    for text in [CLEAN.replace('a', "größe 温度"), CLEAN.replace("a,b,y\n", "")] {
        let loaded = Folder::with(&[("t.csv", &text)]).load("train = 't.csv', target = 3").unwrap();
        assert_eq!(stream(&loaded.preparation, &text, "").unwrap().0, contents(&loaded.train).0);
    }
}

#[test]
fn new_rows_are_matched_by_name() {
    let preparation = prepared("preprocess = 'none'");
    let (values, notices) = stream(&preparation, "note,B,a\nx,2,1\nz,4,3\n", "").unwrap();
    assert_eq!(values, [1.0, 2.0, 3.0, 4.0]);
    assert_noticed(&notices, "\"note\"");
    assert_refused(stream(&preparation, "c,y\n1,2\n", ""), &["\"a\", \"b\""]);
    assert_refused(stream(&preparation, "a,b\n", ""), &["no data rows"]);
}

#[test]
fn an_incomplete_new_row_keeps_its_place() {
    let (text, plain) = ("a,b\n,2\n3,4\n", prepared("preprocess = 'none'"));
    assert_refused(stream(&plain, text, ""), &["line 2, column \"a\"", "--missing"]);
    assert_refused(stream(&plain, text, "missing = 'mean'"), &["training means"]);
    let dropped = stream(&plain, text, "missing = 'drop-rows'").unwrap().0;
    assert!(dropped[0].is_nan() && dropped[1].is_nan() && dropped[2..] == [3.0, 4.0]);
    let filling = prepared("preprocess = 'none', missing = 'mean'");
    assert_close(&stream(&filling, text, "").unwrap().0, &[7.35 / 4.0, 2.0, 3.0, 4.0]);
    assert_eq!(stream(&prepared(""), text, "missing = 'mean'").unwrap().0[0], 0.0);
}

#[test]
fn the_spellings_of_missing_values_hold_for_new_rows() {
    let preparation = prepared("missing = 'mean', na = [-999, 'lost']");
    let (values, notices) = stream(&preparation, "a,b\n-999,lost\ngone,-999.0\n", "na = 'gone'").unwrap();
    assert_eq!(values, [0.0; 4]);
    assert_noticed(&notices, "2 rows with missing values");
    assert_refused(stream(&preparation, "a,b\n-999,1\n", "missing = 'error'"), &["line 2", "missing"]);
}

#[test]
fn a_row_of_totals_among_new_rows_is_reported() {
    assert_noticed(&stream(&prepared(""), "n,a,b\np,1,2\nq,1,2\nTotal,2,4\n", "").unwrap().1, "line 4: the last row");
}

#[test]
fn numerals_are_told_apart_only_where_training_spells_one_value_in_two_ways() {
    let levels = |cells: &str| {
        let text = format!("v,y\n{}", String::from_iter(cells.split(' ').map(|cell| format!("{cell},1\n"))));
        raw(text, "target = 'y', categorical = 'v'").unwrap().preparation
    };
    let codes = levels("1.1 1.10 1.2 2 2.0");
    assert_eq!(codes.columns.encoded_names(), ["v=1.1", "v=1.10", "v=1.2", "v=2"]);
    let rows = stream(&codes, "v\n1.10\n1.20\n2.00\n", "").unwrap().0;
    assert_eq!(rows, [[0., 1., 0., 0.], [0., 0., 0., 0.], [0., 0., 0., 1.]].concat());

    // Older models have only such levels.
    let values = levels("1.10 1 1152921504606847000");
    assert_eq!(values.columns.encoded_names(), ["v=1", "v=1.1", "v=1152921504606847000"]);
    let rows = stream(&values, "v\n1.100\n1e0\ntrue\n1152921504606846976\n", "").unwrap().0;
    assert_eq!(rows, [[0., 1., 0.], [1., 0., 0.], [1., 0., 0.], [0., 0., 1.]].concat());
}

#[test]
fn transposing_is_advised_only_where_it_would_help() {
    let advises = |text| stream(&prepared(""), text, "").unwrap_err().to_string().contains("transpose");
    assert!(advises("name,p,q,r\na,1.5,2.5,3\nb,4,5.5,6\n"));
    assert!(!advises("a,y\n1.5,2.5\n3.5,4.5\n"));
}
