//! What the results of a comparison mean, as values.

use serde::{Deserialize, Serialize};

/// Which projection to pick, and how small k can be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The number of training rows, n.
    pub train_rows: usize,
    /// The number of test rows, m.
    pub test_rows: usize,
    /// The number of features, d.
    pub features: usize,
    /// Whether the model is a network. The rows are then examples, and the features are weights.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_network: bool,
    /// The folds of a cross-validation, in which every row both trains and tests.
    pub folds: Option<usize>,
    /// The `kl_pointwise`, in nats a row, that counts as faithful.
    pub tolerance: f64,
    /// The projections' ranking at each k, ascending.
    pub rankings: Vec<Ranking>,
    /// Each projection's suggested k, the smallest first. Empty if `kl_pointwise` was not measured.
    pub suggestions: Vec<Suggestion>,
    /// A projection that predicts clearly better than the full model, if one does.
    pub rival: Option<Rival>,
    /// The smallest subspace within the tolerance, or else the nearest, among projections that read no test inputs.
    pub faithful: Option<Choice>,
    /// The subspace with the lowest RMSE, among projections that read no test inputs.
    pub accurate: Option<Choice>,
    /// A choice whose 95% intervals clearly cover too few of the test labels: the recommended one, if its own do.
    pub narrow: Option<Choice>,
    /// How to fit the choice that is recommended. `None` if a command cannot name its data or its projection.
    pub fit: Option<FitRequest>,
}

/// A projection at one k.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// The projection's label.
    pub label: String,
    /// The size of its subspace.
    pub k: usize,
}

/// All that fitting one model takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FitRequest {
    /// The model.
    pub choice: Choice,
    /// Its projection's kind or alias.
    pub projection: String,
    /// Whether its intervals need calibration, since held-out labels showed them too narrow or could not check them.
    pub calibrates: bool,
    /// The keys of an experiment that are not at their defaults, such as `data.drop`, each with a value.
    pub settings: Vec<(String, String)>,
}

/// The projections at one k, with the other methods that have a `kl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// The size of the subspace.
    pub k: usize,
    /// Their labels, the lowest `kl` first.
    pub labels: Vec<String>,
}

/// How small one projection's subspace can be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suggestion {
    /// The projection's label.
    pub label: String,
    /// The smallest k that was tried and is within the tolerance.
    pub k: Option<usize>,
}

/// A subspace model with a clearly lower RMSE than the full model's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rival {
    /// The projection's label.
    pub label: String,
    /// The size of its subspace.
    pub k: usize,
    /// Its RMSE on the test labels.
    pub rmse: f64,
    /// The full model's RMSE on the same labels.
    pub full_rmse: f64,
}
