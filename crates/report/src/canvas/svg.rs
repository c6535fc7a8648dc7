//! From shapes to SVG. plotters draws the opaque shapes. Its backend has no spans within a line of text, no dashes and
//! no `fill-opacity`, so those are written here.

use plotters::prelude::{Color, DrawingBackend, RGBColor, SVGBackend};
use subspan_results::Font;

use super::text::SCRIPT_SIZE;
use super::{Align, Colour, Point, Shape};
use crate::math::Level;
use crate::page::escape;

pub(crate) const NAMESPACE: &str = " xmlns=\"http://www.w3.org/2000/svg\"";

/// plotters' coordinates are integers, so they count hundredths of a millimetre.
const UNITS_PER_MM: f64 = 100.0;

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
            line += &escape(text);
        } else {
            let (dy, font_size) = (drop - before, units(own_size));
            line += &format!(r#"<tspan dy="{dy}" font-size="{font_size}">{}</tspan>"#, escape(text));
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
    let dash = |shape: &Shape| if let Shape::Line(_, stroke) = shape { stroke.dash } else { &[] };
    for run in shapes.chunk_by(|a, b| dash(a) == dash(b)) {
        let elements: String = run.iter().map(element).collect::<Result<_, _>>()?;
        let lengths: Vec<String> = dash(&run[0]).iter().map(|&length| units(length).to_string()).collect();
        if lengths.is_empty() {
            svg += &elements;
        } else {
            svg += &format!("<g stroke-dasharray=\"{}\">\n{elements}</g>\n", lengths.join(" "));
        }
    }
    Ok(svg + "</svg>\n")
}

/// The element that plotters draws, out of the document that it puts around it.
fn by_plotters<E: ToString>(draw: impl FnOnce(&mut SVGBackend) -> Result<(), E>) -> Result<String, String> {
    let mut document = String::new();
    draw(&mut SVGBackend::with_string(&mut document, (1, 1))).map_err(|error| error.to_string())?;
    Ok(document.split_inclusive('\n').nth(1).unwrap_or_default().to_owned())
}

fn element(shape: &Shape) -> Result<String, String> {
    match shape {
        Shape::Line(points, stroke) => {
            let style = rgb(stroke.colour).stroke_width(units(stroke.width).unsigned_abs());
            by_plotters(|svg| svg.draw_path(points.iter().map(place), &style))
        }
        Shape::Polygon(corners, colour) => {
            by_plotters(|svg| svg.fill_polygon(corners.iter().map(place), &rgb(*colour)))
        }
        Shape::Rect(rect, colour) => {
            let [from, to] = [(rect.left, rect.top), (rect.right, rect.bottom)];
            by_plotters(|svg| svg.draw_rect(place(&from), place(&to), &rgb(*colour), true))
        }
        Shape::Disc(centre, radius, colour) => {
            by_plotters(|svg| svg.draw_circle(place(centre), units(*radius).unsigned_abs(), &rgb(*colour), true))
        }
        // An element's `opacity` would make every renderer paint it on a layer of its own.
        Shape::Tint(corners, Colour(colour), opacity) => {
            let points: String = corners.iter().map(place).map(|(x, y)| format!("{x},{y} ")).collect();
            Ok(format!("<polygon fill-opacity=\"{opacity}\" fill=\"#{colour:06X}\" points=\"{points}\"/>\n"))
        }
        Shape::Text { runs, at, font, size, align, colour: Colour(colour), is_turned } => {
            let anchor = match align {
                Align::Start => "start",
                Align::Middle => "middle",
                Align::End => "end",
            };
            let ((x, y), family, line, size) = (place(at), family(*font), marked_up(runs, *size), units(*size));
            let turn = if *is_turned { format!(" transform=\"rotate(270, {x}, {y})\"") } else { String::new() };
            Ok(format!(
                "<text x=\"{x}\" y=\"{y}\" dy=\"0.76em\" text-anchor=\"{anchor}\" font-family=\"{family}\" \
                 font-size=\"{size}\" fill=\"#{colour:06X}\"{turn}>\n{line}\n</text>\n"
            ))
        }
    }
}
