//! What earlier versions stored still opens. Never regenerate `tests/fixtures`: a new format gets a new folder.

use crate::support::{Sandbox, assert_mentions, repository};

/// The stored results, without the drawn files, which `plot` makes again; and the same experiment's shards.
fn version_1() -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["results", "shards"] {
        sandbox.copy_in(&repository(&format!("tests/fixtures/v1/{folder}")), folder);
    }
    sandbox
}

#[track_caller]
fn assert_drawn_whole(sandbox: &Sandbox, folder: &str) {
    for figure in ["kl", "winner"] {
        for (format, opening) in [("png", &b"\x89PNG"[..]), ("pdf", b"%PDF")] {
            let bytes = std::fs::read(sandbox.path(&format!("{folder}/{figure}.{format}"))).unwrap();
            assert!(bytes.starts_with(opening), "{figure}.{format}");
        }
    }
    assert_mentions(
        &sandbox.read(&format!("{folder}/kl.svg")),
        &["PCA", "Random basis", "Floor", "stretch, k = 1", "move, k = 3", "6 trials"],
    );
    assert_mentions(&sandbox.read(&format!("{folder}/winner.svg")), &["stretch", "move", "PCA"]);
    // The title, each metric, the fitted noise sd in its table, and the warning about it.
    assert_mentions(
        &sandbox.read(&format!("{folder}/report.html")),
        &["A stored sweep", "kl_floor", "kl_gain", "rmse", "nll", ">0.0176<", "no finite maximum"],
    );
}

#[test]
fn plot_opens_a_version_1_folder_whole_and_leaves_its_numbers_alone() {
    let (sandbox, untouched) = (version_1(), version_1());
    sandbox.succeeds(&["plot", "results"]);
    assert_drawn_whole(&sandbox, "results");
    for file in ["results/results.csv", "results/groups.csv", "results/experiment.toml"] {
        assert_eq!(sandbox.read(file), untouched.read(file), "{file}");
    }
}

#[test]
fn a_version_1_folder_takes_a_new_figure() {
    let sandbox = version_1();
    sandbox.write(
        "new.toml",
        "[[figure]]\nname = 'nll'\nx = 'k'\ny = 'nll'\npanels = 'data.shift'\nwhere = { 'data.delta' = 1.5 }\n",
    );
    sandbox.succeeds(&["plot", "results", "new.toml"]);
    assert_mentions(&sandbox.read("results/nll.svg"), &["PCA", "Random basis", "Full", "stretch", "move"]);
}

#[test]
fn version_1_shards_merge_to_the_stored_results() {
    let sandbox = version_1();
    sandbox.succeeds(&["merge", "shards"]);
    for file in ["results.csv", "groups.csv", "experiment.toml"] {
        assert_eq!(sandbox.read(&format!("shards/{file}")), sandbox.read(&format!("results/{file}")), "{file}");
    }
    let [merged, stored] = ["shards/run.json", "results/run.json"]
        .map(|name| serde_json::from_str::<serde_json::Value>(&sandbox.read(name)).unwrap());
    for key in ["program_version", "fits", "noise_sd", "prior_sd"] {
        assert!(!stored[key].is_null(), "{key}");
        assert_eq!(merged[key], stored[key], "{key}");
    }
    assert_drawn_whole(&sandbox, "shards");
}

#[test]
fn a_folder_of_a_newer_format_is_refused() {
    let sandbox = version_1();
    let mut run: serde_json::Value = serde_json::from_str(&sandbox.read("results/run.json")).unwrap();
    run["format_version"] = 999.into();
    sandbox.write("results/run.json", run.to_string());
    sandbox.refuses(&["plot", "results"], &["999"]);
}

#[test]
fn version_2_results_and_shards_open_whole() {
    let sandbox = Sandbox::new();
    for folder in ["results", "shards"] {
        sandbox.copy_in(&repository(&format!("tests/fixtures/v2/{folder}")), folder);
    }
    // One of its points failed.
    assert_eq!(sandbox.command(&["merge", "shards"]).output().unwrap().status.code(), Some(1));
    let results = subspan::Results::load(sandbox.path("results")).unwrap();
    assert_eq!(results.failures().len(), 1);
    results.save(sandbox.path("copy")).unwrap();
    for file in ["results.csv", "groups.csv", "trials.csv"] {
        let [stored, merged, copied] = ["results", "shards", "copy"].map(|own| sandbox.read(&format!("{own}/{file}")));
        assert!(stored == merged && stored == copied, "{file}");
    }
    sandbox.succeeds(&["plot", "results"]);
    assert_mentions(&sandbox.read("results/kl.svg"), &["quantiles over 3 trials", "Moving with d"]);
}

#[test]
fn version_3_results_open_whole_with_their_other_methods() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("tests/fixtures/v3/results"), "results");
    let results = subspan::Results::load(sandbox.path("results")).unwrap();
    assert_eq!(results.others(), ["Laplace, diagonal", "Marginals"]);
    let stored = sandbox.rows("results/results.csv").one("Laplace, diagonal", "kl").mean();
    assert_eq!(results.value("Laplace, diagonal", "kl", 3).unwrap().mean(), stored);
    results.save(sandbox.path("copy")).unwrap();
    for file in ["results.csv", "groups.csv"] {
        assert_eq!(sandbox.read(&format!("copy/{file}")), sandbox.read(&format!("results/{file}")), "{file}");
    }
    sandbox.succeeds(&["plot", "results"]);
    assert_mentions(&sandbox.read("results/kl.svg"), &["pca", "Floor", "and not Laplace, diagonal"]);
    assert_mentions(&sandbox.read("results/report.html"), &["Marginals", "the floor does not bind it"]);
}
