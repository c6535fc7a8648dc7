//! Figures and the page, from a real run.

use crate::support::{Sandbox, assert_mentions};

const EXPERIMENT: &str = r#"
title = "<script>alert(1)</script>"
trials = 40
k = [1, 2, 3]
data = { kind = "files", train = "rows.csv", split = "5..", drop = "note" }
model = { noise_sd = 1, prior_sd = 1 }
sweep = { "data.target" = ["=1+1", "δ²"] }
projection = [{ kind = "pca", legend = "a&b" }, { kind = "gaussian", legend = "<script>" }]

[[figure]]
name = "curves"
title = "δ² </text>"
x = "k"
panels = "data.target"
floor = true
"#;

fn ran() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("rows.csv", "=1+1,δ²,a&b,<b>,note\n1,2,0,4,x\n2,1,3,3,x\n4,4,1,0,x\n3,0,2,2,x\n0,1,5,1,x\n2,2,2,7,x\n");
    sandbox.run(EXPERIMENT, &[]);
    sandbox
}

#[test]
fn users_text_stays_text() {
    let sandbox = ran();
    for file in ["out/curves.svg", "out/report.html"] {
        let text = sandbox.read(file);
        assert_mentions(&text, &["&lt;script&gt;", "a&amp;b", "δ²"]);
        assert!(!text.contains("<script") && !text.contains("δ² </text>"));
    }
    for file in ["out/results.csv", "out/groups.csv"] {
        let cells: Vec<String> = sandbox.rows(file).0.iter().map(|row| row.text("data.target").to_owned()).collect();
        assert!(cells.iter().any(|cell| cell.ends_with("=1+1")) && !cells.iter().any(|cell| cell.starts_with('=')));
    }
}

#[test]
fn plot_draws_the_same_files_again_without_the_data() {
    let sandbox = ran();
    let read = |name: &str| std::fs::read(sandbox.path(&format!("out/{name}"))).unwrap();
    let names = ["curves.svg", "curves.png", "curves.pdf", "report.html"];
    let before = names.map(read);
    assert!(before[1].starts_with(b"\x89PNG") && before[2].starts_with(b"%PDF"));
    names.iter().for_each(|name| std::fs::remove_file(sandbox.path(&format!("out/{name}"))).unwrap());
    std::fs::remove_file(sandbox.path("rows.csv")).unwrap();
    sandbox.succeeds(&["plot", "out"]);
    assert!(names.map(read) == before);
}

#[test]
fn plot_takes_new_legends_without_a_new_run() {
    let sandbox = ran();
    sandbox.write("new.toml", EXPERIMENT.replace("a&b", "Principal axes"));
    sandbox.succeeds(&["plot", "out", "new.toml"]);
    assert_mentions(&sandbox.read("out/curves.svg"), &["Principal axes", "&lt;script&gt;"]);
}

#[test]
fn plot_takes_new_figures_from_a_file_and_checks_them() {
    let sandbox = ran();
    let figure = "[[figure]]\nname = 'winner'\nkind = 'winner'\nx = 'k'\ny = 'data.target'\n";
    sandbox.write("new.toml", figure);
    sandbox.succeeds(&["plot", "out", "new.toml"]);
    assert_mentions(&sandbox.read("out/winner.svg"), &["Subspace size k"]);
    assert!(sandbox.path("out/curves.svg").exists());
    sandbox.write("new.toml", figure.replace("name = 'winner'", "name = '../winner'"));
    sandbox.refuses(&["plot", "out", "new.toml"], &["new.toml, line 2:"]);
    sandbox.write("new.toml", figure.replace("[[figure]]", "[[figures]]"));
    sandbox.refuses(&["plot", "out", "new.toml"], &["new.toml", "[[figure]]"]);
    sandbox.refuses(&["plot", "elsewhere"], &["elsewhere"]);
}

#[test]
fn plot_warns_of_settings_that_the_run_did_not_have() {
    let experiment = "trials = 2\nk = { from = 1, to = 2 }\ndata = { kind = 'identity-delta', d = 4, weights_sd = 2 }\n\
        projection = [{ kind = 'gaussian', scale = 'raw' }]\n\
        sweep = { data.delta = { from = 0, to = 1, steps = 3 }, data.axis = { from = 1, to = 2 } }\n";
    let sandbox = Sandbox::new();
    sandbox.run(experiment, &[]);
    let plotted = |text: &str| {
        sandbox.write("new.toml", text);
        sandbox.succeeds(&["plot", "out", "new.toml"]).stderr
    };
    assert_eq!(plotted(&experiment.replace("'raw'", "'raw', legend = 'New'")), "");
    for (from, to, key) in [
        ("raw", "unit", "projection.gaussian.scale"),
        ("trials = 2", "trials = 3", "trials"),
        ("to = 2 }\n", "to = 3 }\n", "k"),
        ("d = 4", "d = 5", "data.d"),
        ("steps = 3", "steps = 4", "sweep.data.delta"),
    ] {
        assert_mentions(&plotted(&experiment.replace(from, to)), &[&format!("stored run in {key}. ")]);
    }

    assert_eq!(sandbox.succeeds(&["plot", "out"]).stderr, "");
    sandbox.write("out/experiment.toml", sandbox.read("out/experiment.toml").replace("\nd = 4", "\nd = 50"));
    assert_mentions(&sandbox.succeeds(&["plot", "out"]).stderr, &["warning", "data.d"]);
    assert_mentions(&sandbox.read("out/report.html"), &["\nd = 4"]);
}
