//! What a long run adds to the engine: the experiment file, the journal of saved work, and shards.
//!
//! This crate is internal to subspan. Experiment files and saved shards are stable; the Rust interface is not.

mod assignment;
mod document;
mod program;
mod replot;
mod schema;
mod store;

pub use assignment::Assignment;
pub use document::Document;
pub use program::Program;
pub use schema::schema;
pub use store::{RunOptions, SavedRun, Shard, finished_shards, merge};
use subspan_message::{Error, Result};
