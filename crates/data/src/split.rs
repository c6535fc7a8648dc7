//! The grammar of row ranges and of `split`.

use subspan_formats::{Relation, Scalar};
use subspan_message::{Error, Result, counted, key, quoted, set, text};

/// Data rows, from 1.
#[derive(Clone)]
pub(crate) struct RowSet {
    key: &'static str,
    written: String,
    /// First and last rows; an open end is `usize::MAX`.
    ranges: Vec<(usize, usize)>,
}

impl RowSet {
    /// Parses the value of the `setting`, such as `1..50`, `173..` or `1..10,21..30`.
    pub fn parse(setting: &'static str, value: &Scalar) -> Result<Self> {
        let written = value.to_string();
        let bound = |text: &str, open| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
        let range = |text: &str| {
            let (first, last) = match text.split_once("..") {
                Some((first, last)) => (bound(first, 1)?, bound(last.trim_start_matches('='), usize::MAX)?),
                None => (bound(text, 0)?, bound(text, 0)?),
            };
            (1 <= first && first <= last).then_some((first, last))
        };
        match written.split(',').map(range).collect() {
            Some(ranges) => Ok(Self { key: setting, written, ranges }),
            None => Err(Error::setting(setting, text!("{} {} is not a range of rows", key(setting), quoted(&written)))
                .remedy("write one such as 1..50 or 173.., counting from 1")),
        }
    }

    pub fn contains(&self, row: usize) -> bool {
        self.ranges.iter().any(|&(first, last)| first <= row && row <= last)
    }

    /// Refuses rows beyond the `rows` that `file` has.
    pub fn check_within(&self, rows: usize, file: &str) -> Result<()> {
        if self.ranges.iter().all(|&(first, last)| first <= rows && (last <= rows || last == usize::MAX)) {
            return Ok(());
        }
        let (given, has) = (set(self.key, &self.written), counted(rows, "data row"));
        Err(Error::setting(self.key, text!("{} goes past the end of {file}, which has {has}", given)))
    }
}

pub(crate) struct Condition {
    pub column: String,
    pub relation: Relation,
    pub value: String,
}

pub(crate) enum Split {
    Fraction(f64),
    Rows(RowSet),
    Condition(Condition),
}

impl Split {
    pub fn parse(value: &Scalar) -> Result<Self> {
        let written = value.to_string();
        let refuse = || {
            let forms =
                "a fraction between 0 and 1 such as 0.2, rows such as 173.., or a condition such as \"age > 28\"";
            Error::setting("split", text!("{} {} is not {forms}", key("split"), quoted(&written)))
        };
        if let Ok(fraction) = written.trim().parse::<f64>() {
            return if 0.0 < fraction && fraction < 1.0 { Ok(Self::Fraction(fraction)) } else { Err(refuse()) };
        }
        match parse_condition(&written) {
            Some(condition) => Ok(Self::Condition(condition)),
            None if written.contains("..") => RowSet::parse("split", value).map(Self::Rows),
            None => Err(refuse()),
        }
    }
}

fn parse_condition(text: &str) -> Option<Condition> {
    let operators = [
        ("<=", Relation::AtMost),
        (">=", Relation::AtLeast),
        ("==", Relation::Equal),
        ("!=", Relation::Unequal),
        ("<", Relation::Less),
        (">", Relation::Greater),
        ("=", Relation::Equal),
    ];
    // The last operator, since a column's name may hold one.
    let (left, value) = text.split_at(text.rfind(['<', '>', '='])? + 1);
    let (column, relation) = operators.iter().find_map(|(sign, test)| Some((left.strip_suffix(sign)?, *test)))?;
    let bare = |text: &str| {
        let text = text.trim();
        ['"', '\'', '`'].iter().find_map(|&q| text.strip_prefix(q)?.strip_suffix(q)).unwrap_or(text).to_owned()
    };
    let (column, value) = (bare(column), bare(value));
    (!column.is_empty() && !value.is_empty()).then_some(Condition { column, relation, value })
}
