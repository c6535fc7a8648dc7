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
fn is_style_key(key: &str) -> bool {
    key == "legend" || Style::KEYS.contains(&key)
}

fn projections(experiment: &Table) -> impl Iterator<Item = &Value> {
    experiment.get("projection").and_then(Value::as_array).into_iter().flatten()
}

impl Document {
    /// Copies this document's title, `math`, legends and styles into `results`. Projections are matched by label.
    pub fn apply_appearance(&self, results: &mut Results) -> Result<()> {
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
            let Some(info) = outline.projections.iter_mut().find(|info| info.label == name_of(table)) else { continue };
            info.legend = table.get("legend").and_then(text).unwrap_or(info.legend.clone());
            // A key that the run had, but not in its style, is an option of the projection.
            let stored = projections(&run).find(|stored| name_of(stored) == info.label);
            let mut style = Table::try_from(info.style).unwrap_or_default();
            for key in Style::KEYS {
                if style.remove(key).is_some() || stored.is_none_or(|stored| stored.get(key).is_none()) {
                    style.extend(table.get(key).map(|value| (key.to_owned(), value.clone())));
                }
            }
            info.style = read_style(index, style).map_err(|error| self.locate(error))?;
        }
        Ok(())
    }

    /// The keys that affect the numbers and differ between this document and the experiment that gave `results`.
    pub fn changed_keys(&self, results: &Results, registry: &Registry) -> Vec<String> {
        let Ok(run) = parse_table(&results.experiment) else { return Vec::new() };
        let differs = |edited: &Value, stored: Option<&Value>| !stored.is_some_and(|stored| is_same(edited, stored));
        let is_changed = |key: &&str| self.table.get(*key).is_some_and(|edited| differs(edited, run.get(*key)));
        let mut keys: Vec<String> =
            ["seed", "trials", "baseline"].into_iter().filter(is_changed).map(Into::into).collect();
        let values = |edited: &Value| Values::deserialize(edited.clone()).ok();
        let sizes = |given: &Value| {
            let mut ks = values(given)?.listed("k", true).ok()?;
            if results.outline.zipped_k().is_none() {
                ks.sort_by_key(Value::as_integer);
            }
            Some(ks)
        };
        let edited_k = self.table.get("sweep").and_then(|sweep| sweep.get("k")).or(self.table.get("k"));
        if edited_k.is_some_and(|edited| sizes(edited) != run.get("k").and_then(sizes)) {
            keys.push("k".into());
        }

        let swept = |key: &str| run.get("sweep")?.get(key);
        let edited_sweep = self.table.get("sweep").and_then(Value::as_table);
        let tables = ["data", "model"].map(|name| (name.to_owned(), self.table.get(name), run.get(name)));
        let stored = |edited| projections(&run).find(|stored| name_of(stored) == name_of(edited));
        let labelled = projections(&self.table)
            .map(|edited| (format!("projection.{}", name_of(edited)), Some(edited), stored(edited)));
        for (name, edited, stored) in tables.into_iter().chain(labelled) {
            for (option, value) in edited.and_then(Value::as_table).into_iter().flatten() {
                let key = format!("{name}.{option}");
                let is_unused = (name != "data" && is_style_key(option))
                    || edited_sweep.is_some_and(|sweep| sweep.contains_key(&key));
                if !is_unused && differs(value, stored.and_then(|stored| stored.get(option)).or(swept(&key))) {
                    keys.push(key);
                }
            }
        }
        for (key, edited) in edited_sweep.into_iter().flatten().filter(|(key, _)| *key != "k") {
            let listed = |is_integer| values(edited)?.listed(key, is_integer).ok().map(Value::Array);
            let expanded = |is_integer| if key == ZIP { Some(edited.clone()) } else { listed(is_integer) };
            if [false, true].into_iter().filter_map(expanded).all(|edited| differs(&edited, swept(key))) {
                keys.push(format!("sweep.{key}"));
            }
        }
        if self.is_experiment() {
            let removed = self.removed_keys(&run, registry).into_iter().filter(|key| !keys.contains(key));
            keys.extend(Vec::from_iter(removed.map(|key| format!("{key} (removed)"))));
        }
        keys
    }

    /// The keys that the stored `run` set to other values than their defaults, and that this document no longer has.
    fn removed_keys(&self, run: &Table, registry: &Registry) -> Vec<String> {
        let is_from_files = run.get("data").and_then(|data| data.get("kind")?.as_str()) == Some("files");
        let default_sd = if is_from_files { Value::from("auto") } else { 1.into() };
        let is_swept = |key: &str| self.table.get("sweep").is_some_and(|sweep| sweep.get(key).is_some());
        let is_default = |key: &str, stored: &Value| match key {
            "seed" => is_same(stored, &0.into()),
            "trials" => is_same(stored, &1.into()),
            "noise_sd" | "prior_sd" => is_same(stored, &default_sd),
            "mean" => stored.as_str() == Some("projected"),
            _ => key != "baseline",
        };
        let lacking = |stored: Option<&Value>, edited: Option<&Value>| -> Table {
            let mut table = stored.and_then(Value::as_table).cloned().unwrap_or_default();
            table.retain(|key, _| edited.is_none_or(|edited| edited.get(key).is_none()));
            table
        };
        let top = run.iter().filter(|(key, stored)| !self.table.contains_key(*key) && !is_default(key, stored));
        let mut keys: Vec<String> = top.map(|(key, _)| key.clone()).collect();
        let model = lacking(run.get("model"), self.table.get("model"));
        keys.extend(
            model.iter().filter(|(key, stored)| !is_default(key, stored)).map(|(key, _)| format!("model.{key}")),
        );
        keys.extend(lacking(run.get("sweep"), self.table.get("sweep")).keys().map(|key| format!("sweep.{key}")));
        let edited_of = |stored| projections(&self.table).find(|edited| name_of(edited) == name_of(stored));
        let labelled =
            projections(run).map(|stored| (format!("projection.{}", name_of(stored)), stored, edited_of(stored)));
        let data = run.get("data").map(|stored| ("data".to_owned(), stored, self.table.get("data")));
        for (name, stored, edited) in data.into_iter().chain(labelled) {
            let kind = stored.get("kind").and_then(Value::as_str).unwrap_or_default();
            if edited.is_none() {
                keys.push(name);
                continue;
            }
            for (option, value) in lacking(Some(stored), edited) {
                let mut others = lacking(Some(stored), None);
                others.retain(|key, _| {
                    key != option
                        && !["kind", "label", "stream"].contains(&key)
                        && (name == "data" || !is_style_key(key))
                });
                let is_changed = match option.as_str() {
                    "kind" | "label" => false,
                    _ if name != "data" && is_style_key(&option) => false,
                    "stream" => value.as_str() != Some(kind),
                    _ => registry
                        .filled(name == "data", kind, others)
                        .is_some_and(|default| !default.get(&option).is_some_and(|default| is_same(default, &value))),
                };
                keys.extend(is_changed.then(|| format!("{name}.{option}")));
            }
        }
        keys.retain(|key| !is_swept(key));
        keys
    }
}
