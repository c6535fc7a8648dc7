//! No finished work is lost, and no stale work is used.
#![cfg(unix)]

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::shards::{
    FROM_A_FILE, NEWER_HEADER, ONE_POINT, TABLE, assert_same_as_plain, run_another_build, run_plainly, sandbox_with,
    saved_blocks,
};
use crate::support::{BINARY, Output, Sandbox, assert_mentions};

const RUN: &[&str] = &["run", "job.toml", "--out", "out"];
const PROGRESS: &str = "out/progress.jsonl";

/// A run on one thread, in the background. It ends with the test, even a failed one.
struct Running<'a> {
    sandbox: &'a Sandbox,
    child: Child,
}

impl<'a> Running<'a> {
    fn start(sandbox: &'a Sandbox, more: &[&str]) -> Self {
        let mut command = sandbox.command(&[RUN, &["--threads", "1"], more].concat());
        Running { sandbox, child: command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap() }
    }

    /// Waits until a file holds more than so many blocks, or the run ends.
    fn wait_for_more_than(&mut self, blocks: usize, file: &str) {
        let lines = || fs::read(self.sandbox.path(file)).map_or(0, |text| text.iter().filter(|&&c| c == b'\n').count());
        while lines() <= 1 + blocks && self.child.try_wait().unwrap().is_none() {
            sleep(Duration::from_millis(5));
        }
    }

