//! Parquet: lists, structs, folders of parts, times, decimals and the guard on a page.

use crate::support::*;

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
fn a_page_cannot_claim_gigabytes() {
    let mut bytes = std::fs::read(fixtures().join("snappy.parquet")).unwrap();
    // The first page's header follows the magic: its kind, and then its unpacked size.
    assert_eq!((bytes[4], bytes[6]), (0x15, 0x15));
    bytes.splice(7..8, [0xFE, 0xFF, 0xFF, 0xFF, 0x0F]);
    assert_refused(raw(bytes, "target = 3"), &["damaged", "claims to hold 2147483647"]);
}

/// Loads one `column` of `edges.parquet`, which has `y` first and then a column for each edge case.
fn edge(column: &str, keys: &str) -> subspan_message::Result<subspan_data::Loaded> {
    let others = ["point", "wide", "word", "nulls", "east", "far"].into_iter().filter(|other| *other != column);
    hard("edges.parquet", &format!("drop = {:?}, {keys}", Vec::from_iter(others)))
}

#[test]
fn a_field_of_a_null_struct_is_missing() {
    assert_refused(edge("point", ""), &["row 2", "point.x", "missing"]);
    assert_eq!(contents(&edge("point", "missing = 'mean'").unwrap().train).0, [1.0, 3.0, 2.0, 6.0]);
}

#[test]
fn a_column_of_no_type_is_missing() {
    assert_refused(edge("nulls", ""), &["row 1", "nulls", "missing"]);
}

#[test]
fn a_decimal_of_any_width_is_rounded_as_its_text_would_be() {
    assert_eq!(contents(&edge("wide", "").unwrap().train).0, [0.1, -2.25, 1.234_567_890_123_456_8e24, 1e-30]);
}

#[test]
fn a_cell_that_is_not_utf_8_leaves_its_column_readable() {
    assert_eq!(edge("word", "").unwrap().preparation.columns.encoded_names(), ["word=north", "word=s\u{FFFD}d"]);
}

#[test]
fn timestamps_keep_their_zone_and_their_range() {
    // The zone of `east` is only in the writer's schema, whose unit is not the stored one.
    assert_eq!(test_labels(edge("word", "split = 'east >= 2024-01-02 09:00'")), LABELS[2..]);
    // Spark's timestamps for "never" do not fit in 64 bits of nanoseconds.
    assert_eq!(test_labels(edge("word", "split = 'far > 9000-01-01'")), LABELS[3..]);
}

#[test]
fn lists_may_span_many_pages() {
    let expected = Vec::from_iter((0..40).map(f64::from));
    assert_eq!(contents(&hard("pages.parquet", "").unwrap().train).0, expected);
}

#[test]
fn a_writers_schema_that_cannot_be_read_gets_a_warning() {
    let loaded = hard("int128.parquet", "drop = 'id'").unwrap();
    assert_eq!(contents(&loaded.train), clean_contents());
    assert_noticed(&loaded.notices, "its Arrow schema cannot be read");
}
