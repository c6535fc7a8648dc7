//! Workbooks, Parquet and NumPy's files, from fixtures that their own libraries wrote.

use subspan_data::Loaded;
use subspan_message::Result;

use crate::support::*;

fn fixture(keys: &str) -> Result<Loaded> {
    load_from(&fixtures(), &format!("preprocess = 'none', {keys}"))
}

#[test]
fn every_format_gives_the_same_bits() {
    let standardised = contents(&Folder::with(&[("t.csv", CLEAN)]).load("train = 't.csv', target = 3").unwrap().train);
    let parquet = ["snappy", "zstd", "lz4", "gzip", "brotli", "indexed"].map(|name| format!("{name}.parquet"));
    let others = ["book.xlsx", "book.xlsx:data", "arrays.npz:table", "arrays.npz:fortran", "arrays.npz:big_endian"];
    for file in parquet.iter().map(String::as_str).chain(others) {
        let keys = format!("train = '{file}', target = 3");
        assert_eq!(contents(&fixture(&keys).unwrap().train), clean_contents(), "{file}");
        assert_eq!(contents(&load_from(&fixtures(), &keys).unwrap().train), standardised, "{file}");
    }
}

#[test]
fn arrays_of_every_numeric_type_are_read() {
    for kind in ["f2", "f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"] {
        let matrix = read_matrix(&format!("arrays.npz:{kind}"), &fixtures()).unwrap();
        assert_eq!(
            (matrix.rows, matrix.columns, matrix.values),
            (2, 3, vec![1.0, 0.0, 3.0, 4.0, 5.0, 127.0]),
            "{kind}"
        );
    }
    assert_eq!(read_matrix("arrays.npz:flags", &fixtures()).unwrap().values, [0.0, 0.0, 1.0, 1.0, 1.0, 1.0]);
    for (part, word) in [
        ("", "pick one"),
        (":tabel", "\"table\"?"),
        (":cube", "reshape"),
        (":complex", "dtype"),
        (":objects", "pickled"),
    ] {
        assert_refused(read_matrix(&format!("arrays.npz{part}"), &fixtures()), &[word]);
    }
}

#[test]
fn a_file_is_checksummed_once_without_its_part() {
    let loaded = fixture("train = 'arrays.npz:x', train_labels = 'arrays.npz:y'").unwrap();
    assert_eq!(contents(&loaded.train), clean_contents());
    let hash = blake3::hash(&std::fs::read(fixtures().join("arrays.npz")).unwrap()).to_string();
    assert_eq!(
        loaded.files,
        [subspan_data::Checksum {
            path: "arrays.npz".into(),
            blake3: hash,
            location: Some(fixtures().join("arrays.npz"))
        }]
    );
}

#[test]
fn parquet_types_are_read_or_named() {
    assert_refused(fixture("train = 'types.parquet', target = 'y'"), &["--drop site,day,list"]);
    let keys = "train = 'types.parquet', target = 'y', drop = 'site,day,list'";
    assert_refused(fixture(keys), &["row 2, column \"small\"", "--missing"]);
    let loaded = fixture(&format!("{keys}, missing = 'mean', split = 'site == south'")).unwrap();
    assert_eq!(contents(&loaded.train).0, [1.0, -5.0, 4e9, 0.5, 0.25, -12.34]);
    assert_eq!(contents(&loaded.test.unwrap()).0, [0.0, -5.0, 1.0, -1.25, 3.0, 0.07]);
    assert_noticed(&fixture("train = 'indexed.parquet', target = 'y'").unwrap().notices, "\"id\"");
    assert_eq!(fixture("train = 'indexed.parquet', target = 'y', row_names = 'no'").unwrap().train.width(), 3);
}

