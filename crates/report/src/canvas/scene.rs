//! A list of shapes.

use subspan_results::Font;

use super::Align;
use crate::math::Level;

/// Millimetres from the left and from the top.
pub(crate) type Point = (f64, f64);

/// An sRGB colour as `0xRRGGBB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Colour(pub u32);

pub(crate) const BLACK: Colour = Colour(0x000000);
pub(crate) const WHITE: Colour = Colour(0xFFFFFF);

impl Colour {
    pub fn channels(self) -> [u8; 3] {
        let [_, red, green, blue] = self.0.to_be_bytes();
        [red, green, blue]
    }

    /// The colour `share` of the way to `other`.
    pub fn mix(self, other: Colour, share: f64) -> Colour {
        let channels = self.channels().into_iter().zip(other.channels());
        let mixed = channels.map(|(from, to)| (f64::from(from) * (1.0 - share) + f64::from(to) * share).round() as u32);
        Colour(mixed.fold(0, |colour, channel| colour << 8 | channel))
    }

    /// Black or white, whichever shows better on it.
    pub fn contrast(self) -> Colour {
        let [red, green, blue] = self.channels().map(f64::from);
        if 0.299 * red + 0.587 * green + 0.114 * blue > 140.0 { BLACK } else { WHITE }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    /// The rectangle with these opposite corners.
    pub fn between(a: Point, b: Point) -> Rect {
        Rect { left: a.0.min(b.0), top: a.1.min(b.1), right: a.0.max(b.0), bottom: a.1.max(b.1) }
    }

    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(self) -> Point {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    /// Whether the point is inside or on the edge, to well within a line's width.
    pub fn contains(self, (x, y): Point) -> bool {
        const SLACK: f64 = 1e-3;
        (self.left - SLACK..=self.right + SLACK).contains(&x) && (self.top - SLACK..=self.bottom + SLACK).contains(&y)
    }

    /// The part inside `other`, if it has any area.
    pub fn within(self, other: Rect) -> Option<Rect> {
        let (left, right) = (self.left.max(other.left), self.right.min(other.right));
        let (top, bottom) = (self.top.max(other.top), self.bottom.min(other.bottom));
        (left < right && top < bottom).then_some(Rect { left, top, right, bottom })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stroke {
    pub colour: Colour,
    pub width: f64,
    /// The lengths of dashes and gaps in turn; empty for a solid line.
    pub dash: &'static [f64],
}

impl Stroke {
    pub const fn solid(colour: Colour, width: f64) -> Stroke {
        Stroke { colour, width, dash: &[] }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Line(Vec<Point>, Stroke),
    Polygon(Vec<Point>, Colour),
    /// A polygon with this opacity.
    TranslucentPolygon(Vec<Point>, Colour, f64),
    Rect(Rect, Colour),
    Circle(Point, f64, Colour),
    /// One line, `at` the top of its capitals. Rotated text reads upwards.
    Text {
        runs: Vec<(String, Level)>,
        at: Point,
        font: Font,
        size: f64,
        align: Align,
        colour: Colour,
        is_rotated: bool,
    },
}

/// Shapes from back to front, and what could not be shown.
#[derive(Default)]
pub(crate) struct Scene {
    pub shapes: Vec<Shape>,
    pub notices: Vec<String>,
}

impl Scene {
    pub fn line(&mut self, points: impl Into<Vec<Point>>, stroke: Stroke) {
        self.shapes.push(Shape::Line(points.into(), stroke));
    }

    pub fn fill(&mut self, rect: Rect, colour: Colour) {
        self.shapes.push(Shape::Rect(rect, colour));
    }

    pub fn outline(&mut self, Rect { left, top, right, bottom }: Rect, stroke: Stroke) {
        self.line([(left, top), (right, top), (right, bottom), (left, bottom), (left, top), (right, top)], stroke);
    }

    /// Records a notice, once.
    pub fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}
