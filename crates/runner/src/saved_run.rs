//! A run that saves its blocks in a folder, and so can be resumed or cut into shards.

use std::path::PathBuf;

use subspan_engine::{Execution, Journal, Observer, Plan};
use subspan_message::{Notices, key, text};
use subspan_results::Results;

use crate::store::{JournalFile, Shard};
use crate::{Program, Result};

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

/// It holds the folder for as long as it lives.
pub struct SavedRun {
    journal: JournalFile,
    shard: Option<Shard>,
    version: String,
}

impl SavedRun {
    /// Takes the folder, and any work of the same plan and program that it holds.
    pub fn open(plan: &Plan, options: &RunOptions, program: &Program, notices: &mut Notices) -> Result<SavedRun> {
        let RunOptions { dir, shard, fresh, verifies } = options;
        let mut journal = JournalFile::open(dir, *shard, plan.job(), program, *fresh, notices)?;
        if let Some(&last) = journal.saved_blocks().last().filter(|_| *verifies)
            && !journal.read(last)?.is_some_and(|saved| plan.repeats(&saved))
        {
            notices
                .note(format!("starting afresh: the work saved in {} no longer gives the same numbers", dir.display()));
            journal.start_over()?;
        }
        let resumed = journal.saved_blocks().len();
        if resumed > 0 {
            let (dir, total) = (dir.display(), shard.unwrap_or(Shard::WHOLE).blocks(plan.blocks()).count());
            let done = format!("resuming in {dir}: {resumed} of {total} blocks are already done");
            notices.note(text!("{} ({} starts over)", done, key("fresh")));
        }
        Ok(SavedRun { journal, shard: *shard, version: program.version().into() })
    }

    /// Runs the blocks of the same `plan` that the folder lacks. A shard has no results.
    pub fn run(&mut self, plan: &Plan, threads: usize, observer: &dyn Observer) -> Result<Option<Results>> {
        let execution = Execution { threads, observer, journal: Some(&mut self.journal) };
        let results = match self.shard {
            Some(shard) => plan.run_share(shard.blocks(plan.blocks()), execution).map(|()| None)?,
            None => Some(plan.run(execution, &self.version)?),
        };
        if self.shard.is_some() {
            self.journal.save(true)?;
        } else if self.journal.is_started() {
            // The results are whole, and must not be lost to a journal that is about to go.
            let _ = self.journal.save(false);
        }
        Ok(results)
    }

    /// Why some sweep points failed in the blocks that this process ran: the first cause for each.
    pub fn failures(&self) -> impl Iterator<Item = &str> {
        self.journal.failures.values().map(String::as_str)
    }

    /// Forces every block onto the disk, for when the results could not be written.
    pub fn keep(&mut self) -> Result<()> {
        self.journal.save(true)
    }

    /// Whether it has saved anything. A short run has not.
    pub fn has_saved_work(&self) -> bool {
        self.journal.is_started()
    }

    /// Deletes the saved blocks, once the results stand in their place.
    pub fn discard(self) -> Result<()> {
        self.journal.discard()
    }
}
