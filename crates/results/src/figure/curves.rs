//! The series of a panel of lines or bars.

use super::Key;
use super::selection::Selection;
use crate::{FULL_LABEL, Metric, Outline, PAPER_LABEL};

/// Whose rows a series shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// The projection with this index.
    Projection(usize),
    /// The other method with this index, which has one row for all k.
    Other(usize),
    /// The full model, which has one row for all k.
    Full,
    /// The floor, which all projections share.
    Floor,
    /// One of the paper's closed forms.
    Paper,
}

impl Subject {
    /// Whether it has a row for each k.
    pub fn has_k(self) -> bool {
        !matches!(self, Subject::Other(_) | Subject::Full)
    }

    /// The label of its rows. The floor has none of its own, and goes by the name of its metric.
    pub fn label(self, outline: &Outline) -> &str {
        match self {
            Subject::Projection(index) => &outline.projections[index].label,
            Subject::Other(index) => &outline.others[index].label,
            Subject::Full => FULL_LABEL,
            Subject::Floor => Metric::KlFloor.name(),
            Subject::Paper => PAPER_LABEL,
        }
    }

    /// Whose row holds `metric` for one value of [`Key::Projection`]. The full model has only held-out metrics.
    pub fn of(outline: &Outline, projection: usize, metric: Metric) -> Option<Subject> {
        let other = projection.wrapping_sub(outline.projections.len());
        match metric {
            Metric::KlFloor => Some(Subject::Floor),
            _ if metric.is_paper() => Some(Subject::Paper),
            _ if projection < outline.projections.len() => Some(Subject::Projection(projection)),
            _ if other < outline.others.len() => outline.others[other].has(metric).then_some(Subject::Other(other)),
            _ => metric.is_held_out().then_some(Subject::Full),
        }
    }
}

/// One series.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Curve {
    /// Whose rows.
    pub source: Subject,
    /// Which metric.
    pub metric: Metric,
    /// Its value of each swept key, or k, that tells series apart.
    pub at: Vec<(Key, usize)>,
}

impl Metric {
    /// Whether projections can differ in it.
    pub fn depends_on_projection(self) -> bool {
        self != Metric::KlFloor && !self.is_paper()
    }
}

/// How many combinations of values `keys` have.
pub(super) fn combination_count(outline: &Outline, selection: &Selection, keys: &[Key]) -> usize {
    keys.iter().fold(1, |count, key| count.saturating_mul(selection[key.slot(outline)].len()))
}

/// Every combination of the values of `keys`, the last changing fastest.
pub(super) fn combinations(outline: &Outline, selection: &Selection, keys: &[Key]) -> Vec<Vec<(Key, usize)>> {
    keys.iter().fold(vec![Vec::new()], |starts, &key| {
        let values = &selection[key.slot(outline)];
        starts
            .iter()
            .flat_map(|start| values.iter().map(move |&index| [&start[..], &[(key, index)]].concat()))
            .collect()
    })
}

/// The series for `metrics` over the swept keys or k in `keys`, with rows that projections share taken once.
pub(super) fn curves(outline: &Outline, selection: &Selection, metrics: &[Metric], keys: &[Key]) -> Vec<Curve> {
    let mut pairs: Vec<(Subject, Metric)> = Vec::new();
    for &projection in &selection[Key::Projection.slot(outline)] {
        let per_projection = metrics.iter().filter(|metric| metric.depends_on_projection());
        pairs.extend(per_projection.filter_map(|&metric| Some((Subject::of(outline, projection, metric)?, metric))));
    }
    let shared = metrics.iter().filter(|metric| !metric.depends_on_projection());
    pairs.extend(shared.filter_map(|&metric| Some((Subject::of(outline, 0, metric)?, metric))));

    let mut curves = Vec::new();
    for (source, metric) in pairs {
        let varies = |key: &Key| match *key {
            Key::K => source.has_k(),
            key => key.members(outline).any(|member| changes(outline, member, source, metric)),
        };
        let keys: Vec<Key> = keys.iter().copied().filter(varies).collect();
        curves.extend(combinations(outline, selection, &keys).into_iter().map(|at| Curve { source, metric, at }));
    }
    curves
}

/// Whether a swept key can change a series. A projection's option changes its own, and those measured against it.
fn changes(outline: &Outline, key: Key, source: Subject, metric: Metric) -> bool {
    let option = key.name(outline).strip_prefix("projection.").and_then(|rest| rest.split_once('.'));
    let Some((label, _)) = option else { return true };
    let is_against_it = matches!(metric, Metric::KlGain | Metric::KlWin) && outline.baseline.as_deref() == Some(label);
    matches!(source, Subject::Projection(_)) && (source.label(outline) == label || is_against_it)
}
