//! Decides what each field of a record is: a column, row names, or empty space.

use std::collections::HashSet;

use subspan_message::{Error, Result, Text, counted, listed, quoted, set, text};

use super::header::counts_up;
use super::number::{Kind, any_number};
use super::reading::Reading;
use super::sample::{Record, usual_width};
use super::tokens::Field;
use crate::layout::Layout;
use crate::options::Choice;

/// Fewer rows may count up by chance.
const LEAST_COUNTED: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Column(usize),
    RowNames,
    /// Unnamed, and empty in the sample. It must stay so.
    Empty,
}

/// The table's layout, but for its text columns, and each field's role up to the last that is not empty.
pub(super) fn assign(
    header: Option<&Record>,
    data: &[Record],
    (file, unit): (&str, &'static str),
    how: &mut Reading,
) -> Result<(Layout, Vec<Role>)> {
    let width = usual_width(data);
    let usual: Vec<&Record> = data.iter().filter(|record| record.fields.len() == width).collect();
    let extent = usual.iter().map(|record| record.extent()).max().unwrap_or(0);
    let has_values = |field: usize| usual.iter().any(|record| record.kind(field) != Kind::Empty);
    let (choice, mut notices) = (how.options.row_names, Vec::<Text>::new());
    let keeping = || set("row_names", "no");

    let mut names = header.map(|header| header_names(header, extent));
    let mut span = extent;
    if let (Some(header), Some(names)) = (header, &mut names) {
        if header.fields.len() + 1 == width && names.len() + 1 == extent {
            let mut seen = HashSet::new();
            if choice == Choice::Auto && !usual.iter().all(|record| seen.insert(record.fields[0].text)) {
                let has = counted(names.len(), "field");
                let problem = format!(", {unit} {}: the header has {has}, but the rows have {extent}", header.line);
                let remedy = text!(
                    "add the missing name, or pass {} if the first column holds row names",
                    set("row_names", "yes")
                );
                return Err(Error::in_file(file, problem).remedy(remedy));
            }
            names.insert(0, String::new());
        }
        // A header that is shorter still leaves the rows too long, and the first of them is reported.
        span = if header.fields.len() + 1 < width { names.len() } else { names.len().max(extent) };
        names.resize(span, String::new());
    }
    let name = |field: usize| names.as_ref().map(|names| names[field].as_str());
    let first =
        (0..span).find(|&field| has_values(field) || name(field).is_some_and(|name| !name.is_empty())).unwrap_or(0);
    let is_empty = |field: usize| field < first || (name(field) == Some("") && !has_values(field));
    let counts_rows = |field: usize| counts_up(usual.iter().map(|record| any_number(record.fields.get(field)?.text)));
    let numbers_rows = |&field: &usize| name(field) == Some("") && usual.len() > 2 && counts_rows(field);
    // Each trip through pandas' to_csv and read_csv leaves one more of these.
    let is_old_index =
        |field: usize| name(field).is_some_and(|name| name == "Unnamed: 0" || name.starts_with("Unnamed: 0."));
    let row_names = match choice {
        _ if span <= first + 1 => None,
        Choice::Yes => Some(first),
        Choice::No => None,
        Choice::Auto if matches!(name(first), Some("" | "rownames" | "row.names")) || is_old_index(first) => {
            Some(first)
        }
        Choice::Auto => (first..span).find(numbers_rows),
    };
    if let (Some(field), Choice::Auto) = (row_names, choice) {
        let column =
            if field == first { "the first column".into() } else { format!("the unnamed column {}", field + 1) };
        notices.push(text!("left out {column} as row names; {} keeps it", keeping()));
    }
    let is_left_index = |field: usize| choice != Choice::No && row_names.is_some() && is_old_index(field);
    for field in (0..span).filter(|&field| is_left_index(field) && Some(field) != row_names) {
        let name = quoted(name(field).unwrap_or_default());
        notices.push(text!("left out pandas' earlier index {name} too; {} keeps it", keeping()));
    }
    let empty = (0..span).filter(|&field| is_empty(field)).count() + width.saturating_sub(span.max(extent));
    if empty > 0 {
        notices.push(text!("left out {}", counted(empty, "empty column")));
    }

    let (mut roles, mut fields) = (Vec::new(), Vec::new());
    for field in 0..span {
        roles.push(match field {
            _ if is_empty(field) => Role::Empty,
            _ if Some(field) == row_names || is_left_index(field) => Role::RowNames,
            _ => {
                fields.push(field);
                Role::Column(fields.len() - 1)
            }
        });
    }
    let mut invented = Vec::new();
    let names = names.map(|mut names| {
        let named = |(column, &field): (usize, &usize)| match std::mem::take(&mut names[field]) {
            name if name.is_empty() => {
                invented.push(quoted(&format!("column {}", column + 1)));
                format!("column {}", column + 1)
            }
            name => name,
        };
        fields.iter().enumerate().map(named).collect()
    });
    if !invented.is_empty() {
        notices.push(text!("the header leaves some columns unnamed, so they are called {}", listed(invented)));
    }
    notices.into_iter().for_each(|notice| how.note(file, notice));
    let counters = (0..fields.len()).filter(|&column| usual.len() >= LEAST_COUNTED && counts_rows(fields[column]));
    Ok((Layout { counters: counters.collect(), ..Layout::new(file, unit, fields.len(), names) }, roles))
}

/// The header's names, up to the last that is not empty, without the `#` that NumPy puts before them.
fn header_names(header: &Record, data_extent: usize) -> Vec<String> {
    let clean =
        |field: &Field| field.unescaped().trim_matches(|c: char| c.is_whitespace() || c.is_control()).to_owned();
    let mut names: Vec<String> = header.fields[..header.extent()].iter().map(clean).collect();
    if names[0] == "#" && names.len() == data_extent + 1 {
        names.remove(0);
    } else if let Some(name) = names[0].strip_prefix("# ").filter(|_| !header.fields[0].quoted) {
        names[0] = name.trim().to_owned();
    }
    names
}
