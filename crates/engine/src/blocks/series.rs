//! The rows of one sweep point, in the order of `results.csv`. Saved blocks rely on this order.

use subspan_results::{Metric, Outline, Subject};

#[derive(Clone, Copy)]
pub(crate) struct Series {
    /// An index into the point's ks; 0 for the full model and for other methods.
    pub k: usize,
    pub owner: Subject,
    pub metric: Metric,
}

impl Series {
    pub fn all(outline: &Outline) -> impl Iterator<Item = Series> {
        let at = move |k| {
            (0..outline.projections.len()).map(Subject::Projection).chain([Subject::Paper]).map(move |owner| (k, owner))
        };
        let others = (0..outline.others.len()).map(|index| (0, Subject::Other(index)));
        let owners = others.chain((0..outline.k_count()).flat_map(at)).chain([(0, Subject::Full)]);
        let all = owners.flat_map(|(k, owner)| outline.metrics.iter().map(move |&metric| Series { k, owner, metric }));
        all.filter(|&Series { owner, metric, .. }| match owner {
            Subject::Projection(_) => !metric.is_paper(),
            Subject::Other(index) => outline.others[index].has(metric),
            Subject::Paper => metric.is_paper(),
            Subject::Full | Subject::Floor => metric.is_held_out(),
        })
    }

    pub fn count(outline: &Outline) -> usize {
        Series::all(outline).count()
    }
}
