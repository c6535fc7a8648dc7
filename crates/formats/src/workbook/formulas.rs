//! What formulas say of a sheet: which rows are totals, and whether the stored results are real.
//!
//! calamine gives a formula only as text, and does not read the workbook's request to be calculated.

use std::collections::HashSet;
use std::io::BufReader;

use calamine::XlsxFormulaMetadata;
use quick_xml::events::Event;
use subspan_message::Result;

use crate::failure::damaged;
use crate::zipped::Archive;

/// Whether the workbook asks to be calculated when it is opened, as those do that a library wrote.
pub(super) fn awaits_calculation(archive: &mut Archive, file: &str) -> Result<bool> {
    let part = archive.by_name("xl/workbook.xml").map_err(|cause| damaged(file, cause))?;
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(part)), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag) | Event::Empty(tag)) if tag.local_name().as_ref() == "calcPr" => {
                let flag = tag.try_get_attribute("fullCalcOnLoad").ok().flatten();
                return Ok(flag.is_some_and(|flag| matches!(&*flag.value, "1" | "true")));
            }
            // calamine reads this part too, and reports what is wrong with it.
            Ok(Event::Eof) | Err(_) => return Ok(false),
            Ok(_) => buffer.clear(),
        }
    }
}

/// Tells the formulas that sum up their own column.
#[derive(Default)]
pub(super) struct Summaries {
    /// A formula that was dragged along a row is written once, and referred to by number.
    shared: HashSet<usize>,
}

impl Summaries {
    pub fn includes(&mut self, formula: &XlsxFormulaMetadata, column: u32) -> bool {
        match formula {
            XlsxFormulaMetadata::Normal { formula } => sums_up(formula, column),
            XlsxFormulaMetadata::Shared { shared_index, formula, .. } if sums_up(formula, column) => {
                self.shared.insert(*shared_index);
                true
            }
            XlsxFormulaMetadata::SharedDerived { shared_index } => self.shared.contains(shared_index),
            _ => false,
        }
    }
}

/// Whether `formula` is one statistic of a range of `column`, or of a whole column of a named table.
fn sums_up(formula: &str, column: u32) -> bool {
    const STATISTICS: [&str; 10] =
        ["SUM", "SUBTOTAL", "AGGREGATE", "AVERAGE", "MEDIAN", "MIN", "MAX", "COUNT", "STDEV", "VAR"];
    let formula = formula.trim().trim_start_matches('=').replace('$', "").to_uppercase();
    let Some((function, arguments)) = formula.strip_suffix(')').and_then(|call| call.split_once('(')) else {
        return false;
    };
    let function = function.trim_start_matches("_XLFN.").trim_end_matches(".S").trim_end_matches(".P");
    let range = arguments.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',' || c == ' ');
    let is_own = |cell: &str| column_of(cell) == Some(column);
    let is_whole_column = range.ends_with(']') && range.matches('[').count() == 1 && !range.contains('@');
    STATISTICS.contains(&function)
        && (is_whole_column || range.split_once(':').is_some_and(|(a, b)| is_own(a) && is_own(b)))
}

/// The column, from 0, of a reference such as `AB12`.
fn column_of(cell: &str) -> Option<u32> {
    let letters = cell.trim_end_matches(|c: char| c.is_ascii_digit());
    let add = |number: u32, letter: u8| letter.is_ascii_uppercase().then(|| number * 26 + u32::from(letter - b'A') + 1);
    Some(letters).filter(|letters| letters.len() <= 3)?.bytes().try_fold(0, add)?.checked_sub(1)
}

#[test]
fn only_a_statistic_of_its_own_column_is_a_total() {
    for total in ["SUM(B2:B49)", "=average($B$2:B49)", "SUBTOTAL(109,[b])", "_xlfn.STDEV.S(Table1[dose (mg)])"] {
        assert!(sums_up(total, 1), "{total}");
    }
    for other in ["SUM(A2:C2)", "SUM(A2:A49)", "B2*2", "SUM(B2:B9)/SUM(B2:B4)", "SUM(T[[#This Row],[a]])", "MAX([@a])"]
    {
        assert!(!sums_up(other, 1), "{other}");
    }
}
