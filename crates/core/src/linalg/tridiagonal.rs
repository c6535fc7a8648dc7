//! A large symmetric matrix as Q·T·Qᵀ with T tridiagonal, and its eigenvalues and eigenvectors from there.
//!
//! Q is never formed, since it is applied to few columns. The evidence needs one vector's coordinates along the
//! eigenvectors, which faer gives only by forming all n² of their entries, so it has a QL method of its own here.

use std::sync::Arc;

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd_scratch, tridiagonal_self_adjoint_evd};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{ColRef, Mat, MatMut, MatRef, Par};
use subspan_message::interrupt::checkpoint;

use super::band::{self, Panel, Sweeps};
use super::threaded::{column_blocks, transposed_product};
use super::{apply, column, irregular_vector, norm, product, zeros};
use crate::{Result, numerical_error, parallel};

/// Columns that go through the reflections together.
const TASK_COLUMNS: usize = 16;

/// An eigenvalue takes two or three steps of the QL method, and this many only if something is wrong.
const MOST_STEPS: usize = 300;

#[derive(Debug)]
pub(crate) struct Tridiagonal {
    /// The power of two that the matrix was divided by.
    unit: f64,
    panels: Vec<Panel>,
    sweeps: Sweeps,
    diagonal: Vec<f64>,
    /// The diagonal below, and then a zero.
    below: Vec<f64>,
}

fn no_eigenvalues() -> crate::Error {
    numerical_error("the eigenvalues of a Gram matrix")
}

impl Tridiagonal {
    /// Decomposes a symmetric matrix, of which only the lower triangle is read.
    pub fn new(mut matrix: Mat<f64>) -> Result<Tridiagonal> {
        let size = matrix.nrows();
        let largest = (0..size).map(|j| matrix.get(j.., j).norm_max()).fold(0.0, f64::max);
        if !(0..size).all(|j| matrix.get(j.., j).is_all_finite()) {
            return Err(no_eigenvalues());
        }
        let unit = if largest.is_normal() { largest.log2().floor().exp2() } else { 1.0 };
        let shrink = unit.recip();
        (0..size).for_each(|j| matrix.col_as_slice_mut(j)[j..].iter_mut().for_each(|entry| *entry *= shrink));
        let panels = band::reduce(&mut matrix)?;
        let (sweeps, diagonal, below) = Sweeps::new(matrix.as_ref());
        Ok(Tridiagonal { unit, panels, sweeps, diagonal, below })
    }

    /// Multiplies the columns by Q, or by its inverse Qᵀ.
    fn rotate(&self, columns: MatMut<'_, f64>, inverse: bool) {
        parallel::for_each(column_blocks(columns, TASK_COLUMNS), |(_, mut block), copy: &mut Vec<f64>| {
            if inverse {
                self.panels.iter().for_each(|panel| panel.apply(block.rb_mut(), true));
            }
            copy.clear();
            copy.extend(block.rb().col_iter().flat_map(|column| column.iter()));
            self.sweeps.apply(copy, inverse);
            block.copy_from(MatRef::from_column_major_slice(copy, block.nrows(), block.ncols()));
            if !inverse {
                self.panels.iter().rev().for_each(|panel| panel.apply(block.rb_mut(), false));
            }
        });
    }

    /// The eigenvalues, descending.
    pub fn values(&self) -> Result<Vec<f64>> {
        Ok(self.values_along(&vec![0.0; self.diagonal.len()])?.into_iter().map(|(value, _)| value).collect())
    }

