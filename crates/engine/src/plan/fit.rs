//! An experiment of one projection and one k, read as a request to fit a model.

use std::path::PathBuf;

use subspan_core::GivenProblem;
use subspan_data::DataOptions;
use subspan_generators::{Sizes, files};
use subspan_message::Notices;
use subspan_projection::host::{self, Fault, Read, Stream};

use super::draft::{DATA, Draft, FIRST_PROJECTION, MODEL};
use super::findings::Findings;
use super::planner::{check_k, check_memory};
use super::projections::blame;
use super::schedule::{basis_bytes, design_bytes};
use super::{Planner, PointModel};
use crate::compare::note_assumptions;
use crate::experiment::Experiment;
use crate::{Error, ErrorKind, Model, Result, evidence_warnings, projection_error};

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
        let loaded = files::load(&options, &root, &|role| Stream::new(experiment.seed, role.name()).generator(0));
        let loaded = loaded.map_err(|error| data.file_error(error))?;
        findings.add(&loaded.notices, &loaded.files)?;
        let Findings { mut notices, locations: input_paths, .. } = findings;
        let train = files::dataset(&loaded.train);
        let test = loaded.test.as_ref().map_or(train.clone(), files::dataset);
        if loaded.test.is_none() && host::reads(configured.declaration, Read::TestInputs) {
            notices.note(format!("there are no test rows, so {} is built on the training inputs", named.info.kind));
        }
        note_assumptions(experiment, &mut notices);
        check_k(k, train.width())?;
        let sizes = Sizes { n: train.count(), m: test.count(), d: train.width() };
        check_memory(design_bytes(sizes, true) + basis_bytes(sizes, k), experiment.memory_gb)?;

        let evidence = settings.evidence(&train, loaded.preparation.is_centred())?;
        evidence_warnings(&evidence).into_iter().for_each(|warning| notices.warn(warning));
        let (problem, label) = (GivenProblem::new(train, test, evidence.sds, settings.mean), &named.info.label);
        let basis = host::basis(&problem, configured.projection.as_ref(), k, configured.stream.random(0));
        let basis = basis.map_err(|fault| match fault {
            Fault::Option { .. } => blame(&variant, label, fault),
            _ => projection_error(label, fault),
        })?;
        let model = Model::new(&problem, basis.as_ref(), label, loaded.preparation)?;
        Ok(Fit { model, train_rows: sizes.n, notices, input_paths })
    }
}
