//! Numbers and missing values, as people write them.
//!
//! fast-float2 reads every number. What is here finds the decimal mark and the separators of thousands, which it lacks.

use std::collections::{BTreeMap, HashSet};

use subspan_message::{Text, key, quoted, set, text};

use crate::batch::Fault;
use crate::cells::Meaning;
use crate::options::Decimal;

const MISSING_SPELLINGS: [&str; 8] = ["na", "n/a", "nan", "null", "none", "?", "#n/a", "<na>"];

/// What stands in a sheet's text for a formula that has no result. No string in a workbook can hold the first byte.
pub(crate) const UNCALCULATED: &str = "\u{1}=";

/// How a number's digits are grouped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grouping {
    None,
    /// By spaces or apostrophes.
    Spaces,
    /// By the mark that is not the decimal one, beyond doubt: 1,234.5 or 1,234,567.
    Marks,
    /// By one such mark, which could be the decimal one: 1,234.
    Doubtful,
}

/// Reads `cell` with the decimal `mark`.
fn read(cell: &[u8], mark: u8) -> Option<(f64, Grouping)> {
    if let Some(value) = read_ungrouped(cell, mark) {
        return Some((value, Grouping::None));
    }
    let text = std::str::from_utf8(cell).ok()?;
    let (sign, digits) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => (-1.0, digits),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == char::from(mark)) {
        return None;
    }
    if let Some(value) = read_ungrouped(digits.replace('\u{2212}', "-").as_bytes(), mark) {
        return Some((sign * value, Grouping::None));
    }
    let (whole, fraction) = digits.split_at(digits.find(char::from(mark)).unwrap_or(digits.len()));
    let separator = whole.chars().find(|c| !c.is_ascii_digit())?;
    let groups: Vec<&str> = whole.split(separator).collect();
    let grouping = match separator {
        ' ' | '\u{A0}' | '\u{202F}' | '\u{2009}' | '\'' | '\u{2019}' => Grouping::Spaces,
        '.' | ',' if groups.len() == 2 && fraction.is_empty() => Grouping::Doubtful,
        '.' | ',' => Grouping::Marks,
        _ => return None,
    };
    let in_threes = (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    if !in_threes || !groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit())) {
        return None;
    }
    Some((sign * read_ungrouped((groups.concat() + fraction).as_bytes(), mark)?, grouping))
}

fn read_ungrouped(cell: &[u8], mark: u8) -> Option<f64> {
    if mark == b'.' {
        return fast_float2::parse(cell).ok();
    }
    if cell.contains(&b'.') || cell.ends_with(b",") {
        return None;
    }
    let mut buffer = [0; 64];
    let pointed = |&byte: &u8| if byte == mark { b'.' } else { byte };
    match buffer.get_mut(..cell.len()) {
        Some(buffer) => {
            buffer.iter_mut().zip(cell).for_each(|(out, byte)| *out = pointed(byte));
            fast_float2::parse(buffer).ok()
        }
        None => fast_float2::parse(cell.iter().map(pointed).collect::<Vec<_>>()).ok(),
    }
}

/// The cell's value under either decimal mark, the point first.
pub(super) fn any_number(cell: &[u8]) -> Option<f64> {
    read(cell, b'.').or_else(|| read(cell, b',')).map(|(value, _)| value).or_else(|| truth(cell))
}

fn truth(cell: &[u8]) -> Option<f64> {
    [&b"false"[..], b"true"].iter().position(|word| cell.eq_ignore_ascii_case(word)).map(|value| value as f64)
}

/// What a cell holds, before the decimal mark is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Empty,
    Missing,
    Number,
    Text,
}

/// How a file spells its numbers and missing values.
pub(super) struct Spelling {
    mark: u8,
    /// Whether 1,234 (or 1.234, with decimal commas) is known to be a thousand and more.
    trusts_groups: bool,
    missing: Vec<String>,
}

impl Spelling {
    pub fn new(decimal: Decimal, missing: Vec<String>) -> Self {
        Self {
            mark: if decimal == Decimal::Comma { b',' } else { b'.' },
            trusts_groups: decimal != Decimal::Auto,
            missing,
        }
    }

    pub fn has_decimal_point(&self) -> bool {
        self.mark == b'.'
    }

