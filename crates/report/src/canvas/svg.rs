//! From shapes to SVG, through plotters.

use plotters::prelude::{DrawingBackend, RGBColor, SVGBackend, ShapeStyle};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, FontTransform, IntoFont};

use subspan_results::Font;

use super::text::SCRIPT_SIZE;
use super::{Align, Colour, Point, Shape};
use crate::math::Level;
use crate::page::escape;

pub(crate) const NAMESPACE: &str = " xmlns=\"http://www.w3.org/2000/svg\"";

/// plotters' coordinates are integers, so they count hundredths of a millimetre.
const UNITS_PER_MM: f64 = 100.0;

/// plotters escapes all text, so markup passes through it as control characters, which no text here holds.
const MARKUP: [(char, &str); 3] = [('\u{1}', "<"), ('\u{2}', ">"), ('\u{3}', "\"")];

/// plotters divides a font's size by this.
const FONT_SCALE: f64 = 1.24;

/// With fonts of nearly DejaVu's widths, for viewers that lack it.
fn family(font: Font) -> &'static str {
    match font {
        Font::Sans => "DejaVu Sans, Verdana, sans-serif",
        Font::Serif => "DejaVu Serif, Georgia, serif",
    }
}

/// One line, whose subscripts and superscripts are spans. `size` is in millimetres.
fn marked_up(runs: &[(String, Level)], size: f64) -> String {
    let (mut line, mut before) = (String::new(), 0);
    for (text, level) in runs {
        let (drop, own_size) = match level {
            Level::Base => (0, size),
            Level::Sub => (units(0.2 * size), SCRIPT_SIZE * size),
            Level::Super => (units(-0.36 * size), SCRIPT_SIZE * size),
        };
        if drop == before {
            line += text;
        } else {
            let (dy, font_size) = (drop - before, units(own_size));
            line += &format!("\u{1}tspan dy=\u{3}{dy}\u{3} font-size=\u{3}{font_size}\u{3}\u{2}{text}\u{1}/tspan\u{2}");
        }
        before = drop;
    }
    line
}

fn units(millimetres: f64) -> i32 {
    (millimetres * UNITS_PER_MM).round() as i32
}

fn place(&(x, y): &Point) -> (i32, i32) {
    (units(x), units(y))
}

fn rgb(colour: Colour) -> RGBColor {
    let [red, green, blue] = colour.channels();
    RGBColor(red, green, blue)
}

/// An SVG document of this true size on white. `title` names it for screen readers.
pub(crate) fn to_svg(shapes: &[Shape], (width, height): (f64, f64), title: &str) -> Result<String, String> {
    let (across, down) = (units(width), units(height));
    let mut svg = format!(
        "<svg{NAMESPACE} width=\"{}mm\" height=\"{}mm\" viewBox=\"0 0 {across} {down}\" role=\"img\" \
         stroke-linejoin=\"round\">\n<title>{}</title>\n<rect width=\"{across}\" height=\"{down}\" fill=\"#FFFFFF\"/>\n",
        f64::from(across) / UNITS_PER_MM,
        f64::from(down) / UNITS_PER_MM,
        escape(title)
    );
    // plotters has no dash attribute, so each run of shapes with one dash is drawn apart and put in a group.
    let dash = |shape: &Shape| if let Shape::Line(_, stroke) = shape { stroke.dash } else { &[] };
    for run in shapes.chunk_by(|a, b| dash(a) == dash(b)) {
        let mut document = String::new();
        let mut backend = SVGBackend::with_string(&mut document, (1, 1));
        run.iter().try_for_each(|shape| draw(&mut backend, shape))?;
        drop(backend);
        let elements = document.split_once('\n').and_then(|(_, rest)| rest.strip_suffix("</svg>\n"));
        let elements = elements.ok_or("plotters wrote an unexpected document")?;
        // An element's `opacity` would make every renderer paint it on a layer of its own.
        let elements = elements.replace("<polygon opacity=", "<polygon fill-opacity=");
        let elements = &MARKUP.iter().fold(elements, |text, (stand_in, sign)| text.replace(*stand_in, sign));
        let lengths: Vec<String> = dash(&run[0]).iter().map(|&length| units(length).to_string()).collect();
        if lengths.is_empty() {
            svg += elements;
        } else {
            svg += &format!("<g stroke-dasharray=\"{}\">\n{elements}</g>\n", lengths.join(" "));
        }
    }
    Ok(svg + "</svg>\n")
}

fn draw(backend: &mut SVGBackend, shape: &Shape) -> Result<(), String> {
    match shape {
        Shape::Line(points, stroke) => {
            let style: ShapeStyle = rgb(stroke.colour).stroke_width(units(stroke.width).unsigned_abs());
            backend.draw_path(points.iter().map(place), &style)
        }
        Shape::Polygon(corners, colour) => backend.fill_polygon(corners.iter().map(place), &rgb(*colour)),
        Shape::Tint(corners, colour, opacity) => {
            backend.fill_polygon(corners.iter().map(place), &rgb(*colour).mix(*opacity))
        }
        Shape::Rect(rect, colour) => {
            backend.draw_rect(place(&(rect.left, rect.top)), place(&(rect.right, rect.bottom)), &rgb(*colour), true)
        }
        Shape::Disc(centre, radius, colour) => {
            backend.draw_circle(place(centre), units(*radius).unsigned_abs(), &rgb(*colour), true)
        }
        Shape::Text { runs, at, font, size, align, colour, is_turned } => {
            let anchor = match align {
                Align::Start => HPos::Left,
                Align::Middle => HPos::Center,
                Align::End => HPos::Right,
            };
            let turn = if *is_turned { FontTransform::Rotate270 } else { FontTransform::None };
            let font = (family(*font), f64::from(units(*size)) * FONT_SCALE).into_font().transform(turn);
            backend.draw_text(
                &marked_up(runs, *size),
                &font.color(&rgb(*colour)).pos(Pos::new(anchor, VPos::Top)),
                place(at),
            )
        }
    }
    .map_err(|error| error.to_string())
}
