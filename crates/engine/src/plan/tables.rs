//! A user's tables, read outside any experiment's plan.

use subspan_data::{DataOptions, InputRoot, Loaded, Rows, Weighting};
use subspan_generators::{Draws, files};
use subspan_message::Notices;

use super::sweep::{Section, Variant};
use super::{PointModel, machine};
use crate::{Activity, Comparison, Experiment, OptionList, Regression, Result, activity, evidence_warnings};

/// Reads the files that a variant of `[data]` names.
pub(crate) fn load(
    data: &Variant<'_>,
    weighting: Weighting,
    root: &InputRoot,
    seed: u64,
    activity: &Activity,
) -> Result<(DataOptions, Loaded)> {
    let options = subspan_projection::host::read_options(data.options()).map_err(|error| data.options_error(&error))?;
    let loaded = activity.during(activity::READING, || files::load(&options, weighting, root, &Draws::new(seed, 0)));
    Ok((options, loaded.map_err(|error| data.file_error(error))?))
}

impl Experiment {
    fn point_model(&self) -> Result<PointModel> {
        Ok(PointModel::new(&Section::of_model(self.model).unswept(), true)?.0)
    }

    fn tables(&self, activity: &Activity) -> Result<Loaded> {
        let data = Section::new("data", self.data.options.clone(), OptionList::of::<DataOptions>());
        Ok(load(&data.unswept(), self.point_model()?.weighting(), &self.root, self.seed, activity)?.1)
    }

    /// The full model of the experiment's training rows. Only `[data]` and `[model]` play a part.
    pub fn regression(&self, is_centred: bool, activity: &Activity) -> Result<(Regression, Notices)> {
        let PointModel { noise, prior, mean } = self.point_model()?;
        let Loaded { train, preparation, mut notices, .. } = self.tables(activity)?;
        let train = train.dataset()?.holding_at_most(machine::memory().min(self.memory_gb * 1e9));
        let new = || Regression::new(train, preparation, is_centred, (noise, prior), mean);
        let regression = activity.during(activity::EVIDENCE, new)?;
        evidence_warnings(regression.evidence()).into_iter().for_each(|warning| notices.warn(warning));
        Ok((regression, notices))
    }

    /// A `regression` of the same training rows, at this experiment's test and reference rows.
    pub fn comparison(&self, regression: &Regression, activity: &Activity) -> Result<(Comparison, Notices)> {
        let Loaded { test, reference, notices, .. } = self.tables(activity)?;
        let [test, reference] = [test, reference].map(|rows| rows.as_ref().map(Rows::dataset).transpose());
        Ok((regression.at(test?, reference?), notices))
    }
}
