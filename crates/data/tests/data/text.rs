//! Delimited text, as people save it.

use std::io::Write;

use proptest::prelude::*;

use crate::support::*;

fn each_line(change: impl Fn(usize, &str) -> String) -> String {
    CLEAN.lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect()
}

fn headerless() -> &'static str {
    CLEAN.split_once('\n').unwrap().1
}

#[test]
fn harmless_differences_need_no_notice() {
    let variants = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('-', "\u{2212}"),
        CLEAN.replace("a,b,y", "A ,B, Y"),
        each_line(|_, line| format!("\"{}\"", line.replace(',', "\", \""))),
    ];
    for text in variants {
        let loaded = raw(&text, "target = 'y'").unwrap();
        assert_eq!(contents(&loaded.train), clean_contents(), "{text}");
        assert_eq!(worded(&loaded.notices), [""; 0], "{text}");
    }
}

#[test]
fn every_detection_gives_the_same_numbers_and_a_notice() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let numbered =
        |name: &str| each_line(|row, line| if row == 0 { format!("{name}{line}") } else { format!("{row},{line}") });
    let variants = [
        (CLEAN.replace(',', ";"), "semicolons"),
        (CLEAN.replace(',', "\t"), "tabs"),
        (CLEAN.replace(',', "|"), "by |"),
        (each_line(|_, line| format!("  {} ", line.replace(',', "   "))), "spaces"),
        (european.replace(';', " "), "decimal commas"),
        (european.replace("1200", "1.200"), "thousands"),
        (european.replace("1200", "1\u{A0}200"), "thousands"),
        (CLEAN.replace("1200.5", "\"1,200.5\""), "thousands"),
        (format!("sep=;\n{european}"), "declares"),
        (european, "decimal commas"),
        (format!("Field trial,,\n,,\n{CLEAN}"), "Field trial"),
        (format!("# Source: a, b, c\n# Made in 2020\n{CLEAN}"), "--skip-rows"),
        (format!("Inputs,,Output\n{CLEAN}"), "Inputs"),
        (format!("# {}", CLEAN.replace(',', " ")), "spaces"),
        (format!("# {}", CLEAN.replace(',', ";")), "semicolons"),
        (format!("# made by the new balance\n{}", headerless().replace(',', " ")), "no header"),
        (CLEAN.replace("y\n", "y\nkg,m,s\n"), "units"),
        (numbered(",").replace("y\n", "y\n-,kg,m,s\n"), "units"),
        (CLEAN.replace("10\n", "10\n\n  \n,,\n"), "3 empty rows"),
        (CLEAN.replace('\n', ",,\n"), "2 empty columns"),
        (each_line(|_, line| format!(",{line}")), "1 empty column"),
        (headerless().to_owned(), "no header"),
        (numbered(","), "row names"),
        (numbered(""), "row names"),
        (numbered("Unnamed: 0,"), "row names"),
        (each_line(|row, line| if row == 0 { format!("{line},") } else { format!("{line},{row}") }), "row names"),
    ];
    for (text, notice) in variants {
        let loaded = raw(&text, "target = 3").unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(contents(&loaded.train), clean_contents(), "{text}");
        assert_noticed(&loaded.notices, notice);
        let names = loaded.preparation.columns.feature_names().map(|names| names.join(","));
        assert_eq!(names.as_deref(), (notice != "no header").then_some("a,b"), "{text}");
    }
}

#[test]
fn encodings_and_gzip_are_detected() {
    let text = CLEAN.replace('y', "é");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let files: [Vec<u8>; 5] = [
        format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("\u{FEFF}{text}").into_bytes(),
        text.chars().map(|character| character as u8).collect(),
        gzip.finish().unwrap(),
    ];
    for bytes in &files {
        assert_eq!(contents(&raw(bytes, "target = 'é'").unwrap().train), clean_contents());
    }
    assert_noticed(&raw(&files[3], "target = 'é'").unwrap().notices, "windows-1252");
    assert_eq!(
        raw(&files[3], "target = 3, encoding = 'cp1251'").unwrap().preparation.columns.target_name(0),
        Some("й")
    );
    assert_refused(raw(&files[4][..files[4].len() - 9], "target = 3"), &["cut off"]);
}

