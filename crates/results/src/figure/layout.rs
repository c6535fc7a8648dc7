//! Checking whole figures, and arranging their panels.

use std::ops::RangeInclusive;

use subspan_message::{Error, Result};

use super::plot::plots;
use super::scope::Scope;
use super::{Figure, Font, LegendPlace, MAX_FIGURES, MAX_PANELS, Plot, Subject};
use crate::Outline;
use crate::file_names::is_safe_stem;

const WIDTHS_MM: RangeInclusive<f64> = 40.0..=500.0;
const HEIGHTS_MM: RangeInclusive<f64> = 30.0..=1000.0;
const MIN_PANEL_WIDTH_MM: f64 = 35.0;
const MIN_PANEL_HEIGHT_MM: f64 = 25.0;

/// A figure that can be drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The stem of its files.
    pub name: String,
    /// The text above all panels.
    pub title: Option<String>,
    /// The panels, row by row.
    pub plots: Vec<Plot>,
    /// For each panel, the index of the first panel that shares its y axis.
    pub y_axis_owners: Vec<usize>,
    /// How many panels go in a row.
    pub columns: usize,
    /// The whole width.
    pub width_mm: f64,
    /// The whole height, if the figure gives one.
    pub height_mm: Option<f64>,
    /// Its text and its legend.
    pub appearance: Appearance,
}

/// The options that apply to all of a figure's text and to its legend.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Appearance {
    /// Where its legend goes.
    pub legend: LegendPlace,
    /// Whether the small print is left out.
    pub drops_footnote: bool,
    /// Whether its panels are lettered.
    pub has_letters: bool,
    /// Its typeface.
    pub font: Font,
    /// Whether dollar signs set maths.
    pub has_math: bool,
}

/// Refuses figures that cannot be drawn from results of this shape.
pub fn check_figures(figures: &[Figure], outline: &Outline) -> Result<()> {
    lay_out(figures, outline).map(drop)
}

/// Checks figures, and works out what each of their panels shows.
pub fn lay_out(figures: &[Figure], outline: &Outline) -> Result<Vec<Layout>> {
    let mut layouts = Vec::new();
    for (index, figure) in figures.iter().enumerate() {
        check_name(index, &figure.name, &figures[..index])?;
        layouts.push(lay_out_one(index, figure, outline)?);
    }
    Ok(layouts)
}

fn error(figure: usize, key: &str, message: String) -> Error {
    Error::setting(&format!("figure.{figure}.{key}"), message)
}

fn check_name(index: usize, name: &str, earlier: &[Figure]) -> Result<()> {
    let message = if index == MAX_FIGURES {
        format!("an experiment takes at most {MAX_FIGURES} figures. Draw the rest with `subspan plot`.")
    } else if !is_safe_stem(name) {
        format!(
            "the name {name:?} cannot be a file's name. Use up to 100 letters, digits, `_`, `-` and `.`, \
             starting with a letter or digit, and no device name such as `con`."
        )
    } else if let Some(twin) = earlier.iter().find(|twin| twin.name.to_lowercase() == name.to_lowercase()) {
        format!("the name {name:?} would share its files with the figure {:?}. Choose another.", twin.name)
    } else {
        return Ok(());
    };
    Err(error(index, "name", message))
}

fn lay_out_one(index: usize, figure: &Figure, outline: &Outline) -> Result<Layout> {
    let mut tables: Vec<Vec<Plot>> = Vec::new();
    let mut grid_columns = None;
    for scope in Scope::all(figure, index, outline) {
        let (plots, columns) = plots(&scope)?;
        if scope.own.floor == Some(true) && !plots.iter().any(has_floor) {
            return Err(scope.error("floor", NO_FLOOR));
        }
        grid_columns = grid_columns.or(columns);
        tables.push(plots);
        if tables.iter().map(Vec::len).sum::<usize>() > MAX_PANELS {
            return Err(scope.error("panels", format!("a figure takes at most {MAX_PANELS} panels. Split it in two.")));
        }
    }
    let inherits_floor = figure.floor == Some(true) && figure.panel.iter().any(|panel| panel.floor.is_none());
    if inherits_floor && !tables.iter().flatten().any(has_floor) {
        return Err(error(index, "floor", NO_FLOOR.to_owned()));
    }

    // If every `[[figure.panel]]` is split into the same number of panels, each gets a column, with a row for each value.
    let facets = tables[0].len();
    let is_side_by_side = tables.len() > 1 && facets > 1 && tables.iter().all(|plots| plots.len() == facets);
    let plots: Vec<Plot> = if is_side_by_side {
        grid_columns = Some(tables.len());
        (0..facets).flat_map(|facet| tables.iter().map(move |plots| plots[facet].clone())).collect()
    } else {
        tables.concat()
    };
    let (columns, width_mm) = fit_to_page(index, figure, &plots, grid_columns)?;
    let (name, title) = (figure.name.clone(), figure.title.clone());
    let appearance = Appearance {
        legend: figure.legend.unwrap_or_default(),
        drops_footnote: figure.footnote == Some(false),
        has_letters: figure.letters == Some(true),
        font: figure.font.unwrap_or_default(),
        has_math: figure.math.unwrap_or(outline.has_math),
    };
    let y_axis_owners = y_axis_owners(&plots, figure.share_y, outline);
    Ok(Layout { name, title, plots, y_axis_owners, columns, width_mm, height_mm: figure.height_mm, appearance })
}

