//! Damaged and absurd files give errors, and never a panic.

use proptest::prelude::*;

use crate::support::*;

#[test]
fn cut_off_files_are_refused() {
    let folder = Folder::with(&[]);
    let mut files = vec![("t.npy", "", npy("4, 2", false, &INPUTS))];
    for (name, part) in [("snappy.parquet", ""), ("book.xlsx", ""), ("arrays.npz", ":table")] {
        files.push((name, part, std::fs::read(fixtures().join(name)).unwrap()));
    }
    for (name, part, bytes) in files {
        for length in (0..bytes.len()).step_by(1 + bytes.len() / 60) {
            folder.write(name, &bytes[..length]);
            assert_refused(read_matrix(&format!("{name}{part}"), folder.path()), &[name]);
        }
    }
}

#[test]
fn absurd_shapes_are_refused_before_any_allocation() {
    for shape in ["1000000000000, 1000", "18446744073709551615, 18446744073709551615", "0, 1000000000000", "3, 0"] {
        assert_refused(raw(npy(shape, false, &INPUTS), "target = 1"), &["t.csv"]);
    }
    assert_refused(raw(b"\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF{", "target = 1"), &["cut off"]);
    assert_refused(
        raw(npy("2, 2", false, &[1.0, 2.0, f64::INFINITY, 4.0]), "target = 2"),
        &["row 2, column 1", "infinite"],
    );
}

#[test]
fn what_is_not_a_table_is_named() {
    let folder = Folder::with(&[("t.csv", CLEAN)]);
    assert_refused(folder.load("train = 'absent.csv', target = 1"), &["absent.csv", "no such file"]);
    assert_eq!(
        folder.load("train = 't.csv', test = 'absent.csv', target = 1").unwrap_err().place().key.as_deref(),
        Some("test")
    );
    assert_refused(folder.load("train = '.', target = 1"), &["folder"]);
    assert_refused(folder.load("train = 't.csv:x', target = 1"), &["no parts"]);
    assert_refused(raw((0..=255).collect::<Vec<u8>>(), "target = 1"), &["not delimited text"]);
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_changed_byte_gives_finite_rows_or_an_input_error(
        file in prop::sample::select(vec!["snappy.parquet", "zstd.parquet", "indexed.parquet", "book.xlsx", "arrays.npz:table"]),
        place: prop::sample::Index,
        byte: u8,
    ) {
        let (folder, name) = (Folder::with(&[]), file.split(':').next().unwrap());
        let mut bytes = std::fs::read(fixtures().join(name)).unwrap();
        *place.get_mut(&mut bytes) = byte;
        folder.write(name, bytes);
        match read_matrix(file, folder.path()) {
            Ok(matrix) => prop_assert!(matrix.values.iter().all(|value| value.is_finite())),
            Err(error) => prop_assert!(error.is_input(), "{}", error),
        }
    }

    #[test]
    fn any_text_gives_finite_rows_or_an_input_error(
        text in "(sep=)?([0-3]{1,4}|[,;\t ]|[,\n]|[\n\r\"#.a-]|NA|é){0,40}",
        keys in prop::sample::select(vec!["header = 'auto'", "header = 'yes'", "row_names = 'yes'", "delimiter = 'space'", "skip_rows = 1"]),
    ) {
        match raw(&text, &format!("target = 1, missing = 'mean', {keys}")) {
            Ok(loaded) => prop_assert!(contents(&loaded.train).0.iter().all(|value| value.is_finite())),
            Err(error) => prop_assert!(error.is_input(), "{}", error),
        }
    }
}
