//! Finds the header, if there is one, among titles, comments and data.

use std::collections::HashSet;

use super::Request;
use super::number::{Kind, any_number};
use super::sample::{Record, usual_width};
use crate::error::quoted;
use crate::{Choice, Error, Result};

pub(crate) const NO_HEADER_REMEDY: &str = "pass --header yes if it names the columns";

/// Indices among the sampled records.
pub(super) struct Top {
    pub header: Option<usize>,
    pub first_data: usize,
}

/// What the body of the table looks like.
struct Shape {
    /// The number of fields that hold anything.
    filled: usize,
    /// The fields that hold numbers.
    numeric: Vec<usize>,
}

impl Shape {
    fn of(records: &[Record]) -> Self {
        let width = usual_width(records);
        let usual: Vec<&Record> = records.iter().filter(|record| record.fields.len() == width).collect();
        let first_number = usual.iter().position(|record| record.count(Kind::Number) > 0).unwrap_or(usual.len() - 1);
        // The first of these may be a header of numbers.
        let body = &usual[(first_number + 1).min(usual.len() - 1)..];
        let count = |field: usize, kind| body.iter().filter(|record| record.kinds[field] == kind).count();
        Self {
            filled: (0..width).filter(|&field| count(field, Kind::Empty) < body.len()).count(),
            numeric: (0..width)
                .filter(|&field| count(field, Kind::Number) >= count(field, Kind::Text).max(1))
                .collect(),
        }
    }

    /// The number of cells of `kind` that `record` has where the body has numbers.
    fn among_numbers(&self, record: &Record, kind: Kind) -> usize {
        self.numeric.iter().filter(|&&field| record.kind(field) == kind).count()
    }

    fn is_title(&self, record: &Record) -> bool {
        let is_sparse = record.filled() * 2 <= self.filled && record.count(Kind::Text) > 0;
        // pandas leaves the name of its index empty, so its header of two columns looks sparse.
        let is_indexed = record.kind(0) == Kind::Empty && record.filled() + 1 == self.filled;
        (is_sparse && !is_indexed) || (record.is_comment() && record.fields[0].text != b"#")
    }
}

/// Splits `records`, of which there is at least one, into what lies above the table, the header and the data.
pub(super) fn find_top(records: &[Record], file: &str, unit: &str, request: &mut Request) -> Result<Top> {
    let shape = Shape::of(records);
    let (options, mut notices) = (request.options, Vec::new());
    let first = match options.skip_rows {
        Some(_) => 0,
        None => first_of_table(records, &shape, options.header),
    };
    if let Some(last) = records[..first].last() {
        let lines = if first == 1 { format!("{unit} {}", last.line) } else { format!("{unit}s up to {}", last.line) };
        let example = quoted(
            &records[0].fields[records[0].kinds.iter().take_while(|&&kind| kind == Kind::Empty).count()].unescaped(),
        );
        notices.push(format!("left out {lines} above the table ({example}); --skip-rows sets how many"));
    }
    let (top, rest) = (&records[first], &records[first + 1..]);
    let place = format!("{unit} {}", top.line);
    let (words, numbers) = (shape.among_numbers(top, Kind::Text), shape.among_numbers(top, Kind::Number));
    let has_header = match options.header {
        Choice::Yes => true,
        Choice::No => false,
        Choice::Auto if numbers == 0 && top.count(Kind::Text) > 0 && (words > 0 || shape.numeric.is_empty()) => true,
        Choice::Auto
            if words > 0 && words >= numbers && rest.iter().all(|row| shape.among_numbers(row, Kind::Text) == 0) =>
        {
            if numbers > 0 && words < 2 {
                notices.push(format!(
                    "took {place} for a header, though it holds numbers; pass --header no if it is data"
                ));
            }
            true
        }
        Choice::Auto => {
            let is_header = words > 0
                || names_by_numbers(top, rest, &shape, request.expected_names).ok_or_else(|| {
                    let choice = "pass --header yes if it names the columns, or --header no if it is data";
                    Error::in_option("header", format!("{file}, {place}: 0, 1, 2, … may be a header or data; {choice}"))
                })?;
            notices.push(match is_header {
                true => format!("took {place} for a header, though it holds numbers; pass --header no if it is data"),
                false => format!("found no header, so {place} is data; {NO_HEADER_REMEDY}"),
            });
            is_header
        }
    };
    let mut first_data = first + usize::from(has_header);
    if let [units, _, ..] = rest
        && has_header
        && shape.among_numbers(units, Kind::Number) == 0
        && shape.among_numbers(units, Kind::Text) >= 2
    {
        notices.push(format!("left out {unit} {}, below the header, which holds words such as units", units.line));
        first_data += 1;
    }
    request.notices.extend(notices.iter().map(|notice| format!("{file}: {notice}")));
    Ok(Top { header: has_header.then_some(first), first_data })
}

