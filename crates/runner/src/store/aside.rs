//! Keeps saved work out of the way of another experiment in its folder, so that a quick trial or a forgotten `--set`
//! costs nothing. Only the holder of the journal's lock comes here.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use subspan_engine::Job;

const FOLDER: &str = "set-aside";

/// Where one job's copy of one journal goes.
pub(super) struct SetAsideCopy(pub PathBuf);

impl SetAsideCopy {
    pub fn new(dir: &Path, journal: &Path, job: &Job) -> SetAsideCopy {
        // A stored fingerprint may be any text, so it is hashed again before it names a file.
        let name = blake3::hash(job.fingerprint.as_bytes()).to_hex();
        let stem = journal.file_stem().unwrap_or_default().display();
        SetAsideCopy(dir.join(FOLDER).join(format!("{stem}-{}.jsonl", &name[..16])))
    }

    /// A copy, since the lock belongs to the journal's own file. It appears whole or not at all.
    pub fn keep(&self, mut journal: &File) -> io::Result<()> {
        journal.rewind()?;
        subspan_disk::replace(&self.0, |copy| io::copy(&mut journal, copy).map(drop))
    }

    /// Moves the copy back into the journal, unless the journal already holds at least as many bytes (`held`) of that job.
    pub fn restore(&self, mut journal: &File, held: u64) -> io::Result<()> {
        let mut copy = File::open(&self.0)?;
        if copy.metadata()?.len() > held {
            journal.set_len(0)?;
            journal.rewind()?;
            io::copy(&mut copy, &mut journal)?;
            journal.sync_data()?;
        }
        fs::remove_file(&self.0)?;
        // This fails, as it should, while the folder holds others.
        let _ = self.0.parent().map(fs::remove_dir);
        Ok(())
    }
}
