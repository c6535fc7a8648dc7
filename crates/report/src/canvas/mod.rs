//! Shapes and text in millimetres, and the files that they become. Nothing here knows about results.
//!
//! Nothing is transparent and there is one font: journals ask for the first, and with more than one resource of a
//! kind svg2pdf's bytes would change from run to run.

mod clip;
mod export;
mod scene;
mod svg;
mod text;

pub(crate) use clip::{clip_line, clip_polygon};
pub(crate) use export::export;
pub(crate) use scene::{BLACK, Colour, Point, Rect, Scene, Shape, Stroke, WHITE};
pub(crate) use svg::{NAMESPACE, to_svg};
pub(crate) use text::{Align, LINE_SPACING, TextBox, text_width};