/// The index of the header, or else of the first data row.
fn first_of_table(records: &[Record], shape: &Shape, header: Choice) -> usize {
    let has_numbers = |record: &Record| shape.among_numbers(record, Kind::Number) > 0 && !shape.is_title(record);
    let after_titles = records.iter().position(|record| !shape.is_title(record)).unwrap_or(0);
    let Some(numbers) = records.iter().position(has_numbers) else { return after_titles };
    if header == Choice::No {
        return after_titles;
    }
    // Of several rows of words, the fullest; of two as full, the first, since units go below names.
    let worded = (0..numbers).filter(|&index| {
        let record = &records[index];
        !shape.is_title(record) && shape.among_numbers(record, Kind::Text) > 0 && !is_remark(record, shape)
    });
    let rank = |&index: &usize| {
        let is_above_next = index + 2 == numbers && records[index].next.1 == records[index + 1].line;
        (!records[index].is_comment(), records[index].filled().min(shape.filled), is_above_next, index)
    };
    if let Some(index) = worded.max_by_key(rank) {
        return index;
    }
    // Just above the numbers: NumPy's commented header, or R's header for one column beside row names.
    let Some(above) = numbers.checked_sub(1).map(|index| &records[index]) else { return after_titles };
    let is_commented = above.is_comment() && above.filled() == shape.filled;
    let is_short = !above.is_comment()
        && above.fields.len() == 1
        && records[numbers].fields.len() == 2
        && counts_up(records[numbers..].iter().map(|record| any_number(record.fields[0].text)));
    if is_commented || is_short { numbers - 1 } else { after_titles }
}

/// A comment whose lone `#` is followed by something other than a name for each column.
fn is_remark(record: &Record, shape: &Shape) -> bool {
    record.is_comment() && !(shape.filled..=shape.filled + 1).contains(&record.filled())
}

/// Whether the values are 0, 1, 2, … or 1, 2, 3, ….
fn counts_up(values: impl Iterator<Item = Option<f64>> + Clone) -> bool {
    [0, 1].into_iter().any(|start| values.clone().zip(start..).all(|(value, count)| value == Some(f64::from(count))))
}

/// Whether `top`, a row of numbers, names the columns of the `rest`. `None` if it is too close to call.
fn names_by_numbers(top: &Record, rest: &[Record], shape: &Shape, expected: Option<&[String]>) -> Option<bool> {
    if let Some(expected) = expected {
        let cells: HashSet<&[u8]> = top.fields.iter().map(|field| field.text).collect();
        if expected.iter().all(|name| cells.contains(name.as_bytes())) {
            return Some(true);
        }
    }
    let fields: Vec<usize> = shape.numeric.iter().copied().filter(|&field| top.kind(field) == Kind::Number).collect();
    if rest.is_empty() || fields.is_empty() {
        return Some(false);
    }
    let value = |record: &Record, field: usize| any_number(record.fields.get(field)?.text);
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
    let stands_apart = |(&field, name): (&usize, &f64)| {
        let (least, most) = column(field).fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), x| (a.min(x), b.max(x)));
        let margin = if rest.len() < 8 { 10.0 * least.abs().max(most.abs()) } else { 0.0 }.max(2.0 * (most - least));
        *name < least - margin || *name > most + margin
    };
    let is_ordered = names.is_sorted_by(|a, b| a < b) || names.is_sorted_by(|a, b| a > b);
    if names.len() >= 3
        && is_ordered
        && fields.iter().zip(&names).filter(|&pair| stands_apart(pair)).count() * 10 >= names.len() * 9
    {
        return Some(true);
    }
    // Whole numbers in even steps, such as pandas' 0, 1, 2, above fractions.
    let is_stepped = |row: &[f64]| is_ordered && row.windows(3).all(|three| three[1] - three[0] == three[2] - three[1]);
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
    let is_alone = !rest.iter().any(|record| is_stepped(&row(record)));
    if from_zero && names.len() >= 4 && is_alone { None } else { Some(false) }
}
