//! What each kind of panel prepares, and what the panels of a figure share.

use subspan_results::{Curve, Key, Kind, Layout, Outline, Plot, Results, Row, Scaling, Subject};

use super::axis::{Axis, Scale};
use super::legend::{Entry, Swatch};
use super::style::{Ramp, Styles, index_or_push, reference_stroke};
use crate::canvas::{Point, Rect, Scene};
use crate::format::{counted, shorten};
use crate::{names, rows};

/// A panel before it has a size.
pub(super) struct Chart {
    pub caption: String,
    pub x: Axis,
    pub y: Axis,
    pub colour_bar: Option<(Axis, Ramp)>,
    pub has_grid: bool,
    pub paint: Box<Painter>,
}

/// Draws a panel's data.
pub(super) type Painter = dyn Fn(&mut Scene, &Area);

/// The rectangle inside a panel's axes.
pub(super) struct Area {
    pub rect: Rect,
    pub x: Scale,
    pub y: Scale,
}

impl Area {
    pub fn across(&self, x: f64) -> f64 {
        self.rect.left + self.x.share(x) * self.rect.width()
    }

    pub fn down(&self, y: f64) -> f64 {
        self.rect.bottom - self.y.share(y) * self.rect.height()
    }

    pub fn place(&self, x: f64, y: f64) -> Point {
        (self.across(x), self.down(y))
    }
}

/// What a y axis must hold, for all the panels that share it.
#[derive(Clone, Default)]
pub(super) struct AxisContents {
    /// Values, the ends of their bands, and reference lines.
    pub values: Vec<f64>,
    /// Where bars rise from.
    pub base: Option<f64>,
    /// The name of the level below a log scale, if any values lie there.
    pub zero_label: Option<&'static str>,
}

/// What the panels of one figure share while it is built: styles, legend entries, notes and notices.
pub(super) struct FigureBuilder<'a> {
    pub results: &'a Results,
    pub outline: &'a Outline,
    pub layout: &'a Layout,
    pub styles: Styles,
    pub scene: Scene,
    pub entries: Vec<Entry>,
    /// Sentences under the legend.
    pub notes: Vec<String>,
    /// What each y axis must hold, at the index of the first panel that has it.
    pub y_contents: Vec<AxisContents>,
    reference_labels: Vec<String>,
}

