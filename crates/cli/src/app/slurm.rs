//! `slurm`: a job array of shards, and a merge job that waits for it. Slurm does all of the scheduling.

use std::io::{ErrorKind, Write};
use std::path::{self, Path};
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow, bail};
use subspan_projection::host::Registry;
use subspan_runner::Planner;

use super::args::Slurm;
use super::console::{note, say, say_in_passing};
use super::{bad_input, run};

/// The folder of Slurm's logs, within the results folder.
const LOGS: &str = "logs";

/// Users' text as one word of a shell script.
fn quote(word: &str) -> Result<String> {
    Ok(shlex::try_quote(word).map_err(|_| bad_input(format!("{word:?} cannot be put in a shell script")))?.into_owned())
}

fn text_of(path: &Path) -> Result<String> {
    let not_text = |path| bad_input(format!("the path {path:?} is not UTF-8 text; rename it"));
    path::absolute(path)?.into_os_string().into_string().map_err(not_text)
}

/// One call of sbatch.
struct Job {
    options: Vec<String>,
    script: String,
}

impl Job {
    fn describe(&self) -> Result<String> {
        let options = self.options.iter().map(|option| quote(option)).collect::<Result<Vec<_>>>()?;
        // A quoted line break would end the comment.
        Ok(format!("{}# Submitted with: sbatch {}\n", self.script, options.join(" ").replace('\n', "\n# ")))
    }

    /// Returns the job's number.
    fn submit(&self) -> Result<String> {
        let spawned = Command::new("sbatch").args(&self.options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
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
        let printed = String::from_utf8_lossy(&output.stdout);
        let is_number = |word: &&str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
        let number =
            printed.lines().rev().find_map(|line| line.split(';').next()?.split_whitespace().last().filter(is_number));
        number.map(String::from).ok_or_else(|| anyhow!("sbatch printed no job number, but {printed:?}"))
    }
}

/// The user's options without `--array`, which may throttle the shards but must not multiply the merge.
fn without_array(options: &[String]) -> Vec<String> {
    let (mut kept, mut options) = (Vec::new(), options.iter());
    while let Some(option) = options.next() {
        if option == "--array" || option == "-a" {
            options.next();
        } else if !option.starts_with("--array=") && !option.starts_with("-a") {
            kept.push(option.clone());
        }
    }
    kept
}

pub fn submit(args: &Slurm, registry: &Registry) -> Result<()> {
    let dir = args.out.clone().unwrap_or_else(|| run::folder_for(&args.file, None));
    let plan = run::plan(&mut Planner::new(registry), &args.file, &args.overrides)?;
    run::check_out(&dir, plan.figures())?;
    if args.shards > plan.blocks() {
        note(&format!(
            "the job has only {} blocks, so some of the {} shards will have nothing to do",
            plan.blocks(),
            args.shards
        ));
    }

    let (program, file, out) =
        (quote(&text_of(&std::env::current_exe()?)?)?, quote(&text_of(&args.file)?)?, quote(&text_of(&dir)?)?);
    let sets =
        args.overrides.set.iter().map(|set| Ok(format!(" --set {}", quote(set)?))).collect::<Result<String>>()?;
    let (count, last, logs) = (args.shards, args.shards - 1, dir.join(LOGS));
    let threads = r#"--threads "${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}""#;
    let script = |name: &str, directives: &str, command: String| {
        format!(
            "#!/bin/sh\n#SBATCH --job-name={name}\n#SBATCH --open-mode=append\n#SBATCH --requeue\n{directives}\nexec {program} {command} {threads}\n"
        )
    };
    let folder = text_of(&logs)?;
    if folder.contains('\\') {
        return Err(bad_input(format!(
            "Slurm cannot write logs to {folder}, which has a backslash; choose another --out"
        )));
    }
    // Slurm expands % patterns in the whole path of a log.
    let own = |log: &str| {
        ["--parsable".to_owned(), format!("--chdir={folder}"), format!("--output={}/{log}", folder.replace('%', "%%"))]
    };
    let shards = Job {
        options: [&own("shard-%a.log")[..], &args.sbatch].concat(),
        script: script(
            "subspan",
            &format!("#SBATCH --array=0-{last}"),
            format!("run {file} --out {out}{sets} --shard \"$SLURM_ARRAY_TASK_ID/{count}\""),
        ),
    };
    let merge = |array: &str| Job {
        options: [&own("merge.log")[..], &without_array(&args.sbatch), &[format!("--dependency=afterok:{array}")]]
            .concat(),
        script: script("subspan-merge", "#SBATCH --kill-on-invalid-dep=yes", format!("merge {out}")),
    };
    if args.dry_run {
        return say(&format!("{}\n{}", shards.describe()?, merge("ARRAY_JOB_ID").describe()?));
    }

    std::fs::create_dir_all(&logs).map_err(|error| anyhow!("cannot make the folder {}: {error}", logs.display()))?;
    let array = shards.submit()?;
    say_in_passing(&format!("job {array}: {count} shards"))?;
    let merging = merge(&array)
        .submit()
        .map_err(|error| anyhow!("{error}. The shards were submitted; once they end, run `subspan merge {out}`"))?;
    note(&format!("the results will be in {}, and Slurm's logs in {}", dir.display(), logs.display()));
    say(&format!("job {merging}: merge, after job {array}"))
}
