//! The full model on rows that are at hand, and anything against it. Each call checks its memory before its work.

use std::sync::Arc;

use faer::{Mat, MatRef};
use subspan_core::{
    Approximation, Dataset, Evidence, FullModel, GivenProblem, Mean, Posterior, Predictive, Problem, Scorer, Scores,
    Sds, Side, Wanted, maximise_evidence, numerical_error,
};
use subspan_data::Preparation;
use subspan_generators::Sizes;
use subspan_projection::host::{self, Read, Stream};
use subspan_projection::{Basis, Projection};

use crate::plan::Footprint;
use crate::{Error, Model, ProjectionSpec, Result, projection_error};

/// The regression on all the features.
#[derive(Clone, Debug)]
pub struct Regression {
    train: Dataset,
    evidence: Evidence,
    mean: Mean,
    preparation: Preparation,
}

impl Regression {
    /// The regression on the rows of `train`, which `preparation` made. The evidence chooses whichever of σ and λ is
    /// not given.
    pub fn new(
        train: Dataset,
        preparation: Preparation,
        is_centred: bool,
        (noise, prior): (Option<f64>, Option<f64>),
        mean: Mean,
    ) -> Result<Regression> {
        if noise.is_none() || prior.is_none() {
            Footprint::of_full_model(sizes(&train, 0)).check_machine()?;
        }
        Ok(Regression { evidence: maximise_evidence(&train, is_centred, noise, prior)?, train, mean, preparation })
    }

    /// The sds, and how they were chosen.
    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// The number of features, d.
    pub fn width(&self) -> usize {
        self.train.width()
    }

    /// The full model at some test rows. Without any, the training rows stand in.
    pub fn at(&self, test: Option<Dataset>, reference: Option<Dataset>) -> Comparison {
        let test = test.unwrap_or_else(|| self.train.clone());
        let problem = GivenProblem::new(self.train.clone(), test, self.evidence.sds, self.mean);
        Comparison(Arc::new(problem.with_reference(reference)))
    }

    /// The regression in the span of a d×k basis.
    pub fn fit(&self, basis: Mat<f64>) -> Result<Model> {
        let sizes = sizes(&self.train, 0);
        let full = if self.mean == Mean::Full { Footprint::of_full_model(sizes) } else { Footprint::default() };
        full.and(Footprint::of_basis(sizes, None, basis.ncols())).check_machine()?;
        Model::new(&self.at(None, None).0, basis, "custom", self.preparation.clone())
    }

    /// The predictive mean and sd, noise included, of each row.
    pub fn predict(&self, rows: &Dataset) -> Result<(Vec<f64>, Vec<f64>)> {
        Footprint::of_prediction(sizes(&self.train, rows.count())).check_machine()?;
        let (means, sds) = Posterior::predict(&self.train, rows, self.evidence.sds)?;
        let is_finite = means.iter().chain(&sds).all(|value| value.is_finite());
        if is_finite { Ok((means, sds)) } else { Err(numerical_error("the prediction")) }
    }
}

fn sizes(train: &Dataset, m: usize) -> Sizes {
    Sizes { n: train.count(), m, d: train.width() }
}

/// A problem, a table's or a network's, that factorises once for all that is scored on it.
#[derive(Clone, Debug)]
pub struct Comparison(pub Arc<GivenProblem>);

impl Comparison {
    fn sizes(&self) -> Sizes {
        sizes(self.0.train(), self.0.test().count())
    }

    /// The problem, if its full model fits in memory beside `more`.
    fn with_room_for(&self, more: Footprint) -> Result<&GivenProblem> {
        Footprint::of_full_model(self.sizes()).and(more).check_machine().map(|()| &*self.0)
    }

    /// σ and λ.
    pub fn sds(&self) -> Result<Sds> {
        self.0.sds()
    }

    /// No basis with k columns has a lower `kl`.
    pub fn floor(&self, k: usize) -> Result<f64> {
        Ok(self.with_room_for(Footprint::default())?.predictive(Side::Test)?.floor(k))
    }

    /// A d×k basis, as the first trial of an experiment with this `seed` draws it.
    pub fn basis(&self, projection: &dyn Projection, spec: &ProjectionSpec, k: usize, seed: u64) -> Result<Basis> {
        let (sizes, blame) = (self.sizes(), |fault| projection_error(spec.label(), fault));
        if !(1..=sizes.d).contains(&k) {
            return Err(Error::setting("k", format!("k is {k}")).remedy(format!("give 1 to d = {}", sizes.d)));
        }
        let declaration = host::guard(|| projection.declaration()).map_err(blame)?;
        let mut needed = Footprint::of_basis(sizes, Some(projection), k);
        if host::reads(declaration, Read::TrainInputs) {
            let others = [(Read::TestInputs, Side::Test), (Read::ReferenceInputs, Side::Reference)];
            let others = others.into_iter().filter(|(read, _)| host::reads(declaration, *read));
            let m = others.flat_map(|(_, side)| self.0.inputs(side)).map(Dataset::count).sum();
            needed = needed.and(Footprint::of_full_model(Sizes { m, ..sizes }));
        }
        needed.check_machine()?;
        host::basis(&self.0, projection, k, Stream::of_projection(seed, spec.stream()).random(0)).map_err(blame)
    }

    /// The scores of a basis's first k columns, at each of the ascending `ks`.
    pub fn score(&self, basis: MatRef<'_, f64>, ks: &[usize]) -> Result<Vec<Scores>> {
        let problem = self.with_room_for(Footprint::of_basis(self.sizes(), None, basis.ncols()))?;
        Scorer { ks, wanted: Wanted::AGAINST_FULL, at: Side::Test }.score(problem, basis)
    }

    /// The scores of any other approximation.
    pub fn score_any(&self, approximation: &dyn Approximation) -> Result<Scores> {
        let problem = self.with_room_for(Footprint::of_covariance(self.sizes(), approximation))?;
        Scorer::score_any(problem, approximation, Wanted::AGAINST_FULL)
    }

    /// The full model's own scores.
    pub fn full_scores(&self) -> Result<Scores> {
        self.with_room_for(Footprint::default())?.test_rows()?.full_scores().copied()
    }

    /// The full model's joint predictive.
    pub fn full_predictive(&self) -> Result<Predictive> {
        FullModel.predictive(self.with_room_for(Footprint::of_covariance(self.sizes(), &FullModel))?, true)
    }
}