#[test]
fn what_excel_saves_in_windows_1252_keeps_its_names() {
    let bytes = b"\xB5g/L,\xB5m,T (\xB0C),Gr\xF6\xDFe,Preis (\x80)\n1,2,3,4,5\n2,4,1,3,7\n";
    let columns = raw(bytes, "target = 'Preis (€)'").unwrap().preparation.columns;
    assert_eq!(columns.feature_names().unwrap(), ["µg/L", "µm", "T (°C)", "Größe"]);
}

#[test]
fn utf_16_without_a_byte_order_mark_must_be_named() {
    let bytes = Vec::from_iter(CLEAN.encode_utf16().flat_map(u16::to_le_bytes));
    assert_refused(raw(&bytes, "target = 'y'"), &["--encoding", "UTF-16"]);
    assert_eq!(contents(&raw(&bytes, "target = 'y', encoding = 'utf-16'").unwrap().train), clean_contents());
}

#[test]
fn a_byte_order_mark_overrides_the_named_encoding() {
    let bytes = format!("\u{FEFF}{}", CLEAN.replace('a', "é"));
    let loaded = raw(bytes, "target = 'y', encoding = 'latin1'").unwrap();
    assert_eq!(loaded.preparation.columns.feature_names().unwrap(), ["é", "b"]);
}

#[test]
fn a_lone_comma_before_three_digits_is_not_guessed() {
    let text = "a;y\n1,234;1\n5,678;2\n";
    assert_refused(raw(text, "target = 'y'"), &["line 2", "\"1,234\"", "--decimal"]);
    assert_eq!(contents(&raw(text, "target = 'y', decimal = 'comma'").unwrap().train).0, [1.234, 5.678]);
    assert_eq!(contents(&raw(text, "target = 'y', decimal = 'point'").unwrap().train).0, [1234.0, 5678.0]);
    assert_refused(raw("a;y\n1.234;1,5\n", "target = 'y'"), &["\"1.234\"", "--decimal"]);
}

#[test]
fn a_column_of_decimal_commas_is_not_split() {
    let folder = Folder::with(&[("t.csv", CLEAN), ("y.csv", "yield\n10,0\n11,5\n9,25\n14,0\n")]);
    assert_eq!(contents(&folder.raw("train = 't.csv', train_labels = 'y.csv'").unwrap().train).1, LABELS);
}

#[test]
fn a_header_of_numbers_needs_evidence() {
    let fractions = "0.5,0.25,0.75,1.5\n0.1,0.2,0.4,2.5\n0.3,0.9,0.6,0.5\n";
    for (first, rows) in [
        ("1100,1102,1104,1106", 3),
        ("0,1,2,3", 3),
        ("\"7\",\"3\",\"9\",\"4\"", 3),
        ("0.2,0.4,0.6,0.8", 4),
        ("1,0,1,2", 4),
    ] {
        let loaded = raw(format!("{first}\n{fractions}"), "target = 4").unwrap();
        assert_eq!(loaded.train.count(), rows, "{first}");
        assert_noticed(&loaded.notices, "--header");
    }
    let doubtful = "0,1,2,3\n5,1,4,2\n3,3,0,1\n";
    assert_refused(raw(doubtful, "target = 4"), &["line 1", "--header yes"]);
    assert_eq!(raw(doubtful, "target = 4, header = 'no'").unwrap().train.count(), 3);
    assert_eq!(raw(doubtful, "target = 4, header = 'yes'").unwrap().train.count(), 2);
    assert_eq!(raw("y,3,1\n1,2,3\n", "target = 'y'").unwrap().train.count(), 1);
}

#[test]
fn a_header_with_numbers_is_noted_only_if_it_may_be_data() {
    let body = "0.1,0.2,0.4,1.5\n0.3,0.1,0.2,2.5\n0.2,0.4,0.1,3.5\n";
    for (header, may_be_data) in [
        ("900,920,940,protein", false),
        ("fat,900.5,903.1,907.2", false),
        ("age,size,2020,y", false),
        ("900,920,940,960", true),
        ("#REF!,<1,0.3,2", true),
    ] {
        let loaded = raw(format!("{header}\n{body}"), "target = 4").unwrap();
        assert_eq!(loaded.train.count(), 3, "{header}");
        assert_eq!(format!("{:?}", loaded.notices).contains("for a header"), may_be_data, "{header}");
    }
}

