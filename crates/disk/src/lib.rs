//! Writes files so that neither a full disk nor a crash leaves half of one.
//!
//! This crate is internal to subspan.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// Forces a file onto the disk and closes it. Network file systems report a failed write only then.
pub fn finish(file: File) -> io::Result<()> {
    unless_unsupported(file.sync_all())?;
    #[cfg(unix)]
    nix::unistd::close(file)?;
    Ok(())
}

/// Forces a folder's list of files onto the disk, so that a new or renamed file survives a crash.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder.join(".")) {
        Ok(folder) => unless_unsupported(folder.sync_all()),
        // Windows opens no folder, and a drop box lets nobody read it.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        Err(error) => Err(error),
    }
}

/// Some file systems cannot sync, and there is nothing more to do on those.
fn unless_unsupported(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        other => other,
    }
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether writing to `path` would change `input`: it is that file, or lies in that folder.
pub fn lies_within(path: &Path, input: &Path) -> bool {
    let nearest = path.ancestors().find_map(|path| Path::new(".").join(path).canonicalize().ok());
    nearest.zip(input.canonicalize().ok()).is_some_and(|(path, input)| path.starts_with(input))
}

/// Makes a folder and its parents, and forces the new ones onto the disk.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let is_new = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let new: Vec<&Path> = folder.ancestors().take_while(is_new).collect();
    fs::create_dir_all(folder)?;
    new.into_iter().try_for_each(|folder| sync_folder(folder_of(folder)))
}

/// Refuses a file that its owner has marked as read-only. A rename would replace it all the same.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if path.metadata().is_ok_and(|about| about.permissions().readonly()) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    Ok(())
}

/// Gives `draft` the permissions of the file that it will replace, if there is one.
pub fn inherit_permissions(draft: &File, replaced: &Path) -> io::Result<()> {
    let Ok(earlier) = replaced.metadata() else { return Ok(()) };
    if draft.metadata()?.permissions() == earlier.permissions() {
        return Ok(());
    }
    draft.set_permissions(earlier.permissions())
}

/// The file that writing to `path` would change: a link stays a link.
fn destination(path: &Path) -> io::Result<PathBuf> {
    if path.file_name().is_none() || path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder"));
    }
    match path.symlink_metadata() {
        Ok(_) => check_writable(path).and_then(|()| path.canonicalize()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(path.to_owned()),
        Err(error) => Err(error),
    }
}

/// A temporary file in `folder`, with the usual permissions. Those that tempfile gives are private to the user.
fn draft_in(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().prefix(".subspan-").make_in(folder, |path| File::create_new(path))
}

/// Fails as [`replace`] would, short of a full disk, and leaves nothing behind.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    let path = destination(path)?;
    let existing = folder_of(&path).ancestors().find(|folder| folder.symlink_metadata().is_ok());
    let existing = existing.unwrap_or(Path::new("."));
    // A name that is too long shows only in a folder that exists.
    for name in path.strip_prefix(existing).unwrap_or(&path) {
        match existing.join(name).symlink_metadata() {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    draft_in(existing)?.close()
}

/// Makes `path` hold what `write` writes, whole or not at all. It makes the folder, and keeps a file's permissions.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let path = destination(path)?;
    let folder = folder_of(&path);
    create_folder(folder)?;
    let (mut file, draft) = draft_in(folder)?.into_parts();
    inherit_permissions(&file, &path)?;
    write(&mut file)?;
    file.flush()?;
    finish(file)?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    sync_folder(folder)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_earlier_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/model");
        replace(&path, |file| file.write_all(b"first")).unwrap();
        replace(&path, |file| file.write_all(b"sec").and(Err(ErrorKind::StorageFull.into()))).unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"first");
        assert_eq!(folder_of(&path).read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_link_and_a_mode_are_kept_and_a_read_only_file_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "first").unwrap();
        symlink(&file, &link).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        replace(&link, |file| file.write_all(b"second")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);

        fs::set_permissions(&file, fs::Permissions::from_mode(0o444)).unwrap();
        assert_eq!(replace(&link, |_| Ok(())).unwrap_err().kind(), ErrorKind::PermissionDenied);
        assert_eq!(fs::read(&file).unwrap(), b"second");
    }

    #[test]
    fn the_check_finds_bad_paths_and_creates_nothing() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "").unwrap();
        for bad in ["file/model", "file/a/model", "new/", "", &"x".repeat(300), &format!("new/{}", "x".repeat(300))] {
            assert!(check_replaceable(&folder.path().join(bad)).is_err(), "{bad}");
        }
        check_replaceable(&folder.path().join("a/b/model")).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
