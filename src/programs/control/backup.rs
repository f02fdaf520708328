//! Copies the state folder, or makes one of a cluster's state. The command does that itself, so the daemon need not reach the place.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, bail, ensure};

use super::channel::{CommandChannel, check_exists};
use super::wire::{Reply, Request};
use crate::config::Config;
use crate::store::Disk;

/// A backup is written beside its place, in a folder whose name starts so, under the name `COPY`.
const PREFIX: &str = "angd-unfinished-backup-";
const COPY: &str = "state";
/// That of release 0.2.0.
const HIDDEN_PREFIX: &str = ".angd-backup-";

/// That folder of this process. It is made and ended under this lock, so a signal finds it whole or gone.
static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

fn unfinished() -> MutexGuard<'static, Option<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For another thread than the backup's: removes what that has written so far, and ends the process.
pub fn abandon_backup(status: i32) -> ! {
    /// The copying may add a file meanwhile, until it finds its folder gone.
    const TRIES: usize = 100;
    let folder = unfinished();
    if let Some(folder) = &*folder {
        _ = (0..TRIES).find(|_| fs::remove_dir_all(folder).is_ok());
    }
    std::process::exit(status)
}

/// Removes what backups that were killed have left in `parent`. One that still runs holds a lock on its folder.
fn remove_leftovers(parent: &Path) {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries(parent) {
        let (name, path) = (entry.file_name(), entry.path());
        let is_named = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        let is_left = [PREFIX, HIDDEN_PREFIX].iter().any(is_named)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && entries(&path).all(|inner| inner.file_name() == COPY)
            && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok());
        if is_left {
            _ = fs::remove_dir_all(path);
        }
    }
}

/// Of wherever a config has its state.
pub fn backup_of(config: &Config, to: &Path) -> anyhow::Result<()> {
    #[cfg(feature = "cluster")]
    if let Some(cluster) = &config.cluster {
        let remote = super::remote::Remote::open(cluster)?;
        return write_whole(to, |whole| remote.move_out(whole));
    }
    backup(&config.state_dir, to)
}

pub fn backup(folder: &Path, to: &Path) -> anyhow::Result<()> {
    let (daemon, place) = (CommandChannel::to_daemon(folder)?, to.display());
    check_exists(folder)?;
    write_whole(to, |whole| {
        ensure!(
            !whole.starts_with(folder.canonicalize()?),
            "{place} is within the state folder; choose a place outside it"
        );
        let copy = |before| {
            Disk::copy(folder, whole, before)
                .with_context(|| format!("cannot copy the state to {place}"))
        };
        let Some(mut daemon) = daemon else {
            let _locked = Disk::open(folder, || ())?;
            return copy(u64::MAX);
        };
        let Reply::Pinned(segment) = daemon.ask(Request::Pin)? else {
            bail!("the daemon is of another release; restart it");
        };
        copy(segment)?;
        daemon
            .ask(Request::Ping)
            .context("no backup was made")
            .map(drop)
    })
}

/// Has a daemon delete and replace no file while another program copies its folder, or lets it go on. It keeps
/// learning meanwhile, and to a start such a copy is the folder after a power cut.
pub fn hold(folder: &Path, is_held: bool) -> anyhow::Result<()> {
    match CommandChannel::to_daemon(folder)? {
        Some(mut daemon) => daemon.ask(Request::Hold(is_held)).map(drop),
        None => Ok(()),
    }
}

/// What `write` makes appears at `to` whole, or not at all.
fn write_whole(to: &Path, write: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let (to, place) = (std::path::absolute(to)?, to.display());
    let is_taken =
        to.exists() && !fs::read_dir(&to).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        !is_taken,
        "{place} exists already; give a new folder, or an empty one"
    );
    let parent = to
        .parent()
        .unwrap_or(&to)
        .canonicalize()
        .with_context(|| format!("cannot write {place}"))?;
    remove_leftovers(&parent);
    let mut folder = unfinished();
    let partial = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&parent);
    let partial = partial.with_context(|| format!("cannot write in {}", parent.display()))?;
    // Where a file system has no locks, no other backup gets one either, and so none removes this folder.
    let _in_use = File::open(partial.path()).inspect(|folder| _ = folder.try_lock());
    *folder = Some(partial.path().into());
    drop(folder);

    let whole = partial.path().join(COPY);
    let written = write(&whole);
    let mut folder = unfinished();
    let outcome = written
        .and_then(|()| fs::rename(whole, &to).with_context(|| format!("cannot write {place}")));
    drop(partial);
    *folder = None;
    outcome?;
    Ok(File::open(parent)?.sync_all()?)
}
