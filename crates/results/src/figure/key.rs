//! The keys along which rows differ.

use crate::{FULL_LABEL, Outline, Value};

/// Something that a figure must show or fix. Its values are counted from 0, in the outline's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// The swept key with this index.
    Swept(usize),
    /// Of that swept key, the key with this index among those that are zipped with it.
    Zipped(usize, usize),
    /// The subspace size. It has one value if k is zipped.
    K,
    /// The projection. Any other methods follow the last, and then the full model, if there is a held-out metric.
    Projection,
    /// The metric.
    Metric,
}

impl Key {
    /// Every key, in the order of [`Key::slot`].
    pub fn all(outline: &Outline) -> impl Iterator<Item = Key> + use<> {
        (0..outline.axes.len()).map(Key::Swept).chain([Key::K, Key::Projection, Key::Metric])
    }

    /// Every key that a user can name, with k among the keys that it is zipped with.
    pub fn named(outline: &Outline) -> impl Iterator<Item = Key> {
        let is_named = |key: &Key| *key != Key::K || outline.zipped_k().is_none();
        Key::all(outline).filter(is_named).flat_map(|key| key.members(outline))
    }

    /// The key of [`Key::all`] that it moves with.
    pub fn leader(self) -> Key {
        if let Key::Zipped(axis, _) = self { Key::Swept(axis) } else { self }
    }

    /// The keys that move together with it, itself included.
    pub fn members(self, outline: &Outline) -> impl Iterator<Item = Key> + use<> {
        let (axis, zipped) = match self.leader() {
            Key::Swept(axis) => (axis, outline.axes[axis].zipped.len()),
            _ => (0, 0),
        };
        [self.leader()].into_iter().chain((0..zipped).map(move |member| Key::Zipped(axis, member)))
    }

    /// Whether it is a swept key or k.
    pub fn is_setting(self) -> bool {
        !matches!(self, Key::Projection | Key::Metric)
    }

    /// Whether none of its values is repeated, as those of a zipped key may be.
    pub fn is_distinct(self, outline: &Outline) -> bool {
        !self.repeats_among(outline, &Vec::from_iter(0..self.count(outline)))
    }

    /// Whether two of the values with these indices are the same.
    pub fn repeats_among(self, outline: &Outline, indices: &[usize]) -> bool {
        let mut seen = std::collections::HashSet::new();
        self.members(outline).count() > 1
            && indices.iter().any(|&index| !seen.insert(self.value(outline, index).to_string()))
    }

    /// Its place in a list that has an item for every key.
    pub fn slot(self, outline: &Outline) -> usize {
        match self {
            Key::Swept(axis) | Key::Zipped(axis, _) => axis,
            Key::K => outline.axes.len(),
            Key::Projection => outline.axes.len() + 1,
            Key::Metric => outline.axes.len() + 2,
        }
    }

    /// Its name in an experiment file.
    pub fn name(self, outline: &Outline) -> &str {
        match self {
            Key::Swept(axis) => &outline.axes[axis].key,
            Key::Zipped(axis, member) => &outline.axes[axis].zipped[member].key,
            Key::K => "k",
            Key::Projection => "projection",
            Key::Metric => "metric",
        }
    }

    /// How many values it has.
    pub fn count(self, outline: &Outline) -> usize {
        match self {
            Key::Swept(axis) | Key::Zipped(axis, _) => outline.axes[axis].values.len(),
            Key::K => outline.k_count(),
            Key::Projection => {
                outline.methods() + usize::from(outline.metrics.iter().any(|metric| metric.is_held_out()))
            }
            Key::Metric => outline.metrics.len(),
        }
    }

    /// One of its values, as an experiment file would name it.
    pub fn value(self, outline: &Outline, index: usize) -> Value {
        match self {
            Key::Swept(axis) => outline.axes[axis].values[index].clone(),
            Key::Zipped(axis, member) => outline.axes[axis].zipped[member].values[index].clone(),
            Key::K => Value::Number(outline.ks[index] as f64),
            Key::Projection => {
                let projections = outline.projections.iter().map(|projection| projection.label.as_str());
                let mut labels = projections.chain(outline.others.iter().map(|other| other.label.as_str()));
                Value::Word(labels.nth(index).unwrap_or(FULL_LABEL).to_owned())
            }
            Key::Metric => Value::Word(outline.metrics[index].name().to_owned()),
        }
    }

    /// The values with these indices, if all are numbers and they differ, so that they can be places on an axis.
    pub fn numbers(self, outline: &Outline, indices: &[usize]) -> Option<Vec<f64>> {
        if self.repeats_among(outline, indices) {
            return None;
        }
        indices.iter().map(|&index| self.value(outline, index).as_number()).collect()
    }
}
