//! The engine under every front: a typed [`Experiment`] → a checked [`Plan`] → results in memory → a verdict.
//!
//! It also fits the one [`Model`]. It prints nothing and needs no folder. A caller that wants progress, cancellation
//! or saved work hands in an [`Observer`] or a [`Journal`].
//!
//! This crate is internal to subspan. Programs use `subspan`.

mod activity;
mod blocks;
mod chance;
mod compare;
mod execute;
mod experiment;
mod faults;
mod fit;
mod model;
mod options;
mod plan;
mod registry;
mod regression;
mod trial;
mod verdict;
mod warnings;

pub use activity::Activity;
pub use blocks::{Assembly, Job, TrialBlock};
pub use compare::{USUAL_TOLERANCE, comparison_threads, usual_projections};
pub use execute::{Execution, Journal, Observer};
pub use experiment::{
    DataSpec, Experiment, MeanOption, ModelSettings, ProjectionSpec, Range, Values, ZIP, read_style, scalar,
};
pub use faults::{plugin_error, projection_error};
pub use fit::{ErrorSource, Fit, FitOptions, Report, Size, Tuned, Variance};
pub use model::{Curve, Distances, Effect, Model, Outcome, Predictions, Target, check_level, check_replaces_only};
pub use options::{OptionInfo, OptionList, explain, join, refused, unknown};
pub use plan::{Plan, Planner, largest_square, usable_bytes};
pub use registry::Registry;
pub use regression::{Comparison, Regression};
pub use subspan_core::HeldOut;
pub use subspan_data::{
    GROUPS_TABLE, InputFile, InputRoot, KeptCell, MemoryTable, Preparation, ReadOptions, SPLITS_TABLE, WEIGHTS_TABLE,
};
pub use subspan_generators::Sizes;
use subspan_message::{Error, ErrorKind, Result};
pub use trial::metrics_of;
pub use verdict::check_tolerance;
pub use warnings::{evidence_warnings, network_evidence_warning, rounding_warning};
