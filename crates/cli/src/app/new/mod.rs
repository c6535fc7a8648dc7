//! `new experiment`, `new projection` and `new generator`. None ever overwrites a file.

mod origin;

use std::fs;
use std::io::Write;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, anyhow};
use origin::CrateOrigin;
use subspan_projection::host::is_name;
use subspan_results::FULL_LABEL;

use super::args::NewPlugin;
use super::console::{print_text, program_name};
use super::error::bad_input;
use super::launch;

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../templates/", $name, ".in"))
    };
}

/// What differs between the two kinds of plugin.
pub struct PluginTemplates {
    noun: &'static str,
    /// The folder of its interface's crate, in the workspace.
    api_folder: &'static str,
    /// A kind that subspan keeps for itself.
    reserved: &'static str,
    library: &'static str,
    python: &'static str,
    conformance: &'static str,
    experiment: &'static str,
    /// The commands to try after its experiment.
    next: &'static str,
}

pub const PROJECTION: PluginTemplates = PluginTemplates {
    noun: "projection",
    api_folder: "crates/projections/api",
    reserved: FULL_LABEL,
    library: template!("lib.rs"),
    python: template!("plugin.py"),
    conformance: template!("conformance.rs"),
    experiment: template!("trial.toml"),
    next: "\n  cargo run -- compare DATA.csv --target COLUMN",
};

pub const GENERATOR: PluginTemplates = PluginTemplates {
    noun: "generator",
    api_folder: "crates/generators/api",
    reserved: "files",
    library: template!("generator/lib.rs"),
    python: template!("generator/plugin.py"),
    conformance: template!("generator/conformance.rs"),
    experiment: template!("generator/trial.toml"),
    next: "",
};

/// Writes all of the files, or none.
fn create(files: &[(PathBuf, String)]) -> Result<()> {
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(bad_input(format!("{} exists already, and is left as it is; choose another path", path.display())));
    }
    let mut made = Vec::new();
    for (path, text) in files {
        let mut write = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            let mut file = fs::File::create_new(path)?;
            made.push(path);
            file.write_all(text.as_bytes())
        };
        if let Err(error) = write() {
            made.into_iter().for_each(|path| drop(fs::remove_file(path)));
            return Err(anyhow!("cannot write {}: {error}", path.display()));
        }
    }
    Ok(())
}

fn shown(path: &Path) -> String {
    subspan_message::shell_word(&path.to_string_lossy())
}

pub fn experiment(path: &Path) -> Result<()> {
    create(&[(path.to_owned(), template!("experiment.toml").into())])?;
    print_text(&format!("Wrote {0}. Next:\n  {1} run {0}", shown(path), program_name()))
}

pub fn plugin(templates: &PluginTemplates, args: &NewPlugin) -> Result<()> {
    let (&PluginTemplates { noun, reserved, .. }, path) = (templates, &args.path);
    let folder = path.canonicalize().or_else(|_| path::absolute(path))?;
    let kind = folder.file_name().unwrap_or_default().to_string_lossy();
    if !is_name(&kind) || [reserved, "subspan"].contains(&kind.to_lowercase().as_str()) {
        let rule = format!("a letter, then letters, digits, _ or -, and neither \"{reserved}\" nor \"subspan\"");
        return Err(bad_input(format!("the folder's name \"{kind}\" becomes the {noun}'s kind, which must be {rule}")));
    }
    if args.python {
        return python_plugin(templates, path, &kind);
    }
    let source = args.subspan.as_deref().map_or_else(CrateOrigin::of_this_program, CrateOrigin::parse)?;
    let is_built_in = noun == PROJECTION.noun && source.is_workspace_member(&folder);
    rust_plugin(templates, path, &kind, &source, is_built_in)
}

/// The experiment that tries a plugin of this `kind`, which the command `run` runs.
fn study(templates: &PluginTemplates, kind: &str, run: &str) -> String {
    let rivals: String = ["pca", "gaussian", "optimal"]
        .iter()
        .filter(|&&rival| rival != kind)
        .map(|rival| format!("\n[[projection]]\nkind = \"{rival}\"\n"))
        .collect();
    templates.experiment.replace("{kind}", kind).replace("{run}", run).replace("{rivals}", &rivals)
}

/// The file is not named after its kind, since a name such as `random.py` would hide a module from its imports.
fn python_plugin(templates: &PluginTemplates, path: &Path, kind: &str) -> Result<()> {
    const RUN: &str = "subspan run experiment.toml --plugin plugin.py";
    let (file, noun) = (path.join("plugin.py"), templates.noun);
    create(&[
        (file.clone(), templates.python.replace("{kind}", kind)),
        (path.join("experiment.toml"), study(templates, kind, RUN)),
    ])?;
    let with = if launch::interpreter().is_some() { "" } else { ", with the Python package's command" };
    print_text(&format!("Wrote the {noun} \"{kind}\" in {}. Next{with}:\n  cd {}\n  {RUN}", shown(&file), shown(path)))
}

fn rust_plugin(
    templates: &PluginTemplates,
    path: &Path,
    kind: &str,
    source: &CrateOrigin,
    is_built_in: bool,
) -> Result<()> {
    const RUN: &str = "cargo run -- run experiment.toml";
    let noun = templates.noun;
    let words: Vec<String> = kind.split(['-', '_']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect();
    let package =
        if is_built_in { format!("subspan-{}", words.join("-")) } else { format!("{}-{noun}", words.join("-")) };
    let type_name: String = words.iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    let fill = |template: &str| {
        let names = [
            ("{kind}", kind),
            ("{noun}", noun),
            ("{package}", &package),
            ("{library}", &package.replace('-', "_")),
            ("{Type}", &type_name),
        ];
        let text = names.iter().fold(template.to_owned(), |text, (slot, value)| text.replace(slot, value));
        text.replace("{api_source}", &source.keys(templates.api_folder))
            .replace("{cli_source}", &source.keys("crates/cli"))
    };

    let mut files =
        vec![("src/lib.rs", fill(templates.library)), ("tests/conformance.rs", fill(templates.conformance))];
    let next = if is_built_in {
        files.push(("Cargo.toml", fill(template!("member.toml"))));
        "add it to crates/cli/Cargo.toml\n  add {library} to crates/cli/src/built_in.rs".to_owned()
    } else {
        files.extend([
            ("Cargo.toml", fill(template!("manifest.toml"))),
            ("src/main.rs", fill(template!("main.rs"))),
            ("experiment.toml", study(templates, kind, RUN)),
            (".gitignore", "/target\n/results\n".into()),
        ]);
        files.extend(source.lock_file().map(|text| ("Cargo.lock", text)));
        format!("cd {}\n  cargo test\n  {RUN}{}", shown(path), templates.next)
    };
    create(&Vec::from_iter(files.into_iter().map(|(name, text)| (path.join(name), text))))?;
    print_text(&format!("Wrote the {noun} \"{kind}\" in {}. Next:\n  {}", shown(&path.join("src/lib.rs")), fill(&next)))
}
