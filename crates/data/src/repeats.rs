//! Keeps the copies of a row together, where held-out rows would otherwise be known from their twins.

use std::collections::{HashMap, HashSet};

use subspan_message::{Notices, Result, key, text};

use crate::store::Store;

/// With so many different rows for each feature, a model cannot learn single rows by heart.
const MANY_ROWS: usize = 20;

/// So few different rows cannot fill the usual folds.
const FEWEST_GROUPS: usize = 5;

/// The rows that are equal in every feature and label.
pub(crate) struct Copies {
    /// A number for each row, which it shares with its copies.
    pub numbers: Vec<u32>,
    pub different: usize,
    /// Whether the inputs and the labels both take so few values that separate samples are equal by chance.
    pub are_by_chance: bool,
}

/// Finds the rows that are copies of each other. `None` if more than `most` rows differ, or all the labels do.
pub(crate) fn find_copies(store: &Store, most: usize) -> Result<Option<Copies>> {
    // The labels alone settle most tables.
    let (mut labels, most_labels) = (HashSet::new(), most.min(store.rows.saturating_sub(1)));
    let has_too_many = |label: f64| labels.insert(label.to_bits()) && labels.len() > most_labels;
    if store.labels(0..store.rows)?.into_iter().step_by(store.targets().max(1)).any(has_too_many) {
        return Ok(None);
    }
    let (mut known, mut inputs, mut numbers) = (HashMap::new(), HashSet::new(), Vec::new());
    store.for_each_row(|row, beside| {
        if known.len() <= most {
            let mut hasher = blake3::Hasher::new();
            hasher.update(bytemuck::cast_slice(row.values)).update(bytemuck::cast_slice(row.slots.unwrap_or_default()));
            inputs.insert(hasher.finalize());
            let next = known.len() as u32;
            numbers.push(*known.entry(hasher.update(bytemuck::cast_slice(beside.labels)).finalize()).or_insert(next));
        }
        Ok(())
    })?;
    let (different, are_by_chance) = (known.len(), 4 * inputs.len().max(labels.len()) <= 3 * known.len());
    Ok((different <= most).then_some(Copies { numbers, different, are_by_chance }))
}

/// Makes a group of each row and its copies, if a quarter of the rows are copies and there are no groups yet.
pub(crate) fn group(store: &mut Store, features: usize, folds: Option<usize>, notices: &mut Notices) -> Result<()> {
    let most = (store.rows - store.rows.div_ceil(4)).min(MANY_ROWS * features);
    if !store.marks.groups.is_empty() {
        return Ok(());
    }
    let are_telling = |copies: &Copies| copies.different >= FEWEST_GROUPS && !copies.are_by_chance;
    let Some(Copies { numbers, different, .. }) = find_copies(store, most)?.filter(are_telling) else {
        return Ok(());
    };
    let found = format!("{}: only {different} of the {} rows differ", store.file, store.rows);
    if folds.is_some_and(|folds| folds > different) {
        let (fewer, groups) = (key("cv"), key("groups"));
        notices.warn(text!("{found}, so held-out scores are too kind; give a smaller {}, or {}", fewer, groups));
    } else {
        notices.note(text!("{found}, so a row's copies are held out with it; {} sets other groups", key("groups")));
        store.marks.groups = numbers;
    }
    Ok(())
}
