//! An experiment, as far as its blocks need it.

use serde::{Deserialize, Serialize};
use subspan_message::Text;
use subspan_results::{Input, Outline};

use crate::verdict::Question;

/// All that is needed to turn blocks into results, with no plugin and no input file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// A hash of the experiment and its input files.
    pub fingerprint: String,
    /// The shape of the results.
    pub outline: Outline,
    /// The text of `experiment.toml`.
    pub experiment: String,
    /// The files that the experiment read.
    pub inputs: Vec<Input>,
    /// The files of the experiment's plugins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<Input>,
    /// What reading the inputs gave cause to warn of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Text>,
    /// What a verdict needs, if the results will have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) question: Option<Question>,
    /// d at each sweep point.
    pub features: Vec<usize>,
    /// At each sweep point, how many different test labels the trials see together. Earlier versions did not say.
    #[serde(default)]
    pub(crate) test_labels: Vec<usize>,
    /// The number of blocks.
    pub blocks: u64,
    /// How long reading and checking took.
    pub plan_seconds: f64,
}

impl Job {
    pub(crate) fn fingerprint(experiment: &str, inputs: &[Input]) -> String {
        let checksums: String = inputs.iter().map(|input| input.blake3.as_str()).collect();
        blake3::hash(format!("{experiment}\n{checksums}").as_bytes()).to_string()
    }

    /// Whether the job's parts agree, as they may not in a damaged file.
    pub fn is_consistent(&self) -> bool {
        let outline = &self.outline;
        outline.is_consistent() && outline.points() == self.features.len() && !outline.group_trials.is_empty()
    }
}
