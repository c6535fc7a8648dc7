//! A plotters backend that writes SVG.
//!
//! plotters' own SVG backend cannot write what a figure for a paper needs: a size in millimetres, a title for screen
//! readers, dash patterns, and subscripts within a line of text.

use std::fmt::{self, Display, Write};

use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind, FontTransform,
};

use super::text::SCRIPT_SIZE;
use crate::format::escape;
use crate::math::Level;

pub(crate) const NAMESPACE: &str = " xmlns=\"http://www.w3.org/2000/svg\"";

/// A backend's coordinates are integers, so one unit is a hundredth of a millimetre.
pub(super) const UNITS_PER_MM: f64 = 100.0;

pub(super) type DrawResult = Result<(), DrawingErrorKind<fmt::Error>>;

/// Appends one SVG document to a string. The document is complete after [`DrawingBackend::present`].
pub(super) struct SvgBackend<'a> {
    svg: &'a mut String,
    size: (u32, u32),
}

impl<'a> SvgBackend<'a> {
    /// Starts a document whose `size` is in units. `title` names it for screen readers.
    pub fn new(svg: &'a mut String, size: (u32, u32), title: &str) -> SvgBackend<'a> {
        let (width, height) = size;
        let [width_mm, height_mm] = [width, height].map(|length| f64::from(length) / UNITS_PER_MM);
        *svg += &format!(
            "<svg{NAMESPACE} width=\"{width_mm}mm\" height=\"{height_mm}mm\" viewBox=\"0 0 {width} {height}\" \
             role=\"img\" stroke-linejoin=\"round\">\n<title>{}</title>\n",
            escape(title)
        );
        SvgBackend { svg, size }
    }

    fn write_line(&mut self, markup: impl Display) -> DrawResult {
        writeln!(self.svg, "{markup}").map_err(DrawingErrorKind::DrawingError)
    }

    /// Dashes the lines that `draw` draws. `lengths` are those of the dashes and the gaps, in turn.
    pub fn with_dashes(&mut self, lengths: &[i32], draw: impl FnOnce(&mut Self) -> DrawResult) -> DrawResult {
        let lengths = Vec::from_iter(lengths.iter().map(i32::to_string)).join(" ");
        self.write_line(format_args!("<g stroke-dasharray=\"{lengths}\">"))?;
        draw(self)?;
        self.write_line("</g>")
    }

    /// Draws one line of text, whose runs may be subscripts or superscripts.
    pub fn draw_runs(
        &mut self,
        runs: &[(String, Level)],
        style: &impl BackendTextStyle,
        (x, y): BackendCoord,
    ) -> DrawResult {
        let anchor = match style.anchor().h_pos {
            HPos::Left => "start",
            HPos::Center => "middle",
            HPos::Right => "end",
        };
        // From the anchor down to the baseline. DejaVu's tall letters are 0.76 em high.
        let dy = match style.anchor().v_pos {
            VPos::Top => "0.76em",
            VPos::Center => "0.38em",
            VPos::Bottom => "0",
        };
        let rotated = |degrees: u32| format!(" transform=\"rotate({degrees}, {x}, {y})\"");
        let rotation = match style.transform() {
            FontTransform::None => String::new(),
            FontTransform::Rotate90 => rotated(90),
            FontTransform::Rotate180 => rotated(180),
            FontTransform::Rotate270 => rotated(270),
        };
        self.write_line(format_args!(
            "<text x=\"{x}\" y=\"{y}\" dy=\"{dy}\" text-anchor=\"{anchor}\" font-family=\"{}\" font-size=\"{}\" \
             {}{rotation}>\n{}\n</text>",
            escape(style.family().as_str()),
            style.size().round(),
            paint("fill", style.color()),
            spans(runs, style.size()),
        ))
    }
}

impl DrawingBackend for SvgBackend<'_> {
    type ErrorType = fmt::Error;

    fn get_size(&self) -> (u32, u32) {
        self.size
    }

