//! One cell's value, as text.

use calamine::{DataRef, ExcelDateTime};
use chrono::{NaiveDate, TimeDelta};

use crate::options::Decimal;

/// Only names and short words matter, and one long string may be shared by a million cells.
const LONGEST_TEXT: usize = 1000;

/// The cell as a field of a tab-separated line.
pub(super) fn as_field(value: &DataRef, decimal: Decimal) -> String {
    let text = match value {
        DataRef::Empty => return String::new(),
        DataRef::Int(value) => return value.to_string(),
        DataRef::Bool(value) => return value.to_string(),
        DataRef::Float(value) if decimal == Decimal::Comma => return value.to_string().replace('.', ","),
        DataRef::Float(value) => {
            // A fourth decimal keeps 1.234 from passing for a thousand among text with decimal commas.
            let text = value.to_string();
            let has_three_decimals = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
            return if has_three_decimals && decimal == Decimal::Auto { text + "0" } else { text };
        }
        DataRef::DateTime(time) if time.is_duration() => return format!("{} days", time.as_f64()),
        DataRef::DateTime(time) => return as_time(time),
        DataRef::Error(error) => &error.to_string(),
        DataRef::SharedString(text) => *text,
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
    };
    let kept = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    format!("\"{}\"", kept.replace(|c: char| c.is_ascii_control(), " ").replace('"', "\"\""))
}

/// To the millisecond, which is all that a sheet's fractions of a day can tell.
fn as_time(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
    let since_midnight = TimeDelta::milliseconds(seconds * 1000 + i64::from(milli));
    let midnight =
        NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).and_then(|day| day.and_hms_opt(0, 0, 0));
    match midnight.filter(|_| !since_midnight.is_zero()) {
        Some(midnight) => (midnight + since_midnight).to_string(),
        None => format!("{year:04}-{month:02}-{day:02}"),
    }
}
