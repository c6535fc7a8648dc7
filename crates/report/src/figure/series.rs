//! The numbers of lines and bars, and the axis that holds them.

use subspan_results::{Curve, Key, Metric, Plot, Subject};

use super::axis::{Axis, Marking, Scale, is_drawable};
use super::chart::Sheet;
use super::style::Style;
use crate::format::counted;
use crate::paired::rounding;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Estimate {
    pub mean: f64,
    /// 0 if there is none.
    pub se: f64,
}

impl Estimate {
    pub fn ends(self) -> [f64; 2] {
        [self.mean - self.se, self.mean + self.se]
    }
}

pub(super) struct Series {
    pub source: Subject,
    pub style: Style,
    /// One for each place on the x axis; `None` where nothing can be drawn.
    pub values: Vec<Option<Estimate>>,
}

/// Each curve's values at `places` on the x axis. What has no place on the y axis is left out with a notice.
pub(super) fn gather(sheet: &mut Sheet, plot: &Plot, places: &[Vec<(Key, usize)>]) -> Vec<Series> {
    let (mut lacks_errors, mut beyond_reach) = (false, 0);
    let mut curves: Vec<(Curve, Vec<Option<Estimate>>)> = Vec::new();
    for curve in &plot.curves {
        let values = places.iter().map(|at| {
            beyond_reach += usize::from(sheet.is_beyond_reach(plot, curve, at));
            let row = sheet.row(plot, curve, at).filter(|row| is_drawable(row.mean, false))?;
            lacks_errors |= row.se.is_none();
            Some(Estimate { mean: row.mean, se: row.se.filter(|&se| is_drawable(se, true)).unwrap_or(0.0) })
        });
        curves.push((curve.clone(), values.collect()));
    }
    merge_equal_floors(&mut curves);
    if lacks_errors {
        sheet.note("One trial, so no standard errors.".to_owned());
    }

    let all = || curves.iter().flat_map(|(_, values)| values);
    let missing = all().filter(|value| value.is_none()).count().saturating_sub(beyond_reach);
    sheet.tally(plot, missing, "value", "missing or not finite, and left out");
    if plot.y_scaling.log == Some(true) {
        let largest = all().flatten().map(|value| value.mean).fold(0.0, f64::max);
        let mut dropped = 0;
        for (curve, values) in &mut curves {
            // A zero that rounding made 1e-15 would stretch the axis over a dozen empty decades.
            let noise =
                if plot.y_scaling.range.is_none() { rounding(curve.metric, 0.0).min(1e-9 * largest) } else { 0.0 };
            dropped += values.iter_mut().filter_map(|value| value.take_if(|value| value.mean <= noise)).count();
        }
        sheet.tally(plot, dropped, "value", "≤ 0 (to within rounding), and left off the log y axis");
        if dropped > 0 {
            sheet.note("Values ≤ 0 are left off the log scale.".to_owned());
        }
    }
    let series = |(curve, values): (Curve, _)| Series {
        source: curve.source,
        style: sheet.styles.of(sheet.outline, plot, &curve),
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
pub(super) fn metric_axis(sheet: &mut Sheet, plot: &Plot, values: &[Estimate], base: Option<f64>, marks: &str) -> Axis {
    let is_log = plot.y_scaling.log == Some(true);
    // On a log axis a band that nearly reaches zero would dwarf the data, so it runs off the bottom.
    let reach = |value: &Estimate| {
        let [low, high] = value.ends();
        [if is_log { low.max(value.mean / 3.0) } else { low }, high]
    };
    let mut scale = Scale::fit(&plot.y_scaling, values.iter().flat_map(reach).chain(base), 0.05);
    let lowest =
        values.iter().flat_map(reach).chain(plot.y_scaling.lines.iter().map(|line| line.at)).fold(f64::MAX, f64::min);
    if let Some(base) = base.filter(|&base| plot.y_scaling.range.is_none() && base <= lowest && base < scale.high) {
        scale.low = base;
    }

    let outside = values.iter().filter(|value| !scale.contains(value.mean)).count();
    sheet.tally(plot, outside, "value", "outside `y_range`, and cut off");
    let is_cut =
        |value: &&Estimate| scale.contains(value.mean) && !value.ends().into_iter().all(|end| scale.contains(end));
    sheet.tally(plot, values.iter().filter(is_cut).count(), "standard error", "cut off at the end of the y axis");
    if values.iter().any(|value| value.se > 0.0) {
        sheet.note(format!("{marks}: ±1 standard error over {}.", counted(sheet.outline.trials, "trial")));
    }

    let mut axis = Axis::new(&plot.y_scaling, metric_label(&plot.metrics(sheet.outline)), scale, Marking::Reals);
    sheet.add_references(&mut axis, &plot.y_scaling);
    axis
}

fn metric_label(metrics: &[Metric]) -> String {
    let measured: Vec<Metric> = metrics.iter().copied().filter(|metric| metric.depends_on_projection()).collect();
    match (metrics, measured.as_slice()) {
        ([metric], _) | (_, [metric]) => metric.axis_label().to_owned(),
        _ if metrics.iter().all(|metric| metric.axis_label().ends_with("(nats)")) => Metric::Kl.axis_label().to_owned(),
        _ => metrics.iter().map(|metric| metric.name()).collect::<Vec<_>>().join(", "),
    }
}
