//! One panel's keys with what it inherits, and where an error about them belongs.

use subspan_message::{Error, Result, choices_sentence};

use super::{Figure, Key, List, Panel};
use crate::Outline;

pub(super) struct Scope<'a> {
    pub outline: &'a Outline,
    figure: usize,
    /// `None` for a figure without `[[figure.panel]]`.
    pub panel: Option<usize>,
    /// The keys of this table itself.
    pub own: Panel,
    /// The figure's keys.
    pub inherited: Panel,
    /// The keys in force.
    pub keys: Panel,
}

impl<'a> Scope<'a> {
    /// One for each `[[figure.panel]]`, or else one for the figure.
    pub fn all(figure: &Figure, index: usize, outline: &'a Outline) -> Vec<Scope<'a>> {
        let shared = Panel { title: None, ..figure.shared_keys() };
        let scope = |panel, own: Panel, mut inherited: Panel| {
            // A label names one quantity, so it does not pass to a panel that shows another.
            if own.x.is_some() && inherited.x.is_some() && own.x != inherited.x {
                inherited.x_label = None;
            }
            if own.y.is_some() && inherited.y.is_some() && own.y != inherited.y {
                inherited.y_label = None;
            }
            Scope { outline, figure: index, panel, keys: own.or(&inherited), own, inherited }
        };
        if figure.panel.is_empty() {
            return vec![scope(None, shared, Panel::default())];
        }
        figure.panel.iter().enumerate().map(|(panel, own)| scope(Some(panel), own.clone(), shared.clone())).collect()
    }

    /// An error at the table that sets `key`, or at this one if none does.
    pub fn error(&self, key: &str, message: impl Into<String>) -> Error {
        self.error_in(!self.own.sets(key) && self.inherited.sets(key), key, message)
    }

    pub fn error_in(&self, is_inherited: bool, key: &str, message: impl Into<String>) -> Error {
        let panel = self.panel.filter(|_| !is_inherited).map(|panel| format!(".panel.{panel}")).unwrap_or_default();
        let key = if self.keys.sets(key) { format!(".{key}") } else { String::new() };
        Error::setting(&format!("figure.{}{panel}{key}", self.figure), message.into())
    }

    /// Refuses `keys` in this table. Inherited ones may be meant for other panels, and are ignored.
    pub fn refuse(&self, keys: &[&str], reason: &str) -> Result<()> {
        match keys.iter().find(|key| self.own.sets(key)) {
            Some(key) => Err(self.error(key, format!("`{key}` does not apply: {reason}. Remove it."))),
            None => Ok(()),
        }
    }

    /// The key called `name`, among those that `allows` accepts, or else a message.
    pub fn find_key(&self, option: &str, name: &str, allows: impl Fn(Key) -> bool) -> Result<Key, String> {
        let allowed = || Key::named(self.outline).filter(|&key| allows(key));
        allowed().find(|key| key.name(self.outline) == name).ok_or_else(|| {
            let names: Vec<_> = allowed().map(|key| key.name(self.outline)).collect();
            let is_sweepable = ["data.", "model.", "projection."].iter().any(|table| name.starts_with(table));
            let fault = if is_sweepable { "is not in [sweep]" } else { "it cannot take here" };
            format!("`{option}` names `{name}`, which {fault}. {}", choices_sentence(name, &names))
        })
    }

    /// The distinct keys that `option` lists.
    pub fn key_list(&self, option: &str, names: &List<String>) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for name in &names.0 {
            let key = self.find_key(option, name, |_| true).map_err(|message| self.error(option, message))?;
            if keys.contains(&key) {
                return Err(self.error(option, format!("`{option}` names `{name}` twice. Remove one.")));
            }
            if keys.iter().all(|other| other.leader() != key.leader()) {
                keys.push(key);
            }
        }
        Ok(keys)
    }
}
