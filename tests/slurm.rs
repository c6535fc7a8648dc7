//! What `subspan slurm` hands to sbatch, which is a mock here. `scripts/slurm-test.sh` uses the real one.
#![cfg(unix)]

use std::path::PathBuf;
use std::process::Command;

use crate::shards::{FROM_A_FILE, TABLE, assert_same_as_plain, run_plainly, sandbox_with};
use crate::support::{BINARY, Output, Sandbox, assert_mentions};

/// Keeps each call's arguments and script, numbers the jobs from 101, and refuses the job that `REFUSE` names.
const MOCK_SBATCH: &str = r#"#!/bin/sh
job=101
while [ -e "$job.sh" ]; do job=$((job + 1)); done
if [ "$job" = "$REFUSE" ]; then echo 'sbatch: error: invalid partition' >&2; exit 1; fi
printf '%s\0' "$@" >"$job.options"
cat >"$job.sh"
case " $* " in *" --quiet "* | *" -Q "* | *" --test-only "*) exit 0 ;; esac
echo "$job;cluster"
"#;

const AWKWARD: &str = "it's \"a\" $HOME `id` 100%j %%;*\n#é";

/// A sandbox whose `bin` holds the mock.
fn cluster() -> Sandbox {
    let sandbox = sandbox_with(FROM_A_FILE);
    // A shell copies it: while this process has a file open to write, another test's fork can keep it from running.
    sandbox.write("mock", MOCK_SBATCH);
    shell(&sandbox, "mkdir bin && cp mock bin/sbatch && chmod +x bin/sbatch", &[]);
    sandbox
}

fn shell(sandbox: &Sandbox, script: &str, args: &[&str]) {
    let mut shell = Command::new("sh");
    assert!(shell.args(["-c", script, "sh"]).args(args).current_dir(sandbox.path("")).status().unwrap().success());
}

/// `PROGRAM slurm ARGS`, with the mock first on the PATH.
fn slurm(sandbox: &Sandbox, program: impl Into<PathBuf>, args: &[&str]) -> Command {
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(program.into());
    command.arg("slurm").args(args).current_dir(sandbox.path("")).env("PATH", path).env_remove("REFUSE");
    command
}

#[track_caller]
fn exits_with(code: i32, command: &mut Command) -> Output {
    let output = Output::of(command);
    assert_eq!(output.code, Some(code), "{}", output.stderr);
    output
}

struct Job {
    script: String,
    options: Vec<String>,
}

impl Job {
    fn submitted(sandbox: &Sandbox, number: u32) -> Job {
        let options = sandbox.read(&format!("{number}.options")).split_terminator('\0').map(String::from).collect();
        Job { script: sandbox.read(&format!("{number}.sh")), options }
    }

    /// What sbatch would take: the last word on the command line, or else in the script's directives.
    fn setting(&self, name: &str) -> Option<&str> {
        let comments = self.script.lines().take_while(|line| line.starts_with('#'));
        let directives = comments.filter_map(|line| line.strip_prefix("#SBATCH "));
        directives.chain(self.options.iter().map(String::as_str)).filter_map(|word| word.strip_prefix(name)).last()
    }

    /// Slurm joins the working folder to the log's name, and only then fills in the `%` patterns.
    fn log(&self, task: &str) -> PathBuf {
        let pattern = PathBuf::from(self.setting("--chdir=").unwrap()).join(self.setting("--output=").unwrap());
        let parts = pattern.to_str().unwrap().split("%%").map(|part| part.replace("%a", task).replace("%j", "101"));
        Vec::from_iter(parts).join("%").into()
    }

    /// Runs the script as a node would, with these variables alone.
    fn run(&self, variables: &[(&str, &str)]) -> Output {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &self.script]).current_dir(self.setting("--chdir=").unwrap());
        exits_with(0, shell.env_clear().envs(variables.iter().copied()))
    }
}

