//! Steps 4 and 5 for small problems, with one trial in each SIMD lane.
//!
//! A 20×5 factorisation is too small to fill a vector unit, but the same factorisation of several trials does. The
//! method is modified Gram-Schmidt, which is as stable for least squares as Householder's, so no switch on the
//! condition number is needed. Lanes never mix, so a trial's result does not depend on its neighbours.

mod buffer;
mod kernel;

use faer::MatRef;
use pulp::Arch;

use crate::divergence::{half_difference, half_squares};
use crate::linalg::scaled;
use crate::projected::new_columns;
use crate::{Dataset, Error, FullPredictive, Result};
use buffer::Buffer;
use kernel::Packed;

/// The multiplications for each basis beyond which faer's own products are faster.
const WORK_LIMIT: usize = 1 << 17;

/// How many trials are scored at once on this CPU.
pub(crate) fn width() -> usize {
    Arch::new().dispatch(kernel::Width)
}

/// Whether a problem of n training rows, m test rows and d features, with k columns, is small enough.
pub(crate) fn suits(n: usize, m: usize, d: usize, k: usize) -> bool {
    (n.min(d) + m.min(d) + k).saturating_mul(d + k).saturating_mul(k.max(4)) <= WORK_LIMIT
}

/// A column-major matrix for each lane, interleaved entry by entry.
#[derive(Clone, Debug)]
pub struct Lanes {
    rows: usize,
    columns: usize,
    width: usize,
    values: Buffer,
}

impl Lanes {
    /// A zero matrix in each lane.
    pub(crate) fn zeros(rows: usize, columns: usize) -> Lanes {
        let width = width();
        Lanes { rows, columns, width, values: Buffer::zeros(rows * columns * width) }
    }

    /// Sets one lane's matrix.
    pub(crate) fn set(&mut self, lane: usize, matrix: MatRef<'_, f64>) {
        let (rows, width) = (self.rows, self.width);
        for (entries, column) in self.values.chunks_exact_mut(rows * width).zip(matrix.col_iter()) {
            entries.chunks_exact_mut(width).zip(column.iter()).for_each(|(entry, &value)| entry[lane] = value);
        }
    }

    /// One lane's entry of the first column.
    pub(crate) fn get(&self, lane: usize, row: usize) -> f64 {
        self.values[row * self.width + lane]
    }

    /// `matrix` times each lane's, in the top rows of a result with `padding` zero rows below.
    fn multiplied(&self, matrix: &Packed, padding: usize) -> Lanes {
        let mut out = Lanes::zeros(matrix.rows() + padding, self.columns);
        Arch::new().dispatch(kernel::Multiply { matrix, columns: self, out: &mut out });
        out
    }
}

/// The parts of a design that every lane shares, laid out for the kernels.
#[derive(Debug)]
pub struct LaneDesign {
    /// The compressed training inputs, R_x.
    train: Packed,
    /// The test inputs in the full predictive's eigenvectors, T.
    test: Packed,
    /// From Qᵀy to u, and from u to Tμ. Their product would lose the mean of data with a large offset.
    label_maps: [Packed; 2],
    precisions: Vec<f64>,
    dropped: f64,
    noise: f64,
    prior: f64,
}

/// Step 4 without the labels or the test rows.
#[derive(Debug)]
pub struct LanePosteriors {
    /// The orthonormal factor of the projected inputs, Q_E.
    rotation: Lanes,
    /// The root of the projected posterior precision, R_E, k×k.
    root: Lanes,
    /// The bases, P, d×k.
    bases: Lanes,
}

/// The projected predictives' factors, F, and their `kl_cov`.
#[derive(Debug)]
pub struct LanePredictives {
    factor: Lanes,
    kl_cov: Lanes,
}

impl LaneDesign {
    /// The design of the training rows and their full predictive.
    pub(crate) fn new(train: &Dataset, full: &FullPredictive) -> Result<LaneDesign> {
        let sds = full.posterior().sds();
        let (posterior, test) = full.held().ok_or_else(|| Error::data("the problem is too large for a batch"))?;
        Ok(LaneDesign {
            train: Packed::new(scaled(train.factor()?, sds.noise().recip()).as_ref()),
            test: Packed::new(test),
            label_maps: [scaled(posterior.label_map(), sds.noise().recip()), posterior.whiten(test, 1.0)]
                .map(|map| Packed::new(map.as_ref())),
            precisions: full.precisions.clone(),
            dropped: 2.0 * full.floor(0),
            noise: sds.noise(),
            prior: sds.prior(),
        })
    }

