//! Which colour, dash, marker and name each series gets.

use subspan_results::{Color, Curve, Key, Layout, Metric, Outline, Plot, Subject};

use super::axis::Scale;
use super::marks::{Hatch, MARKER_SHAPES, Marker};
use crate::canvas::{BLACK, Colour, Stroke, WHITE};
use crate::names;

/// The kinds that have a place of their own in the palette.
const KINDS: [&str; 9] =
    ["pca", "gaussian", "achlioptas", "optimal", "pls", "sparse", "sgd-pca", "fixed", "countsketch"];

/// Okabe and Ito's colours for colour-blind readers, then Paul Tol's.
const PALETTE: [u32; 12] = [
    0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x332288, 0x999933, 0x882255, 0x117733, 0x44AA99,
    0x663333,
];

/// For the kinds and the other methods that users add: far from every colour above, and from the greys of the floor
/// and the full model.
const USERS_COLOURS: [u32; 3] = [0x8833EE, 0xDD1177, 0x66CC00];

const DASHES: [&[f64]; 6] =
    [&[], &[1.8, 0.7], &[0.4, 0.55], &[2.0, 0.55, 0.4, 0.55], &[0.9, 0.55], &[1.6, 0.45, 0.35, 0.45, 0.35, 0.45]];

const VIRIDIS: [u32; 9] = [0x440154, 0x472D7B, 0x3B528B, 0x2C728E, 0x21918C, 0x28AE80, 0x5EC962, 0xADDC30, 0xFDE725];
const BLUE_TO_RED: [u32; 9] =
    [0x2166AC, 0x4393C3, 0x92C5DE, 0xD1E5F0, 0xF7F7F7, 0xFDDBC7, 0xF4A582, 0xD6604D, 0xB2182B];

fn interpolate(stops: &[u32; 9], share: f64) -> Colour {
    let place = share.clamp(0.0, 1.0) * 8.0;
    let index = (place as usize).min(7);
    Colour(stops[index]).mix(Colour(stops[index + 1]), place - index as f64)
}

/// A heat map's colours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ramp {
    Sequential,
    /// White at 0, and equally strong at equal distances from it.
    Diverging,
}

impl Ramp {
    pub fn colour(self, scale: Scale, value: f64) -> Colour {
        match self {
            Ramp::Sequential => interpolate(&VIRIDIS, scale.share(value)),
            Ramp::Diverging => {
                interpolate(&BLUE_TO_RED, 0.5 + 0.5 * value.max(scale.low).min(scale.high) / scale.high.max(-scale.low))
            }
        }
    }
}

/// The stroke of an unlabelled reference line, or of the one with this place among the labels.
pub(super) fn reference_stroke(place: Option<usize>) -> Stroke {
    let Some(place) = place else { return Stroke::solid(Colour(0x777777), 0.18) };
    Stroke {
        colour: Colour(0x666666),
        width: 0.22 + 0.12 * (place / 5) as f64,
        dash: DASHES[[4, 2, 3, 1, 5][place % 5]],
    }
}

/// The place of `item` in `list`, which gains it if it is new.
pub(super) fn index_or_push<T: Clone + PartialEq>(list: &mut Vec<T>, item: &T) -> usize {
    list.iter().position(|other| other == item).unwrap_or_else(|| {
        list.push(item.clone());
        list.len() - 1
    })
}

/// How one series looks.
#[derive(Clone, Debug)]
pub(super) struct Style {
    /// Its name in the legend.
    pub label: String,
    /// The same without the projection.
    pub variant_label: String,
    pub stroke: Stroke,
    pub marker: Option<Marker>,
    pub hatch: Hatch,
    /// A hatch that depends on all but the projection.
    pub variant_hatch: Hatch,
}

/// What tells apart one source's series: the metric, if the panel has several, and values of keys.
type Variant = (Option<Metric>, Vec<(Key, usize)>);

const PLAIN: Variant = (None, Vec::new());

/// The styles of a figure, which are the same in all of its panels.
pub(super) struct Styles {
    /// Each projection's place in the palette, and then each other method's.
    places: Vec<usize>,
    /// The marker of each of those, which has its colour.
    markers: Vec<Marker>,
    variants: Vec<Variant>,
    closed_forms: Vec<Variant>,
    /// Every series that has a variant and its projection's colour.
    hatched: Vec<(Subject, Variant)>,
}

