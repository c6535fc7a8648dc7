//! Groups of bars. The floor, the full model and closed forms are levels across them.

use subspan_results::{Key, Plot, Subject};

use super::axis::{Axis, extent};
use super::chart::{Area, Chart, FigureBuilder};
use super::legend::Swatch;
use super::marks::{Hatch, paint_bar, paint_error_bar};
use super::series::{Estimate, Series, gather, metric_axis};
use crate::canvas::{BLACK, Colour, Rect, Scene, WHITE, clip_line};
use crate::names;

/// The share of its slot that a group fills.
const GROUP_WIDTH: f64 = 0.8;

struct Bar {
    value: Option<Estimate>,
    colour: Colour,
    hatch: Hatch,
}

pub(super) fn chart(builder: &mut FigureBuilder, plot: &Plot) -> Chart {
    let outline = builder.outline;
    let kept = plot.kept(outline, plot.x);
    let is_by_projection = plot.x == Key::Projection;
    let places: Vec<_> =
        if is_by_projection { vec![Vec::new()] } else { kept.iter().map(|&index| vec![(plot.x, index)]).collect() };
    let series = gather(builder, plot, &places);
    let values: Vec<Estimate> = series.iter().flat_map(|series| &series.values).flatten().copied().collect();
    let is_projection = |series: &Series| match series.source {
        Subject::Other(_) => is_by_projection,
        source => matches!(source, Subject::Projection(_)),
    };
    let has_projections = series.iter().any(is_projection);
    let (bars, mut levels): (Vec<Series>, Vec<Series>) =
        series.into_iter().partition(|series| !has_projections || is_projection(series));
    // The floor's broad line would cover the short bars that come near it.
    for floor in levels.iter_mut().filter(|series| series.source == Subject::Floor) {
        let stroke = &mut floor.style.stroke;
        (stroke.width, stroke.colour) = (0.25, stroke.colour.mix(BLACK, 0.5));
    }

    let (x, groups) = if is_by_projection {
        groups_by_projection(builder, plot, &bars)
    } else {
        for series in &bars {
            builder.legend(series.style.label.clone(), Swatch::Bar(fill(series), series.style.hatch));
        }
        let group = |place: usize| {
            bars.iter()
                .map(|series| Bar { value: series.values[place], colour: fill(series), hatch: series.style.hatch })
                .collect()
        };
        (Axis::of_categories(&plot.x_scaling, outline, plot.x, kept), (0..kept.len()).map(group).collect())
    };
    for series in &levels {
        builder.legend(series.style.label.clone(), Swatch::Line(series.style.stroke, series.style.marker));
    }

    // On a log axis bars rise from a power of ten well below the least.
    let is_log = plot.y_scaling.log == Some(true);
    let least = extent(values.iter().map(|value| value.mean)).map_or(1.0, |(least, _)| least);
    let base = if is_log { 10f64.powf((least / 2.0).log10().floor()).max(f64::MIN_POSITIVE) } else { 0.0 };
    let mut y = metric_axis(builder, plot, &values, Some(base), "Error bars");
    if let Some(label) = builder.y_contents(plot).zero_label {
        y.add_zero_level(label);
    }
    let paint = move |scene: &mut Scene, area: &Area| {
        paint_groups(scene, area, &groups);
        for series in &levels {
            paint_levels(scene, area, series, is_by_projection);
        }
    };
    Chart { caption: builder.caption(plot), x, y, colour_bar: None, has_grid: true, paint: Box::new(paint) }
}

/// A bar's colour, which is light enough for a black error bar to show on it.
fn fill(series: &Series) -> Colour {
    let colour = series.style.stroke.colour;
    if colour == BLACK { Colour(0x888888) } else { colour.mix(WHITE, 0.15) }
}

/// The axis names the projections, so the legend names only what tells one projection's bars apart.
fn groups_by_projection(builder: &mut FigureBuilder, plot: &Plot, bars: &[Series]) -> (Axis, Vec<Vec<Bar>>) {
    let mut labels = Vec::new();
    let mut groups = Vec::new();
    for group in bars.chunk_by(|a, b| a.source == b.source) {
        labels.push(names::source(builder.outline, group[0].source));
        let bar =
            |series: &Series| Bar { value: series.values[0], colour: fill(series), hatch: series.style.variant_hatch };
        groups.push(group.iter().map(bar).collect());
        for series in group {
            let style = &series.style;
            let label = if series.source == Subject::Paper { &style.label } else { &style.variant_label };
            if !label.is_empty() {
                builder.legend(label.clone(), Swatch::Bar(Colour(0xCCCCCC), style.variant_hatch));
            }
        }
    }
    (Axis::of_names(&plot.x_scaling, names::axis_label(builder.outline, Key::Projection), labels), groups)
}

fn paint_groups(scene: &mut Scene, area: &Area, groups: &[Vec<Bar>]) {
    let base = area.down(0.0).clamp(area.rect.top, area.rect.bottom);
    for (place, group) in groups.iter().enumerate() {
        // One bar alone should not fill the panel.
        let width = (GROUP_WIDTH / group.len() as f64).min(0.2 * groups.len() as f64);
        for (index, bar) in group.iter().enumerate() {
            let Some(value) = bar.value else { continue };
            let start = place as f64 + (index as f64 - group.len() as f64 / 2.0) * width;
            let end = area.down(value.mean).clamp(area.rect.top, area.rect.bottom);
            let rect = Rect::between((area.across(start), base), (area.across(start + width), end));
            paint_bar(scene, rect, bar.colour, bar.hatch);
            if value.has_spread() {
                let ends = value.ends.map(|end| area.down(end));
                paint_error_bar(scene, area.rect, rect.centre().0, ends, (rect.width() / 4.0).min(0.9), BLACK);
            }
        }
    }
}

fn paint_levels(scene: &mut Scene, area: &Area, series: &Series, spans_panel: bool) {
    for (place, value) in series.values.iter().enumerate() {
        let Some(value) = value else { continue };
        let place = place as f64;
        let (from, to) = if spans_panel { (area.x.low, area.x.high) } else { (place - 0.46, place + 0.46) };
        for stretch in clip_line(&[area.place(from, value.mean), area.place(to, value.mean)], area.rect) {
            let start = (stretch[0].0 + 1.0, stretch[0].1);
            scene.line(stretch, series.style.stroke);
            if value.has_spread() {
                paint_error_bar(
                    scene,
                    area.rect,
                    start.0,
                    value.ends.map(|end| area.down(end)),
                    0.5,
                    series.style.stroke.colour,
                );
            }
            if let Some(marker) = series.style.marker {
                marker.paint(scene, start);
            }
        }
    }
}
