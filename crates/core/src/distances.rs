//! How far rows lie from the training rows: T² within a subspace, and Q outside it.

use faer::{Mat, MatRef};

use crate::axes::DEPENDENT;
use crate::batch::squared_lengths;
use crate::linalg::{Svd, householder_r, product, stack, thin_svd};
use crate::{Batch, Dataset, Result, numerical_error};

/// A direction in which the training rows do not vary counts as having this share of the largest spread.
const LEAST_SPREAD: f64 = 1e-10;

/// The share of held-out rows within each limit, so that about 95% are within both.
const WITHIN: f64 = 0.975;

const MOST_SAMPLED: usize = 1 << 16;

/// Multiples of the golden ratio fall evenly between whole numbers along any fixed step, so no pattern in the rows can
/// bias a sample.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// A basis P as a map from rows to coordinates, and back.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Orthonormal columns.
    columns: Mat<f64>,
    /// Takes a row's coordinates x·P to its coordinates along `columns`.
    from_coordinates: Mat<f64>,
}

impl Span {
    /// The span of `basis`, to which dependent columns add nothing.
    pub fn of(basis: MatRef<'_, f64>) -> Result<Span> {
        let Svd { mut u, values, v } = thin_svd(basis)?;
        let rank = values.iter().take_while(|&&value| value > DEPENDENT * values[0]).count();
        u.truncate(basis.nrows(), rank);
        Ok(Span { columns: u, from_coordinates: Mat::from_fn(v.nrows(), rank, |i, j| v[(i, j)] / values[j]) })
    }

    /// The shortest rows that have these coordinates.
    pub fn rows_at(&self, coordinates: MatRef<'_, f64>) -> Mat<f64> {
        product(product(coordinates, self.from_coordinates.as_ref()).as_ref(), self.columns.transpose())
    }
}

/// Where the training rows lie in a basis's coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Cloud {
    /// The mean of the training rows' coordinates.
    pub centre: Vec<f64>,
    /// The k×k matrix that gives the centred coordinates the identity as their covariance.
    pub whitening: Mat<f64>,
}

impl Cloud {
    /// Where the rows of `train` lie. It takes a QR of their coordinates beside a column of ones, which centres them
    /// without loss.
    pub fn of(train: &Dataset, basis: MatRef<'_, f64>) -> Result<Cloud> {
        let k = basis.ncols();
        let mut root = Mat::zeros(k + 1, k + 1);
        train.for_each_batch(&mut |rows, _| {
            let inside = rows.times(basis)?;
            let entry = |i, j: usize| rows.row_weights().of(i).sqrt() * if j == 0 { 1.0 } else { inside[(i, j - 1)] };
            root = householder_r(stack(root.as_ref(), Mat::from_fn(inside.nrows(), k + 1, entry).as_ref()))?;
            Ok(())
        })?;
        let Svd { values, v, .. } = thin_svd(root.get(1.., 1..))?;
        // The centring takes one row's weight, which is less than 1 if the weights are small.
        let freedom = train.total_weight() - (train.total_weight() / train.count() as f64).min(1.0);
        let scale = |j: usize| freedom.sqrt() / values[j].max(LEAST_SPREAD * values[0]);
        let whitening = Mat::from_fn(k, k, |i, j| v[(i, j)] * scale(j));
        if !whitening.is_all_finite() {
            return Err(numerical_error("the spread of the training rows"));
        }
        Ok(Cloud { centre: (1..=k).map(|j| root[(0, j)] / root[(0, 0)]).collect(), whitening })
    }

    /// T² and Q of each row. The `span` is that of the `basis`.
    pub fn distances(&self, rows: &Batch<'_>, basis: MatRef<'_, f64>, span: &Span) -> Result<Vec<[f64; 2]>> {
        let mut inside = rows.times(basis)?;
        for (j, centre) in self.centre.iter().enumerate() {
            inside.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry -= centre);
        }
        let t2 = squared_lengths(product(inside.as_ref(), self.whitening.as_ref()).as_ref());
        Ok(t2.into_iter().zip(rows.split(span.columns.as_ref())?.outside).map(|(t2, q)| [t2, q]).collect())
    }

    /// T² and Q of some `rows`, each with its weight. If there are very many, an evenly spread sample stands for them.
    pub fn sample(&self, rows: &Dataset, basis: MatRef<'_, f64>) -> Result<Vec<([f64; 2], f64)>> {
        let (span, share) = (Span::of(basis)?, MOST_SAMPLED as f64 / rows.count() as f64);
        let (mut sample, mut first) = (Vec::new(), 0);
        rows.for_each_batch(&mut |rows, _| {
            let distances = self.distances(rows, basis, &span)?;
            let taken = (0..distances.len()).filter(|row| ((first + row) as f64 * GOLDEN_RATIO).fract() < share);
            sample.extend(taken.map(|row| (distances[row], rows.row_weights().of(row))));
            first += distances.len();
            Ok(())
        })?;
        Ok(sample)
    }
}

/// The limits of T² and Q that a new row like those of the `sample` passes with a chance of about 2.5% each.
pub fn limits(mut sample: Vec<([f64; 2], f64)>) -> [f64; 2] {
    /// Rows that are equal but for rounding must fall on one side.
    const MARGIN: f64 = 1.0 + 1e-9;
    // The new row counts too, with the mean weight.
    let total: f64 = sample.iter().map(|(_, weight)| weight).sum();
    let wanted = WITHIN * (total + total / sample.len() as f64);
    [0, 1].map(|which| {
        sample.sort_unstable_by(|a, b| a.0[which].total_cmp(&b.0[which]));
        let (mut passed, mut limit) = (0.0, 0.0);
        for (distances, weight) in &sample {
            if passed < wanted {
                (passed, limit) = (passed + weight, distances[which]);
            }
        }
        MARGIN * limit
    })
}
