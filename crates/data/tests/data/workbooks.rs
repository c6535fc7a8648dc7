//! Formulas in workbooks, and sheets that claim to be huge.

use crate::support::*;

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
