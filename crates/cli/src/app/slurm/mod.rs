//! `slurm`: a job array of shards, and a merge job that waits for it. Slurm does all of the scheduling.

mod sbatch;

use std::path::{self, Path};

use anyhow::{Result, anyhow};
use subspan_engine::{Planner, Registry};
use subspan_message::shell_word;
use subspan_runner::finished_shards;

use self::sbatch::{Job, Submitted, UserOptions, max_array_size};
use super::args::Slurm;
use super::console::{note, print_raw, print_text, print_text_if_open};
use super::error::bad_input;
use super::{launch, run};

/// The folder of Slurm's logs, within the results folder.
const LOGS: &str = "logs";

fn text_of(path: &Path) -> Result<String> {
    let not_text = |path| bad_input(format!("the path {path:?} is not UTF-8 text; rename it"));
    path::absolute(path)?.into_os_string().into_string().map_err(not_text)
}

pub fn submit(args: &Slurm, registry: &Registry) -> Result<()> {
    let dir = args.out.clone().unwrap_or_else(|| run::folder_for(&args.file, None));
    let (_, plan) = run::plan(&mut Planner::new(registry), &args.file, &args.overrides)?;
    subspan_results::check_folder(&dir, plan.outline(), plan.figures(), plan.input_paths())?;
    let options = UserOptions::parse(&args.sbatch);
    options.check_array(args.shards, || finished_shards(&dir, &plan, args.shards, &launch::program()))?;
    if args.shards > plan.blocks() {
        note(&format!(
            "the job has only {} blocks, so some of the {} shards will have nothing to do",
            plan.blocks(),
            args.shards
        ));
    }

    let word_of = |path: &Path| text_of(path).map(|text| shell_word(&text));
    let (command, file, out) = (launch::command()?, word_of(&args.file)?, word_of(&dir)?);
    let mut program = word_of(command[0].as_ref())?;
    program.extend(command[1..].iter().map(|word| format!(" {}", shell_word(&word.to_string_lossy()))));
    let plugins = launch::plugins().iter().map(|file| Ok(format!(" --plugin {}", word_of(file)?)));
    let plugins = plugins.collect::<Result<String>>()?;
    let sets = String::from_iter(args.overrides.set.iter().map(|set| format!(" --set {}", shell_word(set))));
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
    let job_options = |log: &str| {
        ["--parsable".to_owned(), format!("--chdir={folder}"), format!("--output={}/{log}", folder.replace('%', "%%"))]
    };
    let shards = Job {
        options: [&job_options("shard-%a.log")[..], &options.for_shards()].concat(),
        script: script(
            "subspan",
            &format!("#SBATCH --array=0-{last}"),
            format!("run {file} --out {out}{plugins}{sets} --shard \"$SLURM_ARRAY_TASK_ID/{count}\""),
        ),
    };
    let merge = |array: &Submitted| Job {
        options: [&job_options("merge.log")[..], &options.others, &array.options_to_follow()].concat(),
        script: script("subspan-merge", "#SBATCH --kill-on-invalid-dep=yes", format!("merge {out}")),
    };
    if args.dry_run {
        let array = Submitted { number: "ARRAY_JOB_ID".into(), cluster: None };
        return print_raw(&format!("{}\n{}", shards.describe(), merge(&array).describe()));
    }

    std::fs::create_dir_all(&logs).map_err(|error| anyhow!("cannot make the folder {}: {error}", logs.display()))?;
    let by_hand = format!("once they end, run `subspan merge {out}`");
    let array = shards.submit().map_err(|error| anyhow!("{error}{}", size_remedy(count)))?.ok_or_else(|| {
        anyhow!("sbatch printed no job number, so no merge job was submitted. If the shards were, then {by_hand}")
    })?;
    print_text_if_open(&format!("job {array}: {count} shards"))?;
    let merging = merge(&array)
        .submit()
        .and_then(|merging| merging.ok_or_else(|| anyhow!("sbatch printed no job number for the merge")))
        .map_err(|error| anyhow!("{error}. The shards were submitted; {by_hand}"))?;
    note(&format!("the results will be in {}, and Slurm's logs in {}", dir.display(), logs.display()));
    print_text(&format!("job {merging}: merge, after job {array}"))
}

/// What to add when sbatch refuses an array of `count` tasks, if its size may be why.
fn size_remedy(count: u64) -> String {
    const USUAL_LIMIT: u64 = 1001;
    let (limit, whose) = max_array_size().map_or((USUAL_LIMIT, "Slurm's usual"), |limit| (limit, "this cluster's"));
    match count > limit {
        true => {
            format!(". {count} shards are more than {whose} MaxArraySize of {limit}; give --shards {limit} or fewer")
        }
        false => String::new(),
    }
}
