//! Markers, hatching and error bars: what tells series apart without colour.

use std::f64::consts::TAU;

use crate::canvas::{Colour, Point, Rect, Scene, Shape, Stroke, WHITE, clip_line};

pub(super) const MARKER_SHAPES: usize = 8;
const MARKER_RADIUS: f64 = 0.62;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Marker {
    /// Shapes repeat after [`MARKER_SHAPES`].
    pub shape: usize,
    pub is_open: bool,
    pub colour: Colour,
}

impl Marker {
    /// The `index`th of the sixteen that differ in black and white.
    pub fn nth(index: usize, colour: Colour) -> Marker {
        Marker { shape: index % MARKER_SHAPES, is_open: index / MARKER_SHAPES % 2 == 1, colour }
    }

    pub fn paint(self, scene: &mut Scene, centre: Point) {
        self.paint_at_size(scene, centre, 1.0);
    }

    /// At this multiple of the usual size.
    pub fn paint_at_size(self, scene: &mut Scene, centre: Point, multiple: f64) {
        let size = multiple * if self.is_open { 1.2 * MARKER_RADIUS } else { MARKER_RADIUS };
        scene.shapes.push(self.outline(centre, size, self.colour));
        if self.is_open {
            scene.shapes.push(self.outline(
                centre,
                0.58 * size,
                if self.colour == WHITE { Colour(0x444444) } else { WHITE },
            ));
        }
    }

    fn outline(self, (x, y): Point, size: f64, colour: Colour) -> Shape {
        // The corners, the turn of the first from the top, and the radii of the corners in turn.
        let (corners, turn, radii): (usize, f64, &[f64]) = match self.shape % MARKER_SHAPES {
            0 => return Shape::Circle((x, y), size, colour),
            1 => (4, 0.125, &[1.25]),
            2 => (3, 0.0, &[1.4]),
            3 => (4, 0.0, &[1.3]),
            4 => (3, 0.5, &[1.4]),
            5 => (12, -0.04, &[1.35, 1.35, 0.5]),
            6 => (12, 0.085, &[1.35, 1.35, 0.5]),
            _ => (10, 0.0, &[1.55, 0.65]),
        };
        let corner = |index: usize| {
            let (sine, cosine) = (TAU * (turn + index as f64 / corners as f64)).sin_cos();
            let radius = size * radii[index % radii.len()];
            (x + radius * sine, y - radius * cosine)
        };
        Shape::Polygon((0..corners).map(corner).collect(), colour)
    }
}

/// One of 24 patterns of lines over a bar; the first is none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Hatch(pub usize);

/// A filled, hatched and outlined rectangle.
pub(super) fn paint_bar(scene: &mut Scene, rect: Rect, colour: Colour, Hatch(hatch): Hatch) {
    const RISING: Point = (1.0, -1.0);
    const FALLING: Point = (1.0, 1.0);
    const LEVEL: Point = (1.0, 0.0);
    const UPRIGHT: Point = (0.0, 1.0);
    const PATTERNS: [&[Point]; 8] = [
        &[RISING],
        &[FALLING],
        &[LEVEL],
        &[RISING, FALLING],
        &[UPRIGHT],
        &[LEVEL, UPRIGHT],
        &[RISING, LEVEL],
        &[FALLING, UPRIGHT],
    ];
    scene.fill(rect, colour);
    if let Some(index) = hatch.checked_sub(1) {
        let (spacing, width) = [(1.1, 0.14), (0.6, 0.12), (1.6, 0.4)][index / PATTERNS.len() % 3];
        let stroke = Stroke::solid(colour.mix(colour.contrast(), 0.75), width);
        let (centre, reach) = (rect.centre(), rect.width() + rect.height());
        for &(dx, dy) in PATTERNS[index % PATTERNS.len()] {
            let count = (reach / spacing / 2.0) as i32;
            for offset in (-count..=count).map(|step| f64::from(step) * spacing / dx.hypot(dy)) {
                let (x, y) = (centre.0 - dy * offset, centre.1 + dx * offset);
                for stretch in clip_line(&[(x - dx * reach, y - dy * reach), (x + dx * reach, y + dy * reach)], rect) {
                    scene.line(stretch, stroke);
                }
            }
        }
    }
    scene.outline(rect, Stroke::solid(Colour(0x222222), (rect.width() / 8.0).clamp(0.02, 0.12)));
}

/// A vertical line with caps, cut to `area`.
pub(super) fn paint_error_bar(scene: &mut Scene, area: Rect, x: f64, ends: [f64; 2], cap: f64, colour: Colour) {
    let caps = ends.map(|y| [(x - cap, y), (x + cap, y)]);
    for line in [ends.map(|y| (x, y))].iter().chain(&caps) {
        for stretch in clip_line(line, area) {
            scene.line(stretch, Stroke::solid(colour, 0.2));
        }
    }
}
