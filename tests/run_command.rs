//! What `run` promises about its numbers and its folder.

use crate::support::{Output, Rows, Sandbox, assert_close, assert_mentions};

/// Small enough for the lanes, with a fixed design.
const IDENTITY: &str = r#"
seed = 3
trials = 45
k = [1, 3, 6]
baseline = "pca"
metrics = ["kl", "kl_mean", "kl_cov", "kl_floor", "kl_reverse", "kl_pointwise", "rmse", "pca_overlap"]
data = { kind = "identity-delta", d = 7 }
figure = []
sweep = { data.delta = [0, 2], model.mean = ["projected", "full"] }

[[projection]]
kind = "pca"

[[projection]]
kind = "gaussian"

[[projection]]
kind = "countsketch"

[[projection]]
kind = "optimal"
"#;

/// The same with a design and fitted sds that change in every trial.
fn redrawn() -> String {
    let data = r#"{ kind = "noisy-labels", design = "shifted", n = 15, n_test = 4, d = 7, shift = "noise", along = "random" }
model = { noise_sd = "auto", prior_sd = "auto" }"#;
    IDENTITY.replace(r#"{ kind = "identity-delta", d = 7 }"#, data)
}

fn both() -> [String; 2] {
    [IDENTITY.to_owned(), redrawn()]
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let sandbox = Sandbox::new();
    for experiment in both() {
        let on = |threads| {
            sandbox.run(&experiment, &["--threads", threads]);
            (sandbox.read("out/results.csv"), sandbox.read("out/groups.csv"))
        };
        assert!(on("1") == on("2") && on("1") == on("5"));
    }
}

#[test]
fn a_new_projection_or_sweep_value_changes_no_other_row() {
    let sandbox = Sandbox::new();
    for experiment in both() {
        let before = sandbox.run(&experiment, &[]);
        let more = experiment.replacen("[[projection]]", "[[projection]]\nkind = \"sparse\"\n\n[[projection]]", 1);
        let after = sandbox.run(&more, &["--set", "data.delta=[1, 0, 2]"]);
        assert!(after.0.len() > before.0.len() && before.0.iter().all(|row| after.0.contains(row)));
    }
}

/// Sweep points share work, so each is held to the same point run alone.
#[test]
fn every_option_that_is_swept_takes_effect() {
    let sandbox = Sandbox::new();
    let experiment = "trials = 9\nk = 2\nmetrics = ['kl', 'rmse']\nprojection = [{ kind = 'optimal' }, { kind = 'sparse' }]\n\
        data = { kind = 'noisy-labels', design = 'shifted', n = 9, n_test = 4, d = 6, delta = 1, noise = 'outliers', outlier_share = 0.5 }";
    let sweeps = [
        ("data.redraw", ["true", "false"]),
        ("data.n", ["9", "5"]),
        ("data.n_test", ["4", "3"]),
        ("data.d", ["6", "5"]),
        ("data.decay", ["0", "1"]),
        ("data.rank", ["1", "2"]),
        ("data.along", ["'random'", "'leading'"]),
        ("data.shift", ["'move'", "'noise'"]),
        ("data.delta", ["1", "2"]),
        ("data.weights_mean", ["0", "1"]),
        ("data.weights_sd", ["0", "1"]),
        ("data.label_sd", ["0", "1"]),
        ("data.noise", ["'gaussian'", "'student-t'"]),
        ("data.outlier_share", ["0", "1"]),
        ("data.outlier_sd", ["2", "3"]),
        ("model.noise_sd", ["2", "'auto'"]),
        ("model.prior_sd", ["2", "3"]),
        ("model.mean", ["'full'", "'projected'"]),
        ("projection.optimal.inputs", ["'train'", "'test'"]),
        ("projection.sparse.density", ["0.5", "1"]),
    ];
    for (key, values) in sweeps {
        let means = |set: String| sandbox.run(experiment, &["--set", &set, "--set", "figure=[]"]).means();
        let alone = values.map(|value| means(format!("{key}={value}")));
        assert_ne!(alone[0], alone[1], "{key}");
        assert_eq!(means(format!("sweep.{key}=[{}]", values.join(", "))), alone.concat(), "{key}");
    }
}

#[test]
fn a_label_or_another_k_changes_no_draw_but_a_seed_or_stream_does() {
    let sandbox = Sandbox::new();
    let kl = |more: &[&str], label| sandbox.run(IDENTITY, more).at("k", 3).curve(label, "kl").means();
    let plain = kl(&[], "gaussian");
    assert_eq!(kl(&["--set", "projection.gaussian.label=mine"], "mine"), plain);
    kl(&["--set", "k=3"], "gaussian")
        .iter()
        .zip(&plain)
        .for_each(|(&got, &expected)| assert_close("kl", got, expected, 1e-12));
    assert_ne!(kl(&["--set", "seed=4"], "gaussian"), plain);
    assert_ne!(kl(&["--set", "projection.gaussian.stream=other"], "gaussian"), plain);
}

/// Under eight trials nothing is scored in lanes. With twenty or fewer, each group is one trial.
#[test]
fn trials_in_lanes_equal_trials_on_their_own() {
    let sandbox = Sandbox::new();
    // With 40 features, the largest k is past the size that the lanes take.
    let larger = IDENTITY.replace("d = 7", "d = 40").replace("[1, 3, 6]", "[1, 3, 35]");
    for experiment in [IDENTITY, &larger] {
        let trials = |count: &str| {
            sandbox.run(experiment, &["--set", count]);
            let groups = sandbox.rows("out/groups.csv");
            let first = groups.0[0].text("group").parse::<usize>().unwrap();
            (first..first + 7).flat_map(|group| groups.at("group", group).means()).collect::<Vec<_>>()
        };
        let (alone, in_lanes) = (trials("trials=7"), trials("trials=8"));
        assert!(alone.len() > 1000 && alone.len() == in_lanes.len());
        alone
            .iter()
            .zip(in_lanes)
            .for_each(|(&alone, in_lanes)| assert_close("a trial's score", in_lanes, alone, 1e-11));
    }
}

#[test]
fn means_and_errors_follow_from_the_trials_and_gains_are_paired() {
    let sandbox = Sandbox::new();
    let at_one_point = |rows: Rows| rows.at("k", 3).at("data.delta", 2).at("model.mean", "projected");
    let rows = at_one_point(sandbox.run(&redrawn(), &["--set", "trials=20"]));
    let trials = |label| at_one_point(sandbox.rows("out/groups.csv")).curve(label, "kl").means();
    let gains: Vec<f64> = trials("pca").iter().zip(trials("gaussian")).map(|(baseline, own)| baseline - own).collect();
    for (metric, values) in [("kl", trials("gaussian")), ("kl_gain", gains)] {
        let mean = values.iter().sum::<f64>() / 20.0;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 19.0;
        assert_close(metric, rows.one("gaussian", metric).mean(), mean, 1e-12);
        assert_close("se", rows.one("gaussian", metric).se(), (variance / 20.0).sqrt(), 1e-12);
    }
}

/// For X = X* = I and σ = λ = 1, each axis that PCA drops costs ½g(½) + y²/12, and y² has mean 1 and variance 2.
#[test]
fn many_blocks_give_the_closed_forms_mean_and_error() {
    let experiment =
        "trials = 20011\nk = 3\ndata = { kind = 'identity-delta', d = 7 }\nprojection = [{ kind = 'pca' }]";
    let row = Sandbox::new().run(experiment, &[]).one("pca", "kl");
    let se = (4.0 * 2.0 / 20011.0_f64).sqrt() / 12.0;
    assert!((row.mean() - 4.0 * (0.5 * (1.5_f64.ln() - 1.0 / 3.0) + 1.0 / 12.0)).abs() < 4.0 * se);
    assert_close("se", row.se(), se, 0.04);
    assert_eq!(row.text("trials"), "20011");
}

#[test]
fn the_error_is_zero_when_nothing_is_random_and_empty_after_one_random_trial() {
    let sandbox = Sandbox::new();
    let errors = |more: &[&str]| {
        let rows = sandbox.run(IDENTITY, more).at("k", 3).at("data.delta", 2).at("model.mean", "projected");
        let cells =
            [("pca", "kl_cov"), ("gaussian", "kl_floor"), ("pca", "kl_gain"), ("pca", "kl"), ("gaussian", "kl_cov")];
        cells.map(|(label, metric)| rows.one(label, metric).text("se").to_owned())
    };
    assert_eq!(errors(&["--set", "trials=1"]), ["0", "0", "0", "", ""]);
    assert_eq!(errors(&["--set", "trials=1", "--set", "data.weights_sd=0"]), ["0", "0", "0", "0", ""]);
    assert_eq!(errors(&[]).map(|se| se == "0"), [true, true, true, false, false]);
}

#[test]
fn the_full_model_has_rows_for_the_held_out_metrics_only() {
    let rows = Sandbox::new().run(IDENTITY, &[]);
    let full = rows.at("projection", "full");
    assert!(full.0.len() == 4 && full.0.iter().all(|row| row.text("k") == "7" && row.text("metric") == "rmse"));
    let kept = rows.at("model.mean", "full").at("data.delta", 2);
    assert!(kept.at("metric", "kl_mean").means().iter().all(|&mean| mean == 0.0));
    kept.at("metric", "rmse")
        .0
        .iter()
        .for_each(|row| assert_close("rmse", row.mean(), kept.one("full", "rmse").mean(), 1e-12));
}

#[test]
fn the_stored_experiment_gives_the_same_results_from_anywhere() {
    let sandbox = Sandbox::new();
    sandbox.write("study/basis.csv", "1,0,0\n0,2,0\n0,0,1\n1,1,1\n");
    let experiment = "trials = 9\nk = { from = 1, to = 3 }\ndata = { kind = 'identity-delta', d = 4 }\n\
        projection = [{ kind = 'fixed', file = 'basis.csv' }, { kind = 'sparse' }]\n\
        [sweep]\n'data.delta' = { from = 0.1, to = 7, steps = 4, log = true }\nprojection.sparse.scale = ['raw', 'jl']";
    sandbox.write("study/e.toml", experiment);
    sandbox.succeeds(&["run", "study/e.toml", "--set", "data.weights_mean=2"]);
    let stored = sandbox.read("results/e/experiment.toml");
    assert_mentions(
        &stored,
        &["weights_mean = 2.0", "weights_sd = 1.0", "noise_sd = 1.0", "density = \"auto\"", "[[figure]]"],
    );
    assert_mentions(&sandbox.read("results/e/run.json"), &["basis.csv", "format_version"]);
    assert!(
        sandbox
            .read("results/e/results.csv")
            .starts_with("data.delta,projection.sparse.scale,k,projection,metric,mean,se,trials\n")
    );
    sandbox.succeeds(&["run", "results/e/experiment.toml", "--out", "again"]);
    assert_eq!(sandbox.read("again/results.csv"), sandbox.read("results/e/results.csv"));
    assert_eq!(sandbox.read("again/experiment.toml"), stored);
}

#[test]
fn several_files_get_a_folder_each_and_other_files_are_never_touched() {
    let sandbox = Sandbox::new();
    ["a.toml", "b.toml", "more/a.toml"].into_iter().for_each(|name| sandbox.write(name, IDENTITY));
    sandbox.write("all/a/notes.txt", "mine");
    sandbox.succeeds(&["run", "a.toml", "b.toml", "--out", "all"]);
    assert_eq!(sandbox.read("all/a/results.csv"), sandbox.read("all/b/results.csv"));
    assert_eq!(sandbox.read("all/a/notes.txt"), "mine");
    sandbox.refuses(&["run", "a.toml", "more/a.toml"], &["both write to"]);
    sandbox.write("taken/results.csv", "mine");
    sandbox.refuses(&["run", "a.toml", "--out", "taken"], &["results.csv", "--out"]);
    sandbox.refuses(&["run", "a.toml", "--out", "taken/results.csv/x"], &["not a folder"]);
    assert_eq!(sandbox.read("taken/results.csv"), "mine");
}

#[test]
fn a_wide_problem_builds_no_square_matrix() {
    let experiment = "k = 2\nmemory_gb = 0.3\ndata = { kind = 'shifted', n = 3, n_test = 2, d = 200000 }\n\
        projection = [{ kind = 'pca' }, { kind = 'pls' }, { kind = 'optimal' }]";
    let rows = Sandbox::new().run(experiment, &[]);
    assert!(rows.one("optimal", "kl").mean() < 1e-9 && rows.one("pca", "kl").mean() > 0.1);
}

#[test]
fn check_and_list_describe_without_writing() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", IDENTITY);
    assert_mentions(
        &sandbox.succeeds(&["check", "e.toml"]).stdout,
        &["4 sweep points × 45 trials × 4 projections", "d = 7", " MB"],
    );
    assert_mentions(
        &sandbox.succeeds(&["list"]).stdout,
        &["achlioptas", "burn_in = 500", "noisy-labels", "outlier_share", "kl_reverse"],
    );
    assert!(!sandbox.path("results").exists());
}

