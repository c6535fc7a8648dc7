//! The full model on a user's tables, for a front that scores bases of its own.

use subspan_core::{Dataset, Evidence, GivenProblem, Mean};
use subspan_data::{DataOptions, Loaded, Preparation, Rows};
use subspan_generators::{Draws, files};
use subspan_message::Notices;

use super::draft::{DATA, Draft, MODEL};
use super::{Planner, PointModel};
use crate::experiment::Experiment;
use crate::{Result, activity, evidence_warnings};

/// The regression on all the features.
#[derive(Clone, Debug)]
pub struct FullModel {
    train: Dataset,
    evidence: Evidence,
    mean: Mean,
    /// How a table's rows become its inputs.
    pub preparation: Preparation,
}

impl FullModel {
    /// Its problem at some test rows. Without any, the training rows stand in.
    pub fn at(&self, test: Option<Dataset>) -> GivenProblem {
        GivenProblem::new(self.train.clone(), test.unwrap_or_else(|| self.train.clone()), self.evidence.sds, self.mean)
    }
}

impl Planner<'_> {
    fn load(&self, experiment: &Experiment) -> Result<(Loaded, PointModel)> {
        let Draft { root, sweep, .. } = Draft::new(experiment, self.registry)?;
        let [data, model] = [DATA, MODEL].map(|section| sweep.variants(section, &[Vec::new()]).0.remove(0));
        let settings = PointModel::new(&model, true)?.0;
        let options: DataOptions =
            serde_path_to_error::deserialize(data.options()).map_err(|error| data.options_error(&error.into()))?;
        let loaded =
            self.activity.during(activity::READING, || files::load(&options, &root, &Draws::new(experiment.seed, 0)));
        Ok((loaded.map_err(|error| data.file_error(error))?, settings))
    }

    /// The full model of an experiment on tables. Its projections and its k play no part.
    pub fn full_model(&self, experiment: &Experiment, is_centred: bool) -> Result<(FullModel, Notices)> {
        let (Loaded { train, preparation, mut notices, .. }, settings) = self.load(experiment)?;
        let train = train.dataset()?.holding_at_most(experiment.memory_gb * 1e9);
        let evidence = self
            .activity
            .during(activity::EVIDENCE, || settings.evidence(&train, is_centred || preparation.is_centred()))?;
        evidence_warnings(&evidence, experiment.voice()).into_iter().for_each(|warning| notices.warn(warning));
        Ok((FullModel { train, evidence, mean: settings.mean, preparation }, notices))
    }

    /// That `model` at the test and reference rows of an `experiment` with the same training rows.
    pub fn problem(&self, model: &FullModel, experiment: &Experiment) -> Result<(GivenProblem, Notices)> {
        let (Loaded { test, reference, notices, .. }, _) = self.load(experiment)?;
        let [test, reference] = [test, reference].map(|rows| rows.as_ref().map(Rows::dataset).transpose());
        Ok((model.at(test?).with_reference(reference?), notices))
    }
}
