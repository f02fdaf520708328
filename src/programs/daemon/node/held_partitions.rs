//! The partitions that a node has in memory, kept in line with the roster.
//!
//! One is *loaded* while it waits for its owner to let go, and *served* once this node publishes for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use angd_core::cluster::PARTITIONS;
use angd_core::config::Settings;
use angd_core::engine::Output;
use anyhow::ensure;
use futures_util::future::{join_all, try_join, try_join_all};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::info;

use super::context::{NodeContext, on_thread};
use super::loader::{self, Loaded};
use super::memory;
use super::rounds::ReplayCost;
use crate::cluster::{Key, NodeTask, Place, Roster, Successor};
use crate::daemon::discovery::Discovery;
use crate::daemon::outlet::{Devices, Outlet};
use crate::partition::{FrameRecords, PartitionEngine, read_trace, within_a_load, write_trace};

/// The pause after a failure.
const RETRY: Duration = Duration::from_millis(250);

pub struct Served {
    pub part: PartitionEngine,
    pub replay_cost: ReplayCost,
    /// What waits to be published.
    pub output: Output,
    pub outlet: Outlet,
    /// The settings that the outlet was last told of.
    pub settings: Arc<Settings>,
    /// The journal's last frame at the takeover, until the partition has applied it.
    pub catching_up_to: Option<u64>,
}

pub struct HeldPartitions {
    node: Arc<NodeContext>,
    pub served: BTreeMap<usize, Served>,
    loaded: BTreeMap<usize, Loaded>,
    loading: Option<JoinHandle<anyhow::Result<Vec<Loaded>>>>,
    resting_until: Instant,
    /// Whether the broker can be reached.
    pub is_connected: bool,
}

impl HeldPartitions {
    pub fn new(node: Arc<NodeContext>) -> Self {
        Self {
            node,
            served: BTreeMap::new(),
            loaded: BTreeMap::new(),
            loading: None,
            resting_until: Instant::now(),
            is_connected: false,
        }
    }

    /// Each partition that it serves, with the last frame that it has applied.
    pub fn frames(&self) -> impl Iterator<Item = (usize, u64)> {
        (self.served.iter()).map(|(place, served)| (*place, served.part.frame))
    }

    /// Completes when a load has ended. It loses nothing if it is cancelled.
    pub async fn arrival(&mut self) -> anyhow::Result<()> {
        let Some(loading) = &mut self.loading else {
            return std::future::pending().await;
        };
        let outcome = loading.await;
        self.loading = None;
        let outcome = outcome?;
        self.node.note(NodeTask::Load, &outcome);
        let loaded = outcome.inspect_err(|_| self.resting_until = Instant::now() + RETRY)?;
        self.loaded
            .extend(loaded.into_iter().map(|one| (one.part.place, one)));
        Ok(())
    }

    /// Lets go of what is no longer this node's. That needs no request to NATS.
    pub fn drop_foreign(&mut self) {
        let roster = self.node.roster();
        let id = self.node.id;
        let before = self.served.len();
        self.served.retain(|number, served| {
            let place = &roster.places[*number];
            // It may have been another's meanwhile.
            place.owner == Some(id) && place.is_served && served.part.frame >= place.published
        });
        let covered = roster.covered();
        self.loaded.retain(|number, Loaded { part, .. }| {
            roster.places[*number].concerns(id) && part.frame >= covered
        });
        if self.served.len() < before {
            self.announce();
        }
    }

    fn announce(&self) {
        memory::release();
        info!(
            "this node serves {} of {PARTITIONS} partitions",
            self.served.len()
        );
    }

    /// Takes the next step with each partition. Returns whether more are served than before.
    pub async fn advance(&mut self) -> anyhow::Result<bool> {
        if Instant::now() < self.resting_until {
            return Ok(false);
        }
        let steps = async {
            self.hand_over().await?;
            self.offer().await?;
            self.open().await
        };
        let outcome = steps
            .await
            .inspect_err(|_| self.resting_until = Instant::now() + RETRY);
        self.load();
        outcome
    }

    fn load(&mut self) {
        let (roster, id) = (self.node.roster(), self.node.id);
        let is_needed = |number: &usize| {
            let place = &roster.places[*number];
            let is_behind = |Loaded { part, .. }: &Loaded| {
                place.owner == Some(id) && part.frame < place.published
            };
            place.concerns(id)
                && !self.served.contains_key(number)
                && self.loaded.get(number).is_none_or(is_behind)
        };
        if self.loading.is_some() || self.node.leaving.is_cancelled() {
            return;
        }
        let mut needed: Vec<usize> = (0..PARTITIONS).filter(is_needed).collect();
        // Those that no one serves do not wait for the others.
        let is_own = |number: &usize| roster.places[*number].owner == Some(id);
        if needed.iter().any(is_own) {
            needed.retain(is_own);
        }
        let places = within_a_load(&roster, needed)
            .into_iter()
            .map(|place| (place, self.loaded.remove(&place)));
        let (node, places) = (self.node.clone(), Vec::from_iter(places));
        self.loading = (!places.is_empty())
            .then(|| on_thread(async move || loader::load_all(node, places).await));
    }

    /// Tells the owners which of their partitions this node is ready to take.
    async fn offer(&mut self) -> anyhow::Result<()> {
        let [waiting, ready] = [false, true].map(|is_ready| {
            Some(Successor {
                node: self.node.id,
                is_ready,
            })
        });
        let roster = self.node.roster();
        let is_waiting = |number: &usize| roster.places[*number].successor == waiting;
        if !self.loaded.keys().any(is_waiting) {
            return Ok(());
        }
        let offer = |roster: &mut Roster| {
            for number in self.loaded.keys() {
                if roster.places[*number].successor == waiting {
                    roster.places[*number].successor = ready;
                }
            }
        };
        self.node.roster_store.amend(offer).await
    }

