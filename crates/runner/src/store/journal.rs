//! The file that a run saves its blocks in. Holding its lock is what makes a run the only one on its folder and shard.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use subspan_engine::{Execution, Job, Journal, Observer, Plan, TrialBlock};
use subspan_message::{ErrorKind, Notices, key, text};
use subspan_results::Results;

use super::Shard;
use super::aside::SetAsideCopy;
use super::record::{self, Contents, Header, Saved};
use crate::{Error, Program, Result};

/// The file of a run that is not sharded. It goes once the results are written.
pub(crate) const PROGRESS: &str = "progress.jsonl";

/// How long blocks wait in memory. A shorter run writes nothing, and a kill loses no more.
const WRITE_EVERY: Duration = Duration::from_millis(200);

/// How often written blocks are forced to the disk, against a crash of the machine.
const SYNC_EVERY: Duration = Duration::from_secs(10);

/// Where and what to run. None of this changes the results.
#[derive(Clone, Debug)]
pub struct RunOptions {
    /// The results folder.
    pub dir: PathBuf,
    /// Run only this share, and keep its blocks for [`merge`](crate::merge).
    pub shard: Option<Shard>,
    /// Ignore saved work.
    pub fresh: bool,
    /// Compute one saved block again before trusting them, since the program's hash cannot cover all that it reads.
    pub verifies: bool,
}

/// A run that saves its blocks in a folder, and so can be resumed or cut into shards. It holds the folder while it lives.
pub struct SavedRun {
    path: PathBuf,
    file: File,
    /// The folders that this run created, innermost first.
    created_folders: Vec<PathBuf>,
    shard: Option<Shard>,
    job: Job,
    program: Program,
    /// Where the blocks of earlier runs start.
    saved: BTreeMap<u64, u64>,
    /// Where the last whole line ends: 0 until the header is written.
    end: u64,
    unwritten: Vec<TrialBlock>,
    /// The first cause for each sweep point that failed in the blocks that this process ran.
    pub failures: BTreeMap<usize, String>,
    written_at: Instant,
    synced_at: Instant,
}

impl SavedRun {
    /// Takes the folder, and any work of the same plan and program that it holds.
    pub fn open(plan: &Plan, options: &RunOptions, program: &Program, notices: &mut Notices) -> Result<SavedRun> {
        let (job, &RunOptions { ref dir, shard, fresh, verifies }) = (plan.job(), options);
        let path = shard.map_or(dir.join(PROGRESS), |shard| shard.path(dir));
        let created_folders =
            path.ancestors().skip(1).take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        // Other shards may be about to use the same folders, so only a whole run takes them away again.
        let created_folders = created_folders.filter(|_| shard.is_none()).map(Path::to_owned).collect();
        let (file, now) = (lock(&path, notices)?, Instant::now());
        let (saved, unwritten) = Default::default();
        let mut journal = SavedRun {
            path,
            file,
            created_folders,
            shard,
            job: job.clone(),
            program: program.clone(),
            saved,
            end: 0,
            unwritten,
            failures: BTreeMap::new(),
            written_at: now,
            synced_at: now,
        };
        let shard = shard.unwrap_or(Shard::WHOLE);
        let (earlier_copy, mut contents) = (SetAsideCopy::new(dir, &journal.path, job), journal.scan(fresh)?);
        if let Some(other) = contents.take_if(|saved| saved.header.job.fingerprint != job.fingerprint) {
            let aside = SetAsideCopy::new(dir, &journal.path, &other.header.job);
            aside.keep(&journal.file).map_err(|error| Error::io("write", &aside.0, &error))?;
            notices.note(format!(
                "{}{} is of another experiment, or its input files have changed. It is kept as {}, and resumes if that \
                 experiment is run here again",
                if earlier_copy.0.exists() { "" } else { "starting afresh: " },
                journal.path.display(),
                aside.0.display()
            ));
        }
        if earlier_copy.0.exists() {
            let held = contents.map_or(0, |saved| saved.end);
            earlier_copy
                .restore(&journal.file, held)
                .map_err(|error| Error::io("take back", &earlier_copy.0, &error))?;
            contents = journal.scan(fresh)?;
        }
        if let Some(saved) = contents {
            let name = journal.path.display();
            let header = Header::new(job, shard, program)
                .map_err(|error| journal.failure("compare this program with", &error))?;
            if saved.header.shard != shard || saved.header.job.fingerprint != job.fingerprint {
                notices.note(format!("starting afresh: {name} holds another shard or experiment"));
            } else if saved.header.program_blake3 != header.program_blake3 {
                notices.note(format!("starting afresh: {name} was saved by another build of this program"));
            } else {
                (journal.saved, journal.end) = (saved.offsets, saved.end);
                let is_in_shard = |block: u64| block < job.blocks && block % shard.count == shard.index;
                journal.saved.retain(|block, _| is_in_shard(*block) && !saved.failed.contains(block));
            }
        }
        if let Some(&last) = journal.saved.keys().last().filter(|_| verifies)
            && !journal.read(last)?.is_some_and(|saved| plan.repeats(&saved))
        {
            notices
                .note(format!("starting afresh: the work saved in {} no longer gives the same numbers", dir.display()));
            (journal.saved, journal.end) = (BTreeMap::new(), 0);
        }
        journal.file.set_len(journal.end).map_err(|error| journal.failure("write", &error))?;
        if let resumed @ 1.. = journal.saved.len() {
            let (dir, total) = (dir.display(), shard.blocks(job.blocks).count());
            let done = format!("resuming in {dir}: {resumed} of {total} blocks are already done");
            notices.note(text!("{} ({} starts over)", done, key("fresh")));
        }
        Ok(journal)
    }

