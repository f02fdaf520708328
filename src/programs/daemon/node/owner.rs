//! The thread of a node's partitions: it reads the journal, applies it, publishes, and answers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use angd_core::cluster::PartitionSet;
use angd_core::engine::EventKind;
use angd_core::stored;
use angd_core::time::{HOUR, Micros, SECOND};
use rayon::prelude::*;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::context::NodeContext;
use super::held_partitions::{HeldPartitions, Served};
use super::rounds::{SnapshotRound, Turn, thread_time};
use crate::cluster::{Call, Frame, Frames, Recipient};
use crate::daemon::report::Reporter;
use crate::durable::JournalRecord;
use crate::mqtt::{ClientEvent, ClientEvents};
use crate::partition::{AddressedAsk, FrameRecords, IntakeRequest, WantedEvents, reply_to};

/// Frames that are applied at once.
const RUN: usize = 16;
/// With fewer records than this, waking other threads costs more than it saves.
const WORTH_SHARING: usize = 64;
/// How often it sees what its engines want, and when it says so again if nothing has come of it.
const POLL: Duration = Duration::from_millis(50);
const REQUEST_AGAIN: Duration = Duration::from_millis(500);
/// Slices that it asks for at once, for each instance that retrains.
const SLICES: usize = 2;
/// How long an ask is kept while it cannot be answered. Whoever still wants it asks again.
const ASK_TIMEOUT: Duration = Duration::from_secs(10);

/// A stream keeps a list of its gaps from its oldest message on, so no note may grow old.
const RENEWAL: Micros = 6 * HOUR;

pub struct Owner {
    node: Arc<NodeContext>,
    partitions: HeldPartitions,
    journal: Option<Frames>,
    pool: rayon::ThreadPool,
    round: Option<SnapshotRound>,
    /// The asks that wait for a frame which has not come yet.
    asks: Vec<(Call, AddressedAsk, Instant)>,
    next_request: Instant,
    next_second: Micros,
    next_renewal: Micros,
    report: Reporter,
}

fn is_tick_or_slice(record: &JournalRecord) -> bool {
    let kind = record.event().map(|event| &event.kind);
    matches!(kind, Some(EventKind::Tick | EventKind::Slice { .. }))
}