#[test]
fn bad_rows_are_named_with_their_remedy() {
    let cases: [(String, &[&str]); 13] = [
        (CLEAN.replace(",7,", ",seven,"), &["t.csv, line 3, column \"b\"", "\"seven\"", "--na=seven"]),
        (CLEAN.replace(",7,", ",--7,"), &["line 3", "not a number"]),
        (CLEAN.replace(",7,", ",,"), &["line 3, column \"b\"", "--missing"]),
        (CLEAN.replace(",7,", ",-inf,"), &["line 3, column \"b\"", "infinite"]),
        (CLEAN.replace(",7,", ",1e999,"), &["line 3, column \"b\"", "infinite"]),
        (CLEAN.replace(",7,", ","), &["line 3", "2 fields"]),
        (CLEAN.replace(",7,", ",7,5,"), &["line 3", "4 fields"]),
        (CLEAN.replace("9.25", "\"9.25"), &["line 4", "quote"]),
        (CLEAN.replace("a,b", "a,a"), &["\"a\" is repeated", "--drop 2"]),
        (headerless().replace("1200.5", "#DIV/0!"), &["line 1", "#DIV/0!", "--header no"]),
        ("a,day,y,site\n1,2020-01-02,2,x\n2,2020-01-03,3,z\n".into(), &["2020-01-02", "--drop day,site"]),
        ("a,b,y\n".into(), &["no data rows"]),
        (String::new(), &["no data rows"]),
    ];
    for (text, words) in cases {
        assert_refused(raw(text, "target = 3"), words);
    }
}

#[test]
fn a_row_of_totals_is_not_taken_for_data() {
    let text = "site,a,y\nx,1,2\nz,3,4\nTotal,4,6\n";
    assert_refused(raw(text, "target = 'y', drop = 1"), &["line 4", "--train-rows 1..2"]);
    assert_eq!(raw(text, "target = 'y', drop = 1, train_rows = '1..2'").unwrap().train.count(), 2);
}

#[test]
fn options_override_detection() {
    let text = "made,by,us\nid:a:y\n7:1:-999\n9:3:4\n8:gap:5\n";
    let keys =
        "skip_rows = 1, delimiter = ':', row_names = 'yes', na = [-999, 'gap'], missing = 'drop-rows', target = 2";
    assert_eq!(contents(&raw(text, keys).unwrap().train), (vec![3.0], vec![4.0]));
    assert_refused(raw(text, "target = 1, delimiter = 'ab'"), &["--delimiter"]);
    assert_refused(raw(text, "target = 1, encoding = 'ab'"), &["--encoding"]);
    assert_refused(raw(text, "target = 1, skip_rows = 9"), &["--skip-rows"]);
}

#[test]
fn a_long_file_keeps_its_rows_and_its_first_error_at_any_thread_count() {
    let rows = 80_000;
    let lines = (0..rows).map(|row| format!("{row}.5,\"two, \"\"quoted\"\"\r\nlines\",{row}\r\n"));
    let text = "a,note,y\r\n".to_owned() + &lines.collect::<String>();
    let broken = text.replace("\n70000.5", "\nbad").replace("\n79000.5", "\nworse");
    for threads in [1, 3] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let (inputs, labels) = contents(&raw(&text, "target = 'y', drop = 'note'").unwrap().train);
            assert!(labels.iter().copied().eq((0..rows).map(f64::from)));
            assert!(inputs.iter().copied().eq((0..rows).map(|row| f64::from(row) + 0.5)));
            assert_refused(raw(&broken, "target = 'y', drop = 'note'"), &["line 140002,", "\"bad\""]);
        });
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn reads_what_the_csv_crate_writes(
        rows in prop::collection::vec((prop::num::f64::NORMAL, "x[a-c ,;\t\"\n]{0,8}", -1e3..1e3f64), 1..20),
        delimiter in prop::sample::select(b",;\t|".as_slice()),
        style in prop::sample::select(vec![csv::QuoteStyle::Necessary, csv::QuoteStyle::Always]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).quote_style(style).from_writer(Vec::new());
        writer.write_record(["a", "note", "y"]).unwrap();
        for (input, note, label) in &rows {
            writer.write_record([&format!("{input:e}"), note, &label.to_string()]).unwrap();
        }
        let loaded = raw(writer.into_inner().unwrap(), "target = 'y', drop = 'note'").unwrap();
        prop_assert_eq!(contents(&loaded.train), rows.iter().map(|row| (row.0, row.2)).unzip());
    }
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