#[test]
fn a_closed_pipe_is_no_error_and_loses_nothing() {
    let sandbox = Sandbox::new();
    ["a.toml", "b.toml"].into_iter().for_each(|name| sandbox.write(name, IDENTITY));
    for args in [&["run", "a.toml", "b.toml"][..], &["list"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Output::of(sandbox.command(args).stdout(writer)).code, Some(0));
    }
    assert!(sandbox.path("results/b/results.csv").exists());
}

#[test]
fn set_takes_values_as_a_shell_user_writes_them() {
    let experiment = "k = 1\nfigure = []\ndata = { kind = 'shifted', d = 3 }\nprojection = [{ kind = 'pca' }]\n";
    let results = |assignments: [&str; 4]| {
        let sandbox = Sandbox::new();
        sandbox.run(experiment, &assignments.map(|assignment| ["--set", assignment]).concat());
        sandbox.read("out/results.csv")
    };
    assert_eq!(
        results(["data.delta=.5", "sweep.data.shift=move,noise", "metrics=[kl,rmse]", "sweep.data.redraw=true,false"]),
        results([
            "data.delta=0.5",
            "sweep.data.shift=['move','noise']",
            "metrics=['kl','rmse']",
            "sweep.data.redraw=[true,false]"
        ])
    );
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", experiment);
    for (assignment, remedy) in [
        ("data.delta=0,1", "sweep.data.delta"),
        ("k=1..3", "from = 1"),
        ("trials=1e3", "no point or exponent"),
        ("sweep.seed=1,2", "cannot be swept"),
    ] {
        sandbox.refuses(&["check", "e.toml", "--set", assignment], &[remedy]);
    }
}

