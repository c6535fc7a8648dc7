//! Sweeps whose keys move together, and projections with a largest k of their own.

use crate::support::{Sandbox, assert_mentions};

const BASE: &str = r#"
trials = 12
metrics = ["kl", "kl_floor", "rmse"]
data = { kind = "shifted", n_test = 15, correlation = 0.5 }
projection = [{ kind = "pca" }, { kind = "gaussian" }, { kind = "optimal" }]
"#;

/// n is repeated, and k is neither distinct nor ascending.
const SIZES: [(usize, usize, usize); 4] = [(20, 4, 3), (20, 8, 1), (40, 16, 3), (40, 16, 6)];

fn zipped() -> String {
    let sweep = r#"zip = [["data.n", "data.d", "k"]]
"data.n" = [20, 20, 40, 40]
"data.delta" = [0, 2]
"data.d" = [4, 8, 16, 16]"#;
    format!("k = [3, 1, 3, 6]{BASE}[sweep]\n{sweep}\n")
}

#[test]
fn a_zipped_point_is_the_same_point_run_alone() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&zipped(), &[]);
    assert_eq!(rows.0.len(), 4 * 2 * (3 * 3 + 1));
    for (n, d, k) in SIZES {
        let settings = [format!("data.n={n}"), format!("data.d={d}"), "data.delta=2".into()];
        let more = Vec::from_iter(settings.iter().flat_map(|setting| ["--set", setting]));
        let alone = Sandbox::new().run(&format!("k = {k}{BASE}"), &more);
        let own = rows.at("data.n", n).at("data.d", d).at("data.delta", 2);
        for column in ["mean", "se"] {
            assert_eq!(own.at("k", k).texts(column), alone.at("k", k).texts(column), "{n}, {d}, {k}");
            assert_eq!(own.at("projection", "full").texts(column)[0], alone.one("full", "rmse").text(column));
        }
    }
}

#[test]
fn a_zipped_run_is_stored_sharded_and_drawn_whole() {
    let sandbox = Sandbox::new();
    sandbox.run(&zipped(), &[]);
    for shard in ["0/2", "1/2"] {
        sandbox.does(&format!("run out/experiment.toml --out parts --shard {shard}"));
    }
    sandbox.does("merge parts");
    assert_eq!(sandbox.read("parts/results.csv"), sandbox.read("out/results.csv"));
    subspan::Results::load(sandbox.path("out")).unwrap().save(sandbox.path("copy")).unwrap();
    assert_eq!(sandbox.read("copy/groups.csv"), sandbox.read("out/groups.csv"));
    assert!(!sandbox.does("plot out experiment-under-test.toml").stderr.contains("differs"));

    let draw = |keys: &str| {
        sandbox.write("figure.toml", format!("[[figure]]\nname = 'own'\n{}", keys.replace("; ", "\n")));
        "plot out figure.toml"
    };
    sandbox.does(draw("x = 'k'; where = { 'data.n' = 40, 'data.delta' = 2 }"));
    assert_mentions(&sandbox.read("out/own.svg"), &["Subspace size k", "Moving with k: n, d."]);
    sandbox.does(draw("x = 'data.delta'; where = { 'data.d' = 16, k = 3 }"));
    assert_mentions(&sandbox.read("out/own.svg"), &["n = 40, d = 16, k = 3"]);
    sandbox.does(draw("x = 'data.n'; where = { 'data.delta' = 2 }"));
    assert_mentions(&sandbox.read("out/own.svg"), &["n = 20, d = 8,", "k = 6"]);
    sandbox.will_not(draw("x = 'data.delta'; where = { 'data.d' = 8, k = 3 }"), &["rule out"]);
    sandbox.will_not(draw("kind = 'heatmap'; x = 'data.d'; y = 'k'"), &["move together"]);
    sandbox.will_not(draw("x = 'data.d'; panels = 'data.n'"), &["moves with one"]);
}

#[test]
fn a_bad_zip_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("zipped.toml", zipped());
    for (setting, words) in [
        ("k=1,2", "data.n has 4 values, and k has 2"),
        ("k=3,1,3,3", "data.n = 40, data.d = 16, k = 3 is given twice"),
        ("k=5,1,3,6", "(at data.n = 20, data.d = 4, k = 5"),
        (r#"sweep.zip=[["data.n", "data.dd"]]"#, "did you mean `data.d`"),
        (r#"sweep.zip=["data.n", "data.d"]"#, "lists of keys within a list"),
        (r#"sweep.zip=[["data.n", "k"], ["data.d", "k"]]"#, "zipped twice"),
        (r#"sweep.zip=[["k"]]"#, "at least two"),
    ] {
        sandbox.refuses(&["check", "zipped.toml", "--set", setting], &[words]);
    }
}

#[test]
fn a_projections_rows_end_at_its_own_largest_k() {
    let text = r#"
k = [1, 2, 3]
trials = 10
baseline = "fixed"
data = { kind = "shifted", d = 3 }
projection = [{ kind = "fixed", matrix = [[1, 0], [0, 1], [0, 0]] }, { kind = "pca" }]
"#;
    let sandbox = Sandbox::new();
    let (rows, short) = (sandbox.run(text, &[]), Sandbox::new().run(text, &["--set", "k=1,2"]));
    assert_eq!(rows.at("projection", "fixed"), short.at("projection", "fixed"));
    assert_eq!([rows.curve("pca", "kl"), rows.curve("pca", "kl_gain")].map(|curve| curve.0.len()), [3, 2]);
    let said = sandbox.does("run experiment-under-test.toml --out out").stderr;
    assert!(said.contains("fixed has at most 2 columns, so its rows end at k = 2") && !said.contains("missing"));
    assert!(sandbox.does("table out --format markdown").stdout.contains("| 3 | – | 0 | 0 |"));
    sandbox.will_not("check experiment-under-test.toml --set k=3", &["3×2"]);
}
