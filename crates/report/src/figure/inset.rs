//! A legend inside a panel, where it covers the least data.

use subspan_results::Appearance;

use super::chart::{Area, Chart};
use super::legend::{Entry, Legend};
use crate::canvas::{Colour, Point, Rect, Scene, Shape, Stroke, WHITE, clip_line, clip_polygon};

/// The gap between the legend and a panel's frame, and around the legend's entries.
const GAP: f64 = 0.7;

/// Where it may stand, as shares of the spare room across and down. The first that is free wins.
const PLACES: [Point; 9] =
    [(1.0, 0.0), (0.0, 0.0), (0.0, 1.0), (1.0, 1.0), (1.0, 0.5), (0.0, 0.5), (0.5, 0.0), (0.5, 1.0), (0.5, 0.5)];

pub(super) struct Inset {
    legend: Legend,
    rect: Rect,
    covered: f64,
}

impl Inset {
    /// The place where the legend covers the least data, or `None` if it fits in no panel.
    pub fn place(entries: &[Entry], appearance: Appearance, panels: &[(&Chart, Area)]) -> Option<Inset> {
        let mut best: Option<Inset> = None;
        for (chart, area) in panels {
            let mut data = Scene::default();
            (chart.paint)(&mut data, area);
            for rows in [entries.len(), entries.len().div_ceil(2), 1] {
                let legend = Legend::inside(entries, appearance, rows);
                let size = (legend.width() + 2.0 * GAP, legend.height() + GAP);
                let spare = (area.rect.width() - size.0 - 2.0 * GAP, area.rect.height() - size.1 - 2.0 * GAP);
                for (across, down) in PLACES.into_iter().filter(|_| spare.0.min(spare.1) >= 0.0) {
                    let corner = (area.rect.left + GAP + across * spare.0, area.rect.top + GAP + down * spare.1);
                    let rect = Rect::between(corner, (corner.0 + size.0, corner.1 + size.1));
                    let covered = data.shapes.iter().map(|shape| covered(shape, rect)).sum();
                    if best.as_ref().is_none_or(|best| covered < best.covered) {
                        best = Some(Inset { legend: legend.clone(), rect, covered });
                    }
                }
            }
        }
        best
    }

    pub fn paint(&self, scene: &mut Scene) {
        let Rect { left, top, right, bottom } = self.rect;
        // What it covers stays faintly visible.
        scene.shapes.push(Shape::TranslucentPolygon(
            vec![(left, top), (right, top), (right, bottom), (left, bottom)],
            WHITE,
            0.85,
        ));
        scene.outline(self.rect, Stroke::solid(Colour(0xCCCCCC), 0.12));
        self.legend.paint(scene, (left + GAP, top + GAP));
        if self.covered >= 1.0 {
            scene.notice("its legend covers some data. Widen `y_range`, or put the legend below.".to_owned());
        }
    }
}

/// About how much of a shape lies in `rect`: the length of a line, or the number of marks. A band counts for little.
fn covered(shape: &Shape, rect: Rect) -> f64 {
    let length = |line: &Vec<Point>| {
        line.windows(2).map(|ends| (ends[1].0 - ends[0].0).hypot(ends[1].1 - ends[0].1)).sum::<f64>()
    };
    match shape {
        Shape::Line(points, _) => clip_line(points, rect).iter().map(length).sum(),
        Shape::Polygon(corners, _) => f64::from(corners.iter().any(|&corner| rect.contains(corner))),
        Shape::TranslucentPolygon(corners, ..) => 0.002 * length(&clip_polygon(corners.clone(), rect)),
        Shape::Rect(filled, _) => filled.within(rect).map_or(0.0, |part| part.width() * part.height()),
        Shape::Circle(centre, ..) | Shape::Text { at: centre, .. } => f64::from(rect.contains(*centre)),
    }
}
