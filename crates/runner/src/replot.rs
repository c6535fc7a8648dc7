//! What `plot` takes from a file, and what it cannot take without a new run.

use serde::Deserialize;
use subspan_engine::{Registry, Values, ZIP, read_style, scalar};
use subspan_message::{Error, Result};
use subspan_results::{Results, Style, parse_table};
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

/// Whether a projection's key changes only how it is drawn.
fn is_looks(key: &str) -> bool {
    key == "legend" || Style::KEYS.contains(&key)
}

fn projections(experiment: &Table) -> impl Iterator<Item = &Value> {
    experiment.get("projection").and_then(Value::as_array).into_iter().flatten()
}

impl Document {
    /// Gives results this document's title and `math`, and its legends and styles for the projections of the same labels.
    pub fn recaption(&self, results: &mut Results) -> Result<()> {
        let (run, outline) = (parse_table(&results.experiment).unwrap_or_default(), &mut results.outline);
        let text = |value: &Value| value.as_str().map(String::from);
        outline.title = self.table.get("title").and_then(text).unwrap_or(outline.title.clone());
        outline.has_math = match self.table.get("math") {
            Some(math) => {
                math.as_bool().ok_or_else(|| self.locate(Error::setting("math", "expected true or false")))?
            }
            None => outline.has_math && !self.is_experiment(),
        };
        for (index, table) in projections(&self.table).enumerate() {
            let Some(own) = outline.projections.iter_mut().find(|own| own.label == name_of(table)) else { continue };
            own.legend = table.get("legend").and_then(text).unwrap_or(own.legend.clone());
            // A key that the run had, but not in its style, is an option of the projection.
            let ran = projections(&run).find(|ran| name_of(ran) == own.label);
            let mut style = Table::try_from(own.style).unwrap_or_default();
            for key in Style::KEYS {
                if style.remove(key).is_some() || ran.is_none_or(|ran| ran.get(key).is_none()) {
                    style.extend(table.get(key).map(|value| (key.to_owned(), value.clone())));
                }
            }
            own.style = read_style(index, style).map_err(|error| self.locate(error))?;
        }
        Ok(())
    }

    /// The keys that decide numbers, and that this document sets otherwise than the run of `results` did.
    pub fn departures(&self, results: &Results, registry: &Registry) -> Vec<String> {
        let Ok(run) = parse_table(&results.experiment) else { return Vec::new() };
        let differs = |own: &Value, ran: Option<&Value>| !ran.is_some_and(|ran| is_same(own, ran));
        let is_changed = |key: &&str| self.table.get(*key).is_some_and(|own| differs(own, run.get(*key)));
        let mut keys: Vec<String> =
            ["seed", "trials", "baseline"].into_iter().filter(is_changed).map(Into::into).collect();
        let values = |own: &Value| Values::deserialize(own.clone()).ok();
        let sizes = |given: &Value| {
            let mut ks = values(given)?.listed("k", true).ok()?;
            if results.outline.zipped_k().is_none() {
                ks.sort_by_key(Value::as_integer);
            }
            Some(ks)
        };
        let own_k = self.table.get("sweep").and_then(|sweep| sweep.get("k")).or(self.table.get("k"));
        if own_k.is_some_and(|own| sizes(own) != run.get("k").and_then(sizes)) {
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
                let is_unused =
                    (name != "data" && is_looks(option)) || own_sweep.is_some_and(|sweep| sweep.contains_key(&key));
                if !is_unused && differs(value, ran.and_then(|ran| ran.get(option)).or(swept(&key))) {
                    keys.push(key);
                }
            }
        }
        for (key, own) in own_sweep.into_iter().flatten().filter(|(key, _)| *key != "k") {
            let listed = |is_integer| values(own)?.listed(key, is_integer).ok().map(Value::Array);
            let expanded = |is_integer| if key == ZIP { Some(own.clone()) } else { listed(is_integer) };
            if [false, true].into_iter().filter_map(expanded).all(|own| differs(&own, swept(key))) {
                keys.push(format!("sweep.{key}"));
            }
        }
        if self.is_experiment() {
            let removed = self.removals(&run, registry).into_iter().filter(|key| !keys.contains(key));
            keys.extend(Vec::from_iter(removed.map(|key| format!("{key} (removed)"))));
        }
        keys
    }

    /// The keys that it lacks, and that the `run` had at other values than their defaults.
    fn removals(&self, run: &Table, registry: &Registry) -> Vec<String> {
        let is_from_files = run.get("data").and_then(|data| data.get("kind")?.as_str()) == Some("files");
        let usual_sd = if is_from_files { Value::from("auto") } else { 1.into() };
        let is_swept = |key: &str| self.table.get("sweep").is_some_and(|sweep| sweep.get(key).is_some());
        let is_usual = |key: &str, ran: &Value| match key {
            "seed" => is_same(ran, &0.into()),
            "trials" => is_same(ran, &1.into()),
            "noise_sd" | "prior_sd" => is_same(ran, &usual_sd),
            "mean" => ran.as_str() == Some("projected"),
            _ => key != "baseline",
        };
        let lacking = |ran: Option<&Value>, own: Option<&Value>| -> Table {
            let mut table = ran.and_then(Value::as_table).cloned().unwrap_or_default();
            table.retain(|key, _| own.is_none_or(|own| own.get(key).is_none()));
            table
        };
        let top = run.iter().filter(|(key, ran)| !self.table.contains_key(*key) && !is_usual(key, ran));
        let mut keys: Vec<String> = top.map(|(key, _)| key.clone()).collect();
        let model = lacking(run.get("model"), self.table.get("model"));
        keys.extend(model.iter().filter(|(key, ran)| !is_usual(key, ran)).map(|(key, _)| format!("model.{key}")));
        keys.extend(lacking(run.get("sweep"), self.table.get("sweep")).keys().map(|key| format!("sweep.{key}")));
        let own_of = |ran| projections(&self.table).find(|own| name_of(own) == name_of(ran));
        let labelled = projections(run).map(|ran| (format!("projection.{}", name_of(ran)), ran, own_of(ran)));
        let data = run.get("data").map(|ran| ("data".to_owned(), ran, self.table.get("data")));
        for (name, ran, own) in data.into_iter().chain(labelled) {
            let kind = ran.get("kind").and_then(Value::as_str).unwrap_or_default();
            if own.is_none() {
                keys.push(name);
                continue;
            }
            for (option, value) in lacking(Some(ran), own) {
                let mut others = lacking(Some(ran), None);
                others.retain(|key, _| {
                    key != option && !["kind", "label", "stream"].contains(&key) && (name == "data" || !is_looks(key))
                });
                let is_changed = match option.as_str() {
                    "kind" | "label" => false,
                    _ if name != "data" && is_looks(&option) => false,
                    "stream" => value.as_str() != Some(kind),
                    _ => registry
                        .filled(name == "data", kind, others)
                        .is_some_and(|usual| !usual.get(&option).is_some_and(|usual| is_same(usual, &value))),
                };
                keys.extend(is_changed.then(|| format!("{name}.{option}")));
            }
        }
        keys.retain(|key| !is_swept(key));
        keys
    }
}
