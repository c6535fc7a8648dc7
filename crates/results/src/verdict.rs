//! What the results of a comparison mean, as values.

/// Which projection to pick, and how small k can be.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The number of training rows, n.
    pub train_rows: usize,
    /// The number of test rows, m.
    pub test_rows: usize,
    /// The number of features, d.
    pub features: usize,
    /// The `kl_pointwise`, in nats a row, that counts as faithful.
    pub tolerance: f64,
    /// One for each k, ascending.
    pub rankings: Vec<Ranking>,
    /// One for each projection, the smallest k first. Empty if `kl_pointwise` was not measured.
    pub suggestions: Vec<Suggestion>,
    /// A projection that predicts clearly better than the full model, if one does.
    pub rival: Option<Rival>,
}

/// The projections at one k.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// The size of the subspace.
    pub k: usize,
    /// Their labels, the lowest `kl` first.
    pub labels: Vec<String>,
}

/// How small one projection's subspace can be.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    /// The projection's label.
    pub label: String,
    /// The smallest k that was tried and is within the tolerance.
    pub k: Option<usize>,
}

/// A subspace model with a clearly lower RMSE than the full model's.
#[derive(Clone, Debug, PartialEq)]
pub struct Rival {
    /// The projection's label.
    pub label: String,
    /// The size of its subspace.
    pub k: usize,
    /// Its RMSE on the test labels.
    pub rmse: f64,
    /// The full model's.
    pub full_rmse: f64,
}
