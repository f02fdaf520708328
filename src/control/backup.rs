//! Copies the state folder. The command does that itself, so the daemon need not reach the place.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::line::{Line, check_exists};
use super::wire::{Reply, Request};
use crate::store::Disk;

/// The copy appears whole, or not at all.
pub fn backup(folder: &Path, to: &Path) -> anyhow::Result<()> {
    let (to, place) = (std::path::absolute(to)?, to.display());
    let daemon = Line::to_daemon(folder)?;
    check_exists(folder)?;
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
    ensure!(
        !parent.starts_with(folder.canonicalize()?),
        "{place} is within the state folder; choose a place outside it"
    );
    let partial = tempfile::Builder::new()
        .prefix(".angd-backup-")
        .tempdir_in(&parent);
    let partial = partial.with_context(|| format!("cannot write in {}", parent.display()))?;
    let whole = partial.path().join("state");
    let copy = |before| {
        Disk::copy(folder, &whole, before)
            .with_context(|| format!("cannot copy the state to {place}"))
    };
    match daemon {
        Some(mut daemon) => {
            let Reply::Pinned(segment) = daemon.ask(Request::Pin)? else {
                bail!("the daemon is of another release; restart it");
            };
            copy(segment)?;
            daemon.ask(Request::Ping).context("no backup was made")?;
        }
        None => {
            let _locked = Disk::open(folder, || ())?;
            copy(u64::MAX)?;
        }
    }
    fs::rename(whole, &to).with_context(|| format!("cannot write {place}"))?;
    Ok(fs::File::open(parent)?.sync_all()?)
}