#[test]
fn set_keeps_the_commas_of_a_swept_choice_of_rows_or_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b,c,y\n1,2,0,3\n2,1,5,2\n4,3,1,8\n5,7,2,9\n3,3,4,1\n");
    let data = "data = { kind = 'files', train = 't.csv', target = 'y', test_rows = 5 }";
    sandbox.write("e.toml", format!("k = 1\n{data}\nprojection = [{{ kind = 'pca' }}]\n"));
    let checked = sandbox.succeeds(&[
        "check",
        "e.toml",
        "--set",
        "sweep.data.drop=a,b",
        "--set",
        "sweep.data.train_rows=1..2,4..4",
    ]);
    assert_mentions(&checked.stdout, &["1 sweep point ", "n = 3, m = 1, d = 1"]);
}

#[test]
fn a_spectrum_is_the_same_from_a_list_a_file_and_a_decay() {
    let text = "k = 2\ntrials = 3\ndata = { kind = 'shifted', delta = 1 }\nprojection = [{ kind = 'pca' }]";
    let sandbox = Sandbox::new();
    sandbox.write("sds.csv", "1\n0.5\n0.3333333333333333\n0.25\n");
    let decaying = sandbox.run(text, &["--set", "data.d=4", "--set", "data.decay=1"]);
    for spectrum in ["[1, 0.5, 0.3333333333333333, 0.25]", "sds.csv"] {
        assert_eq!(sandbox.run(text, &["--set", &format!("data.spectrum={spectrum}")]), decaying);
    }
    for (settings, words) in [
        ("data.spectrum=sds.csv --set data.d=5", "it has 4 sds, but d = 5"),
        ("data.spectrum=1,-1", "0 or more"),
        ("data.correlation=1", "between"),
        ("data.features=student-t --set data.features_dof=2", "more than 2"),
    ] {
        sandbox.will_not(&format!("check experiment-under-test.toml --set {settings}"), &[words]);
    }
}

