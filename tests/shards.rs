//! The answer does not depend on how the work is cut up, and `merge` takes only a complete set of one job.

use std::fs;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::support::{Sandbox, assert_mentions};

/// One sweep point. Its groups are of unequal sizes and hold three blocks each, so the order of joining shows.
pub const ONE_POINT: &str = r#"
trials = 5207
k = [1, 2]
metrics = ["kl", "rmse"]
baseline = "pca"
data = { kind = "shifted", n = 6, n_test = 3, d = 4 }
projection = [{ kind = "pca" }, { kind = "gaussian" }]
figure = []
"#;

/// More points than a block holds, with sds that each trial fits for itself.
const SWEEP: &str = r#"
trials = 23
k = 2
metrics = ["kl", "nll"]
model = { noise_sd = "auto" }
data = { kind = "noisy-labels", design = "shifted", n = 12, n_test = 3, d = 4 }
projection = [{ kind = "pca" }, { kind = "gaussian" }]
sweep = { "data.shift" = ["stretch", "move"], "data.delta" = { from = 0, to = 4, steps = 17 } }
figure = []
"#;

/// It reads [`TABLE`] as `table.csv`, and has 20 blocks.
pub const FROM_A_FILE: &str = r#"
trials = 40
k = 1
model = { noise_sd = 1, prior_sd = 1 }
data = { kind = "files", train = "table.csv", target = "y", split = "5.." }
projection = [{ kind = "gaussian" }]
figure = []
"#;

pub const TABLE: &str = "a,b,y\n1,4,2\n2,1,3\n3,5,7\n4,2,1\n5,7,8\n6,3,4\n";

/// A whole header line, of a format that does not exist yet.
pub const NEWER_HEADER: &str = "{\"blake3\":\"7039039ca7d4e129\",\"record\":{\"format_version\":999}}\n";

/// A sandbox that holds `job.toml` and `table.csv`.
pub fn sandbox_with(experiment: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("job.toml", experiment);
    sandbox.write("table.csv", TABLE);
    sandbox
}

/// Runs `job.toml` undisturbed, into `plain`.
pub fn run_plainly(sandbox: &Sandbox, more: &[&str]) {
    sandbox.succeeds(&[&["run", "job.toml", "--out", "plain"], more].concat());
}

#[track_caller]
pub fn assert_same_as_plain(sandbox: &Sandbox, folder: &str) {
    for table in ["results.csv", "groups.csv"] {
        let plain = sandbox.read(&format!("plain/{table}"));
        assert!(plain.lines().count() > 1, "the plain {table} has no rows");
        assert!(sandbox.read(&format!("{folder}/{table}")) == plain, "{folder}/{table} is not the plain run's");
    }
}

/// The records of the whole block lines in a file of saved work.
pub fn saved_blocks(sandbox: &Sandbox, file: &str) -> Vec<serde_json::Value> {
    let text = fs::read_to_string(sandbox.path(file)).unwrap_or_default();
    let lines = text.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["record"].take()).collect()
}

/// Runs a copy of the binary that has one more byte.
#[cfg(unix)]
pub fn run_another_build(sandbox: &Sandbox, args: &[&str]) -> crate::support::Output {
    // A shell copies it: while this process has a file open to write, another test's fork can keep it from running.
    let script = r#"cp "$0" other && printf x >>other && exec ./other "$@""#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, crate::support::BINARY]).args(args).current_dir(sandbox.path(""));
    let output = crate::support::Output::of(&mut shell);
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    output
}

fn run_shard(sandbox: &Sandbox, folder: &str, shard: &str, more: &[&str]) -> String {
    sandbox.succeeds(&[&["run", "job.toml", "--out", folder, "--shard", shard], more].concat()).stderr
}

/// Runs each count of shards in a shuffled order, on various numbers of threads, and checks the shares and the merge.
fn assert_any_cut_agrees(experiment: &str, trials: u64, chunks: u64, blocks: usize, counts: &[usize]) {
    let (sandbox, mut rng) = (sandbox_with(experiment), ChaCha8Rng::seed_from_u64(1));
    run_plainly(&sandbox, &[]);
    for &count in counts {
        let (folder, mut order) = (format!("cut-{count}"), Vec::from_iter(0..count));
        order.shuffle(&mut rng);
        let mut all = Vec::new();
        for index in order {
            run_shard(&sandbox, &folder, &format!("{index}/{count}"), &["--threads", &(1 + index % 3).to_string()]);
            let share = saved_blocks(&sandbox, &format!("{folder}/shards/{index}-of-{count}.jsonl"));
            assert!((blocks / count..=blocks.div_ceil(count)).contains(&share.len()), "the share of {index}/{count}");
            all.extend(share);
        }
        assert_eq!(all.len(), blocks);
        assert_eq!(all.iter().map(|block| block["trials"].as_u64().unwrap()).sum::<u64>(), trials * chunks);
        assert!(!sandbox.path(&format!("{folder}/results.csv")).exists());
        sandbox.succeeds(&["merge", &folder]);
        assert_same_as_plain(&sandbox, &folder);
    }
}

#[test]
fn one_point_is_shared_fairly_and_merges_to_the_plain_bytes() {
    assert_any_cut_agrees(ONE_POINT, 5207, 1, 60, &[1, 2, 7]);
}

#[test]
fn a_sweep_is_shared_fairly_and_merges_to_the_plain_bytes() {
    assert_any_cut_agrees(SWEEP, 23, 2, 40, &[3, 11]);
}

#[test]
fn there_may_be_more_shards_than_blocks() {
    assert_any_cut_agrees(&FROM_A_FILE.replace("trials = 40", "trials = 3"), 3, 1, 3, &[8]);
    // After one trial, a random row has no standard error and a fixed row has 0.
    assert_any_cut_agrees(&FROM_A_FILE.replace("trials = 40", "trials = 1"), 1, 1, 1, &[3]);
}

