//! What figures call keys, values and series.

use subspan_results::{Key, Metric, Outline, Subject, Value};

use crate::format::significant;

/// A key, its name on an axis, and its name before `= value`.
const KNOWN_KEYS: [(&str, &str, &str); 19] = [
    ("k", "Subspace size k", "k"),
    ("projection", "Projection", "projection"),
    ("data.delta", "Shift δ", "δ"),
    ("data.d", "Features d", "d"),
    ("data.n", "Training rows n", "n"),
    ("data.n_test", "Test rows", "test rows"),
    ("data.n_reference", "Reference rows", "reference rows"),
    ("data.shift", "Kind of shift", "shift"),
    ("data.rank", "Rank of the shift", "rank"),
    ("data.decay", "Decay of the features' sds", "decay"),
    ("data.correlation", "Correlation ρ", "ρ"),
    ("data.features_dof", "Degrees of freedom of the rows", "rows' dof"),
    ("data.weights_mean", "Mean of the weights", "weights' mean"),
    ("data.weights_sd", "Sd of the weights", "weights' sd"),
    ("data.label_sd", "Label noise sd", "label sd"),
    ("data.dof", "Degrees of freedom", "dof"),
    ("data.outlier_share", "Share of outliers", "outlier share"),
    ("model.noise_sd", "Noise sd σ", "σ"),
    ("model.prior_sd", "Prior sd λ", "λ"),
];

const KNOWN_OPTIONS: [(&str, &str); 6] = [
    ("density", "Density"),
    ("scale", "Scale of the basis"),
    ("step", "Step size"),
    ("iterates", "Iterates"),
    ("batch", "Batch size"),
    ("burn_in", "Burn-in steps"),
];

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// Whether another swept key ends as this one does, so that its last part alone would not name it.
fn shares_last_part(outline: &Outline, name: &str) -> bool {
    outline.swept().any(|(_, axis)| axis.key != name && last_part(&axis.key) == last_part(name))
}

/// The default name of a key's axis.
pub(crate) fn axis_label(outline: &Outline, key: Key) -> String {
    let name = key.name(outline);
    let known = KNOWN_KEYS.iter().find(|known| known.0 == name).map(|known| known.1);
    let option = KNOWN_OPTIONS.iter().find(|known| name.starts_with("projection.") && known.0 == last_part(name));
    known.or(option.filter(|_| !shares_last_part(outline, name)).map(|known| known.1)).unwrap_or(name).to_owned()
}

/// One value of a key, with enough digits to tell it from its neighbours.
pub(crate) fn value(outline: &Outline, key: Key, index: usize) -> String {
    match key.value(outline, index) {
        Value::Number(number) => {
            let short = significant(number, 4);
            let neighbours = [index.wrapping_sub(1), index + 1].into_iter().filter(|&other| other < key.count(outline));
            let is_alike =
                |other| key.value(outline, other).as_number().is_some_and(|other| significant(other, 4) == short);
            if neighbours.filter(|&other| key.value(outline, other) != Value::Number(number)).any(is_alike) {
                significant(number, 12)
            } else {
                short
            }
        }
        value => value.to_string(),
    }
}

/// A key's short name, such as `δ`.
pub(crate) fn symbol(outline: &Outline, key: Key) -> &str {
    let name = key.name(outline);
    match KNOWN_KEYS.iter().find(|known| known.0 == name) {
        Some(known) => known.2,
        None if shares_last_part(outline, name) => name,
        None => last_part(name),
    }
}

/// A key's value in a legend or title, such as `δ = 2`, with those of any keys that move with it.
pub(crate) fn setting(outline: &Outline, key: Key, index: usize) -> String {
    let equation = |key: Key| format!("{} = {}", symbol(outline, key), value(outline, key, index));
    match key {
        // Every method has held-out metrics.
        Key::Projection => source(outline, Subject::of(outline, index, Metric::Nll).unwrap_or(Subject::Full)),
        Key::Metric => value(outline, key, index),
        _ => Vec::from_iter(key.members(outline).map(equation)).join(", "),
    }
}

/// Whose rows a series shows.
pub(crate) fn source(outline: &Outline, source: Subject) -> String {
    match source {
        Subject::Projection(index) => &outline.projections[index].legend,
        Subject::Other(index) => &outline.others[index].label,
        Subject::Full => "Full model",
        Subject::Floor => "Floor",
        Subject::Paper => "Paper",
    }
    .to_owned()
}
