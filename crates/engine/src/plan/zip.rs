//! The keys of a sweep that move together.

use std::collections::HashSet;

use indexmap::IndexMap;
use subspan_message::counted;
use subspan_results::Axis;

use crate::experiment::{Values, ZIP};
use crate::options::unknown;
use crate::{Error, Result};

/// The lists of `zip`.
#[derive(Default)]
pub(crate) struct Zip(Vec<Vec<String>>);

fn refusal(problem: impl Into<String>) -> Error {
    Error::setting("sweep.zip", problem.into())
}

impl Zip {
    pub fn new(sweep: &IndexMap<String, Values>) -> Result<Zip> {
        let Some(given) = sweep.get(ZIP) else { return Ok(Zip::default()) };
        let lists = toml::Value::try_from(given).ok().and_then(|value| value.try_into::<Vec<Vec<String>>>().ok());
        let lists = lists.ok_or_else(|| refusal("give lists of keys within a list, such as [[\"data.n\", \"k\"]]"))?;
        let (known, mut seen) = (|| sweep.keys().map(String::as_str).filter(|&key| key != ZIP), HashSet::new());
        for key in lists.iter().flatten() {
            if key != "k" && known().all(|own| own != key) {
                let choices = unknown("key", key, known().chain(["k"]));
                return Err(refusal(format!("{key} has no values in [sweep]: {choices}")));
            } else if !seen.insert(key) {
                return Err(refusal(format!("{key} is zipped twice")).remedy("put all that move with it in one list"));
            }
        }
        if lists.iter().any(|list| list.len() < 2) {
            return Err(refusal("each list needs at least two keys"));
        }
        Ok(Zip(lists))
    }

    /// The list that holds a key.
    pub fn list_of(&self, key: &str) -> Option<&[String]> {
        self.0.iter().find(|list| list.iter().any(|own| own == key)).map(Vec::as_slice)
    }
}

/// Refuses keys that move together unless they have equally many values, in distinct combinations.
pub(super) fn check(axis: &Axis) -> Result<()> {
    let count = axis.values.len();
    if let Some(odd) = axis.zipped.iter().find(|own| own.values.len() != count) {
        let problem = format!("{} has {}, and {} has {}", axis.key, counted(count, "value"), odd.key, odd.values.len());
        return Err(refusal(problem).remedy("give keys that move together equally many"));
    }
    let mut seen = HashSet::new();
    let combinations = (0..count).map(|index| {
        Vec::from_iter(axis.members().map(|own| format!("{} = {}", own.key, own.values[index]))).join(", ")
    });
    match combinations.into_iter().find(|own| !seen.insert(own.clone())) {
        Some(repeated) => Err(refusal(format!("{repeated} is given twice")).remedy("keep one")),
        None => Ok(()),
    }
}