#[test]
fn shards_may_run_at_once() {
    let sandbox = &sandbox_with(ONE_POINT);
    run_plainly(sandbox, &[]);
    std::thread::scope(|scope| {
        for index in 0..6 {
            scope.spawn(move || run_shard(sandbox, "new/out", &format!("{index}/6"), &[]));
        }
    });
    sandbox.succeeds(&["merge", "new/out"]);
    assert_same_as_plain(sandbox, "new/out");
}

#[test]
fn folders_copied_together_merge_without_the_input_files() {
    let sandbox = sandbox_with(FROM_A_FILE);
    run_plainly(&sandbox, &[]);
    for shard in ["2/3", "0/3", "1/3"] {
        let elsewhere = sandbox_with(FROM_A_FILE);
        run_shard(&elsewhere, "out", shard, &[]);
        sandbox.copy_in(&elsewhere.path("out"), "together");
    }
    for file in ["job.toml", "table.csv"] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    sandbox.succeeds(&["merge", "together"]);
    assert_same_as_plain(&sandbox, "together");
}

#[test]
fn merge_names_the_missing_and_the_unfinished_shards() {
    let sandbox = sandbox_with(FROM_A_FILE);
    run_plainly(&sandbox, &[]);
    sandbox.refuses(&["merge", "plain"], &["no saved shards"]);
    for shard in ["0/5", "2/5", "3/5"] {
        run_shard(&sandbox, "out", shard, &[]);
    }
    let whole = sandbox.read("out/shards/2-of-5.jsonl");
    sandbox.write("out/shards/2-of-5.jsonl", &whole[..whole.len() - 10]);
    sandbox.refuses(&["merge", "out"], &["missing shards: 1/5, 4/5;", "unfinished shards: 2/5."]);
    assert!(!sandbox.path("out/results.csv").exists());

    assert_mentions(&run_shard(&sandbox, "out", "2/5", &[]), &["resuming", "3 of 4 blocks"]);
    for shard in ["4/5", "1/5"] {
        run_shard(&sandbox, "out", shard, &[]);
    }
    sandbox.succeeds(&["merge", "out"]);
    assert_same_as_plain(&sandbox, "out");
}

#[test]
fn merge_uses_the_complete_set_among_several_cuts() {
    let sandbox = sandbox_with(FROM_A_FILE);
    run_plainly(&sandbox, &[]);
    for shard in ["0/2", "0/3", "1/3", "2/3", "3/4"] {
        run_shard(&sandbox, "out", shard, &[]);
    }
    sandbox.succeeds(&["merge", "out"]);
    assert_same_as_plain(&sandbox, "out");
}

/// Shard 0/2 is ordinary, and `spoil` makes the other.
#[track_caller]
fn assert_merge_refuses<T>(spoil: impl FnOnce(&Sandbox) -> T, parts: &[&str]) {
    let sandbox = sandbox_with(FROM_A_FILE);
    run_shard(&sandbox, "out", "0/2", &[]);
    spoil(&sandbox);
    sandbox.refuses(&["merge", "out"], &[parts, &["1-of-2.jsonl"]].concat());
    assert!(!sandbox.path("out/results.csv").exists());
}

#[test]
fn merge_refuses_a_mix_of_experiments() {
    assert_merge_refuses(|sandbox| run_shard(sandbox, "out", "1/2", &["--set", "seed=9"]), &["different experiments"]);
}

#[test]
fn merge_refuses_a_mix_of_input_files() {
    let spoil = |sandbox: &Sandbox| {
        sandbox.write("table.csv", TABLE.replace("3,5,7", "3,5,9"));
        run_shard(sandbox, "out", "1/2", &[])
    };
    assert_merge_refuses(spoil, &["different", "input files"]);
}

#[cfg(unix)]
#[test]
fn merge_refuses_a_mix_of_programs() {
    let args = ["run", "job.toml", "--out", "out", "--shard", "1/2"];
    assert_merge_refuses(|sandbox| run_another_build(sandbox, &args), &["different programs"]);
}

#[test]
fn merge_refuses_a_newer_format() {
    assert_merge_refuses(|sandbox| sandbox.write("out/shards/1-of-2.jsonl", NEWER_HEADER), &["version 999", "upgrade"]);
}

#[test]
fn merge_refuses_a_shard_under_another_name() {
    let spoil = |sandbox: &Sandbox| sandbox.write("out/shards/1-of-2.jsonl", sandbox.read("out/shards/0-of-2.jsonl"));
    assert_merge_refuses(spoil, &["not shard 1/2"]);
}

#[test]
fn a_shard_outside_its_count_is_refused() {
    let sandbox = sandbox_with(FROM_A_FILE);
    for shard in ["2/2", "0/0", "1", "a/b", "0/100001"] {
        sandbox.refuses(&["run", "job.toml", "--shard", shard], &[shard, "I from 0"]);
    }
}

#[test]
fn a_shard_that_is_still_running_is_unfinished_and_is_not_read() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", ONE_POINT);
    let running = [0, 1].map(|shard| {
        sandbox.does(&format!("run e.toml --shard {shard}/2 --out out"));
        fs::File::open(sandbox.path(&format!("out/shards/{shard}-of-2.jsonl"))).unwrap()
    });
    running[1].lock().unwrap();
    sandbox.will_not("merge out", &["unfinished shards: 1/2"]);
    running[0].lock().unwrap();
    sandbox.will_not("merge out", &["still running"]);
    running.iter().for_each(|file| file.unlock().unwrap());
    sandbox.does("merge out");
}
