//! Evidence that numbers name columns or rows, and are not data.

use super::number::{Kind, any_number};
use super::sample::Record;

/// Whether the values are 0, 1, 2, … or 1, 2, 3, ….
pub(super) fn counts_up(values: impl Iterator<Item = Option<f64>> + Clone) -> bool {
    [0, 1].into_iter().any(|start| values.clone().zip(start..).all(|(value, count)| value == Some(f64::from(count))))
}

fn value(record: &Record, field: usize) -> Option<f64> {
    any_number(record.fields.get(field)?.text)
}

/// Whether `number` is nowhere near the values that the `rest` have in `field`.
fn stands_apart(number: f64, field: usize, rest: &[Record]) -> bool {
    let column = rest.iter().filter_map(|record| value(record, field));
    let (least, most) = column.fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), x| (a.min(x), b.max(x)));
    let margin = if rest.len() < 8 { 10.0 * least.abs().max(most.abs()) } else { 0.0 }.max(2.0 * (most - least));
    number < least - margin || number > most + margin
}

/// Whether `row`, just below the header, may be more of it: years, say, or wavelengths or the columns' numbers.
pub(super) fn continues_header(row: &Record, rest: &[Record], numeric: &[usize]) -> bool {
    let cells: Vec<(usize, f64)> = numeric.iter().filter_map(|&field| Some((field, value(row, field)?))).collect();
    if rest.len() < 3 || cells.len() < 2 {
        return false;
    }
    let is_year = |number: f64| number.fract() == 0.0 && (1900.0..=2100.0).contains(&number);
    let rarely_holds_years = |&&(field, _): &&(usize, f64)| {
        rest.iter().filter(|record| value(record, field).is_some_and(is_year)).count() * 2 < rest.len()
    };
    let is_years =
        cells.iter().all(|&(_, number)| is_year(number)) && cells.iter().filter(rarely_holds_years).count() >= 2;
    let apart = cells.iter().filter(|&&(field, number)| stands_apart(number, field, rest)).count();
    is_years || (apart >= 2 && apart * 3 >= cells.len() * 2) || names_by_numbers(row, rest, numeric) == Some(true)
}

/// Whether `top`, a row of numbers, names the columns of the `rest`. `None` if it is too close to call.
pub(super) fn names_by_numbers(top: &Record, rest: &[Record], numeric: &[usize]) -> Option<bool> {
    let fields: Vec<usize> = numeric.iter().copied().filter(|&field| top.kind(field) == Kind::Number).collect();
    if rest.is_empty() || fields.is_empty() {
        return Some(false);
    }
    let is_quoted = |record: &Record, field: usize| record.fields.get(field).is_some_and(|field| field.quoted);
    let quoted_alone = fields.iter().all(|&field| is_quoted(top, field))
        && fields.iter().filter(|&&field| rest.iter().any(|record| is_quoted(record, field))).count()
            < fields.len().min(2)
        && fields.iter().all(|&field| !top.fields[field].text.contains(&b','));
    let above_index = (top.kind(0) == Kind::Empty
        || rest.iter().all(|record| record.fields.len() == top.fields.len() + 1))
        && rest.len() > 1
        && counts_up(rest.iter().map(|record| value(record, 0)));
    if quoted_alone || above_index {
        return Some(true);
    }

    let names: Vec<f64> = fields.iter().filter_map(|&field| value(top, field)).collect();
    let column = |field: usize| rest.iter().filter_map(move |record| value(record, field));
    // Wavelengths and the like: in order, and nowhere near the values below them.
    let is_apart = |&(&field, &name): &(&usize, &f64)| stands_apart(name, field, rest);
    let is_ordered = names.is_sorted_by(|a, b| a < b) || names.is_sorted_by(|a, b| a > b);
    if names.len() >= 3 && is_ordered && fields.iter().zip(&names).filter(is_apart).count() * 10 >= names.len() * 9 {
        return Some(true);
    }
    // Whole numbers in even steps, such as pandas' 0, 1, 2, above fractions.
    let is_stepped = |row: &[f64]| {
        row.windows(2).all(|two| two[0] != two[1])
            && row.windows(3).all(|three| three[1] - three[0] == three[2] - three[1])
    };
    let from_zero = names[0] == 0.0 && counts_up(names.iter().copied().map(Some));
    let is_written_whole = fields.iter().all(|&field| top.fields[field].text.iter().all(u8::is_ascii_digit));
    if !is_written_whole || !is_stepped(&names) || names.len() < if from_zero { 2 } else { 4 } {
        return Some(false);
    }
    let cells = || fields.iter().flat_map(|&field| column(field));
    let fractions = cells().filter(|value| value.fract() != 0.0).count();
    if fractions * 2 > cells().count() && (names.len() >= 3 || rest.len() >= 8) {
        return Some(true);
    }
    let row = |record: &Record| fields.iter().filter_map(|&field| value(record, field)).collect::<Vec<_>>();
    let is_unusual = rest.iter().filter(|record| is_stepped(&row(record))).count() * 2 <= rest.len();
    if from_zero && names.len() >= 3 && is_unusual { None } else { Some(false) }
}
