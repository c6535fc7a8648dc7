//! Warns of numbers, such as −999, that look like codes for a missing value, and of rows that lie absurdly far
//! from the training rows.

use subspan_message::{Notices, Result, counted, listed, set, text};

use crate::sink::Tallies;
use crate::store::{Beside, Inputs, Store};
use crate::tally::Tally;

/// Whether instruments and surveys are known to write `value` for "missing".
fn is_usual_code(value: f64) -> bool {
    const OTHERS: [f64; 9] = [-200.0, -1000.0, -666.0, -777.0, -888.0, -999.25, -32768.0, 32767.0, 65535.0];
    if value.abs() < 96.0 {
        return false;
    }
    // Fill values such as NetCDF's 9.97e36 lie near the end of a 32-bit float's range.
    let is_fill = value.abs() == 1e20 || value.abs() == 1e30 || (9.9e36..3.5e38).contains(&value.abs());
    let is_about_nines =
        |power: f64| [1.0, 2.0, 3.0, 0.1, 0.01].iter().any(|less| (power - less - value.abs()).abs() < 1e-3);
    let power = 10f64.powf(value.abs().log10().round());
    OTHERS.contains(&value) || is_fill || ((100.0..=1e10).contains(&power) && is_about_nines(power))
}

/// Whether a usual code, such as 98, is also an ordinary count.
fn could_be_a_count(code: f64) -> bool {
    (0.0..100.0).contains(&code)
}

