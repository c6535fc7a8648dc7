//! Where one projection's curve crosses another's.

use subspan_results::{Key, Metric, Results, Row, Subject};

use crate::paired::{paired_se, rounding};
use crate::rows::{Case, case_count, row};

/// The most projections whose crossings are sought. The number of pairs grows as its square.
pub(crate) const MAX_PROJECTIONS: usize = 24;

/// A place where two projections change order.
#[derive(Clone, Debug, PartialEq)]
pub struct Crossing {
    /// The label of the projection that is lower before the crossing.
    pub lower_before: String,
    /// The label of the projection that is lower after it.
    pub lower_after: String,
    /// Where the straight lines between the measured values cross.
    pub at: f64,
    /// The standard error of `at`, from the paired groups. It leaves out the error of the straight lines.
    pub se: f64,
    /// The nearest values on either side at which the order is beyond doubt.
    pub between: (f64, f64),
    /// The sweep point at `between.0`, which gives the values of the other keys.
    pub point: usize,
    /// The subspace size at `between.0`.
    pub k: usize,
}

/// The crossings in `metric` along k or a numeric swept key, among the first 24 projections.
///
/// An order counts only where the paired difference is beyond rounding and its 99% interval excludes zero, so
/// equal curves never cross, and neither do random curves after one trial.
pub fn crossings(results: &Results, metric: Metric, along: Key) -> Vec<Crossing> {
    let outline = &results.outline;
    let stride = match along {
        Key::K => 1,
        Key::Swept(axis) | Key::Zipped(axis, _) if axis < outline.axes.len() => {
            outline.axes[axis + 1..].iter().map(|axis| axis.values.len()).product::<usize>() * outline.k_count()
        }
        _ => return Vec::new(),
    };
    let mut order: Vec<usize> = (0..along.count(outline)).collect();
    let Some(values) = along.numbers(outline, &order) else { return Vec::new() };
    if values.len() < 2 || !metric.depends_on_projection() || !outline.metrics.contains(&metric) {
        return Vec::new();
    }
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));

    let mut found = Vec::new();
    for start in (0..case_count(outline)).filter(|start| (start / stride).is_multiple_of(values.len())) {
        let flat = order.iter().map(|index| start + index * stride);
        let cases: Vec<Case> = flat.map(|case| (case / outline.k_count(), case % outline.k_count())).collect();
        let curves: Vec<Vec<Option<&Row>>> = (0..outline.projections.len().min(MAX_PROJECTIONS))
            .map(|index| cases.iter().map(|&case| row(results, case, Subject::Projection(index), metric)).collect())
            .collect();
        for (index, first) in curves.iter().enumerate() {
            for second in &curves[index + 1..] {
                let gaps = (order.iter().zip(first.iter().zip(second)))
                    .filter_map(|(&index, (&first, &second))| {
                        Some(Gap { x: values[index], first: first?, second: second? })
                    })
                    .filter(|gap| gap.size().is_finite());
                found.extend(crossings_of_pair(&gaps.collect::<Vec<_>>(), &outline.group_trials));
            }
        }
    }
    found
}

/// Two projections' rows at one value of the axis.
struct Gap<'a> {
    x: f64,
    first: &'a Row,
    second: &'a Row,
}

impl Gap<'_> {
    fn size(&self) -> f64 {
        self.first.mean - self.second.mean
    }

    fn is_positive(&self) -> bool {
        self.size() > 0.0
    }

    fn is_clear(&self, group_trials: &[u64]) -> bool {
        let se = paired_se(&[(1.0, self.first), (-1.0, self.second)], group_trials);
        self.size().abs() > rounding(self.first.metric, self.first.mean)
            && se.is_some_and(|se| self.size().abs() > t_99(group_trials.len()) * se)
    }
}

/// Student's t for a two-sided 99% interval from this many groups.
fn t_99(groups: usize) -> f64 {
    const FEW: [f64; 10] = [63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169];
    let freedom = groups.max(2) - 1;
    // Beyond the table, the first terms of its expansion about the normal quantile.
    FEW.get(freedom - 1).copied().unwrap_or(2.576 + 4.92 / freedom as f64 + 9.6 / (freedom as f64).powi(2))
}

fn crossings_of_pair(gaps: &[Gap], group_trials: &[u64]) -> Vec<Crossing> {
    if gaps.windows(2).all(|pair| pair[0].is_positive() == pair[1].is_positive()) {
        return Vec::new();
    }
    let clear: Vec<usize> = (0..gaps.len()).filter(|&index| gaps[index].is_clear(group_trials)).collect();
    let changes = clear.windows(2).filter(|ends| gaps[ends[0]].is_positive() != gaps[ends[1]].is_positive());
    changes.filter_map(|ends| locate(&gaps[ends[0]..=ends[1]], group_trials)).collect()
}

/// The crossing in a stretch whose ends are clearly in opposite orders.
fn locate(stretch: &[Gap], group_trials: &[u64]) -> Option<Crossing> {
    let (start, end) = (stretch.first()?, stretch.last()?);
    let flips: Vec<&[Gap]> = stretch.windows(2).filter(|pair| pair[0].is_positive() != pair[1].is_positive()).collect();
    let [left, right] = flips.get(flips.len() / 2)? else { return None };
    let share = left.size() / (left.size() - right.size());
    let terms = [(1.0 - share, left.first), (share - 1.0, left.second), (share, right.first), (-share, right.second)];
    // Where noise flips the sign several times, one step's slope says little.
    let (from, to) = if flips.len() == 1 { (left, right) } else { (start, end) };
    let slope = (to.size() - from.size()) / (to.x - from.x);
    let (before, after) = if start.is_positive() { (start.second, start.first) } else { (start.first, start.second) };
    Some(Crossing {
        lower_before: before.projection.clone(),
        lower_after: after.projection.clone(),
        at: left.x + share * (right.x - left.x),
        se: paired_se(&terms, group_trials)? / slope.abs(),
        between: (start.x, end.x),
        point: before.point,
        k: before.k,
    })
}
