//! The threads that wait for the disk, so that the engine's does not. One syncs the journal and the
//! other makes the changes, so that no acknowledgement waits behind a round of checkpoints.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::checkpoints::Checkpoints;
use super::folder::{Folder, locked};
use super::segments::Segments;
use crate::store::interface::{Change, Status};

/// How many bytes of checkpoints share one wait for the device.
const BATCH_BYTES: usize = 8 << 20;
/// A file takes at least a page, and its time.
const PAGE_BYTES: usize = 4096;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A full SD card is not to be worn out by attempts.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Files {
    pub folder: Arc<Folder>,
    pub segments: Segments,
    pub checkpoints: Checkpoints,
}

#[derive(Default)]
struct Work {
    /// A change stays here until it is done.
    changes: VecDeque<Arc<Change>>,
    /// The journal's files that wait for a sync, by their numbers, and how many syncs were asked.
    unsynced: Vec<(u64, Arc<File>)>,
    asked: u64,
    status: Status,
    sync_problem: Option<String>,
    stop: bool,
}

#[derive(Default)]
struct BackgroundShared {
    work: Mutex<Work>,
    /// Condition variables: one for each thread, and one for whoever waits for both.
    sync_asked: Condvar,
    change_submitted: Condvar,
    progressed: Condvar,
}

impl BackgroundShared {
    fn wait_while(
        &self,
        signal: &Condvar,
        longest: Duration,
        test: impl Fn(&Work) -> bool,
    ) -> MutexGuard<'_, Work> {
        let waited =
            signal.wait_timeout_while(locked(&self.work), longest, |work| !work.stop && test(work));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

/// Dropping it abandons the work that is left.
pub struct Background {
    shared: Arc<BackgroundShared>,
    threads: Vec<JoinHandle<()>>,
}

impl Background {
    pub fn start(files: &Arc<Files>, synced: Box<dyn Fn() + Send>) -> io::Result<Self> {
        let mut background = Self {
            shared: Arc::default(),
            threads: Vec::new(),
        };
        let thread = |name: &str| std::thread::Builder::new().name(name.into());
        let (shared, own) = (background.shared.clone(), files.clone());
        let syncing = thread("sync").spawn(move || keep_syncing(&shared, &own, &synced))?;
        background.threads.push(syncing);
        let (shared, own) = (background.shared.clone(), files.clone());
        let changing = thread("disk").spawn(move || keep_changing(&shared, &own))?;
        background.threads.push(changing);
        Ok(background)
    }

    pub fn sync(&self, files: impl Iterator<Item = (u64, Arc<File>)>) {
        let mut work = locked(&self.shared.work);
        work.unsynced.extend(files);
        work.unsynced.dedup_by(|a, b| Arc::ptr_eq(&a.1, &b.1));
        work.asked += 1;
        drop(work);
        self.shared.sync_asked.notify_one();
    }

    pub fn submit(&self, change: Arc<Change>) {
        locked(&self.shared.work).changes.push_back(change);
        self.shared.change_submitted.notify_one();
    }

    pub fn status(&self) -> Status {
        let work = locked(&self.shared.work);
        let mut status = work.status.clone();
        status.problem = status.problem.or_else(|| work.sync_problem.clone());
        status
    }

    pub fn wait(&self, longest: Duration) {
        let busy = |work: &Work| !work.changes.is_empty() || work.status.syncs < work.asked;
        drop((self.shared).wait_while(&self.shared.progressed, longest, busy));
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        locked(&self.shared.work).stop = true;
        self.shared.sync_asked.notify_one();
        self.shared.change_submitted.notify_one();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

fn keep_syncing(shared: &BackgroundShared, files: &Files, synced: &dyn Fn()) {
    // The last segment whose name, and all before which, are known to be on the device.
    let mut settled = 0;
    loop {
        let idle = |work: &Work| work.status.syncs == work.asked;
        let mut work = shared.wait_while(&shared.sync_asked, Duration::MAX, idle);
        if work.stop {
            return;
        }
        let (unsynced, asked) = (std::mem::take(&mut work.unsynced), work.asked);
        drop(work);
        let outcome = unsynced.iter().try_for_each(|(number, file)| {
            file.sync_data()?;
            if *number > settled {
                files.segments.sync_new(settled + 1, *number)?;
                settled = *number;
            }
            io::Result::Ok(())
        });
        let mut work = locked(&shared.work);
        let failed = outcome.is_err();
        work.status.syncs = asked;
        work.status.failed_syncs += u64::from(failed);
        work.sync_problem = (outcome.err()).map(|e| format!("cannot sync the journal: {e}"));
        drop(work);
        shared.progressed.notify_all();
        synced();
        if failed {
            drop(shared.wait_while(&shared.sync_asked, 4 * FIRST_PAUSE, |_| true));
        }
    }
}

fn keep_changing(shared: &BackgroundShared, files: &Files) {
    let mut pause = FIRST_PAUSE;
    loop {
        let idle = |work: &Work| work.changes.is_empty();
        let work = shared.wait_while(&shared.change_submitted, Duration::MAX, idle);
        if work.stop {
            return;
        }
        let batch = batch(&work.changes);
        drop(work);
        if let Err(error) = make(&batch, files) {
            let problem = format!("cannot write checkpoints: {error}");
            locked(&shared.work).status.problem = Some(problem);
            drop(shared.wait_while(&shared.change_submitted, pause, |_| true));
            pause = LONGEST_PAUSE.min(2 * pause);
            continue;
        }
        pause = FIRST_PAUSE;
        let mut work = locked(&shared.work);
        work.changes.drain(..batch.len());
        work.status.changes += batch.len() as u64;
        work.status.problem = None;
        shared.progressed.notify_all();
    }
}

/// The first change, and those of its kind behind it that can share its sync.
fn batch(changes: &VecDeque<Arc<Change>>) -> Vec<Arc<Change>> {
    let (mut names, mut bytes) = (HashSet::new(), 0);
    let together = (changes.iter()).take_while(|&change| match (&*changes[0], &**change) {
        (Change::Save(..), Change::Save(name, content)) => {
            bytes += content.len().max(PAGE_BYTES);
            bytes <= BATCH_BYTES && names.insert(name)
        }
        (Change::Forget(_), Change::Forget(_)) => true,
        _ => false,
    });
    let count = together.count().max(1);
    changes.iter().take(count).cloned().collect()
}

fn make(batch: &[Arc<Change>], files: &Files) -> io::Result<()> {
    let (segments, checkpoints) = (&files.segments, &files.checkpoints);
    files.folder.raise_format()?;
    let (mut saved, mut forgotten) = (Vec::new(), Vec::new());
    for change in batch {
        match &**change {
            Change::Save(name, bytes) => saved.push((name, &bytes[..])),
            Change::Forget(name) => forgotten.push(name),
            Change::SetAside(name, generation) => checkpoints.set_aside(name, *generation)?,
            Change::Remove(group) => checkpoints.remove(group)?,
            Change::Rename { from, to } => checkpoints.rename(from, to)?,
            Change::Retire { before } => segments.retire(*before)?,
            Change::Recall => segments.recall()?,
            Change::Note(name, text) => files.folder.write_note(name, text)?,
        }
    }
    if !saved.is_empty() {
        // The inventory waits for the change that ends the round.
        return checkpoints.save(&saved);
    }
    if !forgotten.is_empty() {
        checkpoints.forget(&forgotten)?;
    }
    checkpoints.note_inventory();
    Ok(())
}
