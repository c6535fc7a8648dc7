//! What users of Parquet and of spreadsheets bring, and advice that must work when it is followed.

use subspan_data::Loaded;
use subspan_message::Result;

use crate::support::*;

fn hard(file: &str, keys: &str) -> Result<Loaded> {
    load_from(&fixtures().join("hard"), &format!("train = '{file}', preprocess = 'none', target = 'y', {keys}"))
}

fn test_labels(loaded: Result<Loaded>) -> Vec<f64> {
    contents(&loaded.unwrap().test.unwrap()).1
}

#[test]
fn equally_long_lists_are_columns() {
    for (file, drop) in
        [("arrays.parquet", "[]"), ("lists.parquet", "'gaps,ragged,point'"), ("lists.parquet", "'2..5'")]
    {
        let loaded = hard(file, &format!("drop = {drop}")).unwrap();
        assert_eq!(contents(&loaded.train), clean_contents());
        assert_eq!(loaded.preparation.columns.feature_names().unwrap(), ["emb[0]", "emb[1]"]);
    }
    assert_refused(hard("lists.parquet", ""), &["unequal lengths", "--drop ragged"]);
    let gaps = hard("lists.parquet", "drop = 'emb,ragged,point', missing = 'mean'").unwrap();
    assert_eq!(contents(&gaps.train).0, [1.0, 5.0, 3.0, 5.0, 3.0, 4.0, 5.0, 6.0]);
    assert_refused(hard("late.parquet", ""), &["row 1501", "1 items"]);
    assert_eq!(hard("late.parquet", "train_rows = '..1500'").unwrap().train.count(), 1500);
}

#[test]
fn a_folder_of_parts_is_one_table() {
    assert_eq!(hard("parts", "").unwrap().preparation.columns.encoded_names(), ["a", "b", "site=n w", "site=s"]);
    let loaded = hard("parts/", "drop = 'site'").unwrap();
    assert_eq!(contents(&loaded.train), clean_contents());
    assert_eq!(test_labels(hard("parts", "drop = 'site', split = 'site == n w'")), LABELS[..2]);

    let folder = Folder::with(&[]);
    let part = |name: &str| std::fs::read(fixtures().join(name)).unwrap();
    folder.write("0.parquet", part("snappy.parquet"));
    let checksum = || folder.raw("train = '.', target = 'y'").unwrap().files.remove(0).blake3;
    let alone = checksum();
    folder.write("1.parquet", part("zstd.parquet"));
    assert_ne!(checksum(), alone);
    folder.write("2.parquet", part("hard/waits.parquet"));
    assert_refused(folder.raw("train = '.', target = 'y'"), &["2.parquet", "differ in the columns \"wait\""]);
    folder.write("2.parquet", "");
    assert_refused(folder.raw("train = '.', target = 'y'"), &["2.parquet", "cut off"]);
}

#[test]
fn parquet_times_are_compared_as_times() {
    let split = |file, rule: &str| hard(file, &format!("drop = '4..', split = '{rule}'"));
    for rule in [
        "ms >= 2024-01-02 07:00",
        "us > 2024-01-02T06:59:59.999",
        "ns > 2024-01-02 03:00",
        "utc >= 2024-01-02 07:00",
        "east >= 2024-01-02 09:00",
        "east >= 2024-01-02 07:00Z",
        "paris >= 2024-01-02 08:00+01:00",
    ] {
        assert_eq!(test_labels(split("times.parquet", rule)), LABELS[2..], "{rule}");
    }
    assert_eq!(test_labels(split("spark.parquet", "t >= 2024-01-02 07:00")), LABELS[2..]);
    for rule in ["day == 2024-01-02", "us > 2024-01-01", "clock < 12:00", "day >= 2024-01-02 00:00"] {
        assert_eq!(test_labels(split("times.parquet", rule)), LABELS[1..], "{rule}");
    }
    assert_refused(split("times.parquet", "paris >= 2024-01-02"), &["Europe/Paris", "offset from UTC"]);
    assert_refused(split("times.parquet", "us == monday"), &["\"monday\" is neither"]);
    assert_refused(hard("waits.parquet", ""), &["durations", "--drop wait"]);
}

#[test]
fn a_date_that_could_be_either_month_is_not_compared() {
    let text = "t,a,y\n2024-01-02,1,2\n01/03/2024,2,3\n2024-01-04,3,5\n";
    assert_refused(
        raw(text, "target = 'y', drop = 't', missing = 'drop-rows', split = 't > 2024-01-03'"),
        &["line 3", "year first"],
    );
}