impl Styles {
    pub fn new(outline: &Outline, layout: &Layout) -> Styles {
        let (variants, closed_forms, hatched) = Default::default();
        let places = palette_places(outline);
        let mut styles = Styles { markers: markers(outline, &places), places, variants, closed_forms, hatched };
        let plots = layout.plots.iter().filter(|plot| !plot.kind.is_map());
        let curves = plots.flat_map(|plot| plot.curves.iter().map(move |curve| (plot, curve, variant(plot, curve))));
        let has_own_colour = |plot: &Plot, curve: &Curve| {
            matches!(curve.source, Subject::Projection(_)) && !Styles::colours_by_value(plot)
        };
        // Once dashes tell a projection's series apart, its plain series needs one of those dashes too.
        let dashes_differ =
            curves.clone().any(|(plot, curve, variant)| has_own_colour(plot, curve) && variant != PLAIN);
        for (plot, curve, variant) in curves {
            let is_dashed = dashes_differ && has_own_colour(plot, curve);
            if curve.source == Subject::Paper {
                index_or_push(&mut styles.closed_forms, &variant);
            } else if is_dashed || variant != PLAIN {
                index_or_push(&mut styles.variants, &variant);
            }
            if is_dashed {
                index_or_push(&mut styles.hatched, &(curve.source, variant));
            }
        }
        styles
    }

    /// Whether a panel shows one projection at several values of a key, so that colour is free to show those.
    pub fn colours_by_value(plot: &Plot) -> bool {
        plot.x != Key::Projection && projection_count(plot) == 1 && plot.curves.iter().any(|curve| !curve.at.is_empty())
    }

    /// A projection's own colour and marker.
    pub fn marker(&self, projection: usize) -> Marker {
        self.markers[projection]
    }

    pub fn of(&self, outline: &Outline, plot: &Plot, curve: &Curve) -> Style {
        let variant = variant(plot, curve);
        let list = if curve.source == Subject::Paper { &self.closed_forms } else { &self.variants };
        let is_ranked = variant != PLAIN || matches!(curve.source, Subject::Projection(_));
        let rank = list.iter().position(|other| is_ranked && *other == variant);
        let nth = rank.unwrap_or(0);
        let dash = DASHES[nth % DASHES.len()];
        let by_value = Styles::colours_by_value(plot) && rank.is_some();
        // Viridis without its yellow end, which is faint on white. Panels that differ in their keys each use all of it.
        let keys = |variant: &Variant| Vec::from_iter(variant.1.iter().map(|(key, _)| *key));
        let alike = Vec::from_iter(list.iter().filter(|other| keys(other) == keys(&variant)));
        let step = alike.iter().position(|other| **other == variant).unwrap_or(0);
        let shade = interpolate(&VIRIDIS, 0.82 * step as f64 / (alike.len().max(2) - 1) as f64);
        let spare_marker = |colour, from: usize| (nth >= from).then(|| Marker::nth(MARKER_SHAPES + nth - from, colour));

        let (stroke, marker, hatch) = match curve.source {
            Subject::Projection(_) if by_value => {
                (Stroke { colour: shade, width: 0.35, dash }, Some(Marker::nth(nth, shade)), nth)
            }
            Subject::Projection(index) => {
                let (place, base) = (self.places[index], self.marker(index));
                let hatch =
                    self.hatched.iter().position(|(source, other)| (*source, other) == (curve.source, &variant));
                let (dash, marker) = match rank {
                    None => (DASHES[place % DASHES.len()], base),
                    Some(_) if projection_count(plot) == 1 => (dash, Marker::nth(base.shape + nth, base.colour)),
                    Some(_) => (dash, Marker { is_open: base.is_open != (nth / DASHES.len() % 2 == 1), ..base }),
                };
                let chosen = outline.projections[index].style.line.filter(|_| variant == PLAIN);
                let dash = chosen.map_or(dash, |line| DASHES[line as usize]);
                (Stroke { colour: base.colour, width: 0.35, dash }, Some(marker), hatch.unwrap_or(place))
            }
            Subject::Other(index) => {
                let colour = self.marker(outline.projections.len() + index).colour;
                (Stroke { colour, width: 0.6, dash: DASHES[[2, 4, 3, 5, 1][(index + nth) % 5]] }, None, nth)
            }
            Subject::Floor => {
                let colour = if by_value { shade.mix(WHITE, 0.5) } else { Colour(0xAAAAAA) };
                (Stroke { colour, width: 0.75, dash }, spare_marker(colour, DASHES.len()), nth)
            }
            Subject::Full => {
                let colour = if by_value { shade.mix(BLACK, 0.3) } else { Colour(0x444444) };
                (
                    Stroke { colour, width: 0.5, dash: rank.map_or(&[3.2, 0.8], |_| dash) },
                    spare_marker(colour, DASHES.len()),
                    nth,
                )
            }
            Subject::Paper => {
                (Stroke { colour: BLACK, width: 0.22, dash: DASHES[1 + nth % 5] }, spare_marker(BLACK, 5), nth)
            }
        };

        let metric = variant.0.filter(|_| curve.source != Subject::Paper).map(|metric| metric.to_string());
        let settings = curve.at.iter().map(|&(key, index)| names::setting(outline, key, index));
        let parts: Vec<String> = metric.into_iter().chain(settings).collect();
        let source = match curve.source {
            Subject::Projection(_) if by_value => None,
            Subject::Paper => Some(curve.metric.axis_label().trim_end_matches(" (nats)").to_owned()),
            source => Some(names::source(outline, source)),
        };
        let label = source.into_iter().chain(parts.iter().cloned()).collect::<Vec<_>>().join(", ");
        Style { label, variant_label: parts.join(", "), stroke, marker, hatch: Hatch(hatch), variant_hatch: Hatch(nth) }
    }
}

