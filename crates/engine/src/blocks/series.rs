//! The rows of one sweep point, in the order of `results.csv`. Saved blocks rely on this order.

use subspan_results::{Metric, Outline};

/// What a row is about.
#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Projection(usize),
    Paper,
    Full,
}

#[derive(Clone, Copy)]
pub(crate) struct Series {
    /// An index into the experiment's ks; 0 for the full model.
    pub k: usize,
    pub owner: Owner,
    pub metric: Metric,
}

impl Series {
    pub fn all(outline: &Outline) -> Vec<Series> {
        Series::each(outline).collect()
    }

    pub fn count(outline: &Outline) -> usize {
        Series::each(outline).count()
    }

    fn each(outline: &Outline) -> impl Iterator<Item = Series> {
        let owners = || (0..outline.projections.len()).map(Owner::Projection).chain([Owner::Paper]);
        let runs = (0..outline.ks.len()).flat_map(move |k| owners().map(move |owner| (k, owner)));
        let all = runs
            .chain([(0, Owner::Full)])
            .flat_map(|(k, owner)| outline.metrics.iter().map(move |&metric| Series { k, owner, metric }));
        all.filter(|&Series { k, owner, metric }| match owner {
            Owner::Projection(index) => !metric.is_paper() && outline.has_rows(index, outline.ks[k], metric),
            Owner::Paper => metric.is_paper(),
            Owner::Full => metric.is_held_out(),
        })
    }
}
