//! Which files of a folder a run may replace.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::manifest::Manifest;
use super::{EXPERIMENT_FILE, FIGURE_FORMATS, GROUPS_FILE, MANIFEST_FILE, RESULTS_FILE};
use crate::{Error, Figure, PAGE_FILE};

const STORED_FILES: [&str; 3] = [RESULTS_FILE, GROUPS_FILE, EXPERIMENT_FILE];

/// Refuses a folder where a run with these figures would replace a file that no earlier run wrote. Creates nothing.
pub fn check_folder(dir: &Path, figures: &[Figure]) -> Result<(), Error> {
    let drawn = figures.iter().flat_map(|figure| FIGURE_FORMATS.map(|format| format!("{}.{format}", figure.name)));
    let drawn: Vec<String> = drawn.chain([PAGE_FILE.to_owned()]).collect();
    check_drawn_names(drawn.iter().map(String::as_str))?;
    let owned = owned_files(dir)?;
    check_writable(dir, owned.iter().map(String::as_str))?;
    check_free(dir, STORED_FILES.into_iter().chain(drawn.iter().map(String::as_str)), &owned)
}

/// Refuses an `input`, a file or a folder of parts, that a run into `dir` would replace, remove or add to.
pub fn check_not_replaced(dir: &Path, input: &Path) -> Result<(), Error> {
    let Ok(real_input) = input.canonicalize() else { return Ok(()) };
    let mut own = owned_files(dir)?.into_iter().chain([MANIFEST_FILE.to_owned()]);
    let is_own = own.any(|name| dir.join(name).canonicalize().is_ok_and(|own| own == real_input));
    let nearest = dir.ancestors().find_map(|folder| Path::new(".").join(folder).canonicalize().ok());
    if is_own || nearest.is_some_and(|folder| folder.starts_with(&real_input)) {
        return Err(Error::OwnInput { path: input.to_owned() });
    }
    Ok(())
}

/// Refuses the first of `names` that is read-only.
pub(super) fn check_writable<'a>(dir: &Path, names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    let protected = names.map(|name| dir.join(name)).find(|path| subspan_disk::check_writable(path).is_err());
    protected.map_or(Ok(()), |path| Err(Error::ReadOnly { path }))
}

/// Whether a figure's name is a plain file name on every system.
pub(crate) fn is_safe_stem(stem: &str) -> bool {
    let device = stem.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_device = matches!(
        device.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    );
    stem.len() <= 100
        && stem.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && stem.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
        && !is_device
}

fn is_drawn(name: &str) -> bool {
    name == PAGE_FILE
        || name.rsplit_once('.').is_some_and(|(stem, format)| is_safe_stem(stem) && FIGURE_FORMATS.contains(&format))
}

/// Whether a run could have written a file of this name.
pub(super) fn is_ownable(name: &str) -> bool {
    STORED_FILES.contains(&name) || is_drawn(name)
}

pub(super) fn check_drawn_names<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    names.find(|name| !is_drawn(name)).map_or(Ok(()), |name| Err(Error::BadName { name: name.to_owned() }))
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
