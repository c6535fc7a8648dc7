//! Curves with bands.

use subspan_results::{Key, Plot, Subject};

use super::axis::{Axis, Scale, is_drawable};
use super::chart::{Area, Chart, FigureBuilder};
use super::legend::Swatch;
use super::marks::paint_error_bar;
use super::series::{Estimate, Series, gather, metric_axis};
use crate::canvas::{Point, Scene, Shape, clip_line, clip_polygon};

/// The least distance between markers, in millimetres. Nearer ones would touch.
const MARKER_SPACING: f64 = 1.6;
/// Up to this many series that coincide have their markers one inside the other.
const MAX_NESTED: usize = 3;

/// Neighbouring values of one series, each with its x.
type Run = Vec<(f64, Estimate)>;

pub(super) fn chart(builder: &mut FigureBuilder, plot: &Plot) -> Chart {
    let outline = builder.outline;
    let kept = plot.kept(outline, plot.x);
    let numbers = plot.x.numbers(outline, kept);
    let (mut x, places): (Axis, Vec<(f64, usize)>) = match &numbers {
        Some(numbers) => {
            let scale = Scale::fit(&plot.x_scaling, numbers.iter().copied(), 0.035);
            let mut places: Vec<_> = numbers.iter().copied().zip(kept.iter().copied()).collect();
            places.retain(|&(x, _)| is_drawable(x, scale.is_log));
            places.sort_by(|a, b| a.0.total_cmp(&b.0));
            let fate = if scale.is_log { "≤ 0, and left off the log x axis" } else { "too large to draw" };
            builder.notice_count(plot, kept.len() - places.len(), "x value", fate);
            let outside = places.iter().filter(|place| !scale.contains(place.0)).count();
            builder.notice_count(plot, outside, "x value", "outside `x_range`, and cut off");
            (Axis::of_numbers(&plot.x_scaling, outline, plot.x, numbers, scale), places)
        }
        None => {
            let places = kept.iter().enumerate().map(|(place, &index)| (place as f64, index)).collect();
            (Axis::of_categories(&plot.x_scaling, outline, plot.x, kept), places)
        }
    };

    let mut series = gather(builder, plot, &places.iter().map(|&(_, index)| vec![(plot.x, index)]).collect::<Vec<_>>());
    for series in &series {
        builder.legend(series.style.label.clone(), Swatch::Line(series.style.stroke, series.style.marker));
    }
    let xs: Vec<f64> = places.iter().map(|&(x, _)| x).collect();
    let visible =
        series.iter().flat_map(|series| xs.iter().zip(&series.values)).filter(|(at, _)| x.scale.contains(**at));
    let is_log = plot.y_scaling.log == Some(true);
    let (visible, zeros): (Vec<Estimate>, Vec<Estimate>) =
        visible.filter_map(|(_, value)| *value).partition(|value| !is_log || value.mean > 0.0);
    let has_bands = numbers.is_some() && xs.len() > 1;
    let mut y = metric_axis(builder, plot, &visible, None, if has_bands { "Bands" } else { "Error bars" });
    let zero_label = &mut builder.y_contents(plot).zero_label;
    if zeros.iter().any(|value| value.mean < 0.0) {
        *zero_label = Some("≤ 0");
    } else if !zeros.is_empty() {
        zero_label.get_or_insert("0");
    }
    if let Some(label) = *zero_label {
        let level = y.add_zero_level(label);
        for value in series.iter_mut().flat_map(|series| &mut series.values).flatten() {
            if value.mean <= 0.0 {
                *value = Estimate { mean: level, ends: [level; 2] };
            }
            value.ends = value.ends.map(|end| end.max(level));
        }
    }
    builder.add_references(&mut x, &plot.x_scaling);

    let (is_against_k, is_over_words) = (plot.x == Key::K, numbers.is_none());
    let paint = move |scene: &mut Scene, area: &Area| {
        let mut runs: Vec<(&Series, Vec<Run>)> =
            series.iter().map(|series| (series, runs(series, &xs, area, is_against_k))).collect();
        if has_bands {
            paint_bands(scene, area, &runs);
        }
        // The broad references go under the projections, and the thin closed forms over them.
        runs.sort_by_key(|(series, _)| series.source != Subject::Floor && series.source.has_k());
        let mut markers = Vec::new();
        for (place, (series, series_runs)) in runs.iter().enumerate() {
            // Over a word, series stand a little apart so that their error bars do not merge.
            let slot = area.rect.width() / xs.len().max(1) as f64;
            let step = if is_over_words { (0.5 * slot / runs.len() as f64).min(1.8) } else { 0.0 };
            let shift = step * (place as f64 - (runs.len() - 1) as f64 / 2.0);
            let coincides = |other: &&(&Series, Vec<Run>)| !is_over_words && coincide(series, other.0, area);
            let turn = (runs[..place].iter().filter(coincides).count(), runs.iter().filter(coincides).count().max(1));
            for run in series_runs {
                let points = paint_run(scene, area, series, run, has_bands, shift);
                let marked = marked_points(points, area, turn).into_iter();
                let size =
                    if turn.1 <= MAX_NESTED { 1.0 + 0.45 * (turn.1 - 1).saturating_sub(turn.0) as f64 } else { 1.0 };
                markers.extend(marked.filter_map(|point| Some((series.style.marker?, point, size))));
            }
        }
        markers.into_iter().for_each(|(marker, point, size)| marker.paint_at_size(scene, point, size));
    };
    Chart { caption: builder.caption(plot), x, y, colour_bar: None, has_grid: true, paint: Box::new(paint) }
}

