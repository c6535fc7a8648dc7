//! Lists and ranges of values.

use std::collections::HashSet;

use serde::Deserialize;
use toml::Value;

use crate::{Document, Result};

/// The most sweep points, and so the most values of one key.
pub(crate) const MOST_POINTS: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    from: f64,
    to: f64,
    steps: Option<usize>,
    #[serde(default)]
    log: bool,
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

/// The distinct values at `key`, which holds one value, a list or a range.
pub(crate) fn expand(document: &Document, key: &str, given: &Value, is_integer: bool) -> Result<Vec<Value>> {
    let values = match given {
        Value::Table(_) => {
            let range: Range = document.parse(key, given.clone())?;
            range.values(is_integer).map_err(|message| document.error(key, message))?
        }
        Value::Array(items) => items.clone(),
        one => vec![one.clone()],
    };
    if values.is_empty() {
        return Err(document.error(key, "give at least one value"));
    }
    let mut seen = HashSet::new();
    for value in &values {
        let Some(scalar) = scalar(value) else {
            return Err(document.error(key, "each value must be a number, a word, true or false"));
        };
        if !seen.insert(scalar.to_string()) {
            return Err(document.error(key, format!("{value} is given twice; keep one")));
        }
    }
    Ok(values)
}

/// A swept value as results hold it.
pub(crate) fn scalar(value: &Value) -> Option<subspan_results::Value> {
    use subspan_results::Value::{Flag, Number, Word};
    match value {
        Value::Boolean(flag) => Some(Flag(*flag)),
        Value::Integer(number) => Some(Number(*number as f64)),
        Value::Float(number) => Some(Number(number + 0.0)),
        Value::String(word) => Some(Word(word.clone())),
        _ => None,
    }
}

/// The subspace sizes, ascending.
pub(crate) fn sizes(document: &Document, given: &Value) -> Result<Vec<usize>> {
    let size = |value: Value| value.as_integer().and_then(|k| usize::try_from(k).ok()).filter(|&k| k >= 1);
    let ks: Option<Vec<usize>> = expand(document, "k", given, true)?.into_iter().map(size).collect();
    let mut ks = ks.ok_or_else(|| {
        document.error("k", "give whole numbers from 1 to d, such as 5, [2, 5] or { from = 1, to = 5 }")
    })?;
    ks.sort_unstable();
    Ok(ks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str, is_integer: bool) -> String {
        let values = expand(&Document::from_table(toml::Table::new()), "k", &text.parse().unwrap(), is_integer);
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
