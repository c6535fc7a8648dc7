//! Rows with a given spectrum, and four ways to shift the test rows.

use faer::{Mat, MatRef};
use rand::RngExt;
use rand_distr::ChiSquared;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_generator::{
    Declaration, Draws, Error, Generator, MatrixFile, Part, Random, Result, Side, Sizes, options, register,
};
use subspan_projection::linalg::{Orthonormal, product};

use crate::{require, weights};

const USUAL_FEATURES: usize = 20;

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

options! {
    /// Random rows, whose test rows are shifted along some directions U.
    pub(crate) struct Shifted {
        /// The number of training rows.
        n: usize = 100,
        /// The number of test rows.
        n_test: usize = 100,
        /// The number of reference rows: unlabelled, and drawn like the test rows.
        n_reference: usize = 0,
        /// The number of features. With a spectrum, the default is its length.
        #[schemars(with = "usize", extend("default" = USUAL_FEATURES))]
        #[serde(skip_serializing_if = "Option::is_none")]
        d: Option<usize> = None,
        /// Feature i has sd i^−decay.
        decay: f64 = 0.5,
        /// The features' sds, in place of decay: a list, or a file with one row or column.
        spectrum: Option<Spectrum> = None,
        /// ρ. Features i and j have the correlation ρ^|i−j|.
        correlation: f64 = 0.0,
        /// The distribution of a row. Both have the same covariance.
        features: Features = Features::Gaussian,
        /// The degrees of freedom of "student-t" rows, above 2.
        features_dof: f64 = 5.0,
        /// The number of directions in U.
        rank: usize = 1,
        /// Where U lies: along the last or the first axes, or in random directions.
        along: Along = Along::Trailing,
        /// What becomes of a test row x: x + δUUᵀx, x + δU1/√rank, x + δUz, or the leading axes turned by δ toward U.
        shift: Shift = Shift::Stretch,
        /// δ, the size of the shift.
        delta: f64 = 0.0,
        /// The mean of each weight in y = Xβ.
        weights_mean: f64 = 0.0,
        /// The sd of each weight.
        weights_sd: f64 = 1.0,
        /// Whether each trial draws new rows.
        redraw: bool = true,
    }
}

impl Shifted {
    fn d(&self) -> usize {
        self.d.or_else(|| Some(self.spectrum.as_ref()?.sds().ok()?.len())).unwrap_or(USUAL_FEATURES)
    }

    fn sds(&self) -> Result<Vec<f64>> {
        let decaying = || Ok((1..=self.d()).map(|i| (i as f64).powf(-self.decay)).collect());
        self.spectrum.as_ref().map_or_else(decaying, Spectrum::sds)
    }

    fn rows(&self, count: usize, stream: &str, draws: &Draws) -> Result<Mat<f64>> {
        let mut rows = normal_rows(count, &self.sds()?, self.correlation, draws.stream(stream));
        if self.features == Features::StudentT {
            give_heavy_tails(&mut rows, self.features_dof, draws.stream(&format!("tails of the {stream}")))?;
        }
        Ok(rows)
    }

    /// U, d×rank. For a rotation it is orthogonal to the leading axes.
    fn directions(&self, draws: &Draws) -> Result<Mat<f64>> {
        let (d, rank) = (self.d(), self.rank);
        Ok(match self.along {
            Along::Leading => Mat::identity(d, rank),
            Along::Trailing => Mat::from_fn(d, rank, |i, j| f64::from(i + j + 1 == d)),
            Along::Random => {
                let sds: Vec<f64> = (0..d).map(|i| f64::from(self.shift != Shift::Rotate || i >= rank)).collect();
                Orthonormal::from_matrix(normal_rows(rank, &sds, 0.0, draws.stream("shift")).transpose().to_owned())?
                    .completed(rank)
            }
        })
    }

