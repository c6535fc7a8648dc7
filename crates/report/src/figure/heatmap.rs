//! One metric as a colour over two keys.

use subspan_results::{Kind, Plot};

use super::axis::{Axis, Scale, TickKind, extent, is_drawable};
use super::chart::{Area, Chart, FigureBuilder};
use super::legend::Swatch;
use super::map::{BORDER, Cells};
use super::style::Ramp;
use crate::canvas::{Colour, Scene};
use crate::paired::rounding;

/// A grey that neither ramp has.
const NO_VALUE: Colour = Colour(0xB4B4B4);

pub(super) fn chart(builder: &mut FigureBuilder, plot: &Plot) -> Chart {
    let (cells, x, y) = Cells::new(builder, plot);
    let curve = &plot.curves[0];
    let (scale, ramp) = colour_scale(builder, plot);
    let means: Vec<f64> =
        cells.places().map(|at| builder.row(plot, curve, &at).map_or(f64::NAN, |row| row.mean)).collect();

    let count = |test: &dyn Fn(f64) -> bool| means.iter().filter(|&&mean| test(mean)).count();
    let is_shown = |mean: f64| is_drawable(mean, scale.is_log) && mean > least_shown(plot);
    let missing = count(&|mean| !is_drawable(mean, false));
    let blank = count(&|mean| !is_shown(mean));
    builder.notice_count(plot, missing, "cell", "missing or not finite, and grey");
    builder.notice_count(plot, blank - missing, "cell", "≤ 0 (to within rounding) on a log scale, and grey");
    let outside = count(&|mean| is_shown(mean) && !scale.contains(mean));
    builder.notice_count(plot, outside, "cell", "outside `value_range`, and coloured as its nearer end");
    if blank > 0 {
        builder.legend(if missing == 0 { "≤ 0" } else { "No value" }.to_owned(), Swatch::Cell(NO_VALUE, None));
    }

    let colours: Vec<Colour> =
        means.iter().map(|&mean| if is_shown(mean) { ramp.colour(scale, mean) } else { NO_VALUE }).collect();
    let bar = Axis::new(&plot.value_scaling, curve.metric.axis_label().to_owned(), scale, TickKind::Reals);
    let is_positive: Vec<bool> = means.iter().map(|&mean| mean > rounding(curve.metric, 0.0)).collect();
    let marks_zero = ramp == Ramp::Diverging && is_positive.contains(&true) && is_positive.contains(&false);
    if marks_zero {
        builder.legend("Edge of the values above 0".to_owned(), Swatch::Line(BORDER, None));
    }
    let paint = move |scene: &mut Scene, area: &Area| {
        cells.paint(scene, area, &colours);
        cells.paint_borders(scene, area, |a, b| marks_zero && is_positive[a] != is_positive[b]);
    };
    Chart {
        caption: builder.caption(plot),
        x,
        y,
        colour_bar: Some((bar, ramp)),
        has_grid: false,
        paint: Box::new(paint),
    }
}

/// A zero that rounding made 1e-15 would use up most of a log scale's colours.
fn least_shown(plot: &Plot) -> f64 {
    let scaling = &plot.value_scaling;
    if scaling.log == Some(true) && scaling.range.is_none() {
        1e-3 * rounding(plot.curves[0].metric, 0.0)
    } else {
        f64::MIN
    }
}

/// One scale for all of the figure's heat maps of this metric, so that their colours compare.
fn colour_scale(builder: &FigureBuilder, plot: &Plot) -> (Scale, Ramp) {
    let (metric, scaling) = (plot.curves[0].metric, &plot.value_scaling);
    let is_alike = |other: &&Plot| {
        other.kind == Kind::Heatmap && other.curves[0].metric == metric && other.value_scaling == *scaling
    };
    let mut means = Vec::new();
    for other in builder.layout.plots.iter().filter(is_alike) {
        let Some(y) = other.y else { continue };
        for &row in other.kept(builder.outline, y) {
            let places = other.kept(builder.outline, other.x).iter().map(|&column| [(other.x, column), (y, row)]);
            means.extend(places.filter_map(|at| builder.row(other, &other.curves[0], &at)).map(|row| row.mean));
        }
    }
    means.retain(|&mean| is_drawable(mean, false) && mean > least_shown(plot));
    let scale = Scale::fit(scaling, means.iter().copied(), 0.0);
    let (low, high) = scaling.range.or(extent(means)).unwrap_or_default();
    let noise = if scaling.range.is_some() { 0.0 } else { rounding(metric, 0.0) };
    let spans_zero = !scale.is_log && low < -noise && high > noise;
    (scale, if spans_zero { Ramp::Diverging } else { Ramp::Sequential })
}
