//! From SVG to PNG and PDF, with the embedded fonts and no other.

use std::sync::{Arc, LazyLock};

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Options, Tree, fontdb};
use subspan_results::Font;

use super::text::font_file;

const PNG_DPI: f32 = 300.0;
const POINTS_PER_INCH: f32 = 72.0;
const INCHES_PER_METRE: f32 = 1000.0 / 25.4;

static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    for font in [Font::Sans, Font::Serif] {
        fonts.load_font_source(fontdb::Source::Binary(Arc::new(font_file(font))));
    }
    Arc::new(fonts)
});

/// The PNG and the PDF.
pub(crate) fn export(svg: &str) -> Result<(Vec<u8>, Vec<u8>), String> {
    // The tree's unit is then the PDF's point.
    let options = Options { dpi: POINTS_PER_INCH, fontdb: FONTS.clone(), ..Options::default() };
    let tree = Tree::from_str(svg, &options).map_err(|error| error.to_string())?;
    let (png, pdf) = rayon::join(|| to_png(&tree), || svg2pdf::to_pdf(&tree, Default::default(), Default::default()));
    Ok((png?, with_sorted_resources(&pdf.map_err(|error| error.to_string())?)))
}

/// svg2pdf lists what translucent shapes use in a hash map's order, so one figure would give different bytes each time.
/// Each entry is a line, and sorting them moves no object.
fn with_sorted_resources(pdf: &[u8]) -> Vec<u8> {
    let mut lines: Vec<&[u8]> = pdf.split_inclusive(|&byte| byte == b'\n').collect();
    for start in 1..lines.len() {
        if lines[start - 1].trim_ascii() == b"/ExtGState <<" {
            let count = lines[start..].iter().take_while(|line| line.ends_with(b" 0 R\n")).count();
            lines[start..start + count].sort_unstable();
        }
    }
    lines.concat()
}

fn to_png(tree: &Tree) -> Result<Vec<u8>, String> {
    let size = tree.size();
    let pixels = |points: f32| (points * PNG_DPI / POINTS_PER_INCH).round();
    let (width, height) = (pixels(size.width()), pixels(size.height()));
    let mut pixmap = Pixmap::new(width as u32, height as u32).ok_or("it is too large for a PNG")?;
    resvg::render(tree, Transform::from_scale(width / size.width(), height / size.height()), &mut pixmap.as_mut());

    let samples = Vec::from_iter(pixmap.data().as_chunks().0.iter().map(|&[red, green, blue, _]| [red, green, blue]));
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let per_metre = (PNG_DPI * INCHES_PER_METRE).round() as u32;
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
    // The fast level leaves a figure six times larger than this, and the usual one takes longer than a whole study.
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::Up);
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(samples.as_flattened()));
    written.map_err(|error| error.to_string())?;
    Ok(png)
}
