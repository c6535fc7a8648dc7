//! The figures of an experiment that declares none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Figure, Filter, Key, Kind, List, MAX_BARS, MAX_SERIES};
use crate::{Metric, Outline, Value};

/// The main metric against the longest swept key, and against k. There are none without such an axis.
///
/// Up to two other keys become panels, thinned if they are long. The rest are fixed, as each panel's title says.
pub fn default_figures(outline: &Outline) -> Vec<Figure> {
    let metrics = || outline.metrics.iter().copied();
    let main = metrics().find(|&metric| metric == Metric::Kl);
    let Some(metric) = main.or(metrics().find(|metric| metric.depends_on_projection())).or(metrics().next()) else {
        return Vec::new();
    };
    let swept = swept_keys(outline).filter(|key| key.count(outline) > 1);
    let swept = swept.min_by_key(|&key| (!is_numeric(outline, key), Reverse(key.count(outline))));
    let ks = outline.k_count();
    let against = |x, name| figure(outline, name, metric, x);
    match swept {
        None if ks < 2 => Vec::new(),
        None => vec![against(Key::K, metric.to_string())],
        // A few words or values read better as panels of curves against k.
        Some(key) if ks > 2 && key.count(outline) <= 6 && (!is_numeric(outline, key) || key.count(outline) < 4) => {
            vec![against(Key::K, metric.to_string())]
        }
        Some(key) if ks > 4 => vec![against(key, metric.to_string()), against(Key::K, format!("{metric}-by-k"))],
        Some(key) => vec![against(key, metric.to_string())],
    }
}

/// For keys that move together, one that tells their values apart.
fn swept_keys(outline: &Outline) -> impl Iterator<Item = Key> {
    let telling = |leader: Key| leader.members(outline).find(|key| key.is_distinct(outline)).unwrap_or(leader);
    (0..outline.axes.len()).map(Key::Swept).map(telling)
}

fn numbers(outline: &Outline, key: Key) -> Option<Vec<f64>> {
    key.numbers(outline, &(0..key.count(outline)).collect::<Vec<_>>())
}

fn is_numeric(outline: &Outline, key: Key) -> bool {
    numbers(outline, key).is_some()
}

/// At most `limit` values, evenly spread and ending with the last.
fn spread(outline: &Outline, key: Key, limit: usize) -> Vec<Value> {
    let last = key.count(outline) - 1;
    let steps = last.min(limit - 1);
    (0..=steps).map(|step| key.value(outline, (step * last).checked_div(steps).unwrap_or(last))).collect()
}

/// Whether the values span decades, with most of them crowded at the low end of a linear axis.
fn suits_log(mut values: Vec<f64>) -> bool {
    values.sort_by(f64::total_cmp);
    let (low, middle, high) = (values[0], values[(values.len() - 1) / 2], values[values.len() - 1]);
    low > 0.0 && high >= 30.0 * low && middle < 0.2 * high
}

fn figure(outline: &Outline, name: String, metric: Metric, x: Key) -> Figure {
    let others = swept_keys(outline).chain([Key::K]);
    let others: Vec<Key> = others.filter(|&key| key != x && key.count(outline) > 1).collect();
    let mut filters = BTreeMap::new();
    let mut thin = |key: Key, limit: usize| {
        if key.count(outline) > limit {
            for member in key.members(outline).filter(|&member| member == key || !key.is_distinct(outline)) {
                filters.insert(member.name(outline).to_owned(), Filter::Many(spread(outline, member, limit)));
            }
        }
    };
    for (place, &key) in others.iter().enumerate() {
        thin(
            key,
            if others.len() == 1 {
                6
            } else if place < 2 {
                3
            } else {
                1
            },
        );
    }
    thin(Key::Projection, MAX_SERIES);
    let values = numbers(outline, x);
    let is_bars = values.is_none() && x.count(outline) * (Key::Projection.count(outline) + 1) <= MAX_BARS / 4;
    let panels: Vec<String> = others.iter().take(2).map(|key| key.name(outline).to_owned()).collect();
    Figure {
        name,
        kind: is_bars.then_some(Kind::Bars),
        title: Some(outline.title.clone()).filter(|title| !title.is_empty()),
        x: Some(x.name(outline).to_owned()),
        y: Some(metric.name().into()),
        r#where: Some(filters).filter(|filters| !filters.is_empty()),
        panels: Some(List(panels)).filter(|panels| !panels.0.is_empty()),
        floor: (matches!(metric, Metric::Kl | Metric::KlCov) && outline.metrics.contains(&Metric::KlFloor))
            .then_some(true),
        x_log: values.is_some_and(suits_log).then_some(true),
        ..Figure::default()
    }
}
