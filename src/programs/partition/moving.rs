//! A cluster's first state, which may come from a lone daemon's folder, and a folder made of its state.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use angd_core::cluster::{PARTITIONS, partition};
use angd_core::config::Settings;
use angd_core::engine::{Checkpoint, Engine};
use anyhow::{Context as _, bail};

use super::part::PartitionEngine;
use super::restore::{catch_up, load, within_a_load};
use crate::cluster::{INTAKE, Nats, Roster, RosterStore};
use crate::durable::{CLIENT_ID_NOTE, Durable, ReplayContext, save_checkpoint};
use crate::store::{Disk, Status, Store};

/// What a cluster starts from.
pub struct InitialState {
    engine: Engine,
    context: ReplayContext,
    /// The MQTT client id of the daemon whose state it is.
    pub client_id: Option<String>,
}

impl InitialState {
    pub fn fresh(settings: Arc<Settings>) -> Self {
        let context = ReplayContext {
            settings: settings.to_toml(),
            ..ReplayContext::default()
        };
        Self {
            engine: Engine::new(settings, 1),
            context,
            client_id: None,
        }
    }

    /// As a lone daemon would start from the folder.
    pub fn from_folder(
        folder: &Path,
        settings: Arc<Settings>,
        threads: usize,
    ) -> anyhow::Result<Self> {
        let durable = Durable::open(
            Disk::open(folder, || ())?,
            Some(settings),
            threads,
            Arc::new(|| true),
        )?;
        let client_id = durable.client_id()?;
        let (engine, context) = durable.into_parts()?;
        Ok(Self {
            engine,
            context,
            client_id,
        })
    }

    /// Returns whether it has founded the cluster, and no other node was quicker. No other has this `id`.
    pub async fn found(mut self, nats: &Nats, id: u64, client_id: String) -> anyhow::Result<bool> {
        let (mut states, mut snapshots) = (vec![Vec::new(); PARTITIONS + 1], Vec::new());
        for state in self.engine.states() {
            match &state.key {
                Some(key) => states[partition(&state.model, key)].push(state),
                None => states.iter_mut().for_each(|all| all.push(state.clone())),
            }
        }
        let head = nats.head().await?;
        for (place, states) in states.iter().enumerate() {
            let mut part = PartitionEngine::new(place, self.context.clone(), head)?;
            states
                .iter()
                .filter_map(|id| self.engine.checkpoint(id))
                .for_each(|state| part.put(&state));
            if place != INTAKE {
                part.engine.narrow();
            }
            snapshots.push(part.write_snapshot(nats, id).await?);
        }
        nats.found(&Roster::new(client_id, snapshots)).await
    }
}

/// These places, with all that the journal has by the time that they are loaded.
async fn present(
    nats: &Nats,
    roster_store: &RosterStore,
    places: &[usize],
) -> anyhow::Result<Vec<PartitionEngine>> {
    /// A running cluster may replace a snapshot, or trim the journal, while it is being read.
    const ATTEMPTS: usize = 5;

    let attempt = async || {
        let mut parts = Vec::new();
        for place in places {
            parts.push(
                load(
                    nats,
                    *place,
                    roster_store.refresh().await?.places[*place].snapshot,
                )
                .await?,
            );
        }
        let head = nats.head().await?;
        let mut parts: Vec<_> = parts.into_iter().map(|part| (part, head)).collect();
        catch_up(nats, &mut parts).await?;
        Ok(parts.into_iter().map(|(part, _)| part).collect())
    };
    for _ in 1..ATTEMPTS {
        if let Ok(parts) = attempt().await {
            return Ok(parts);
        }
    }
    attempt().await
}

/// Writes a state folder with all that was acknowledged before the call. No node need run.
pub async fn move_out(
    nats: &Nats,
    roster_store: &RosterStore,
    folder: &Path,
) -> anyhow::Result<()> {
    let mut folder = SourceFolder {
        disk: Disk::open(folder, || ())?,
        saved: 0,
    };
    let (mut left, mut own) = (0..PARTITIONS, Vec::new());
    while !left.is_empty() {
        let places = within_a_load(&roster_store.roster(), left.clone());
        left.start += places.len();
        for mut part in present(nats, roster_store, &places).await? {
            for id in Vec::from_iter(part.engine.states()) {
                match part.engine.checkpoint(&id) {
                    Some(state) if id.key.is_some() => folder.save(&state),
                    state => own.extend(state),
                }
            }
            part.unused()
                .filter(|state| state.id.key.is_some())
                .for_each(|state| folder.save(state));
            folder.finish()?;
        }
    }
    // It comes last, so that no instance is ahead of its count of events.
    let mut router = present(nats, roster_store, &[INTAKE])
        .await?
        .pop()
        .context("there is no router")?;
    own.iter()
        .try_for_each(|state| router.engine.absorb(state))?;
    let states = Vec::from_iter(router.engine.states());
    states
        .iter()
        .filter_map(|id| router.engine.checkpoint(id))
        .for_each(|state| folder.save(&state));
    router.unused().for_each(|state| folder.save(state));

    let (disk, mut context) = (&mut folder.disk, Vec::new());
    router.context.write(&mut context);
    disk.begin_segment();
    disk.append(&context);
    disk.commit()?;
    disk.sync();
    disk.write_note(
        CLIENT_ID_NOTE,
        &format!("{}\n", roster_store.roster().client_id),
    )?;
    folder.finish()
}

struct SourceFolder {
    disk: Disk,
    saved: u64,
}

impl SourceFolder {
    fn save(&mut self, state: &Checkpoint) {
        self.disk.submit(save_checkpoint(state).into());
        self.saved += 1;
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        loop {
            self.disk.wait(Duration::from_secs(10));
            match self.disk.status() {
                Status {
                    problem: Some(problem),
                    ..
                } => bail!(problem),
                Status { changes, .. } if changes == self.saved => return Ok(()),
                _ => {}
            }
        }
    }
}
