//! Running sums and extremes of columns. A row counts as often as its weight says.
//!
//! A mean is kept as an origin (the column's first value) plus an offset (the mean of the differences from it).
//! So a large common offset costs no digits, and a constant column centres to exactly 0. Sums run down each column
//! in row order, so they do not depend on the format, the batches or the threads.

use subspan_core::linalg::with_simd;
use subspan_formats::Row;

/// A column is constant if its range is within this share of its size: arithmetic alone leaves that much.
const CONSTANT_RANGE: f64 = 16.0 * f64::EPSILON;

#[derive(Clone)]
pub(crate) struct Tally {
    rows: f64,
    /// Each column's first value; NaN until it has one.
    pub origin: Vec<f64>,
    has_every_origin: bool,
    sum: Vec<f64>,
    squares: Vec<f64>,
    cubes: Vec<f64>,
    fourth_powers: Vec<f64>,
    pub least: Vec<f64>,
    pub greatest: Vec<f64>,
    gaps: Vec<f64>,
    /// Until it is settled, how many sparse rows had an entry in each column.
    entries: Vec<f64>,
}

impl Tally {
    pub fn new(width: usize) -> Self {
        Self {
            rows: 0.0,
            origin: vec![f64::NAN; width],
            has_every_origin: false,
            sum: vec![0.0; width],
            squares: vec![0.0; width],
            cubes: vec![0.0; width],
            fourth_powers: vec![0.0; width],
            least: vec![f64::INFINITY; width],
            greatest: vec![f64::NEG_INFINITY; width],
            gaps: vec![0.0; width],
            entries: Vec::new(),
        }
    }

    /// One tally of the columns of all the `parts`, which saw the same rows. No more rows can be added to it.
    pub fn side_by_side(parts: Vec<Tally>) -> Self {
        let mut all = Tally::new(0);
        for part in parts {
            all.rows = part.rows;
            all.origin.extend(part.origin);
            all.sum.extend(part.sum);
            all.squares.extend(part.squares);
            all.cubes.extend(part.cubes);
            all.fourth_powers.extend(part.fourth_powers);
            all.least.extend(part.least);
            all.greatest.extend(part.greatest);
            all.gaps.extend(part.gaps);
        }
        all
    }

    pub fn width(&self) -> usize {
        self.origin.len()
    }

    /// Adds a row. Either all rows are sparse or none is.
    pub fn add(&mut self, row: Row<'_>, weight: f64) {
        self.rows += weight;
        let Some(slots) = row.slots else {
            return with_simd(
                #[inline(always)]
                || self.add_dense(row.values, row.first_missing.is_none(), weight),
            );
        };
        self.entries.resize(self.width(), 0.0);
        for (&slot, &value) in slots.iter().zip(row.values) {
            self.entries[slot as usize] += weight;
            self.add_cells(slot as usize, value, weight);
        }
    }

    /// Adds the zeros that sparse rows left out. Call it after the last row.
    pub fn settle(&mut self) {
        for (column, entries) in std::mem::take(&mut self.entries).into_iter().enumerate() {
            if entries < self.rows {
                self.add_cells(column, 0.0, self.rows - entries);
            }
        }
    }

    fn add_cells(&mut self, column: usize, value: f64, count: f64) {
        if value.is_nan() {
            self.gaps[column] += count;
            return;
        } else if self.origin[column].is_nan() {
            self.origin[column] = value;
        }
        let difference = value - self.origin[column];
        self.sum[column] += count * difference;
        let square = count * difference * difference;
        self.squares[column] += square;
        self.cubes[column] += square * difference;
        self.fourth_powers[column] += square * difference * difference;
        (self.least[column], self.greatest[column]) = (self.least[column].min(value), self.greatest[column].max(value));
    }

    #[inline(always)]
    fn add_dense(&mut self, row: &[f64], complete: bool, weight: f64) {
        if !self.has_every_origin {
            for (origin, value) in self.origin.iter_mut().zip(row).filter(|(origin, _)| origin.is_nan()) {
                *origin = *value;
            }
            self.has_every_origin = complete;
        }
        if !complete {
            self.gaps.iter_mut().zip(row).for_each(|(gaps, value)| *gaps += weight * f64::from(value.is_nan()));
        }
        let powers = self.sum.iter_mut().zip(&mut self.squares).zip(&mut self.cubes).zip(&mut self.fourth_powers);
        for ((value, origin), (((sum, squares), cubes), fourth_powers)) in row.iter().zip(&self.origin).zip(powers) {
            let difference = if value.is_nan() { 0.0 } else { value - origin };
            *sum += weight * difference;
            let square = weight * difference * difference;
            *squares += square;
            *cubes += square * difference;
            *fourth_powers += square * difference * difference;
        }
        for ((&value, least), greatest) in row.iter().zip(&mut self.least).zip(&mut self.greatest) {
            // Unlike `min` and `max`, these are one instruction each. They pass over NaN too.
            *least = if value < *least { value } else { *least };
            *greatest = if value > *greatest { value } else { *greatest };
        }
    }

    /// Whether any value is missing.
    pub fn has_gaps(&self) -> bool {
        self.gaps.iter().any(|&gaps| gaps > 0.0)
    }

    fn count(&self, column: usize) -> f64 {
        self.rows - self.gaps[column]
    }

    /// The share of the rows that have a value in the column.
    pub fn filled_share(&self, column: usize) -> f64 {
        self.count(column) / self.rows
    }

    /// The column's fourth central moment over its squared variance. `None` if its powers overflowed or underflowed.
    pub fn kurtosis(&self, column: usize) -> Option<f64> {
        let [mean, second, third, fourth] =
            [&self.sum, &self.squares, &self.cubes, &self.fourth_powers].map(|sums| sums[column] / self.count(column));
        let central = fourth - mean * (4.0 * third - mean * (6.0 * second - 3.0 * mean * mean));
        let squared_variance = (second - mean * mean).powi(2);
        (central.is_normal() && squared_variance.is_normal()).then(|| central / squared_variance)
    }

    /// The column's mean, less its origin.
    pub fn offset(&self, column: usize) -> f64 {
        self.sum[column] / self.count(column)
    }

    /// The greatest distance of a value from the origin.
    pub fn reach(&self, column: usize) -> f64 {
        (self.greatest[column] - self.origin[column]).max(self.origin[column] - self.least[column])
    }

    pub fn is_constant(&self, column: usize) -> bool {
        let (least, greatest) = (self.least[column], self.greatest[column]);
        greatest - least <= CONSTANT_RANGE * least.abs().max(greatest.abs())
    }

    /// The column's sd, well enough to judge a distance by; 1 if it is constant.
    pub fn rough_sd(&self, column: usize) -> f64 {
        let sd = (self.squares[column] / self.count(column) - self.offset(column).powi(2)).sqrt();
        match self.is_constant(column) {
            true => 1.0,
            false if sd.is_normal() => sd,
            // The squares overflowed or underflowed.
            false => self.reach(column),
        }
    }
}
