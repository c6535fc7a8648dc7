//! A model's weights: a curve over wavelengths or many features, or else a point for each.

use subspan_results::Scaling;

use super::axis::{Axis, Scale, TickKind, extent};
use super::chart::{Area, Chart};
use super::marks::{Marker, paint_error_bar};
use super::style::reference_stroke;
use crate::canvas::{Colour, Point, Scene, Shape, Stroke};
use crate::format::shorten;

/// More features than this cannot each be named.
const MAX_NAMED: usize = 45;

/// A curve has at most this many steps. Each shows the extremes of its features.
const MAX_STEPS: usize = 1500;

const COLOUR: Colour = Colour(0x0072B2);

/// One feature's weight.
#[derive(Clone, Debug)]
pub struct Weight {
    /// The feature's name.
    pub name: String,
    /// The posterior mean.
    pub mean: f64,
    /// The posterior sd.
    pub sd: f64,
}

impl Weight {
    fn ends(&self) -> [f64; 2] {
        [self.mean - self.sd, self.mean + self.sd]
    }
}

/// The numbers in names such as `1100` or `NIR.900 nm`, if all have one and they run one way.
fn wavelengths(weights: &[Weight]) -> Option<Vec<f64>> {
    let number = |weight: &Weight| weight.name.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().ok();
    let numbers: Vec<f64> = weights.iter().map(number).collect::<Option<_>>()?;
    let is_ordered = numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b);
    (is_ordered && numbers.iter().all(|number| number.is_finite())).then_some(numbers)
}

/// The chart of the weights, and the note that explains it.
pub(super) fn chart(weights: &[Weight]) -> (Chart, &'static str) {
    let (plain, owned) = (Scaling::default(), weights.to_vec());
    let scale = Scale::fit(&plain, weights.iter().flat_map(Weight::ends).chain([0.0]), 0.05);
    let mut y = Axis::new(&plain, "Weight, for one unit of the feature".into(), scale, TickKind::Reals);
    y.references.push((0.0, reference_stroke(None)));
    let chart = |x, paint| Chart { caption: String::new(), x, y, colour_bar: None, has_grid: true, paint };
    if weights.len() <= MAX_NAMED {
        let names = weights.iter().map(|weight| shorten(&weight.name, 28)).collect();
        let paint = move |scene: &mut Scene, area: &Area| paint_points(scene, area, &owned);
        return (
            chart(Axis::of_names(&plain, "Feature".into(), names), Box::new(paint)),
            "Error bars: ± 1 posterior sd.",
        );
    }
    let (label, places) = match wavelengths(weights) {
        Some(numbers) => ("Feature", numbers),
        None => ("Feature's number", (1..=weights.len()).map(|number| number as f64).collect()),
    };
    let x = Axis::new(&plain, label.into(), Scale::fit(&plain, places.iter().copied(), 0.02), TickKind::Reals);
    let paint = move |scene: &mut Scene, area: &Area| paint_curve(scene, area, &places, &owned);
    (chart(x, Box::new(paint)), "Band: ± 1 posterior sd.")
}

fn paint_points(scene: &mut Scene, area: &Area, weights: &[Weight]) {
    for (place, weight) in weights.iter().enumerate() {
        let point = area.place(place as f64, weight.mean);
        paint_error_bar(scene, area.rect, point.0, weight.ends().map(|end| area.down(end)), 0.7, COLOUR);
        Marker::nth(0, COLOUR).paint(scene, point);
    }
}

fn paint_curve(scene: &mut Scene, area: &Area, places: &[f64], weights: &[Weight]) {
    let (mut line, mut lower, mut upper): (Vec<Point>, Vec<Point>, Vec<Point>) = Default::default();
    let step = weights.len().div_ceil(MAX_STEPS);
    for (&x, some) in places.iter().step_by(step).zip(weights.chunks(step)) {
        let (least, most) = extent(some.iter().map(|weight| weight.mean)).unwrap_or_default();
        let (bottom, top) = extent(some.iter().flat_map(Weight::ends)).unwrap_or_default();
        line.extend([area.place(x, least), area.place(x, most)]);
        lower.push(area.place(x, bottom));
        upper.push(area.place(x, top));
    }
    line.dedup();
    scene.shapes.push(Shape::TranslucentPolygon(
        lower.into_iter().chain(upper.into_iter().rev()).collect(),
        COLOUR,
        0.25,
    ));
    scene.line(line, Stroke::solid(COLOUR, 0.25));
}
