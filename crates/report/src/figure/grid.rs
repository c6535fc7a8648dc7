//! Panels in rows and columns, with their axes in line.

use subspan_results::Appearance;

use super::chart::{Area, Chart};
use super::frame::{Frame, VerticalAxes};
use crate::canvas::{Point, Rect, Scene};

const COLUMN_GAP: f64 = 2.5;
const ROW_GAP: f64 = 2.5;
/// The least width and height of a panel's data, in millimetres.
const MIN_SIDE: f64 = 12.0;

pub(super) struct Grid<'a> {
    frames: Vec<Frame<'a>>,
    /// For each column, the room left of the data, the data's width and the room right of it.
    columns: Vec<(f64, f64, f64)>,
    data_height: f64,
}

fn largest<T>(items: impl IntoIterator<Item = T>, measure: impl Fn(T) -> f64) -> f64 {
    items.into_iter().map(measure).fold(0.0, f64::max)
}

/// Blanks each axis label that the panel to the left, or the one below, repeats. Returns one to stand under them all,
/// if the lowest panels have the same.
pub(super) fn share_labels(charts: &mut [Chart], columns: usize) -> String {
    let is_common = columns > 1
        && charts.len().is_multiple_of(columns)
        && charts.iter().all(|chart| chart.x.label == charts[0].x.label);
    let common = if is_common { charts[0].x.label.clone() } else { String::new() };
    for place in 0..charts.len() {
        if is_common || charts.get(place + columns).is_some_and(|below| below.x.label == charts[place].x.label) {
            charts[place].x.label.clear();
        }
    }
    for place in (0..charts.len()).rev().filter(|place| place % columns > 0) {
        // A colour bar's own name would pass for that of the axis beside it.
        let shows_bar =
            charts[place - 1].colour_bar.is_some() && charts[place - 1].colour_bar != charts[place].colour_bar;
        if !shows_bar && charts[place - 1].y.label == charts[place].y.label {
            charts[place].y.label.clear();
        }
    }
    common
}

impl<'a> Grid<'a> {
    /// A grid that fills `height` if one is given, and exceeds it only if its text leaves no room for data.
    pub fn new(
        charts: &'a [Chart],
        appearance: Appearance,
        columns: usize,
        width: f64,
        height: Option<f64>,
    ) -> Grid<'a> {
        let cell_width = (width + COLUMN_GAP) / columns as f64 - COLUMN_GAP;
        let rows = charts.len().div_ceil(columns) as f64;
        let usual = (0.62 * (cell_width - 12.0)).clamp(30.0, if rows > 2.0 { 40.0 } else { 80.0 });
        let mut grid = Grid::with_data_height(charts, appearance, columns, cell_width, usual);
        let Some(height) = height else { return grid };
        // The text's size depends on the data's, so the two are settled in turn.
        for round in 0..8 {
            let spare = height - grid.height();
            if spare.abs() < 0.005 || (round >= 2 && spare > 0.0) {
                break;
            }
            grid = Grid::with_data_height(
                charts,
                appearance,
                columns,
                cell_width,
                (grid.data_height + spare / rows).max(MIN_SIDE),
            );
        }
        grid
    }

    fn with_data_height(
        charts: &'a [Chart],
        appearance: Appearance,
        count: usize,
        cell_width: f64,
        data_height: f64,
    ) -> Grid<'a> {
        // Neighbours with the same colour bar share the one on the right.
        let shows_bar = |place: usize| {
            let next = charts.get(place + 1).filter(|_| !(place + 1).is_multiple_of(count));
            next.is_none_or(|next| next.colour_bar != charts[place].colour_bar)
        };
        let upright = |(place, chart)| VerticalAxes::new(chart, appearance, data_height, cell_width, shows_bar(place));
        let vertical_axes: Vec<VerticalAxes> = charts.iter().enumerate().map(upright).collect();
        let room = |column: usize, side: fn(&VerticalAxes) -> f64| {
            largest(vertical_axes.iter().skip(column).step_by(count), side)
        };
        let rooms: Vec<_> =
            (0..count).map(|column| (room(column, VerticalAxes::left), room(column, VerticalAxes::right))).collect();
        let mean_room = rooms.iter().map(|(left, right)| left + right).sum::<f64>() / count as f64;
        let width = (cell_width - mean_room).max(MIN_SIDE / 4.0);
        let columns: Vec<_> = rooms.into_iter().map(|(left, right)| (left, width, right)).collect();
        let frames = charts.iter().zip(vertical_axes).zip(columns.iter().cycle());
        let frames = frames
            .map(|((chart, vertical_axes), &column)| Frame::new(chart, appearance, vertical_axes, column))
            .collect();
        Grid { frames, columns, data_height }
    }

    fn row_height(&self, row: &[Frame]) -> f64 {
        largest(row, Frame::top) + self.data_height + largest(row, Frame::bottom) + ROW_GAP
    }

    pub fn height(&self) -> f64 {
        self.frames.chunks(self.columns.len()).map(|row| self.row_height(row)).sum::<f64>() - ROW_GAP
    }

    /// Each panel with the place of its data, if the grid starts at this corner.
    pub fn areas(&self, (start, mut down): Point) -> Vec<(&'a Chart, Area)> {
        let mut areas = Vec::new();
        for row in self.frames.chunks(self.columns.len()) {
            let top = down + largest(row, Frame::top);
            let mut across = start;
            for (Frame { chart, .. }, &(room, width, right)) in row.iter().zip(&self.columns) {
                let left = across + room;
                across = left + width + right + COLUMN_GAP;
                let rect = Rect { left, top, right: left + width, bottom: top + self.data_height };
                areas.push((*chart, Area { rect, x: chart.x.scale, y: chart.y.scale }));
            }
            down += self.row_height(row);
        }
        areas
    }

    pub fn paint(&self, scene: &mut Scene, corner: Point) {
        if self.columns.iter().any(|&(_, width, _)| width < MIN_SIDE) {
            scene.notice("its labels leave little room for data, and may overlap. Use a larger `width_mm`.".to_owned());
        }
        for ((frame, (_, area)), column) in self.frames.iter().zip(self.areas(corner)).zip(self.columns.iter().cycle())
        {
            frame.paint(scene, &area, column.0);
        }
    }
}
