//! Round ticks whose labels do not touch. plotters chooses its ticks by their count alone, without measuring a label.

use super::TICK_SIZE;
use super::axis::{Axis, Scale, TickKind, ZERO_EDGE, ZERO_LEVEL};
use crate::canvas::{LINE_SPACING, Pen, TextBox};
use crate::format::significant;

const LINE_HEIGHT: f64 = TICK_SIZE * LINE_SPACING;
const MAX_ROTATED_LENGTH: f64 = 30.0;

/// An axis's ticks, each at a share of its length.
#[derive(Default)]
pub(super) struct Ticks {
    pub major: Vec<(f64, TextBox)>,
    pub minor: Vec<f64>,
    /// Whether the labels read upwards.
    pub is_rotated: bool,
    /// Whether some names have no room for a label.
    pub is_thinned: bool,
}

/// Which way an axis runs. A vertical one says how wide its labels may be, and a horizontal one how far they may
/// stick out at either end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Across(f64, f64),
    Up(f64),
}

impl Ticks {
    pub fn new(axis: &Axis, pen: Pen, length: f64, direction: Direction) -> Ticks {
        let scale = axis.scale;
        let is_whole = axis.tick_kind == TickKind::Integers;
        let mut candidates = match &axis.tick_kind {
            TickKind::Names(names) => return named(names, pen, length, direction),
            TickKind::Values(values) => {
                vec![values.iter().map(|&value| (value, typeset(&significant(value, 4)))).collect()]
            }
            _ if scale.is_log => log_candidates(scale, is_whole),
            _ => Vec::new(),
        };
        // Less than a decade or two may hold too few round values.
        let is_short = candidates.iter().all(|ticks| ticks.len() < 3);
        if !scale.is_log || (is_short && !matches!(axis.tick_kind, TickKind::Values(_))) {
            candidates.extend(linear_candidates(scale, is_whole));
        }
        let lowest = if axis.zero_label.is_some() { (ZERO_LEVEL + LINE_HEIGHT / length).max(ZERO_EDGE) } else { -1.0 };
        let has_room = |(value, label): &(f64, String)| match (direction, scale.share(*value)) {
            (Direction::Across(left, right), share) => {
                pen.line(label).width() / 2.0 <= (left + share * length).min((1.0 - share) * length + right)
            }
            (Direction::Up(_), share) => share >= lowest,
        };
        candidates.iter_mut().for_each(|ticks| ticks.retain(has_room));
        let fit = |ticks: &&Candidate, spacing: f64| {
            ticks.windows(2).all(|pair| {
                let room = (scale.share(pair[1].0) - scale.share(pair[0].0)) * length;
                let labels = match direction {
                    Direction::Across(..) => (pen.line(&pair[0].1).width() + pen.line(&pair[1].1).width()) / 2.0 + 1.5,
                    Direction::Up(_) => LINE_HEIGHT,
                };
                room >= labels.max(spacing)
            })
        };
        // The finest ticks that are comfortably spaced; failing that, the coarsest that still show the scale.
        let comfortable_spacing = match (direction, &axis.tick_kind) {
            (_, TickKind::Values(_)) => 0.0,
            (Direction::Across(..), _) if !scale.is_log => (length / 10.0).max(7.0),
            _ => (length / 11.0).max(4.5),
        };
        let least = if matches!(axis.tick_kind, TickKind::Values(_)) && !scale.is_log { 1 } else { 3 };
        let chosen = (candidates.iter().find(|ticks| ticks.len() >= least && fit(ticks, comfortable_spacing)))
            .or_else(|| candidates.iter().rfind(|ticks| ticks.len() >= 3 && fit(ticks, 0.0)));
        let spares = (chosen.is_none() && scale.is_log).then(|| spread_candidates(scale)).into_iter().flatten();
        let spare = spares
            .filter_map(|ticks| three_of(&ticks.into_iter().filter(has_room).collect(), scale))
            .find(|ticks| fit(&ticks, 0.0));
        let chosen =
            chosen.or(spare.as_ref()).or_else(|| candidates.iter().find(|ticks| !ticks.is_empty() && fit(ticks, 0.0)));
        let lone = candidates.iter().rev().find_map(|ticks| ticks.get(..1)).unwrap_or_default();
        let major =
            chosen.map_or(lone, Vec::as_slice).iter().map(|(value, label)| (scale.share(*value), pen.line(label)));
        let zero = axis.zero_label.map(|label| (ZERO_LEVEL, pen.line(label)));
        let mut minor = minor_ticks(scale, length, is_whole);
        minor.retain(|&share| axis.zero_label.is_none() || share > ZERO_EDGE + 0.02);
        if matches!(axis.tick_kind, TickKind::Values(_)) {
            minor.clear();
        }
        Ticks { major: zero.into_iter().chain(major).collect(), minor, ..Ticks::default() }
    }

