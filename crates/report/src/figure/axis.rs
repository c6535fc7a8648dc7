//! Axes: their ends, and where a value lies between them.

use subspan_results::{Key, Outline, Scaling};

use crate::canvas::Stroke;
use crate::names;

/// Differences of values beyond this could overflow.
const LARGEST: f64 = 1e300;

/// Up to this many whole numbers on a log axis are its ticks.
const FEW_COUNTS: usize = 6;

/// A log axis that shows 0 has it at this share of its length, and is broken at the next.
pub(super) const ZERO_LEVEL: f64 = 0.04;
pub(super) const ZERO_EDGE: f64 = 0.1;

/// Whether a value has a place on an axis.
pub(super) fn is_drawable(value: f64, is_log: bool) -> bool {
    value.abs() <= LARGEST && (!is_log || value > 0.0)
}

/// The least and the greatest of some values.
pub(super) fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    values.into_iter().map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scale {
    pub low: f64,
    pub high: f64,
    pub is_log: bool,
}

impl Scale {
    /// The figure's range, or else one that holds `values` and the reference lines with `padding` of it to spare.
    pub fn fit(scaling: &Scaling, values: impl IntoIterator<Item = f64>, padding: f64) -> Scale {
        let is_log = scaling.log == Some(true);
        if let Some((low, high)) = scaling.range {
            return Scale { low, high, is_log };
        }
        let values = values.into_iter().chain(scaling.lines.iter().map(|line| line.at));
        let (low, high) = extent(values.filter(|&value| is_drawable(value, is_log))).unwrap_or((1.0, 1.0));
        let size = low.abs().max(high.abs());
        match is_log {
            _ if size < 1.0 / LARGEST && !is_log => Scale { low: -1.0, high: 1.0, is_log },
            true if high - low <= 1e-9 * size => {
                Scale { low: (low / 2.0).max(f64::MIN_POSITIVE), high: (high * 2.0).max(1.0 / LARGEST), is_log }
            }
            false if high - low <= 1e-9 * size => Scale { low: low - size / 4.0, high: high + size / 4.0, is_log },
            _ => {
                let tight = Scale { low, high, is_log };
                let low = tight.value(-padding).max(if is_log { low.min(f64::MIN_POSITIVE) } else { f64::MIN });
                Scale { low, high: tight.value(1.0 + padding).min(10.0 * LARGEST), is_log }
            }
        }
    }

    fn linearise(self, value: f64) -> f64 {
        if self.is_log { value.max(0.0).ln() } else { value }
    }

    /// 0 at the low end and 1 at the high end. Values far outside, and those ≤ 0 on a log scale, stay finite.
    pub fn share(self, value: f64) -> f64 {
        let (low, high) = (self.linearise(self.low), self.linearise(self.high));
        ((self.linearise(value) - low) / (high - low)).clamp(-1e6, 1e6)
    }

    /// The inverse of [`Scale::share`].
    pub fn value(self, share: f64) -> f64 {
        let straight = self.linearise(self.low) * (1.0 - share) + self.linearise(self.high) * share;
        if self.is_log { straight.exp() } else { straight }
    }

    pub fn contains(self, value: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.share(value))
    }
}

/// What an axis's ticks may be.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum TickKind {
    Reals,
    Integers,
    /// Just these values, when there are too few for round ticks to help.
    Values(Vec<f64>),
    /// A name at 0, 1, 2 and so on.
    Names(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Axis {
    pub label: String,
    pub scale: Scale,
    pub tick_kind: TickKind,
    pub references: Vec<(f64, Stroke)>,
    /// The name of the level below a log scale, if any values lie there.
    pub zero_label: Option<&'static str>,
}

impl Axis {
    pub fn new(scaling: &Scaling, label: String, scale: Scale, tick_kind: TickKind) -> Axis {
        Axis {
            label: scaling.label.clone().unwrap_or(label),
            scale,
            tick_kind,
            references: Vec::new(),
            zero_label: None,
        }
    }

    /// Makes room under a log scale for values that it cannot hold. Returns the value that stands for them.
    pub fn add_zero_level(&mut self, label: &'static str) -> f64 {
        const ROOM: f64 = 0.14;
        self.scale.low = self.scale.value(-ROOM / (1.0 - ROOM)).max(f64::MIN_POSITIVE);
        self.zero_label = Some(label);
        self.scale.value(ZERO_LEVEL)
    }

    /// Evenly spaced names.
    pub fn of_names(scaling: &Scaling, label: String, names: Vec<String>) -> Axis {
        let scale = Scale { low: -0.5, high: names.len() as f64 - 0.5, is_log: false };
        Axis::new(scaling, label, scale, TickKind::Names(names))
    }

    /// Some values of a key, evenly spaced whatever they are.
    pub fn of_categories(scaling: &Scaling, outline: &Outline, key: Key, indices: &[usize]) -> Axis {
        let name = if key.repeats_among(outline, indices) { names::setting } else { names::value };
        let names = indices.iter().map(|&index| name(outline, key, index)).collect();
        Axis::of_names(scaling, names::axis_label(outline, key), names)
    }

    /// A key whose values are `numbers`.
    pub fn of_numbers(scaling: &Scaling, outline: &Outline, key: Key, numbers: &[f64], scale: Scale) -> Axis {
        let is_whole = numbers.iter().all(|number| number.fract() == 0.0);
        let tick_kind = match numbers {
            [_] if !scale.is_log && scaling.range.is_none() && scaling.lines.is_empty() => {
                TickKind::Values(numbers.to_vec())
            }
            // Round ticks would mark 8, 16 and 32 as 10, 20 and 30.
            [_, _, _, ..]
                if scale.is_log
                    && is_whole
                    && numbers.len() <= FEW_COUNTS
                    && numbers.is_sorted_by(|a, b| a < b)
                    && numbers.iter().all(|&number| scale.contains(number)) =>
            {
                TickKind::Values(numbers.to_vec())
            }
            _ if is_whole => TickKind::Integers,
            _ => TickKind::Reals,
        };
        Axis::new(scaling, names::axis_label(outline, key), scale, tick_kind)
    }
}
