//! Keeps the copies of a row together, where held-out rows would otherwise be known from their twins.

use std::collections::{HashMap, HashSet};

use subspan_message::{Notices, Result, key, text};

use crate::store::Store;

/// With so many different rows for each feature, a model cannot learn single rows by heart.
const MANY_ROWS: usize = 20;

/// So few different rows cannot fill the usual folds.
const FEWEST_GROUPS: usize = 5;

/// A number for each row, which it shares with its copies, and how many differ. `None` if more than `most` do.
pub(crate) fn number_copies(store: &Store, most: usize) -> Result<Option<(Vec<u32>, usize)>> {
    // The labels alone settle most tables.
    let mut labels = HashSet::new();
    let has_too_many = |label: f64| labels.insert(label.to_bits()) && labels.len() > most;
    if store.labels(0..store.rows)?.into_iter().step_by(store.targets().max(1)).any(has_too_many) {
        return Ok(None);
    }
    let (mut numbers, mut groups) = (HashMap::new(), Vec::new());
    store.for_each_row(|row, beside| {
        if numbers.len() <= most {
            let mut hasher = blake3::Hasher::new();
            hasher.update(bytemuck::cast_slice(row.values)).update(bytemuck::cast_slice(beside.labels));
            let hash = hasher.update(bytemuck::cast_slice(row.slots.unwrap_or_default())).finalize();
            let next = numbers.len() as u32;
            groups.push(*numbers.entry(hash).or_insert(next));
        }
        Ok(())
    })?;
    Ok((numbers.len() <= most).then_some((groups, numbers.len())))
}

/// Makes a group of each row and its copies, if a quarter of the rows are copies and there are no groups yet.
pub(crate) fn group(store: &mut Store, features: usize, folds: Option<usize>, notices: &mut Notices) -> Result<()> {
    let rows = store.weights().total(store.rows).max(store.rows as f64) as usize;
    let most = (rows - rows.div_ceil(4)).min(MANY_ROWS * features).min(store.rows.saturating_sub(1));
    if !store.marks.groups.is_empty() {
        return Ok(());
    }
    let Some((groups, different)) = number_copies(store, most)?.filter(|(_, count)| *count >= FEWEST_GROUPS) else {
        return Ok(());
    };
    let found = format!("{}: only {different} of the {} rows differ", store.file, store.rows);
    if folds.is_some_and(|folds| folds > different) {
        let (fewer, groups) = (key("cv"), key("groups"));
        notices.warn(text!("{found}, so held-out scores are too kind; give a smaller {}, or {}", fewer, groups));
    } else {
        notices.note(text!("{found}, so a row's copies are held out with it; {} sets other groups", key("groups")));
        store.marks.groups = groups;
    }
    Ok(())
}