    pub fn widest(&self) -> f64 {
        self.major.iter().map(|(_, label)| label.width()).fold(0.0, f64::max)
    }

    /// The height of a horizontal axis's labels.
    pub fn depth(&self) -> f64 {
        if self.is_rotated {
            self.widest()
        } else {
            self.major.iter().map(|(_, label)| label.height()).fold(0.0, f64::max)
        }
    }
}

/// Values and their labels.
type Candidate = Vec<(f64, String)>;

/// `digits` × 10^`power`, correctly rounded.
fn decimal(digits: i64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().unwrap_or(f64::NAN)
}

/// Turns `-2e-7` into `−2×10⁻⁷`.
fn typeset(number: &str) -> String {
    let raise =
        |digit: char| digit.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize)).unwrap_or('⁻');
    match number.split_once('e') {
        Some(("1", power)) => format!("10{}", power.chars().map(raise).collect::<String>()),
        Some((digits, power)) => format!("{digits}×10{}", power.chars().map(raise).collect::<String>()),
        None => number.to_owned(),
    }
    .replace('-', "−")
}

/// Ticks at steps of 1, 2 and 5 times a power of ten, from fine to coarse.
fn linear_candidates(scale: Scale, is_whole: bool) -> Vec<Candidate> {
    let finest = ((scale.high - scale.low) / 12.0).log10().floor().clamp(-307.0, 307.0) as i32;
    let size = scale.low.abs().max(scale.high.abs());
    let is_whole = is_whole && scale.high.floor() >= scale.low.ceil();
    let finest = if is_whole { finest.max(0) } else { finest };
    let steps = (finest..finest + 3).flat_map(|power| [1, 2, 5].map(|digit| (digit, power)));
    let candidate = |(digit, power): (i64, i32)| {
        let step = decimal(digit, power);
        let multiples = (scale.low / step - 1e-9).ceil() as i64..=(scale.high / step + 1e-9).floor() as i64;
        let label = |value: f64| match value {
            0.0 if power >= 0 || !(1e-3..1e6).contains(&size) => "0".to_owned(),
            _ if (1e-3..1e6).contains(&size) => format!("{value:.*}", (-power).max(0) as usize),
            _ => format!("{value:e}"),
        };
        let values = multiples.take(200).map(|multiple| decimal(multiple.saturating_mul(digit), power));
        values.map(|value| (value, typeset(&label(value)))).collect()
    };
    steps.map(candidate).collect()
}

fn decades(scale: Scale) -> std::ops::RangeInclusive<i32> {
    scale.low.log10().floor().max(-324.0) as i32..=scale.high.log10().ceil().min(308.0) as i32
}

/// Ticks within decades and then at every so many, from fine to coarse. Less than a decade may have none.
fn log_candidates(scale: Scale, is_whole: bool) -> Vec<Candidate> {
    let is_plain = scale.low >= 2e-4 && scale.high < 1e5;
    let candidate = |digits: &[i64], stride: i32| -> Candidate {
        let powers = decades(scale).filter(|power| power % stride == 0 && (!is_whole || *power >= 0));
        let values = powers.flat_map(|power| digits.iter().map(move |&digit| decimal(digit, power)));
        let label = |value: f64| typeset(&if is_plain { value.to_string() } else { format!("{value:e}") });
        values.filter(|&value| scale.contains(value)).map(|value| (value, label(value))).collect()
    };
    let within = if decades(scale).count() <= 5 { &[&[1, 2, 5][..], &[1, 3]][..] } else { &[] };
    let strides = [1, 2, 3, 5, 10, 20, 50, 100, 200].map(|stride| candidate(&[1], stride));
    within.iter().map(|digits| candidate(digits, 1)).chain(strides).collect()
}

