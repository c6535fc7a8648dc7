//! The Krylov space of XᵀX and Xᵀy, from products with the rows alone.
//!
//! It is PLS's subspace, and it holds the full model's mean ever more nearly, whatever the sds.

use faer::Mat;

use crate::linalg::{Orthonormal, apply, column, into_vector, norm};
use crate::parallel::lock;
use crate::{Dataset, Result};

/// A product with less than this share outside the space is rounding error.
const EXHAUSTED: f64 = 1e-12;

/// From this growth of the rounding errors that lie outside the span of the rows, they show in the columns.
const MOST_GROWTH: f64 = 1e7;

/// The steps of Lanczos's method so far.
pub(crate) struct Krylov {
    span: Orthonormal,
    /// Each column's polynomial at 0, which is what those errors are multiplied by.
    growth: Vec<f64>,
    is_exhausted: bool,
}

impl Dataset {
    /// The first k orthonormal columns of the Krylov space, or all that it has; and whether they are as exact as a
    /// spectrum would give them.
    pub fn krylov(&self, k: usize) -> Result<(Mat<f64>, bool)> {
        let mut cell = lock(&self.label_cells()?.krylov);
        // An interrupted step leaves the cell empty.
        let mut steps = match cell.take() {
            Some(steps) => steps,
            None => {
                let mut span = Orthonormal::new(self.width());
                let is_exhausted = !span.push(self.cross_moment()?.to_vec(), 0.0);
                Krylov { span, growth: vec![1.0], is_exhausted }
            }
        };
        while steps.span.count() < k && !steps.is_exhausted {
            let (count, columns) = (steps.span.count(), steps.span.columns());
            let image = self.times(columns.subcols(count - 1, 1))?;
            // Dividing here keeps the fourth powers of huge or tiny features out of the sums.
            let image = Vec::from_iter(image.col_as_slice(0).iter().scan(image.norm_l2(), |by, x| Some(x / *by)));
            let next = into_vector(self.transpose_times(column(&image))?);
            steps.is_exhausted = !norm(&next).is_normal() || !steps.span.push(next.clone(), EXHAUSTED);
            if !steps.is_exhausted {
                let first = count.saturating_sub(2);
                let along = apply(steps.span.columns().get(.., first..).transpose(), &next);
                let inherited: f64 = along.iter().zip(&steps.growth[first..]).map(|(part, growth)| part * growth).sum();
                steps.growth.push(-inherited / along[count - first]);
            }
        }
        let count = steps.span.count().min(k);
        let is_exact = count == k && steps.growth[..count].iter().all(|growth| growth.abs() < MOST_GROWTH);
        Ok((cell.insert(steps).span.columns().subcols(0, count).to_owned(), is_exact))
    }
}
