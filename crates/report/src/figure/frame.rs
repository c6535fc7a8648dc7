//! What surrounds a panel's data: ticks, names, a caption and a colour bar.

use subspan_results::Appearance;

use super::axis::{Axis, ZERO_EDGE};
use super::chart::{Area, Chart};
use super::ticks::{Direction, Ticks};
use super::{LABEL_SIZE, TICK_SIZE};
use crate::canvas::{Align, BLACK, Colour, Pen, Rect, Scene, Stroke, TextBox};

const TICK_LENGTH: f64 = 1.0;
/// From an axis to its ticks' labels.
const TICK_ROOM: f64 = 1.7;
const GAP: f64 = 0.8;
/// Enough for a wide caption to clear a tick's label at the very top.
const CAPTION_GAP: f64 = 1.2;
const BAR_GAP: f64 = 2.0;
const BAR_WIDTH: f64 = 2.8;
const BAR_STEPS: usize = 96;
const AXIS_STROKE: Stroke = Stroke::solid(Colour(0x222222), 0.2);
const GRID_STROKE: Stroke = Stroke::solid(Colour(0xE6E6E6), 0.15);

/// A slightly smaller name on one line is better than a wrapped one.
fn pen_to_fit(text: &str, appearance: Appearance, width: f64) -> Pen {
    Pen::new(
        appearance,
        if Pen::new(appearance, LABEL_SIZE).line(text).width() <= width { LABEL_SIZE } else { TICK_SIZE },
    )
}

/// The text along one axis.
pub(super) struct AxisText {
    ticks: Ticks,
    label: TextBox,
}

impl AxisText {
    fn new(axis: &Axis, appearance: Appearance, length: f64, direction: Direction) -> AxisText {
        let label = pen_to_fit(&axis.label, appearance, length + 2.0).wrap(&axis.label, length + 2.0, 3);
        AxisText { ticks: Ticks::new(axis, Pen::new(appearance, TICK_SIZE), length, direction), label }
    }

    /// The room that a vertical axis takes.
    fn width(&self) -> f64 {
        TICK_ROOM + self.ticks.widest() + GAP + self.label.height()
    }
}

/// A panel's vertical axes, which depend on its height alone.
pub(super) struct VerticalAxes {
    y: AxisText,
    colour_bar: Option<AxisText>,
}

impl VerticalAxes {
    pub fn new(chart: &Chart, appearance: Appearance, height: f64, cell_width: f64, shows_bar: bool) -> VerticalAxes {
        let side = |axis| AxisText::new(axis, appearance, height, Direction::Up(0.28 * cell_width));
        VerticalAxes {
            y: side(&chart.y),
            colour_bar: chart.colour_bar.as_ref().filter(|_| shows_bar).map(|(axis, _)| side(axis)),
        }
    }

    pub fn left(&self) -> f64 {
        self.y.width()
    }

    pub fn right(&self) -> f64 {
        self.colour_bar.as_ref().map_or(1.5, |side| BAR_GAP + BAR_WIDTH + side.width())
    }
}

/// A panel whose text is fitted to its size.
pub(super) struct Frame<'a> {
    pub chart: &'a Chart,
    vertical_axes: VerticalAxes,
    x: AxisText,
    caption: TextBox,
}

