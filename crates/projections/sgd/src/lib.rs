//! The `sgd-pca` projection: the method that the paper's PCA stands in for.

mod objective;

use objective::Objective;
use subspan_projection::faer::Mat;
use subspan_projection::linalg::{Orthonormal, right_singular_vectors};
use subspan_projection::{Basis, Declaration, Error, Projection, Random, Result, Shape, View, options, register};

/// The most numbers that the rows, or the iterates, may hold: 4 GB.
const MOST_VALUES: usize = 1 << 29;

/// The most multiplications in one run of SGD, about an hour's worth.
const MOST_WORK: f64 = 1e13;

/// A run has diverged once its loss is this many times the loss that it started from.
const DIVERGED: f64 = 1e4;

/// Iterates that spread less than this share of their size along a direction do not move along it.
const STILL: f64 = 1e-12;

options! {
    /// PCA of the iterates of constant-step minibatch SGD on the log posterior, started at zero.
    struct SgdPca {
        /// The step, in units of 1/L, where L bounds a minibatch's curvature. Up to 1 is stable at any scale of the data.
        step: f64 = 0.5,
        /// Rows in a minibatch, drawn with replacement.
        batch: usize = 8,
        /// Steps before the first iterate is kept.
        burn_in: usize = 500,
        /// Iterates kept, one a step. It must be above k.
        iterates: usize = 500,
    }
}

impl Projection for SgdPca {
    fn declaration(&self) -> Declaration {
        Declaration::new().reads_train_inputs().reads_labels().reads_rows().reads_model().random().nested()
    }

    fn check(&self, shape: &Shape) -> Result<()> {
        let (n, d, k) = (shape.train_rows(), shape.features(), shape.largest_k());
        let work = (self.burn_in as f64 + self.iterates as f64) * self.batch as f64 * d as f64;
        if self.step <= 0.0 {
            Err(Error::option("step", "give a positive step; up to 1 is stable"))
        } else if self.batch == 0 {
            Err(Error::option("batch", "give at least 1"))
        } else if self.iterates <= k {
            Err(Error::option("iterates", format!("give more than k = {k}, or they cannot span the subspace")))
        } else if self.iterates > MOST_VALUES / d {
            Err(Error::option("iterates", format!("at most {} fit in memory with d = {d}", MOST_VALUES / d)))
        } else if work > MOST_WORK {
            let key = if self.batch > self.burn_in { "batch" } else { "burn_in" };
            Err(Error::option(
                key,
                format!("(burn_in + iterates) × batch × d is {work:e}; keep it under {MOST_WORK:e}"),
            ))
        } else if n > MOST_VALUES / d {
            Err(Error::new(format!(
                "it holds every row, zeros too, and at most {} fit with d = {d}; use fewer",
                MOST_VALUES / d
            )))
        } else {
            Ok(())
        }
    }

    fn memory(&self, shape: &Shape) -> f64 {
        let [n, d, iterates] = [shape.train_rows(), shape.features(), self.iterates].map(|size| size as f64);
        // The rows and their labels go before the SVD, which holds the iterates four times over, and its own squares.
        let (run, svd) = (n * (d + 2.0) + iterates * d, 4.0 * iterates * d + 10.0 * iterates.min(d).powi(2));
        8.0 * run.max(svd)
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        let mut iterates = self.run(&Objective::new(view)?, random)?;
        let still = STILL * iterates.norm_l2();
        for j in 0..iterates.ncols() {
            let path = iterates.col_as_slice_mut(j);
            let mean = path.iter().sum::<f64>() / path.len() as f64;
            path.iter_mut().for_each(|weight| *weight -= mean);
        }
        let (spreads, axes) = right_singular_vectors(iterates.as_ref())?;
        let moving = spreads.iter().take(k).filter(|&&spread| spread > still).count();
        let mut span = Orthonormal::from_columns(axes.subcols(0, moving))?;
        // Where the iterates say nothing, random directions favour no axis.
        while span.count() < k {
            span.push(&(0..view.features()).map(|_| random.normal()).collect::<Vec<_>>());
        }
        Ok(span.completed(k))
    }
}

register!("sgd-pca", SgdPca);

impl SgdPca {
    /// The kept iterates, as rows.
    fn run(&self, objective: &Objective, random: &mut Random) -> Result<Mat<f64>> {
        let rate = self.step / objective.curvature(self.batch);
        let (mut weights, mut gradient) = (vec![0.0; objective.features()], vec![0.0; objective.features()]);
        let mut iterates = Mat::zeros(self.iterates, weights.len());
        let (steps, most_loss) = (self.burn_in + self.iterates, DIVERGED * objective.loss(&weights));
        for number in 1..=steps {
            objective.minibatch_gradient(&weights, self.batch, random, &mut gradient);
            weights.iter_mut().zip(&gradient).for_each(|(weight, slope)| *weight -= rate * slope);
            // The prior's part of the loss is cheap enough to watch at every step.
            let loss = if number < steps { Objective::prior_loss(&weights) } else { objective.loss(&weights) };
            if loss > most_loss || !loss.is_finite() {
                let step = self.step;
                return Err(Error::option(
                    "step",
                    format!("SGD diverged by iteration {number} with step = {step}; up to 1 is stable"),
                ));
            }
            if let Some(row) = number.checked_sub(self.burn_in + 1) {
                weights.iter().enumerate().for_each(|(j, &weight)| iterates[(row, j)] = weight);
            }
        }
        Ok(iterates)
    }
}

#[test]
fn conforms() {
    subspan_projection::conformance::check(&SgdPca::default()).unwrap();
}
