//! A command's way to a cluster. It is judged here, from what the partitions say, and the intake puts it
//! in the journal.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use angd_core::cluster::{PARTITIONS, partition};
use angd_core::engine::{AlarmAction, Checkpoint, InstanceListing};
use anyhow::{Context, ensure};
use bincode::Decode;
use tokio::runtime::Runtime;

use super::judge::{Engines, Verdicts, dispatch};
use super::wire::{Reply, Request};
use crate::cluster::{Nats, RosterStore};
use crate::config::Cluster;
use crate::durable::encode_checkpoint;
use crate::partition::{Ask, Asker, IntakeRequest, ask_intake, move_out};

/// Enough for another node to take over from one that has died.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Remote {
    nats: Nats,
    roster_store: RosterStore,
    runtime: Runtime,
}

impl Remote {
    pub fn open(cluster: &Cluster) -> anyhow::Result<Self> {
        // The connection must be kept alive while a backtest computes.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let nats = runtime.block_on(Nats::connect(cluster))?;
        let roster_store = runtime
            .block_on(RosterStore::open(&nats))
            .context("cannot use JetStream")?;
        let roster_store = roster_store
            .with_context(|| format!("no node of the cluster \"{}\" has ever run", cluster.name))?;
        Ok(Self {
            nats,
            roster_store,
            runtime,
        })
    }

    pub fn move_out(&self, folder: &Path) -> anyhow::Result<()> {
        self.runtime
            .block_on(move_out(&self.nats, &self.roster_store, folder))
    }

    pub fn ask(&self, request: Request) -> anyhow::Result<Reply> {
        ensure!(
            self.roster_store.is_current(),
            "the cluster is of an earlier release; upgrade its nodes, or use that release's angd"
        );
        ensure!(
            !self.roster_store.roster().nodes.is_empty(),
            "no node of the cluster runs; start one first"
        );
        let (reply, order) = dispatch(self, request)?;
        if let Some(order) = order {
            self.runtime
                .block_on(ask_intake(&self.nats, &IntakeRequest::Order(order)))?;
        }
        Ok(reply)
    }

    /// Each partition answers once it has applied all that is in the journal now.
    fn gather<T: Decode<()>>(
        &self,
        ask: Ask,
        places: impl IntoIterator<Item = usize>,
    ) -> anyhow::Result<Vec<T>> {
        self.runtime.block_on(async {
            let frame = self.nats.head().await.context("cannot use JetStream")?;
            let answers =
                tokio::time::timeout(PATIENCE, Asker::new(&self.nats, ask, places, frame).all())
                    .await;
            answers
                .context("nothing was done, because some partitions do not answer; see angd status")
        })
    }
}

impl Engines for Remote {
    fn listing(&self, model: &str) -> anyhow::Result<InstanceListing> {
        self.listing_with_unused(model, None)
    }

    fn listing_with_unused(
        &self,
        model: &str,
        key: Option<&str>,
    ) -> anyhow::Result<InstanceListing> {
        let model = model.to_owned();
        let key = key.map(Into::into);
        let mut listing = InstanceListing::default();
        let parts = self.gather(Ask::Listing { model, key }, 0..PARTITIONS)?;
        parts.into_iter().for_each(|part| listing.add(part));
        Ok(listing)
    }

    fn export(&self, model: String, key: String) -> anyhow::Result<Vec<Vec<String>>> {
        let place = partition(&model, &key);
        let tables: Vec<Vec<_>> = self.gather(Ask::Export { model, key }, [place])?;
        Ok(tables.concat())
    }

    fn export_alarms(
        &self,
        model: String,
        key: String,
    ) -> anyhow::Result<Option<Vec<Vec<String>>>> {
        let place = partition(&model, &key);
        let mut tables = self.gather(Ask::ExportAlarms { model, key }, [place])?;
        Ok(tables.pop().flatten())
    }

    fn export_predictions(
        &self,
        model: String,
        key: String,
    ) -> anyhow::Result<Option<Vec<Vec<String>>>> {
        let place = partition(&model, &key);
        let mut tables = self.gather(Ask::ExportPredictions { model, key }, [place])?;
        Ok(tables.pop().flatten())
    }

    fn check_alarm_action(
        &self,
        model: &str,
        keys: &[String],
        action: AlarmAction,
    ) -> anyhow::Result<Verdicts> {
        let places = BTreeSet::from_iter(keys.iter().map(|key| partition(model, key)));
        let ask = Ask::CheckAlarmAction {
            model: model.to_owned(),
            keys: keys.to_vec(),
            action,
        };
        Ok(self.gather::<Verdicts>(ask, places)?.concat())
    }

    fn what_if(
        &self,
        model: String,
        key: String,
        json: String,
    ) -> anyhow::Result<Option<Result<String, String>>> {
        let place = partition(&model, &key);
        let mut outcomes = self.gather(Ask::WhatIf { model, key, json }, [place])?;
        Ok(outcomes.pop().flatten())
    }

    fn learned(&self, model: String, meaning: u64, keys: Vec<String>) -> anyhow::Result<Vec<u64>> {
        let ask = Ask::Learned {
            model,
            meaning,
            keys: keys.clone(),
        };
        let parts: Vec<Vec<(String, u64)>> = self.gather(ask, 0..PARTITIONS)?;
        let counts: HashMap<_, _> = parts.into_iter().flatten().collect();
        let count = |key: &String| counts.get(key).copied().unwrap_or(0);
        Ok(keys.iter().map(count).collect())
    }

    fn check_seed(&self, state: &Checkpoint) -> anyhow::Result<Result<(), String>> {
        let place = partition(&state.id.model, state.id.key.as_deref().unwrap_or_default());
        let (format, checkpoint) = (state.format, encode_checkpoint(state));
        let verdicts: Vec<Result<(), String>> =
            self.gather(Ask::CheckSeed { format, checkpoint }, [place])?;
        Ok(verdicts.into_iter().collect())
    }
}