    fn ensure_prepared(&mut self) -> DrawResult {
        Ok(())
    }

    fn present(&mut self) -> DrawResult {
        self.write_line("</svg>")
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> DrawResult {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> DrawResult {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, path: I, style: &S) -> DrawResult {
        self.write_line(format_args!("<polyline {} points=\"{}\"/>", fill_or_stroke(style, false), points(path)))
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        corners: I,
        style: &S,
    ) -> DrawResult {
        self.write_line(format_args!("<polygon {} points=\"{}\"/>", fill_or_stroke(style, true), points(corners)))
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        (left, top): BackendCoord,
        (right, bottom): BackendCoord,
        style: &S,
        is_filled: bool,
    ) -> DrawResult {
        let (width, height, paint) = (right - left, bottom - top, fill_or_stroke(style, is_filled));
        self.write_line(format_args!("<rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\" {paint}/>"))
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        (x, y): BackendCoord,
        radius: u32,
        style: &S,
        is_filled: bool,
    ) -> DrawResult {
        let paint = fill_or_stroke(style, is_filled);
        self.write_line(format_args!("<circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\" {paint}/>"))
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: BackendCoord) -> DrawResult {
        self.draw_runs(&[(text.to_owned(), Level::Base)], style, at)
    }
}

/// The attributes that give a `fill` or a `stroke` its colour.
fn paint(property: &str, BackendColor { rgb: (red, green, blue), alpha }: BackendColor) -> String {
    // With the element's own `opacity`, a renderer would paint each translucent shape on a separate layer.
    let opacity = if alpha < 1.0 { format!("{property}-opacity=\"{alpha}\" ") } else { String::new() };
    format!("{opacity}{property}=\"#{red:02X}{green:02X}{blue:02X}\"")
}

fn fill_or_stroke(style: &impl BackendStyle, is_filled: bool) -> String {
    if is_filled {
        paint("fill", style.color())
    } else {
        format!("fill=\"none\" {} stroke-width=\"{}\"", paint("stroke", style.color()), style.stroke_width())
    }
}

fn points(points: impl IntoIterator<Item = BackendCoord>) -> String {
    points.into_iter().map(|(x, y)| format!("{x},{y} ")).collect()
}

/// The content of a `<text>` of this font size, with a `<tspan>` wherever the baseline moves.
fn spans(runs: &[(String, Level)], size: f64) -> String {
    let (mut markup, mut previous_drop) = (String::new(), 0);
    for (text, level) in runs {
        let (drop, scale) = match level {
            Level::Base => (0.0, 1.0),
            Level::Sub => (0.2, SCRIPT_SIZE),
            Level::Super => (-0.36, SCRIPT_SIZE),
        };
        let drop = (drop * size).round() as i32;
        if drop == previous_drop {
            markup += &escape(text);
        } else {
            let (dy, font_size) = (drop - previous_drop, (scale * size).round());
            markup += &format!(r#"<tspan dy="{dy}" font-size="{font_size}">{}</tspan>"#, escape(text));
        }
        previous_drop = drop;
    }
    markup
}

#[test]
fn a_chart_of_plotters_own_draws_through_the_backend() {
    use plotters::prelude::*;

    let mut svg = String::new();
    let page = SvgBackend::new(&mut svg, (4000, 3000), "a < b").into_drawing_area();
    let mut chart = ChartBuilder::on(&page).x_label_area_size(500).build_cartesian_2d(0..4, 0..4).unwrap();
    chart.configure_mesh().x_desc("x & y").draw().unwrap();
    chart.draw_series([Circle::new((0, 4), 60, RED.mix(0.5))]).unwrap();
    page.present().unwrap();
    drop((chart, page));

    assert!(svg.contains("width=\"40mm\" height=\"30mm\"") && svg.contains("\nx &amp; y\n"), "{svg}");
    assert!(svg.contains(r##"r="60" fill="none" stroke-opacity="0.5" stroke="#FF0000""##), "{svg}");
    super::export(&svg).expect("it is valid SVG");
}
