//! Files that could be read in two ways: the reader refuses them, or says what it did.

use crate::support::*;

fn rows(text: &str, keys: &str) -> usize {
    raw(text, keys).unwrap_or_else(|error| panic!("{text}: {error}")).train.count()
}

fn with_labels(inputs: &str, labels: &str, keys: &str) -> subspan_message::Result<subspan_data::Loaded> {
    Folder::with(&[("x.csv", inputs), ("y.csv", labels)])
        .raw(&format!("train = 'x.csv', train_labels = 'y.csv', {keys}"))
}

#[test]
fn a_point_before_three_digits_may_mark_thousands() {
    for delimiter in [";", "\t"] {
        let mixed = "a;y\n950;3\n1.200;4\n".replace(';', delimiter);
        assert_refused(raw(&mixed, "target = 'y'"), &["line 3", "\"1.200\"", "--decimal comma"]);
        assert_eq!(contents(&raw(&mixed, "target = 'y', decimal = 'comma'").unwrap().train).0, [950.0, 1200.0]);
        assert_eq!(contents(&raw(&mixed, "target = 'y', decimal = 'point'").unwrap().train).0, [950.0, 1.2]);
        let even = raw(mixed.replace("950", "9.500"), "target = 'y'").unwrap();
        assert_eq!(contents(&even.train).0, [9.5, 1.2]);
        assert_noticed(&even.notices, "if it marks thousands");
    }
    for settled in ["a,y\n950,3\n1.200,4\n", "a;y\n950;0.125\n1.200;4\n"] {
        assert_eq!(contents(&raw(settled, "target = 'y'").unwrap().train).0, [950.0, 1.2]);
    }
}

#[test]
fn rows_that_stray_quotes_join_are_refused() {
    for ending in ["\n", ""] {
        for (first, second) in [("\"", "\""), ("\"big", "small\""), ("\"big", "\"small")] {
            let text = format!("n,a,y\np,1,1\n{first},2,2\nq,3,3\n{second},4,4{ending}");
            assert_refused(raw(text, "target = 'y', drop = 'n'"), &["lines 3 to 5"]);
        }
        let meant = raw(format!("n,a,y\np,1,1\n\"two,\nlines\",4,4{ending}"), "target = 'y', drop = 'n'").unwrap();
        assert_noticed(&meant.notices, "several lines in 1 row (line 3)");
    }
}

#[test]
fn a_first_row_of_bad_cells_is_not_taken_for_units() {
    for cells in ["#DIV/0!,#DIV/0!,", "<0.1,<LOD,", ".,.,."] {
        assert_refused(raw(CLEAN.replace("y\n", &format!("y\n{cells}\n")), "target = 'y'"), &["line 2", "--na"]);
    }
    let again = CLEAN.replace("y\n", "y\nlost,lost,lost\n").replace(",7,", ",lost,");
    assert_refused(raw(again, "target = 'y'"), &["line 2", "--na=lost"]);
    for units in ["mm,-,%", "nm,#/cm3,K", "[-],[-],[-]"] {
        assert_eq!(rows(&CLEAN.replace("y\n", &format!("y\n{units}\n")), "target = 'y'"), 4);
    }
}

#[test]
fn a_named_first_row_with_many_gaps_is_not_taken_for_a_title() {
    let text = "p,,,,7\nq,1,2,3,4\nr,2,1,5,3\ns,4,4,1,2\n";
    for header in ["auto", "no"] {
        assert_eq!(rows(text, &format!("target = 5, drop = 1, missing = 'mean', header = '{header}'")), 4);
    }
}

#[test]
fn empty_rows_cannot_shift_the_labels() {
    let inputs = "a,b\n1,2\n,\n3,4\n5,6\n";
    assert_refused(with_labels(inputs, "y\n1\n2\n\n4\n", ""), &["from data row 2", "write NA"]);
    for labels in ["y\n1\n\n3\n4\n", "y\n1\n3\n4\n", "y\n1\n3\n4\n\n"] {
        assert_eq!(contents(&with_labels(inputs, labels, "").unwrap().train).1, [1.0, 3.0, 4.0]);
    }
    assert_refused(with_labels(CLEAN, "z\n1\n\n3\n4\n", ""), &["3 labels", "1 empty row (line 3)", "write NA"]);
}

#[test]
fn a_given_decimal_comma_does_not_split_a_lone_column() {
    for labels in ["1,5\n2,5\n3,5\n", "y\n1,5\n2,5\n3,5\n"] {
        let loaded = with_labels("a;b\n1;2\n3;4\n5;7\n", labels, "decimal = 'comma'").unwrap();
        assert_eq!(contents(&loaded.train).1, [1.5, 2.5, 3.5]);
    }
    assert_refused(with_labels("a\n1\n3\n5\n", "1,5\n2,5\n3,5\n", ""), &["--target", "--decimal comma"]);
    assert_eq!(contents(&with_labels("a\n1\n3\n5\n", "y\n7\n8\n9,5\n", "").unwrap().train).1, [7.0, 8.0, 9.5]);
    assert_eq!(contents(&raw("a,y\n1,5\n2,6\n", "target = 'y', decimal = 'comma'").unwrap().train).1, [5.0, 6.0]);
}