/// Ticks all along a log scale, with ever more digits.
fn spread_candidates(scale: Scale) -> Vec<Candidate> {
    const STEPS: u32 = 64;
    let candidate = |digits: usize| {
        let tick = |step: u32| {
            let value = scale.value(f64::from(step) / f64::from(STEPS));
            let rounded = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
            (rounded, typeset(&significant(rounded, digits)))
        };
        let mut ticks = Vec::from_iter((0..=STEPS).map(tick).filter(|(value, _)| scale.contains(*value)));
        ticks.dedup();
        ticks
    };
    (1..12).map(candidate).collect()
}

/// The first, the last, and the one that is nearest to halfway between them.
fn three_of(ticks: &Candidate, scale: Scale) -> Option<Candidate> {
    let [first, inner @ .., last] = &ticks[..] else { return None };
    let offset = |tick: &&(f64, String)| (2.0 * scale.share(tick.0) - scale.share(first.0) - scale.share(last.0)).abs();
    Some(vec![first.clone(), inner.iter().min_by(|a, b| offset(a).total_cmp(&offset(b)))?.clone(), last.clone()])
}

fn minor_ticks(scale: Scale, length: f64, is_whole: bool) -> Vec<f64> {
    if !scale.is_log || length / (scale.high.log10() - scale.low.log10()) < 7.0 {
        return Vec::new();
    }
    let powers = decades(scale).filter(|&power| !is_whole || power >= 0);
    let values = powers.flat_map(|power| (1..10).map(move |digit| decimal(digit, power)));
    values.filter(|&value| scale.contains(value)).map(|value| scale.share(value)).collect()
}

/// Names wrapped into their slots; turned if they do not fit across, and thinned if even that fails.
fn named(names: &[String], pen: Pen, length: f64, direction: Direction) -> Ticks {
    let slot = length / names.len() as f64;
    let blocks = |stride: usize, width: f64, max_lines: usize| -> Vec<(f64, TextBox)> {
        let block = |(index, name): (usize, &String)| {
            ((index as f64 + 0.5) / names.len() as f64, pen.wrap(name, width, max_lines))
        };
        names.iter().enumerate().step_by(stride).map(block).collect()
    };
    let is_across = matches!(direction, Direction::Across(..));
    if is_across && slot >= TICK_SIZE {
        let major = blocks(1, slot - 1.0, 3);
        if major.iter().all(|(_, label)| !label.splits_word && !label.is_shortened) {
            return Ticks { major, ..Ticks::default() };
        }
    }
    let stride = (LINE_HEIGHT / slot).ceil().max(1.0) as usize;
    let width = if let Direction::Up(width) = direction { width } else { MAX_ROTATED_LENGTH };
    Ticks {
        major: blocks(stride, width, ((slot / LINE_HEIGHT) as usize).clamp(1, 3)),
        minor: Vec::new(),
        is_rotated: is_across,
        is_thinned: stride > 1 && names.iter().any(|name| name.parse::<f64>().is_err()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(candidate: &Candidate) -> String {
        candidate.iter().map(|(_, label)| label.as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_log_axis_has_three_labels() {
        let pen = Pen::new(Default::default(), TICK_SIZE);
        for (low, ratio) in [0.0007, 0.31, 1.0, 5.5, 2100.0]
            .into_iter()
            .flat_map(|low| [1.2, 2.0, 3.3, 9.0, 18.0, 70.0, 400.0, 3e4, 1e9].map(|ratio| (low, ratio)))
        {
            for (tick_kind, direction) in
                [(TickKind::Reals, Direction::Up(12.0)), (TickKind::Integers, Direction::Across(5.0, 2.9))]
            {
                let scale = Scale { low, high: low * ratio, is_log: true };
                let axis = Axis::new(&Default::default(), String::new(), scale, tick_kind);
                assert!(Ticks::new(&axis, pen, 32.0, direction).major.len() >= 3, "{axis:?}");
            }
        }
    }

    #[test]
    fn labels_are_round_and_typeset() {
        let linear = |low, high, is_whole| -> Vec<String> {
            linear_candidates(Scale { low, high, is_log: false }, is_whole).iter().map(labels).collect()
        };
        assert!(linear(-0.011, 0.031, false).contains(&"−0.01 0.00 0.01 0.02 0.03".to_owned()));
        assert!(linear(0.0, 4.1e-7, false).contains(&"0 2×10⁻⁷ 4×10⁻⁷".to_owned()));
        assert_eq!(linear(0.9, 3.1, true)[0], "1 2 3");
        assert_eq!(labels(&log_candidates(Scale { low: 0.15, high: 6.0, is_log: true }, false)[0]), "0.2 0.5 1 2 5");
    }
}
