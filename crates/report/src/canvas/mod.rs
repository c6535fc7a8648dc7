//! Shapes and text in millimetres, and the files that they become. Nothing here knows about results.
//!
//! A figure has one font, since with more svg2pdf's bytes would change from run to run.

mod clip;
mod draw;
mod export;
mod scene;
mod svg;
mod text;

pub(crate) use clip::{clip_line, clip_polygon};
pub(crate) use draw::to_svg;
pub(crate) use export::export;
pub(crate) use scene::{BLACK, Colour, Point, Rect, Scene, Shape, Stroke, WHITE};
pub(crate) use svg::NAMESPACE;
pub(crate) use text::{Align, LINE_SPACING, Pen, TextBox};
