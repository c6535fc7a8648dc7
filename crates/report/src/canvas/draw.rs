//! Draws a scene's shapes as plotters elements, on a page whose coordinates are millimetres.
//!
//! The panels do not use plotters' charts. Those move a point outside the axes onto the frame, which changes the slope
//! of a line that should only be cut off, and they choose ticks without measuring the labels.

use std::fmt;
use std::iter::{Once, once};

use plotters::coord::CoordTranslate;
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::{
    Circle, Color, DrawingArea, DrawingAreaErrorKind, FontTransform, IntoDrawingArea, IntoFont, PathElement, Polygon,
    RGBColor, Rectangle, Text, TextStyle, WHITE,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters_backend::BackendCoord;
use subspan_results::Font;

use super::svg::{DrawResult, SvgBackend, UNITS_PER_MM};
use super::{Align, Colour, Point, Shape};
use crate::math::Level;

type PageError = DrawingAreaErrorKind<fmt::Error>;

/// An SVG document of the shapes on white, whose size is in millimetres. `title` names it for screen readers.
pub(crate) fn to_svg(shapes: &[Shape], (width, height): (f64, f64), title: &str) -> Result<String, String> {
    let mut svg = String::new();
    let backend = SvgBackend::new(&mut svg, (units(width).unsigned_abs(), units(height).unsigned_abs()), title);
    draw_page(backend, shapes).map_err(|error| error.to_string())?;
    Ok(svg)
}

fn draw_page(backend: SvgBackend, shapes: &[Shape]) -> Result<(), PageError> {
    let page = backend.into_drawing_area().apply_coord_spec(Millimetres);
    page.fill(&WHITE)?;
    shapes.iter().try_for_each(|shape| draw_shape(&page, shape))?;
    page.present()
}

fn draw_shape(page: &DrawingArea<SvgBackend, Millimetres>, shape: &Shape) -> Result<(), PageError> {
    match shape {
        Shape::Line(points, stroke) => {
            let style = rgb(stroke.colour).stroke_width(units(stroke.width).unsigned_abs());
            let path = PathElement::new(points.clone(), style);
            if stroke.dash.is_empty() { page.draw(&path) } else { page.draw(&Dashed { path, pattern: stroke.dash }) }
        }
        Shape::Polygon(corners, colour) => page.draw(&Polygon::new(corners.clone(), rgb(*colour))),
        Shape::TranslucentPolygon(corners, colour, opacity) => {
            page.draw(&Polygon::new(corners.clone(), rgb(*colour).mix(*opacity)))
        }
        Shape::Rect(rect, colour) => {
            page.draw(&Rectangle::new([(rect.left, rect.top), (rect.right, rect.bottom)], rgb(*colour).filled()))
        }
        Shape::Circle(centre, radius, colour) => {
            page.draw(&Circle::new(*centre, units(*radius), rgb(*colour).filled()))
        }
        Shape::Text { runs, at, font, size, align, colour, is_rotated } => {
            let anchor = match align {
                Align::Start => HPos::Left,
                Align::Middle => HPos::Center,
                Align::End => HPos::Right,
            };
            let rotation = if *is_rotated { FontTransform::Rotate270 } else { FontTransform::None };
            let font = (font_family(*font), size * UNITS_PER_MM).into_font().transform(rotation);
            let style = font.color(&rgb(*colour)).pos(Pos::new(anchor, VPos::Top));
            match &runs[..] {
                [(text, Level::Base)] => page.draw(&Text::new(text.as_str(), *at, style)),
                _ => page.draw(&TextWithScripts { runs, at: *at, style }),
            }
        }
    }
}

/// The embedded font, then fonts of nearly the same widths for viewers that lack it.
fn font_family(font: Font) -> &'static str {
    match font {
        Font::Sans => "DejaVu Sans, Verdana, sans-serif",
        Font::Serif => "DejaVu Serif, Georgia, serif",
    }
}

fn rgb(colour: Colour) -> RGBColor {
    let [red, green, blue] = colour.channels();
    RGBColor(red, green, blue)
}

fn units(millimetres: f64) -> i32 {
    (millimetres * UNITS_PER_MM).round() as i32
}

/// The page's coordinate system: millimetres from its top left corner.
struct Millimetres;

impl CoordTranslate for Millimetres {
    type From = Point;

    fn translate(&self, &(x, y): &Point) -> BackendCoord {
        (units(x), units(y))
    }
}

/// A path with a dash pattern. plotters' own dashed path has one length of dash, so it cannot draw dash-dot lines.
struct Dashed {
    path: PathElement<Point>,
    /// The lengths of the dashes and the gaps in turn, in millimetres.
    pattern: &'static [f64],
}

impl<'a> PointCollection<'a, Point> for &'a Dashed {
    type Point = &'a Point;
    type IntoIter = &'a [Point];

    fn point_iter(self) -> &'a [Point] {
        self.path.point_iter()
    }
}

impl Drawable<SvgBackend<'_>> for Dashed {
    fn draw<I: Iterator<Item = BackendCoord>>(&self, points: I, svg: &mut SvgBackend, page: (u32, u32)) -> DrawResult {
        let lengths = Vec::from_iter(self.pattern.iter().copied().map(units));
        svg.with_dashes(&lengths, |svg| self.path.draw(points, svg, page))
    }
}

/// A line of text with subscripts or superscripts, which plotters' own text cannot hold.
struct TextWithScripts<'a> {
    runs: &'a [(String, Level)],
    at: Point,
    style: TextStyle<'a>,
}

impl<'a> PointCollection<'a, Point> for &'a TextWithScripts<'_> {
    type Point = &'a Point;
    type IntoIter = Once<&'a Point>;

    fn point_iter(self) -> Once<&'a Point> {
        once(&self.at)
    }
}

impl Drawable<SvgBackend<'_>> for TextWithScripts<'_> {
    fn draw<I: Iterator<Item = BackendCoord>>(&self, mut points: I, svg: &mut SvgBackend, _: (u32, u32)) -> DrawResult {
        points.try_for_each(|at| svg.draw_runs(self.runs, &self.style, at))
    }
}
