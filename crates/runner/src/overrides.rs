//! `--set KEY=VALUE`.

use subspan_projection::host::inline_schema;
use subspan_results::parse_value;
use toml::{Table, Value};

use crate::catalogue::Kind;
use crate::document::unknown;
use crate::plan::spec::Model;
use crate::{Document, Error, Result};

const MOST_KEY_PARTS: usize = 16;

impl Document {
    /// Applies one `KEY=VALUE`. The value is TOML, or else a bare word. Setting a swept key replaces its values.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let flag = format!("--set {assignment}");
        let refuse = |message: String| Error::data(format!("{flag}: {message}"));
        let (key, text) =
            assignment.split_once('=').ok_or_else(|| refuse("write KEY=VALUE, such as data.delta=2".into()))?;
        let (key, text) = (key.trim().replace(['"', '\''], ""), text.trim());
        let is_swept = self.table.get("sweep").is_some_and(|sweep| sweep.get(&key).is_some());
        let value = value_of(&key, text, is_swept || key.starts_with("sweep.")).map_err(refuse)?;
        let mut path: Vec<String> = match key.strip_prefix("sweep.").or(is_swept.then_some(&key)) {
            Some(swept) => vec!["sweep".into(), swept.into()],
            None => key.split('.').map(String::from).collect(),
        };
        if path.len() > MOST_KEY_PARTS {
            return Err(refuse(format!("a key has at most {MOST_KEY_PARTS} parts")));
        }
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
        if let [word] = &path[..]
            && let Some(section) = ["data", "model"].iter().find(|section| self.has_option(section, word))
        {
            return Err(refuse(format!("unknown key; did you mean `{section}.{word}`?")));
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

    fn has_option(&self, section: &str, option: &str) -> bool {
        let data = || Kind::of_data(self.table.get("data")?.get("kind")?.as_str()?);
        let kind = if section == "data" { data() } else { Some(Kind::new(&inline_schema::<Model>())) };
        kind.is_some_and(|kind| kind.settings.iter().any(|setting| setting.key == option))
    }
}

/// TOML, or else what a shell user would mean: text for a caption, and a list for numbers, metrics or swept words.
fn value_of(key: &str, text: &str, is_swept: bool) -> std::result::Result<Value, String> {
    let is_caption = ["title", "legend", "_label"].iter().any(|end| key.ends_with(end));
    let has_own_commas =
        ["_rows", ".split", ".drop", ".target", ".na", ".delimiter"].iter().any(|end| key.ends_with(end));
    let bare = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
    let items = || bare.split(',').map(str::trim);
    Ok(match parse_value(text)? {
        Some(value) if value.is_str() || !(is_caption || value.is_datetime()) => value,
        _ if is_caption => text.into(),
        _ if (is_swept && !has_own_commas) || key == "metrics" => {
            Vec::from_iter(items().map(|item| simple(item).unwrap_or(item.into()))).into()
        }
        _ => {
            simple(text).or_else(|| items().map(simple).collect::<Option<_>>().map(Value::Array)).unwrap_or(text.into())
        }
    })
}

/// A number, also as in `.5`, or true or false.
fn simple(text: &str) -> Option<Value> {
    let as_toml = parse_value(text).ok()?.filter(|value| value.is_integer() || value.is_float() || value.is_bool());
    as_toml.or_else(|| text.parse().ok().filter(|_| text.contains('.')).map(Value::Float))
}

/// A projection's label, or a figure's name.
pub(crate) fn name_of(item: &Value) -> &str {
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
