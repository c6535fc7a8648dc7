//! What `plot` takes from a file, and what it cannot take without a new run.

use serde::Deserialize;
use subspan_engine::{Values, scalar};
use subspan_results::{Outline, Results, parse_table};
use toml::{Table, Value};

use crate::Document;
use crate::assignment::name_of;

/// Whether two values mean the same, as 1 and 1.0 do, or a list of one and its item.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Array(list), one) | (one, Value::Array(list)) => matches!(&list[..], [item] if is_same(item, one)),
        _ => scalar(a).zip(scalar(b)).map_or(a == b, |(a, b)| a.to_string() == b.to_string()),
    }
}

fn projections(experiment: &Table) -> impl Iterator<Item = &Value> {
    experiment.get("projection").and_then(Value::as_array).into_iter().flatten()
}

impl Document {
    /// Gives an outline this document's title, and its legends for the projections of the same labels.
    pub fn recaption(&self, outline: &mut Outline) {
        let text = |value: &Value| value.as_str().map(String::from);
        outline.title = self.table.get("title").and_then(text).unwrap_or(outline.title.clone());
        for table in projections(&self.table) {
            let own = outline.projections.iter_mut().find(|projection| projection.label == name_of(table));
            if let (Some(projection), Some(legend)) = (own, table.get("legend").and_then(text)) {
                projection.legend = legend;
            }
        }
    }

    /// The keys that decide numbers, and that this document sets otherwise than the run of `results` did.
    pub fn departures(&self, results: &Results) -> Vec<String> {
        let Ok(run) = parse_table(&results.experiment) else { return Vec::new() };
        let differs = |own: &Value, ran: Option<&Value>| !ran.is_some_and(|ran| is_same(own, ran));
        let is_changed = |key: &&str| self.table.get(*key).is_some_and(|own| differs(own, run.get(*key)));
        let mut keys: Vec<String> =
            ["seed", "trials", "baseline"].into_iter().filter(is_changed).map(Into::into).collect();
        let values = |own: &Value| Values::deserialize(own.clone()).ok();
        if self
            .table
            .get("k")
            .is_some_and(|own| values(own).and_then(|ks| ks.sizes().ok()).as_ref() != Some(&results.outline.ks))
        {
            keys.push("k".into());
        }

        let swept = |key: &str| run.get("sweep")?.get(key);
        let own_sweep = self.table.get("sweep").and_then(Value::as_table);
        let tables = ["data", "model"].map(|name| (name.to_owned(), self.table.get(name), run.get(name)));
        let ran = |own| projections(&run).find(|ran| name_of(ran) == name_of(own));
        let labelled =
            projections(&self.table).map(|own| (format!("projection.{}", name_of(own)), Some(own), ran(own)));
        for (name, own, ran) in tables.into_iter().chain(labelled) {
            for (option, value) in own.and_then(Value::as_table).into_iter().flatten() {
                let key = format!("{name}.{option}");
                let is_unused = option == "legend" || own_sweep.is_some_and(|sweep| sweep.contains_key(&key));
                if !is_unused && differs(value, ran.and_then(|ran| ran.get(option)).or(swept(&key))) {
                    keys.push(key);
                }
            }
        }
        for (key, own) in own_sweep.into_iter().flatten() {
            let expanded = |is_integer| values(own)?.expand(key, is_integer).ok().map(Value::Array);
            if [false, true].into_iter().filter_map(expanded).all(|own| differs(&own, swept(key))) {
                keys.push(format!("sweep.{key}"));
            }
        }
        keys
    }
}
