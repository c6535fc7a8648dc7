//! `KEY=VALUE`, which changes one key of a document. The key's own type says how the value is read.

use subspan_engine::{Experiment, ModelSettings, OptionInfo, OptionList, ProjectionSpec, Registry, unknown};
use subspan_message::ErrorKind;
use subspan_results::{Figure, parse_value};
use toml::{Table, Value};

use crate::{Document, Error, Result};

const MAX_KEY_PARTS: usize = 16;

/// One key, and the text of its new value.
#[derive(Clone, Debug)]
pub struct Assignment {
    path: Vec<String>,
    text: String,
    /// What messages call it.
    origin: String,
}

impl Assignment {
    /// Reads `KEY=VALUE`. Messages about it start with `origin`, which is how the user wrote it.
    pub fn parse(written: &str, origin: String) -> Result<Assignment> {
        let (key, text) =
            written.split_once('=').ok_or_else(|| refusal(&origin, "write KEY=VALUE, such as data.delta=2"))?;
        let path: Vec<String> = key.trim().replace(['"', '\''], "").split('.').map(String::from).collect();
        if path.len() > MAX_KEY_PARTS {
            return Err(refusal(&origin, &format!("a key has at most {MAX_KEY_PARTS} parts")));
        }
        Ok(Assignment { path, text: text.trim().to_owned(), origin })
    }

    /// Whether it changes a key of one figure, which must then exist.
    pub fn edits_a_figure(&self) -> bool {
        matches!(&self.path[..], [list, _, ..] if list == "figure")
    }
}

fn refusal(origin: &str, problem: &str) -> Error {
    Error::new(ErrorKind::Setting, format!("{origin}: {problem}"))
}

impl Document {
    /// Applies an assignment. Setting a swept key replaces its values.
    pub fn set(&mut self, Assignment { path, text, origin }: &Assignment, registry: &Registry) -> Result<()> {
        let refuse = |problem: String| refusal(origin, &problem);
        let (is_swept, key) = match &path[..] {
            [sweep, key @ ..] if sweep == "sweep" && !key.is_empty() => (true, key),
            key => (self.table.get("sweep").is_some_and(|sweep| sweep.get(key.join(".")).is_some()), key),
        };
        let value = value_of(text, self.option(key, registry).as_ref(), is_swept).map_err(refuse)?;
        let mut path = if is_swept { vec!["sweep".into(), key.join(".")] } else { key.to_vec() };
        if let [list, name, _, ..] = &mut path[..]
            && (list == "projection" || list == "figure")
        {
            let names: Vec<&str> = self.items(list).map(name_of).collect();
            let what = if list == "figure" { "figure" } else { "label" };
            let index = names.iter().position(|known| known == name);
            *name = index.ok_or_else(|| refuse(unknown(what, name, names)))?.to_string();
        }
        if let [word] = &path[..] {
            let has_it = |section: &&str| self.option(&[section.to_string(), word.clone()], registry).is_some();
            if let Some(section) = ["data", "model"].into_iter().find(has_it) {
                return Err(refuse(format!("unknown key; did you mean `{section}.{word}`?")));
            }
        }
        let mut root = Value::Table(std::mem::take(&mut self.table));
        let found = slot(&mut root, &path).map(|slot| *slot = value);
        self.table = root.try_into().unwrap_or_default();
        found.ok_or_else(|| {
            refuse("no such key can be set; use one such as trials, data.delta or projection.LABEL.scale".into())
        })?;
        self.set_origin(&path.join("."), origin.clone());
        Ok(())
    }

    /// What the key at `path` takes, if it is a known one.
    fn option(&self, path: &[String], registry: &Registry) -> Option<OptionInfo> {
        let (key, owners) = path.split_last()?;
        let list = match Vec::from_iter(owners.iter().map(String::as_str))[..] {
            [] => OptionList::of::<Experiment>(),
            ["model"] => OptionList::of::<ModelSettings>(),
            ["data"] => registry.data_options(self.table.get("data")?.get("kind")?.as_str()?)?,
            ["figure", _] | ["figure", _, "panel", _] => OptionList::of::<Figure>(),
            ["projection", label] => {
                let item = self.items("projection").find(|item| name_of(item) == label);
                let entry = item.and_then(|item| registry.projections.find(item.get("kind")?.as_str()?));
                let of_kind =
                    entry.map(|entry| OptionList::new(&entry.schema)).filter(|of_kind| of_kind.find(key).is_some());
                of_kind.unwrap_or_else(OptionList::of::<ProjectionSpec>)
            }
            _ => return None,
        };
        list.find(key).cloned()
    }
}

/// TOML, or else what a shell user would mean by `text` for such an `option`.
fn value_of(text: &str, option: Option<&OptionInfo>, is_swept: bool) -> Result<Value, String> {
    let takes = |test: fn(&OptionInfo) -> bool| option.is_some_and(test);
    let is_only_text = takes(|option| option.takes_text && !option.takes_number && !option.takes_list);
    // Rows and columns are named by a number or by text with commas of its own, and a separator may be a comma.
    let has_own_commas = takes(|option| option.takes_text && option.takes_number) || text == ",";
    let is_only_a_list = takes(|option| option.takes_list && !option.takes_text && !option.takes_number);
    let bare = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
    let items = || bare.split(',').map(str::trim);
    Ok(match parse_value(text)? {
        Some(Value::String(quoted)) => quoted.into(),
        _ if is_only_text && !is_swept => text.into(),
        Some(value) if !value.is_datetime() => value,
        _ if (is_swept && !has_own_commas) || is_only_a_list => {
            Vec::from_iter(items().map(|item| simple(item).unwrap_or(item.into()))).into()
        }
        _ if has_own_commas && !takes(|option| option.takes_list) => simple(text).unwrap_or(text.into()),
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
