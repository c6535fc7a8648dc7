//! From a checked figure and its rows to a picture.

mod axis;
mod bars;
mod chart;
mod distances;
mod frame;
mod grid;
mod heatmap;
mod inset;
mod legend;
mod lines;
mod map;
mod marks;
mod series;
mod style;
mod ticks;
mod weights;
mod winner;

use subspan_results::{Appearance, Kind, Layout, LegendPlace, Results};

use crate::canvas::{Align, BLACK, Colour, Pen, Scene, to_svg};
use chart::{Chart, FigureBuilder};
pub use distances::Scatter;
use grid::{Grid, share_labels};
use inset::Inset;
use legend::{Entry, Legend};
pub use weights::Weight;

/// Font sizes in millimetres: 9, 8, 7 and 6 points.
const TITLE_SIZE: f64 = 3.2;
const LABEL_SIZE: f64 = 2.8;
const TICK_SIZE: f64 = 2.5;
const NOTE_SIZE: f64 = 2.15;

/// The margin around the whole figure, in millimetres.
const MARGIN: f64 = 1.5;
const NOTE_COLOUR: Colour = Colour(0x555555);

/// A drawn figure.
pub(crate) struct Picture {
    pub name: String,
    pub svg: String,
    pub notices: Vec<String>,
}

fn charts(builder: &mut FigureBuilder) -> Vec<Chart> {
    let layout = builder.layout;
    let draw = |plot: &subspan_results::Plot| match plot.kind {
        Kind::Lines => lines::chart(builder, plot),
        Kind::Bars => bars::chart(builder, plot),
        Kind::Heatmap => heatmap::chart(builder, plot),
        Kind::Winner => winner::chart(builder, plot),
    };
    layout.plots.iter().map(draw).collect()
}

pub(crate) fn compose(results: &Results, layout: &Layout) -> Result<Picture, String> {
    let mut builder = FigureBuilder::new(results, layout);
    // A shared axis must hold the values of later panels too, and a draft of the figure finds those.
    if layout.y_axis_owners.iter().enumerate().any(|(place, &leader)| leader != place) {
        let mut draft = FigureBuilder::new(results, layout);
        charts(&mut draft);
        builder.y_contents = draft.y_contents;
    }
    let mut charts = charts(&mut builder);
    layout.plots.iter().for_each(|plot| builder.note_zipped(plot));
    if !results.failures.is_empty() {
        builder.note("Sweep points that failed are left blank.".to_owned());
    }
    for (index, chart) in charts.iter_mut().enumerate().filter(|_| layout.appearance.has_letters) {
        let letter = char::from(b'a' + (index % 26) as u8).to_string().repeat(1 + index / 26);
        chart.caption = format!("({letter}) {}", chart.caption);
    }
    stack(layout, charts, builder.scene, builder.entries, &builder.notes)
}

pub(crate) fn compose_weights(title: &str, weights: &[Weight]) -> Result<String, String> {
    let (chart, note) = weights::chart(weights);
    of_model(title, vec![chart], Vec::new(), &[note.to_owned()])
}

pub(crate) fn compose_distances(panels: &[Scatter]) -> Result<String, String> {
    let (entries, notes) = distances::key(panels);
    of_model("Distances from the training rows", panels.iter().map(Scatter::chart).collect(), entries, &notes)
}

/// The SVG of a figure that no experiment declared.
fn of_model(title: &str, charts: Vec<Chart>, entries: Vec<Entry>, notes: &[String]) -> Result<String, String> {
    let layout = Layout {
        name: "model".to_owned(),
        title: Some(title.to_owned()),
        plots: Vec::new(),
        y_axis_owners: Vec::new(),
        columns: charts.len().min(2),
        width_mm: 160.0,
        height_mm: (charts.len() <= 2).then_some(95.0),
        appearance: Appearance::default(),
    };
    Ok(stack(&layout, charts, Scene::default(), entries, notes)?.svg)
}

/// Stacks the title, the panels, the legend and the notes.
fn stack(
    layout: &Layout,
    mut charts: Vec<Chart>,
    mut scene: Scene,
    entries: Vec<Entry>,
    notes: &[String],
) -> Result<Picture, String> {
    let (width, appearance) = (layout.width_mm - 2.0 * MARGIN, layout.appearance);
    let title = Pen::new(appearance, TITLE_SIZE).wrap(layout.title.as_deref().unwrap_or_default(), width, 3);
    let (small, notes) = (Pen::new(appearance, NOTE_SIZE), if appearance.drops_footnote { &[] } else { notes });
    let fits_one_line = small.line(&notes.join(" ")).width() < width;
    let notes = small.wrap(&notes.join(if fits_one_line { " " } else { "\n" }), width, 16);
    let shared_label = share_labels(&mut charts, layout.columns);
    let shared_label = Pen::new(appearance, LABEL_SIZE).wrap(&shared_label, width, 2);

    let with_gap = |height: f64, gap: f64| if height > 0.0 { height + gap } else { 0.0 };
    let above = MARGIN + with_gap(title.height(), 1.0);
    let arranged = |entries: &[Entry]| {
        let legend = Legend::below(entries, appearance, width);
        let below = shared_label.height() + with_gap(legend.height(), 1.5) + with_gap(notes.height(), 0.8) + MARGIN;
        let room = layout.height_mm.map(|height| height - above - below);
        (Grid::new(&charts, appearance, layout.columns, width, room), legend, below)
    };
    let (mut grid, mut legend, mut below) =
        arranged(if appearance.legend == LegendPlace::Below { &entries } else { &[] });
    let mut inset = None;
    if appearance.legend == LegendPlace::Inside && !entries.is_empty() {
        inset = Inset::place(&entries, appearance, &grid.areas((MARGIN, above)));
        if inset.is_none() {
            scene.notice("no panel has room for its legend, so that goes below. Use a larger figure.".to_owned());
            (grid, legend, below) = arranged(&entries);
        }
    }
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
    let (areas, bottom) = (grid.areas((MARGIN, above)), above + grid.height());
    let right = areas.iter().map(|(_, area)| area.rect.right).fold(0.0, f64::max);
    let half = shared_label.width() / 2.0;
    let centre = ((areas[0].1.rect.left + right) / 2.0).min(MARGIN + width - half);
    scene.text(&shared_label, (centre, bottom), Align::Middle, BLACK);
    legend.paint(&mut scene, (middle - legend.width() / 2.0, bottom + shared_label.height() + 1.5));
    if let Some(inset) = inset {
        inset.paint(&mut scene);
    }
    scene.text(&notes, (middle, needed - MARGIN - notes.height()), Align::Middle, NOTE_COLOUR);

    let title = crate::math::Typeset::new(layout.title.as_ref().unwrap_or(&layout.name), appearance.has_math).plain();
    let svg = to_svg(&scene.shapes, (layout.width_mm, height), &title)?;
    Ok(Picture { name: layout.name.clone(), svg, notices: scene.notices })
}
