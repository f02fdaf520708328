//! A command's way to a cluster. It is judged here, from what the partitions say, and the intake puts it
//! in the journal.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bincode::Decode;
use tokio::runtime::Runtime;

use super::wire::{Reply, Request};
use super::{judge, keys};
use crate::cluster::{Board, Nats};
use crate::config::Cluster;
use crate::durable::decode_checkpoint;
use crate::engine::{Order, PARTITIONS, Roll, partition};
use crate::partition::{Ask, Asker, Plea, move_out, plead};

/// Enough for another node to take over from one that has died.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Remote {
    nats: Nats,
    board: Board,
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
        let board = runtime
            .block_on(Board::open(&nats))
            .context("cannot use JetStream")?;
        let board = board
            .with_context(|| format!("no node of the cluster \"{}\" has ever run", cluster.name))?;
        Ok(Self {
            nats,
            board,
            runtime,
        })
    }

    pub fn move_out(&self, folder: &Path) -> anyhow::Result<()> {
        self.runtime
            .block_on(move_out(&self.nats, &self.board, folder))
    }

    pub fn ask(&self, request: Request) -> anyhow::Result<Reply> {
        ensure!(
            self.board.is_current(),
            "the cluster is of an earlier release; upgrade its nodes, or use that release's angd"
        );
        ensure!(
            !self.board.roster().nodes.is_empty(),
            "no node of the cluster runs; start one first"
        );
        let (model, (action, said)) = match request {
            Request::Ping | Request::Pin => bail!("a cluster has no folder"),
            Request::Export { model, key } => {
                let key = keys::find_one(&self.roll(&model, None)?, &model, key.as_deref())?;
                let place = partition(&model, &key);
                return Ok(Reply::Table(
                    self.gather::<Vec<_>>(Ask::Export { model, key }, [place])?
                        .concat(),
                ));
            }
            Request::Learned {
                model,
                meaning,
                keys,
            } => {
                let ask = Ask::Learned {
                    model,
                    meaning,
                    keys: keys.clone(),
                };
                let counts: HashMap<String, u64> = self
                    .gather::<Vec<_>>(ask, 0..PARTITIONS)?
                    .into_iter()
                    .flatten()
                    .collect();
                return Ok(Reply::Counts(
                    keys.iter()
                        .map(|key| counts.get(key).copied().unwrap_or(0))
                        .collect(),
                ));
            }
            Request::Reset { model, key } => (
                model.clone(),
                judge::reset(&self.roll(&model, key.clone())?, &model, key.as_deref())?,
            ),
            Request::Tell { word, model, key } => (
                model.clone(),
                judge::tell(&self.roll(&model, None)?, word, &model, key.as_deref())?,
            ),
            Request::Rename { model, old, new } => (
                model.clone(),
                judge::rename(&self.roll(&model, None)?, &model, &old, &new)?,
            ),
            Request::Seed { format, checkpoint } => {
                let state = decode_checkpoint(format, &checkpoint).map_err(anyhow::Error::msg)?;
                let place = partition(&state.id.model, state.id.key.as_deref().unwrap_or_default());
                let verdicts = self
                    .gather::<Result<(), String>>(Ask::CheckSeed { format, checkpoint }, [place])?;
                (
                    state.id.model.clone(),
                    judge::seed(state, verdicts.into_iter().collect())?,
                )
            }
        };
        self.runtime
            .block_on(plead(&self.nats, &Plea::Order(Order { model, action })))?;
        Ok(Reply::Said(said))
    }

    fn roll(&self, model: &str, key: Option<String>) -> anyhow::Result<Roll> {
        let mut roll = Roll::default();
        let parts = self.gather(
            Ask::Roll {
                model: model.to_owned(),
                key,
            },
            0..PARTITIONS,
        )?;
        parts.into_iter().for_each(|part| roll.add(part));
        Ok(roll)
    }

    /// From partitions that have had all that is in the journal now.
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
