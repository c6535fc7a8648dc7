//! The checks of an experiment that need neither its data nor its projections.

use std::collections::HashSet;

use subspan_message::{key, text};
use subspan_results::{FULL_LABEL, Metric, PAPER_LABEL};
use toml::Value;

use super::{Experiment, USUAL_METRICS, scalar};
use crate::options::{OptionList, join, unknown};
use crate::{Error, Result};

const MOST_TRIALS: u64 = 1_000_000_000;

impl Experiment {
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
        // TOML has no room for the largest seeds, which a program may still use.
        let table = Experiment { seed: 0, ..self.clone() }.to_table()?;
        find(&table.into()).map_or(Ok(()), |key| Err(Error::setting(&key, "give a finite number")))
    }

    pub(crate) fn checked_trials(&self) -> Result<u64> {
        let trials = Some(self.trials.unwrap_or(1)).filter(|trials| (1..=MOST_TRIALS).contains(trials));
        trials.ok_or_else(|| Error::setting("trials", format!("give 1 to {MOST_TRIALS}")))
    }

    /// Whether the test rows are a random share of the rows.
    pub(crate) fn is_split_at_random(&self) -> bool {
        let is_fraction = |split: &Value| split.as_str().is_none_or(|text| text.trim().parse::<f64>().is_ok());
        self.data.options.get("split").is_some_and(is_fraction) && !self.is_ordered()
    }

    pub(crate) fn is_ordered(&self) -> bool {
        self.data.options.get("ordered").and_then(Value::as_bool) == Some(true)
    }

    /// Refuses other methods whose labels are taken, or whose authors cannot know the test rows.
    pub(crate) fn check_against(&self) -> Result<()> {
        let projections = self.projection.iter().map(|spec| spec.label());
        let mut taken: HashSet<&str> = projections.chain([FULL_LABEL, PAPER_LABEL]).collect();
        if let Some((label, _)) = self.against.iter().find(|(label, _)| label.trim().is_empty() || !taken.insert(label))
        {
            return Err(
                Error::setting("against", format!("the label {label:?} is empty or taken")).remedy("give another")
            );
        } else if !self.against.is_empty() && (self.is_split_at_random() || self.sets_data("cv")) {
            let problem = "another method's predictions are of fixed test rows, and here those are drawn at random";
            return Err(Error::setting("against", problem).remedy(text!("give {}", key("test"))));
        }
        Ok(())
    }

    /// The metrics to measure. A baseline adds `kl_gain`.
    pub(crate) fn checked_metrics(&self) -> Result<Vec<Metric>> {
        let (mut metrics, mut seen) = (self.metrics.clone().unwrap_or(USUAL_METRICS.into()), HashSet::new());
        if metrics.is_empty() {
            return Err(Error::setting("metrics", "give at least one metric, such as \"kl\""));
        } else if let Some(repeated) = metrics.iter().find(|metric| !seen.insert(**metric)) {
            return Err(Error::setting("metrics", format!("{repeated} is given twice")).remedy("keep one"));
        }
        let (labels, has_gain) = (self.projection.iter().map(|spec| spec.label()), seen.contains(&Metric::KlGain));
        match &self.baseline {
            Some(label) if !labels.clone().any(|known| known == label) => {
                return Err(Error::setting("baseline", unknown("label", label, labels)));
            }
            Some(_) if !has_gain => metrics.push(Metric::KlGain),
            None if let Some(paired) = metrics.iter().find(|metric| metric.is_paired()) => {
                return Err(Error::setting(
                    "metrics",
                    format!("{paired} needs `baseline`, the label to measure it from"),
                ));
            }
            _ => {}
        }
        Ok(metrics)
    }
}

pub(crate) fn is_top_level(key: &str) -> bool {
    OptionList::of::<Experiment>().find(key).is_some()
}

/// TOML puts a key that follows a table's header inside that table.
pub(crate) fn misplaced(key: &str) -> Option<String> {
    is_top_level(key).then(|| format!("`{key}` is a top-level key; move it above the first [table]"))
}

/// What to do if an option of `section` that takes one value was `given` several.
pub(crate) fn sweep_hint(section: &str, option: &str, given: &Value) -> Option<String> {
    let is_list = given.as_array().is_some_and(|items| items.iter().all(|item| scalar(item).is_some()));
    (is_list || given.get("from").is_some())
        .then(|| format!("to try several values, give them to sweep.{section}.{option}"))
}
