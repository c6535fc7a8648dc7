//! Finds the header, if there is one, among titles, comments and data.

use std::collections::HashSet;

use subspan_message::{Error, Result, Text, key, quoted, set, text};

use super::number::{Kind, any_number};
use super::reading::Reading;
use super::sample::{Record, usual_width};
use crate::layout::folded;
use crate::options::Choice;

/// Indices among the sampled records.
pub(super) struct Top {
    pub header: Option<usize>,
    pub first_data: usize,
    /// Whether the first data row looks like more of the header.
    pub may_go_on: bool,
}

/// What the body of the table looks like.
struct Shape {
    /// The number of fields.
    width: usize,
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
            width,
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
        // A lone # may be a column's name, or NumPy's mark before names that spaces separate.
        let may_name = record.fields[0].text == b"#" && (self.filled..=self.filled + 1).contains(&record.filled());
        (is_sparse && !is_indexed) || (record.is_comment() && !may_name)
    }

    /// Whether `record` could be a row of the body, however many of its values are missing.
    fn fits(&self, record: &Record) -> bool {
        let is_like = self.among_numbers(record, Kind::Number) > 0 && self.among_numbers(record, Kind::Text) == 0;
        is_like && record.fields.len() == self.width && !record.is_comment()
    }

    /// Whether `record` holds units, and is not a row of bad cells, such as `#DIV/0!`, `<0.1` or those found `below`.
    fn is_units(&self, record: &Record, below: &[Record]) -> bool {
        let texts = |record: &Record| -> Vec<String> {
            let fields = self.numeric.iter().filter(|&&field| record.kind(field) == Kind::Text);
            fields.map(|&field| record.fields[field].unescaped()).collect()
        };
        let cells: HashSet<String> = texts(record).into_iter().collect();
        let is_word = |cell: &String| cell.contains(|c: char| c.is_alphabetic() || "%°$€£[(".contains(c));
        let is_error =
            |cell: &String| cell.starts_with(['<', '>']) || (cell.starts_with('#') && cell.ends_with(['!', '?']));
        self.among_numbers(record, Kind::Number) == 0
            && self.among_numbers(record, Kind::Text) >= 2
            && cells.iter().any(is_word)
            && !cells.iter().any(is_error)
            && !below.iter().flat_map(texts).any(|cell| cells.contains(&cell))
    }

    /// Whether `record` has words, and no number, where the body has numbers.
    fn is_all_words(&self, record: &Record) -> bool {
        let words =
            if self.numeric.is_empty() { record.count(Kind::Text) } else { self.among_numbers(record, Kind::Text) };
        words > 0 && self.among_numbers(record, Kind::Number) == 0
    }
}

/// Splits `records`, of which there is at least one, into what lies above the table, the header and the data.
pub(super) fn find_top(records: &[Record], file: &str, unit: &str, how: &mut Reading) -> Result<Top> {
    let shape = Shape::of(records);
    let (options, mut notices) = (how.options, Vec::<Text>::new());
    let first = match options.skip_rows {
        Some(_) => 0,
        None => first_of_table(records, &shape, options.header, how.expected_names),
    };
    if let Some(last) = records[..first].last() {
        let lines = if first == 1 { format!("{unit} {}", last.line) } else { format!("{unit}s up to {}", last.line) };
        let example = quoted(
            &records[0].fields[records[0].kinds.iter().take_while(|&&kind| kind == Kind::Empty).count()].unescaped(),
        );
        notices.push(text!("left out {lines} above the table ({example}); {} sets how many", key("skip_rows")));
    }
    let (top, rest) = (&records[first], &records[first + 1..]);
    let place = format!("{unit} {}", top.line);
    let has_header = match options.header {
        Choice::Yes => true,
        Choice::No => false,
        Choice::Auto if shape.is_all_words(top) => true,
        Choice::Auto => {
            let if_names = || text!("pass {} if it names the columns", set("header", "yes"));
            let if_data = || text!("pass {} if it is data", set("header", "no"));
            let is_header = is_header_with_numbers(top, rest, &shape, how.expected_names).map_err(|doubt| {
                Error::setting("header", format!("{file}, {place}: {doubt}")).remedy(text!(
                    "{}, or {}",
                    if_names(),
                    if_data()
                ))
            })?;
            if !is_header {
                notices.push(text!("found no header, so {place} is data; {}", if_names()));
            } else if may_be_data(top, rest, &shape, how.expected_names) {
                notices.push(text!("took {place} for a header, though it holds numbers; {}", if_data()));
            }
            is_header
        }
    };
    let mut first_data = first + usize::from(has_header);
    if let [units, below @ ..] = rest
        && has_header
        && !below.is_empty()
        && shape.is_units(units, below)
    {
        notices.push(text!(
            "left out {unit} {}, below the header, which holds words such as units; if they mark missing values, \
             name them with {}",
            units.line,
            key("na")
        ));
        first_data += 1;
    }
    notices.into_iter().for_each(|notice| how.note(file, notice));
    let may_go_on = has_header
        && records[first_data..].split_first().is_some_and(|(row, rest)| continues_header(row, rest, &shape.numeric));
    Ok(Top { header: has_header.then_some(first), first_data, may_go_on })
}