#[test]
fn formulas_count_only_with_their_results() {
    let totals = hard("formulas.xlsx:totals", "").unwrap();
    assert_eq!(contents(&totals.train), clean_contents());
    assert_noticed(&totals.notices, "2 rows of totals (from row 6)");
    assert_eq!(contents(&hard("formulas.xlsx:results", "drop = 'a,b'").unwrap().train).0, [0.0, 0.0, 3.0, 0.0]);
    assert_refused(
        hard("formulas.xlsx:none", "missing = 'mean'"),
        &["row 2, column \"f\"", "never calculated", "--drop f"],
    );
    assert_eq!(contents(&hard("formulas.xlsx:none", "drop = 'f'").unwrap().train), clean_contents());
}

#[test]
fn a_small_workbook_cannot_claim_a_huge_sheet() {
    assert_refused(hard("formulas.xlsx:stray", ""), &["spans 16384 columns"]);
}

#[test]
fn a_page_cannot_claim_gigabytes() {
    let mut bytes = std::fs::read(fixtures().join("snappy.parquet")).unwrap();
    // The first page's header follows the magic: its kind, and then its unpacked size.
    assert_eq!((bytes[4], bytes[6]), (0x15, 0x15));
    bytes.splice(7..8, [0xFE, 0xFF, 0xFF, 0xFF, 0x0F]);
    assert_refused(raw(bytes, "target = 3"), &["damaged", "claims to hold 2147483647"]);
}

#[test]
fn quotes_may_be_escaped_with_a_backslash() {
    let split = |notes: [&str; 2], padding: usize| {
        let text = format!("a,n,y\n{}1,{},2\n3,{},4\n", "0,\"-\",0\n".repeat(padding), notes[0], notes[1]);
        test_labels(raw(text, "target = 'y', drop = 'n', split = 'n == x'"))
    };
    for note in
        [r#""say \"hi\", twice""#, r#""5\"""#, r#""5\", wide""#, r#""a\\""#, r#""C:\data\""#, r#""{""a"":""\""""}""#]
    {
        for padding in [0, 300_000] {
            assert_eq!(split([note, "\"x\""], padding), [4.0], "{note}");
        }
    }
}

#[test]
fn a_column_whose_first_word_comes_late_is_text() {
    let text = format!("a,n,y\n{}3,good,4\n", "1,,2\n".repeat(100_000));
    let columns = raw(&text, "target = 'y', missing = 'mean'").unwrap().preparation.columns;
    assert_eq!(columns.encoded_names(), ["a", "n=good", "n=(missing)"]);
    let keys = "target = 'y', drop = 'n', missing = 'drop-rows', split = 'n == bad'";
    assert_eq!(test_labels(raw(text + "5,bad,6\n", keys)), [6.0]);
}

#[test]
fn advice_works_when_it_is_followed() {
    let many = |row: &dyn Fn(usize) -> String| Vec::from_iter((0..60).map(row)).join(",");
    let wide =
        format!("{},y\n{},1\n", many(&|at| format!("c{at}")), many(&|at| if at % 7 == 0 { "1" } else { "x" }.into()));
    for (text, settings) in [
        ("a,a,b,a,b,y\n1,2,3,4,5,6\n".to_owned(), 1),
        ("n,n,a,y\nx,1,2,3\nz,2,3,4\n".to_owned(), 1),
        ("\"p,q\",1,a,y\nx,1,2,3\nz,2,3,5\n".to_owned(), 1),
        (wide, 1),
        (CLEAN.replace(",7,", ",it's,"), 2),
        (CLEAN.replace(",7,", ",-inf,"), 2),
    ] {
        let error = raw(&text, "target = 'y'").unwrap_err();
        let advice: Vec<String> =
            error.advice().settings().take(settings).map(|setting| setting.worded(Voice::Keys)).collect();
        raw(&text, &format!("target = 'y', {}", advice.join(", "))).unwrap_or_else(|next| panic!("{error}\n{next}"));
    }
    let only_feature = raw("a,y\nx,1\nz,2\n", "target = 'y'").unwrap_err();
    assert_eq!(Vec::from_iter(only_feature.advice().settings().map(|setting| setting.key)), ["categorical"]);
}
