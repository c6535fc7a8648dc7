//! Which projection is best, over two keys.

use subspan_results::{Best, Curve, Plot, Row, Subject};

use super::chart::{Area, Chart, FigureBuilder};
use super::legend::Swatch;
use super::map::Cells;
use super::marks::Marker;
use crate::canvas::{Colour, Rect, Scene, WHITE};
use crate::names;
use crate::paired::{paired_se, rounding};

const TIE: Colour = Colour(0xE4E4E4);
/// The room that one marker takes.
const MARKER_ROOM: f64 = 1.7;

fn loss(row: &Row) -> (f64, f64) {
    row.metric.loss(row.mean)
}

/// The indices of the best row and of those within one paired standard error, or rounding, of it.
fn winners(rows: &[Option<&Row>], group_trials: &[u64]) -> Vec<usize> {
    let rivals =
        || rows.iter().enumerate().filter_map(|(index, row)| Some((index, row.filter(|row| row.mean.is_finite())?)));
    let Some((_, best)) = rivals().min_by(|a, b| loss(a.1).0.total_cmp(&loss(b.1).0)) else { return Vec::new() };
    let is_tied = |row: &Row| {
        let se = paired_se(&[(loss(row).1, row), (-loss(best).1, best)], group_trials).unwrap_or(0.0);
        loss(row).0 - loss(best).0 <= se.max(rounding(best.metric, best.mean))
    };
    rivals().filter(|(_, row)| is_tied(row)).map(|(index, _)| index).collect()
}

pub(super) fn chart(builder: &mut FigureBuilder, plot: &Plot) -> Chart {
    let outline = builder.outline;
    let (cells, x, y) = Cells::new(builder, plot);
    let is_yardstick = |curve: &&Curve| matches!(curve.source, Subject::Projection(index) if outline.projections[index].is_yardstick());
    let (yardsticks, rivals): (Vec<&Curve>, Vec<&Curve>) = plot.curves.iter().partition(is_yardstick);
    let (mut lacks_errors, mut incomplete) = (false, 0);
    let verdict = |at: [_; 2]| {
        let rows: Vec<Option<&Row>> = rivals.iter().map(|curve| builder.row(plot, curve, &at)).collect();
        lacks_errors |= rows.iter().flatten().any(|row| row.se.is_none());
        incomplete += usize::from(rows.iter().any(|row| row.is_none_or(|row| !row.mean.is_finite())));
        winners(&rows, &outline.group_trials)
    };
    let verdicts: Vec<Vec<usize>> = cells.places().map(verdict).collect();
    builder.notice_count(plot, incomplete, "cell", "decided without a projection whose value is missing or not finite");

    let mut markers = Vec::new();
    for curve in rivals {
        let marker = match curve.source {
            Subject::Projection(index) => builder.styles.marker(index),
            _ => Marker::nth(15, Colour(0x444444)),
        };
        builder.legend(names::source(outline, curve.source), Swatch::Cell(marker.colour, Some(on_own_colour(marker))));
        markers.push(marker);
    }
    if verdicts.iter().any(|winners| winners.len() > 1) {
        builder.legend("Tie".to_owned(), Swatch::Cell(TIE, None));
    }
    let metric = plot.curves[0].metric;
    builder.note(match metric.best() {
        Best::Highest => format!("Winner: highest {metric}."),
        Best::Nearest(aim) => format!("Winner: {metric} nearest {aim}."),
        Best::Lowest => format!("Winner: lowest {metric}."),
    });
    builder.note(
        if lacks_errors { "One trial, so only equal values tie." } else { "Tie: within one paired standard error." }
            .to_owned(),
    );
    if !yardsticks.is_empty() {
        let names = Vec::from_iter(yardsticks.iter().map(|curve| names::source(outline, curve.source)));
        builder.note(format!("A yardstick takes no part: {}.", names.join(", ")));
    }

    let colour = |winners: &Vec<usize>| match winners[..] {
        [] => WHITE,
        [winner] => markers[winner].colour,
        _ => TIE,
    };
    let colours: Vec<Colour> = verdicts.iter().map(colour).collect();
    let paint = move |scene: &mut Scene, area: &Area| {
        cells.paint(scene, area, &colours);
        cells.paint_borders(scene, area, |a, b| verdicts[a] != verdicts[b]);
        paint_markers(scene, area, &cells, &verdicts, &markers);
    };
    Chart { caption: builder.caption(plot), x, y, colour_bar: None, has_grid: false, paint: Box::new(paint) }
}

fn on_own_colour(marker: Marker) -> Marker {
    Marker { colour: marker.colour.contrast(), ..marker }
}

/// The winner's marker, or those of all who tie, wherever they fit in one region without crowding.
fn paint_markers(scene: &mut Scene, area: &Area, cells: &Cells, verdicts: &[Vec<usize>], markers: &[Marker]) {
    let across = cells.columns.len();
    let mut taken: Vec<(Rect, &Vec<usize>)> = Vec::new();
    for (cell, winners) in verdicts.iter().enumerate().filter(|(_, winners)| !winners.is_empty()) {
        let Some(rect) = cells.rect(area, cell) else { continue };
        let (x, y) = rect.centre();
        let per_line = if rect.height() < 2.0 * MARKER_ROOM {
            winners.len()
        } else {
            ((rect.width() / MARKER_ROOM) as usize).clamp(1, winners.len())
        };
        let half = (per_line as f64 * MARKER_ROOM / 2.0, winners.len().div_ceil(per_line) as f64 * MARKER_ROOM / 2.0);
        let needed = Rect::between((x - half.0, y - half.1), (x + half.0, y + half.1));
        let spaced = Rect::between((needed.left - 1.6, needed.top - 1.6), (needed.right + 1.6, needed.bottom + 1.6));
        taken.retain(|(other, _)| other.top < spaced.bottom + 2.0 * MARKER_ROOM);
        let is_crowded = taken.iter().any(|&(other, theirs)| theirs == winners && other.within(spaced).is_some());
        let columns = cells.columns.partition_point(|strip| area.across(strip.to) <= needed.left)
            ..cells.columns.partition_point(|strip| area.across(strip.from) < needed.right);
        let mut rows = cells.rows.partition_point(|strip| area.down(strip.to) >= needed.bottom)
            ..cells.rows.partition_point(|strip| area.down(strip.from) > needed.top);
        let fits = needed.within(area.rect) == Some(needed)
            && !is_crowded
            && rows.all(|row| columns.clone().all(|column| verdicts[row * across + column] == *winners));
        if !fits {
            continue;
        }
        taken.push((needed, winners));
        for (place, &winner) in winners.iter().enumerate() {
            let marker = if winners.len() == 1 { on_own_colour(markers[winner]) } else { markers[winner] };
            let offset = |step: usize| (step as f64 + 0.5) * MARKER_ROOM;
            marker.paint(scene, (needed.left + offset(place % per_line), needed.top + offset(place / per_line)));
        }
    }
}
