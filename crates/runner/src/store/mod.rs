//! Finished blocks: in memory, on disk, and joined into results.

mod aside;
mod assemble;
mod block;
mod journal;
mod merge;
mod record;
mod series;
mod shard;

pub(crate) use assemble::Assembly;
pub use assemble::evidence_warnings;
pub(crate) use block::{Block, Fitted, Tally};
pub(crate) use journal::Journal;
pub use merge::{finished_shards, merge};
pub(crate) use record::Job;
pub(crate) use series::{Owner, Series};
pub use shard::Shard;