impl Owner {
    pub fn new(node: Arc<NodeContext>) -> anyhow::Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(node.config.threads);
        Ok(Self {
            partitions: HeldPartitions::new(node.clone()),
            journal: None,
            pool: pool
                .thread_name(|index| format!("angd-worker-{index}"))
                .build()?,
            round: None,
            asks: Vec::new(),
            next_request: Instant::now(),
            next_second: 0,
            next_renewal: RENEWAL,
            report: Reporter::new(node.health_state.clone()),
            node,
        })
    }

    /// With the `events` of the node's own client.
    pub async fn run(
        mut self,
        mut events: ClientEvents,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let mut calls = self.node.nats.listen(Recipient::Engines).await?;
        let mut roster = self.node.roster_store.watch();
        let (mut poll, mut frames) = (tokio::time::interval(POLL), Vec::new());
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // The journal waits while the broker has yet to take the predictions, so none is lost.
            let has_room = self.node.client.has_room();
            let journal = self
                .journal
                .as_mut()
                .filter(|_| has_room && self.node.has_lease());
            let mut is_poll = false;
            tokio::select! {
                () = stop.cancelled() => break,
                Some(taken) = async { Some(journal?.take(&mut frames, RUN).await) } => {
                    taken?;
                    self.apply(&mut frames).await?;
                }
                () = self.node.client.room(), if !has_room => {}
                Some(event) = events.recv() => self.hear(event),
                call = calls.next() => self.take(call?),
                turn = SnapshotRound::turn(&mut self.round) => self.continue_snapshot(turn),
                outcome = self.partitions.arrival() => self.warn_of(outcome),
                _ = roster.changed() => {}
                _ = poll.tick() => is_poll = true,
            }
            let uptime = self.node.health_state.beat();
            if self.is_in_charge() {
                self.publish(uptime);
                self.answer();
                self.partitions.end_takeovers().await;
                self.advance().await;
            }
            if self.is_in_charge() && (is_poll || self.next_request <= Instant::now()) {
                self.request_events().await;
                self.maintain(uptime).await;
            }
        }
        if self.is_in_charge() {
            self.close().await;
        }
        Ok(())
    }

    /// Whether it may publish for all that it has, having dropped the rest.
    fn is_in_charge(&mut self) -> bool {
        let has_lease = self.node.has_lease();
        self.partitions.drop_foreign();
        self.round
            .take_if(|round| !self.partitions.served.contains_key(&round.place));
        self.journal.take_if(|_| self.partitions.served.is_empty());
        has_lease
    }

    fn warn_of(&mut self, outcome: anyhow::Result<()>) {
        if let Err(error) = outcome {
            self.report.warn(&format!("{error:#}; trying again"));
        }
    }

    async fn advance(&mut self) {
        match self.partitions.advance().await {
            Ok(true) => {
                let first = self.partitions.frames().map(|(_, frame)| frame).min();
                self.journal = first.map(|after| self.node.nats.follow(after));
            }
            outcome => self.warn_of(outcome.map(drop)),
        }
    }

    async fn apply(&mut self, frames: &mut Vec<Frame>) -> anyhow::Result<()> {
        let wanted: PartitionSet = self.partitions.served.keys().map(|place| 1 << place).sum();
        let steps = FrameRecords::read_all(frames, Some(wanted))?;
        let records = || steps.iter().flat_map(|steps| &steps.records);
        if records().any(|(_, record)| is_tick_or_slice(record)) {
            self.next_request = Instant::now();
        }
        let bytes = steps.iter().map(|steps| steps.bytes).sum();
        let reach = records().fold(0, |all, (reach, _)| all | reach);
        self.partitions.apply_traced(&steps).await?;
        let home_assistant = self.node.config.home_assistant;
        let is_connected = self.partitions.is_connected;
        let now = self.node.health_state.now();
        let apply = |(place, served): (&usize, &mut Served)| {
            let Served { part, outlet, .. } = served;
            let began = (reach >> place & 1 == 1).then(thread_time);
            part.apply(&steps, u64::MAX, &mut served.output)?;
            let worked = began.map_or(Duration::ZERO, |began| thread_time() - began);
            served.replay_cost.add(worked, steps.len(), bytes);
            if !Arc::ptr_eq(&served.settings, part.engine.settings()) {
                served.settings = part.engine.settings().clone();
                outlet.on_reload(home_assistant, is_connected, &part.engine, now);
            }
            anyhow::Ok(())
        };
        let (served, pool) = (&mut self.partitions.served, &self.pool);
        match pool.current_num_threads() > 1 && records().count() >= WORTH_SHARING {
            true => pool.install(|| served.par_iter_mut().try_for_each(apply)),
            false => served.iter_mut().try_for_each(apply),
        }
    }

    fn publish(&mut self, uptime: Micros) {
        let mut batch = None;
        for Served {
            part,
            output,
            outlet,
            ..
        } in self.partitions.served.values_mut()
        {
            outlet.on_alarms(&mut output.alarms);
            if !(output.predictions.is_empty() && outlet.is_quiet()) {
                let batch = batch.get_or_insert_with(|| self.node.client.batch());
                outlet.send(&mut output.predictions, &part.engine, batch);
            }
        }
        drop(batch);
        for served in self.partitions.served.values_mut() {
            self.report.notices(&mut served.output.notices, uptime);
        }
        self.node.news().published = self.partitions.frames().collect();
    }

    fn hear(&mut self, event: ClientEvent) {
        let (partitions, now) = (&mut self.partitions, self.node.health_state.now());
        match event {
            ClientEvent::Subscribed { refusal, .. } => {
                if !std::mem::replace(&mut partitions.is_connected, true) {
                    for Served { outlet, part, .. } in partitions.served.values_mut() {
                        outlet.on_connect(&part.engine, now);
                    }
                }
                self.report.broker(refusal);
            }
            ClientEvent::Down(cause) => {
                partitions.is_connected = false;
                self.report.broker(Some(cause));
            }
            ClientEvent::Messages(messages) => {
                for Served { outlet, part, .. } in partitions.served.values_mut() {
                    for message in &messages {
                        outlet.on_message(&message.topic, &message.payload, &part.engine, now);
                    }
                }
            }
            ClientEvent::Connected { .. }
            | ClientEvent::OtherDaemon(_)
            | ClientEvent::PublisherWaits => {}
        }
    }

    fn take(&mut self, call: Call) {
        if let Ok(asked) = stored::decode(&call.bytes) {
            self.asks
                .retain(|(.., since)| since.elapsed() < ASK_TIMEOUT);
            self.asks.push((call, asked, Instant::now()));
        }
    }

    fn answer(&mut self) {
        for (call, asked, since) in std::mem::take(&mut self.asks) {
            let served = self.partitions.served.values_mut();
            let parts = served.map(|served| &mut served.part);
            match reply_to(&asked, parts, self.node.health_state.now()) {
                Some(reply) => self.node.nats.reply(call, reply),
                None => self.asks.push((call, asked, since)),
            }
        }
    }

    /// Ticks and slices are events like any other, so the intake has to put them in the journal.
    async fn request_events(&mut self) {
        if Instant::now() < self.next_request {
            return;
        }
        let (mut wanted, now) = (WantedEvents::default(), self.node.health_state.now());
        for Served { part, .. } in self.partitions.served.values() {
            wanted.tick |= part.engine.next_tick().is_some_and(|due| due <= now);
            if let Some(EventKind::Slice { model, key }) = part.engine.next_slice() {
                wanted.slices.extend(vec![(model, key); SLICES]);
            }
        }
        if wanted == WantedEvents::default() {
            self.next_request = Instant::now() + POLL;
            return;
        }
        self.next_request = Instant::now() + REQUEST_AGAIN;
        let request = stored::encode(&IntakeRequest::Events(wanted));
        let _ = tokio::time::timeout(
            REQUEST_AGAIN,
            self.node.nats.tell(Recipient::Intake, &request),
        )
        .await;
    }

    async fn maintain(&mut self, uptime: Micros) {
        if self.round.is_none() {
            self.begin_round();
        }
        if uptime < self.next_second {
            return;
        }
        self.next_second = uptime + SECOND;
        let is_connected = self.partitions.is_connected;
        let (mut instances, now) = (0, self.node.health_state.now());
        for Served { outlet, part, .. } in self.partitions.served.values_mut() {
            outlet.every_second(&part.engine, is_connected, now, uptime);
            instances += part.engine.instance_count();
        }
        self.node.instances.store(instances, Relaxed);
        self.compare_settings();
        if uptime >= self.next_renewal {
            self.next_renewal = uptime + RENEWAL;
            self.partitions.renew_notes().await;
        }
        self.partitions.save_notes().await;
    }

    fn compare_settings(&self) {
        let Some(served) = self.partitions.served.values().next() else {
            return;
        };
        let own = self.node.settings.borrow().clone();
        let common = served.part.engine.settings();
        let mut differing = own.differences(common);
        if crate::config::limits_differ(&own.limits, &common.limits) {
            differing.push("[limits]".to_owned());
        }
        let misfit = (!differing.is_empty() && !self.node.news().is_first_up).then(|| {
            format!(
                "Its config differs from the cluster's models, which it runs instead, in: {}. Reload it to give the \
                 cluster its models, or give it the cluster's config first.",
                differing.join(", ")
            )
        });
        let before = std::mem::replace(&mut self.node.health_state.health().misfit, misfit.clone());
        if let Some(misfit) = misfit.filter(|misfit| Some(misfit) != before.as_ref()) {
            warn!("this node: {misfit}");
        }
    }

    fn begin_round(&mut self) {
        let (node, roster) = (&self.node, self.node.roster());
        let urgency = |served: &Served| served.replay_cost.urgency(node, &served.part);
        // A successor is reading the snapshot that this would replace.
        let is_free = |served: &Served| roster.places[served.part.place].successor.is_none();
        let all = self.partitions.served.values_mut();
        let due = all.filter(|served| is_free(served) && urgency(served) >= 1.0);
        if let Some(served) = due.max_by(|a, b| urgency(a).total_cmp(&urgency(b))) {
            let round = SnapshotRound::begin(node, &mut served.part, &served.replay_cost);
            self.round = Some(round);
        }
    }

    fn continue_snapshot(&mut self, turn: Turn) {
        if let Some(round) = self.round.take()
            && let Some(served) = self.partitions.served.get_mut(&round.place)
        {
            let next = round.go(turn, &mut served.part, &mut served.replay_cost);
            let outcome = next.map(|round| self.round = round);
            self.warn_of(outcome);
        }
    }

    /// What it still serves, no other node is there to take.
    async fn close(&mut self) {
        for served in self.partitions.served.values_mut() {
            served.outlet.close(self.partitions.is_connected);
        }
        self.publish(self.node.health_state.uptime());
        self.partitions.save_notes().await;
    }
}
