//! The keys along which rows differ.

use crate::{FULL_LABEL, Outline, Value};

/// Something that a figure must show or fix. Its values are counted from 0, in the outline's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// The swept key with this index.
    Swept(usize),
    /// The subspace size.
    K,
    /// The projection. The full model follows the last, if there is a held-out metric.
    Projection,
    /// The metric.
    Metric,
}

impl Key {
    /// Every key, in the order of [`Key::slot`].
    pub fn all(outline: &Outline) -> impl Iterator<Item = Key> + use<> {
        (0..outline.axes.len()).map(Key::Swept).chain([Key::K, Key::Projection, Key::Metric])
    }

    /// Its place in a list that has an item for every key.
    pub fn slot(self, outline: &Outline) -> usize {
        match self {
            Key::Swept(axis) => axis,
            Key::K => outline.axes.len(),
            Key::Projection => outline.axes.len() + 1,
            Key::Metric => outline.axes.len() + 2,
        }
    }

    /// Its name in an experiment file.
    pub fn name(self, outline: &Outline) -> &str {
        match self {
            Key::Swept(axis) => &outline.axes[axis].key,
            Key::K => "k",
            Key::Projection => "projection",
            Key::Metric => "metric",
        }
    }

    /// How many values it has.
    pub fn count(self, outline: &Outline) -> usize {
        match self {
            Key::Swept(axis) => outline.axes[axis].values.len(),
            Key::K => outline.ks.len(),
            Key::Projection => {
                outline.projections.len() + usize::from(outline.metrics.iter().any(|metric| metric.is_held_out()))
            }
            Key::Metric => outline.metrics.len(),
        }
    }

    /// One of its values, as an experiment file would name it.
    pub fn value(self, outline: &Outline, index: usize) -> Value {
        match self {
            Key::Swept(axis) => outline.axes[axis].values[index].clone(),
            Key::K => Value::Number(outline.ks[index] as f64),
            Key::Projection => Value::Word(
                outline.projections.get(index).map_or(FULL_LABEL, |projection| &projection.label).to_owned(),
            ),
            Key::Metric => Value::Word(outline.metrics[index].name().to_owned()),
        }
    }

    /// The values with these indices, if all are numbers.
    pub fn numbers(self, outline: &Outline, indices: &[usize]) -> Option<Vec<f64>> {
        indices.iter().map(|&index| self.value(outline, index).as_number()).collect()
    }
}
