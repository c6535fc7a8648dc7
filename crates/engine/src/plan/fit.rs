//! An experiment of one projection and one k, read as a request to fit a model.

use std::path::PathBuf;

use subspan_core::{GivenProblem, Side};
use subspan_data::{DataOptions, Rows};
use subspan_generators::{Role, Sizes, files};
use subspan_message::Notices;
use subspan_projection::host::{self, Fault, Read, Stream};

use super::draft::{DATA, Draft, FIRST_PROJECTION, MODEL};
use super::findings::Findings;
use super::memory::{Footprint, check_limit};
use super::planner::check_k;
use super::projections::blame;
use super::{Planner, PointModel, machine};
use crate::compare::note_assumptions;
use crate::experiment::Experiment;
use crate::warnings::rounding_warning;
use crate::{Error, ErrorKind, Model, Result, activity, evidence_warnings, projection_error};

/// A fitted model, and what fitting it brought to light.
pub struct Fit {
    /// Its basis is that of the experiment's first trial.
    pub model: Model,
    /// The number of rows that it was fitted on.
    pub train_rows: usize,
    /// What was detected, left out or stood in.
    pub notices: Notices,
    /// The files and folders that were read.
    pub input_paths: Vec<PathBuf>,
}

impl Planner<'_> {
    /// For data of kind `files`. Without test rows, the training rows stand in for them.
    pub fn fit(&self, experiment: &Experiment) -> Result<Fit> {
        let Draft { ks, root, mut named, sweep, .. } = Draft::new(experiment, self.registry)?;
        if !experiment.sweep.is_empty() || ks.len() > 1 || named.len() > 1 {
            return Err(Error::new(ErrorKind::Setting, "a model has one projection, one k and no sweep")
                .remedy("use `compare` to try several"));
        }
        let only = |section| sweep.variants(section, &[Vec::new()]).0.remove(0);
        let (data, variant, named, k) = (only(DATA), only(FIRST_PROJECTION), &mut named[0], ks[0]);
        let (settings, mut findings) = (PointModel::new(&only(MODEL), true)?.0, Findings::default());
        let configured = named.configure(&variant, experiment.seed, &root, &mut findings)?;

        let options: DataOptions =
            serde_path_to_error::deserialize(data.options()).map_err(|error| data.options_error(&error.into()))?;
        let draws = |role: Role| Stream::new(experiment.seed, role.name()).generator(0);
        let loaded = self.activity.during(activity::READING, || files::load(&options, &root, &draws));
        let loaded = loaded.map_err(|error| data.file_error(error))?;
        findings.add(&loaded.notices, &loaded.files)?;
        let Findings { mut notices, locations: input_paths, .. } = findings;
        let train = loaded.train.dataset()?.holding_at_most(experiment.memory_gb * 1e9);
        let test = loaded.test.as_ref().map_or(Ok(train.clone()), Rows::dataset)?;
        if loaded.test.is_none() && host::reads(configured.declaration, Read::TestInputs) {
            notices.note(format!("there are no test rows, so {} is built on the training inputs", named.info.kind));
        }
        note_assumptions(experiment, &mut notices);
        check_k(k, train.width())?;
        let sizes = Sizes { n: train.count(), m: test.count(), d: train.width() };
        let seen = Sizes { m: if loaded.test.is_some() { sizes.m } else { 0 }, ..sizes };
        let bytes = Footprint::of_fit(seen, files::holding(&loaded), &configured, k).peak(1, 1, 1, 0);
        check_limit(bytes, experiment.memory_gb).and_then(|()| machine::check(bytes))?;

        let evidence =
            self.activity.during(activity::EVIDENCE, || settings.evidence(&train, loaded.preparation.is_centred()))?;
        evidence_warnings(&evidence).into_iter().for_each(|warning| notices.warn(warning));
        let (problem, label) = (GivenProblem::new(train, test, evidence.sds, settings.mean), &named.info.label);
        let draw = || host::basis(&problem, configured.projection.as_ref(), k, configured.stream.random(0));
        let basis = self.activity.during(&format!("building the basis of {label}"), draw);
        let basis = basis.map_err(|fault| match fault {
            Fault::Option { .. } => blame(&variant, label, fault),
            _ => projection_error(label, fault),
        })?;
        let model =
            self.activity.during("fitting the model", || Model::new(&problem, basis, label, loaded.preparation))?;
        if let Some(warning) = rounding_warning(problem.rows(Side::Train).gram_error(evidence.sds)?) {
            notices.warn(warning);
        }
        Ok(Fit { model, train_rows: sizes.n, notices, input_paths })
    }
}
