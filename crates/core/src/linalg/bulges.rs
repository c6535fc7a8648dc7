//! The second half of the way to tridiagonal form. Each column of a band is cleared by one short reflection, and the
//! bulge that this makes below the band is chased off the matrix by more of them.

use std::ops::Range;

use faer::MatRef;
use subspan_message::interrupt::checkpoint;

use super::band::BAND;
use super::with_simd;

/// The entries kept of each column, from the diagonal down: the band and its bulge.
const HEIGHT: usize = 2 * BAND;

/// The rows of each reflection that follows from clearing column `sweep`.
fn steps(sweep: usize, size: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (sweep + 1..size.saturating_sub(1)).step_by(BAND).map(move |first| first..size.min(first + BAND))
}

/// Eight running sums, which the compiler can keep in one vector.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7])) + rest
}

#[inline(always)]
fn add_multiple(out: &mut [f64], scale: f64, vector: &[f64]) {
    out.iter_mut().zip(vector).for_each(|(out, entry)| *out += scale * entry);
}

/// Clears all but the first entry of `column` by the reflection I − v·vᵀ, and writes v.
#[inline(always)]
fn reflect_onto_first(column: &mut [f64], vector: &mut [f64]) {
    let tail = dot(&column[1..], &column[1..]);
    // The matrix's largest entry is about 1, so such a tail is far below its rounding error.
    if tail > 1e-200 {
        let length = (column[0] * column[0] + tail).sqrt().copysign(column[0]);
        vector.copy_from_slice(column);
        vector[0] += length;
        let scale = (length * vector[0]).sqrt().recip();
        vector.iter_mut().for_each(|entry| *entry *= scale);
        column[0] = -length;
    }
    column[1..].fill(0.0);
}

struct Band {
    size: usize,
    entries: Vec<f64>,
}

impl Band {
    #[inline(always)]
    fn column(&mut self, j: usize, rows: Range<usize>) -> &mut [f64] {
        &mut self.entries[j * HEIGHT + rows.start - j..][..rows.len()]
    }

    /// Clears column `bulge` below the first of `rows`, and applies that reflection to both sides of the matrix.
    #[inline(always)]
    fn step(&mut self, bulge: usize, rows: Range<usize>, vector: &mut [f64]) {
        reflect_onto_first(self.column(bulge, rows.clone()), vector);
        for j in bulge + 1..rows.start {
            let column = self.column(j, rows.clone());
            add_multiple(column, -dot(column, vector), vector);
        }
        // The image of v under the diagonal block, and under the block below it.
        let (end, count, mut image) = (self.size.min(rows.end + BAND), rows.len(), [0.0; HEIGHT]);
        for (i, j) in rows.clone().enumerate() {
            let column = self.column(j, j..end);
            add_multiple(&mut image[i..], vector[i], column);
            image[i] += dot(&column[1..count - i], &vector[i + 1..]);
        }
        let along = dot(&image[..count], vector);
        add_multiple(&mut image, -0.5 * along, vector);
        for (i, j) in rows.enumerate() {
            let column = self.column(j, j..end);
            add_multiple(column, -vector[i], &image[i..]);
            add_multiple(column, -image[i], &vector[i..]);
        }
    }
}

/// The reflections that make a band tridiagonal. Each sweep's vectors lie end to end, as their rows do.
#[derive(Debug)]
pub(super) struct Sweeps {
    size: usize,
    vectors: Vec<f64>,
}

impl Sweeps {
    /// From the lower band of a matrix whose entries are at most about 1. Also gives the diagonal and the one below it.
    pub fn new(matrix: MatRef<'_, f64>) -> (Sweeps, Vec<f64>, Vec<f64>) {
        let size = matrix.nrows();
        let mut band = Band { size, entries: vec![0.0; size * HEIGHT] };
        for j in 0..size {
            let rows = j..size.min(j + BAND + 1);
            band.column(j, rows.clone()).iter_mut().zip(rows).for_each(|(entry, i)| *entry = matrix[(i, j)]);
        }
        let mut sweeps = Sweeps { size, vectors: vec![0.0; size * (size + 1) / 2] };
        with_simd(
            #[inline(always)]
            || {
                for sweep in 0..size {
                    checkpoint();
                    let mut bulge = sweep;
                    for rows in steps(sweep, size) {
                        let place = sweeps.place(sweep, &rows);
                        band.step(std::mem::replace(&mut bulge, rows.start), rows, &mut sweeps.vectors[place]);
                    }
                }
            },
        );
        let (diagonal, below) = band.entries.chunks_exact(HEIGHT).map(|column| (column[0], column[1])).unzip();
        (sweeps, diagonal, below)
    }

    #[inline(always)]
    fn place(&self, sweep: usize, rows: &Range<usize>) -> Range<usize> {
        let first = sweep * self.size - sweep * (sweep + 1) / 2 + (rows.start - sweep - 1);
        first..first + rows.len()
    }

    /// Multiplies columns, which lie end to end, by the reflections or by their inverse.
    pub fn apply(&self, columns: &mut [f64], inverse: bool) {
        with_simd(
            #[inline(always)]
            || {
                for turn in 0..self.size {
                    let sweep = if inverse { turn } else { self.size - 1 - turn };
                    // A sweep's reflections have no row in common, so their order does not matter.
                    for column in columns.chunks_exact_mut(self.size) {
                        for rows in steps(sweep, self.size) {
                            let (vector, part) = (&self.vectors[self.place(sweep, &rows)], &mut column[rows]);
                            add_multiple(part, -dot(part, vector), vector);
                        }
                    }
                }
            },
        );
    }
}
