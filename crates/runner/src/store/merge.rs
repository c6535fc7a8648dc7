//! Joins the shards in a folder.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use subspan_engine::{Assembly, Plan};
use subspan_results::Results;

use super::Shard;
use super::record::{self, Contents, FORMAT_VERSION, Header};
use super::shard::SHARDS;
use crate::{Error, Program, Result};

/// The most shards that a message lists.
const MAX_LISTED: usize = 200;

/// The blocks' offsets in the shards' files: by the number of shards, then the shard's index, then the block's.
type ShardSets = BTreeMap<u64, BTreeMap<u64, BTreeMap<u64, u64>>>;

/// The results of a complete set of shards. It needs no plugin and no input file, and any later version can do it.
pub fn merge(dir: &Path) -> Result<Results> {
    let (header, shard_sets) = scan_shards(dir)?;
    let job = &header.job;
    let mut complaints = Vec::new();
    for (&count, shards) in &shard_sets {
        let is_finished = |index: &u64| {
            Shard { index: *index, count }.blocks(job.blocks).all(|block| shards[index].contains_key(&block))
        };
        let (present, missing): (Vec<u64>, Vec<u64>) = (0..count).partition(|index| shards.contains_key(index));
        let unfinished: Vec<u64> = present.into_iter().filter(|index| !is_finished(index)).collect();
        if missing.is_empty() && unfinished.is_empty() {
            let mut assembly = Assembly::new(job);
            for block in 0..job.blocks {
                let path = Shard { index: block % count, count }.path(dir);
                let read =
                    File::open(&path).and_then(|file| record::read_block(&file, shards[&(block % count)][&block]));
                assembly.add(&read.map_err(|error| Error::io("read", &path, &error))?)?;
            }
            return assembly.finish(&header.program_version, None);
        }
        complaints.extend(
            [("missing", missing), ("unfinished", unfinished)]
                .iter()
                .filter_map(|(state, indices)| list(state, indices, count)),
        );
    }
    Err(Error::data(format!(
        "{}: {}. Run each with --shard I/N, or copy it here",
        dir.display(),
        complaints.join("; ")
    )))
}

/// Which of a plan's `count` shards are whole in `dir`, without a failure, and from `program`.
pub fn finished_shards(dir: &Path, plan: &Plan, count: u64, program: &Program) -> Vec<u64> {
    let is_finished = |&index: &u64| {
        let shard = Shard { index, count };
        let scanned = File::open(shard.path(dir)).and_then(|file| record::scan(&file));
        let (Ok(Contents::Saved(saved)), Ok(program_hash)) = (scanned, program.hash()) else { return false };
        saved.header.job.fingerprint == plan.job().fingerprint
            && saved.header.program_blake3 == program_hash
            && saved.failed.is_empty()
            && shard.blocks(plan.job().blocks).all(|block| saved.offsets.contains_key(&block))
    };
    (0..count).filter(is_finished).collect()
}

fn list(state: &str, indices: &[u64], count: u64) -> Option<String> {
    let mut names: Vec<String> =
        indices.iter().take(MAX_LISTED).map(|&index| Shard { index, count }.to_string()).collect();
    if indices.len() > MAX_LISTED {
        names.push(format!("and {} more", indices.len() - MAX_LISTED));
    }
    (!names.is_empty()).then(|| format!("{state} shards: {}", names.join(", ")))
}

/// Whether a run holds the file's lock. On Windows the file cannot be read meanwhile.
fn is_running(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Reads every shard, and refuses a mix. One that is still running counts as unfinished.
fn scan_shards(dir: &Path) -> Result<(Header, ShardSets)> {
    let none = || {
        Error::data(format!(
            "{} holds no saved shards; make them with `subspan run --shard I/N --out DIR`",
            dir.display()
        ))
    };
    let entries = std::fs::read_dir(dir.join(SHARDS)).map_err(|_| none())?;
    let mut paths: Vec<PathBuf> = entries.filter_map(|entry| Some(entry.ok()?.path())).collect();
    paths.sort();
    let (mut first, mut shard_sets): (Option<(&Path, Header)>, ShardSets) = (None, ShardSets::new());
    let mut running = None;
    for (path, shard) in paths.iter().filter_map(|path| Some((path, Shard::of_file(path)?))) {
        let name = path.display();
        if is_running(path) {
            shard_sets.entry(shard.count).or_default().insert(shard.index, BTreeMap::new());
            running = Some(Error::data(format!("{name} is unfinished: shard {shard} is still running; wait for it")));
            continue;
        }
        let saved = match File::open(path)
            .and_then(|file| record::scan(&file))
            .map_err(|error| Error::io("read", path, &error))?
        {
            Contents::Saved(saved) if saved.header.shard == shard => saved,
            Contents::Nothing => continue,
            Contents::Newer(version) => {
                return Err(Error::data(format!(
                    "{name} has format version {version}, and this subspan reads up to {FORMAT_VERSION}; upgrade subspan"
                )));
            }
            _ => return Err(Error::data(format!("{name} is not shard {shard}; remove it, and run that shard again"))),
        };
        if let Some((other, header)) = &first {
            let mixed = |what| {
                Error::data(format!(
                    "{} and {name} are from different {what}; run the stale one again, or remove it",
                    other.display()
                ))
            };
            if header.job.fingerprint != saved.header.job.fingerprint {
                return Err(mixed("experiments or input files"));
            } else if header.program_blake3 != saved.header.program_blake3 {
                return Err(mixed("programs"));
            }
        }
        shard_sets.entry(shard.count).or_default().insert(shard.index, saved.offsets);
        first.get_or_insert((path, saved.header));
    }
    Ok((first.ok_or_else(|| running.unwrap_or_else(none))?.1, shard_sets))
}