/// `value` as the user could type it.
pub(crate) fn shown(value: f64) -> String {
    // A 32-bit -999.9 widens to -999.9000244140625, and matches as it was first written.
    let is_widened = f64::from(value as f32) == value && value.to_string().len() > 12;
    let value = if is_widened { (value as f32).to_string().parse().unwrap_or(value) } else { value };
    if value == 0.0 || (1e-5..1e15).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// The codes that were seen, each with its columns.
#[derive(Default)]
struct Sightings(Vec<(f64, Vec<String>)>);

impl Sightings {
    fn add(&mut self, code: f64, column: String) {
        match self.0.iter_mut().find(|(seen, _)| *seen == code) {
            Some((_, columns)) => columns.push(column),
            None => self.0.push((code, vec![column])),
        }
    }

    fn warn(self, file: &str, notices: &mut Notices) {
        const MOST_CODES: usize = 5;
        for (code, columns) in self.0.into_iter().take(MOST_CODES) {
            let (code, columns) = (shown(code), listed(columns));
            notices.warn(text!(
                "{file}: {code} lies far from the other values in column {columns}; if it stands for a missing value, \
                 pass {}, with {} or {}",
                set("na", &code),
                set("missing", "drop-rows"),
                set("missing", "mean")
            ));
        }
    }
}

/// A column's least or greatest value, and what the rest of the column looks like.
struct Suspect {
    /// The labels count as the columns after the features.
    column: usize,
    code: f64,
    cells: usize,
    others: usize,
    mean: f64,
    squares: f64,
    least: f64,
    greatest: f64,
}

impl Suspect {
    fn of(column: usize, code: f64) -> Option<Self> {
        let is_negative_and_whole = code < 0.0 && code.fract() == 0.0;
        let (least, greatest) = (f64::INFINITY, f64::NEG_INFINITY);
        let suspect = Self { column, code, cells: 0, others: 0, mean: 0.0, squares: 0.0, least, greatest };
        (is_usual_code(code) || is_negative_and_whole || code == 9.0).then_some(suspect)
    }

    fn add(&mut self, value: f64) {
        // One code must not hide another, as 98 would hide 99.
        let is_another_code = || value.abs() >= 97.0 && value.fract() == 0.0 && is_usual_code(value);
        if value == self.code {
            self.cells += 1;
        } else if !value.is_nan() && !is_another_code() {
            self.others += 1;
            let step = value - self.mean;
            self.mean += step / self.others as f64;
            self.squares += step * (value - self.mean);
            (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
        }
    }

    /// Adds the zeros that sparse rows left out.
    fn add_zeros(&mut self, count: usize) {
        if count > 0 {
            let share = self.others as f64 / (self.others + count) as f64;
            self.squares += self.mean * self.mean * share * count as f64;
            (self.mean, self.others) = (self.mean * share, self.others + count);
            (self.least, self.greatest) = (self.least.min(0.0), self.greatest.max(0.0));
        }
    }

    fn is_likely_a_code(&self) -> bool {
        let (gap, range) = ((self.least - self.code).max(self.code - self.greatest), self.greatest - self.least);
        let is_many = self.cells >= 3 || (self.cells >= 2 && is_usual_code(self.code));
        let is_lone_nines = is_usual_code(self.code) && self.code.abs() > 900.0 && gap > 3.0 * range;
        let sd = (self.squares / self.others as f64).sqrt();
        let stands_apart = range > 0.0
            && (gap > range || (gap > 3.0 * sd && is_usual_code(self.code)) || (self.code == 9.0 && gap >= range));
        let has_long_tail = self.greatest - self.mean > 5.0 * sd;
        let is_in_tail = has_long_tail && could_be_a_count(self.code) && gap < 4.0 * range;
        let is_only_negative = self.code <= -99.0 && self.least >= 0.0;
        self.others >= 3 && !is_in_tail && ((is_many && (stands_apart || is_only_negative)) || is_lone_nines)
    }
}

/// Looks for codes among the training rows. They are read again only if some column ends at a likely one.
///
/// Returns each code that it warns of, with its column. The labels count as the columns after the features.
pub(crate) fn look_for_codes(
    store: &Store,
    tallies: &Tallies,
    label: &dyn Fn(usize) -> String,
    notices: &mut Notices,
) -> Result<Vec<(usize, f64)>> {
    let Tallies { features, labels } = tallies;
    let (least, greatest) =
        (features.least.iter().chain(&labels.least), features.greatest.iter().chain(&labels.greatest));
    let varying = least.zip(greatest).enumerate().filter(|(_, (least, greatest))| least < greatest);
    let mut suspects: Vec<Suspect> = varying
        .flat_map(|(column, (&least, &greatest))| [Suspect::of(column, least), Suspect::of(column, greatest)])
        .flatten()
        .collect();
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let mut entries = vec![0; suspects.len()];
    store.for_each_row(|row, Beside { labels, .. }| {
        let Some(slots) = row.slots else {
            let cell = |column: usize| row.values.get(column).copied().unwrap_or_else(|| labels[column - store.width]);
            suspects.iter_mut().for_each(|suspect| suspect.add(cell(suspect.column)));
            return Ok(());
        };
        let cells = slots.iter().map(|&slot| slot as usize).zip(row.values.iter().copied());
        for (column, value) in cells.chain((store.width..).zip(labels.iter().copied())) {
            let first = suspects.partition_point(|suspect| suspect.column < column);
            let from_first = suspects[first..].iter_mut().zip(&mut entries[first..]);
            for (suspect, entries) in from_first.take_while(|(suspect, _)| suspect.column == column) {
                suspect.add(value);
                *entries += 1;
            }
        }
        Ok(())
    })?;
    if let Inputs::Sparse(_) = store.inputs {
        suspects.iter_mut().zip(entries).for_each(|(suspect, entries)| suspect.add_zeros(store.rows - entries));
    }
    let mut sightings = Sightings::default();
    suspects.retain(Suspect::is_likely_a_code);
    for suspect in &suspects {
        sightings.add(suspect.code, format!("{} ({})", label(suspect.column), counted(suspect.cells, "cell")));
    }
    sightings.warn(&store.file, notices);
    Ok(suspects.iter().map(|suspect| (suspect.column, suspect.code)).collect())
}

/// So many sds from the training mean, a value is more likely a slip than a shift.
const ABSURD_SDS: f64 = 1000.0;
/// So many sds away, a value such as −999 is more likely a code than a measurement.
const UNLIKELY_SDS: f64 = 6.0;
/// As [`UNLIKELY_SDS`], for a code that could be a count.
const UNLIKELY_COUNT_SDS: f64 = 20.0;
/// As [`UNLIKELY_COUNT_SDS`], in a column with a long tail, whose sd is above its mean.
const UNLIKELY_TAIL_SDS: f64 = 100.0;

/// Where the training rows lay. A constant column's sd is taken as 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spread {
    pub mean: Vec<f64>,
    pub sd: Vec<f64>,
}

impl Spread {
    /// The spread of the tallied columns. `None` if the values were too large to add up.
    pub fn of(tally: &Tally) -> Option<Self> {
        let mean: Vec<f64> = (0..tally.width()).map(|column| tally.origin[column] + tally.offset(column)).collect();
        let sd: Vec<f64> = (0..tally.width()).map(|column| tally.rough_sd(column)).collect();
        mean.iter().chain(&sd).all(|value| value.is_finite()).then_some(Self { mean, sd })
    }

    /// Looks at the extremes of the rows that were `seen`, which are from `file`, and which `rows` describes.
    pub fn check(&self, seen: &Tally, label: &dyn Fn(usize) -> String, file: &str, rows: &str, notices: &mut Notices) {
        let (mut far, mut codes) = (Vec::new(), Sightings::default());
        for column in 0..seen.width() {
            let distance = |value: f64| ((value - self.mean[column]) / self.sd[column]).abs();
            if distance(seen.least[column]).max(distance(seen.greatest[column])) <= UNLIKELY_SDS {
                continue;
            }
            let mut extremes = vec![seen.least[column], seen.greatest[column]];
            extremes.retain(|value| value.is_finite());
            extremes.dedup();
            let unlikely = |code: f64| match could_be_a_count(code) {
                true if 0.0 < self.mean[column] && self.mean[column] < self.sd[column] => UNLIKELY_TAIL_SDS,
                true => UNLIKELY_COUNT_SDS,
                false => UNLIKELY_SDS,
            };
            for &code in extremes.iter().filter(|&&value| is_usual_code(value) && distance(value) > unlikely(value)) {
                codes.add(code, label(column));
            }
            let furthest = extremes.into_iter().max_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            if let Some(value) = furthest.filter(|&value| distance(value) > ABSURD_SDS) {
                far.push(format!("{} ({}, which is {:.1e} sds away)", label(column), shown(value), distance(value)));
            }
        }
        codes.warn(file, notices);
        if !far.is_empty() {
            notices.warn(format!(
                "{file}: {rows} lie absurdly far from the training rows in column {}; check the units and the values, \
                 since results for such rows mean little",
                listed(far)
            ));
        }
    }
}