#[test]
fn sheets_name_their_dates_and_gaps() {
    assert_noticed(&fixture("train = 'book.xlsx', target = 'y'").unwrap().notices, "sheet \"Data\"");
    assert_refused(fixture("train = 'book.xlsx:Gaps', target = 'y'"), &["2020-01-02", "--drop day"]);
    assert_refused(fixture("train = 'book.xlsx:Gaps', target = 'y', drop = 1"), &["row 3, column \"a\"", "--missing"]);
    assert_refused(fixture("train = 'book.xlsx:Date', target = 'y'"), &["no sheet", "\"Data\"?"]);
}

#[test]
fn a_matrix_has_no_gaps() {
    let folder = Folder::with(&[("m.csv", "1,0\n0,1\n0.5,2\n"), ("gap.csv", "1,0\n0,\n0.5,2\n")]);
    let matrix = read_matrix("m.csv", folder.path()).unwrap();
    assert_eq!(
        (matrix.rows, matrix.values, matrix.notices),
        (3, vec![1.0, 0.0, 0.0, 1.0, 0.5, 2.0], Notices::default())
    );
    assert_refused(read_matrix("gap.csv", folder.path()), &["line 2, column 2", "missing"]);
}

#[test]
fn rows_in_place_and_in_a_temporary_file_agree_from_several_threads() {
    let (rows, width) = (7001, 101);
    let value = |row: usize, column: usize| (row * width + column) as f64;
    let by_rows: Vec<f64> = (0..rows * width).map(|index| index as f64).collect();
    let by_columns: Vec<f64> = (0..rows * width).map(|index| value(index % rows, index / rows)).collect();
    let folder = Folder::with(&[]);
    folder.write("c.npy", npy("7001, 101", false, &by_rows));
    folder.write("f.npy", npy("7001, 101", true, &by_columns));
    for file in ["c.npy", "f.npy"] {
        let train = folder.raw(&format!("train = '{file}', target = 1")).unwrap().train;
        let check = |block: usize| {
            for first in (0..rows).step_by(block) {
                let range = first..rows.min(first + block);
                let (inputs, labels) = read_rows(&train, range.clone()).unwrap();
                assert!(labels.iter().copied().eq(range.clone().map(|row| value(row, 0))));
                assert!(
                    inputs.iter().copied().eq(range.flat_map(|row| (1..width).map(move |column| value(row, column))))
                );
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| check(7));
            check(1000);
        });
    }
}

#[test]
fn fifty_thousand_columns_are_matched_by_name() {
    let file = |order: Vec<u32>| {
        let line =
            |cell: &dyn Fn(u32) -> String| order.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(",");
        [line(&|column| format!("x{column}")), line(&|column| column.to_string()), line(&|_| "1".into())].join("\n")
    };
    let folder =
        Folder::with(&[("a.csv", &file((0..=50_000).collect())), ("b.csv", &file((0..=50_000).rev().collect()))]);
    let loaded = folder.raw("train = 'a.csv', test = 'b.csv', target = 'x0'").unwrap();
    let expected: Vec<f64> = (1..=50_000).map(f64::from).chain([1.0; 50_000]).collect();
    assert!(contents(&loaded.train).0 == expected && contents(&loaded.test.unwrap()).0 == expected);
}

#[test]
fn a_missing_number_matches_at_the_precision_of_its_column() {
    let keys = "na = -999.9, missing = 'drop-rows'";
    assert_eq!(contents(&fixture(&format!("train = 'single.npy', target = 2, {keys}")).unwrap().train).0, [2.0]);
    // In 16 bits the number is −1000, which a wider column may hold as data.
    let loaded = fixture(&format!("train = 'pandas.parquet', target = 'y', drop = 'month,wait', {keys}")).unwrap();
    assert_eq!(contents(&loaded.train), (vec![2.0, 2.0], vec![-1000.0]));
}

#[test]
fn pandas_periods_and_durations_are_not_numbers() {
    assert_refused(fixture("train = 'pandas.parquet', target = 'y'"), &["durations or periods", "--drop month,wait"]);
}
