//! Finding and thinning rows.

use subspan_results::{Key, Metric, Outline, Results, Row, Subject};

use crate::names;

/// A sweep point, and an index into its sizes.
pub(crate) type Case = (usize, usize);

/// The row of `source`. The floor's is any projection's, and the full model's is the same for every k.
pub(crate) fn row(results: &Results, (point, k): Case, source: Subject, metric: Metric) -> Option<&Row> {
    let outline = &results.outline;
    let k = *outline.ks_at(point).get(k)?;
    let label = match source {
        Subject::Floor => &outline.projections.iter().find(|info| info.reaches(k))?.label,
        _ => source.label(outline),
    };
    results.find(point, k, label, metric)
}

/// Whose rows `metric` has, with at most `limit` projections.
pub(crate) fn sources(outline: &Outline, metric: Metric, limit: usize) -> Vec<Subject> {
    let count = outline.projections.len();
    let projections = (0..count.min(limit)).chain(count..=outline.methods());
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
    outline.points() * outline.k_count()
}

/// At most `limit` cases. Each key is thinned evenly, the longest first, so that what is left is still a grid.
pub(crate) fn spread_cases(outline: &Outline, limit: usize) -> Vec<Case> {
    let counts: Vec<usize> = Key::all(outline).filter(|key| key.is_setting()).map(|key| key.count(outline)).collect();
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
    flat.into_iter().map(|index| (index / outline.k_count(), index % outline.k_count())).collect()
}

/// The swept keys, then k.
pub(crate) fn case_keys(outline: &Outline) -> impl Iterator<Item = Key> {
    let settings = || Key::named(outline).filter(|key| key.is_setting());
    let is_k = |key: &Key| key.name(outline) == "k";
    settings().filter(move |key| !is_k(key)).chain(settings().filter(is_k))
}

/// A case's index among the values of a swept key or k.
pub(crate) fn index_in(outline: &Outline, (point, k): Case, key: Key) -> usize {
    outline.coordinates(point).get(key.slot(outline)).copied().unwrap_or(k)
}

/// A case's value of each of [`case_keys`].
pub(crate) fn case_cells(outline: &Outline, case: Case) -> Vec<String> {
    case_keys(outline).map(|key| names::value(outline, key, index_in(outline, case, key))).collect()
}