/// A map, or a panel with a `y_range`, keeps its own axis. A log axis is shared only with another.
fn y_axis_owners(plots: &[Plot], share_y: Option<bool>, outline: &Outline) -> Vec<usize> {
    let is_fitted = |plot: &Plot| !plot.kind.is_map() && plot.y_scaling.range.is_none();
    let is_log = |plot: &Plot| plot.y_scaling.log == Some(true);
    let shown =
        |plot: &Plot| Vec::from_iter(plot.metrics(outline).into_iter().filter(|metric| metric.depends_on_projection()));
    let share = |a: &Plot, b: &Plot| {
        is_fitted(a) && is_fitted(b) && is_log(a) == is_log(b) && share_y.unwrap_or_else(|| shown(a) == shown(b))
    };
    let leader = |(place, plot)| plots.iter().position(|other| share(other, plot)).unwrap_or(place);
    plots.iter().enumerate().map(leader).collect()
}

const NO_FLOOR: &str = "the floor bounds only `kl` and `kl_cov`, as lines or bars and apart from `kl_pointwise`. \
                        Draw one of those, or remove `floor`.";

fn has_floor(plot: &Plot) -> bool {
    !plot.kind.is_map() && plot.curves.iter().any(|curve| curve.source == Subject::Floor)
}

/// The number of columns and the width.
fn fit_to_page(index: usize, figure: &Figure, plots: &[Plot], grid: Option<usize>) -> Result<(usize, f64)> {
    let refuse = |key: &str, message: String| Err(error(index, key, message));
    for (key, size, allowed) in [("width_mm", figure.width_mm, WIDTHS_MM), ("height_mm", figure.height_mm, HEIGHTS_MM)]
    {
        if let Some(size) = size.filter(|size| !allowed.contains(size)) {
            return refuse(
                key,
                format!("`{key}` is {size}. Give {} to {} millimetres.", allowed.start(), allowed.end()),
            );
        }
    }
    let count = plots.len();
    let that_fit = (figure.width_mm.unwrap_or(*WIDTHS_MM.end()) / MIN_PANEL_WIDTH_MM) as usize;
    let columns = match (figure.columns, grid) {
        (Some(0), _) => return refuse("columns", "`columns` is 0. Give 1 or more.".to_owned()),
        (Some(columns), _) => columns.min(count),
        (None, Some(columns)) if columns <= that_fit => columns,
        (None, _) => {
            let usual = match count {
                4 => 2,
                ..=9 => count.min(3),
                _ => 4,
            };
            usual.min(figure.width_mm.map_or(usual, |width| (width / 41.0) as usize)).max(1)
        }
    };
    if columns > that_fit {
        let least = columns as f64 * MIN_PANEL_WIDTH_MM;
        return refuse("columns", format!("{columns} columns need a width of {least} mm. Use at most {that_fit}."));
    }
    let rows = count.div_ceil(columns);
    let least = rows as f64 * MIN_PANEL_HEIGHT_MM;
    if let Some(height) = figure.height_mm.filter(|&height| height < least) {
        return refuse(
            "height_mm",
            format!("`height_mm` is {height}, and {rows} rows of panels need {least} or more."),
        );
    }
    let usual = if columns == 1 { 120.0 } else { (columns as f64 * 44.0).clamp(176.0, *WIDTHS_MM.end()) };
    Ok((columns, figure.width_mm.unwrap_or(usual)))
}
