//! An experiment file as a tree of values that remembers where each came from.
//!
//! Keys here are dotted paths in which an array's items are numbered from 0, such as `projection.1.scale`.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use subspan_message::{Text, text};
use subspan_projection::host::OptionsError;
use subspan_results::{Figure, FigureError, nearest, parse_table};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::{Error, Result};

/// The largest experiment file. Larger problems belong in data files.
const MOST_BYTES: u64 = 64 << 20;

/// The longest value that a message quotes in full.
const QUOTE_LENGTH: usize = 60;

/// An experiment that is parsed but not yet checked.
#[derive(Clone, Debug)]
pub struct Document {
    /// The file's name. A document that a command wrote has none, and its lines mean nothing to the user.
    name: Option<String>,
    /// Where its relative paths start.
    pub(crate) folder: PathBuf,
    pub(crate) table: Table,
    lines: HashMap<String, usize>,
    /// The flag that set a key.
    pub(crate) flags: HashMap<String, String>,
}

impl Document {
    /// Reads an experiment file.
    pub fn read(path: &Path) -> Result<Document> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::data(format!("cannot read the experiment file {name}: {error}")))?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(Error::data(format!(
                "{name} is over the limit of 64 MiB; put large data in files of their own"
            )));
        }
        let text = String::from_utf8(bytes)
            .map_err(|_| Error::data(format!("{name} is not UTF-8 text, as TOML must be; save it as UTF-8")))?;
        let text = text.trim_start_matches('\u{feff}');
        let table = parse_table(text).map_err(|problem| Error::data(format!("{name}: {problem}")))?;
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut lines = HashMap::new();
        let spanned = DeValue::Table(DeTable::parse_recoverable(text).0.into_inner());
        record_lines(&spanned, "", &mut |key, offset| {
            lines.insert(key.to_owned(), 1 + line_ends.partition_point(|&end| end < offset));
        });
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Document { name: Some(name), folder, table, lines, flags: HashMap::new() }.with_flat_sweep()
    }

    /// An experiment that a command made. Its paths start from the working folder.
    pub fn from_table(table: Table) -> Document {
        Document { name: None, folder: PathBuf::new(), table, lines: HashMap::new(), flags: HashMap::new() }
    }

    /// Makes messages about `key` name the flag that gave it.
    pub fn credit(&mut self, key: &str, flag: String) {
        self.flags.insert(key.to_owned(), flag);
    }

    /// Spells every swept key as one quoted key, whether it was quoted or dotted.
    fn with_flat_sweep(mut self) -> Result<Document> {
        let Some(Value::Table(sweep)) = self.table.get_mut("sweep") else { return Ok(self) };
        let mut pending: Vec<(String, Value)> = std::mem::take(sweep).into_iter().rev().collect();
        while let Some((key, value)) = pending.pop() {
            let depth = match key.split('.').next() {
                Some("projection") => 3,
                Some("data" | "model") => 2,
                _ => 1,
            };
            match value {
                Value::Table(inner) if key.split('.').count() < depth => {
                    pending.extend(inner.into_iter().rev().map(|(name, value)| (format!("{key}.{name}"), value)));
                }
                _ if sweep.contains_key(&key) => {
                    return Err(self.error(&format!("sweep.{key}"), "it is swept twice; keep one"));
                }
                value => drop(sweep.insert(key, value)),
            }
        }
        Ok(self)
    }

    /// The file and line of a key, or of its nearest parent, as the start of a message.
    fn place(&self, key: &str) -> String {
        let parents = std::iter::successors(Some(key), |key| key.rsplit_once('.').map(|(parent, _)| parent));
        for key in parents {
            match (self.flags.get(key), &self.name, self.lines.get(key)) {
                (Some(flag), ..) => return format!("{flag}: "),
                (_, Some(name), Some(line)) => return format!("{name}, line {line}: "),
                _ => {}
            }
        }
        self.prefix()
    }

    /// Whether it is a whole experiment, rather than some figures.
    pub fn is_experiment(&self) -> bool {
        self.table.contains_key("data")
    }

    pub(crate) fn has_lines(&self) -> bool {
        self.name.is_some()
    }

    /// The file's name, as the start of a message.
    pub(crate) fn prefix(&self) -> String {
        self.name.as_ref().map_or(String::new(), |name| format!("{name}: "))
    }

    fn value(&self, key: &str) -> Option<&Value> {
        if let Some(swept) = key.strip_prefix("sweep.") {
            return self.table.get("sweep")?.get(swept);
        }
        let mut parts = key.split('.');
        let first = self.table.get(parts.next()?)?;
        parts.try_fold(first, |value, part| {
            part.parse().ok().and_then(|index: usize| value.get(index)).or(value.get(part))
        })
    }

    /// An error that names the place, the key and its value. `message` gives the remedy.
    pub(crate) fn error(&self, key: &str, message: impl Into<Text>) -> Error {
        self.error_about(key, self.value(key), message)
    }

    /// The same, about one of a swept key's values.
    pub(crate) fn error_about(&self, key: &str, value: Option<&Value>, message: impl Into<Text>) -> Error {
        let shown = key.strip_prefix("sweep.").unwrap_or(key).split('.').filter(|part| part.parse::<usize>().is_err());
        let shown = shown.collect::<Vec<_>>().join(".");
        let subject = match value.map(quote) {
            _ if shown.is_empty() => String::new(),
            _ if self.name.is_none() && self.flags.contains_key(key) => String::new(),
            Some(text) if text.chars().count() <= QUOTE_LENGTH => format!("{shown} = {text}: "),
            _ => format!("{shown}: "),
        };
        Error::setting(key, text!("{}{subject}{}", self.place(key), message))
    }

    /// Deserialises the value at `key`.
    pub(crate) fn parse<T: DeserializeOwned>(&self, key: &str, value: Value) -> Result<T> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let (inner, message) = explain(&error);
            self.error(&join(key, &inner), message)
        })
    }

    /// Refuses infinite and NaN numbers anywhere.
    pub(crate) fn check_finite(&self) -> Result<()> {
        fn find(value: &Value) -> Option<String> {
            match value {
                Value::Float(number) if !number.is_finite() => Some(String::new()),
                Value::Array(items) => {
                    items.iter().enumerate().find_map(|(i, item)| Some(join(&i.to_string(), &find(item)?)))
                }
                Value::Table(table) => table.iter().find_map(|(key, item)| Some(join(key, &find(item)?))),
                _ => None,
            }
        }
        match self.table.iter().find_map(|(key, value)| Some(join(key, &find(value)?))) {
            Some(key) => Err(self.error(&key, "give a finite number")),
            None => Ok(()),
        }
    }

    /// Its `[[figure]]` tables, if it has any, checked against an outline. Nothing else in it is read.
    pub fn figures(&self, outline: &subspan_results::Outline) -> Result<Option<Vec<Figure>>> {
        let Some(value) = self.table.get("figure") else { return Ok(None) };
        let figures: Vec<Figure> = self.parse("figure", value.clone())?;
        subspan_results::check_figures(&figures, outline).map_err(|FigureError { figure, panel, key, message }| {
            let (figure, key) = (format!("figure.{figure}"), key.unwrap_or_default());
            let in_panel = panel.map(|panel| join(&format!("{figure}.panel.{panel}"), &key));
            let in_figure = join(&figure, &key);
            let is_inherited = |own: &String| self.value(own).is_none() && self.value(&in_figure).is_some();
            self.error_about(&in_panel.filter(|own| !is_inherited(own)).unwrap_or(in_figure.clone()), None, message)
        })?;
        Ok(Some(figures))
    }
}

