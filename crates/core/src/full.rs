//! Step 3: the full model's joint predictive in its own eigenvectors, or modes, and the floor.
//!
//! T = UᵀX\*/σ is the test inputs along the modes U, with a row for each mode and d columns.

use faer::{Mat, MatRef};

use crate::divergence::{ROUNDING, dropped_variance_cost};
use crate::images::Images;
use crate::linalg::{
    Eigen, Svd, apply, column, into_vector, norm, product, scaled_product, thin_svd, with_scaled_rows,
};
use crate::posterior::{ByGram, Factored, Solver};
use crate::{Dataset, GramOf, Posterior, Result, Sds, Spectrum, numerical_error};

/// The full model's predictive of the test labels, apart from the training labels.
#[derive(Debug)]
pub struct FullPredictive {
    posterior: Posterior,
    /// Each mode's variance beyond the noise, h, descending. A mode is an eigenvector of the predictive covariance.
    variances: Vec<f64>,
    /// 1/(1+hᵢ).
    pub(crate) precisions: Vec<f64>,
    modes: Form,
    /// Entry k is Σ_{i>k} g(hᵢ).
    tail_costs: Vec<f64>,
}

/// What the training labels add to a [`FullPredictive`].
#[derive(Debug)]
pub struct FullMean {
    /// The whitened posterior mean along each mode, Vᵀu.
    along_modes: Vec<f64>,
    /// The length of the whitened posterior mean, ‖u‖.
    length: f64,
    /// The predictive mean along each mode, Tμ.
    pub(crate) predicted: Vec<f64>,
}

impl FullPredictive {
    /// The predictive of the rows of `test`, which may be `train` itself.
    pub fn new(train: &Dataset, test: &Dataset, sds: Sds) -> Result<FullPredictive> {
        let posterior = Posterior::new(train, Some(test), sds)?;
        let (modes, variances) = Form::new(&posterior, test)?;
        if !variances[0].is_finite() {
            return Err(numerical_error("the predictive variance"));
        }
        let mut tail_costs = vec![0.0; variances.len() + 1];
        for (i, &variance) in variances.iter().enumerate().rev() {
            tail_costs[i] = tail_costs[i + 1] + dropped_variance_cost(variance);
        }
        let precisions = variances.iter().map(|h| 1.0 / (1.0 + h)).collect();
        Ok(FullPredictive { posterior, variances, precisions, modes, tail_costs })
    }

    /// The posterior that the predictive comes from.
    pub fn posterior(&self) -> &Posterior {
        &self.posterior
    }

    /// h: the predictive variances beyond the noise, in units of σ², descending.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// ½ Σ_{i>k} g(hᵢ). No basis with k columns, at any scale, has a lower `kl` or `kl_cov`.
    pub fn floor(&self, k: usize) -> f64 {
        0.5 * self.tail_costs.get(k).unwrap_or(&0.0)
    }

    /// Σ vᵢ²/(1+hᵢ).
    pub(crate) fn weighted_squares(&self, vector: &[f64]) -> f64 {
        vector.iter().zip(&self.precisions).map(|(entry, precision)| entry * entry * precision).sum()
    }

