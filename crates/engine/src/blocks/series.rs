//! The rows of one sweep point, in the order of `results.csv`. Saved blocks rely on this order.

use subspan_results::{Metric, Outline};

/// What a row is about.
#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Projection(usize),
    Other(usize),
    Paper,
    Full,
}

#[derive(Clone, Copy)]
pub(crate) struct Series {
    /// An index into the point's ks; 0 for the full model and for other methods.
    pub k: usize,
    pub owner: Owner,
    pub metric: Metric,
}

impl Series {
    pub fn all(outline: &Outline) -> Vec<Series> {
        let mut all = Vec::with_capacity(Series::count(outline));
        let mut add = |k, owner, has: &dyn Fn(Metric) -> bool| {
            all.extend(outline.metrics.iter().filter(|&&metric| has(metric)).map(|&metric| Series {
                k,
                owner,
                metric,
            }));
        };
        for (index, other) in outline.others.iter().enumerate() {
            add(0, Owner::Other(index), &|metric| other.has(metric));
        }
        for k in 0..outline.k_count() {
            (0..outline.projections.len())
                .for_each(|index| add(k, Owner::Projection(index), &|metric| !metric.is_paper()));
            add(k, Owner::Paper, &Metric::is_paper);
        }
        add(0, Owner::Full, &Metric::is_held_out);
        all
    }

    pub fn count(outline: &Outline) -> usize {
        let count = |has: fn(Metric) -> bool| outline.metrics.iter().filter(|&&metric| has(metric)).count();
        let each_k = outline.projections.len() * count(|metric| !metric.is_paper()) + count(Metric::is_paper);
        let others =
            outline.others.iter().flat_map(|other| outline.metrics.iter().filter(|&&metric| other.has(metric)));
        others.count() + outline.k_count() * each_k + count(Metric::is_held_out)
    }
}
