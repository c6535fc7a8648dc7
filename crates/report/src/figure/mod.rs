//! From a checked figure and its rows to a picture.

mod axis;
mod bars;
mod chart;
mod frame;
mod grid;
mod heatmap;
mod legend;
mod lines;
mod map;
mod marks;
mod series;
mod style;
mod ticks;
mod weights;
mod winner;

use subspan_results::{Kind, Layout, Results};

use crate::canvas::{Align, BLACK, Colour, Scene, TextBox, to_svg};
use chart::{Chart, Sheet};
use grid::Grid;
use legend::{Entry, Legend};
pub use weights::Weight;

/// Font sizes in millimetres: 9, 8, 7 and 6 points.
const TITLE_SIZE: f64 = 3.2;
const LABEL_SIZE: f64 = 2.8;
const TICK_SIZE: f64 = 2.5;
const NOTE_SIZE: f64 = 2.15;

/// Around the whole figure.
const MARGIN: f64 = 1.5;
const NOTE_COLOUR: Colour = Colour(0x555555);

/// A drawn figure.
pub(crate) struct Picture {
    pub name: String,
    pub svg: String,
    pub notices: Vec<String>,
}

pub(crate) fn compose(results: &Results, layout: &Layout) -> Result<Picture, String> {
    let mut sheet = Sheet::new(results, layout);
    let draw = |plot: &subspan_results::Plot| match plot.kind {
        Kind::Lines => lines::chart(&mut sheet, plot),
        Kind::Bars => bars::chart(&mut sheet, plot),
        Kind::Heatmap => heatmap::chart(&mut sheet, plot),
        Kind::Winner => winner::chart(&mut sheet, plot),
    };
    let charts: Vec<Chart> = layout.plots.iter().map(draw).collect();
    stack(layout, &charts, sheet.scene, sheet.entries, &sheet.notes)
}

pub(crate) fn compose_weights(title: &str, weights: &[Weight]) -> Result<String, String> {
    let (chart, note) = weights::chart(weights);
    let (name, title) = ("weights".to_owned(), Some(title.to_owned()));
    let layout = Layout { name, title, plots: Vec::new(), columns: 1, width_mm: 160.0, height_mm: Some(95.0) };
    Ok(stack(&layout, &[chart], Scene::default(), Vec::new(), &[note.to_owned()])?.svg)
}

/// Stacks the title, the panels, the legend and the notes.
fn stack(
    layout: &Layout,
    charts: &[Chart],
    mut scene: Scene,
    entries: Vec<Entry>,
    notes: &[String],
) -> Result<Picture, String> {
    let width = layout.width_mm - 2.0 * MARGIN;
    let title = TextBox::new(layout.title.as_deref().unwrap_or_default(), TITLE_SIZE, width, 3);
    let legend = Legend::new(entries, width);
    let fits_one_line = TextBox::line(&notes.join(" "), NOTE_SIZE).width() < width;
    let notes = TextBox::new(&notes.join(if fits_one_line { " " } else { "\n" }), NOTE_SIZE, width, 16);
    let with_gap = |height: f64, gap: f64| if height > 0.0 { height + gap } else { 0.0 };
    let above = MARGIN + with_gap(title.height(), 1.0);
    let below = with_gap(legend.height(), 1.5) + with_gap(notes.height(), 0.8) + MARGIN;
    let grid = Grid::new(charts, layout.columns, width, layout.height_mm.map(|height| height - above - below));

    let needed = above + grid.height() + below;
    let height = match layout.height_mm {
        Some(height) if needed <= height + 0.01 => height,
        Some(height) => {
            scene.notice(format!("its text does not fit in {height} mm, so it is {} mm high.", needed.ceil()));
            needed.ceil()
        }
        None => needed.ceil(),
    };
    let middle = layout.width_mm / 2.0;
    scene.text(&title, (middle, MARGIN), Align::Middle, BLACK);
    grid.paint(&mut scene, (MARGIN, above));
    legend.paint(&mut scene, (middle, above + grid.height() + 1.5));
    scene.text(&notes, (middle, needed - MARGIN - notes.height()), Align::Middle, NOTE_COLOUR);

    let svg = to_svg(&scene.shapes, (layout.width_mm, height), layout.title.as_ref().unwrap_or(&layout.name))?;
    Ok(Picture { name: layout.name.clone(), svg, notices: scene.notices })
}
