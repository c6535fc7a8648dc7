//! Finds the columns that hold text. One that is nearly empty in the first lines is followed further down the file.

use subspan_message::{Result, quoted};

use super::fields::Role;
use super::number::{Kind, Spelling};
use super::sample::{Record, usual_width};
use super::tokens::{Delimiter, Field, Tokens, whole_records};
use super::window::Window;

/// So many words and numbers tell what a column holds.
const ENOUGH_CELLS: usize = 20;

/// What one field has held so far.
#[derive(Clone, Default)]
struct Census {
    numbers: usize,
    words: usize,
    example: Option<String>,
}

impl Census {
    fn add(&mut self, field: &Field, kind: Kind) {
        self.numbers += usize::from(kind == Kind::Number);
        if kind == Kind::Text {
            self.words += 1;
            self.example.get_or_insert_with(|| quoted(&field.unescaped()));
        }
    }

    fn is_settled(&self) -> bool {
        self.numbers + self.words >= ENOUGH_CELLS
    }
}

/// The columns with more words than numbers, each with an example. `sample` is from the start of `window`.
pub(super) fn text_columns(
    sample: &[Record],
    roles: &[Role],
    delimiter: Delimiter,
    spelling: &Spelling,
    window: &Window,
    from_start: &dyn Fn() -> Result<Window>,
) -> Result<Vec<(usize, String)>> {
    let (mut censuses, width) = (vec![Census::default(); roles.len()], usual_width(sample));
    for record in sample.iter().filter(|record| record.fields.len() == width) {
        for ((census, field), &kind) in censuses.iter_mut().zip(&record.fields).zip(&record.kinds) {
            census.add(field, kind);
        }
    }
    let is_open = |(role, census): (&Role, &Census)| matches!(role, Role::Column(_)) && !census.is_settled();
    let mut open: Vec<usize> = (0..roles.len()).filter(|&field| is_open((&roles[field], &censuses[field]))).collect();
    let sampled = sample.last().map_or(0, |record| record.next.0);
    let goes_on = !window.ended || sampled < window.bytes().len();
    if goes_on && !open.is_empty() {
        let mut rest = from_start()?;
        rest.skip_bytes(window.offset + sampled as u64)?;
        while let Some(length) = next_piece(&mut rest, delimiter).filter(|_| !open.is_empty()) {
            let (mut tokens, mut fields) = (Tokens::new(&rest.bytes()[..length], delimiter), Vec::new());
            while !tokens.is_done() {
                tokens.record(&mut fields, width + 1);
                for &index in open.iter().filter(|&&index| fields.len() == width && index < width) {
                    censuses[index].add(&fields[index], spelling.kind(fields[index].text));
                }
            }
            open.retain(|&field| !censuses[field].is_settled());
            rest.consume(length, 0);
        }
    }
    let text_column = |(role, census): (&Role, Census)| match *role {
        Role::Column(column) if census.words > census.numbers => Some((column, format!("such as {}", census.example?))),
        _ => None,
    };
    Ok(roles.iter().zip(censuses).filter_map(text_column).collect())
}

/// The length of the next whole records. A failure ends the survey: the pass over the rows reports it, with its line.
fn next_piece(window: &mut Window, delimiter: Delimiter) -> Option<usize> {
    loop {
        match whole_records(window.bytes(), 1 << 15, delimiter) {
            None if window.ended => return Some(window.bytes().len()).filter(|&length| length > 0),
            None => window.grow().ok()?,
            length => return length,
        }
    }
}
