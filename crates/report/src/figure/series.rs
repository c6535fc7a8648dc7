//! The numbers of lines and bars, and the axis that holds them.

use subspan_results::{Curve, Key, Kind, Metric, Plot, Row, Subject};

use super::axis::{Axis, Scale, TickKind, is_drawable};
use super::chart::FigureBuilder;
use super::style::Style;
use crate::format::{counted, format_number};
use crate::paired::rounding;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Estimate {
    pub mean: f64,
    /// One standard error on either side, or else two quantiles.
    pub ends: [f64; 2],
}

impl Estimate {
    fn of(row: &Row, band: Option<[f64; 2]>) -> Estimate {
        let (mean, se) = (row.mean, row.se.filter(|&se| is_drawable(se, true)).unwrap_or(0.0));
        // A trial is won or lost, so the quantiles of kl_win say nothing.
        let Some(band) = band.filter(|_| !row.trials.is_empty() && row.metric != Metric::KlWin) else {
            return Estimate { mean, ends: [mean - se, mean + se] };
        };
        let mut sorted = row.trials.clone();
        sorted.sort_by(f64::total_cmp);
        Estimate { mean, ends: band.map(|share| quantile(&sorted, share)) }
    }

    pub fn has_spread(self) -> bool {
        self.ends[0] < self.ends[1]
    }
}

/// The quantile by linear interpolation between the values, the first of which is at 0 and the last at 1.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + place.fract() * (above - below)
}

pub(super) struct Series {
    pub source: Subject,
    pub style: Style,
    /// One for each place on the x axis; `None` where nothing can be drawn.
    pub values: Vec<Option<Estimate>>,
}

/// Each curve's values at `places` on the x axis. What has no place on the y axis is left out with a notice.
pub(super) fn gather(builder: &mut FigureBuilder, plot: &Plot, places: &[Vec<(Key, usize)>]) -> Vec<Series> {
    let (mut lacks_errors, mut beyond_reach) = (false, 0);
    let mut curves: Vec<(Curve, Vec<Option<Estimate>>)> = Vec::new();
    for curve in &plot.curves {
        let values = places.iter().map(|at| {
            beyond_reach += usize::from(builder.is_beyond_largest_k(plot, curve, at));
            let row = builder.row(plot, curve, at).filter(|row| is_drawable(row.mean, false))?;
            lacks_errors |= row.se.is_none();
            Some(Estimate::of(row, plot.band))
        });
        curves.push((curve.clone(), values.collect()));
    }
    merge_equal_floors(&mut curves);
    let others = curves.iter().filter(|(curve, _)| matches!(curve.source, Subject::Other(_)));
    let mut others = Vec::from_iter(others.map(|(curve, _)| crate::names::source(builder.outline, curve.source)));
    others.dedup();
    if !others.is_empty() && curves.iter().any(|(curve, _)| curve.source == Subject::Floor) {
        builder.note(format!("The floor binds only subspaces, and not {}.", others.join(" or ")));
    }
    if lacks_errors {
        builder.note("One trial, so no standard errors.".to_owned());
    }

    let all = || curves.iter().flat_map(|(_, values)| values);
    let missing = all().filter(|value| value.is_none()).count().saturating_sub(beyond_reach);
    builder.notice_count(plot, missing, "value", "missing or not finite, and left out");
    if plot.y_scaling.log == Some(true) {
        let largest = all().flatten().map(|value| value.mean).fold(0.0, f64::max);
        let mut dropped = 0;
        for (curve, values) in &mut curves {
            // A zero that rounding made 1e-15 would stretch the axis over a dozen empty decades.
            let noise =
                if plot.y_scaling.range.is_none() { rounding(curve.metric, 0.0).min(1e-9 * largest) } else { 0.0 };
            for value in values.iter_mut().filter(|value| value.is_some_and(|value| value.mean <= noise)) {
                // A curve goes down to a level of its own, where a bar is simply absent.
                let mean = if value.is_some_and(|value| value.mean < -noise) { -1.0 } else { 0.0 };
                *value = (plot.kind == Kind::Lines).then_some(Estimate { mean, ends: [mean; 2] });
                dropped += usize::from(value.is_none());
            }
        }
        builder.notice_count(plot, dropped, "value", "≤ 0 (to within rounding), and left off the log y axis");
        if dropped > 0 {
            builder.note("A log scale has no bar for a value ≤ 0.".to_owned());
        }
    }
    let series = |(curve, values): (Curve, _)| Series {
        source: curve.source,
        style: builder.styles.of(builder.outline, plot, &curve),
        values,
    };
    curves.into_iter().map(series).collect()
}

