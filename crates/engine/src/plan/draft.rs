//! An experiment with its own keys checked, and its options sorted into sections.

use std::collections::BTreeSet;

use subspan_data::InputRoot;
use subspan_results::{Metric, Other, Outline};

use super::projections::{self, Named};
use super::schedule::group_trials;
use super::sweep::{Section, Sweep, Zip};
use crate::experiment::{Experiment, Values, as_sizes};
use crate::options::{OptionList, unknown_kind};
use crate::{Error, ErrorKind, Registry, Result};

/// Where the sections stand in a sweep. The projections follow in order.
pub(crate) const DATA: usize = 0;
pub(crate) const MODEL: usize = 1;
pub(crate) const FIRST_PROJECTION: usize = 2;

pub(crate) struct Draft<'a> {
    /// A copy of the experiment, into which the defaults are filled as they become known.
    pub filled: Experiment,
    pub trials: u64,
    pub metrics: Vec<Metric>,
    pub ks: Vec<usize>,
    /// Where the names of inputs lead, with `base_dir` applied.
    pub root: InputRoot,
    pub named: Vec<Named<'a>>,
    pub sweep: Sweep,
}

impl<'a> Draft<'a> {
    pub fn new(experiment: &Experiment, registry: &'a Registry) -> Result<Self> {
        experiment.check_finite()?;
        experiment.check_against()?;
        let no_k = || Error::new(ErrorKind::Setting, "`k` is missing").remedy("add it");
        let zip = Zip::new(&experiment.sweep)?;
        let is_k_zipped = zip.list_of("k").is_some();
        let k = experiment.sweep.get("k").filter(|_| is_k_zipped).or(experiment.k.as_ref()).ok_or_else(no_k)?;
        let given_ks = if is_k_zipped { k.listed("k", true)? } else { k.expand("k", true)? };
        let ks = Vec::from_iter(BTreeSet::from_iter(as_sizes(&given_ks)?));
        let asked = experiment.metrics.as_deref().unwrap_or_default();
        let (named, own_sections): (Vec<Named<'a>>, Vec<Section>) =
            projections::name(&experiment.projection, asked, registry)?.into_iter().unzip();
        let (trials, metrics) = (experiment.checked_trials()?, experiment.checked_metrics()?);
        experiment.tolerance.map_or(Ok(()), crate::check_tolerance)?;
        if experiment.memory_gb <= 0.0 {
            return Err(Error::setting("memory_gb", "give a positive number"));
        }

        let kinds = || registry.data_kinds();
        let kind = match (registry.data_options(&experiment.data.kind), experiment.data.kind.as_str()) {
            (Some(options), _) => options,
            _ if experiment.problem.is_some() => OptionList::new(&Default::default()),
            (_, "") => {
                return Err(Error::setting(
                    "data",
                    format!("add `kind`, one of {}", Vec::from_iter(kinds()).join(", ")),
                ));
            }
            (_, kind) => return Err(Error::setting("data.kind", unknown_kind(kind, kinds()))),
        };
        let (data, model) =
            (Section::new("data", experiment.data.options.clone(), kind), Section::of_model(experiment.model));
        let sweep =
            Sweep::new([data, model].into_iter().chain(own_sections).collect(), &experiment.sweep, &zip, &given_ks)?;
        let mut root = experiment.root.clone();
        root.folder.extend(&experiment.base_dir);
        let k = Some(if is_k_zipped { Values::List(given_ks) } else { Values::of_sizes(ks.clone()) });
        Ok(Draft { filled: Experiment { k, ..experiment.clone() }, trials, metrics, ks, root, named, sweep })
    }

    pub fn outline(&self) -> Outline {
        Outline {
            title: self.filled.title.clone().unwrap_or_default(),
            seed: self.filled.seed,
            trials: self.trials,
            axes: self.sweep.axes.clone(),
            ks: self.ks.clone(),
            projections: self.named.iter().map(|named| named.info.clone()).collect(),
            others: (self.filled.against.iter())
                .map(|(label, other)| Other { label: label.clone(), is_joint: other.is_joint() })
                .collect(),
            metrics: self.metrics.clone(),
            baseline: self.filled.baseline.clone(),
            group_trials: group_trials(self.trials),
            keeps_trials: self.filled.keep_trials,
            has_math: self.filled.math,
        }
    }
}
