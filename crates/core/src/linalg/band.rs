//! The way to tridiagonal form. A symmetric matrix first becomes a band, by matrix products alone. Each column of the
//! band is then cleared by one short reflection, and the bulge that this makes is chased off the matrix by more.
//!
//! faer's own reduction reads the whole matrix once for each row, which at 4,000 rows takes several times as long.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use subspan_message::interrupt::checkpoint;

use super::householder::Householder;
use super::threaded::{BLOCK, add_outer, mirror, sum_in_order};
use super::{add_product, product, with_simd};
use crate::Result;
use crate::parallel::ranges;

/// The diagonals below the main one that are left.
const BAND: usize = 48;

/// The reflections that clear one panel of columns: I − V·T·Vᵀ, on the last rows.
#[derive(Debug)]
pub(super) struct Panel {
    vectors: Mat<f64>,
    mixing: Mat<f64>,
}

impl Panel {
    /// Multiplies the columns by the reflections, or by their inverse.
    pub fn apply(&self, columns: MatMut<'_, f64>, inverse: bool) {
        let first = columns.nrows() - self.vectors.nrows();
        let (rows, mixing) = (columns.get_mut(first.., ..), self.mixing.as_ref());
        let along = product(self.vectors.transpose(), rows.rb());
        let weights = product(if inverse { mixing.transpose() } else { mixing }, along.as_ref());
        add_product(rows, self.vectors.as_ref(), weights.as_ref(), -1.0);
    }
}

/// Overwrites the lower triangle of A with that of QᵀAQ within the band. Q is the product of the panels.
pub(super) fn reduce(matrix: &mut Mat<f64>) -> Result<Vec<Panel>> {
    let (size, mut panels) = (matrix.nrows(), Vec::new());
    for first in (0..size.saturating_sub(BAND + 1)).step_by(BAND) {
        let (_, _, mut below, mut rest) = matrix.get_mut(first.., first..).split_at_mut(BAND, BAND);
        let factorised = Householder::new(below.to_owned())?;
        let (root, (vectors, mixing)) = (factorised.r(), factorised.compact());
        below.rb_mut().subrows_mut(0, root.nrows()).copy_from(&root);

        // With Y = V·T and W = A·Y − ½V·YᵀAY, the rest becomes A − V·Wᵀ − W·Vᵀ.
        let mixed = product(vectors.as_ref(), mixing.as_ref());
        let mut image = symmetric_product(rest.rb(), mixed.as_ref())?;
        let inner = product(mixed.transpose(), image.as_ref());
        add_product(image.as_mut(), vectors.as_ref(), inner.as_ref(), -0.5);
        let (left, right) = (faer::concat![[vectors, image]], faer::concat![[image, vectors]]);
        add_outer(rest.rb_mut(), left.as_ref(), right.as_ref(), -1.0);
        panels.push(Panel { vectors, mixing });
    }
    Ok(panels)
}

/// A·B, from the lower triangle of A. Each block is used twice while it is in the cache.
fn symmetric_product(lower: MatRef<'_, f64>, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let (size, rows) = (lower.nrows(), columns.transpose().to_owned());
    let transposed = sum_in_order(rows.shape(), ranges(0..size, BLOCK), |span, out, ()| {
        let mut diagonal = lower.get(span.clone(), span.clone()).to_owned();
        mirror(diagonal.as_mut());
        add_product(out.get_mut(.., span.clone()), rows.get(.., span.clone()), diagonal.as_ref(), 1.0);
        for other in ranges(span.end..size, BLOCK) {
            let block = lower.get(other.clone(), span.clone());
            add_product(out.get_mut(.., span.clone()), rows.get(.., other.clone()), block, 1.0);
            add_product(out.get_mut(.., other), rows.get(.., span.clone()), block.transpose(), 1.0);
        }
        Ok(())
    })?;
    Ok(transposed.transpose().to_owned())
}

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