/// TOML would write 1e300 out in full.
fn quote(value: &Value) -> String {
    value
        .as_float()
        .filter(|number| number.is_finite())
        .map_or_else(|| value.to_string(), |number| format!("{number:?}"))
}

fn record_lines(value: &DeValue<'_>, path: &str, record: &mut dyn FnMut(&str, usize)) {
    let mut visit = |part: &str, offset: usize, value: &DeValue<'_>| {
        let path = join(path, part);
        record(&path, offset);
        record_lines(value, &path, record);
    };
    match value {
        DeValue::Table(table) => {
            table.iter().for_each(|(key, value)| visit(key.get_ref(), key.span().start, value.get_ref()))
        }
        DeValue::Array(items) => {
            // A row's line is near enough for its numbers, and a matrix has too many to list.
            let nested =
                items.iter().enumerate().filter(|(_, item)| item.get_ref().is_array() || item.get_ref().is_table());
            nested.for_each(|(index, item)| visit(&index.to_string(), item.span().start, item.get_ref()));
        }
        _ => {}
    }
}

pub(crate) fn join(parent: &str, child: &str) -> String {
    if parent.is_empty() || child.is_empty() { format!("{parent}{child}") } else { format!("{parent}.{child}") }
}

/// That `word` is no known `what`, with the nearest of the `known` and their list.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(word, known.iter().copied()) {
        Some(nearest) => format!("unknown {what}; did you mean `{nearest}`? The choices are {}", known.join(", ")),
        None if known.is_empty() => format!("unknown {what}; there are none here, so remove it"),
        None => format!("unknown {what}; the choices are {}", known.join(", ")),
    }
}

/// The key that serde blames, and its message in a user's words.
pub(crate) fn explain(error: &OptionsError) -> (String, String) {
    let key = error.path().iter().fold(String::new(), |path, segment| match segment {
        Segment::Seq { index } => join(&path, &index.to_string()),
        Segment::Map { key } => join(&path, key),
        _ => path,
    });
    let message = error.inner().message();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let message = if message.starts_with("unknown field") {
        unknown("key", quoted.next().unwrap_or_default(), quoted)
    } else if message.starts_with("unknown variant") {
        unknown("value", quoted.next().unwrap_or_default(), quoted)
    } else if message.starts_with("missing field") {
        format!("`{}` is missing; add it", quoted.next().unwrap_or_default())
    } else if message == "invalid type: map, expected a sequence" {
        "expected a list; for a list of tables, write each header with double brackets, as in [[figure]]".into()
    } else if message.starts_with("invalid type: unit variant") {
        "expected a word in quotes".into()
    } else {
        let words = [
            ("usize", "a whole number, 0 or more"),
            ("u64", "a whole number, 0 or more"),
            ("f64", "a number"),
            ("a sequence", "a list"),
            ("a map", "a table"),
        ];
        let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
        match expected
            .map(|expected| words.iter().find(|(rust, _)| *rust == expected).map_or(expected, |(_, plain)| plain))
        {
            Some(expected) if expected.starts_with("struct ") => "expected a table".into(),
            Some(expected) if expected.starts_with("a whole") && message.contains("floating point") => {
                format!("expected {expected}, written with no point or exponent")
            }
            Some(expected) => format!("expected {expected}"),
            None => message.into(),
        }
    };
    (key, message)
}
