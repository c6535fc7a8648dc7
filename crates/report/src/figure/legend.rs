//! One legend for all panels, below them, where it covers no data.

use super::TICK_SIZE;
use super::marks::{Hatch, Marker, paint_bar};
use crate::canvas::{Align, BLACK, Colour, LINE_SPACING, Point, Rect, Scene, Stroke, TextBox};

const SWATCH_WIDTH: f64 = 8.0;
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
pub(super) struct Legend {
    entries: Vec<(Swatch, TextBox)>,
    rows: usize,
}

impl Legend {
    /// As few rows as fit in `width`.
    pub fn new(entries: Vec<Entry>, width: f64) -> Legend {
        let lead = SWATCH_WIDTH + SWATCH_GAP;
        // Many long labels take less room wrapped in two columns than in one.
        let column = if entries.len() > 6 && width > 110.0 { (width - COLUMN_GAP) / 2.0 } else { width };
        let wrap = |entry: Entry| (entry.swatch, TextBox::new(&entry.label, TICK_SIZE, column - lead - 0.01, 3));
        let mut legend = Legend { entries: entries.into_iter().map(wrap).collect(), rows: 1 };
        while legend.rows < legend.entries.len() && legend.width() > width {
            legend.rows += 1;
        }
        legend
    }

    fn column_width(column: &[(Swatch, TextBox)]) -> f64 {
        SWATCH_WIDTH + SWATCH_GAP + column.iter().map(|(_, label)| label.width()).fold(0.0, f64::max) + COLUMN_GAP
    }

    fn width(&self) -> f64 {
        self.entries.chunks(self.rows).map(Legend::column_width).sum::<f64>() - COLUMN_GAP
    }

    fn entry_height((_, label): &(Swatch, TextBox)) -> f64 {
        label.height().max(TICK_SIZE * LINE_SPACING) + ROW_GAP
    }

    pub fn height(&self) -> f64 {
        self.entries.chunks(self.rows).map(|column| column.iter().map(Legend::entry_height).sum()).fold(0.0, f64::max)
    }

    /// Centred below `at`.
    pub fn paint(&self, scene: &mut Scene, (middle, top): Point) {
        let mut left = middle - self.width() / 2.0;
        for column in self.entries.chunks(self.rows) {
            let mut down = top;
            for entry in column {
                paint_swatch(scene, &entry.0, (left, down + TICK_SIZE * LINE_SPACING / 2.0));
                scene.text(&entry.1, (left + SWATCH_WIDTH + SWATCH_GAP, down), Align::Start, BLACK);
                down += Legend::entry_height(entry);
            }
            left += Legend::column_width(column);
        }
    }
}

fn paint_swatch(scene: &mut Scene, swatch: &Swatch, (left, y): Point) {
    let right = left + SWATCH_WIDTH;
    let patch = Rect { left: right - 5.5, top: y - 1.3, right, bottom: y + 1.3 };
    let (marker, centre) = match *swatch {
        Swatch::Line(stroke, marker) => {
            scene.line([(left, y), (right, y)], stroke);
            (marker, (left + SWATCH_WIDTH / 2.0, y))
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
