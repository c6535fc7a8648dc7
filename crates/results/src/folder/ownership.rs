//! Which files of a folder a run may replace.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::manifest::Manifest;
use super::names::{STORED_FILES, check_drawn_names};
use super::{FIGURE_FORMATS, MANIFEST_FILE, TRIALS_FILE};
use crate::{Error, Figure, PAGE_FILE};

/// Refuses a folder where a run with these figures would replace a file that no earlier run wrote. Creates nothing.
pub fn check_folder(dir: &Path, figures: &[Figure]) -> Result<(), Error> {
    let drawn = figures.iter().flat_map(|figure| FIGURE_FORMATS.map(|format| format!("{}.{format}", figure.name)));
    let drawn: Vec<String> = drawn.chain([PAGE_FILE.to_owned()]).collect();
    check_drawn_names(drawn.iter().map(String::as_str))?;
    let owned = owned_files(dir)?;
    check_writable(dir, owned.iter().map(String::as_str))?;
    check_free(dir, STORED_FILES.into_iter().chain(drawn.iter().map(String::as_str)), &owned)
}

/// Refuses a folder where a run that keeps its trials would replace a `trials.csv` that no earlier run wrote.
pub fn check_trials_free(dir: &Path) -> Result<(), Error> {
    check_free(dir, [TRIALS_FILE].into_iter(), &owned_files(dir)?)
}

/// Refuses an `input`, a file or a folder of parts, that a run into `dir` would replace, remove or add to.
pub fn check_not_replaced(dir: &Path, input: &Path) -> Result<(), Error> {
    let Ok(real_input) = input.canonicalize() else { return Ok(()) };
    let mut own = owned_files(dir)?.into_iter().chain([MANIFEST_FILE.to_owned()]);
    let is_own = own.any(|name| dir.join(name).canonicalize().is_ok_and(|own| own == real_input));
    if is_own || subspan_disk::lies_within(dir, input) {
        return Err(Error::OwnInput { path: input.to_owned() });
    }
    Ok(())
}

/// Refuses the first of `names` that is read-only.
pub(super) fn check_writable<'a>(dir: &Path, names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    let protected = names.map(|name| dir.join(name)).find(|path| subspan_disk::check_writable(path).is_err());
    protected.map_or(Ok(()), |path| Err(Error::ReadOnly { path }))
}

/// The files that earlier runs wrote in `dir`, which need not exist.
pub(super) fn owned_files(dir: &Path) -> Result<BTreeSet<String>, Error> {
    let existing = dir.ancestors().find(|path| path.symlink_metadata().is_ok());
    if let Some(file) = existing.filter(|path| !path.is_dir()) {
        return Err(Error::Foreign { path: file.to_owned() });
    }
    let path = dir.join(MANIFEST_FILE);
    match Manifest::read(dir) {
        Ok(manifest) => Ok(manifest.files()),
        Err(Error::NotResults { .. }) if path.symlink_metadata().is_err() => Ok(BTreeSet::new()),
        Err(Error::NotResults { .. } | Error::Damaged { .. }) => Err(Error::Foreign { path }),
        Err(error) => Err(error),
    }
}

/// Refuses the first of `names` that exists and is not a plain file in `owned`.
pub(super) fn check_free<'a>(
    dir: &Path,
    names: impl Iterator<Item = &'a str>,
    owned: &BTreeSet<String>,
) -> Result<(), Error> {
    for name in names {
        let path = dir.join(name);
        match path.symlink_metadata() {
            Ok(found) if found.is_file() && (owned.contains(name) || is_owned_in_another_case(dir, name, owned)) => {}
            Ok(_) => return Err(Error::Foreign { path }),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io("inspect", &path)(error)),
        }
    }
    Ok(())
}

/// Where the file system ignores case, `kl.png` seems to exist when the folder's own `KL.png` does.
fn is_owned_in_another_case(dir: &Path, name: &str, owned: &BTreeSet<String>) -> bool {
    owned.iter().any(|own| own.to_lowercase() == name.to_lowercase())
        && fs::read_dir(dir).is_ok_and(|entries| entries.flatten().all(|entry| entry.file_name() != name))
}