fn variant(plot: &Plot, curve: &Curve) -> Variant {
    let is_other = |other: &Curve| other.metric != curve.metric && other.metric.depends_on_projection();
    let names_metric = curve.metric.is_paper() || (curve.source != Subject::Floor && plot.curves.iter().any(is_other));
    (names_metric.then_some(curve.metric), curve.at.clone())
}

fn projection_count(plot: &Plot) -> usize {
    let sources =
        plot.curves.iter().map(|curve| curve.source).filter(|source| matches!(source, Subject::Projection(_)));
    sources.collect::<std::collections::BTreeSet<_>>().len()
}

/// The first projection of each built-in kind takes the kind's place, and the others take what is left, in order.
fn palette_places(outline: &Outline) -> Vec<usize> {
    let mut is_taken = [false; KINDS.len()];
    let mut claim = |kind: &str| {
        KINDS.iter().position(|&known| known == kind).filter(|&place| !std::mem::replace(&mut is_taken[place], true))
    };
    let claimed: Vec<Option<usize>> = outline.projections.iter().map(|projection| claim(&projection.kind)).collect();
    // Places that no kind owns come first, so that a second projection of a kind also looks alike everywhere.
    let unclaimed = (0..KINDS.len()).filter(|&place| !is_taken[place]);
    let mut free = [11, 10, 9].into_iter().chain(unclaimed).chain(PALETTE.len()..);
    claimed
        .into_iter()
        .chain(outline.others.iter().map(|_| None))
        .map(|place| place.or_else(|| free.next()).unwrap_or(0))
        .collect()
}

/// What the experiment chose, or else what goes with the place.
fn markers(outline: &Outline, places: &[usize]) -> Vec<Marker> {
    let is_chosen = |&code: &u32| outline.projections.iter().any(|info| info.style.color == Some(Color(code)));
    let mut spare = USERS_COLOURS.into_iter().filter(|code| !is_chosen(code));
    let mut markers = Vec::from_iter(
        places.iter().map(|place| Marker::nth(place + place / 24, Colour(PALETTE[place % PALETTE.len()]))),
    );
    for (marker, info) in markers.iter_mut().zip(&outline.projections) {
        let chosen = info.style.color.map(|Color(code)| code);
        let code = chosen.or_else(|| if KINDS.contains(&info.kind.as_str()) { None } else { spare.next() });
        let colour = code.map_or(marker.colour, Colour);
        *marker = info.style.marker.map_or(Marker { colour, ..*marker }, |shape| Marker::nth(shape as usize, colour));
    }
    for (marker, code) in markers[outline.projections.len()..].iter_mut().zip(spare) {
        marker.colour = Colour(code);
    }
    markers
}
