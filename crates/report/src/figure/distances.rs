//! Rows by their distances from a model's training rows: Q against T², with the limit of each.

use subspan_results::Scaling;

use super::axis::{Axis, Scale, TickKind, is_drawable};
use super::chart::{Area, Chart};
use super::legend::{Entry, Swatch};
use super::marks::Marker;
use super::style::reference_stroke;
use crate::canvas::{Colour, Scene, Stroke, WHITE};
use crate::format::counted;

/// The most rows that are drawn on each side of the limits.
const MAX_DRAWN: usize = 5000;

const COLOURS: [Colour; 2] = [Colour(0x0072B2), Colour(0xD55E00)];

/// The rows of one target.
#[derive(Clone, Debug)]
pub struct Scatter {
    target: String,
    limits: [f64; 2],
    /// The rows to draw: those within the limits, and those outside.
    drawn: [Vec<[f64; 2]>; 2],
    counts: [usize; 2],
}

impl Scatter {
    /// For a target with these limits of T² and Q.
    pub fn new(target: &str, limits: [f64; 2]) -> Scatter {
        Scatter { target: target.to_owned(), limits, drawn: Default::default(), counts: [0; 2] }
    }

    /// Adds a row's T² and Q.
    pub fn add(&mut self, distances: [f64; 2], is_outside: bool) {
        let side = usize::from(is_outside);
        self.counts[side] += 1;
        self.drawn[side].extend((self.counts[side] <= MAX_DRAWN).then_some(distances));
    }

    /// The axis of T² or Q, and the value at which a distance of 0 is drawn.
    fn axis(&self, which: usize, label: &str) -> (Axis, f64) {
        let values = || self.drawn.iter().flatten().map(|row| row[which]).chain([self.limits[which]]);
        // A subspace that holds every feature leaves no Q.
        let scaling = Scaling { log: Some(values().any(|value| value > 0.0)), ..Scaling::default() };
        let mut axis = Axis::new(&scaling, label.into(), Scale::fit(&scaling, values(), 0.05), TickKind::Reals);
        let zero = if axis.scale.is_log && values().any(|value| value == 0.0) { axis.add_zero_level("0") } else { 0.0 };
        axis.references.push((self.limits[which].max(zero), reference_stroke(Some(0))));
        (axis, zero)
    }

    pub(super) fn chart(&self) -> Chart {
        let [(x, left), (y, bottom)] = [self.axis(0, "T², within the subspace"), self.axis(1, "Q, outside it")];
        let drawn = self.drawn.clone();
        let paint = move |scene: &mut Scene, area: &Area| {
            for (side, rows) in drawn.iter().enumerate() {
                for [t2, q] in rows.iter().filter(|row| row.iter().all(|&value| is_drawable(value, false))) {
                    marker(side).paint_at_size(scene, area.place(t2.max(left), q.max(bottom)), 0.8);
                }
            }
        };
        let caption = format!(
            "{}: {} of {} outside",
            self.target,
            self.counts[1],
            counted(self.counts[0] + self.counts[1], "row")
        );
        Chart { caption, x, y, colour_bar: None, has_grid: true, paint: Box::new(paint) }
    }
}

fn marker(side: usize) -> Marker {
    Marker::nth(2 * side, COLOURS[side])
}

/// The legend's entries, and the notes.
pub(super) fn key(panels: &[Scatter]) -> (Vec<Entry>, Vec<String>) {
    let entry = |label: &str, stroke, marker| Entry { label: label.into(), swatch: Swatch::Line(stroke, marker) };
    let entries = vec![
        entry("Within both limits", Stroke::solid(WHITE, 0.1), Some(marker(0))),
        entry("Outside", Stroke::solid(WHITE, 0.1), Some(marker(1))),
        entry("Limit", reference_stroke(Some(0)), None),
    ];
    let is_cut = panels.iter().flat_map(|panel| panel.counts).any(|count| count > MAX_DRAWN);
    (entries, Vec::from_iter(is_cut.then(|| format!("Only the first {MAX_DRAWN} rows on each side are drawn."))))
}
