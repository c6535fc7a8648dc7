//! The grammar of row ranges and of `split`.

use std::cmp::Ordering;

use crate::error::{counted, quoted};
use crate::{Error, Result, Scalar};

/// Data rows, from 1.
#[derive(Clone)]
pub(crate) struct RowSet {
    key: &'static str,
    written: String,
    /// First and last rows; an open end is `usize::MAX`.
    ranges: Vec<(usize, usize)>,
}

impl RowSet {
    /// Parses the value of the option `key`, such as `1..50`, `173..` or `1..10,21..30`.
    pub fn parse(key: &'static str, value: &Scalar) -> Result<Self> {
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
            Some(ranges) => Ok(Self { key, written, ranges }),
            None => Err(Error::in_option(
                key,
                format!(
                    "--{} {} is not a range of rows; write one such as 1..50 or 173.., counting from 1",
                    key.replace('_', "-"),
                    quoted(&written)
                ),
            )),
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
        let (flag, has) = (self.key.replace('_', "-"), counted(rows, "data row"));
        Err(Error::in_option(
            self.key,
            format!("--{flag} {} goes past the end of {file}, which has {has}", self.written),
        ))
    }
}

/// Which orderings of a cell against a value pass.
#[derive(Clone, Copy)]
pub(crate) struct Comparison(fn(Ordering) -> bool);

impl Comparison {
    pub fn holds(self, cell: f64, value: f64) -> bool {
        cell.partial_cmp(&value).is_some_and(self.0)
    }

    /// Whether it tells less from greater, which `==` and `!=` do not.
    pub fn is_ordered(self) -> bool {
        self.0(Ordering::Less) != self.0(Ordering::Greater)
    }
}

/// A comparison of text cells with a value.
#[derive(Clone)]
pub(crate) struct TextTest {
    pub comparison: Comparison,
    pub value: String,
}

impl TextTest {
    /// 1 if `cell` passes and 0 if not. NaN if it is empty, or must be ordered and is not a date.
    pub fn apply(&self, cell: &[u8]) -> f64 {
        let cell = match self.comparison.is_ordered() {
            _ if cell.is_empty() => return f64::NAN,
            true if !is_iso_date(cell) => return f64::NAN,
            // A day includes all its times.
            true => &cell[..cell.len().min(self.value.len())],
            false => cell,
        };
        f64::from(self.comparison.0(cell.cmp(self.value.as_bytes())))
    }
}

/// Whether `text` starts with a date such as 2012-01-31, the one kind that sorts as text does.
pub(crate) fn is_iso_date(text: &[u8]) -> bool {
    text.len() >= 10 && text.iter().zip(b"0000-00-00").all(|(c, form)| c == form || *form == b'0' && c.is_ascii_digit())
}

pub(crate) struct Condition {
    pub column: String,
    pub comparison: Comparison,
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
            Error::in_option("split", format!("--split {} is not {forms}", quoted(&written)))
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
        ("<=", Comparison(Ordering::is_le)),
        (">=", Comparison(Ordering::is_ge)),
        ("==", Comparison(Ordering::is_eq)),
        ("!=", Comparison(Ordering::is_ne)),
        ("<", Comparison(Ordering::is_lt)),
        (">", Comparison(Ordering::is_gt)),
        ("=", Comparison(Ordering::is_eq)),
    ];
    // The last operator, since a column's name may hold one.
    let (left, value) = text.split_at(text.rfind(['<', '>', '='])? + 1);
    let (column, comparison) = operators.iter().find_map(|(sign, test)| Some((left.strip_suffix(sign)?, *test)))?;
    let bare = |text: &str| {
        let text = text.trim();
        ['"', '\'', '`'].iter().find_map(|&q| text.strip_prefix(q)?.strip_suffix(q)).unwrap_or(text).to_owned()
    };
    let (column, value) = (bare(column), bare(value));
    (!column.is_empty() && !value.is_empty()).then_some(Condition { column, comparison, value })
}