    /// The posterior in each lane's d×k basis.
    pub(crate) fn posteriors(&self, bases: Lanes) -> LanePosteriors {
        let k = bases.columns;
        let (mut rotation, mut root) = (bases.multiplied(&self.train, k), Lanes::zeros(k, k));
        let (ridge, squares) = (self.prior.recip(), &mut Lanes::zeros(k, 1));
        Arch::new().dispatch(kernel::RidgeQr { stacked: &mut rotation, ridge, squares, root: Some(&mut root) });
        LanePosteriors { rotation, root, bases }
    }

    /// w in each lane, from its Qᵀy.
    pub(crate) fn whitened_means(&self, posteriors: &LanePosteriors, labels: &Lanes) -> Lanes {
        let (rotation, scale) = (&posteriors.rotation, self.noise.recip());
        let mut out = Lanes::zeros(rotation.columns, 1);
        let rest = &mut Lanes::zeros(rotation.rows, 1);
        Arch::new().dispatch(kernel::Solve { rotation, labels, scale, rest, out: &mut out });
        out
    }

    /// Tμ in each lane, from its Qᵀy.
    pub(crate) fn full_means(&self, labels: &Lanes) -> Lanes {
        labels.multiplied(&self.label_maps[0], 0).multiplied(&self.label_maps[1], 0)
    }

    /// Each lane's predictive at each k of the ascending `ks`.
    pub(crate) fn predictives(&self, posteriors: &LanePosteriors, ks: &[usize]) -> Result<LanePredictives> {
        let columns = posteriors.bases.columns;
        let mut factor = posteriors.bases.multiplied(&self.test, columns);
        Arch::new().dispatch(kernel::Divide { root: &posteriors.root, columns: &mut factor });
        let mut stacked = factor.clone();
        let (mut traces, mut squares) = (Lanes::zeros(columns, 1), Lanes::zeros(columns, 1));
        Arch::new().dispatch(kernel::WeightedSquares { weights: &self.precisions, columns: &factor, out: &mut traces });
        Arch::new().dispatch(kernel::RidgeQr { stacked: &mut stacked, ridge: 1.0, squares: &mut squares, root: None });
        let (mut kl_cov, width) = (Lanes::zeros(ks.len(), 1), factor.width);
        let (traces, squares, curve) = (&*traces.values, &*squares.values, &mut *kl_cov.values);
        for lane in 0..width {
            let (mut trace, mut log_det) = (0.0, 0.0);
            for (index, (k, added)) in new_columns(ks).enumerate() {
                // One logarithm serves several columns, unless their product would overflow.
                let mut determinant = 1.0_f64;
                for j in added {
                    let square = squares[j * width + lane];
                    if determinant.max(square) > 1e150 {
                        log_det += std::mem::replace(&mut determinant, 1.0).ln();
                    }
                    determinant *= square;
                    trace += traces[j * width + lane];
                }
                log_det += determinant.ln();
                let spread = trace / self.precisions[0];
                curve[index * width + lane] = half_difference("kl_cov", self.dropped + trace, log_det, k, spread)?;
            }
        }
        Ok(LanePredictives { factor, kl_cov })
    }

    /// Each lane's `kl_mean` at each k, from its [`full_means`](Self::full_means) and w.
    pub(crate) fn kl_mean(
        &self,
        predictives: &LanePredictives,
        full: &Lanes,
        whitened: &Lanes,
        ks: &[usize],
    ) -> Result<Lanes> {
        let (weights, factor) = (&self.precisions[..], &predictives.factor);
        let (mut curve, mut sizes) = (Lanes::zeros(ks.len(), 1), Lanes::zeros(1, 1));
        let gap = &mut full.clone();
        Arch::new().dispatch(kernel::WeightedSquares { weights, columns: full, out: &mut sizes });
        Arch::new().dispatch(kernel::Gaps { weights, factor, whitened, ks, gap, out: &mut curve });
        for (squares, &size) in curve.values.iter_mut().zip(sizes.values.iter().cycle()) {
            *squares = half_squares("kl_mean", *squares, size)?;
        }
        Ok(curve)
    }
}

impl LanePredictives {
    /// Each lane's `kl_cov` at each k.
    pub(crate) fn kl_cov(&self) -> &Lanes {
        &self.kl_cov
    }
}
