//! The options of one axis or colour scale.

use subspan_message::Result;

use super::scope::Scope;
use super::{MAX_REFERENCE_LINES, ReferenceLine};

/// Axis ends beyond this would overflow when they are subtracted.
const LARGEST: f64 = 1e300;

/// The checked options of an axis or a colour scale.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scaling {
    /// Its name, if the figure gives one.
    pub label: Option<String>,
    /// Whether it is logarithmic, if the figure says.
    pub log: Option<bool>,
    /// Its ends: finite, ascending, and positive if it is logarithmic.
    pub range: Option<(f64, f64)>,
    /// Reference lines, which all lie in the range.
    pub lines: Vec<ReferenceLine>,
}

/// What lies along an axis.
pub(super) enum Along {
    /// A metric, whose values are not known yet.
    Metric,
    /// These values of a key.
    Numbers(Vec<f64>),
    /// Evenly spaced names.
    Categories,
}

/// Checks the keys that start with `axis`: "x", "y" or "value".
pub(super) fn scaling(scope: &Scope, axis: &str, along: &Along) -> Result<Scaling> {
    let keys = &scope.keys;
    let (label, log, range, lines) = match axis {
        "x" => (keys.x_label.clone(), keys.x_log, &keys.x_range, &keys.x_lines),
        "y" => (keys.y_label.clone(), keys.y_log, &keys.y_range, &keys.y_lines),
        _ => (keys.value_label.clone(), keys.value_log, &keys.value_range, &None),
    };
    let [log_key, range_key, lines_key] = ["log", "range", "lines"].map(|option| format!("{axis}_{option}"));
    let is_log = log == Some(true);
    if matches!(along, Along::Categories) {
        let reason = format!("the {axis} axis holds bars or words, evenly spaced");
        scope.refuse(&[&log_key, &range_key, &lines_key].map(String::as_str)[usize::from(!is_log)..], &reason)?;
        return Ok(Scaling { label, ..Scaling::default() });
    }

    let bad_range = |remedy: &str| {
        scope.error(&range_key, format!("`{range_key}` is {:?}. {remedy}", range.as_deref().unwrap_or_default()))
    };
    let range = match range.as_deref() {
        None => None,
        Some(&[low, _]) if is_log && low <= 0.0 => return Err(bad_range("A log scale needs both ends above 0.")),
        Some(&[low, high]) if -LARGEST <= low && low < high && high <= LARGEST => {
            if high - low < (1e-9 * low.abs().max(high.abs())).max(1.0 / LARGEST) {
                return Err(bad_range("Its ends are equal to rounding: widen it."));
            }
            Some((low, high))
        }
        Some(_) => return Err(bad_range("Give two finite numbers, the lower first, such as [0, 5].")),
    };
    let is_inside = |at: f64| range.is_none_or(|(low, high)| low <= at && at <= high);

    if let Along::Numbers(numbers) = along {
        if is_log && numbers.iter().all(|&number| number <= 0.0) {
            return Err(scope.error(&log_key, format!("no value on the {axis} axis is above 0. Remove `{log_key}`.")));
        }
        if !numbers.iter().any(|&number| is_inside(number)) {
            return Err(bad_range("No value of the axis lies in it: widen it."));
        }
    }

    let lines = lines.as_ref().map_or_else(Vec::new, |lines| lines.0.clone());
    if lines.len() > MAX_REFERENCE_LINES {
        let message = format!("`{lines_key}` has {} lines. Keep at most {MAX_REFERENCE_LINES}.", lines.len());
        return Err(scope.error(&lines_key, message));
    }
    for &ReferenceLine { at, .. } in &lines {
        let remedy = match at {
            _ if at.is_nan() || at.abs() > LARGEST => "Give a finite number.",
            _ if is_log && at <= 0.0 => "A log axis shows only values above 0: remove the line.",
            _ if !is_inside(at) => "That is outside the axis: widen its range, or remove the line.",
            _ => continue,
        };
        return Err(scope.error(&lines_key, format!("`{lines_key}` has a line at {at}. {remedy}")));
    }
    Ok(Scaling { label, log, range, lines })
}