/// The index of the header, or else of the first data row.
fn first_of_table(records: &[Record], shape: &Shape, header: Choice, expected: Option<&[String]>) -> usize {
    // A number alone above the header, such as a year, is a title.
    let is_year = |index: usize| {
        let mut below = records[index + 1..].iter().filter(|record| !shape.is_title(record));
        records[index].filled() == 1
            && shape.filled > 1
            && below.next().is_some_and(|record| shape.is_all_words(record))
    };
    let has_numbers = |&index: &usize| {
        shape.among_numbers(&records[index], Kind::Number) > 0 && !shape.is_title(&records[index]) && !is_year(index)
    };
    let mut after_titles = records.iter().position(|record| !shape.is_title(record)).unwrap_or(0);
    // With no header between, a row's name and a few values are data with gaps.
    while after_titles > 0 && records[after_titles - 1..=after_titles].iter().all(|record| shape.fits(record)) {
        after_titles -= 1;
    }
    let Some(numbers) = (0..records.len()).find(has_numbers) else { return after_titles };
    if header == Choice::No {
        return after_titles;
    }
    // Of several rows of words, one with the expected names; else the fullest that fits; of two as full, the
    // first, since units go below names.
    let worded = (0..numbers).filter(|&index| {
        let record = &records[index];
        !shape.is_title(record) && shape.among_numbers(record, Kind::Text) > 0
    });
    let rank = |&index: &usize| {
        let record = &records[index];
        let is_above_next = index + 2 == numbers && record.next.1 == records[index + 1].line;
        let filled = record.filled() + usize::from(record.kind(0) == Kind::Empty);
        let (is_expected, fits) = (holds_names(record, expected), record.filled() <= shape.width);
        (!record.is_comment(), is_expected, fits, filled.min(shape.filled), is_above_next, index)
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

fn holds_names(record: &Record, names: Option<&[String]>) -> bool {
    let Some(names) = names else { return false };
    let cells: HashSet<String> = record.fields.iter().map(|field| folded(&field.unescaped())).collect();
    names.iter().all(|name| cells.contains(&folded(name)))
}

/// Whether `top`, which holds numbers, names the columns of the `rest`; or else why that cannot be told.
fn is_header_with_numbers(
    top: &Record,
    rest: &[Record],
    shape: &Shape,
    expected: Option<&[String]>,
) -> std::result::Result<bool, String> {
    let (words, numbers) = (shape.among_numbers(top, Kind::Text), shape.among_numbers(top, Kind::Number));
    if holds_names(top, expected) || words >= numbers.max(1) {
        return Ok(true);
    }
    let word = shape.numeric.iter().find(|&&field| top.kind(field) == Kind::Text);
    match (names_by_numbers(top, rest, &shape.numeric), word) {
        (Some(true), _) => Ok(true),
        (_, Some(&field)) => {
            Err(format!("{} among numbers may be a name or a bad cell", quoted(&top.fields[field].unescaped())))
        }
        (Some(false), None) => Ok(false),
        (None, None) => Err("0, 1, 2, … may be a header or data".into()),
    }
}

/// Whether `top`, which was taken for a header, may be a row of data. One word above numbers may be a bad cell, unless
/// the other cells look like names too.
fn may_be_data(top: &Record, rest: &[Record], shape: &Shape, expected: Option<&[String]>) -> bool {
    let texts = shape.numeric.iter().filter(|&&field| top.kind(field) == Kind::Text);
    let words: HashSet<String> = texts
        .map(|&field| top.fields[field].unescaped())
        .filter(|text| text.starts_with(char::is_alphabetic))
        .collect();
    match words.len() {
        0 => true,
        1 => !holds_names(top, expected) && names_by_numbers(top, rest, &shape.numeric) != Some(true),
        _ => false,
    }
}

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
fn continues_header(row: &Record, rest: &[Record], numeric: &[usize]) -> bool {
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
fn names_by_numbers(top: &Record, rest: &[Record], numeric: &[usize]) -> Option<bool> {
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
