//! Comparisons of a column's cells with a value.

use std::cmp::Ordering;

use subspan_message::quoted;

use crate::cells::composed;
use crate::time::Moment;

/// How a cell must lie from a value to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// `<`
    Less,
    /// `<=`
    AtMost,
    /// `==`
    Equal,
    /// `!=`
    Unequal,
    /// `>=`
    AtLeast,
    /// `>`
    Greater,
}

impl Relation {
    fn admits(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::Equal => ordering.is_eq(),
            Self::Unequal => ordering.is_ne(),
            Self::AtLeast => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
        }
    }

    /// Whether a number passes. NaN never does.
    pub fn holds(self, cell: f64, value: f64) -> bool {
        cell.partial_cmp(&value).is_some_and(|ordering| self.admits(ordering))
    }

    fn is_ordered(self) -> bool {
        !matches!(self, Self::Equal | Self::Unequal)
    }
}

/// A comparison of words, dates or times with a value.
#[derive(Clone)]
pub struct CellTest {
    relation: Relation,
    value: String,
    pub(crate) moment: Option<Moment>,
}

/// 1 if a cell passes, 0 if not, and NaN if it is missing; or else why it cannot be compared.
pub(crate) type Verdict = Result<f64, String>;

/// What to do about a cell that cannot be compared.
pub(crate) const TIME_FORMS: &str = "write both as in 2012-01-31, 2012-01-31 07:00 or 2012-01-31 07:00+01:00";

impl CellTest {
    /// A test of cells against `value`. `None` if `relation` needs an order, and `value` is neither a date nor a time.
    pub fn new(relation: Relation, value: &str) -> Option<Self> {
        let moment = Moment::parse(value);
        (moment.is_some() || !relation.is_ordered()).then(|| Self { relation, value: composed(value).into(), moment })
    }

    /// The verdict on a cell of text. `is_missing` tells the spellings of a missing value. If the test's own value is
    /// one of those, such as NA for North America, they are all taken for words.
    pub(crate) fn of_text(&self, cell: &str, is_missing: impl Fn(&str) -> bool) -> Verdict {
        if cell.is_empty() || (is_missing(cell) && !is_missing(&self.value)) {
            return Ok(f64::NAN);
        }
        match self.moment.and_then(|_| Moment::parse(cell)) {
            Some(moment) => self.of_moment(&moment),
            None if !self.relation.is_ordered() => Ok(self.relation.admits((*composed(cell)).cmp(&self.value)).into()),
            // Such as NaT or "unknown".
            None if !cell.contains(|c: char| c.is_ascii_digit()) => Ok(f64::NAN),
            None => Err(format!("{} is not a time, or a date with its year first", quoted(cell))),
        }
    }

    pub(crate) fn of_moment(&self, cell: &Moment) -> Verdict {
        let shown = || quoted(&self.value);
        let value = self.moment.ok_or_else(|| format!("it holds dates or times, and {} is neither", shown()))?;
        let lacking = if value.offset.is_some() && cell.offset.is_none() { "offset from UTC" } else { "date" };
        let ordering = cell.against(&value).ok_or_else(|| format!("it has no {lacking}, but {} has", shown()))?;
        Ok(self.relation.admits(ordering).into())
    }
}