#[test]
fn a_run_warns_where_the_full_models_intervals_are_too_narrow() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "noise.toml",
        "k = 5\ntrials = 20\nmetrics = ['coverage']\nprojection = [{ kind = 'pca' }]\nfigure = []\n\
         data = { kind = 'noisy-labels', design = 'shifted' }\nsweep = { 'data.label_sd' = [1, 2, 3] }",
    );
    let said = sandbox.does("run noise.toml --out out").stderr;
    assert_mentions(&said, &["too narrow", "data.label_sd = 3", "1 more sweep point", "noise_sd"]);
    assert_mentions(&sandbox.read("out/report.html"), &["too narrow"]);
    let fitted = sandbox.does("run noise.toml --out out --set model.noise_sd=auto").stderr;
    assert!(!fitted.contains("too narrow"), "{fitted}");
}

#[test]
fn the_threads_follow_omp_num_threads_unless_they_are_given() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", "k = 1\ntrials = 100000\ndata.kind = 'shifted'\nprojection = [{ kind = 'gaussian' }]");
    for (limit, more, threads) in
        [("1", &[][..], "on 1 thread"), ("3", &[], "on 3 threads"), ("1", &["--threads", "2"], "on 2 threads")]
    {
        let mut command = sandbox.command(&[&["check", "e.toml"], more].concat());
        assert_mentions(&crate::support::Output::of(command.env("OMP_NUM_THREADS", limit)).stdout, &[threads]);
    }
}