    /// Returns how the run ended, and its standard error.
    fn stop(mut self, signal: &str) -> (ExitStatus, String) {
        if self.child.try_wait().unwrap().is_none() {
            let kill = format!("kill -s {signal} {}", self.child.id());
            Command::new("sh").args(["-c", &kill]).status().unwrap();
        }
        let stderr = std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        (self.child.wait().unwrap(), stderr)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn sandbox_with_trials(trials: u64) -> Sandbox {
    sandbox_with(&ONE_POINT.replace("trials = 5207", &format!("trials = {trials}")))
}

/// Disturbs a run, finishes it, and compares it with a plain one.
///
/// `disturb` returns `None` if the run got to its end first, and is then given a longer one. So every disturbance
/// lands in the middle of the work, on a machine of any speed.
fn assert_survives(mut trials: u64, disturb: impl Fn(&Sandbox) -> Option<()>) {
    let sandbox = loop {
        let sandbox = sandbox_with_trials(trials);
        if disturb(&sandbox).is_some() {
            break sandbox;
        }
        trials *= 2;
        assert!(trials < 10_000_000, "no run was caught with work both saved and left to do");
    };
    assert_resumes(&sandbox, saved_blocks(&sandbox, PROGRESS).len());
}

/// How many blocks the job has, if some of them are still to do.
fn unfinished(sandbox: &Sandbox) -> Option<usize> {
    let text = fs::read_to_string(sandbox.path(PROGRESS)).ok()?;
    let header: serde_json::Value = serde_json::from_str(text.lines().next()?).ok()?;
    let total = header["record"]["job"]["blocks"].as_u64().unwrap() as usize;
    (saved_blocks(sandbox, PROGRESS).len() < total).then_some(total)
}

#[track_caller]
fn assert_resumes(sandbox: &Sandbox, saved: usize) {
    assert!(saved > 0, "nothing was saved");
    assert_mentions(&sandbox.succeeds(RUN).stderr, &[&format!("resuming in out: {saved} of ")]);
    assert!(!sandbox.path(PROGRESS).exists());
    run_plainly(sandbox, &[]);
    assert_same_as_plain(sandbox, "out");
}

#[test]
fn twenty_kills_at_random_moments_change_no_byte() {
    assert_survives(60_000, |sandbox| {
        let (mut rng, mut saved) = (ChaCha8Rng::seed_from_u64(1), Vec::new());
        for kill in 0..20 {
            let mut run = Running::start(sandbox, &[]);
            // Some kills follow a save. The others fall on the start, the reading of saved work, or unsaved trials.
            let waits_for_a_save = kill % 3 == 1;
            if waits_for_a_save {
                run.wait_for_more_than(saved.len(), PROGRESS);
            }
            sleep(Duration::from_secs_f64(0.25 * rng.random::<f64>().powi(3)));
            let (status, stderr) = run.stop("KILL");
            assert!(status.success() || status.signal() == Some(9), "{status}: {stderr}");
            let now = saved_blocks(sandbox, PROGRESS);
            if sandbox.path("out/results.csv").exists() || (!now.is_empty() && unfinished(sandbox).is_none()) {
                return None;
            }
            // A block holds the time that it took, so one that was computed again would differ.
            assert!(now.starts_with(&saved), "kill {kill} lost saved work");
            assert!(now.len() > saved.len() || !waits_for_a_save);
            assert!(now.iter().enumerate().all(|(index, block)| block["index"] == index), "a block was run twice");
            saved = now;
        }
        Some(())
    });
}

#[test]
fn ctrl_c_and_sigterm_save_and_the_same_command_resumes() {
    assert_survives(25_000, |sandbox| {
        let mut before = 0;
        for signal in ["INT", "TERM"] {
            let mut run = Running::start(sandbox, &[]);
            run.wait_for_more_than(before, PROGRESS);
            let (status, stderr) = run.stop(signal);
            let (total, saved) = (unfinished(sandbox)?, saved_blocks(sandbox, PROGRESS).len());
            assert_eq!(status.code(), Some(1), "{signal}: {stderr}");
            assert_mentions(&stderr, &["interrupted", &format!(" {saved} of {total} blocks saved")]);
            assert_eq!(stderr.contains(&format!("resuming in out: {before} of {total}")), before > 0, "{stderr}");
            assert!(!sandbox.path("out/results.csv").exists());
            before = saved;
        }
        Some(())
    });
}

#[test]
fn a_second_run_on_a_folder_and_shard_is_refused_while_the_first_lives() {
    // The first run is far too long to end by itself, and the second is short.
    let (sandbox, short) = (sandbox_with_trials(10_000_000), ["--set", "trials=4"]);
    for (shard, file) in [(&[][..], PROGRESS), (&["--shard", "0/2"], "out/shards/0-of-2.jsonl")] {
        let mut first = Running::start(&sandbox, shard);
        first.wait_for_more_than(0, file);
        let saved = saved_blocks(&sandbox, file);
        for fresh in [&[][..], &["--fresh"]] {
            sandbox.refuses(&[RUN, &short, shard, fresh].concat(), &["another run", file]);
        }
        assert!(saved_blocks(&sandbox, file).starts_with(&saved));
        sandbox.succeeds(&[RUN, &short, &["--shard", "1/2"]].concat());

        assert_eq!(first.stop("KILL").0.signal(), Some(9));
        sandbox.succeeds(&[RUN, &short, shard].concat());
    }
}

/// Runs with writes failing beyond so many 512-byte blocks of a file, as they do on a full disk.
fn run_with_file_limit(sandbox: &Sandbox, limit: u32, more: &[&str]) -> String {
    let script = format!(r#"trap '' XFSZ; ulimit -f {limit}; exec "$0" "$@""#);
    let mut shell = Command::new("sh");
    let output = Output::of(shell.args(["-c", &script, BINARY]).args(RUN).args(more).current_dir(sandbox.path("")));
    assert_eq!(output.code, Some(1), "{}", output.stderr);
    output.stderr
}

#[test]
fn a_failure_to_save_keeps_what_was_saved() {
    let (sandbox, file) = (sandbox_with(ONE_POINT), "out/shards/0-of-1.jsonl");
    let mut saved = Vec::new();
    for limit in [8, 20] {
        assert_mentions(&run_with_file_limit(&sandbox, limit, &["--shard", "0/1"]), &["cannot save", file]);
        let now = saved_blocks(&sandbox, file);
        assert!(now.len() > saved.len() && now.starts_with(&saved));
        saved = now;
    }
    let stderr = sandbox.succeeds(&[RUN, &["--shard", "0/1"]].concat()).stderr;
    assert_mentions(&stderr, &[&format!("resuming in out: {} of 60", saved.len())]);
    sandbox.succeeds(&["merge", "out"]);
    run_plainly(&sandbox, &[]);
    assert_same_as_plain(&sandbox, "out");
}

#[test]
fn a_failure_to_write_the_results_keeps_every_block_and_the_earlier_results() {
    let sandbox = sandbox_with(&FROM_A_FILE.replace("figure = []", "figure = [{ name = 'kl', kind = 'bars' }]"));
    sandbox.succeeds(&[RUN, &["--set", "seed=9"]].concat());
    let earlier = sandbox.read("out/results.csv");
    // The blocks fit in 16 KiB, and the figure does not.
    assert_mentions(&run_with_file_limit(&sandbox, 32, &[]), &["cannot write"]);
    assert_eq!(sandbox.read("out/results.csv"), earlier);
    assert_resumes(&sandbox, 20);
    assert_ne!(sandbox.read("out/results.csv"), earlier);
}

/// A run that was stopped after 12 of its 20 blocks. A whole run saves just what the only shard of one does.
fn stopped_run() -> Sandbox {
    let sandbox = sandbox_with(FROM_A_FILE);
    sandbox.succeeds(&["run", "job.toml", "--out", "whole", "--shard", "0/1"]);
    let whole = sandbox.read("whole/shards/0-of-1.jsonl");
    sandbox.write(PROGRESS, String::from_iter(whole.split_inclusive('\n').take(1 + 12)));
    sandbox
}

#[test]
fn a_torn_or_corrupted_block_is_computed_again() {
    let damages: [fn(&mut [String]); 5] = [
        |lines| lines[12].truncate(60),
        |lines| lines[12] = lines[12].trim_end().into(),
        |lines| lines[12] = "\0".repeat(4096),
        |lines| lines[5] = format!("{}\n", &lines[5][..60]),
        // It is still JSON, and only its checksum shows the change.
        |lines| lines[5] = lines[5].replace("\"means\":[", "\"means\":[-"),
    ];
    for damage in damages {
        let sandbox = stopped_run();
        let mut lines: Vec<String> = sandbox.read(PROGRESS).split_inclusive('\n').map(String::from).collect();
        damage(&mut lines);
        sandbox.write(PROGRESS, lines.concat());
        assert_resumes(&sandbox, 11);
    }
}

#[test]
fn a_torn_header_starts_the_run_over() {
    let sandbox = stopped_run();
    sandbox.write(PROGRESS, &sandbox.read(PROGRESS)[..100]);
    assert_started_over(&sandbox, &sandbox.succeeds(RUN), &[]);
}

#[track_caller]
fn assert_started_over(sandbox: &Sandbox, output: &Output, notice: &[&str]) {
    assert_mentions(&output.stderr, notice);
    assert!(!output.stderr.contains("resuming"), "{}", output.stderr);
    run_plainly(sandbox, &[]);
    assert_same_as_plain(sandbox, "out");
}

#[test]
fn a_changed_experiment_starts_afresh() {
    let sandbox = stopped_run();
    sandbox.write("job.toml", format!("seed = 9{FROM_A_FILE}"));
    assert_started_over(&sandbox, &sandbox.succeeds(RUN), &["starting afresh", "another experiment"]);
}

#[test]
fn other_experiments_in_between_lose_no_saved_work() {
    let sandbox = stopped_run();
    for seed in ["seed=8", "seed=9"] {
        sandbox.succeeds(&[RUN, &["--set", seed]].concat());
        sandbox.succeeds(&["run", "job.toml", "--out", "whole", "--shard", "0/1", "--set", seed]);
    }
    assert_resumes(&sandbox, 12);
    assert!(!sandbox.path("out/set-aside").exists());
    let again = sandbox.succeeds(&["run", "job.toml", "--out", "whole", "--shard", "0/1"]);
    assert_mentions(&again.stderr, &["resuming in whole: 20 of 20"]);
    sandbox.succeeds(&["merge", "whole"]);
    assert_same_as_plain(&sandbox, "whole");
}

#[test]
fn work_that_was_set_aside_does_not_replace_more_of_the_same() {
    let sandbox = stopped_run();
    sandbox.succeeds(&[RUN, &["--set", "seed=9"]].concat());
    sandbox.write(PROGRESS, sandbox.read("whole/shards/0-of-1.jsonl"));
    assert_resumes(&sandbox, 20);
}

#[test]
fn fresh_does_not_take_back_work_that_was_set_aside() {
    let sandbox = stopped_run();
    assert_mentions(&sandbox.succeeds(&[RUN, &["--set", "seed=9"]].concat()).stderr, &["out/set-aside/progress-"]);
    assert_started_over(&sandbox, &sandbox.succeeds(&[RUN, &["--fresh"]].concat()), &[]);
    assert!(!sandbox.path("out/set-aside").exists());
}

#[test]
fn a_changed_input_file_starts_afresh() {
    let sandbox = stopped_run();
    sandbox.write("table.csv", TABLE.replace("3,5,7", "3,5,9"));
    assert_started_over(&sandbox, &sandbox.succeeds(RUN), &["starting afresh", "input files"]);
}

#[test]
fn another_shards_work_is_replaced_with_a_notice() {
    let sandbox = sandbox_with(FROM_A_FILE);
    sandbox.succeeds(&["run", "job.toml", "--out", "half", "--shard", "0/2"]);
    sandbox.write(PROGRESS, sandbox.read("half/shards/0-of-2.jsonl"));
    assert_started_over(&sandbox, &sandbox.succeeds(RUN), &["starting afresh", "another shard"]);
}

#[test]
fn a_changed_executable_starts_afresh() {
    let sandbox = stopped_run();
    assert_started_over(&sandbox, &run_another_build(&sandbox, RUN), &["starting afresh", "another build"]);
}

#[test]
fn edits_that_change_no_number_keep_the_saved_work() {
    let sandbox = stopped_run();
    let edited = FROM_A_FILE
        .replace("figure = []", "figure = [{ name = 'kl', kind = 'bars' }]")
        .replace(r#""gaussian""#, "'gaussian', legend = 'New legend'");
    sandbox.write("job.toml", format!("# A remark.\ntitle = 'New title'\nmemory_gb = 3{edited}"));
    sandbox.write("table.csv", TABLE);
    assert_resumes(&sandbox, 12);
    assert_mentions(&sandbox.read("out/report.html"), &["New title", "New legend"]);
}

#[test]
fn a_command_of_several_files_resumes_past_those_that_were_finished() {
    let sandbox = stopped_run();
    sandbox.write("out/job/progress.jsonl", sandbox.read(PROGRESS));
    sandbox.write("second.toml", ONE_POINT.replace("trials = 5207", "trials = 10_000_000"));
    let mut run = Running::start(&sandbox, &["second.toml"]);
    run.wait_for_more_than(0, "out/second/progress.jsonl");
    assert_eq!(run.stop("INT").0.code(), Some(1));

    sandbox.write("second.toml", FROM_A_FILE);
    assert_mentions(&sandbox.succeeds(&[RUN, &["second.toml"]].concat()).stderr, &["resuming in out/job: 20 of 20"]);
    assert!(!sandbox.path("out/job/progress.jsonl").exists());
}

#[test]
fn fresh_starts_over() {
    let sandbox = stopped_run();
    assert_started_over(&sandbox, &sandbox.succeeds(&[RUN, &["--fresh"]].concat()), &[]);
}

#[test]
fn saved_work_of_a_newer_format_is_kept_until_fresh_is_given() {
    let sandbox = sandbox_with(FROM_A_FILE);
    sandbox.write(PROGRESS, NEWER_HEADER);
    sandbox.refuses(RUN, &["newer", "--fresh"]);
    assert_eq!(sandbox.read(PROGRESS), NEWER_HEADER);
    assert_started_over(&sandbox, &sandbox.succeeds(&[RUN, &["--fresh"]].concat()), &[]);
}

#[test]
fn someone_elses_progress_file_is_never_overwritten() {
    let sandbox = sandbox_with(FROM_A_FILE);
    sandbox.write(PROGRESS, "{\"epoch\":1}\n");
    sandbox.refuses(&[RUN, &["--fresh"]].concat(), &[PROGRESS, "not subspan's"]);
    assert_eq!(sandbox.read(PROGRESS), "{\"epoch\":1}\n");
}
