//! Every trial's values, and what is made from them.

use crate::support::{Sandbox, assert_close, assert_mentions};

const TEXT: &str = r#"
trials = 150
k = [2, 6]
keep_trials = true
baseline = "pca"
metrics = ["kl", "kl_win", "rmse", "variance_kept"]
data = { kind = "shifted", n = 20, n_test = 9, d = 6, weights_sd = 0.1, redraw = false }
projection = [{ kind = "pca" }, { kind = "gaussian" }]
sweep = { "data.delta" = [0, 3] }
figure = [{ name = "kl", x = "data.delta", where = { k = 2 }, band = [0.1, 0.9] }]
"#;

#[test]
fn the_trials_give_back_the_means_the_errors_and_the_wins() {
    let sandbox = Sandbox::new();
    let (rows, trials) = (sandbox.run(TEXT, &[]), sandbox.rows("out/trials.csv"));
    assert!(sandbox.read("out/trials.csv").starts_with("data.delta,k,projection,metric,trial,value\n"));
    assert_eq!(trials.0.len(), 150 * rows.0.len());
    let mut counts = Vec::new();
    for row in &rows.0 {
        let here = trials.at("data.delta", row.text("data.delta")).at("k", row.text("k"));
        let own = here.curve(row.text("projection"), row.text("metric"));
        assert_eq!(own.numbers("trial"), Vec::from_iter((0..150).map(f64::from)));
        let values = own.numbers("value");
        let mean = values.iter().sum::<f64>() / 150.0;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 149.0;
        assert_close("mean", row.mean(), mean, 1e-12);
        assert_close("se", row.se(), (variance / 150.0).sqrt(), 1e-9);
        if (row.text("projection"), row.text("metric"), row.text("k")) == ("gaussian", "kl_win", "2") {
            let [own, rival] = ["gaussian", "pca"].map(|label| here.curve(label, "kl").numbers("value"));
            let wins = own.iter().zip(rival).filter(|(own, rival)| *own < rival).count();
            counts.push(wins);
            assert_close("kl_win", row.mean(), wins as f64 / 150.0, 1e-12);
        }
    }
    assert!(counts.iter().any(|wins| (1..150).contains(wins)), "{counts:?}");
    // At k = d every projection loses nothing, but for rounding.
    assert_eq!(rows.at("k", 6).at("metric", "kl_win").means(), [0.5; 4]);
    rows.at("k", 6)
        .at("metric", "variance_kept")
        .means()
        .into_iter()
        .for_each(|kept| assert_close("kept", kept, 1.0, 1e-9));
}

#[test]
fn shards_threads_and_a_replot_give_the_same_trials_and_bands() {
    let sandbox = Sandbox::new();
    sandbox.run(TEXT, &["--threads", "1"]);
    for shard in [2, 0, 1, 1] {
        sandbox.does(&format!("run experiment-under-test.toml --out parts --threads 2 --shard {shard}/3"));
    }
    sandbox.does("merge parts");
    sandbox.does("plot parts");
    for file in ["trials.csv", "results.csv", "kl.svg"] {
        assert_eq!(sandbox.read(&format!("parts/{file}")), sandbox.read(&format!("out/{file}")), "{file}");
    }
    assert_mentions(&sandbox.read("out/kl.svg"), &["the 10% and 90% quantiles over 150 trials"]);
    sandbox.run(TEXT, &["--set", "keep_trials=false", "--set", "figure=[]"]);
    assert!(!sandbox.path("out/trials.csv").exists());
}

#[test]
fn what_cannot_be_kept_or_drawn_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("study.toml", TEXT);
    sandbox.will_not("check study.toml --set trials=1000000", &["keep_trials", "the limit is 10000000"]);
    sandbox.will_not("check study.toml --set keep_trials=false", &["`band` needs", "keep_trials = true"]);
    sandbox.will_not("check study.toml --set figure.kl.band=0.9,0.1", &["the lower first"]);
    sandbox.write("out/trials.csv", "mine");
    sandbox.will_not("run study.toml --out out", &["trials.csv"]);
    assert_eq!(sandbox.read("out/trials.csv"), "mine");
    sandbox.write("study.toml", TEXT.replace("baseline = \"pca\"", ""));
    sandbox.will_not("check study.toml", &["kl_win needs `baseline`"]);
}
