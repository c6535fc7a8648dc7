//! `--set KEY=VALUE`.

use toml::{Table, Value};

use crate::document::unknown;
use crate::{Document, Error, Result};

impl Document {
    /// Applies one `KEY=VALUE`. The value is TOML, or else a bare word. Setting a swept key replaces its values.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let flag = format!("--set {assignment}");
        let refuse = |message: String| Error::Input(format!("{flag}: {message}"));
        let (key, text) =
            assignment.split_once('=').ok_or_else(|| refuse("write KEY=VALUE, such as data.delta=2".into()))?;
        let (key, text) = (key.trim().replace(['"', '\''], ""), text.trim());
        let value = text.parse().ok().filter(|value: &Value| !value.is_datetime()).unwrap_or_else(|| text.into());

        let is_swept = self.table.get("sweep").is_some_and(|sweep| sweep.get(&key).is_some());
        let mut path: Vec<String> = match key.strip_prefix("sweep.").or(is_swept.then_some(&key)) {
            Some(swept) => vec!["sweep".into(), swept.into()],
            None => key.split('.').map(String::from).collect(),
        };
        if let [list, name, _, ..] = &mut path[..]
            && (list == "projection" || list == "figure")
        {
            let items = self.table.get(list).and_then(Value::as_array).into_iter().flatten();
            let names: Vec<&str> = items.map(name_of).collect();
            let what = if list == "figure" { "figure" } else { "label" };
            let index = names
                .iter()
                .position(|known| known == name)
                .ok_or_else(|| refuse(unknown(what, name, names.iter().copied())))?;
            *name = index.to_string();
        }
        let mut root = Value::Table(std::mem::take(&mut self.table));
        let found = slot(&mut root, &path).map(|slot| *slot = value);
        self.table = root.try_into().unwrap_or_default();
        found.ok_or_else(|| {
            refuse("no such key can be set; use one such as trials, data.delta or projection.LABEL.scale".into())
        })?;
        self.flags.insert(path.join("."), flag);
        Ok(())
    }
}

/// A projection's label, or a figure's name.
fn name_of(item: &Value) -> &str {
    ["label", "name", "kind"].iter().find_map(|key| item.get(key)?.as_str()).unwrap_or_default()
}

/// The place of a key, with any missing tables made on the way.
fn slot<'a>(root: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |value, part| match value {
        Value::Table(table) if !part.is_empty() => Some(table.entry(part).or_insert(Table::new().into())),
        Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
        _ => None,
    })
}
