//! Cells as they are written, for categories and for columns that are copied.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::time::Moment;

/// What a cell stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// No value.
    Missing,
    /// A number, or true or false.
    Number(f64),
    /// Anything else.
    Word,
}

/// One cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<'a> {
    /// The cell as a text file would hold it, without quotes.
    pub text: &'a str,
    /// What the text stands for.
    pub meaning: Meaning,
}

impl Cell<'_> {
    /// Whether the cell is written as a number, and not as a word such as "true" or "inf".
    pub fn is_numeral(&self) -> bool {
        matches!(self.meaning, Meaning::Number(_)) && self.text.contains(|letter: char| letter.is_ascii_digit())
    }

    /// Whether the cell looks like a date or a time, in any usual order.
    pub fn is_date(&self) -> bool {
        const MONTHS: &str = "january february march april may june july august september october november december";
        let is_digits = |part: &str, most: usize| {
            (1..=most).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_month =
            |part: &str| part.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(&part.to_lowercase()));
        let parts: Vec<&str> =
            self.text.split(['/', '-', '.', ',', ' ']).filter(|part| !part.is_empty()).take(3).collect();
        let is_year =
            |part: &str| part.len() == 4 && (part.starts_with("19") || part.starts_with("20")) && is_digits(part, 4);
        let is_dated = match parts[..] {
            [a, b] => (is_year(a) && b.len() == 2 && is_digits(b, 2)) || (is_month(a) && is_year(b)),
            [a, b, c] if is_month(a) => is_digits(b, 2) && is_digits(c, 4),
            [a, b, c] => {
                let ends_in_a_year = is_year(c) || (c.len() == 2 && is_digits(c, 2) && !self.text.contains('.'));
                is_digits(a, 2) && (is_digits(b, 2) || is_month(b)) && ends_in_a_year
            }
            _ => false,
        };
        is_dated || Moment::parse(self.text).is_some()
    }
}

/// `text` in Unicode's composed form, so that an accent is the same however it was typed.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

/// The number that a word stands for. `true` and `false` are 1 and 0.
pub(crate) fn number_in(value: &str) -> Option<f64> {
    value.parse().ok().or_else(|| value.to_lowercase().parse::<bool>().ok().map(f64::from))
}

/// Cells, end to end.
#[derive(Default)]
pub(crate) struct Cells {
    text: String,
    ends: Vec<(usize, Meaning)>,
}

impl Cells {
    pub fn push(&mut self, text: &str, meaning: Meaning) {
        self.text += text;
        self.ends.push((self.text.len(), meaning));
    }

    /// A word of a format that has nulls of its own, so that only empty words and those in `missing` are missing.
    pub fn push_word(&mut self, word: &str, missing: &[String]) {
        let is_missing = word.trim().is_empty() || missing.iter().any(|spelling| spelling == word.trim());
        let number = number_in(word.trim()).filter(|number| !number.is_nan());
        self.push(word, if is_missing { Meaning::Missing } else { number.map_or(Meaning::Word, Meaning::Number) });
    }

    /// A number that was stored in so many bytes. NaN is missing.
    pub fn push_number(&mut self, number: f64, float_bytes: usize) {
        match number {
            _ if number.is_nan() => self.push("", Meaning::Missing),
            // A 32-bit 0.1 widens to 0.10000000149011612.
            _ if float_bytes < 8 => {
                let text = (number as f32).to_string();
                self.push(&text, Meaning::Number(text.parse().unwrap_or(number)));
            }
            _ => self.push(&number.to_string(), Meaning::Number(number)),
        }
    }

    pub fn get(&self, index: usize) -> Cell<'_> {
        let (start, (end, meaning)) = (index.checked_sub(1).map_or(0, |before| self.ends[before].0), self.ends[index]);
        Cell { text: &self.text[start..end], meaning }
    }
}

#[test]
fn dates_are_told_from_ranges_versions_and_months() {
    let is_date = |text| Cell { text, meaning: Meaning::Word }.is_date();
    for date in [
        "2012-01-31",
        "31/01/2012",
        "1/31/12",
        "31.01.2012",
        "3-Jan-2012",
        "March 3, 2012",
        "2012-01",
        "07:30",
        "1/2/2012 7:00",
    ] {
        assert!(is_date(date), "{date}");
    }
    for word in ["10-20", "1.2.10", "jan", "north", "market 2012", "2010-2015", "A-1-12"] {
        assert!(!is_date(word), "{word}");
    }
}