    /// Runs the blocks of the same `plan` that the folder lacks. A shard has no results.
    pub fn run(&mut self, plan: &Plan, threads: usize, observer: &dyn Observer) -> Result<Option<Results>> {
        let (shard, version) = (self.shard, self.program.version.clone());
        let execution = Execution { threads, observer, journal: Some(self) };
        if let Some(shard) = shard {
            plan.run_share(shard.blocks(plan.blocks()), execution)?;
            return self.save(true).map(|()| None);
        }
        let results = plan.run(execution, &version)?;
        if self.has_saved_work() {
            // The results are whole, and must not be lost to a journal that is about to go.
            let _ = self.save(false);
        }
        Ok(Some(results))
    }

    /// The work saved in the file, or `None` if there is none or `fresh` discards it. A file that is not subspan's is
    /// refused, and so is one from a newer version unless `fresh` is set.
    fn scan(&self, fresh: bool) -> Result<Option<Box<Saved>>> {
        let name = self.path.display();
        match record::scan(&self.file).map_err(|error| self.failure("read", &error))? {
            Contents::Foreign => {
                Err(Error::data(format!("{name} is not subspan's saved work; move it, or choose another folder")))
            }
            Contents::Newer(_) if !fresh => {
                Err(Error::data(format!("{name} was saved by a newer subspan; use that, or start over with --fresh")))
            }
            Contents::Saved(saved) if !fresh => Ok(Some(saved)),
            _ => Ok(None),
        }
    }

    fn failure(&self, action: &str, error: &io::Error) -> Error {
        Error::io(action, &self.path, error)
    }

    /// Whether it has saved anything. A short run has not.
    pub fn has_saved_work(&self) -> bool {
        self.end > 0
    }

    /// Writes the blocks that are still in memory. With `durably`, they are on the disk when it returns.
    pub fn save(&mut self, durably: bool) -> Result<()> {
        let remedy = ". What was saved is kept, and the same command goes on from there";
        self.write(durably).map_err(|error| self.failure("save finished work in", &error).followed_by(remedy))
    }

    fn write(&mut self, durably: bool) -> io::Result<()> {
        let mut lines = if self.has_saved_work() {
            Vec::new()
        } else {
            record::line(&Header::new(&self.job, self.shard.unwrap_or(Shard::WHOLE), &self.program)?)?
        };
        for block in &self.unwritten {
            lines.extend(record::line(block)?);
        }
        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.write_all(&lines)?;
        self.end += lines.len() as u64;
        self.unwritten.clear();
        self.written_at = Instant::now();
        if durably || self.synced_at.elapsed() >= SYNC_EVERY {
            self.file.sync_data()?;
            subspan_disk::sync_folder(subspan_disk::folder_of(&self.path))?;
            self.synced_at = Instant::now();
        }
        Ok(())
    }

    /// Deletes the file, once the results stand in its place.
    pub fn discard(self) -> Result<()> {
        fs::remove_file(&self.path).map_err(|error| self.failure("remove", &error))
    }
}

impl Journal for SavedRun {
    fn saved_blocks(&self) -> BTreeSet<u64> {
        self.saved.keys().copied().collect()
    }

    fn read(&self, index: u64) -> Result<Option<TrialBlock>> {
        let read = self.saved.get(&index).map(|&offset| record::read_block(&self.file, offset));
        read.transpose().map_err(|error| self.failure("read", &error))
    }

    fn add(&mut self, block: TrialBlock) {
        for failed in &block.failures {
            self.failures.entry(failed.point).or_insert_with(|| failed.message.clone());
        }
        self.unwritten.push(block);
    }

    fn tick(&mut self) -> Result<()> {
        let is_due = !self.unwritten.is_empty() && self.written_at.elapsed() >= WRITE_EVERY;
        if is_due { self.save(false) } else { Ok(()) }
    }

    fn stop(&mut self, reason: &Error) -> Result<()> {
        let is_interrupted = reason.kind() == ErrorKind::Interrupted;
        // A run that fails at once leaves nothing.
        if is_interrupted || self.has_saved_work() { self.save(is_interrupted) } else { Ok(()) }
    }
}

/// A run that saved nothing leaves nothing.
impl Drop for SavedRun {
    fn drop(&mut self) {
        if is_still_at(&self.file, &self.path)
            && self.file.metadata().is_ok_and(|about| about.len() == 0)
            && fs::remove_file(&self.path).is_ok()
        {
            let _ = self.created_folders.iter().try_for_each(fs::remove_dir);
        }
    }
}

/// The system drops the lock when the process ends, however it ends.
fn lock(path: &Path, notices: &mut Notices) -> Result<File> {
    let folder = path.parent().unwrap_or(path);
    // Some network file systems give one file several inode numbers, so the check below must not go on for ever.
    let mut retries = 0..8;
    loop {
        subspan_disk::create_folder(folder).map_err(|error| Error::io("make the folder", folder, &error))?;
        let opened = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path);
        let file = opened.map_err(|error| Error::io("write", path, &error))?;
        match file.try_lock() {
            // The last holder may have deleted the file between the opening and the lock.
            Ok(()) if !is_still_at(&file, path) && retries.next().is_some() => continue,
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(Error::data(format!(
                    "another run is using {}; wait for it, or choose another folder",
                    path.display()
                )));
            }
            Err(TryLockError::Error(error)) => {
                notices.note(format!(
                    "{} cannot be locked ({error}), so nothing stops a second run there",
                    path.display()
                ));
            }
        }
        return Ok(file);
    }
}

#[cfg(unix)]
fn is_still_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().ok().zip(path.metadata().ok()).is_some_and(|(open, named)| open.ino() == named.ino())
}

#[cfg(not(unix))]
fn is_still_at(_: &File, path: &Path) -> bool {
    path.exists()
}