#[test]
fn row_numbers_do_not_become_features_in_silence() {
    let twice = raw(",Unnamed: 0.1,Unnamed: 0,a,y\n0,0,4,1.5,2\n1,1,7,2.5,3\n", "target = 'y'").unwrap();
    assert_eq!(contents(&twice.train).0, [1.5, 2.5]);
    assert_noticed(&twice.notices, "\"Unnamed: 0.1\"");
    let named: String = (1..=12).map(|row| format!("{row},{},0.5\n", row * row)).collect();
    let named = format!("id,a,y\n{named}");
    assert_noticed(&raw(&named, "target = 'y'").unwrap().notices, "\"id\" counts the rows");
    assert_eq!(worded(&raw(&named, "target = 'y', drop = 'id'").unwrap().notices), [""; 0]);
}

#[test]
fn pandas_default_header_above_whole_numbers_is_refused() {
    for text in ["0,1,2\n5,1,4\n3,4,5\n9,0,2\n", "0,1,2,3\n0,0,0,0\n1,1,1,1\n0,1,1,0\n"] {
        assert_refused(raw(text, "target = 3"), &["line 1", "--header yes"]);
    }
}

#[test]
fn titles_as_wide_as_the_table_give_way_to_the_header() {
    for text in
        ["Results, batch 7\nx,y\n1,2\n3,5\n", "2024\nx,y\n1,2\n3,5\n", "The yield y of a batch\nx y\n1 2\n3 5\n"]
    {
        let loaded = raw(text, "target = 'y'").unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(contents(&loaded.train), (vec![1.0, 3.0], vec![2.0, 5.0]), "{text}");
    }
}

#[test]
fn an_error_tells_what_was_detected_before_it() {
    assert_refused(
        raw(format!("A title\n{}", CLEAN.replace(',', ";")), "target = 'z'"),
        &["\"z\"", "semicolons", "--skip-rows"],
    );
}

#[test]
fn separators_inside_a_text_column_do_not_split_the_table() {
    for inside in ["1|2|3", "1;2;3"] {
        assert_eq!(rows(&format!("n,a,y\n{inside},1,2\n{inside},3,5\n{inside},4,4\n"), "target = 'y', drop = 'n'"), 3);
    }
}

#[test]
fn what_follows_the_table_is_not_data() {
    let summary = "site,a,y\nx,1,2\nz,3,4\nmean,2,3\nstd,1,1\n";
    assert_refused(raw(summary, "target = 'y', drop = 1"), &["line 4", "--train-rows 1..2"]);
    assert_eq!(rows("state,a,y\nND,1,2\nSD,3,4\n", "target = 'y', drop = 1"), 2);
    for text in [CLEAN.to_owned(), CLEAN.replace(',', " ")] {
        let loaded = raw(format!("{text}# the end\n"), "target = 'y'").unwrap();
        assert_eq!(contents(&loaded.train), clean_contents());
        assert_noticed(&loaded.notices, "1 comment (line 6)");
    }
    assert_refused(raw("n,a,y\n# 1,1,2\n# 2,3,4\np,1,2\nq,2,2\n# 3,4\n", "target = 'y', drop = 1"), &["2 fields"]);
}

#[test]
fn names_that_are_numbers_match_however_they_are_written() {
    let folder = Folder::with(&[("a.csv", "900.0,902.50,y\n1,2,3\n"), ("b.csv", "y,902.5,900\n3,2,1\n")]);
    let loaded = folder.raw("train = 'a.csv', test = 'b.csv', target = 'y'").unwrap();
    assert_eq!(contents(&loaded.test.unwrap()), (vec![1.0, 2.0], vec![3.0]));
}

#[test]
fn options_that_may_not_do_what_was_meant_get_a_notice() {
    assert_noticed(&raw(CLEAN, "target = 'y', na = '-9,-99'").unwrap().notices, "repeat --na");
    assert_noticed(&with_labels("a\n1\n3\n", "y\n1\n2\n", "target = 'fat'").unwrap().notices, "--target is fat");
}

#[test]
fn shared_rows_matter_only_with_test_labels() {
    let is_noticed = |keys| {
        with_labels("a\n1\n3\n", "y\n1\n2\n", keys)
            .unwrap()
            .notices
            .iter()
            .any(|notice| notice.text.worded(Voice::Flags).contains("too kind"))
    };
    assert!(is_noticed("test = 'x.csv', test_labels = 'y.csv'"));
    assert!(!is_noticed("test = 'x.csv'"));
}

#[test]
fn a_first_row_of_one_number_leaves_the_header_in_place() {
    for top in ["a,b,y\nkg,m,s\n", "# a,b,y\n"] {
        let loaded =
            raw(CLEAN.replace("a,b,y\n", &format!("{top}1.5,,\n")), "target = 3, missing = 'drop-rows'").unwrap();
        assert_eq!(loaded.preparation.columns.feature_names().unwrap(), ["a", "b"]);
    }
}

#[test]
fn a_columns_number_is_not_taken_for_a_name_with_decimals() {
    let text = "y,0.5,1.0,900.0\n11,1,2,3\n";
    assert_eq!(contents(&raw(text, "target = 1, header = 'yes'").unwrap().train).1, [11.0]);
    assert_noticed(&raw(text, "target = 1, header = 'yes'").unwrap().notices, "\"y\", not \"1.0\"");
    assert_eq!(contents(&raw(text, "target = 900, header = 'yes'").unwrap().train).1, [3.0]);
}

#[test]
fn a_title_with_a_comma_does_not_hide_the_tabs() {
    assert_eq!(rows("Yield, 2024\nplot\tyield, t\train\nA\t1,5\t3\nB\t2,5\t4\n", "target = 'rain', drop = 1"), 2);
}

#[test]
fn a_bare_zero_is_no_sign_of_thousands() {
    assert_eq!(contents(&raw("a\ty\n1.234\t4\n0\t2\n", "target = 'y'").unwrap().train).0, [1.234, 0.0]);
}
