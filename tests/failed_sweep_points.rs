//! A sweep point that fails costs only itself.

use crate::support::{Output, Sandbox, assert_mentions, shell_words};

const TEXT: &str = r#"
k = 2
trials = 30
keep_trials = true
data = { kind = "shifted", n = 20, n_test = 5, d = 4 }
projection = [{ kind = "pca" }, { kind = "sgd-pca", burn_in = 50, iterates = 50 }]
sweep = { "projection.sgd-pca.step" = [0.1, 500, 0.5] }
"#;

fn fails(sandbox: &Sandbox, command: &str) -> String {
    let output = Output::of(sandbox.command(&[]).args(shell_words(command)));
    assert_eq!(output.code, Some(1), "{}", output.stderr);
    output.stderr
}

#[test]
fn a_projection_is_drawn_though_the_first_value_of_anothers_option_fails() {
    let sandbox = Sandbox::new();
    let figure = "figure = [{ name = 'own', kind = 'bars', series = 'projection.sgd-pca.step' }]";
    sandbox.write("study.toml", format!("{TEXT}{figure}"));
    let said = fails(&sandbox, "run study.toml --out out --set projection.sgd-pca.step=500,0.1");
    assert_mentions(&said, &["1 value is missing"]);
}

#[test]
fn the_other_points_are_finished_and_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("study.toml", TEXT);
    let named = "trial 1 (at projection.sgd-pca.step = 500)";
    assert_mentions(&fails(&sandbox, "run study.toml --out whole"), &[named, "1 of 3 sweep points failed"]);
    sandbox.does("run study.toml --out narrow --set projection.sgd-pca.step=0.1,0.5");
    for shard in ["0/2", "1/2"] {
        assert_mentions(&sandbox.does(&format!("run study.toml --out parts --shard {shard}")).stderr, &["failed"]);
    }
    assert_mentions(&fails(&sandbox, "merge parts"), &[named]);
    for (folder, file) in
        ["whole", "parts"].into_iter().flat_map(|own| ["results.csv", "trials.csv"].map(|file| (own, file)))
    {
        assert_eq!(sandbox.read(&format!("{folder}/{file}")), sandbox.read(&format!("narrow/{file}")));
    }
    sandbox.does("plot whole");
    assert_mentions(&sandbox.read("whole/report.html"), &["a sweep point failed", named]);
    assert_mentions(&sandbox.does("table whole").stderr, &["1 of its lines"]);
}

#[test]
fn the_library_fails_but_hands_over_the_rest() {
    let error = subspan::Experiment::parse(TEXT).unwrap().run().unwrap_err();
    let results = error.finished().unwrap();
    assert_eq!(results.failures()[0].0, 1);
    assert_eq!(
        [0, 1, 2].map(|point| results.trials_at(point, "pca", "kl", 2).map(<[f64]>::len)),
        [Some(30), None, Some(30)]
    );
}

#[test]
fn a_sweep_of_which_nothing_is_left_stops_at_once_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("study.toml", TEXT);
    let settings = "--set projection.sgd-pca.step=500,600 --set trials=100000000 --set keep_trials=false";
    sandbox.will_not(&format!("run study.toml --out out {settings}"), &["trial 1 (at projection.sgd-pca.step = 500)"]);
    assert!(!sandbox.path("out/results.csv").exists());
}

#[test]
fn plot_warns_of_a_setting_that_was_removed_but_not_of_a_default() {
    let full = "k = 2\nseed = 4\ntrials = 2\n[model]\nnoise_sd = 2\n[data]\nkind = 'shifted'\nd = 5\ndecay = 0.5\n\
                [[projection]]\nkind = 'gaussian'\nscale = 'raw'\n[[projection]]\nkind = 'pca'\n[sweep]\n'data.delta' = [0, 1]\n";
    let sandbox = Sandbox::new();
    sandbox.run(full, &[]);
    let said_without = |line: &str| {
        sandbox.write("edited.toml", full.replace(line, ""));
        sandbox.does("plot out edited.toml").stderr
    };
    for (line, key) in [
        ("seed = 4\n", "seed"),
        ("noise_sd = 2\n", "model.noise_sd"),
        ("d = 5\n", "data.d"),
        ("scale = 'raw'\n", "projection.gaussian.scale"),
        ("[[projection]]\nkind = 'pca'\n", "projection.pca"),
        ("'data.delta' = [0, 1]\n", "sweep.data.delta"),
    ] {
        assert_mentions(&said_without(line), &[&format!("in {key} (removed).")]);
    }
    assert_eq!(said_without("decay = 0.5\n"), "");
}