impl<'a> Frame<'a> {
    /// `left` and `right` are the room beside the data, which is `width` wide.
    pub fn new(
        chart: &'a Chart,
        appearance: Appearance,
        vertical_axes: VerticalAxes,
        (left, width, right): (f64, f64, f64),
    ) -> Frame<'a> {
        let x = AxisText::new(&chart.x, appearance, width, Direction::Across(left, right + 1.4));
        let caption =
            pen_to_fit(&chart.caption, appearance, width).wrap(&chart.caption, width + 2.0 * left.min(right), 4);
        Frame { chart, vertical_axes, x, caption }
    }

    pub fn top(&self) -> f64 {
        self.caption.height() + CAPTION_GAP + 0.3
    }

    pub fn bottom(&self) -> f64 {
        TICK_ROOM + self.x.ticks.depth() + 0.4 + self.x.label.height()
    }

    /// Paints the data in its `area`, and the rest around it. `left` is the room to its left.
    pub fn paint(&self, scene: &mut Scene, area: &Area, left: f64) {
        let (chart, rect) = (self.chart, area.rect);
        if chart.has_grid {
            for (share, _) in &self.vertical_axes.y.ticks.major {
                let y = rect.bottom - share * rect.height();
                scene.line([(rect.left, y), (rect.right, y)], GRID_STROKE);
            }
        }
        if chart.y.zero_label.is_some() {
            let y = rect.bottom - ZERO_EDGE * rect.height();
            scene.line([(rect.left, y), (rect.right, y)], Stroke { dash: &[0.3, 0.5], width: 0.12, ..AXIS_STROKE });
            // Two slashes show that the axis is broken there.
            for middle in [y - 0.3, y + 0.3] {
                scene.line([(rect.left - 0.9, middle + 0.35), (rect.left + 0.9, middle - 0.35)], AXIS_STROKE);
            }
        }
        (chart.paint)(scene, area);
        for &(at, stroke) in &chart.x.references {
            scene.line([(area.across(at), rect.bottom), (area.across(at), rect.top)], stroke);
        }
        for &(at, stroke) in &chart.y.references {
            scene.line([(rect.left, area.down(at)), (rect.right, area.down(at))], stroke);
        }
        scene.outline(rect, AXIS_STROKE);

        let (middle, centre) = rect.centre();
        scene.text(&self.caption, (middle, rect.top - self.caption.height() - CAPTION_GAP), Align::Middle, BLACK);
        self.paint_x(scene, rect);
        paint_vertical_ticks(scene, &self.vertical_axes.y.ticks, rect, Align::End);
        scene.rotated_text(&self.vertical_axes.y.label, (rect.left - left, centre), Align::Middle, BLACK);
        self.paint_colour_bar(scene, rect);
        if self.x.ticks.is_thinned || self.vertical_axes.y.ticks.is_thinned {
            scene.notice("an axis has room to name only some of its values. Use a larger figure.".to_owned());
        }
    }

    fn paint_x(&self, scene: &mut Scene, rect: Rect) {
        let AxisText { ticks, label } = &self.x;
        let across = |share: f64| rect.left + share * rect.width();
        for (share, length) in tick_marks(ticks) {
            scene.line([(across(share), rect.bottom), (across(share), rect.bottom + length)], AXIS_STROKE);
        }
        let top = rect.bottom + TICK_ROOM;
        for (share, text) in &ticks.major {
            if ticks.is_rotated {
                scene.rotated_text(text, (across(*share) - text.height() / 2.0, top), Align::End, BLACK);
            } else {
                scene.text(text, (across(*share), top - 0.3), Align::Middle, BLACK);
            }
        }
        scene.text(label, (rect.centre().0, top + ticks.depth() + 0.4), Align::Middle, BLACK);
    }

    fn paint_colour_bar(&self, scene: &mut Scene, rect: Rect) {
        let (Some(side), Some((axis, ramp))) = (&self.vertical_axes.colour_bar, &self.chart.colour_bar) else { return };
        let bar = Rect { left: rect.right + BAR_GAP, right: rect.right + BAR_GAP + BAR_WIDTH, ..rect };
        let step = 1.0 / BAR_STEPS as f64;
        for share in (0..BAR_STEPS).map(|index| index as f64 * step) {
            // Each step reaches under the next, so that no viewer shows seams.
            let down = |share: f64| bar.bottom - share.min(1.0) * bar.height();
            let colour = ramp.colour(axis.scale, axis.scale.value(share + step / 2.0));
            scene.fill(Rect { top: down(share + 2.0 * step), bottom: down(share), ..bar }, colour);
        }
        scene.outline(bar, AXIS_STROKE);
        paint_vertical_ticks(scene, &side.ticks, bar, Align::Start);
        scene.rotated_text(
            &side.label,
            (bar.right + side.width() - side.label.height(), bar.centre().1),
            Align::Middle,
            BLACK,
        );
    }
}

/// The place and length of every tick.
fn tick_marks(ticks: &Ticks) -> impl Iterator<Item = (f64, f64)> {
    let minor = ticks.minor.iter().map(|&share| (share, TICK_LENGTH / 2.0));
    ticks.major.iter().map(|&(share, _)| (share, TICK_LENGTH)).chain(minor)
}

/// On the left of `rect` for labels aligned at their end, and otherwise on its right.
fn paint_vertical_ticks(scene: &mut Scene, ticks: &Ticks, rect: Rect, align: Align) {
    let (edge, outwards) = if align == Align::End { (rect.left, -1.0) } else { (rect.right, 1.0) };
    let down = |share: f64| rect.bottom - share * rect.height();
    for (share, length) in tick_marks(ticks) {
        scene.line([(edge, down(share)), (edge + outwards * length, down(share))], AXIS_STROKE);
    }
    for (share, text) in &ticks.major {
        scene.text(text, (edge + outwards * TICK_ROOM, down(*share) - text.height() / 2.0), align, BLACK);
    }
}
