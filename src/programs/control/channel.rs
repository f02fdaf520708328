//! A command's way to the state: through the daemon if one runs, and else straight to the folder; or to a cluster.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use angd_core::config::Settings;
use angd_core::engine::Output;
use angd_core::stored;
use anyhow::{Context, bail};

use super::judge::judge;
use super::socket;
use super::wire::{self, Reply, Request};
use crate::config::Config;
use crate::durable::Durable;
use crate::store::Disk;

pub enum CommandChannel {
    Running(UnixStream),
    Stopped(Box<Durable>),
    #[cfg(feature = "cluster")]
    Cluster(Box<super::remote::Remote>),
}

impl CommandChannel {
    /// To wherever a config has its state.
    pub fn of(config: &Config, settings: Option<Arc<Settings>>) -> anyhow::Result<Self> {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = &config.cluster {
            return Ok(Self::Cluster(super::remote::Remote::open(cluster)?.into()));
        }
        Self::open(&config.state_dir, settings)
    }

    /// A stopped daemon's state has the `settings`, or else those of its last run.
    pub fn open(folder: &Path, settings: Option<Arc<Settings>>) -> anyhow::Result<Self> {
        if let Some(channel) = Self::to_daemon(folder)? {
            return Ok(channel);
        }
        if settings.is_none() {
            check_exists(folder)?;
        }
        let durable = Durable::open(Disk::open(folder, || ())?, settings, 1, Arc::new(|| true))?;
        Ok(Self::Stopped(durable.into()))
    }

    pub(super) fn to_daemon(folder: &Path) -> anyhow::Result<Option<Self>> {
        match socket::connect(folder) {
            Ok(stream) => Ok(Some(Self::Running(stream))),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                bail!(
                    "only the owner of {} may give commands; try sudo",
                    folder.display()
                )
            }
            Err(_) => Ok(None),
        }
    }

    /// What it has done outlives a power cut once this returns.
    pub fn ask(&mut self, request: Request) -> anyhow::Result<Reply> {
        match self {
            Self::Running(stream) => {
                let bytes = exchange(stream, &wire::frame(&request))
                    .context("the daemon stopped before it answered; the command is either done in full or not at all")?;
                stored::decode::<Result<Reply, String>>(&bytes)?.map_err(anyhow::Error::msg)
            }
            #[cfg(feature = "cluster")]
            Self::Cluster(remote) => remote.ask(request),
            Self::Stopped(durable) => {
                let now = jiff::Timestamp::now().as_microsecond();
                let reply = judge(durable, request, Weak::new(), now)?;
                durable.secure_now()?;
                durable.apply(&mut Output::default());
                Ok(reply)
            }
        }
    }

    /// Has a stopped daemon's files follow the commands. After seeds, it spares that a long replay.
    pub fn close(self, has_seeded: bool) -> anyhow::Result<()> {
        const PATIENCE: Duration = Duration::from_secs(60);
        match self {
            Self::Running(_) => {}
            #[cfg(feature = "cluster")]
            Self::Cluster(_) => {}
            Self::Stopped(mut durable) if has_seeded => {
                _ = durable.checkpoint_all(Duration::MAX)?
            }
            Self::Stopped(mut durable) => _ = durable.flush(PATIENCE),
        }
        Ok(())
    }
}

pub(super) fn check_exists(folder: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(
        Disk::exists(folder),
        "there is no state in {}",
        folder.display()
    );
    Ok(())
}

fn exchange(stream: &mut UnixStream, request: &[u8]) -> io::Result<Vec<u8>> {
    stream.write_all(request)?;
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length).min(wire::MAX_BYTES) as usize];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