/// The floor is drawn once if the series' keys do not move it.
fn merge_equal_floors(curves: &mut Vec<(Curve, Vec<Option<Estimate>>)>) {
    let Some(first) = curves.iter().position(|(curve, _)| curve.source == Subject::Floor) else { return };
    let is_close = |(a, b): (&Option<Estimate>, &Option<Estimate>)| {
        a.zip(*b).map_or(a == b, |(a, b)| (a.mean - b.mean).abs() <= rounding(Metric::KlFloor, a.mean))
    };
    let mut floors = curves.iter().filter(|(curve, _)| curve.source == Subject::Floor);
    if floors.all(|(_, values)| values.iter().zip(&curves[first].1).all(is_close)) {
        curves[first].0.at.clear();
        curves.retain(|(curve, _)| curve.source != Subject::Floor || curve.at.is_empty());
    }
}

/// The y axis for `values`, which also reaches `base` if there is one. `marks` is what shows the errors.
pub(super) fn metric_axis(
    builder: &mut FigureBuilder,
    plot: &Plot,
    values: &[Estimate],
    base: Option<f64>,
    marks: &str,
) -> Axis {
    let is_log = plot.y_scaling.log == Some(true);
    // On a log axis a band that nearly reaches zero would dwarf the data, so it runs off the bottom.
    let reach = |value: &Estimate| {
        let [low, high] = value.ends;
        let is_quantile = plot.band.is_some() && low > 1e-6 * value.mean;
        [if is_log && !is_quantile { low.max(value.mean / 3.0) } else { low }, high, value.mean]
    };
    let contents = builder.y_contents(plot);
    contents.values.extend(values.iter().flat_map(reach).chain(plot.y_scaling.lines.iter().map(|line| line.at)));
    contents.base = contents.base.into_iter().chain(base).reduce(f64::min);
    let (base, lowest) = (contents.base, contents.values.iter().copied().fold(f64::MAX, f64::min));
    let mut scale = Scale::fit(&plot.y_scaling, contents.values.iter().copied().chain(base), 0.05);
    if let Some(base) = base.filter(|&base| plot.y_scaling.range.is_none() && base <= lowest && base < scale.high) {
        scale.low = base;
    }

    let outside = values.iter().filter(|value| !scale.contains(value.mean)).count();
    builder.notice_count(plot, outside, "value", "outside `y_range`, and cut off");
    let spread = if plot.band.is_some() { "band" } else { "standard error" };
    let is_cut =
        |value: &&Estimate| scale.contains(value.mean) && !value.ends.into_iter().all(|end| scale.contains(end));
    builder.notice_count(plot, values.iter().filter(is_cut).count(), spread, "cut off at the end of the y axis");
    if values.iter().any(|value| value.has_spread()) {
        let trials = counted(builder.outline.trials as usize, "trial");
        let is_won = |curve: &Curve| curve.metric == Metric::KlWin;
        let band = plot.band.filter(|_| !plot.curves.iter().all(is_won));
        let of_wins = if plot.band.is_some() { " of kl_win" } else { "" };
        if let Some([low, high]) = band.map(|band| band.map(|share| format_number(100.0 * share))) {
            builder.note(format!("{marks}: the {low}% and {high}% quantiles over {trials}, beside the means."));
        }
        if band.is_none() || plot.curves.iter().any(is_won) {
            builder.note(format!("{marks}{of_wins}: ±1 standard error over {trials}."));
        }
    }

    let mut axis = Axis::new(&plot.y_scaling, metric_label(&plot.metrics(builder.outline)), scale, TickKind::Reals);
    builder.add_references(&mut axis, &plot.y_scaling);
    axis
}

fn metric_label(metrics: &[Metric]) -> String {
    let measured: Vec<Metric> = metrics.iter().copied().filter(|metric| metric.depends_on_projection()).collect();
    match (metrics, measured.as_slice()) {
        ([metric], _) | (_, [metric]) => metric.axis_label().to_owned(),
        _ if metrics.iter().all(|metric| metric.is_in_nats()) => Metric::Kl.axis_label().to_owned(),
        _ => metrics.iter().map(|metric| metric.name()).collect::<Vec<_>>().join(", "),
    }
}

#[test]
fn quantiles_lie_on_straight_lines_between_the_values() {
    assert_eq!(
        [0.0, 0.125, 0.5, 0.875, 1.0].map(|share| quantile(&[1.0, 2.0, 4.0, 8.0, 16.0], share)),
        [1.0, 1.5, 4.0, 12.0, 16.0]
    );
}
