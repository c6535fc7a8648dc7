//! The calls to Slurm's own programs, and the user's own options for sbatch, of which a few would break the pair of jobs.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow, bail};
use subspan_message::{listed, shell_word};

use crate::app::error::bad_input;

/// One call of sbatch.
pub struct Job {
    pub options: Vec<String>,
    pub script: String,
}

impl Job {
    pub fn describe(&self) -> String {
        let options = Vec::from_iter(self.options.iter().map(|option| shell_word(option)));
        // A quoted line break would end the comment.
        format!("{}# Submitted with: sbatch {}\n", self.script, options.join(" ").replace('\n', "\n# "))
    }

    /// `None` if sbatch succeeds, but prints no job number.
    pub fn submit(&self) -> Result<Option<Submitted>> {
        let mut command = Command::new("sbatch");
        // That variable would override the script's array, and make an array of the merge.
        let spawned = command
            .env_remove("SBATCH_ARRAY_INX")
            .args(&self.options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut sbatch = spawned.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                anyhow!("sbatch is not on the PATH; run this on the cluster, or see the scripts with --dry-run")
            }
            _ => anyhow!("cannot start sbatch: {error}"),
        })?;
        // An sbatch that refuses its options reads no script, and its status says more than the closed pipe.
        let _ = sbatch.stdin.take().map(|mut input| input.write_all(self.script.as_bytes()));
        let output = sbatch.wait_with_output()?;
        if !output.status.success() {
            bail!("sbatch refused the job ({}); its own message is above", output.status);
        }
        Ok(String::from_utf8_lossy(&output.stdout).lines().rev().find_map(Submitted::parse))
    }
}

/// A job that Slurm has taken. Its number means something only on its own cluster.
pub struct Submitted {
    pub number: String,
    pub cluster: Option<String>,
}

impl Submitted {
    /// Reads `123`, `123;CLUSTER`, or the sentence that a site's wrapper prints in their place.
    fn parse(line: &str) -> Option<Submitted> {
        let (start, cluster) = line.split_once(';').or(line.split_once(" on cluster ")).unwrap_or((line, ""));
        let number = start.split_whitespace().last().filter(|word| word.bytes().all(|byte| byte.is_ascii_digit()))?;
        Some(Submitted {
            number: number.into(),
            cluster: Some(cluster.trim().to_owned()).filter(|name| !name.is_empty()),
        })
    }

    /// The options that make another job wait for this one. They must come last, to override the user's own.
    pub fn options_to_follow(&self) -> Vec<String> {
        let cluster = self.cluster.iter().map(|cluster| format!("--clusters={cluster}"));
        cluster.chain([format!("--dependency=afterok:{}", self.number)]).collect()
    }
}

impl fmt::Display for Submitted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.number)?;
        self.cluster.iter().try_for_each(|cluster| write!(formatter, " on {cluster}"))
    }
}

/// The most tasks that an array may have here, if scontrol says.
pub fn max_array_size() -> Option<u64> {
    let output = Command::new("scontrol").args(["show", "config"]).stderr(Stdio::null()).output().ok()?;
    let config = String::from_utf8_lossy(&output.stdout);
    config.lines().find_map(|line| line.strip_prefix("MaxArraySize")?.split_once('=')?.1.trim().parse().ok())
}

pub struct UserOptions {
    /// The value of `--array`. It may throttle the shards or run some again, but must not multiply the merge.
    array: Option<String>,
    /// The other options, which go to both the shards and the merge.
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
