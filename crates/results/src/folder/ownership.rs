//! Which files of a folder a run may replace.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use subspan_message::{Code, Error, Result};

use super::manifest::Manifest;
use crate::error::{not_ours, unusable_folder};
use crate::file_names::{FIGURE_FORMATS, MANIFEST_FILE, PAGE_FILE, STORED_FILES, TRIALS_FILE, check_drawn_names};
use crate::{Figure, Outline};

/// Refuses a folder where a run would replace a file that no earlier run wrote, or would replace, remove or add to one
/// of its `inputs`, which are files or folders of parts. Creates nothing.
pub fn check_folder(dir: &Path, outline: &Outline, figures: &[Figure], inputs: &[PathBuf]) -> Result<()> {
    let owned = owned_files(dir)?;
    for input in inputs {
        let Ok(real_input) = input.canonicalize() else { continue };
        let is_input = |name: &str| dir.join(name).canonicalize().is_ok_and(|path| path == real_input);
        if owned.iter().any(|name| is_input(name)) || is_input(MANIFEST_FILE) || subspan_disk::lies_within(dir, input) {
            return Err(unusable_folder(
                input,
                "is an input of this run, and its results would go there. Choose another folder.",
            ));
        }
    }
    let drawn = figures.iter().flat_map(|figure| FIGURE_FORMATS.map(|format| format!("{}.{format}", figure.name)));
    let drawn: Vec<String> = drawn.chain([PAGE_FILE.to_owned()]).collect();
    check_drawn_names(drawn.iter().map(String::as_str))?;
    check_writable(dir, owned.iter().map(String::as_str))?;
    let stored = STORED_FILES.into_iter().chain(outline.keeps_trials.then_some(TRIALS_FILE));
    check_free(dir, stored.chain(drawn.iter().map(String::as_str)), &owned)
}

/// Refuses the first of `names` that is read-only.
pub(super) fn check_writable<'a>(dir: &Path, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let protected = names.map(|name| dir.join(name)).find(|path| subspan_disk::check_writable(path).is_err());
    protected
        .map_or(Ok(()), |path| Err(unusable_folder(&path, "is read-only. Make it writable, or choose another folder.")))
}

/// The files that earlier runs wrote in `dir`, which need not exist.
pub(super) fn owned_files(dir: &Path) -> Result<BTreeSet<String>> {
    let existing = dir.ancestors().find(|path| path.symlink_metadata().is_ok());
    if let Some(file) = existing.filter(|path| !path.is_dir()) {
        return Err(unusable_folder(file, "is a file, not a folder. Move it, or choose another folder."));
    }
    let path = dir.join(MANIFEST_FILE);
    match Manifest::read(dir) {
        Ok(manifest) => Ok(manifest.files()),
        Err(error) if error.code() != Some(Code::NoResults) => Err(error),
        Err(_) if path.symlink_metadata().is_err() => Ok(BTreeSet::new()),
        Err(_) => Err(not_ours(&path)),
    }
}

/// Refuses the first of `names` that exists and is not a plain file in `owned`.
pub(super) fn check_free<'a>(dir: &Path, names: impl Iterator<Item = &'a str>, owned: &BTreeSet<String>) -> Result<()> {
    for name in names {
        let path = dir.join(name);
        match path.symlink_metadata() {
            Ok(found) if found.is_file() && (owned.contains(name) || is_owned_in_another_case(dir, name, owned)) => {}
            Ok(_) => return Err(not_ours(&path)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io("inspect", &path, &error)),
        }
    }
    Ok(())
}

/// Where the file system ignores case, `kl.png` seems to exist when the folder's own `KL.png` does.
fn is_owned_in_another_case(dir: &Path, name: &str, owned: &BTreeSet<String>) -> bool {
    owned.iter().any(|file| file.to_lowercase() == name.to_lowercase())
        && fs::read_dir(dir).is_ok_and(|entries| entries.flatten().all(|entry| entry.file_name() != name))
}
