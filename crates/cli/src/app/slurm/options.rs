//! The user's own options for sbatch, of which a few would break the pair of jobs.

use std::collections::BTreeSet;

use anyhow::Result;
use subspan_message::listed;

use crate::app::bad_input;

pub struct UserOptions {
    /// The value of `--array`. It may throttle the shards or run some again, but must not multiply the merge.
    array: Option<String>,
    /// For the merge too.
    pub others: Vec<String>,
}

impl UserOptions {
    /// Leaves out `--quiet`, which would hide the number of the job that the merge must wait for.
    pub fn parse(words: &[String]) -> UserOptions {
        // sbatch takes any start of a long option that is not ambiguous.
        let is = |name: &str, option: &str, shortest: usize| name.len() >= shortest && option.starts_with(name);
        let (mut options, mut words) = (UserOptions { array: None, others: Vec::new() }, words.iter());
        while let Some(word) = words.next() {
            let (name, value) = word.split_once('=').map_or((&word[..], None), |(name, value)| (name, Some(value)));
            if word == "-a" || is(name, "--array", 4) {
                options.array = value.or_else(|| words.next().map(String::as_str)).map(String::from);
            } else if let Some(value) = word.strip_prefix("-a") {
                options.array = Some(value.into());
            } else if word != "-Q" && !is(name, "--quiet", 4) {
                options.others.push(word.clone());
            }
        }
        options
    }

    pub fn for_shards(&self) -> Vec<String> {
        self.others.iter().cloned().chain(self.array.iter().map(|array| format!("--array={array}"))).collect()
    }

    /// Refuses an array after which the merge must fail: it has to run each of `count` shards that is not `finished`.
    pub fn check_array(&self, count: u64, finished: impl FnOnce() -> Vec<u64>) -> Result<()> {
        let Some(array) = &self.array else { return Ok(()) };
        let last = count - 1;
        let refuse = |problem: String| {
            let remedy = format!("leave --array out, or write --array=0-{last}%N to run N shards at a time");
            bad_input(format!("--array={array} {problem}; {remedy}"))
        };
        let mut tasks =
            tasks(array, last).ok_or_else(|| refuse(format!("is not a list of shards from 0 to {last}")))?;
        if tasks.len() as u64 != count {
            tasks.extend(finished());
        }
        let left = listed((0..count).filter(|shard| !tasks.contains(shard)).map(|shard| shard.to_string()));
        if left.is_empty() {
            Ok(())
        } else {
            Err(refuse(format!("leaves out unfinished shards ({left}), so the merge would fail")))
        }
    }
}

/// The tasks of an array such as `0-15:4,20%2`, unless it is malformed or goes beyond `last`.
fn tasks(array: &str, last: u64) -> Option<BTreeSet<u64>> {
    let mut tasks = BTreeSet::new();
    for item in array.split('%').next()?.trim_matches(['[', ']']).split(',') {
        let (range, step) = item.split_once(':').unwrap_or((item, "1"));
        let (from, to) = range.split_once('-').unwrap_or((range, range));
        let (from, to, step): (u64, u64, usize) = (from.parse().ok()?, to.parse().ok()?, step.parse().ok()?);
        if step == 0 || from > to {
            return None;
        }
        for task in (from..=to).step_by(step) {
            tasks.insert(Some(task).filter(|&task| task <= last)?);
        }
    }
    Some(tasks)
}