    /// Gives up those whose successors are ready. All their output must have been published.
    async fn hand_over(&mut self) -> anyhow::Result<()> {
        let (node, roster) = (self.node.clone(), self.node.roster());
        let is_due = |place: &Place| {
            place.owner == Some(node.id)
                && place.successor.is_some_and(|successor| successor.is_ready)
        };
        let mut due = Vec::from_iter(self.frames());
        due.retain(|(number, _)| is_due(&roster.places[*number]));
        if due.is_empty() {
            return Ok(());
        }
        // The successor's predictions must not overtake these.
        let _ = tokio::time::timeout(RETRY, node.client.flushed()).await;
        for (number, _) in &due {
            self.served
                .entry(*number)
                .and_modify(|served| served.outlet.close(false));
        }
        self.save_notes().await;
        let release = |roster: &mut Roster| {
            for (number, frame) in &due {
                if is_due(&roster.places[*number]) {
                    roster.places[*number].release(*frame);
                }
            }
        };
        node.roster_store.amend(release).await?;
        self.drop_foreign();
        Ok(())
    }

    /// Begins to serve those that are this node's, and have caught up with their last owner.
    async fn open(&mut self) -> anyhow::Result<bool> {
        let (node, roster) = (self.node.clone(), self.node.roster());
        let is_due =
            |place: &Place, frame: u64| place.owner == Some(node.id) && frame >= place.published;
        let mut due = Vec::from_iter(
            self.loaded
                .values()
                .map(|one| (one.part.place, one.part.frame)),
        );
        due.retain(|(number, frame)| is_due(&roster.places[*number], *frame));
        if due.is_empty() {
            return Ok(false);
        }
        let read = |&(number, _): &(usize, u64)| {
            try_join(loader::notes(&node, number), read_trace(&node.nats, number))
        };
        let (notes, head) = try_join(try_join_all(due.iter().map(read)), node.nats.head()).await?;
        let claim = |roster: &mut Roster| {
            let claim = |(number, frame): &(usize, u64)| {
                let is_due = is_due(&roster.places[*number], *frame);
                roster.places[*number].is_served |= is_due;
                is_due
            };
            due.iter().map(claim).collect::<Vec<_>>()
        };
        let claimed = node.roster_store.amend(claim).await?;
        let mut marks = Vec::new();
        for (((number, _), (notes, crash_guard)), is_claimed) in due.iter().zip(notes).zip(claimed)
        {
            let Some(loaded) = is_claimed.then(|| self.loaded.remove(number)).flatten() else {
                continue;
            };
            let mut part = loaded.part;
            part.crash_guard = crash_guard;
            let mark = (part.frame < head).then(|| part.mark_takeover()).flatten();
            marks.extend(mark.map(|trace| write_trace(&node.nats, *number, trace)));
            let discovery =
                Discovery::new(&node.client_id, &part.engine.settings().prefix).among(PARTITIONS);
            let mut outlet =
                Outlet::new(Devices::new(discovery, node.config.home_assistant), notes);
            outlet.set_buttons(node.config.mqtt_commands);
            if self.is_connected {
                outlet.on_connect(&part.engine, self.node.health_state.now());
            }
            let served = Served {
                settings: part.engine.settings().clone(),
                catching_up_to: Some(head),
                part,
                replay_cost: loaded.replay_cost,
                output: Output::default(),
                outlet,
            };
            self.served.insert(*number, served);
        }
        join_all(marks).await;
        self.announce();
        Ok(true)
    }

    /// Applies the frames to each partition whose last owner died while catching up.
    pub async fn apply_traced(&mut self, frames: &[FrameRecords]) -> anyhow::Result<()> {
        let node = &self.node;
        for (place, served) in &mut self.served {
            if served.catching_up_to.is_some() && served.part.crash_guard.has_deaths() {
                let store = async |trace| {
                    node.health_state.beat();
                    ensure!(node.owns(*place), "its lease has ended");
                    write_trace(&node.nats, *place, trace).await
                };
                let skipped = served
                    .part
                    .apply_traced(frames, &mut served.output, store)
                    .await?;
                node.health_state.health().events_skipped += skipped;
            }
        }
        Ok(())
    }

    /// Removes the mark of a takeover from each partition that has caught up.
    pub async fn end_takeovers(&mut self) {
        let mut writes = Vec::new();
        for (place, served) in &mut self.served {
            let has_caught_up = |head: &mut u64| served.part.frame >= *head;
            if served.catching_up_to.take_if(has_caught_up).is_some() && self.node.owns(*place) {
                let trace = served.part.crash_guard.survived();
                writes.push(write_trace(&self.node.nats, *place, trace));
            }
        }
        join_all(writes).await;
    }

    /// Has all notes written again.
    pub async fn renew_notes(&mut self) {
        let mut writes = Vec::new();
        for (place, Served { part, outlet, .. }) in &mut self.served {
            outlet.notes.renew();
            let trace = part.crash_guard.trace();
            writes.push(write_trace(&self.node.nats, *place, trace));
        }
        join_all(writes).await;
    }

    /// Losing one only leaves something on the broker, or says an alarm again.
    pub async fn save_notes(&mut self) {
        let mut latest = BTreeMap::new();
        for (number, served) in &mut self.served {
            for (name, text) in served.outlet.notes.unsaved.drain(..) {
                latest.insert((*number, name), text);
            }
        }
        let put = |((number, name), text)| self.node.nats.put(Key::Note(number, name), text);
        join_all(latest.into_iter().map(put)).await;
    }
}