    /// The eigenvalues, descending, each with the coordinate of `vector` along its eigenvector.
    ///
    /// This is the implicit QL method, with its rotations applied to that one vector.
    pub fn values_along(&self, vector: &[f64]) -> Result<Vec<(f64, f64)>> {
        let mut along = column(vector).to_owned();
        self.rotate(along.as_mut(), true);
        let (mut diagonal, mut below, along) = (self.diagonal.clone(), self.below.clone(), along.col_as_slice_mut(0));
        let size = diagonal.len();
        for first in 0..size {
            checkpoint();
            for step in 0.. {
                // The largest entry is at least 1, so less than this is rounding error.
                let last = (first..size - 1).find(|&i| below[i].abs() <= 0.25 * f64::EPSILON).unwrap_or(size - 1);
                if last == first {
                    break;
                } else if step == MOST_STEPS {
                    return Err(no_eigenvalues());
                }
                ql_step(&mut diagonal[first..=last], &mut below[first..=last], &mut along[first..=last]);
            }
        }
        let mut pairs: Vec<(f64, f64)> = diagonal.iter().zip(along).map(|(value, z)| (value * self.unit, *z)).collect();
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(pairs)
    }

    /// A unit vector among the eigenvectors whose values are far below `shift`, by inverse iteration.
    pub fn null_vector(&self, shift: f64) -> Mat<f64> {
        const ITERATIONS: usize = 8;
        let mut pivots: Vec<f64> = self.diagonal.iter().map(|entry| entry + shift / self.unit).collect();
        let size = pivots.len();
        (1..size).for_each(|i| pivots[i] -= self.below[i - 1].powi(2) / pivots[i - 1]);
        let mut vector = irregular_vector(size);
        for _ in 0..ITERATIONS {
            (1..size).for_each(|i| vector[i] -= self.below[i - 1] / pivots[i - 1] * vector[i - 1]);
            vector[size - 1] /= pivots[size - 1];
            (0..size - 1).rev().for_each(|i| vector[i] = (vector[i] - self.below[i] * vector[i + 1]) / pivots[i]);
            let length = norm(&vector);
            vector.iter_mut().for_each(|entry| *entry /= length);
        }
        let mut vector = column(&vector).to_owned();
        self.rotate(vector.as_mut(), false);
        vector
    }
}

/// One shifted step on a block whose entries below the diagonal are all significant.
fn ql_step(diagonal: &mut [f64], below: &mut [f64], along: &mut [f64]) {
    let last = diagonal.len() - 1;
    let spread = (diagonal[1] - diagonal[0]) / (2.0 * below[0]);
    let mut target = diagonal[last] - diagonal[0] + below[0] / (spread + spread.hypot(1.0).copysign(spread));
    let (mut sine, mut cosine, mut shift) = (1.0, 1.0, 0.0);
    for i in (0..last).rev() {
        let (bulge, kept) = (sine * below[i], cosine * below[i]);
        let length = (bulge * bulge + target * target).sqrt();
        below[i + 1] = length;
        if length == 0.0 {
            diagonal[i + 1] -= shift;
            below[last] = 0.0;
            return;
        }
        (sine, cosine) = (bulge / length, target / length);
        let shifted = diagonal[i + 1] - shift;
        let mixed = (diagonal[i] - shifted) * sine + 2.0 * cosine * kept;
        shift = sine * mixed;
        (diagonal[i + 1], target) = (shifted + shift, cosine * mixed - kept);
        (along[i], along[i + 1]) = (cosine * along[i] - sine * along[i + 1], sine * along[i] + cosine * along[i + 1]);
    }
    (diagonal[0], below[0], below[last]) = (diagonal[0] - shift, target, 0.0);
}

/// A symmetric matrix as U·diag(values)·Uᵀ.
#[derive(Debug)]
pub(crate) struct Eigen {
    /// The eigenvalues, descending.
    pub values: Vec<f64>,
    reduced: Arc<Tridiagonal>,
    /// The eigenvectors of T, so that U is Q times these.
    vectors: Mat<f64>,
}

impl Eigen {
    /// Decomposes a symmetric matrix, of which only the lower triangle is read.
    pub fn of(matrix: Mat<f64>) -> Result<Eigen> {
        Eigen::new(Arc::new(Tridiagonal::new(matrix)?))
    }

