//! An experiment file as a tree of values that remembers where each came from.
//!
//! Keys here are dotted paths in which an array's items are numbered from 0, such as `projection.1.scale`.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use subspan_engine::{Experiment, InputRoot, explain, join};
use subspan_message::ErrorKind;
use subspan_projection::host::{OptionsError, read_options};
use subspan_results::{Figure, Outline, check_figures, parse_table};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::{Error, Result};

/// The largest experiment file. Larger problems belong in data files.
const MAX_BYTES: u64 = 64 << 20;

/// The longest value that a message quotes in full.
const QUOTE_LENGTH: usize = 60;

/// An experiment that is parsed but not yet checked.
#[derive(Clone, Debug, Default)]
pub struct Document {
    /// The file's name. A document that a command wrote has none, and its lines mean nothing to the user.
    name: Option<String>,
    root: InputRoot,
    pub(crate) table: Table,
    lines: HashMap<String, usize>,
    /// What set a key, such as a flag.
    origins: HashMap<String, String>,
}

impl Document {
    /// Reads an experiment file.
    pub fn read(path: &Path) -> Result<Document> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::data(format!("cannot read the experiment file {name}: {error}")))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::data(format!(
                "{name} is over the limit of 64 MiB; put large data in files of their own"
            )));
        }
        let text = String::from_utf8(bytes)
            .map_err(|_| Error::data(format!("{name} is not UTF-8 text, as TOML must be; save it as UTF-8")))?;
        Document::parse(&text, name, path.parent().unwrap_or(Path::new("")))
    }

    /// From the text of an experiment file. Messages call it `name`, and its relative paths start from `folder`.
    pub fn parse(text: &str, name: String, folder: &Path) -> Result<Document> {
        let text = text.trim_start_matches('\u{feff}');
        let table = parse_table(text).map_err(|problem| Error::data(format!("{name}: {problem}")))?;
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut lines = HashMap::new();
        let spanned = DeValue::Table(DeTable::parse_recoverable(text).0.into_inner());
        record_lines(&spanned, "", &mut |key, offset| {
            lines.insert(key.to_owned(), 1 + line_ends.partition_point(|&end| end < offset));
        });
        Document { name: Some(name), root: InputRoot::at(folder), table, lines, origins: HashMap::new() }
            .with_flat_sweep()
    }

    /// From the keys of an experiment file. Its relative paths start from the working folder.
    pub fn of_table(table: Table) -> Result<Document> {
        Document { table, ..Document::default() }.with_flat_sweep()
    }

    /// Replaces the document's keys by those of `experiment`, and keeps their recorded origins.
    pub fn describe(&mut self, experiment: &Experiment) -> Result<()> {
        (self.table, self.root) = (experiment.to_table()?, experiment.root.clone());
        Ok(())
    }

    /// Makes messages about `key` start with `origin`, such as the flag that gave it.
    pub fn set_origin(&mut self, key: &str, origin: String) {
        self.origins.insert(key.to_owned(), origin);
    }

    /// The experiment that it describes.
    pub fn experiment(&self) -> Result<Experiment> {
        let experiment = Experiment::from_table(self.table.clone()).map_err(|error| self.locate(error))?;
        Ok(Experiment { root: self.root.clone(), ..experiment })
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
                    return Err(
                        self.locate(Error::setting(&format!("sweep.{key}"), "it is swept twice").remedy("keep one"))
                    );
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
            match (self.origins.get(key), &self.name, self.lines.get(key)) {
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

    /// The tables of a list such as `projection`.
    pub(crate) fn items(&self, list: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.table.get(list).and_then(Value::as_array).into_iter().flatten()
    }

    /// The file's name, as the start of a message.
    fn prefix(&self) -> String {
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

    /// Starts an error's text with where the user wrote the key at fault, and its value: `e.toml, line 3: k = 0: …`.
    pub fn locate(&self, error: Error) -> Error {
        if matches!(error.kind(), ErrorKind::System | ErrorKind::Interrupted) {
            return error;
        }
        let Some(key) = error.place().key.clone() else { return error.preceded_by(self.prefix()) };
        let names_its_cause = error.place().file.is_some() || error.text().settings().next().is_some();
        if self.name.is_none() && names_its_cause {
            return error;
        }
        let shown = key.strip_prefix("sweep.").unwrap_or(&key).split('.').filter(|part| part.parse::<usize>().is_err());
        let shown = shown.collect::<Vec<_>>().join(".");
        // A range is a value, but any other table is a whole section.
        let written = self.value(&key).filter(|value| !value.is_table() || value.get("from").is_some());
        let subject = match error.place().value.clone().or_else(|| written.map(quote)) {
            _ if shown.is_empty() => String::new(),
            _ if self.name.is_none() && self.origins.contains_key(&key) => String::new(),
            Some(text) if text.chars().count() <= QUOTE_LENGTH => format!("{shown} = {text}: "),
            _ => format!("{shown}: "),
        };
        error.preceded_by(format!("{}{subject}", self.place(&key)))
    }

    /// Its `[[figure]]` tables, if it has any, checked against an outline. Nothing else in it is read.
    pub fn figures(&self, outline: &Outline) -> Result<Option<Vec<Figure>>> {
        let Some(value) = self.table.get("figure") else { return Ok(None) };
        let malformed = |error: OptionsError| Error::setting(&join("figure", &error.key), explain(&error));
        let figures = read_options::<Vec<Figure>>(value.clone()).map_err(malformed);
        let checked = figures.and_then(|figures| check_figures(&figures, outline).map(|()| Some(figures)));
        checked.map_err(|error| self.locate(error))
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
