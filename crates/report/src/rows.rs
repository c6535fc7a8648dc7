//! Finding and thinning rows.

use subspan_results::{FULL_LABEL, Key, Metric, Outline, PAPER_LABEL, Results, Row, Subject};

use crate::names;

/// A sweep point, and an index into the outline's `ks`.
pub(crate) type Case = (usize, usize);

/// The row of `source`. The floor's is any projection's, and the full model's is the same for every k.
pub(crate) fn row(results: &Results, (point, k): Case, source: Subject, metric: Metric) -> Option<&Row> {
    let outline = &results.outline;
    let label = match source {
        Subject::Projection(index) => &outline.projections.get(index)?.label,
        Subject::Floor => {
            &outline.projections.iter().find(|info| outline.ks.get(k).is_some_and(|&k| info.reaches(k)))?.label
        }
        Subject::Paper => PAPER_LABEL,
        Subject::Full => {
            return results.rows_at(point).iter().rfind(|row| row.metric == metric && row.projection == FULL_LABEL);
        }
    };
    results.find(point, *outline.ks.get(k)?, label, metric)
}

/// Whose rows `metric` has, with at most `limit` projections.
pub(crate) fn sources(outline: &Outline, metric: Metric, limit: usize) -> Vec<Subject> {
    let count = outline.projections.len();
    let projections = (0..count.min(limit)).chain([count]);
    let mut sources: Vec<Subject> = projections.filter_map(|index| Subject::of(outline, index, metric)).collect();
    sources.dedup();
    sources
}

/// The metrics with the one that says most in front: `kl`, or else the first that tells projections apart.
pub(crate) fn metrics_by_interest(outline: &Outline) -> Vec<Metric> {
    let mut metrics = outline.metrics.clone();
    metrics.sort_by_key(|&metric| (metric != Metric::Kl, !metric.depends_on_projection()));
    metrics
}

/// How many cases there are.
pub(crate) fn case_count(outline: &Outline) -> usize {
    outline.points() * outline.ks.len()
}

/// At most `limit` cases. Each key is thinned evenly, the longest first, so that what is left is still a grid.
pub(crate) fn spread_cases(outline: &Outline, limit: usize) -> Vec<Case> {
    let counts: Vec<usize> = case_keys(outline).map(|key| key.count(outline)).collect();
    let mut kept: Vec<usize> = counts.iter().map(|&count| count.min(limit.max(1))).collect();
    while kept.iter().product::<usize>() > limit.max(1) {
        if let Some(longest) = kept.iter_mut().max() {
            *longest -= 1;
        }
    }
    let flat = counts.iter().zip(kept).fold(vec![0], |starts, (&count, kept)| {
        // One or two values come from inside the range, since its ends, such as k = d, are often trivial.
        let index = move |step: usize| {
            if kept > 2 { step * (count - 1) / (kept - 1) } else { (2 * step + 1) * count / (2 * kept) }
        };
        starts.iter().flat_map(|start| (0..kept).map(move |step| start * count + index(step))).collect()
    });
    flat.into_iter().map(|index| (index / outline.ks.len(), index % outline.ks.len())).collect()
}

/// The swept keys, then k.
pub(crate) fn case_keys(outline: &Outline) -> impl Iterator<Item = Key> + use<> {
    (0..outline.axes.len()).map(Key::Swept).chain([Key::K])
}

/// A case's value of each of [`case_keys`].
pub(crate) fn case_cells(outline: &Outline, (point, k): Case) -> Vec<String> {
    let indices = outline.coordinates(point).into_iter().chain([k]);
    case_keys(outline).zip(indices).map(|(key, index)| names::value(outline, key, index)).collect()
}