    pub fn new(reduced: Arc<Tridiagonal>) -> Result<Eigen> {
        let size = reduced.diagonal.len();
        // faer's values ascend, so it gets −T.
        let [diagonal, below] = [&reduced.diagonal, &reduced.below].map(|part| -ColRef::from_slice(part));
        let (mut values, mut vectors) = (Diag::<f64>::zeros(size), zeros(size, size));
        let scratch = self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default());
        tridiagonal_self_adjoint_evd(
            diagonal.as_diagonal(),
            below.as_diagonal(),
            values.as_mut(),
            Some(vectors.as_mut()),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        )
        .map_err(|_| no_eigenvalues())?;
        let values = values.column_vector().iter().map(|value| -value * reduced.unit).collect();
        Some(Eigen { values, reduced, vectors }).filter(Eigen::is_right).ok_or_else(no_eigenvalues)
    }

    /// Tries the decomposition of T on one vector, which costs next to nothing. NaN fails.
    fn is_right(&self) -> bool {
        let Tridiagonal { unit, diagonal, below, .. } = &*self.reduced;
        let probe = irregular_vector(diagonal.len());
        let mut stretched = apply(self.vectors.transpose(), &probe);
        stretched.iter_mut().zip(&self.values).for_each(|(entry, value)| *entry *= value / unit);
        let mut gap = apply(self.vectors.as_ref(), &stretched);
        for (i, gap) in gap.iter_mut().enumerate() {
            let before = if i > 0 { below[i - 1] * probe[i - 1] } else { 0.0 };
            *gap -= before + diagonal[i] * probe[i] + below[i] * probe.get(i + 1).unwrap_or(&0.0);
        }
        gap.iter().all(|entry| entry.is_finite()) && norm(&gap) <= 1e-11 * norm(&self.values) / unit * norm(&probe)
    }

    /// Combinations of the first eigenvectors, one for each row of `coefficients`.
    pub fn times(&self, coefficients: MatRef<'_, f64>) -> Mat<f64> {
        let mut out = product(self.vectors.subcols(0, coefficients.nrows()), coefficients);
        self.reduced.rotate(out.as_mut(), false);
        out
    }

    /// Uᵀ times the columns.
    pub fn coordinates(&self, mut columns: Mat<f64>) -> Mat<f64> {
        self.reduced.rotate(columns.as_mut(), true);
        transposed_product(self.vectors.as_ref(), columns.as_ref())
    }
}

#[test]
fn the_decomposition_is_faers_on_both_sides_of_the_band() {
    let wave = |i: usize, j: usize| (((i + 2) * (j + 5) + i * i) as f64).sin();
    for size in [1_usize, 2, 3, 17, 65, 66, 67, 130, 333] {
        for (rank, unit) in [(2 * size, 1.0), (size.div_ceil(3), 1e40), (0, 1.0)] {
            let factor = Mat::from_fn(size, rank, wave);
            let diagonal = Mat::from_fn(size, size, |i, j| if i == j && rank == 0 { (i % 3) as f64 } else { 0.0 });
            let matrix = (&factor * factor.transpose() + diagonal) * unit;
            let mut expected = matrix.self_adjoint_eigenvalues(faer::Side::Lower).unwrap();
            expected.reverse();
            let (eigen, rounding) = (Eigen::of(matrix.clone()).unwrap(), 1e-12 * expected[0]);
            let vectors = eigen.times(Mat::identity(size, size).as_ref());
            let rebuilt = &vectors * ColRef::from_slice(&eigen.values).as_diagonal() * vectors.transpose();
            assert!((rebuilt - &matrix).norm_max() <= rounding, "{size} {rank}");
            assert!((eigen.coordinates(vectors) - Mat::<f64>::identity(size, size)).norm_max() < 1e-12);

            let vector = irregular_vector(size);
            let pairs = eigen.reduced.values_along(&vector).unwrap();
            assert!(pairs.iter().zip(&expected).all(|((value, _), expected)| (value - expected).abs() <= rounding));
            let form = (column(&vector).transpose() * &matrix * column(&vector))[(0, 0)];
            let summed: f64 = pairs.iter().map(|(value, along)| value * along * along).sum();
            assert!((summed - form).abs() <= rounding * size as f64, "{size} {rank}");
        }
    }
}