    fn is_missing(&self, cell: &[u8]) -> bool {
        self.missing.iter().any(|spelling| spelling.as_bytes() == cell)
            || MISSING_SPELLINGS.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling.as_bytes()))
    }

    pub fn kind(&self, cell: &[u8]) -> Kind {
        match cell {
            [] => Kind::Empty,
            _ if self.is_missing(cell) => Kind::Missing,
            _ if any_number(cell).is_some() || cell == UNCALCULATED.as_bytes() => Kind::Number,
            _ => Kind::Text,
        }
    }

    pub fn meaning(&self, cell: &[u8]) -> Meaning {
        match self.kind(cell) {
            Kind::Empty | Kind::Missing => Meaning::Missing,
            Kind::Number => self.value(cell, 0).map_or(Meaning::Word, Meaning::Number),
            Kind::Text => Meaning::Word,
        }
    }

    /// Settles the decimal mark from `cells`, each with its field, that can be read in only one way. Returns what to
    /// tell the user. Where commas separate the fields, a point is taken for a decimal one without asking.
    pub fn detect<'a>(&mut self, cells: impl Iterator<Item = (usize, &'a [u8])>, is_csv: bool) -> Vec<Text> {
        #[derive(Default)]
        struct Evidence<'a> {
            count: usize,
            example: &'a [u8],
            grouped: Option<&'a [u8]>,
            by_marks: bool,
        }
        let (mut point, mut comma) = (Evidence::default(), Evidence::default());
        let (mut dotted, mut whole) = (BTreeMap::new(), HashSet::new());
        for (field, cell) in cells {
            let (evidence, grouping) = match (read(cell, b'.'), read(cell, b',')) {
                (Some((_, grouping)), None) => (&mut point, grouping),
                (None, Some((_, grouping))) => (&mut comma, grouping),
                (Some((_, Grouping::Spaces)), Some(_)) => {
                    (point.grouped, comma.grouped) = (Some(cell), Some(cell));
                    continue;
                }
                (Some((_, Grouping::None)), Some((_, grouping))) => {
                    if grouping == Grouping::Doubtful {
                        dotted.entry(field).or_insert(cell);
                    } else if cell != b"0" {
                        whole.insert(field);
                    }
                    continue;
                }
                _ => continue,
            };
            if evidence.count == 0 {
                evidence.example = cell;
            }
            evidence.count += 1;
            evidence.by_marks |= grouping == Grouping::Marks;
            evidence.grouped = evidence.grouped.or((grouping != Grouping::None).then_some(cell));
        }
        let shown = |cell| quoted(&String::from_utf8_lossy(cell));
        let mut notices = Vec::new();
        if comma.count > point.count {
            self.mark = b',';
            notices.push(text!(
                "read decimal commas, as in {}; {} sets the mark",
                shown(comma.example),
                key("decimal")
            ));
        }
        if let Some(cell) = dotted.values().next().filter(|_| !is_csv && comma.count + point.count == 0) {
            // 950 beside 1.200 is how thousands look, so such cells are refused as ambiguous.
            if dotted.keys().any(|field| whole.contains(field)) {
                self.mark = b',';
            } else {
                notices.push(text!(
                    "took the point in {} for a decimal one; pass {} if it marks thousands",
                    shown(cell),
                    set("decimal", "comma")
                ));
            }
        }
        let evidence = if self.has_decimal_point() { point } else { comma };
        self.trusts_groups = evidence.by_marks;
        if let Some(cell) = evidence.grouped {
            notices.push(text!(
                "read separators between thousands, as in {}; {} sets the mark",
                shown(cell),
                key("decimal")
            ));
        }
        notices
    }

    pub fn require_calculated(cell: &[u8], column: usize) -> Result<(), Fault> {
        if cell != UNCALCULATED.as_bytes() {
            return Ok(());
        }
        let remedy = "open the workbook in a spreadsheet program, recalculate it and save it";
        Err(Fault::new(Some(column), "its formula was never calculated", remedy))
    }

    /// The value of a cell of `column`, or NaN if it is missing.
    pub fn value(&self, cell: &[u8], column: usize) -> Result<f64, Fault> {
        if cell.is_empty() || self.is_missing(cell) {
            return Ok(f64::NAN);
        }
        let number = read(cell, self.mark);
        match number {
            Some((value, grouping)) if grouping != Grouping::Doubtful || self.trusts_groups => return Ok(value),
            _ => {}
        }
        if let Some(value) = truth(cell) {
            return Ok(value);
        }
        Self::require_calculated(cell, column)?;
        let word = String::from_utf8_lossy(cell).into_owned();
        let (ours, other) = if self.has_decimal_point() { ("point", "comma") } else { ("comma", "point") };
        let (problem, remedy) = if number.is_some() {
            let (as_decimals, as_thousands) = (set("decimal", other), set("decimal", ours));
            (
                "is ambiguous".to_owned(),
                text!("pass {} if the {other} marks decimals, or {} if thousands", as_decimals, as_thousands),
            )
        } else if any_number(cell).is_some() {
            (format!("is not a number with a decimal {ours}"), text!("correct it, or pass {}", set("decimal", other)))
        } else {
            return Err(Fault::Word { column, word });
        };
        Err(Fault::new(Some(column), format!("{} {problem}", quoted(&word)), remedy))
    }
}
