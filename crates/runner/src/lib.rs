//! Runs subspan's experiments: file → [`Document`] → checked [`Plan`] → blocks of trials → results.
//!
//! This crate is internal to subspan. Experiment files and saved shards are stable; the Rust interface is not.

pub mod catalogue;
mod document;
mod error;
mod execute;
mod overrides;
mod plan;
mod replot;
mod store;
mod trial;

pub use document::{Document, unknown};
pub use execute::{Finished, Observer, RunOptions, SavedWork, run};
pub use plan::{Fitting, Plan, Planner};
pub use store::{Shard, evidence_warnings, finished_shards, merge};
pub use subspan_generators::Sizes;
use subspan_message::{Error, ErrorKind, Result};