#[test]
fn the_scripts_give_the_plain_bytes_whatever_the_paths_hold() {
    let sandbox = cluster();
    let [program, file, out] = ["subspan", "job.toml", "out"].map(|name| format!("{AWKWARD}/{name}"));
    sandbox.write(&file, FROM_A_FILE);
    sandbox.write(&format!("{AWKWARD}/table.csv"), TABLE);
    shell(&sandbox, r#"cp "$1" "$2""#, &[BINARY, &program]);
    let sets = ["--set", "seed=9", "--set", "title=it's \"$HOME\" `id`"];
    let args = [&[&file, "--shards", "3", "--out", &out][..], &sets].concat();
    exits_with(0, &mut slurm(&sandbox, sandbox.path(&program), &args));

    let (array, merge) = (Job::submitted(&sandbox, 101), Job::submitted(&sandbox, 102));
    for task in ["2", "0", "1"] {
        array.run(&[("SLURM_ARRAY_TASK_ID", task)]);
    }
    assert_mentions(&array.run(&[("SLURM_ARRAY_TASK_ID", "1")]).stderr, &["resuming"]);
    merge.run(&[]);
    run_plainly(&sandbox, &sets);
    assert_same_as_plain(&sandbox, &out);
    assert_mentions(&sandbox.read(&format!("{out}/run.json")), &[r#"it's \"$HOME\" `id`"#]);
}

#[test]
fn the_logs_go_in_the_results_folder_whatever_its_name_holds() {
    let sandbox = cluster();
    exits_with(0, &mut slurm(&sandbox, BINARY, &["job.toml", "--shards", "3", "--out", AWKWARD]));
    let logs = sandbox.path(AWKWARD).join("logs").canonicalize().unwrap();
    assert_eq!(Job::submitted(&sandbox, 101).log("2"), logs.join("shard-2.log"));
    assert_eq!(Job::submitted(&sandbox, 102).log(""), logs.join("merge.log"));
}

#[test]
fn a_folder_that_slurm_cannot_log_to_is_refused() {
    // Slurm drops a backslash from a log's path, and the task then dies without a word.
    let sandbox = cluster();
    let output = exits_with(2, &mut slurm(&sandbox, BINARY, &["job.toml", "--shards", "3", "--out", r"a\b"]));
    assert_mentions(&output.stderr, &["backslash"]);
    assert!(!sandbox.path("101.sh").exists());
}

#[test]
fn the_merge_waits_for_an_array_that_can_be_requeued() {
    let sandbox = cluster();
    let output = exits_with(0, &mut slurm(&sandbox, BINARY, &["job.toml", "--shards", "25"]));
    assert_mentions(&output.stdout, &["job 101", "job 102"]);
    assert_mentions(&output.stderr, &["only 20 blocks", "results/job"]);
    let (array, merge) = (Job::submitted(&sandbox, 101), Job::submitted(&sandbox, 102));
    assert_eq!((array.setting("--array="), array.setting("--dependency=")), (Some("0-24"), None));
    assert_eq!((array.setting("--requeue"), array.setting("--open-mode=")), (Some(""), Some("append")));
    assert_eq!((merge.setting("--array="), merge.setting("--dependency=")), (None, Some("afterok:101")));
    assert_eq!(merge.setting("--kill-on-invalid-dep="), Some("yes"));
}

#[test]
fn sbatch_options_reach_both_jobs_but_the_merge_is_never_an_array() {
    let common = ["--time=2:00:00", "-c", "8", "--account=lab", "--comment", AWKWARD];
    for throttle in [&["--array=0-3%2"][..], &["--array", "0-3%2"], &["-a", "0-3%2"], &["-a0-3%2"]] {
        let (sandbox, given) = (cluster(), [throttle, &common].concat());
        exits_with(0, &mut slurm(&sandbox, BINARY, &[&["job.toml", "--shards", "4", "--"][..], &given].concat()));
        let (array, merge) = (Job::submitted(&sandbox, 101).options, Job::submitted(&sandbox, 102).options);
        assert_eq!(array[array.len() - common.len() - 1..], [&common[..], &["--array=0-3%2"]].concat());
        assert!(merge.windows(common.len()).any(|options| options == common), "{merge:?}");
        assert!(!merge.iter().any(|option| throttle.contains(&option.as_str())), "{merge:?}");
    }
}

#[test]
fn threads_follow_the_allocation() {
    let sandbox = cluster();
    shell(&sandbox, r#"cp "$1" subspan"#, &[BINARY]);
    exits_with(0, &mut slurm(&sandbox, sandbox.path("subspan"), &["job.toml", "--shards", "2"]));
    // The program gives way to one that prints its arguments.
    shell(&sandbox, r#"rm subspan && printf '#!/bin/sh\necho "$@"\n' >subspan && chmod +x subspan"#, &[]);
    let (task, node) = (("SLURM_CPUS_PER_TASK", "6"), ("SLURM_CPUS_ON_NODE", "48"));
    for (variables, threads) in [(&[task, node][..], 6), (&[node], 48), (&[], 1)] {
        let arguments = Job::submitted(&sandbox, 101).run(variables).stdout.replace('\n', " ");
        assert_mentions(&arguments, &[&format!("--threads {threads} ")]);
    }
}

#[test]
fn a_dry_run_prints_the_scripts_and_does_nothing() {
    let (sandbox, args) = (cluster(), ["job.toml", "--shards", "3", "--out", AWKWARD]);
    let dry = [&args[..], &["--dry-run", "--", "--time=5"]].concat();
    let printed = exits_with(0, &mut slurm(&sandbox, BINARY, &dry)).stdout;
    assert!(!sandbox.path("101.sh").exists() && !sandbox.path(AWKWARD).exists());
    exits_with(0, &mut slurm(&sandbox, BINARY, &args));
    assert_mentions(&printed, &[&sandbox.read("101.sh"), &sandbox.read("102.sh"), "--time=5", "afterok"]);
}

#[test]
fn a_bad_experiment_is_refused_before_anything_is_submitted() {
    let sandbox = cluster();
    let output = exits_with(2, &mut slurm(&sandbox, BINARY, &["job.toml", "--shards", "3", "--set", "trails=5"]));
    assert_mentions(&output.stderr, &["trails"]);
    exits_with(2, &mut slurm(&sandbox, BINARY, &["job.toml", "--shards", "0"]));
    assert!(!sandbox.path("101.sh").exists());
}

#[test]
fn a_missing_or_refusing_sbatch_is_explained() {
    let (sandbox, args) = (cluster(), ["job.toml", "--shards", "3"]);
    let missing = exits_with(1, slurm(&sandbox, BINARY, &args).env("PATH", sandbox.path("nothing")));
    assert_mentions(&missing.stderr, &["sbatch is not on the PATH", "--dry-run"]);

    let no_array = exits_with(1, slurm(&sandbox, BINARY, &args).env("REFUSE", "101"));
    assert_mentions(&no_array.stderr, &["invalid partition", "sbatch refused"]);
    assert_eq!(no_array.stdout, "");

    let no_merge = exits_with(1, slurm(&sandbox, BINARY, &args).env("REFUSE", "102"));
    assert_mentions(&no_merge.stdout, &["job 101"]);
    assert_mentions(&no_merge.stderr, &["shards were submitted", "subspan merge"]);
}

fn submitted_with(sandbox: &Sandbox, code: i32, options: &[&str]) -> Output {
    exits_with(code, &mut slurm(sandbox, BINARY, &[&["job.toml", "--shards", "4", "--"][..], options].concat()))
}

#[test]
fn the_merge_goes_to_the_cluster_that_took_the_array() {
    let sandbox = cluster();
    assert_mentions(&submitted_with(&sandbox, 0, &["--clusters=other,cluster"]).stdout, &["job 101 on cluster"]);
    assert_eq!(Job::submitted(&sandbox, 101).setting("--clusters="), Some("other,cluster"));
    assert_eq!(Job::submitted(&sandbox, 102).setting("--clusters="), Some("cluster"));
}

#[test]
fn an_array_is_never_left_without_its_merge_in_silence() {
    for quiet in ["--quiet", "-Q"] {
        let sandbox = cluster();
        submitted_with(&sandbox, 0, &[quiet]);
        assert_eq!(Job::submitted(&sandbox, 102).setting("--dependency="), Some("afterok:101"));
    }
    assert_mentions(&submitted_with(&cluster(), 1, &["--test-only"]).stderr, &["no merge job", "subspan merge"]);
}

#[test]
fn an_array_of_the_users_own_must_finish_the_job() {
    let sandbox = cluster();
    for array in ["--array=1-4", "--array=0-2", "--arr=0-3:2", "-a0,1,3%2", "--array=x", "--array=0-99999999999"] {
        assert_mentions(&submitted_with(&sandbox, 2, &[array]).stderr, &["--array=0-3%N"]);
    }
    assert!(!sandbox.path("101.sh").exists());
    sandbox.succeeds(&["run", "job.toml", "--shard", "2/4"]);
    submitted_with(&sandbox, 0, &["-a0,1,3%2"]);
}

#[test]
fn more_shards_than_an_array_may_have_get_a_remedy() {
    let sandbox = cluster();
    shell(&sandbox, r#"printf '#!/bin/sh\necho "MaxArraySize   = 3"\n' >bin/scontrol && chmod +x bin/scontrol"#, &[]);
    let refused =
        |shards| exits_with(1, slurm(&sandbox, BINARY, &["job.toml", "--shards", shards]).env("REFUSE", "101"));
    assert_mentions(&refused("4").stderr, &["MaxArraySize of 3", "--shards 3"]);
    assert!(!refused("3").stderr.contains("MaxArraySize"));
}