impl<'a> FigureBuilder<'a> {
    pub fn new(results: &'a Results, layout: &'a Layout) -> FigureBuilder<'a> {
        let outline = &results.outline;
        FigureBuilder {
            results,
            outline,
            layout,
            styles: Styles::new(outline, layout),
            scene: Scene::default(),
            entries: Vec::new(),
            notes: Vec::new(),
            y_contents: vec![AxisContents::default(); layout.plots.len()],
            reference_labels: Vec::new(),
        }
    }

    fn place_of(&self, plot: &Plot) -> usize {
        self.layout.plots.iter().position(|other| std::ptr::eq(other, plot)).expect("it is one of the figure's panels")
    }

    /// What the panel's y axis holds so far.
    pub fn y_contents(&mut self, plot: &Plot) -> &mut AxisContents {
        let leader = self.layout.y_axis_owners[self.place_of(plot)];
        &mut self.y_contents[leader]
    }

    fn case(&self, plot: &Plot, curve: &Curve, at: &[(Key, usize)]) -> rows::Case {
        let mut indices: Vec<usize> = plot.selection.iter().map(|kept| kept.first().copied().unwrap_or(0)).collect();
        for &(key, index) in curve.at.iter().chain(at) {
            indices[key.slot(self.outline)] = index;
        }
        // Any value will do of a key that does not change the curve, but for one whose sweep point failed.
        let is_free = |&slot: &usize| curve.at.iter().chain(at).all(|(key, _)| key.slot(self.outline) != slot);
        for slot in (0..self.outline.axes.len()).filter(is_free) {
            for &index in &plot.selection[slot] {
                if self.results.rows_at(self.outline.point_at(&indices)).is_empty() {
                    indices[slot] = index;
                }
            }
        }
        (self.outline.point_at(&indices), indices[Key::K.slot(self.outline)])
    }

    /// The row of `curve` where the panel's axes have the values `at`.
    pub fn row(&self, plot: &Plot, curve: &Curve, at: &[(Key, usize)]) -> Option<&'a Row> {
        rows::row(self.results, self.case(plot, curve, at), curve.source, curve.metric)
    }

    /// Whether that row lies past its projection's own largest k, of which the run has told already.
    pub fn is_beyond_largest_k(&self, plot: &Plot, curve: &Curve, at: &[(Key, usize)]) -> bool {
        let (point, k) = self.case(plot, curve, at);
        let k = self.outline.ks_at(point)[k];
        matches!(curve.source, Subject::Projection(index) if !self.outline.has_rows(index, k, curve.metric))
    }

    pub fn legend(&mut self, label: String, swatch: Swatch) {
        index_or_push(&mut self.entries, &Entry { label, swatch });
    }

    pub fn note(&mut self, note: String) {
        index_or_push(&mut self.notes, &note);
    }

    /// Says which keys move with those on a panel's axes.
    pub fn note_zipped(&mut self, plot: &Plot) {
        let outline = self.outline;
        for key in [plot.x].into_iter().chain(plot.y) {
            let others = Vec::from_iter(
                key.members(outline).filter(|&member| member != key).map(|member| names::symbol(outline, member)),
            );
            if !others.is_empty() {
                self.note(format!("Moving with {}: {}.", names::symbol(outline, key), others.join(", ")));
            }
        }
    }

    /// Records a notice such as "2 values are outside `y_range`", unless `count` is 0.
    pub fn notice_count(&mut self, plot: &Plot, count: usize, noun: &str, fate: &str) {
        if count == 0 {
            return;
        }
        let panel = (self.layout.plots.len() > 1).then(|| format!("in panel {}, ", self.place_of(plot) + 1));
        let verb = if count == 1 { "is" } else { "are" };
        self.scene.notice(format!(
            "{}{} {verb} {fate}.",
            panel.unwrap_or_default(),
            counted(count, &shorten(noun, 80))
        ));
    }

    /// Puts the figure's reference lines on an axis, and their labels in the legend, where they cover no data.
    pub fn add_references(&mut self, axis: &mut Axis, scaling: &Scaling) {
        for line in &scaling.lines {
            let label = line.label.as_ref().filter(|label| !label.is_empty());
            let place = label.map(|label| index_or_push(&mut self.reference_labels, label));
            let stroke = reference_stroke(place);
            axis.references.push((line.at, stroke));
            if let Some(label) = label {
                self.legend(label.clone(), Swatch::Line(stroke, None));
            }
        }
    }

    /// The text above a panel: its title, or else the values that it fixes, and its values of `panels`.
    pub fn caption(&self, plot: &Plot) -> String {
        let outline = self.outline;
        let is_titled =
            plot.title.is_some() || (self.layout.plots.len() == 1 && self.layout.title.as_deref() == Some(""));
        let is_unnamed = |key: Key| match key {
            // A winner map has no axis or colour bar to name its metric.
            Key::Metric => {
                let differs =
                    |other: &Plot| other.kind == Kind::Winner && other.curves[0].metric != plot.curves[0].metric;
                plot.kind == Kind::Winner && self.layout.plots.iter().any(differs)
            }
            Key::Projection => {
                (plot.kind == Kind::Heatmap || Styles::colours_by_value(plot))
                    && plot.curves.iter().any(|curve| curve.metric.depends_on_projection())
            }
            _ => true,
        };
        let fixed = Key::all(outline).filter(|&key| !is_titled && is_unnamed(key) && key.count(outline) > 1);
        let fixed = fixed.filter(|&key| {
            [plot.x]
                .into_iter()
                .chain(plot.y)
                .chain(plot.facet.iter().map(|facet| facet.0))
                .all(|shown| shown.leader() != key)
        });
        let fixed =
            fixed.filter_map(|key| if let &[index] = plot.kept(outline, key) { Some((key, index)) } else { None });
        let settings = plot.facet.iter().copied().chain(fixed).map(|(key, index)| names::setting(outline, key, index));
        let parts = [plot.title.clone().unwrap_or_default(), settings.collect::<Vec<_>>().join(", ")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}
