//! Gaussian rows with a decaying spectrum, and four ways to shift the test rows.

use faer::{Mat, MatRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_generator::{Declaration, Draws, Generator, Part, Random, Result, Side, Sizes, register};
use subspan_projection::linalg::{Orthonormal, product};

use crate::{require, weights};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Along {
    Trailing,
    Leading,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Shift {
    Stretch,
    Move,
    Noise,
    Rotate,
}

/// Gaussian rows whose test rows are shifted along some directions U.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Shifted {
    /// The number of training rows.
    n: usize,
    /// The number of test rows.
    n_test: usize,
    /// The number of features.
    d: usize,
    /// Feature i has sd i^−decay.
    decay: f64,
    /// The number of directions in U.
    rank: usize,
    /// Where U lies: along the last or the first axes, or in random directions.
    along: Along,
    /// What becomes of a test row x: x + δUUᵀx, x + δU1/√rank, x + δUz, or the leading axes turned by δ toward U.
    shift: Shift,
    /// δ, the size of the shift.
    delta: f64,
    /// The mean of each weight in y = Xβ.
    weights_mean: f64,
    /// The sd of each weight.
    weights_sd: f64,
    /// Whether each trial draws new rows.
    redraw: bool,
}

impl Default for Shifted {
    fn default() -> Self {
        Shifted {
            n: 100,
            n_test: 100,
            d: 20,
            decay: 0.5,
            rank: 1,
            along: Along::Trailing,
            shift: Shift::Stretch,
            delta: 0.0,
            weights_mean: 0.0,
            weights_sd: 1.0,
            redraw: true,
        }
    }
}

/// Drawn row by row, so that more rows leave the first ones as they were.
fn normal_rows(rows: usize, sds: &[f64], mut random: Random) -> Mat<f64> {
    let mut out = Mat::zeros(rows, sds.len());
    for i in 0..rows {
        sds.iter().enumerate().for_each(|(j, sd)| out[(i, j)] = sd * random.normal());
    }
    out
}

impl Shifted {
    /// U, d×rank. For a rotation it is orthogonal to the leading axes.
    fn directions(&self, draws: &Draws) -> Result<Mat<f64>> {
        let (d, rank) = (self.d, self.rank);
        Ok(match self.along {
            Along::Leading => Mat::identity(d, rank),
            Along::Trailing => Mat::from_fn(d, rank, |i, j| f64::from(i + j + 1 == d)),
            Along::Random => {
                let sds: Vec<f64> = (0..d).map(|i| f64::from(self.shift != Shift::Rotate || i >= rank)).collect();
                Orthonormal::from_matrix(normal_rows(rank, &sds, draws.stream("shift")).transpose().to_owned())?
                    .completed(rank)
            }
        })
    }

    fn shift(&self, mut rows: Mat<f64>, draws: &Draws) -> Result<Mat<f64>> {
        let (directions, delta, rank) = (self.directions(draws)?, self.delta, self.rank);
        let along = product(rows.as_ref(), directions.as_ref());
        let steps = match self.shift {
            Shift::Stretch => Mat::from_fn(self.n_test, rank, |i, j| delta * along[(i, j)]),
            Shift::Move => Mat::full(self.n_test, rank, delta / (rank as f64).sqrt()),
            Shift::Noise => normal_rows(self.n_test, &vec![delta; rank], draws.stream("shift noise")),
            Shift::Rotate => {
                let (sin, cos) = delta.sin_cos();
                Mat::from_fn(self.n_test, rank, |i, j| {
                    let (leading, toward) = (rows[(i, j)], along[(i, j)]);
                    rows[(i, j)] = cos * leading - sin * toward;
                    sin * leading + (cos - 1.0) * toward
                })
            }
        };
        rows += product(steps.as_ref(), directions.transpose());
        Ok(rows)
    }
}

register!("shifted", Shifted);

impl Generator for Shifted {
    fn sizes(&self) -> Result<Sizes> {
        for (key, size) in [("n", self.n), ("n_test", self.n_test), ("d", self.d)] {
            require(size >= 1, key, "give at least 1")?;
        }
        require(self.decay >= 0.0, "decay", "give 0 or more, so that the leading axes are the widest")?;
        require((1..=self.d).contains(&self.rank), "rank", format!("give 1 to d = {}", self.d))?;
        if self.shift == Shift::Rotate {
            require(
                self.along != Along::Leading,
                "along",
                "\"rotate\" turns the leading axes; give \"trailing\" or \"random\"",
            )?;
            require(self.rank <= self.d / 2, "rank", format!("\"rotate\" needs 2 × rank ≤ d = {}", self.d))?;
        }
        weights::check(self.weights_sd)?;
        Ok(Sizes::new(self.n, self.n_test, self.d))
    }

    fn declaration(&self) -> Declaration {
        let shift = ["n_test", "rank", "along", "shift", "delta"];
        Declaration::new()
            .ignores(Part::TrainInputs, shift.into_iter().chain(weights::KEYS))
            .ignores(Part::TestInputs, ["n"].into_iter().chain(weights::KEYS))
            .ignores(Part::Labels, shift)
            .fixed_if(Part::TrainInputs, !self.redraw)
            .fixed_if(Part::TestInputs, !self.redraw)
            .fixed_if(Part::Labels, self.weights_sd == 0.0)
    }

    fn labels(&self, _: Side, inputs: MatRef<'_, f64>, draws: &Draws) -> Result<Vec<f64>> {
        Ok(weights::labels(inputs, self.weights_mean, self.weights_sd, draws))
    }

    fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>> {
        let sds: Vec<f64> = (1..=self.d).map(|i| (i as f64).powf(-self.decay)).collect();
        match side {
            Side::Train => Ok(normal_rows(self.n, &sds, draws.stream("training rows"))),
            _ => self.shift(normal_rows(self.n_test, &sds, draws.stream("test rows")), draws),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test_rows(shift: Shift, along: Along, delta: f64) -> Mat<f64> {
        let design = Shifted { n_test: 4000, d: 5, rank: 2, shift, along, delta, ..Shifted::default() };
        design.inputs(Side::Test, &Draws::new(0, 0)).unwrap()
    }

    #[test]
    fn each_shift_follows_its_formula() {
        let plain = test_rows(Shift::Stretch, Along::Trailing, 0.0);
        let follows = |shift, along, delta, formula: &dyn Fn(usize, usize) -> f64| {
            assert!((test_rows(shift, along, delta) - Mat::from_fn(4000, 5, formula)).norm_max() < 1e-12, "{shift:?}");
        };
        follows(Shift::Stretch, Along::Trailing, 2.0, &|i, j| plain[(i, j)] * if j >= 3 { 3.0 } else { 1.0 });
        follows(Shift::Move, Along::Leading, 2.0, &|i, j| plain[(i, j)] + if j < 2 { 2_f64.sqrt() } else { 0.0 });
        let quarter_turn =
            |i, j: usize| if j == 2 { plain[(i, j)] } else { plain[(i, 4 - j)] * (j as f64 - 2.0).signum() };
        follows(Shift::Rotate, Along::Trailing, std::f64::consts::FRAC_PI_2, &quarter_turn);
    }

    #[test]
    fn the_spectrum_decays_and_noise_adds_its_variance() {
        let rows = test_rows(Shift::Noise, Along::Trailing, 2.0);
        for (j, expected) in [1.0, 0.5, 1.0 / 3.0, 4.25, 4.2].into_iter().enumerate() {
            assert!((rows.col(j).squared_norm_l2() / 4000.0 / expected - 1.0).abs() < 0.1);
        }
    }

    #[test]
    fn a_random_rotation_keeps_lengths_and_a_random_move_has_length_delta() {
        let plain = test_rows(Shift::Move, Along::Random, 0.0);
        let (turned, moved) =
            (test_rows(Shift::Rotate, Along::Random, 0.7), test_rows(Shift::Move, Along::Random, 0.7));
        assert!((turned.row(9).norm_l2() - plain.row(9).norm_l2()).abs() < 1e-12 && turned != plain);
        assert!(((moved - plain).row(9).norm_l2() - 0.7).abs() < 1e-12);
    }
}
