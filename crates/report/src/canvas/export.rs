//! From SVG to PNG and PDF, with the embedded font and no other.

use std::sync::{Arc, LazyLock};

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Options, Tree, fontdb};

const PNG_DPI: f32 = 300.0;
const POINTS_PER_INCH: f32 = 72.0;
const INCHES_PER_METRE: f32 = 1000.0 / 25.4;

static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    fonts.load_font_source(fontdb::Source::Binary(Arc::new(dejavu::sans::regular())));
    Arc::new(fonts)
});

/// The PNG and the PDF.
pub(crate) fn export(svg: &str) -> Result<(Vec<u8>, Vec<u8>), String> {
    // The tree's unit is then the PDF's point.
    let options = Options { dpi: POINTS_PER_INCH, fontdb: FONTS.clone(), ..Options::default() };
    let tree = Tree::from_str(svg, &options).map_err(|error| error.to_string())?;
    let (png, pdf) = rayon::join(|| to_png(&tree), || svg2pdf::to_pdf(&tree, Default::default(), Default::default()));
    Ok((png?, pdf.map_err(|error| error.to_string())?))
}

fn to_png(tree: &Tree) -> Result<Vec<u8>, String> {
    let size = tree.size();
    let pixels = |points: f32| (points * PNG_DPI / POINTS_PER_INCH).round();
    let (width, height) = (pixels(size.width()), pixels(size.height()));
    let mut pixmap = Pixmap::new(width as u32, height as u32).ok_or("it is too large for a PNG")?;
    resvg::render(tree, Transform::from_scale(width / size.width(), height / size.height()), &mut pixmap.as_mut());

    // The background is opaque, so the alpha channel is dropped, in place.
    let mut samples = pixmap.take();
    let count = samples.len() / 4;
    for pixel in 0..count {
        samples.copy_within(4 * pixel..4 * pixel + 4, 3 * pixel);
    }
    samples.truncate(3 * count);

    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::FilterType::Up);
    let per_metre = (PNG_DPI * INCHES_PER_METRE).round() as u32;
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&samples).and(writer.finish()));
    written.map_err(|error| error.to_string())?;
    Ok(png)
}
