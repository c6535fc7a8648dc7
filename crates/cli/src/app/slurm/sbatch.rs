//! The calls to Slurm's own programs.

use std::fmt;
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow, bail};
use subspan_message::shell_word;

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

    /// What makes another job wait for this one. They must come last, to override the user's own.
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
