//! Large and sparse problems through the binary.

use rand::{RngExt, SeedableRng};

use crate::support::{Output, Sandbox, assert_close, assert_mentions, repository};

const WIDTH: usize = 70_000;

/// The same rows as `t.svm` and as `t.csv`. As in text, a few columns are common and most are rare.
fn twins(rows: usize, offset: f64) -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), rand_chacha::ChaCha8Rng::seed_from_u64(3));
    let (mut sparse, mut dense) = (String::new(), String::new());
    for _ in 0..rows {
        let mut cells = vec![0.0; WIDTH];
        (0..60).for_each(|_| cells[(WIDTH as f64).powf(random.random()) as usize - 1] += 1.0 + random.random::<f64>());
        cells[WIDTH - 1] = offset + random.random::<f64>();
        let label = cells[..5].iter().sum::<f64>() + 3.0 * random.random::<f64>();
        let entries =
            (1..).zip(&cells).filter(|(_, value)| **value != 0.0).map(|(index, value)| format!(" {index}:{value}"));
        sparse += &format!("{label}{}\n", String::from_iter(entries));
        dense += &format!("{label}{}\n", String::from_iter(cells.iter().map(|value| format!(",{value}"))));
    }
    sandbox.write("t.svm", sparse);
    sandbox.write("t.csv", dense);
    sandbox
}

fn numbers(output: &Output) -> Vec<f64> {
    output.stdout.lines().skip(1).flat_map(|line| line.split(',')).map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn a_sparse_file_gives_the_numbers_of_its_dense_twin_on_any_threads() {
    let sandbox = twins(30, 0.0);
    let projections = "pca,pls,gaussian,sparse,countsketch,optimal,optimal-train,sgd-pca";
    let compare = |out: &str, more: &[&str]| {
        let shared = ["compare", "--k", "1,3,4", "--trials", "2", "--projection", projections, "--out", out];
        let short = ["--set", "projection.sgd-pca.iterates=8", "--set", "projection.sgd-pca.burn_in=4"];
        sandbox.succeeds(&[&shared[..], &short, more].concat());
        sandbox.rows(&format!("{out}/results.csv")).means()
    };
    let (sparse, dense) = (compare("a", &["t.svm", "--threads", "3"]), compare("b", &["t.csv", "--target", "1"]));
    assert_eq!(sparse.len(), dense.len());
    sparse.iter().zip(&dense).for_each(|(got, expected)| assert_close("a score", *got, *expected, 1e-8));
    compare("c", &["t.svm", "--threads", "1"]);
    assert_eq!(sandbox.read("a/results.csv"), sandbox.read("c/results.csv"));

    // A projection that is not nested scores at one k as it does among several.
    sandbox.succeeds(&["compare", "t.svm", "--k", "3", "--projection", "optimal", "--out", "alone"]);
    let kl = |out: &str| sandbox.rows(&format!("{out}/results.csv")).at("k", 3).one("optimal", "kl").mean();
    assert_close("kl", kl("a"), kl("alone"), 1e-9);

    sandbox.succeeds(&["fit", "t.svm", "--projection", "pls", "--k", "3", "--out", "sparse.npz"]);
    sandbox.succeeds(&["fit", "t.csv", "--target", "1", "--projection", "pls", "--k", "3", "--out", "dense.npz"]);
    let expected = numbers(&sandbox.succeeds(&["predict", "dense.npz", "t.csv"]));
    for model in ["sparse.npz", "dense.npz"] {
        let got = numbers(&sandbox.succeeds(&["predict", model, "t.svm"]));
        assert_eq!(got.len(), 60);
        got.iter().zip(&expected).for_each(|(got, expected)| assert_close("a prediction", *got, *expected, 1e-8));
    }
    sandbox.refuses(&["predict", "sparse.npz", "t.csv"], &["LIBSVM", "features alone"]);
    sandbox.write("new.svm", "3:1 80000:2\n");
    assert_mentions(
        &sandbox.succeeds(&["predict", "sparse.npz", "new.svm"]).stderr,
        &["ignored 1 value", "1 to 70000"],
    );
}

#[test]
fn a_small_libsvm_file_gives_the_bytes_of_its_table() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/faults"), ".");
    sandbox.succeeds(&["compare", "clean.svm", "--out", "a"]);
    sandbox.succeeds(&["compare", "clean.csv", "--target", "y", "--out", "b"]);
    assert_eq!(sandbox.read("a/results.csv"), sandbox.read("b/results.csv"));
}

#[test]
fn rows_that_cannot_be_held_warn_of_rounding_error_and_are_then_refused() {
    let sandbox = twins(600, 1e4);
    let arguments = |verb, prior, out| {
        [
            verb,
            "t.svm",
            "--projection",
            "pca",
            "--k",
            "1",
            "--preprocess",
            "none",
            "--noise-sd",
            "1",
            "--prior-sd",
            prior,
            "--out",
            out,
        ]
    };
    assert!(!sandbox.succeeds(&arguments("compare", "0.01", "out")).stderr.contains("rounding error"));
    for (verb, out) in [("compare", "out"), ("fit", "model.npz")] {
        assert_mentions(
            &sandbox.succeeds(&arguments(verb, "1", out)).stderr,
            &["warning", "rounding error of about 1e-5"],
        );
        sandbox.refuses(&arguments(verb, "100", out), &["too many to hold", "--preprocess standardize", "--prior-sd"]);
    }
}

fn megabytes(said: &str, line: &str) -> f64 {
    let after = said.split(line).nth(1).unwrap_or_else(|| panic!("no {line} in {said}"));
    after.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn check_counts_what_a_projection_holds_and_what_a_sweep_writes() {
    let sandbox = Sandbox::new();
    let memory = |kind: &str| {
        sandbox.write(
            "a.toml",
            format!("k = 2\ndata = {{ kind = 'shifted', n = 20, d = 70000 }}\nprojection = [{{ kind = '{kind}' }}]"),
        );
        megabytes(&sandbox.succeeds(&["check", "a.toml"]).stdout, "memory:")
    };
    // Its 500 iterates alone are 280 MB.
    assert!(memory("sgd-pca") > memory("gaussian") + 280.0);

    let sweep = "k = { from = 1, to = 20 }\ntrials = 20\nfigure = []\ndata = { kind = 'shifted', d = 30 }\n\
        projection = [{ kind = 'gaussian' }, { kind = 'sparse' }]\nsweep = { 'data.delta' = { from = 0, to = 3, steps = 40 } }";
    sandbox.run(sweep, &[]);
    let written = (sandbox.read("out/results.csv").len() + sandbox.read("out/groups.csv").len()) as f64 / 1e6;
    let said = megabytes(&sandbox.succeeds(&["check", "experiment-under-test.toml"]).stdout, "disk:");
    assert!(written <= said && said <= 2.0 * written + 1.0, "{said} MB for {written}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_that_the_process_cannot_hold_is_refused_before_the_work() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.toml",
        "k = 300\ndata = { kind = 'shifted', n = 20, d = 1000000 }\nprojection = [{ kind = 'gaussian' }]",
    );
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "ulimit -v 2000000 && exec \"$0\" run a.toml --threads 2", crate::support::BINARY]);
    let output = Output::of(limited.current_dir(sandbox.path("")));
    assert_eq!(output.code, Some(2), "{}", output.stderr);
    assert_mentions(&output.stderr, &["GB of memory", "may have 2.05 GB", "smaller k"]);
}