/// A series, broken where it has no value.
fn runs(series: &Series, xs: &[f64], area: &Area, is_against_k: bool) -> Vec<Run> {
    if is_against_k && !series.source.has_k() {
        let level = |&value| vec![(area.x.low, value), (area.x.high, value)];
        return series.values.iter().flatten().take(1).map(level).collect();
    }
    let points: Vec<Option<(f64, Estimate)>> =
        xs.iter().zip(&series.values).map(|(&x, value)| Some((x, (*value)?))).collect();
    points
        .split(Option::is_none)
        .filter(|run| !run.is_empty())
        .map(|run| run.iter().flatten().copied().collect())
        .collect()
}

/// Draws the error bands, which are translucent so that overlaps show.
fn paint_bands(scene: &mut Scene, area: &Area, runs: &[(&Series, Vec<Run>)]) {
    let mut bands = Vec::new();
    for (series, run) in runs.iter().flat_map(|(series, runs)| runs.iter().map(move |run| (series, run))) {
        let edge =
            |end: usize| -> Vec<Point> { run.iter().map(|&(x, value)| area.place(x, value.ends[end])).collect() };
        let (lower, upper) = (edge(0), edge(1));
        let widest = lower.iter().zip(&upper).map(|(low, high)| low.1 - high.1).fold(0.0, f64::max);
        // A band narrower than its line would only blur the dashes.
        if run.len() > 1 && widest > series.style.stroke.width {
            let corners = clip_polygon(lower.into_iter().chain(upper.into_iter().rev()).collect(), area.rect);
            bands.extend((corners.len() > 2).then_some((corners, series.style.stroke.colour)));
        }
    }
    // Many bands are fainter, so that their lines still show where they all overlap.
    let opacity = (80 / bands.len().max(4)).max(8) as f64 / 100.0;
    scene.shapes.extend(bands.into_iter().map(|(corners, colour)| Shape::TranslucentPolygon(corners, colour, opacity)));
}

/// Draws the line and any error bars, `shift` millimetres to the right, and returns its points.
fn paint_run(scene: &mut Scene, area: &Area, series: &Series, run: &Run, has_bands: bool, shift: f64) -> Vec<Point> {
    let stroke = series.style.stroke;
    let points: Vec<Point> = run.iter().map(|&(x, value)| (area.across(x) + shift, area.down(value.mean))).collect();
    let line = match points[..] {
        [(x, y)] if series.style.marker.is_none() => &[(x - 3.0, y), (x + 3.0, y)][..],
        _ => &points,
    };
    clip_line(line, area.rect).into_iter().for_each(|stretch| scene.line(stretch, stroke));
    if !has_bands || run.len() == 1 {
        for (&(x, _), (_, value)) in points.iter().zip(run).filter(|(_, (_, value))| value.has_spread()) {
            paint_error_bar(scene, area.rect, x, value.ends.map(|end| area.down(end)), 0.7, stroke.colour);
        }
    }
    points
}

/// Whether two series' markers would cover each other all along.
fn coincide(a: &Series, b: &Series, area: &Area) -> bool {
    let is_close = |(a, b): (&Option<Estimate>, &Option<Estimate>)| {
        a.zip(*b).is_none_or(|(a, b)| (area.down(a.mean) - area.down(b.mean)).abs() < 0.6)
    };
    a.style.marker.is_some() && b.style.marker.is_some() && a.values.iter().zip(&b.values).all(is_close)
}

/// Every point gets a marker, unless those would touch. Many coinciding series take turns, so that each of them shows.
fn marked_points(mut points: Vec<Point>, area: &Area, (turn, coinciding): (usize, usize)) -> Vec<Point> {
    points.retain(|&point| area.rect.contains(point));
    points.dedup_by(|next, kept| (next.0 - kept.0).hypot(next.1 - kept.1) < MARKER_SPACING);
    let turns = if coinciding <= MAX_NESTED { 1 } else { coinciding.min(points.len()).max(1) };
    points.into_iter().skip(turn % turns).step_by(turns).collect()
}
