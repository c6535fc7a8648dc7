//! Dates and times, however they are spelt or stored.

use std::cmp::Ordering;

use chrono::{FixedOffset, NaiveDate, NaiveTime, Offset, TimeDelta, Utc};

/// A day, a time of day, or both. Each is what a clock on the wall would show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moment {
    pub date: Option<NaiveDate>,
    pub time: Option<NaiveTime>,
    /// How far that clock is ahead of UTC, if that is known.
    pub offset: Option<FixedOffset>,
}

impl Moment {
    /// Reads a date with its year first, a time, or both. Other dates are refused, since 01/02 may be either month.
    pub fn parse(text: &str) -> Option<Moment> {
        let has_year = text.get(..4).is_some_and(|year| year.bytes().all(|byte| byte.is_ascii_digit()));
        let dated = ["%Y-%m-%d", "%Y/%m/%d"].iter().find_map(|form| NaiveDate::parse_and_remainder(text, form).ok());
        let (date, rest) = match dated.filter(|_| has_year) {
            Some((date, "")) => return Some(Moment { date: Some(date), time: None, offset: None }),
            Some((date, rest)) => (Some(date), rest.strip_prefix(['T', 't', ' '])?.trim_start()),
            None => (None, text),
        };
        let forms = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
        let hour_alone = || Some((NaiveTime::from_hms_opt(rest.parse().ok().filter(|_| date.is_some())?, 0, 0)?, ""));
        let (time, zone) =
            forms.iter().find_map(|form| NaiveTime::parse_and_remainder(rest, form).ok()).or_else(hour_alone)?;
        let offset = if zone.is_empty() { None } else { Some(parse_offset(zone.trim())?) };
        Some(Moment { date, time: Some(time), offset })
    }

    /// Where a cell lies from `value`, or `None` if the cell lacks the date or the offset that `value` has.
    ///
    /// A value without a time is a whole day, one without a date holds on every day, and one without an offset is
    /// read on the cell's own clock.
    pub fn against(&self, value: &Moment) -> Option<Ordering> {
        let own_time = self.time.unwrap_or(NaiveTime::MIN);
        let shift = match value.offset {
            Some(offset) => TimeDelta::seconds((offset.local_minus_utc() - self.offset?.local_minus_utc()).into()),
            None => TimeDelta::zero(),
        };
        Some(match (value.date, value.time) {
            (Some(date), None) => self.date?.cmp(&date),
            (Some(date), Some(time)) => {
                self.date?.and_time(own_time).checked_add_signed(shift)?.cmp(&date.and_time(time))
            }
            (None, time) => own_time.overflowing_add_signed(shift).0.cmp(&time?),
        })
    }
}

/// Reads `Z`, `UTC`, `+01`, `+0100` or `+01:00`.
pub(crate) fn parse_offset(zone: &str) -> Option<FixedOffset> {
    match zone {
        "Z" | "z" | "UTC" | "utc" | "GMT" | "Etc/UTC" => Some(Utc.fix()),
        _ if zone.len() == 3 => format!("{zone}00").parse().ok(),
        _ if zone.len() <= 6 => zone.parse().ok(),
        _ => None,
    }
}

#[test]
fn spellings_of_one_time_are_equal() {
    let against = |cell: &str, value: &str| Moment::parse(cell).unwrap().against(&Moment::parse(value).unwrap());
    let spellings = ["2024-01-02 19:00", "2024-01-02T19:00:00.000000", "2024/1/2 7:00 PM", "2024-01-02 19"];
    for cell in spellings {
        for value in spellings.iter().chain(&["2024-01-02", "19:00"]) {
            assert_eq!(against(cell, value), Some(Ordering::Equal), "{cell} and {value}");
        }
        assert_eq!(against(cell, "2024-01-02 19:00:00.001"), Some(Ordering::Less));
        assert_eq!(against(cell, "2024-01-02 19:00Z"), None);
    }
    assert_eq!(against("2024-01-02", "2024-01-02 00:00"), Some(Ordering::Equal));
    assert_eq!(against("2024-01-02 00:30+01", "2024-01-01T23:30:00Z"), Some(Ordering::Equal));
    assert_eq!(against("2024-01-02 00:30-05:00", "2024-01-02 00:30"), Some(Ordering::Equal));
    for other in ["01/02/2024", "24-01-02", "2024-13-01", "2024-01-02 7h", "2024-01-02 07:00 CET", "19"] {
        assert_eq!(Moment::parse(other), None, "{other}");
    }
}
