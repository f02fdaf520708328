//! Copies the state folder, or makes one of a cluster's state. The command does that itself, so the daemon need not reach the place.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::line::{Line, check_exists};
use super::wire::{Reply, Request};
use crate::config::Config;
use crate::store::Disk;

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
    let (daemon, place) = (Line::to_daemon(folder)?, to.display());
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
    let partial = tempfile::Builder::new()
        .prefix(".angd-backup-")
        .tempdir_in(&parent);
    let partial = partial.with_context(|| format!("cannot write in {}", parent.display()))?;
    let whole = partial.path().join("state");
    write(&whole)?;
    fs::rename(whole, &to).with_context(|| format!("cannot write {place}"))?;
    Ok(fs::File::open(parent)?.sync_all()?)
}
