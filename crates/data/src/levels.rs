//! Which cells are one level of a category.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use subspan_formats::{Cell, Meaning, composed};

/// A cell's level, which is the same in every format. That of a missing value is empty.
///
/// `2.0` is `2`, but `1.10` and `1e0` stay as they are written, since they may be codes beside `1.1` and `1`.
pub(crate) fn level_of(cell: Cell<'_>) -> Cow<'_, str> {
    let text = cell.text.trim();
    match cell.meaning {
        Meaning::Missing => "".into(),
        Meaning::Number(_) if !cell.is_numeral() => text.to_lowercase().into(),
        Meaning::Number(number) if !is_padded(text) && !is_long(text) => {
            let pointed = text.replace(',', ".");
            let is_whole = number.fract() == 0.0 && !text.contains(['e', 'E']);
            if is_whole || pointed.parse() != Ok(number) { plainly(number) } else { pointed }.into()
        }
        _ => composed(text),
    }
}

/// A code such as 007 is not the number 7.
fn is_padded(level: &str) -> bool {
    matches!(level.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// A long code is not its nearest float.
fn is_long(level: &str) -> bool {
    level.trim_start_matches(['+', '-']).bytes().take_while(u8::is_ascii_digit).count() > 15
}

fn plainly(number: f64) -> String {
    (number + 0.0).to_string()
}

/// The plain spelling of the level's value, if it is a numeral.
fn value_of(level: &str) -> Option<String> {
    level.parse().ok().filter(|number: &f64| number.is_finite() && !is_padded(level)).map(plainly)
}

/// A category's levels, from those of the training rows: sorted, by value if all are numbers, with the missing one last.
/// Numbers are spelt plainly, unless that would make two of them one.
pub(crate) fn settled<'a>(met: impl Iterator<Item = &'a String> + Clone) -> Vec<String> {
    let plain = |level: &String| value_of(level).filter(|_| !is_long(level)).unwrap_or_else(|| level.clone());
    let mut levels = Vec::from_iter(met.clone().map(plain));
    if HashSet::<&String>::from_iter(&levels).len() < levels.len() {
        levels = met.cloned().collect();
    }
    levels.sort();
    if levels.iter().all(|level| level.is_empty() || level.parse::<f64>().is_ok()) {
        levels.sort_by(|a, b| a.parse::<f64>().unwrap_or(0.0).total_cmp(&b.parse().unwrap_or(0.0)));
    }
    levels.sort_by_key(String::is_empty);
    levels
}

/// Finds a cell's level among a category's.
pub(crate) struct LevelIndex {
    places: HashMap<String, usize>,
    /// Whether some short number among them, and some long one, is not the plain spelling of a float. Other numbers
    /// of that kind are then codes too, and match only as they are written.
    has_codes: [bool; 2],
}

impl LevelIndex {
    pub fn new(levels: &[String]) -> Self {
        let (mut places, mut has_codes) = (HashMap::from_iter(levels.iter().cloned().zip(0..)), [false; 2]);
        for (place, level) in levels.iter().enumerate() {
            has_codes[usize::from(is_long(level))] |= value_of(level).is_some_and(|value| value != *level);
            let also = match level.as_str() {
                "true" => "1".into(),
                "false" => "0".into(),
                "1" => "true".into(),
                "0" => "false".into(),
                // An older model has its words as they were typed.
                _ => composed(level),
            };
            places.entry(also.into_owned()).or_insert(place);
        }
        Self { places, has_codes }
    }

    pub fn find(&self, level: &str) -> Option<usize> {
        let by_value = || self.places.get(&value_of(level).filter(|_| !self.has_codes[usize::from(is_long(level))])?);
        self.places.get(level).or_else(by_value).copied()
    }
}
