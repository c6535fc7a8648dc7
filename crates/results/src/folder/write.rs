//! Writing a folder so that a stop at any moment leaves one that the same command can finish.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use subspan_message::{Error, Result};

use super::manifest::Manifest;
use super::ownership::{check_free, check_writable, owned_files};
use crate::Results;
use crate::error::{failed, not_ours};
use crate::file_names::{EXPERIMENT_FILE, MANIFEST_FILE, check_drawn_names};

/// One fixed name, so that the next write clears whatever a killed one left.
const STAGING_DIR: &str = ".subspan-staging";
const UNFINISHED_MANIFEST: &str = "unfinished.json";

/// Writes the results, `drawn` and `run.json`, and removes the figures of an earlier run that this one lacks.
///
/// All of it is on the disk when this returns, so the caller may then delete its saved work.
pub fn write_folder(dir: &Path, results: &Results, drawn: &[(String, Vec<u8>)]) -> Result<()> {
    check_drawn_names(names(drawn))?;
    let stored = results.files();
    let written: BTreeSet<String> = names(&stored).chain(names(drawn)).map(str::to_owned).collect();
    let tables = stored.iter().filter(|(name, _)| name != EXPERIMENT_FILE);
    let manifest = Manifest::of(results, tables.map(|(name, bytes)| (name.clone(), crc32fast::hash(bytes))).collect());

    if !dir.is_dir() {
        owned_files(dir)?;
        subspan_disk::create_folder(dir).map_err(failed("create", dir))?;
    }
    let _lock = lock(dir);
    let earlier = owned_files(dir)?;
    check_writable(dir, earlier.iter().map(String::as_str))?;
    check_free(dir, written.iter().map(String::as_str), &earlier)?;

    // Everything that needs room on the disk comes first, so a full disk leaves the earlier run whole.
    let stage = Stage::new(dir)?;
    for (name, bytes) in stored.iter().chain(drawn) {
        stage.put(name, bytes)?;
    }
    stage.put(UNFINISHED_MANIFEST, &Manifest::new(false).into_bytes(&(&earlier | &written)))?;
    stage.put(MANIFEST_FILE, &manifest.into_bytes(&written))?;

    stage.publish(UNFINISHED_MANIFEST, MANIFEST_FILE)?;
    stage.sync()?;
    for path in earlier.difference(&written).map(|name| dir.join(name)) {
        if path.symlink_metadata().is_ok_and(|found| found.is_file()) {
            fs::remove_file(&path).map_err(failed("remove", &path))?;
        }
    }
    written.iter().try_for_each(|name| stage.publish(name, name))?;
    stage.sync()?;
    stage.publish(MANIFEST_FILE, MANIFEST_FILE)?;
    stage.sync()
}

/// Writes figures and the page into a finished results folder, and records them as its own. Removes nothing.
pub fn write_drawn(dir: &Path, drawn: &[(String, Vec<u8>)]) -> Result<()> {
    check_drawn_names(names(drawn))?;
    let _lock = lock(dir);
    let manifest = Manifest::read(dir)?;
    manifest.check_complete(dir)?;
    let earlier = manifest.files();
    check_writable(dir, names(drawn))?;
    check_free(dir, names(drawn), &earlier)?;

    let written: BTreeSet<String> = names(drawn).map(str::to_owned).collect();
    let stage = Stage::new(dir)?;
    for (name, bytes) in drawn {
        stage.put(name, bytes)?;
    }
    if !written.is_subset(&earlier) {
        stage.put(MANIFEST_FILE, &manifest.into_bytes(&(&earlier | &written)))?;
        stage.publish(MANIFEST_FILE, MANIFEST_FILE)?;
    }
    written.iter().try_for_each(|name| stage.publish(name, name))?;
    stage.sync()
}

fn names(files: &[(String, Vec<u8>)]) -> impl Iterator<Item = &str> {
    files.iter().map(|(name, _)| name.as_str())
}

/// Makes writers of one folder take turns. Where folders cannot be locked, the checksums still expose a mixture.
fn lock(dir: &Path) -> Option<File> {
    File::open(dir.join(".")).ok().filter(|folder| folder.lock().is_ok())
}

/// Files that are written but not yet in place.
struct Stage<'a> {
    dir: &'a Path,
    staging: PathBuf,
}

impl<'a> Stage<'a> {
    fn new(dir: &'a Path) -> Result<Stage<'a>> {
        let staging = dir.join(STAGING_DIR);
        match fs::remove_dir_all(&staging) {
            Err(error) if error.kind() == ErrorKind::NotADirectory => return Err(not_ours(&staging)),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::io("clear", &staging, &error)),
            _ => {}
        }
        fs::create_dir(&staging).map_err(failed("write in", dir))?;
        Ok(Stage { dir, staging })
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.dir.join(name);
        let write = || {
            let mut file = File::create(self.staging.join(name))?;
            subspan_disk::inherit_permissions(&file, &path)?;
            file.write_all(bytes)?;
            subspan_disk::finish(file)
        };
        write().map_err(failed("write", &path))
    }

    /// Makes what was published so far survive a crash.
    fn sync(&self) -> Result<()> {
        subspan_disk::sync_folder(self.dir).map_err(failed("write in", self.dir))
    }

    fn publish(&self, staged: &str, name: &str) -> Result<()> {
        let path = self.dir.join(name);
        fs::rename(self.staging.join(staged), &path).map_err(failed("write", &path))
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        // If this fails, the next write clears it.
        let _ = fs::remove_dir_all(&self.staging);
    }
}
