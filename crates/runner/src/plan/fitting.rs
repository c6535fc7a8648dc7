//! An experiment of one projection and one k, read as a request to fit a model.

use subspan_core::Evidence;
use subspan_data::{Columns, DataOptions, Preprocessing};
use subspan_generators::{Sizes, files};
use subspan_projection::Basis;
use subspan_projection::host::{self, Fault, Problem, Read, Stream};

use super::planner::{DATA, Draft, FIRST_PROJECTION, MODEL, check_k, too_large};
use super::projections::blame;
use super::schedule::{basis_bytes, design_bytes};
use super::{Findings, Model, Planner};
use crate::{Document, Error, Result};

/// A basis, with the problem that it was built for. It is the basis of the experiment's first trial.
pub struct Fitting {
    /// The training rows and the model's settings.
    pub problem: Problem,
    /// d×k.
    pub basis: Basis,
    /// σ and λ, and how they came about.
    pub evidence: Evidence,
    /// What the features are called.
    pub columns: Columns,
    /// What was done to the rows.
    pub preprocessing: Preprocessing,
    /// What was detected, left out or stood in.
    pub notices: subspan_message::Notices,
    /// The files and folders that were read.
    pub input_paths: Vec<std::path::PathBuf>,
}

impl Planner<'_> {
    /// For data of kind `files`. Without test rows, the training rows stand in for them.
    pub fn fit(&self, document: &Document) -> Result<Fitting> {
        let Draft { spec, ks, base, mut named, sweep, .. } = Draft::new(document, self.registry)?;
        if !spec.sweep.is_empty() || ks.len() > 1 || named.len() > 1 {
            return Err(Error::data("a model has one projection, one k and no sweep; use `compare` to try several"));
        }
        let only = |section| sweep.variants(section, &[Vec::new()]).0.remove(0);
        let (data, variant, named, k) = (only(DATA), only(FIRST_PROJECTION), &mut named[0], ks[0]);
        let (model, mut findings) = (Model::new(&only(MODEL), true)?.0, Findings::default());
        let configured = named.configure(&variant, spec.seed, &base, &mut findings)?;

        let options: DataOptions =
            serde_path_to_error::deserialize(data.options()).map_err(|error| data.options_error(&error))?;
        let loaded = files::load(&options, &base, &|role| Stream::new(spec.seed, role.name()).generator(0));
        let loaded = loaded.map_err(|error| data.file_error(error))?;
        findings.add(&loaded.notices, &loaded.files)?;
        let train = files::dataset(&loaded.train);
        let test = loaded.test.as_ref().map_or(train.clone(), files::dataset);
        if loaded.test.is_none() && host::reads(configured.declaration, Read::TestInputs) {
            findings
                .notices
                .note(format!("there are no test rows, so {} is built on the training inputs", named.info.kind));
        }
        check_k(document, k, train.width())?;
        let sizes = Sizes { n: train.count(), m: test.count(), d: train.width() };
        let bytes = design_bytes(sizes, true) + basis_bytes(sizes, k);
        if bytes > spec.memory_gb * 1e9 {
            return Err(too_large(document, bytes, spec.memory_gb));
        }

        let evidence = model.evidence(&train, loaded.preprocessing.is_centred())?;
        let problem = Problem::new(train, test, evidence.sds, model.mean);
        let basis =
            problem.basis(configured.projection.as_ref(), k, configured.stream.random(0)).map_err(
                |fault| match fault {
                    Fault::Option { .. } => blame(&variant, &named.info.label, fault),
                    _ => crate::error::from_fault(&named.info.label, fault),
                },
            )?;
        Ok(Fitting {
            problem,
            basis,
            evidence,
            columns: loaded.columns,
            preprocessing: loaded.preprocessing,
            notices: findings.notices,
            input_paths: findings.locations,
        })
    }
}
