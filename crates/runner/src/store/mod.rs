//! Finished blocks on disk.

mod aside;
mod journal;
mod merge;
mod record;
mod shard;

pub use journal::{RunOptions, SavedRun};
pub use merge::{finished_shards, merge};
pub use shard::Shard;
