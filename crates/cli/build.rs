//! Records where this copy of subspan came from, for the crates that `subspan new projection` writes.

use std::path::{Path, PathBuf};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let manifest = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // A packaged copy has no workspace around it, and came from a registry.
    let Some(root) = manifest.ancestors().nth(2).filter(|root| root.join("crates/projections/api").is_dir()) else {
        return;
    };
    // An absolute path, so that a checkout that has moved is noticed.
    println!("cargo::rerun-if-changed={}", root.join("Cargo.toml").display());
    match git_origin(root) {
        Some((url, revision)) => {
            println!("cargo::rustc-env=SUBSPAN_GIT_URL={url}\ncargo::rustc-env=SUBSPAN_GIT_REV={revision}")
        }
        None => println!("cargo::rustc-env=SUBSPAN_PATH={}", root.display()),
    }
}

/// Cargo builds a git source in `git/checkouts/NAME/REVISION`, and its fetch leaves the URL in `git/db/NAME`.
fn git_origin(root: &Path) -> Option<(String, String)> {
    let (revision, name) = (root.file_name()?.to_str()?, root.parent()?);
    let checkouts = name.parent().filter(|folder| folder.ends_with("git/checkouts"))?;
    let fetched =
        std::fs::read_to_string(checkouts.with_file_name("db").join(name.file_name()?).join("FETCH_HEAD")).ok()?;
    let url = fetched.lines().next()?.split_whitespace().last().filter(|url| url.contains("://"))?;
    Some((url.into(), revision.into()))
}
