"""From rows to a covariance: passes over the data, their sums, the subspace and the sds."""
