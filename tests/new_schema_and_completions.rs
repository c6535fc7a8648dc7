//! `new`, `schema` and `completions`. Building the new crate takes minutes, so `scripts/plugin-test.sh` does that.

use crate::support::{Sandbox, assert_mentions, repository};

#[test]
fn every_projection_crate_is_linked_in() {
    let listed = Sandbox::new().succeeds(&["list"]).stdout;
    let crates = repository("crates/projections").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for folder in crates.filter(|folder| !folder.ends_with("api")) {
        let sources = folder
            .join("src")
            .read_dir()
            .unwrap()
            .filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok());
        let source: String = sources.collect();
        let kinds: Vec<&str> = source.split("register!(\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert!(!kinds.is_empty(), "{} registers nothing", folder.display());
        for kind in kinds {
            assert!(
                listed.contains(&format!("\n  {kind}: ")),
                "{kind} is not linked in; add its crate to crates/cli/src/built_in.rs"
            );
        }
    }
}

#[test]
fn a_new_experiment_runs_and_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(&["new", "experiment", "studies/first.toml"]);
    sandbox.succeeds(&["run", "studies/first.toml", "--set", "trials=5"]);
    assert!(sandbox.path("results/first/kl.pdf").exists());
    sandbox.write("studies/first.toml", "mine");
    sandbox.refuses(&["new", "experiment", "studies/first.toml"], &["exists already"]);
    assert_eq!(sandbox.read("studies/first.toml"), "mine");
}

#[test]
fn a_new_projection_is_short_and_named_for_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(&["new", "projection", "ideas/my-idea"]);
    let source = sandbox.read("ideas/my-idea/src/lib.rs");
    assert!(source.lines().count() < 40);
    assert_mentions(&source, &["register!(\"my-idea\", MyIdeaProjection)"]);
    let manifest: toml::Table = sandbox.read("ideas/my-idea/Cargo.toml").parse().unwrap();
    assert_eq!(
        manifest["dependencies"]["subspan-projection"]["path"].as_str(),
        repository("crates/projections/api").to_str()
    );

    sandbox.succeeds(&["new", "projection", "pca", "--subspan", "file:///a/\"b\".git"]);
    let manifest: toml::Table = sandbox.read("pca/Cargo.toml").parse().unwrap();
    assert_eq!(manifest["dependencies"]["subspan"]["git"].as_str(), Some("file:///a/\"b\".git"));
    sandbox.succeeds(&["check", "pca/experiment.toml", "--set", "projection=[{ kind = 'pca' }]"]);
}

#[test]
fn a_new_projection_overwrites_nothing_and_needs_a_name_and_a_source() {
    let sandbox = Sandbox::new();
    sandbox.write("idea/experiment.toml", "mine");
    sandbox.refuses(&["new", "projection", "idea"], &["experiment.toml", "exists already"]);
    assert!(sandbox.read("idea/experiment.toml") == "mine" && !sandbox.path("idea/src").exists());
    sandbox.refuses(&["new", "projection", "2 ideas"], &["\"2 ideas\"", "a letter"]);
    sandbox.refuses(&["new", "projection", "other", "--subspan", "nowhere"], &["--subspan nowhere"]);
}

#[test]
fn the_schema_has_every_kind_with_its_options() {
    let schema: serde_json::Value = serde_json::from_str(&Sandbox::new().succeeds(&["schema"]).stdout).unwrap();
    let of = |choices: &serde_json::Value, kind: &str| {
        let mut choices = choices["oneOf"].as_array().unwrap().iter();
        choices.find(|choice| choice["properties"]["kind"]["const"] == kind).unwrap()["properties"].clone()
    };
    let sgd = of(&schema["properties"]["projection"]["items"], "sgd-pca");
    assert!(sgd["batch"]["type"] == "integer" && sgd["step"]["default"] == 0.5 && sgd["label"].is_object());
    assert!(of(&schema["properties"]["data"], "noisy-labels")["decay"].is_object());
    let text = schema.to_string();
    for reference in text.split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(schema.pointer(reference).is_some(), "{reference} leads nowhere");
    }
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(&Sandbox::new().succeeds(&["completions", shell]).stdout, &["compare", "tolerance"]);
    }
}

#[test]
fn a_new_generator_is_named_for_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.does("new generator data/my-walk");
    assert_mentions(&sandbox.read("data/my-walk/src/lib.rs"), &["register!(\"my-walk\", MyWalkGenerator)"]);
    let manifest: toml::Table = sandbox.read("data/my-walk/Cargo.toml").parse().unwrap();
    let path = manifest["dependencies"]["subspan-generator"]["path"].as_str();
    assert_eq!(path, repository("crates/generators/api").to_str());
    sandbox.will_not("new generator files", &["generator's kind"]);
}

/// `crates/python/tests/test_plugins.py` runs them.
#[test]
fn a_python_plugin_is_written_here_and_its_study_says_what_it_needs() {
    let sandbox = Sandbox::new();
    for family in ["projection", "generator"] {
        let said = sandbox.does(&format!("new {family} my-{family} --python")).stdout;
        assert_mentions(&said, &["Python package", "subspan run experiment.toml --plugin plugin.py"]);
        let run = format!("run my-{family}/experiment.toml");
        sandbox.will_not(&run, &["unknown kind", "--plugin"]);
        sandbox.will_not(&format!("{run} --plugin my-{family}/plugin.py"), &["pip install", "python -m subspan"]);
        sandbox.will_not(&format!("new {family} my-{family} --python"), &["exists already"]);
    }
}
