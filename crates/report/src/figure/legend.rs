//! One legend for all panels.

use subspan_results::Appearance;

use super::marks::{Hatch, Marker, paint_bar};
use super::{NOTE_SIZE, TICK_SIZE};
use crate::canvas::{Align, BLACK, Colour, LINE_SPACING, Pen, Point, Rect, Scene, Stroke, TextBox};

const SWATCH_WIDTH: f64 = 8.0;
const SHORT_SWATCH_WIDTH: f64 = 5.5;
const SWATCH_GAP: f64 = 1.3;
const COLUMN_GAP: f64 = 3.5;
const ROW_GAP: f64 = 0.6;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Swatch {
    Line(Stroke, Option<Marker>),
    Bar(Colour, Hatch),
    Cell(Colour, Option<Marker>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub label: String,
    pub swatch: Swatch,
}

/// Entries that read down each column in turn.
#[derive(Clone)]
pub(super) struct Legend {
    entries: Vec<(Swatch, TextBox)>,
    rows: usize,
    swatch_width: f64,
    line_height: f64,
}

impl Legend {
    fn new(entries: &[Entry], pen: Pen, swatch_width: f64, label_width: f64) -> Legend {
        let wrap = |entry: &Entry| (entry.swatch.clone(), pen.wrap(&entry.label, label_width, 3));
        Legend {
            entries: entries.iter().map(wrap).collect(),
            rows: 1,
            swatch_width,
            line_height: pen.size * LINE_SPACING,
        }
    }

    /// The legend under the panels, in as few rows as fit in `width`.
    pub fn below(entries: &[Entry], appearance: Appearance, width: f64) -> Legend {
        // Many long labels take less room wrapped in two columns than in one.
        let column = if entries.len() > 6 && width > 110.0 { (width - COLUMN_GAP) / 2.0 } else { width };
        let label_width = column - SWATCH_WIDTH - SWATCH_GAP - 0.01;
        let mut legend = Legend::new(entries, Pen::new(appearance, TICK_SIZE), SWATCH_WIDTH, label_width);
        while legend.rows < legend.entries.len() && legend.width() > width {
            legend.rows += 1;
        }
        legend
    }

    /// The legend inside a panel, which is smaller and wraps no label.
    pub fn inside(entries: &[Entry], appearance: Appearance, rows: usize) -> Legend {
        Legend { rows, ..Legend::new(entries, Pen::new(appearance, NOTE_SIZE), SHORT_SWATCH_WIDTH, f64::INFINITY) }
    }

    fn column_width(&self, column: &[(Swatch, TextBox)]) -> f64 {
        self.swatch_width + SWATCH_GAP + column.iter().map(|(_, label)| label.width()).fold(0.0, f64::max) + COLUMN_GAP
    }

    pub fn width(&self) -> f64 {
        self.entries.chunks(self.rows).map(|column| self.column_width(column)).sum::<f64>() - COLUMN_GAP
    }

    fn entry_height(&self, (_, label): &(Swatch, TextBox)) -> f64 {
        label.height().max(self.line_height) + ROW_GAP
    }

    pub fn height(&self) -> f64 {
        let of_column = |column: &[(Swatch, TextBox)]| column.iter().map(|entry| self.entry_height(entry)).sum();
        self.entries.chunks(self.rows).map(of_column).fold(0.0, f64::max)
    }

    pub fn paint(&self, scene: &mut Scene, (mut left, top): Point) {
        for column in self.entries.chunks(self.rows) {
            let (mut down, right) = (top, left + self.swatch_width);
            for entry in column {
                paint_swatch(scene, &entry.0, (left, right), down + self.line_height / 2.0);
                scene.text(&entry.1, (right + SWATCH_GAP, down), Align::Start, BLACK);
                down += self.entry_height(entry);
            }
            left += self.column_width(column);
        }
    }
}

fn paint_swatch(scene: &mut Scene, swatch: &Swatch, (left, right): (f64, f64), y: f64) {
    let patch = Rect { left: right - SHORT_SWATCH_WIDTH, top: y - 1.3, right, bottom: y + 1.3 };
    let (marker, centre) = match *swatch {
        Swatch::Line(stroke, marker) => {
            scene.line([(left, y), (right, y)], stroke);
            (marker, ((left + right) / 2.0, y))
        }
        Swatch::Bar(colour, hatch) => return paint_bar(scene, patch, colour, hatch),
        Swatch::Cell(colour, marker) => {
            paint_bar(scene, patch, colour, Hatch(0));
            (marker, patch.centre())
        }
    };
    if let Some(marker) = marker {
        marker.paint(scene, centre);
    }
}