    fn shifted_rows(&self, count: usize, stream: &str, noise_stream: &str, draws: &Draws) -> Result<Mat<f64>> {
        let mut rows = self.rows(count, stream, draws)?;
        let (directions, delta, rank) = (self.directions(draws)?, self.delta, self.rank);
        let along = product(rows.as_ref(), directions.as_ref());
        let steps = match self.shift {
            Shift::Stretch => Mat::from_fn(count, rank, |i, j| delta * along[(i, j)]),
            Shift::Move => Mat::full(count, rank, delta / (rank as f64).sqrt()),
            Shift::Noise => normal_rows(count, &vec![delta; rank], 0.0, draws.stream(noise_stream)),
            Shift::Rotate => {
                let (sin, cos) = delta.sin_cos();
                Mat::from_fn(count, rank, |i, j| {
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
        for (key, size) in [("n", self.n), ("n_test", self.n_test), ("d", self.d())] {
            require(size >= 1, key, "give at least 1")?;
        }
        if let Some(count) = self.spectrum.as_ref().map(Spectrum::sds).transpose()?.map(|sds| sds.len()) {
            let d = self.d();
            require(count == d, "spectrum", format!("it has {count} sds, but d = {d}; leave d out, or give d sds"))?;
        }
        require(self.correlation.abs() < 1.0, "correlation", "give a number between −1 and 1, but neither of those")?;
        require(self.features_dof > 2.0, "features_dof", "give more than 2, so that the features have sds")?;
        require(self.decay >= 0.0, "decay", "give 0 or more, so that the leading axes are the widest")?;
        require((1..=self.d()).contains(&self.rank), "rank", format!("give 1 to d = {}", self.d()))?;
        if self.shift == Shift::Rotate {
            require(
                self.along != Along::Leading,
                "along",
                "\"rotate\" turns the leading axes; give \"trailing\" or \"random\"",
            )?;
            require(self.rank <= self.d() / 2, "rank", format!("\"rotate\" needs 2 × rank ≤ d = {}", self.d()))?;
        }
        weights::check(self.weights_sd)?;
        Ok(Sizes::new(self.n, self.n_test, self.d()).with_reference_rows(self.n_reference))
    }

    fn declaration(&self) -> Declaration {
        let shift = ["n_test", "n_reference", "rank", "along", "shift", "delta"];
        let mut declaration = Declaration::new();
        if self.spectrum.is_some() {
            declaration = declaration.idle("decay", "spectrum");
        }
        if self.features == Features::Gaussian {
            declaration = declaration.idle("features_dof", "features");
        }
        declaration
            .ignores(Part::TrainInputs, shift.into_iter().chain(weights::KEYS))
            .ignores(Part::TestInputs, ["n", "n_reference"].into_iter().chain(weights::KEYS))
            .ignores(Part::ReferenceInputs, ["n", "n_test"].into_iter().chain(weights::KEYS))
            .ignores(Part::Labels, shift)
            .fixed_if(Part::TrainInputs, !self.redraw)
            .fixed_if(Part::TestInputs, !self.redraw)
            .fixed_if(Part::ReferenceInputs, !self.redraw)
            .fixed_if(Part::Labels, self.weights_sd == 0.0)
    }

    fn labels(&self, _: Side, inputs: MatRef<'_, f64>, draws: &Draws) -> Result<Vec<f64>> {
        Ok(weights::labels(inputs, self.weights_mean, self.weights_sd, draws))
    }

    fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>> {
        match side {
            Side::Train => self.rows(self.n, "training rows", draws),
            Side::Reference => self.shifted_rows(self.n_reference, "reference rows", "reference shift noise", draws),
            _ => self.shifted_rows(self.n_test, "test rows", "shift noise", draws),
        }
    }

    fn complete(&mut self) {
        // A file is not read yet.
        if !matches!(self.spectrum, Some(Spectrum::File(_))) {
            self.d = Some(self.d());
        }
    }

    fn files(&mut self) -> Vec<&mut MatrixFile> {
        if let Some(Spectrum::File(file)) = &mut self.spectrum { vec![file] } else { Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Features {
    Gaussian,
    StudentT,
}

/// The features' sds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of numbers, or the name of a file of them")]
enum Spectrum {
    List(Vec<f64>),
    File(MatrixFile),
}

impl Spectrum {
    fn sds(&self) -> Result<Vec<f64>> {
        let sds = match self {
            Spectrum::List(sds) => sds.clone(),
            Spectrum::File(file) => {
                let matrix = file.matrix()?;
                let (rows, columns) = matrix.shape();
                require(rows.min(columns) == 1, "spectrum", format!("it is {rows}×{columns}; give one row or column"))?;
                matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
            }
        };
        require(sds.iter().all(|&sd| sd >= 0.0), "spectrum", "give sds of 0 or more")?;
        require(sds.iter().any(|&sd| sd > 0.0), "spectrum", "give at least one sd above 0").map(|()| sds)
    }
}

/// Features i and j have the correlation ρ^|i−j|. Drawn row by row, so that more rows leave the first as they were.
fn normal_rows(rows: usize, sds: &[f64], correlation: f64, mut random: Random) -> Mat<f64> {
    let (mut out, fresh) = (Mat::zeros(rows, sds.len()), (1.0 - correlation * correlation).sqrt());
    for i in 0..rows {
        let mut standard = 0.0;
        for (j, sd) in sds.iter().enumerate() {
            standard = if j == 0 { random.normal() } else { correlation * standard + fresh * random.normal() };
            out[(i, j)] = sd * standard;
        }
    }
    out
}

/// Makes Gaussian rows multivariate Student-t with the same covariance, by one factor for each row.
fn give_heavy_tails(rows: &mut Mat<f64>, dof: f64, mut random: Random) -> Result<()> {
    let squares = ChiSquared::new(dof).map_err(|error| Error::option("features_dof", error.to_string()))?;
    for row in rows.row_iter_mut() {
        let factor = ((dof - 2.0) / random.sample(squares)).sqrt();
        row.iter_mut().for_each(|entry| *entry *= factor);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test_rows(shift: Shift, along: Along, delta: f64) -> Mat<f64> {
        let design = Shifted { n_test: 4000, d: Some(5), rank: 2, shift, along, delta, ..Shifted::default() };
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
    fn reference_rows_are_new_draws_with_the_test_rows_moments() {
        for shift in [Shift::Stretch, Shift::Move, Shift::Noise, Shift::Rotate] {
            let sizes = Shifted { n_test: 40_000, n_reference: 40_000, d: Some(4), ..Shifted::default() };
            let design = Shifted { shift, along: Along::Random, delta: 1.0, ..sizes };
            let [test, reference] =
                [Side::Test, Side::Reference].map(|side| design.inputs(side, &Draws::new(0, 0)).unwrap());
            let moments = |a: &Mat<f64>, b: &Mat<f64>| product(a.transpose(), b.as_ref()) / 40_000.0;
            let expected = moments(&test, &test);
            assert!((moments(&reference, &reference) - &expected).norm_max() < 0.03 * expected.norm_max(), "{shift:?}");
            // Only a move gives the rows a mean, and so a product between independent ones.
            assert!(shift == Shift::Move || moments(&test, &reference).norm_max() < 0.02 * expected.norm_max());
        }
    }

    #[test]
    fn the_rows_have_the_given_sds_correlation_and_tails() {
        let (sds, count) = ([3.0, 0.1, 1.0, 20.0], 400_000);
        for (features, correlation, kurtosis) in [(Features::Gaussian, -0.6, 3.0), (Features::StudentT, 0.8, 3.6)] {
            let spectrum = Some(Spectrum::File(Mat::from_fn(1, 4, |_, j| sds[j]).into()));
            let design =
                Shifted { n: count, spectrum, correlation, features, features_dof: 14.0, ..Shifted::default() };
            let rows = design.inputs(Side::Train, &Draws::new(0, 0)).unwrap();
            let moment = |i: usize, j: usize, power| {
                rows.row_iter().map(|row| (row[i] * row[j] / sds[i] / sds[j]).powi(power)).sum::<f64>() / count as f64
            };
            for (i, j) in (0..4).flat_map(|i| (0..4).map(move |j| (i, j))) {
                let expected = f64::powi(correlation, (i as i32 - j as i32).abs());
                assert!((moment(i, j, 1) - expected).abs() < 0.01, "{features:?}, {i}, {j}");
                // Those of an elliptical distribution, in which a whole row shares one factor.
                let fourth = kurtosis / 3.0 * (1.0 + 2.0 * expected * expected);
                assert!((moment(i, j, 2) / fourth - 1.0).abs() < 0.03, "{features:?}, {i}, {j}");
            }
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
