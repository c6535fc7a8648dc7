//! Sparse rows, centred without being made dense: X = S + r·fᵀ.
//!
//! f holds each column's value outside S, and r the root of each row's weight.

use std::any::Any;
use std::ops::Range;
use std::sync::OnceLock;

use faer::{Mat, MatMut, MatRef};

use super::{GramOf, Operator, Products, RowSource};
use crate::linalg::threaded::column_blocks;
use crate::linalg::{add_product, apply, column, product, zeros};
use crate::{Result, RowWeights, parallel};

/// Columns of a dense operand that lie side by side, so that one line of the cache serves them all.
const LANES: usize = 8;

/// The entries of each row, or of each column, in ascending order.
#[derive(Debug, Default)]
struct Lines {
    /// Where each line starts, and where the last ends.
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Lines {
    fn count(&self) -> usize {
        self.starts.len() - 1
    }

    fn line(&self, line: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        let range = self.starts[line]..self.starts[line + 1];
        self.indices[range.clone()].iter().zip(&self.values[range]).map(|(&index, &value)| (index as usize, value))
    }

    fn dot(&self, line: usize, vector: &[f64]) -> f64 {
        self.line(line).map(|(index, value)| value * vector[index]).sum()
    }

    fn transposed(&self, count: usize) -> Lines {
        let mut starts = vec![0; count + 1];
        self.indices.iter().for_each(|&index| starts[index as usize] += 1);
        (1..=count).for_each(|line| starts[line] += starts[line - 1]);
        let (mut indices, mut values) = (vec![0; self.indices.len()], vec![0.0; self.values.len()]);
        // Each line fills from its end, which leaves its start behind.
        for line in (0..self.count()).rev() {
            for (index, value) in self.line(line) {
                starts[index] -= 1;
                (indices[starts[index]], values[starts[index]]) = (line as u32, value);
            }
        }
        Lines { starts, indices, values }
    }

    /// Adds the product of some lines with `columns` to `out`.
    fn add_times(&self, lines: Range<usize>, out: MatMut<'_, f64>, columns: MatRef<'_, f64>) {
        let is_each_row_used_often = self.starts[lines.end] - self.starts[lines.start] > 2 * columns.nrows();
        parallel::for_each(column_blocks(out, LANES), |(range, mut block), panel: &mut Vec<[f64; LANES]>| {
            let columns = columns.get(.., range);
            if let Some(only) = columns.col(0).try_as_col_major().filter(|_| columns.ncols() == 1) {
                let each = block.col_mut(0).iter_mut().zip(lines.clone());
                return each.for_each(|(out, line)| *out += self.dot(line, only.as_slice()));
            } else if !is_each_row_used_often {
                for (column, out) in columns.col_iter().zip(block.col_iter_mut()) {
                    let dot = |line| self.line(line).map(|(index, value)| value * column[index]).sum::<f64>();
                    out.iter_mut().zip(lines.clone()).for_each(|(out, line)| *out += dot(line));
                }
                return;
            }
            panel.resize(columns.nrows(), [0.0; LANES]);
            for (lane, column) in columns.col_iter().enumerate() {
                panel.iter_mut().zip(column.iter()).for_each(|(row, &entry)| row[lane] = entry);
            }
            for (row, line) in lines.clone().enumerate() {
                let mut sums = [0.0; LANES];
                for (index, value) in self.line(line) {
                    sums.iter_mut().zip(panel[index]).for_each(|(sum, entry)| *sum += value * entry);
                }
                (0..columns.ncols()).for_each(|lane| block[(row, lane)] += sums[lane]);
            }
        });
    }
}

/// Rows that hold few entries, and one common value in each column elsewhere.
#[derive(Debug)]
pub struct SparseRows {
    rows: Lines,
    /// The entries by column, which only Gram matrices need.
    columns: OnceLock<Lines>,
    fill: Vec<f64>,
    roots: Vec<f64>,
    labels: Vec<f64>,
}

impl SparseRows {
    /// Row i has the entries from `starts[i]` to `starts[i + 1]`, in ascending `columns`, and `fill` elsewhere.
    /// `labels` has equally many for each row, row by row.
    pub fn new(starts: Vec<usize>, columns: Vec<u32>, values: Vec<f64>, mut fill: Vec<f64>, labels: Vec<f64>) -> Self {
        let mut rows = Lines { starts, indices: columns, values };
        let mut entries = vec![0; fill.len()];
        rows.indices.iter().for_each(|&column| entries[column as usize] += 1_u32);
        // A full column needs no fill. Its own may be huge, and would cost the entries their digits.
        fill.iter_mut()
            .zip(entries)
            .filter(|(_, count)| *count as usize == rows.count())
            .for_each(|(fill, _)| *fill = 0.0);
        rows.values.iter_mut().zip(&rows.indices).for_each(|(value, &column)| *value -= fill[column as usize]);
        SparseRows { columns: OnceLock::new(), roots: vec![1.0; rows.count()], rows, fill, labels }
    }

