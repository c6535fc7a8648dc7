//! Lists and ranges of values.

use std::collections::HashSet;

use serde::{Deserialize, Deserializer, Serialize};
use subspan_results::Forms;
use toml::Value;

use crate::{Error, Result};

/// The most sweep points, and so the most values of one key.
pub(crate) const MOST_POINTS: usize = 100_000;

/// The key of `[sweep]` that lists the keys that move together.
pub const ZIP: &str = "zip";

/// The values of `k`, or of a swept key.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Values {
    /// A number, a word, true or false.
    One(Value),
    /// Several of those.
    List(Vec<Value>),
    /// Evenly spaced numbers.
    Range(Range),
}

/// Numbers from one to another, both included.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    /// The first.
    pub from: f64,
    /// The last.
    pub to: f64,
    /// How many. Whole numbers go up by 1 without it.
    pub steps: Option<usize>,
    /// Whether their logarithms are evenly spaced.
    #[serde(default)]
    pub log: bool,
}

/// Not `untagged`, which would lose the place and the words of a mistake in a range.
impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Values, D::Error> {
        Ok(match Forms::deserialize(deserializer)? {
            Forms::One(one) => Values::One(one),
            Forms::List(items) => Values::List(items),
            Forms::Table(range) => Values::Range(range),
        })
    }
}

impl Range {
    fn values(&self, is_integer: bool) -> std::result::Result<Vec<Value>, String> {
        let every_integer = is_integer.then(|| ((self.to.round() - self.from.round()).abs() + 1.0) as usize);
        let steps = self.steps.or(every_integer.filter(|_| !self.log)).ok_or("add `steps`, the number of values")?;
        if steps > MOST_POINTS {
            return Err(format!("that is {steps} values; the limit is {MOST_POINTS}"));
        } else if steps < 2 && (steps == 0 || (self.from != self.to && self.steps.is_some())) {
            return Err("give at least 2 steps, since both ends are included".into());
        } else if self.log && self.from.min(self.to) <= 0.0 {
            return Err("a range with log = true needs both ends above 0".into());
        }
        let at = |step: usize| {
            let share = step as f64 / (steps - 1) as f64;
            match step {
                0 => self.from,
                _ if step == steps - 1 => self.to,
                _ if self.log => tidy(10_f64.powf(self.from.log10() * (1.0 - share) + self.to.log10() * share), 0.0),
                _ => tidy(self.from * (1.0 - share) + self.to * share, self.from.abs().max(self.to.abs())),
            }
        };
        let typed = |value: f64| if is_integer { Value::Integer(value.round() as i64) } else { Value::Float(value) };
        let mut values: Vec<Value> = (0..steps).map(at).map(typed).collect();
        values.dedup();
        Ok(values)
    }
}

/// Drops the digits that are rounding error among numbers of this size, so that 0.3 is not 0.30000000000000004.
fn tidy(value: f64, size: f64) -> f64 {
    let lost = (size / value.abs()).log10().max(0.0).ceil();
    if lost > 13.0 {
        return 0.0;
    }
    format!("{value:.*e}", 13 - lost as usize).parse().unwrap_or(value)
}

impl Values {
    /// A list of subspace sizes.
    pub fn of_sizes(ks: impl IntoIterator<Item = usize>) -> Values {
        Values::List(ks.into_iter().map(|k| Value::Integer(k.try_into().unwrap_or(i64::MAX))).collect())
    }

    /// These values as subspace sizes, ascending.
    pub fn sizes(&self) -> Result<Vec<usize>> {
        let mut ks = as_sizes(&self.expand("k", true)?)?;
        ks.sort_unstable();
        Ok(ks)
    }

    /// The distinct values, written out. A mistake is blamed on `key`.
    pub fn expand(&self, key: &str, is_integer: bool) -> Result<Vec<Value>> {
        let (values, mut seen) = (self.listed(key, is_integer)?, HashSet::new());
        match values.iter().find(|value| !seen.insert(scalar(value).map(|plain| plain.to_string()))) {
            Some(value) => Err(Error::setting(key, format!("{value} is given twice; keep one"))),
            None => Ok(values),
        }
    }

    /// As [`expand`](Self::expand), but a value may be repeated.
    pub fn listed(&self, key: &str, is_integer: bool) -> Result<Vec<Value>> {
        let values = match self {
            Values::Range(range) => range.values(is_integer).map_err(|problem| Error::setting(key, problem))?,
            Values::List(items) => items.clone(),
            Values::One(one) => vec![one.clone()],
        };
        if values.is_empty() {
            return Err(Error::setting(key, "give at least one value"));
        }
        if values.iter().any(|value| scalar(value).is_none()) {
            return Err(Error::setting(key, "each value must be a number, a word, true or false"));
        }
        Ok(values)
    }
}

/// Values of `k`, in their order.
pub(crate) fn as_sizes(values: &[Value]) -> Result<Vec<usize>> {
    let size = |value: &Value| value.as_integer().and_then(|k| usize::try_from(k).ok()).filter(|&k| k >= 1);
    values
        .iter()
        .map(size)
        .collect::<Option<_>>()
        .ok_or_else(|| Error::setting("k", "give whole numbers from 1 to d, such as 5, [2, 5] or { from = 1, to = 5 }"))
}

/// A swept value as results hold it.
pub fn scalar(value: &Value) -> Option<subspan_results::Value> {
    use subspan_results::Value::{Flag, Number, Word};
    match value {
        Value::Boolean(flag) => Some(Flag(*flag)),
        Value::Integer(number) => Some(Number(*number as f64)),
        Value::Float(number) => Some(Number(number + 0.0)),
        Value::String(word) => Some(Word(word.clone())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str, is_integer: bool) -> String {
        let values = Values::deserialize(text.parse::<Value>().unwrap()).unwrap().expand("k", is_integer);
        values.map_or_else(|error| error.to_string(), |values| Value::Array(values).to_string())
    }

    #[test]
    fn ranges_give_the_numbers_that_a_person_would_write() {
        assert_eq!(range("{ from = -0.3, to = 0.3, steps = 7 }", false), "[-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3]");
        assert_eq!(range("{ from = 0.01, to = 100, steps = 5, log = true }", false), "[0.01, 0.1, 1.0, 10.0, 100.0]");
        assert_eq!(range("{ from = 1, to = 4, steps = 6, log = true }", true), "[1, 2, 3, 4]");
        assert_eq!(range("{ from = 3, to = 5 }", true), "[3, 4, 5]");
        assert_eq!(range("{ from = 3, to = 3 }", true), "[3]");
    }

    #[test]
    fn bad_ranges_give_a_remedy() {
        assert!(range("{ from = 0, to = 1 }", false).contains("add `steps`"));
        assert!(range("{ from = 0, to = 1, steps = 3, log = true }", false).contains("above 0"));
        assert!(range("{ from = 0, to = 1e18 }", true).contains("the limit"));
        assert!(range("[1, 1.0]", false).contains("twice"));
    }
}
