//! Figures, tables and a page from subspan's stored results.
//!
//! This crate is internal to subspan. It embeds the DejaVu fonts, whose notice is the file `FONT-LICENSE`.

mod answer;
mod canvas;
mod crossings;
mod figure;
mod file;
mod format;
mod math;
mod names;
mod page;
mod paired;
mod rows;
mod summary;
mod table;
mod verdict;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use subspan_message::{Error, ErrorKind};
use subspan_results::{Figure, PAGE_FILE, Results, check_folder, lay_out, write_folder};

pub use answer::verdict_warnings;
pub use crossings::{Crossing, crossings};
pub use figure::{Scatter, Weight};
pub use file::FigureFile;
pub use format::{counted, format_estimate, format_number, saw_in_words, significant, text_table};
pub use summary::summary;
pub use table::{Format, Table, table};
pub use verdict::{answer_text, verdict_tables};

/// Everything that is drawn from some results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drawn {
    /// NAME.svg, NAME.png and NAME.pdf for each figure, then `report.html`.
    pub files: Vec<(String, Vec<u8>)>,
    /// Whatever a figure leaves out or shortens. Each names its figure.
    pub notices: Vec<String>,
}

/// Draws `figures` and the page, on rayon's current pool. The same results give the same bytes.
pub fn draw(results: &Results, figures: &[Figure]) -> Result<Drawn, Error> {
    let pictures = compose(results, figures)?;
    let export = |picture: &figure::Picture| canvas::export(&picture.svg).map_err(failure(&picture.name));
    let (exported, page) = rayon::join(
        || pictures.par_iter().map(export).collect::<Result<Vec<_>, _>>(),
        || {
            page::page(
                results,
                &pictures,
                results.outline.has_math || figures.iter().any(|figure| figure.math == Some(true)),
            )
        },
    );

    let mut drawn = Drawn { files: Vec::new(), notices: Vec::new() };
    for (figure::Picture { name, svg, notices }, (png, pdf)) in pictures.into_iter().zip(exported?) {
        let formats = [("svg", svg.into_bytes()), ("png", png), ("pdf", pdf)];
        drawn.files.extend(formats.map(|(format, bytes)| (format!("{name}.{format}"), bytes)));
        drawn.notices.extend(notices.iter().map(|notice| format!("figure `{name}`: {notice}")));
    }
    drawn.files.push((PAGE_FILE.to_owned(), page.into_bytes()));
    Ok(drawn)
}

/// Draws the results' own figures, and writes their folder, which must spare the `inputs`. Returns the figures' notices.
pub fn save(dir: &Path, results: &Results, inputs: &[PathBuf]) -> Result<Vec<String>, Error> {
    let figures = results.figures()?;
    check_folder(dir, &results.outline, &figures, inputs)?;
    let Drawn { files, notices } = draw(results, &figures)?;
    subspan_message::interrupt::checkpoint();
    write_folder(dir, results, &files).map(|()| notices)
}

/// One figure's SVG, and what it leaves out or shortens.
pub fn draw_one(results: &Results, figure: Figure) -> Result<(String, Vec<String>), Error> {
    let figure::Picture { svg, notices, .. } = compose(results, &[figure])?.remove(0);
    Ok((svg, notices))
}

/// Each figure's name and SVG, without its other formats.
pub fn draw_svg(results: &Results, figures: &[Figure]) -> Result<Vec<(String, String)>, Error> {
    Ok(compose(results, figures)?.into_iter().map(|picture| (picture.name, picture.svg)).collect())
}

fn failure(name: &str) -> impl FnOnce(String) -> Error {
    move |reason| Error::new(ErrorKind::System, format!("cannot draw the figure `{name}`: {reason}"))
}

fn compose(results: &Results, figures: &[Figure]) -> Result<Vec<figure::Picture>, Error> {
    let layouts = lay_out(figures, &results.outline)?;
    layouts.par_iter().map(|layout| figure::compose(results, layout).map_err(failure(&layout.name))).collect()
}

/// The SVG of a model's weights.
pub fn draw_weights(title: &str, weights: &[Weight]) -> Result<String, Error> {
    figure::compose_weights(title, weights).map_err(failure("weights"))
}

/// The SVG of some rows' Q against their T², with a panel for each target.
pub fn draw_distances(panels: &[Scatter]) -> Result<String, Error> {
    figure::compose_distances(panels).map_err(failure("distances"))
}
