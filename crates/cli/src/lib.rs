//! Bayesian regression in subspaces: what a projection costs, and which one to pick.
