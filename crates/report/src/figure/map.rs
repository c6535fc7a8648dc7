//! The cells of a map over two keys.

use subspan_results::{Key, Plot, Scaling};

use super::axis::{Axis, Scale, TickKind, is_drawable};
use super::chart::{Area, FigureBuilder};
use crate::canvas::{BLACK, Colour, Rect, Scene, Stroke};

pub(super) const BORDER: Stroke = Stroke::solid(BLACK, 0.15);

/// Up to this many rows or columns are each marked with their own value.
const MAX_MARKED: usize = 7;

/// One row or column: a value's index, and its edges on the axis.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub index: usize,
    pub from: f64,
    pub to: f64,
}

/// Columns from left to right and rows from the bottom up. Cells are counted along each row in turn.
pub(super) struct Cells {
    keys: (Key, Key),
    pub columns: Vec<Strip>,
    pub rows: Vec<Strip>,
}

impl Cells {
    /// The cells, and their x and y axes.
    pub fn new(builder: &mut FigureBuilder, plot: &Plot) -> (Cells, Axis, Axis) {
        let keys = (plot.x, plot.y.unwrap_or(plot.x));
        let (x, columns) = strips(builder, plot, keys.0, &plot.x_scaling, "x");
        let (y, rows) = strips(builder, plot, keys.1, &plot.y_scaling, "y");
        (Cells { keys, columns, rows }, x, y)
    }

    /// Each cell's values of the two keys.
    pub fn places(&self) -> impl Iterator<Item = [(Key, usize); 2]> {
        self.rows.iter().flat_map(move |row| {
            self.columns.iter().map(move |column| [(self.keys.0, column.index), (self.keys.1, row.index)])
        })
    }

    pub fn rect(&self, area: &Area, cell: usize) -> Option<Rect> {
        let (column, row) = (self.columns[cell % self.columns.len()], self.rows[cell / self.columns.len()]);
        Rect::between(area.place(column.from, row.from), area.place(column.to, row.to)).within(area.rect)
    }

    /// Lines between the neighbouring cells that `differ`, whose colours greyscale could merge.
    pub fn paint_borders(&self, scene: &mut Scene, area: &Area, differ: impl Fn(usize, usize) -> bool) {
        let (across, count) = (self.columns.len(), self.columns.len() * self.rows.len());
        for cell in 0..count {
            let Some(Rect { left, top, right, bottom }) = self.rect(area, cell) else { continue };
            if !(cell + 1).is_multiple_of(across) && differ(cell, cell + 1) {
                scene.line([(right, top), (right, bottom)], BORDER);
            }
            if cell + across < count && differ(cell, cell + across) {
                scene.line([(left, top), (right, top)], BORDER);
            }
        }
    }

    pub fn paint(&self, scene: &mut Scene, area: &Area, colours: &[Colour]) {
        for (cell, &colour) in colours.iter().enumerate() {
            // Each cell reaches under those drawn after it, so that no viewer shows seams.
            let grown = self.rect(area, cell).map(|rect| Rect { top: rect.top - 0.3, right: rect.right + 0.3, ..rect });
            if let Some(rect) = grown.and_then(|rect| rect.within(area.rect)) {
                scene.fill(rect, colour);
            }
        }
    }
}

/// Whether sorted values are evenly spaced, allowing for `slack` as a share of the mean step.
fn is_even(values: impl Iterator<Item = f64>, slack: f64) -> bool {
    let values: Vec<f64> = values.collect();
    let step = (values[values.len() - 1] - values[0]) / (values.len() - 1).max(1) as f64;
    values.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() <= slack * step)
}

/// Even and geometric values get a linear and a log axis. Others get equal cells, unless the figure scales the axis.
fn strips(builder: &mut FigureBuilder, plot: &Plot, key: Key, scaling: &Scaling, name: &str) -> (Axis, Vec<Strip>) {
    let outline = builder.outline;
    let kept = plot.kept(outline, key);
    let equal_cells = |indices: &[usize]| {
        let strip =
            |(place, &index): (usize, &usize)| Strip { index, from: place as f64 - 0.5, to: place as f64 + 0.5 };
        (Axis::of_categories(scaling, outline, key, indices), indices.iter().enumerate().map(strip).collect())
    };
    let Some(numbers) = key.numbers(outline, kept) else {
        return equal_cells(kept);
    };
    let mut places: Vec<(f64, usize)> = numbers.into_iter().zip(kept.iter().copied()).collect();
    places.sort_by(|a, b| a.0.total_cmp(&b.0));
    let values = || places.iter().map(|place| place.0);
    let is_linear = is_even(values(), 0.02);
    let is_geometric = !is_linear && places[0].0 > 0.0 && is_even(values().map(f64::ln), 0.02);
    let is_scaled = scaling.log.is_some() || scaling.range.is_some() || !scaling.lines.is_empty();
    // A log axis would mark 2, 4 and 8 as 2, 5 and 10.
    let are_few_counts = places.len() <= MAX_MARKED && values().all(|value| value.fract() == 0.0 && value < 1e5);
    if !is_scaled && (places.len() == 1 || !(is_linear || (is_geometric && !are_few_counts))) {
        return equal_cells(&places.iter().map(|place| place.1).collect::<Vec<_>>());
    }

    let is_positive = scaling.range.is_none_or(|(low, _)| low > 0.0) && scaling.lines.iter().all(|line| line.at > 0.0);
    let is_log = scaling.log.unwrap_or(is_geometric && is_positive);
    places.retain(|place| is_drawable(place.0, is_log));
    let fate = if is_log { format!("≤ 0, and left off the log {name} axis") } else { "too large to draw".to_owned() };
    builder.notice_count(plot, kept.len() - places.len(), &format!("{name} value"), &fate);
    let numbers: Vec<f64> = places.iter().map(|place| place.0).collect();
    let edges = edges(&numbers, is_log);
    let scale = Scale::fit(&Scaling { log: Some(is_log), ..scaling.clone() }, edges.iter().copied(), 0.0);
    let outside = numbers.iter().filter(|&&number| !scale.contains(number)).count();
    builder.notice_count(plot, outside, &format!("{name} value"), &format!("outside `{name}_range`, and cut off"));

    let mut axis = Axis::of_numbers(scaling, outline, key, &numbers, scale);
    if numbers.len() <= MAX_MARKED && outside == 0 && !is_log {
        axis.tick_kind = TickKind::Values(numbers);
    }
    builder.add_references(&mut axis, scaling);
    let strips =
        places.iter().zip(edges.windows(2)).map(|(&(_, index), edges)| Strip { index, from: edges[0], to: edges[1] });
    (axis, strips.collect())
}

/// Halfway between neighbours, and as far again beyond the ends.
fn edges(values: &[f64], is_log: bool) -> Vec<f64> {
    let at = |low: f64, high: f64, share: f64| Scale { low, high, is_log }.value(share);
    match *values {
        [] => Vec::new(),
        [only] if is_log => vec![only / 2.0, only * 2.0],
        [only] => vec![only - only.abs().max(1.0) / 2.0, only + only.abs().max(1.0) / 2.0],
        _ => {
            let last = values.len() - 1;
            let inner = values.windows(2).map(|pair| at(pair[0], pair[1], 0.5));
            [at(values[0], values[1], -0.5)]
                .into_iter()
                .chain(inner)
                .chain([at(values[last - 1], values[last], 1.5)])
                .collect()
        }
    }
}
