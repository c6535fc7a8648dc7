//! Which values of each key a panel keeps: `where`, and the metrics in `y` or `value`.

use subspan_message::{Result, choices_sentence};

use super::forms::flatten;
use super::scope::Scope;
use super::{Key, Kind};
use crate::{Metric, Outline, PAPER_LABEL, Value};

/// For each key by its slot, the indices of the values that are kept.
pub(super) type Selection = Vec<Vec<usize>>;

/// Applies `where`, and picks the metrics. `axes` are the panel's axes, and `split` its series and panels.
pub(super) fn select(scope: &Scope, kind: Kind, axes: &[Key], split: &[Key]) -> Result<Selection> {
    let outline = scope.outline;
    let mut filters: Vec<Option<Vec<usize>>> = Key::all(outline).map(|_| None).collect();
    for (table, is_inherited) in [(&scope.inherited.r#where, true), (&scope.own.r#where, false)] {
        let error = |message| scope.error_in(is_inherited, "where", message);
        let mut seen: Vec<Key> = Vec::new();
        for (name, values) in table.iter().flat_map(flatten) {
            let key = scope.find_key("where", &name, |_| true).map_err(error)?;
            if seen.contains(&key) {
                return Err(error(format!("`where` names `{name}` twice. Give one list of values.")));
            }
            seen.push(key);
            let mut kept = kept_indices(outline, key, values, "`where`").map_err(error)?;
            // Keys that move together must all have their wanted values.
            let is_narrowed = seen[..seen.len() - 1].iter().any(|other| other.leader() == key.leader());
            if let Some(earlier) = filters[key.slot(outline)].as_ref().filter(|_| is_narrowed) {
                kept.retain(|index| earlier.contains(index));
            }
            if kept.is_empty() && key.is_setting() {
                return Err(error(format!(
                    "`where` asks for a value of `{name}` that the keys zipped with it rule out."
                )));
            }
            // A panel that puts a key on an axis frees it from the figure's single value.
            if !(is_inherited && kept.len() == 1 && axes.iter().any(|axis| axis.leader() == key.leader())) {
                filters[key.slot(outline)] = Some(kept);
            }
        }
    }

    let metric_slot = Key::Metric.slot(outline);
    let metrics = select_metrics(scope, kind, filters[metric_slot].take(), split.contains(&Key::Metric))?;
    // The full model is a reference beside curves and bars, and takes part elsewhere only when it is named.
    let shows_full = !kind.is_map()
        && !scope.keys.panels.iter().flat_map(|names| &names.0).any(|name| name == "projection")
        && metrics.iter().any(|&metric| outline.metrics[metric].is_held_out());
    filters[metric_slot] = Some(metrics);
    let every = |key: Key| match key {
        Key::Projection if !shows_full => (0..outline.methods()).collect(),
        _ => (0..key.count(outline)).collect(),
    };
    Ok(Key::all(outline).zip(filters).map(|(key, filter)| filter.unwrap_or_else(|| every(key))).collect())
}

/// The indices of the `wanted` values of a key, or else a message. `called` is the message's name for the option.
pub fn kept_indices(outline: &Outline, key: Key, wanted: &[Value], called: &str) -> Result<Vec<usize>, String> {
    let name = key.name(outline);
    if wanted.is_empty() {
        return Err(format!("{called} keeps no value of `{name}`. List at least one."));
    }
    let values: Vec<Value> = (0..key.count(outline)).map(|index| key.value(outline, index)).collect();
    let mut is_kept = vec![false; values.len()];
    let mut kept = Vec::new();
    for value in wanted {
        // The closed forms are drawn whenever `y` names them.
        if key == Key::Projection && matches!(value, Value::Word(word) if word == PAPER_LABEL) {
            continue;
        }
        let index = position(&values, value)
            .map_err(|remedy| format!("{called} asks for {name} = {value}, which the experiment lacks. {remedy}"))?;
        for same in (0..values.len()).filter(|&other| values[other] == values[index]) {
            if !std::mem::replace(&mut is_kept[same], true) {
                kept.push(same);
            }
        }
    }
    Ok(kept)
}

/// The index of `wanted`, to within rounding for a number, or else a remedy.
fn position(values: &[Value], wanted: &Value) -> Result<usize, String> {
    let numbers = || values.iter().enumerate().filter_map(|(index, value)| Some((index, value.as_number()?)));
    if let Some(wanted) = wanted.as_number().filter(|wanted| wanted.is_finite())
        && let Some((index, closest)) = numbers().min_by(|a, b| (a.1 - wanted).abs().total_cmp(&(b.1 - wanted).abs()))
    {
        // A range through zero may miss it by the rounding of its ends.
        let largest = numbers().fold(0.0, |largest, (_, number)| number.abs().max(largest));
        let tolerance = if wanted == 0.0 { 4.0 * f64::EPSILON * largest } else { 1e-6 * wanted.abs() };
        let is_close = (closest - wanted).abs() <= tolerance;
        return if is_close { Ok(index) } else { Err(format!("The nearest value is {closest}.")) };
    }
    values.iter().position(|value| value == wanted).ok_or_else(|| {
        if matches!(wanted, Value::Word(word) if word.parse::<f64>().is_ok()) && numbers().next().is_some() {
            return "Write the number without quotes.".to_owned();
        }
        choices_sentence(&wanted.to_string(), &values.iter().map(Value::to_string).collect::<Vec<_>>())
    })
}

fn select_metrics(scope: &Scope, kind: Kind, filter: Option<Vec<usize>>, is_split: bool) -> Result<Vec<usize>> {
    let run = &scope.outline.metrics;
    let (option, names) = if kind.is_map() { ("value", &scope.keys.value) } else { ("y", &scope.keys.y) };
    let is_drawable = |&index: &usize| kind != Kind::Winner || run[index].depends_on_projection();
    let index_of = |name: &str| {
        run.iter()
            .position(|metric| metric.name() == name)
            .ok_or_else(|| scope.error(option, unknown_metric(option, name, run)))
    };
    let mut metrics = Vec::new();
    match (names, &filter) {
        (Some(names), _) => {
            for name in &names.0 {
                let index = index_of(name)?;
                if !metrics.contains(&index) && filter.as_ref().is_none_or(|kept| kept.contains(&index)) {
                    metrics.push(index);
                }
            }
        }
        (None, Some(kept)) => metrics.clone_from(kept),
        (None, None) if is_split => metrics.extend((0..run.len()).filter(is_drawable)),
        (None, None) => metrics.push(index_of(Metric::Kl.name())?),
    }
    if metrics.is_empty() {
        return Err(
            scope.error(option, format!("no metric is left to draw. Name one in `{option}` that `where` keeps."))
        );
    }
    if let Some(&index) = metrics.iter().find(|index| !is_drawable(index)) {
        let message =
            format!("`{}` is the same for every projection, so none wins. Use a metric such as `kl`.", run[index]);
        return Err(scope.error(option, message));
    }
    Ok(metrics)
}

fn unknown_metric(option: &str, name: &str, run: &[Metric]) -> String {
    let choices = choices_sentence(name, &run.iter().map(|metric| metric.name()).collect::<Vec<_>>());
    match Metric::from_name(name) {
        Some(Metric::KlWin) => {
            format!("`{option}` is `kl_win`, which is not measured. Add it to `metrics`, and set `baseline`.")
        }
        Some(Metric::KlGain) => {
            format!("`{option}` is `kl_gain`, which needs a baseline. Set `baseline` to a projection's label.")
        }
        Some(_) => {
            format!("`{option}` is `{name}`, which is not measured. Add it to `metrics`, or set `{option}`. {choices}")
        }
        None => format!("`{option}` is `{name}`, which is not a metric. {choices}"),
    }
}