    /// The same inputs, [scaled](RowWeights::scale) by these weights. The labels stay as they are.
    #[must_use]
    pub fn scaled_by(mut self, weights: RowWeights<'_>) -> Self {
        weights.scale(&mut self.roots, 1);
        for (ends, root) in self.rows.starts.windows(2).zip(&self.roots).take(weights.0.len()) {
            self.rows.values[ends[0]..ends[1]].iter_mut().for_each(|value| *value *= root);
        }
        self
    }

    fn columns(&self) -> &Lines {
        self.columns.get_or_init(|| self.rows.transposed(self.fill.len()))
    }

    /// The lines whose inner products make a Gram matrix, and the lines across them.
    fn lines(&self, of: GramOf) -> (&Lines, &Lines) {
        if of == GramOf::Rows { (&self.rows, self.columns()) } else { (self.columns(), &self.rows) }
    }

    /// A and B of two columns each, where A·Bᵀ is what the fills add to X·Yᵀ.
    fn fill_between_rows(&self, other: &SparseRows) -> [Mat<f64>; 2] {
        let both = 0.5 * apply(column(&self.fill).transpose(), &other.fill)[0];
        let side = |matrix: &SparseRows, fill: &[f64], place: usize| {
            let entry =
                |i, j| if j == place { matrix.rows.dot(i, fill) + both * matrix.roots[i] } else { matrix.roots[i] };
            Mat::from_fn(matrix.rows.count(), 2, entry)
        };
        [side(self, &other.fill, 0), side(other, &self.fill, 1)]
    }

    /// A and B of two columns each, where A·Bᵀ is what the fills add to a Gram matrix.
    fn fill_of(&self, of: GramOf) -> [Mat<f64>; 2] {
        if of == GramOf::Rows {
            return self.fill_between_rows(self);
        }
        let half = 0.5 * self.roots.iter().map(|root| root * root).sum::<f64>();
        let sum = |j: usize| self.columns().dot(j, &self.roots) + half * self.fill[j];
        [0, 1]
            .map(|place| Mat::from_fn(self.fill.len(), 2, |j, side| if side == place { sum(j) } else { self.fill[j] }))
    }
}

/// Column j sums the lines `across`, weighted by the entries of line j, and then gets its part of the `fill`.
fn outer_sums(lines: &Lines, across: &Lines, [left, right]: [Mat<f64>; 2]) -> Mat<f64> {
    let mut out = zeros(left.nrows(), right.nrows());
    parallel::for_each(column_blocks(out.as_mut(), 32), |(range, mut block), ()| {
        for (j, line) in range.clone().enumerate() {
            for (index, weight) in lines.line(line) {
                across.line(index).for_each(|(i, value)| block[(i, j)] += weight * value);
            }
        }
        add_product(block, left.as_ref(), right.get(range, ..).transpose(), 1.0);
    });
    out
}

impl Products for SparseRows {
    fn shape(&self) -> (usize, usize) {
        (self.rows.count(), self.fill.len())
    }

    fn tile<'a>(
        &'a self,
        rows: Range<usize>,
        columns: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<MatRef<'a, f64>> {
        buffer.clear();
        for row in rows.clone() {
            let first = buffer.len();
            buffer.extend(self.fill[columns.clone()].iter().map(|fill| fill * self.roots[row]));
            for (column, value) in self.rows.line(row).filter(|(column, _)| columns.contains(column)) {
                buffer[first + column - columns.start] += value;
            }
        }
        Ok(MatRef::from_row_major_slice(buffer, rows.len(), columns.len()))
    }

    fn is_dense(&self) -> bool {
        false
    }

