//! A share of a job.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The folder of the shards' files, within a results folder.
pub(crate) const SHARDS: &str = "shards";

/// Shard I of N, which takes every N-th block. Neighbouring blocks cost about the same, so the shares are fair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub(crate) index: u64,
    pub(crate) count: u64,
}

impl Shard {
    /// The most shards of one job.
    pub const MAX_COUNT: u64 = 100_000;

    pub(crate) const WHOLE: Shard = Shard { index: 0, count: 1 };

    pub(crate) fn is_valid(self) -> bool {
        self.index < self.count && self.count <= Shard::MAX_COUNT
    }

    /// Its blocks, of a job that has `total`.
    pub(crate) fn blocks(self, total: u64) -> impl Iterator<Item = u64> + Clone + Send + use<> {
        (self.index..total).step_by(self.count as usize)
    }

    pub(crate) fn path(self, dir: &Path) -> PathBuf {
        dir.join(SHARDS).join(format!("{}-of-{}.jsonl", self.index, self.count))
    }

    /// The shard that a file is named for.
    pub(crate) fn of_file(path: &Path) -> Option<Shard> {
        path.file_name()?.to_str()?.strip_suffix(".jsonl")?.replace("-of-", "/").parse().ok()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let parse = |(index, count): (&str, &str)| {
            Some(Shard { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = text.split_once('/').and_then(parse).filter(|shard| shard.is_valid());
        shard.ok_or(format!("write I/N, with I from 0 to N − 1 and N at most {}, such as 0/4", Shard::MAX_COUNT))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}
