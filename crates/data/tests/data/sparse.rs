//! LIBSVM files and SciPy's archives, against their dense twins.

use subspan_data::Rows;

use crate::support::*;

const WIDTH: usize = 20_000;

/// Rows of (label, entries by their index from 1), with a full column that has a large offset, and a code.
fn rows(count: usize) -> Vec<(f64, Vec<(usize, f64)>)> {
    let mut draw = draws(7);
    let row = |row: usize| {
        let mut entries = vec![(1, 1e9 + draw()), (2, 4.5), (3, if row.is_multiple_of(4) { -999.0 } else { draw() })];
        entries.extend((1..9).map(|band| (band * 2000 + (draw() * 12.0) as usize, 1.0 + 3.0 * draw())));
        entries.extend((row == 2).then_some((WIDTH, 2.0)));
        (draw(), entries)
    };
    (0..count).map(row).collect()
}

fn twins(count: usize) -> Folder {
    let (mut sparse, mut dense) = (String::new(), String::new());
    for (label, entries) in rows(count) {
        let mut cells = vec!["0".to_owned(); WIDTH];
        entries.iter().for_each(|(index, value)| cells[index - 1] = value.to_string());
        dense += &format!("{label},{}\n", cells.join(","));
        sparse += &format!(
            "{label}{}\n",
            String::from_iter(entries.iter().map(|(index, value)| format!(" {index}:{value}")))
        );
    }
    Folder::with(&[("t.txt", &sparse), ("t.csv", &dense)])
}

fn values(rows: &Rows) -> Vec<f64> {
    let mut all = Vec::new();
    let mut take = |inputs: faer::MatRef<'_, f64>, labels: &[f64]| {
        all.extend(inputs.row_iter().flat_map(|row| row.iter()).chain(labels));
        std::ops::ControlFlow::Continue(())
    };
    rows.dataset().unwrap().for_each_block(&mut take).unwrap();
    all
}

#[test]
fn sparse_rows_are_their_dense_twins_under_every_option() {
    let folder = twins(24);
    let options = [
        ("split = 0.25", "split = 0.25"),
        (
            "split = '20..', preprocess = 'center', drop = '3..2005'",
            "split = '20..', preprocess = 'center', drop = '4..2006'",
        ),
        ("split = '2003 > 0', preprocess = 'none'", "split = '2004 > 0', preprocess = 'none'"),
        ("split = 'label > 0.7', na = -999, missing = 'mean'", "split = '1 > 0.7', na = -999, missing = 'mean'"),
        ("split = 0.3, na = -999, missing = 'drop-rows'", "split = 0.3, na = -999, missing = 'drop-rows'"),
    ];
    for (for_sparse, for_dense) in options {
        let sparse = folder.load(&format!("train = 't.txt', {for_sparse}")).unwrap();
        let dense = folder.load(&format!("train = 't.csv', target = 1, {for_dense}")).unwrap();
        assert!(sparse.train.sparse_entries().is_some() && dense.train.sparse_entries().is_none());
        for (got, expected) in
            [(&sparse.train, &dense.train), (sparse.test.as_ref().unwrap(), dense.test.as_ref().unwrap())]
        {
            let (got, expected) = (values(got), values(expected));
            assert_eq!(got.len(), expected.len(), "{for_sparse}");
            assert!(got.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-12 * (1.0 + b.abs())), "{for_sparse}");
        }
        assert_eq!(sparse.notices.warnings().count(), dense.notices.warnings().count(), "{for_sparse}");
    }
    let warned = folder.load("train = 't.txt'").unwrap().notices;
    assert!(warned.warnings().any(|warning| {
        warning.worded(Voice::Flags).contains("-999 lies far from the other values in column 3 (6 cells)")
    }));
}

#[test]
fn libsvm_is_read_as_its_writers_write_it() {
    let expected = (vec![1.5, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, -3.0, 0.0], vec![1.0, -1.0, 0.5]);
    let spellings = [
        "+1 1:1.5 3:2\n-1\n0.5 2:-3e0\n",
        "# made by hand\r\n1 qid:7 3:2 1:1.5 # a remark\r\n\r\n-1 qid:7 \r\n.5\tqid:8\t2:-3",
        "1 0:1.5 2:2\n-1 \n0.5 1:-3\n",
        "\u{feff}1 1:1.5 3:2\r-1\r0.5 2:-3\r",
    ];
    for text in spellings {
        assert_eq!(contents(&raw(text, "").unwrap().train), expected, "{text:?}");
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut zipped, text.as_bytes()).unwrap();
        assert_eq!(contents(&raw(zipped.finish().unwrap(), "").unwrap().train), expected);
    }
    assert_eq!(raw("# Column indices are zero-based\n1 2:5\n", "").unwrap().train.width(), 3);
    // Times of day are not entries.
    assert_eq!(raw("1 07:30 4\n2 08:15 5\n4 09:00 7\n", "target = 1, drop = 2").unwrap().train.width(), 1);
}

#[test]
fn a_test_file_may_have_features_that_training_lacks() {
    let folder = Folder::with(&[("a.svm", "1 1:1 2:2\n2 2:3\n"), ("b.svm", "3 0:7 4:5\n"), ("c.svm", "2:9\n")]);
    let both = folder.raw("train = 'a.svm', test = 'b.svm'").unwrap();
    assert_eq!(contents(&both.train).0, [0.0, 1.0, 2.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0, 0.0]);
    assert_eq!(contents(&both.test.unwrap()), (vec![7.0, 0.0, 0.0, 0.0, 5.0], vec![3.0]));
    assert_eq!(
        contents(&folder.raw("train = 'a.svm', test = 'c.svm'").unwrap().test.unwrap()),
        (vec![0.0, 9.0], vec![])
    );
}

#[test]
fn bad_libsvm_is_refused_with_its_line() {
    let faults = [
        ("1 1:1\n2 1:x\n", &["line 2", "\"1:x\""][..]),
        ("1 1:1\n2 3:1 3:2\n", &["line 2", "3 is repeated"]),
        ("1 1:1\n1,2 1:1\n", &["line 2", "\"1,2\" is not a number"]),
        ("1 1:1\n\n1:1\n", &["line 3", "no label"]),
        ("1 99999999999999999999999:1\n", &["line 1", "not below"]),
        ("1 1:1 -2:1\n", &["line 1", "\"-2:1\""]),
        ("1 1:1\n2 2:inf\n", &["line 2, column 2", "infinite"]),
        ("1 1:1\n2 2:nan\n", &["line 2, column 2", "missing"]),
        ("1:1\n", &["has no labels"]),
        ("1\n2\n", &["none is left as a feature"]),
        ("# nothing\n", &["no data rows"]),
    ];
    for (text, parts) in faults {
        assert_refused(Folder::with(&[("t.svm", text)]).raw("train = 't.svm'"), parts);
    }
    assert_refused(twins(3).raw("train = 't.txt', na = 0"), &["zeros cannot stand for missing"]);
}

#[test]
fn scipys_formats_hold_the_same_matrix() {
    let load =
        |name: &str| load_from(&fixtures(), &format!("train = 'sparse/{name}.npz', target = 4, preprocess = 'none'"));
    for name in ["csr", "csc", "coo", "float32"] {
        let expected = (vec![1.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -2.0, 3.0], vec![1.0, 0.0, 4.0]);
        assert_eq!(contents(&load(name).unwrap().train), expected, "{name}");
    }
    assert_refused(load("dia"), &["\"dia\"", ".tocsr()"]);
    assert_refused(load("outside"), &["damaged", "indices"]);
    assert_refused(load("huge"), &["a sparse table may be"]);
}