    fn parts(&self) -> Parts<'_> {
        match (&self.posterior.solver, &self.modes) {
            (Solver::Factored(solver), Form::Held { whitened, test }) => {
                Parts::Held(solver, whitened.as_ref(), test.as_ref())
            }
            (Solver::ByGram(solver), Form::OfRows { eigen, rows }) => Parts::OfRows(solver, eigen, rows),
            (Solver::ByGram(solver), Form::Singular) => Parts::Singular(solver),
            _ => unreachable!("the solver decides the form of the modes"),
        }
    }

    /// The posterior's factors and T, unless the problem is large.
    pub(crate) fn held(&self) -> Option<(&Factored, MatRef<'_, f64>)> {
        if let Parts::Held(solver, _, test) = self.parts() { Some((solver, test)) } else { None }
    }

    /// T·P.
    pub(crate) fn along_modes(&self, images: &Images<'_>) -> Result<Mat<f64>> {
        let scale = self.posterior.sds().noise().recip();
        let train = match self.parts() {
            Parts::Held(_, _, test) => return Ok(product(test, images.basis)),
            Parts::OfRows(_, eigen, rows) => return Ok(eigen.coordinates(images.of(rows, scale)?)),
            Parts::Singular(solver) => &solver.train,
        };
        let (eigen, rank) = (train.grams().eigen()?, self.variances.len());
        Ok(match train.grams().smaller() {
            GramOf::Rows => eigen.coordinates(images.of(train, scale)?).subrows(0, rank).to_owned(),
            GramOf::Columns => {
                let along = eigen.coordinates(images.basis.to_owned());
                with_scaled_rows(along.subrows(0, rank), |i| scale * eigen.values[i].sqrt())
            }
        })
    }

    /// 1/√hᵢ, or 0 for a mode without variance.
    fn over_sd(&self, mode: usize) -> f64 {
        if self.variances[mode] > 0.0 { self.variances[mode].sqrt().recip() } else { 0.0 }
    }

    /// R⁻¹V times `coefficients`: combinations of the directions in weight space that carry the variances h.
    pub fn mode_directions(&self, coefficients: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let noise = self.posterior.sds().noise();
        match self.parts() {
            Parts::Held(solver, whitened, _) => Ok(solver.unwhiten(product(whitened, coefficients).as_ref())),
            Parts::OfRows(solver, eigen, rows) => {
                let coefficients = with_scaled_rows(coefficients, |i| self.over_sd(i) / noise);
                solver.covariance_times_rows(rows, eigen.times(coefficients.as_ref()))
            }
            Parts::Singular(solver) => {
                let spectrum = Spectrum::by_gram(&solver.train)?;
                let sd = |i: usize| noise / spectrum.singular_values()[i].hypot(solver.ratio().sqrt().recip());
                spectrum.directions(with_scaled_rows(coefficients, sd).as_ref())
            }
        }
    }

    /// The predictive mean, for the labels of `train`.
    pub fn mean(&self, train: &Dataset) -> Result<FullMean> {
        let noise = self.posterior.sds().noise();
        let (solver, predicted): (_, Vec<f64>) = match self.parts() {
            Parts::Held(solver, whitened, test) => {
                let mean = solver.whitened_mean(train)?;
                // Not √h·Vᵀu, which is equal but multiplies V's rounding error by ‖u‖.
                let predicted = apply(test, solver.unwhiten(column(&mean)).col_as_slice(0));
                return Ok(FullMean {
                    along_modes: apply(whitened.transpose(), &mean),
                    length: norm(&mean),
                    predicted,
                });
            }
            Parts::OfRows(solver, eigen, rows) => {
                (solver, into_vector(eigen.coordinates(column(&solver.means(train, rows)?) / noise)))
            }
            Parts::Singular(solver) => {
                let labels = Spectrum::by_gram(&solver.train)?.labels(train)?;
                (solver, labels.iter().zip(&self.variances).map(|(label, h)| h * label / noise).collect())
            }
        };
        let along_modes = predicted.iter().enumerate().map(|(i, mean)| mean * self.over_sd(i)).collect();
        Ok(FullMean { along_modes, length: solver.whitened_length(train)?, predicted })
    }
}

impl FullMean {
    /// Vᵀû: the cosine between the mean and each mode, in whitened coordinates. All zero if the mean is zero.
    pub fn cosines(&self) -> Vec<f64> {
        self.along_modes.iter().map(|along| if self.length > 0.0 { along / self.length } else { 0.0 }).collect()
    }
}

/// The modes, in the form that each route gives them.
#[derive(Debug)]
enum Form {
    /// The modes in whitened coordinates, V, and T itself.
    Held { whitened: Mat<f64>, test: Mat<f64> },
    /// U, for at most d rows with the test rows' Gram matrix.
    OfRows { eigen: Eigen, rows: Dataset },
    /// At the training rows the modes are the singular vectors, which keep apart even where their variances do not.
    Singular,
}

/// A form, with the solver that goes with it.
enum Parts<'a> {
    Held(&'a Factored, MatRef<'a, f64>, MatRef<'a, f64>),
    OfRows(&'a ByGram, &'a Eigen, &'a Dataset),
    Singular(&'a ByGram),
}

impl Form {
    /// The modes at the `test` rows, and their variances.
    fn new(posterior: &Posterior, test: &Dataset) -> Result<(Form, Vec<f64>)> {
        // Past the rank, the floor should be zero and not a power of rounding error.
        let above = |rounding: f64, value: f64| if value > rounding { value } else { 0.0 };
        match &posterior.solver {
            Solver::Factored(solver) => {
                let (factor, scale) = (test.factor()?, posterior.sds().noise().recip());
                let Svd { u, values, v: whitened } = thin_svd(solver.whiten(factor, scale).as_ref())?;
                let rounding = (ROUNDING * values.len() as f64 * values[0]).min(1e-8);
                let variances = values.iter().map(|&value| above(rounding, value).powi(2)).collect();
                Ok((Form::Held { whitened, test: scaled_product(u.transpose(), factor, scale) }, variances))
            }
            Solver::ByGram(solver) if solver.is_own_query => {
                let variance = |value: &f64| 1.0 / (1.0 + (solver.ratio() * value * value).recip());
                let variances = Spectrum::by_gram(test)?.singular_values().iter().map(variance).collect();
                Ok((Form::Singular, variances))
            }
            Solver::ByGram(solver) => {
                let (rows, covariance) = solver.covariance_at(test)?;
                let eigen = Eigen::of(covariance)?;
                let rounding = solver.rounding_of_variances(eigen.values[0]);
                let variances = eigen.values.iter().map(|&value| above(rounding, value)).collect();
                Ok((Form::OfRows { eigen, rows }, variances))
            }
        }
    }
}
