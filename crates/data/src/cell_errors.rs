//! Refusals of single cells: a missing value, and a weight that cannot be used.

use subspan_formats::Position;
use subspan_message::{Code, Error, Result, Text, by_front, set, text};

pub(crate) fn is_missing(what: &str) -> Text {
    text!("the {what} is missing{}", by_front("", " (NaN)"))
}

pub(crate) fn missing_feature(at: &Position, slot: usize) -> Error {
    let (leave, fill) = (set("missing", "drop-rows"), set("missing", "mean"));
    let remedy = text!("pass {} to leave out such rows, or {} to fill them in", leave, fill);
    at.error_in_slot(slot, is_missing("value")).remedy(remedy).coded(Code::MissingValue)
}

/// A missing value that no mean can stand in for.
pub(crate) fn unfillable(at: &Position, slot: usize, problem: impl Into<Text>) -> Error {
    let remedy = text!("pass {} to leave out such rows", set("missing", "drop-rows"));
    at.error_in_slot(slot, problem).remedy(remedy).coded(Code::MissingValue)
}

/// The current row's weight, which is in this slot.
pub(crate) fn weight_at(at: &Position, slot: usize) -> Result<f64> {
    let problem = match at.row()?.get(slot) {
        weight if weight >= 0.0 => return Ok(weight),
        weight if weight.is_nan() => is_missing("weight"),
        weight => text!("the weight {weight} is negative"),
    };
    Err(at.error_in_slot(slot, problem).remedy("give each row a weight of 0 or more").blaming("weights"))
}
