//! Runs the examples of the README and the docs, page by page, in a scratch folder.
//!
//! `sh` blocks run in a shell, and `toml` blocks as experiments. `rust` blocks are doctests of the `subspan` crate.
//! `python`, `shell` and `console` blocks need the Python package, as does an experiment that mentions `--plugin`. The
//! package's own tests run those, and compare each `output` block with what was printed.
//! `bash` blocks need cargo or a cluster, and `.ci/run` or a script in `scripts/` covers them.
#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{BINARY, Output, Sandbox, repository};

/// The README starts the binary through cargo, which must not build anything here.
const CARGO: &str = "cargo() { [ \"$1 $2 $3\" = 'run --release --' ]; shift 3; subspan \"$@\"; }\n";

fn pages() -> Vec<(PathBuf, String)> {
    let docs = repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([repository("README.md")]);
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Each fenced block's language and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn run_page(path: &Path, page: &str) -> usize {
    let sandbox = Sandbox::new();
    ["experiments", "examples"].into_iter().for_each(|folder| sandbox.copy_in(&repository(folder), folder));
    let search_path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    for (language, text) in blocks(page) {
        let script = match language {
            "sh" => format!("{CARGO}{text}"),
            "toml" => {
                let name = text
                    .lines()
                    .next()
                    .and_then(|line| line.strip_prefix("# "))
                    .filter(|name| name.ends_with(".toml") && !name.contains(' '));
                sandbox.write(name.unwrap_or("example.toml"), text);
                let holds_only_figures = text.lines().nth(1) == Some("[[figure]]");
                if holds_only_figures || text.contains("--plugin") {
                    continue;
                }
                format!("subspan run {} --out example-{count}", name.unwrap_or("example.toml"))
            }
            "text" | "bash" | "json" | "rust" | "python" | "shell" | "console" | "output" => continue,
            _ => panic!("{}: nothing runs a block of {language:?}", path.display()),
        };
        let output = Output::of(
            Command::new("sh").args(["-ec", &script]).env("PATH", &search_path).current_dir(sandbox.path("")),
        );
        assert_eq!(output.code, Some(0), "{}:\n{text}\n{}", path.display(), output.stderr);
        count += 1;
    }
    count
}

#[test]
fn every_example_runs() {
    assert!(pages().iter().map(|(path, page)| run_page(path, page)).sum::<usize>() > 15);
}

#[test]
fn every_link_leads_to_a_file() {
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).flat_map(|text| text.split('`').step_by(2)).collect();
        for target in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let is_file = path.with_file_name(target).exists();
            assert!(target.is_empty() || target.starts_with("https://") || is_file, "{}: {target}", path.display());
        }
    }
}

#[test]
fn the_reference_names_every_option_and_metric() {
    let reference = ["concepts", "experiments", "data-files", "figure-reference"]
        .map(|page| std::fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap())
        .concat();
    let mut pending =
        vec![serde_json::from_str::<serde_json::Value>(&Sandbox::new().succeeds(&["schema"]).stdout).unwrap()];
    while let Some(schema) = pending.pop() {
        let keys =
            schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().map(String::as_str));
        for name in keys.chain(schema["const"].as_str()) {
            let spellings = [
                format!("`{name}`"),
                format!("\"{name}\""),
                format!("[{name}]"),
                format!(".{name}]"),
                format!(" {name} = "),
            ];
            assert!(spellings.iter().any(|spelling| reference.contains(spelling)), "the reference lacks {name}");
        }
        pending.extend(
            schema
                .as_object()
                .into_iter()
                .flat_map(|object| object.values())
                .chain(schema.as_array().into_iter().flatten())
                .cloned(),
        );
    }
}

#[test]
fn the_plugin_guide_shows_the_real_countsketch() {
    let guide = std::fs::read_to_string(repository("docs/plugins.md")).unwrap();
    let (_, shown) = blocks(&guide).find(|(language, _)| *language == "rust").unwrap();
    assert!(std::fs::read_to_string(repository("crates/projections/countsketch/src/lib.rs")).unwrap().contains(shown));
}