    fn times(&self, rows: Range<usize>, columns: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let filled = product(columns.transpose(), column(&self.fill));
        let mut out = Mat::from_fn(rows.len(), columns.ncols(), |i, j| self.roots[rows.start + i] * filled[(j, 0)]);
        self.rows.add_times(rows, out.as_mut(), columns);
        Ok(out)
    }

    fn add_transpose_times(&self, out: MatMut<'_, f64>, columns: MatRef<'_, f64>) -> Result<()> {
        parallel::for_each(column_blocks(out, 1), |(range, block), ()| {
            let weights = columns.col(range.start);
            let sum: f64 = weights.iter().zip(&self.roots).map(|(weight, root)| weight * root).sum();
            let mut sums = Vec::from_iter(self.fill.iter().map(|fill| sum * fill));
            for (row, weight) in weights.iter().enumerate() {
                self.rows.line(row).for_each(|(j, value)| sums[j] += weight * value);
            }
            block.col_mut(0).iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
        });
        Ok(())
    }

    fn gram(&self, of: GramOf) -> Result<Mat<f64>> {
        let (lines, across) = self.lines(of);
        Ok(outer_sums(lines, across, self.fill_of(of)))
    }

    fn cross_gram(&self, other: &dyn Products) -> Result<Mat<f64>> {
        if let Some(other) = (other as &dyn Any).downcast_ref::<SparseRows>() {
            return Ok(outer_sums(&other.rows, self.columns(), self.fill_between_rows(other)));
        }
        let ((count, width), mut buffer) = (self.shape(), Vec::new());
        let mut out = Mat::zeros(count, other.shape().0);
        for (rows, mut block) in column_blocks(out.as_mut(), LANES) {
            block.copy_from(self.times(0..count, other.tile(rows, 0..width, &mut buffer)?.transpose())?);
        }
        Ok(out)
    }

    fn squared_lengths(&self) -> Result<Vec<f64>> {
        let filled = column(&self.fill).squared_norm_l2();
        let length = |(row, root): (usize, &f64)| {
            let added = self.rows.line(row).map(|(j, value)| value * (value + 2.0 * root * self.fill[j]));
            root * root * filled + added.sum::<f64>()
        };
        Ok(self.roots.iter().enumerate().map(length).collect())
    }

    fn gram_operator(&self, of: GramOf) -> Option<Operator<'_>> {
        let (size, across) = (self.lines(of).0.count(), self.lines(of).1);
        let lengths = || across.starts.windows(2).map(|pair| (pair[1] - pair[0]) as f64);
        let (entries, pairs) = (across.values.len() as f64, lengths().map(|length| length * length).sum::<f64>());
        if entries > (size as f64).powi(2) / 8.0 || pairs > (size as f64).powi(2) * 20.0 {
            return None;
        }
        // In a very wide matrix most columns have one entry, which adds only to the diagonal.
        let (mut diagonal, mut shared) = (vec![0.0; size], Lines { starts: vec![0], ..Lines::default() });
        for line in (0..across.count()).map(|line| across.line(line)) {
            if line.len() <= 1 {
                line.for_each(|(index, value)| diagonal[index] += value * value);
                continue;
            }
            shared.indices.extend(line.clone().map(|(index, _)| index as u32));
            shared.values.extend(line.map(|(_, value)| value));
            shared.starts.push(shared.values.len());
        }
        let ([left, right], back) = (self.fill_of(of), shared.transposed(size));
        Some(Box::new(move |columns| {
            let mut out = Mat::from_fn(size, columns.ncols(), |i, j| diagonal[i] * columns[(i, j)]);
            let mut inner = Mat::zeros(shared.count(), columns.ncols());
            shared.add_times(0..shared.count(), inner.as_mut(), columns);
            back.add_times(0..size, out.as_mut(), inner.as_ref());
            add_product(out.as_mut(), left.as_ref(), product(right.transpose(), columns).as_ref(), 1.0);
            out
        }))
    }
}

impl RowSource for SparseRows {
    fn has_labels(&self) -> bool {
        !self.labels.is_empty()
    }

    fn targets(&self) -> usize {
        self.labels.len() / self.rows.count()
    }

    fn labels(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        Ok(self.labels[rows.start * self.targets()..rows.end * self.targets()].to_vec())
    }
}
