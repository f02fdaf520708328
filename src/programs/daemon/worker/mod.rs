//! The engine's thread: it takes what is waiting, journals it, applies it, publishes, and
//! acknowledges what the disk has made safe.

mod commands;
mod feeds;
mod pacing;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

use super::command_topics;
use super::discovery::Discovery;
use super::health_state::HealthState;
use super::link::Link;
use super::outlet::{Devices, Notes, Outlet};
use super::report::Reporter;
use super::session::{Heard, Session};
use crate::config::Config;
use crate::control::SocketCall;
use crate::durable::{Durable, Receipts, Recorder, WantsPause};
use crate::feed::FeedCall;
use crate::http::Query;
use crate::mqtt::{Client, ClientEvent, ClientEvents, Message, Receipt};
use angd_core::config::Settings;
use angd_core::engine::{EventKind, Output};
use angd_core::time::{Micros, SECOND};
use commands::Commands;
use feeds::FeedCalls;
use pacing::{Pacing, TURN};

/// A run ends after about this many messages or bytes, so that queries and checkpoints get a turn.
const RUN_MESSAGES: usize = 1024;
const RUN_BYTES: usize = 1 << 20;
/// How long a stop waits for the last sync, and then works on its backlog and writes checkpoints: together well inside
/// systemd's default timeout of 90 s.
const SYNC_PATIENCE: Duration = Duration::from_secs(10);
const STOP_PATIENCE: Duration = Duration::from_secs(60);

pub struct Inputs {
    pub events: ClientEvents,
    pub queries: mpsc::Receiver<Query>,
    pub reloads: mpsc::Receiver<Reload>,
    pub calls: mpsc::Receiver<SocketCall>,
    pub fed: mpsc::Receiver<FeedCall>,
    /// Notified after each sync of the journal.
    pub synced: Arc<Notify>,
    pub shutdown: CancellationToken,
    /// Dropped once the last message is answered, which is before the last checkpoints.
    pub _working: DropGuard,
}

pub struct Reload {
    pub settings: Arc<Settings>,
    pub home_assistant: bool,
    pub mqtt_commands: bool,
    /// What the client will subscribe to next.
    pub filters: Vec<String>,
    pub done: oneshot::Sender<anyhow::Result<()>>,
}

#[derive(Clone, Copy)]
pub enum Acknowledge {
    AfterSync,
    AtOnce,
}

pub struct EngineThread {
    durable: Durable,
    client: Client,
    session: Session,
    outlet: Outlet,
    commands: Commands,
    feed_calls: FeedCalls,
    mqtt_commands: bool,
    health_state: Arc<HealthState>,
    report: Reporter,
    acknowledge: Acknowledge,
    receipts: Receipts<Receipt>,
    /// The receipts that may be acknowledged.
    released: Vec<Receipt>,
    output: Output,
    pacing: Pacing,
    next_second: Micros,
}

impl EngineThread {
    pub fn new(
        mut durable: Durable,
        link: &Link,
        config: &Config,
        acknowledge: Acknowledge,
        health_state: Arc<HealthState>,
    ) -> Self {
        let options = link.options();
        let notes = Notes::NAMES.map(|name| durable.note(name).ok().flatten().unwrap_or_default());
        let discovery = Discovery::new(&options.client_id, &durable.engine().settings().prefix);
        let mut outlet = Outlet::new(
            Devices::new(discovery, config.home_assistant),
            Notes::new(notes),
        );
        outlet.set_buttons(config.mqtt_commands);
        let session = Session::new(options, health_state.clone(), &mut durable);
        health_state.resume(durable.context().time.unwrap_or(Micros::MIN));
        let mut report = Reporter::new(health_state.clone());
        report.state(&durable);
        Self {
            outlet,
            mqtt_commands: config.mqtt_commands,
            commands: Commands::default(),
            feed_calls: FeedCalls::default(),
            durable,
            client: link.client.clone(),
            health_state,
            report,
            acknowledge,
            receipts: Receipts::new(!session.is_persistent),
            session,
            released: Vec::new(),
            output: Output::default(),
            pacing: Pacing::default(),
            next_second: 0,
        }
    }

    /// Works until the shutdown, finishes what it has accepted, and stores the state.
    pub fn run(mut self, mut inputs: Inputs) -> anyhow::Result<()> {
        // This runtime only waits on the channels and a timer; no task shares it.
        let waiting = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()?;
        waiting.block_on(self.serve(&mut inputs));
        inputs.events.close();
        while let Ok(event) = inputs.events.try_recv() {
            self.take(event, &mut inputs.events);
            self.finish_run();
        }
        let began = Instant::now();
        // What is left then is in the journal, and is learned at the next start.
        waiting
            .block_on(async { _ = tokio::time::timeout(STOP_PATIENCE / 2, self.catch_up()).await });
        let patience = STOP_PATIENCE.saturating_sub(began.elapsed());
        (self.receipts).release_all(&mut self.durable, SYNC_PATIENCE, &mut self.released);
        self.outlet.close(self.session.is_listening());
        self.send();
        drop(inputs);
        let finished = self.durable.checkpoint_all(patience);
        match finished
            .context("stopped without checkpoints; the journal has all that was acknowledged")?
        {
            true => info!("stopped, with all state in checkpoints"),
            false => warn!("stopped before all checkpoints were written; the journal has the rest"),
        }
        Ok(())
    }

    async fn serve(&mut self, inputs: &mut Inputs) {
        let mut stop = std::pin::pin!(inputs.shutdown.cancelled());
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let (mut timer_due, mut retraining) = (0, false);
        loop {
            let is_behind = self.durable.engine().is_behind();
            let takes_messages = self.takes_messages(inputs);
            let may_resume = is_behind && self.may_publish();
            tokio::select! {
                () = &mut stop => return,
                Some(event) = inputs.events.recv(), if takes_messages => {
                    self.take(event, &mut inputs.events);
                }
                Some(query) = inputs.queries.recv() => {
                    // A query only reads, so one that fails need not stop the learning.
                    let engine = self.durable.engine();
                    let _ = catch_unwind(AssertUnwindSafe(|| query(engine, self.health_state.now())));
                }
                Some(reload) = inputs.reloads.recv(), if !is_behind => self.reload(reload),
                Some(call) = inputs.calls.recv(), if !is_behind => {
                    let at = self.now();
                    self.commands.take(call, &mut self.durable, at);
                }
                Some(call) = inputs.fed.recv(), if takes_messages && !is_behind => {
                    let at = self.now();
                    self.feed_calls.take(call, &mut self.durable, at);
                }
                () = inputs.synced.notified() => {}
                // Whatever else is ready goes first.
                () = tokio::task::yield_now(), if retraining || may_resume => {}
                () = self.client.room(), if is_behind && !may_resume => {}
                () = &mut timer => timer_due = Micros::MAX,
            }
            let at = self.now();
            // A tick would take the messages that wait for silence.
            if takes_messages && self.until_tick(at).is_some_and(|wait| wait <= 0) {
                self.session.tick(at, &mut self.durable);
            }
            self.finish_run();
            let are_messages_waiting = takes_messages && !inputs.events.is_empty();
            if may_resume
                && self
                    .pacing
                    .take_turn(are_messages_waiting, self.health_state.uptime())
            {
                self.work(Durable::resume);
            }
            // A run of its own, so that the predictions before it do not wait.
            retraining = !self.durable.is_full() && self.durable.record_slice(at);
            if retraining {
                self.finish_run();
            }
            let uptime = self.health_state.uptime();
            let due = self.maintain(uptime, takes_messages);
            // Under load the timer is seldom touched: waking too early does no harm.
            if due < timer_due {
                timer_due = due;
                let pause = Duration::from_micros((due - uptime).max(0) as u64);
                timer.as_mut().reset(tokio::time::Instant::now() + pause);
            }
        }
    }

    fn takes_messages(&self, inputs: &Inputs) -> bool {
        let (engine, uptime) = (self.durable.engine(), self.health_state.uptime());
        let has_command =
            || !(inputs.reloads.is_empty() && inputs.calls.is_empty() && inputs.fed.is_empty());
        let is_held = || {
            self.pacing.holds_messages(engine, has_command(), uptime)
                && !self.client.awaits_acknowledgement()
        };
        !(self.durable.is_full()
            || engine.is_behind() && (self.pacing.is_overdue(uptime) || is_held()))
    }

    async fn catch_up(&mut self) {
        while self.durable.engine().is_behind() {
            // The wait for room does not notice that the broker goes.
            let _ = tokio::time::timeout(Duration::from_secs(1), self.client.room()).await;
            self.work(Durable::resume);
            tokio::task::yield_now().await;
        }
    }

    /// Predictions are made as the broker takes them.
    fn may_publish(&self) -> bool {
        self.client.has_room() || self.pacing.is_overdue(self.health_state.uptime())
    }

    /// The time for the next events.
    fn now(&mut self) -> Micros {
        self.health_state.stamp(&mut self.durable)
    }

    /// Records an event, and those that wait behind it.
    fn take(&mut self, first: ClientEvent, events: &mut ClientEvents) {
        let (at, uptime) = (self.now(), self.health_state.uptime());
        let (mut count, mut bytes) = (0, 0);
        let mut next = Some(first);
        while let Some(event) = next {
            match self
                .session
                .take(event, at, &mut self.durable, &mut self.report)
            {
                Heard::Messages(messages) => {
                    count += messages.len();
                    self.pacing.received(messages.len());
                    for message in messages {
                        bytes += message.payload.len();
                        self.message(message, at, uptime);
                    }
                }
                Heard::PublisherWaits => self.receipts.hurry(),
                Heard::Connected if self.session.is_persistent => self.receipts.reconnected(),
                Heard::Subscribed { is_first, refusal } => {
                    if is_first {
                        self.outlet.on_connect(self.durable.engine(), at);
                    }
                    self.report.broker(refusal);
                }
                Heard::Down(cause) => self.report.broker(Some(cause)),
                Heard::Connected | Heard::Nothing => {}
            }
            let room = count < RUN_MESSAGES && bytes < RUN_BYTES;
            next = room.then(|| events.try_recv().ok()).flatten();
        }
    }

    fn message(&mut self, mut message: Message, at: Micros, uptime: Micros) {
        let receipt = std::mem::replace(&mut message.receipt, Receipt::None);
        let is_command = self.mqtt_commands && {
            let settings = self.durable.engine().settings().clone();
            command_topics::take(&message, &settings, at, &mut self.durable, &mut self.report)
        };
        let engine = self.durable.engine();
        if !is_command && !(self.outlet).on_message(&message.topic, &message.payload, engine, at) {
            self.durable.record(at, message.into());
        }
        match (receipt, self.acknowledge) {
            (Receipt::None, _) => {}
            (receipt, Acknowledge::AtOnce) => self.released.push(receipt),
            (receipt, Acknowledge::AfterSync) => self.receipts.hold(receipt, &self.durable, uptime),
        }
    }

    fn reload(&mut self, reload: Reload) {
        let has_new = reload
            .settings
            .has_more_than(self.durable.engine().settings());
        let outcome = self.durable.configure(reload.settings);
        if outcome.is_ok() {
            // A model that comes back has not been listening meanwhile.
            if has_new {
                let at = self.now();
                self.durable.record_event(at, EventKind::Connected);
            }
            self.mqtt_commands = reload.mqtt_commands;
            self.outlet.set_buttons(reload.mqtt_commands);
            let connected = self.session.is_listening();
            self.session.want(reload.filters, &mut self.durable);
            let (engine, now) = (self.durable.engine(), self.health_state.now());
            (self.outlet).on_reload(reload.home_assistant, connected, engine, now);
            self.durable.commit(self.health_state.uptime());
        }
        let _ = reload.done.send(outcome);
    }

    /// How long after `at` the engine wants a tick, if it wants one and the journal has room.
    fn until_tick(&self, at: Micros) -> Option<Micros> {
        let due = self.durable.engine().next_tick()?;
        (!self.durable.is_full()).then(|| due.saturating_sub(at))
    }

    /// Journals, applies and publishes.
    fn finish_run(&mut self) {
        self.durable.commit(self.health_state.uptime());
        self.work(Durable::apply_until);
    }

    /// Gives the engine a turn, and publishes what it has made.
    fn work(&mut self, turn: impl FnOnce(&mut Durable, WantsPause, &mut Output)) {
        let (health_state, uptime) = (&self.health_state, self.health_state.beat());
        let end = if self.may_publish() {
            uptime + TURN
        } else {
            uptime
        };
        turn(
            &mut self.durable,
            &|| health_state.uptime() >= end,
            &mut self.output,
        );
        let (engine, last_event) = (self.durable.engine(), self.durable.context().last_event);
        self.pacing.follow(engine, uptime);
        health_state.count_messages(self.pacing.take_finished(engine, last_event));
        self.outlet.on_alarms(&mut self.output.alarms);
        self.send();
        if self.pacing.is_overdue(uptime) {
            self.client.drop_excess();
        }
        self.session
            .ask_for_births(&self.output.notices, &self.client);
        self.report.notices(&mut self.output.notices, uptime);
    }

    /// Does what is due between runs, and returns the uptime at which more will be.
    fn maintain(&mut self, uptime: Micros, takes_messages: bool) -> Micros {
        if uptime >= self.next_second {
            self.next_second = uptime + SECOND;
            let connected = self.session.is_listening();
            let (engine, now) = (self.durable.engine(), self.health_state.now());
            self.outlet.every_second(engine, connected, now, uptime);
            self.report.state(&self.durable);
        }
        let due = self.durable.maintain(uptime).min(self.next_second);
        self.commands.answer(&self.durable);
        self.feed_calls.answer(self.durable.engine());
        let sync = (self.receipts).release(&mut self.durable, uptime, &mut self.released);
        self.report.acknowledging(self.receipts.is_ahead(), uptime);
        self.send();
        let wait = self
            .until_tick(self.health_state.now())
            .filter(|_| takes_messages);
        let tick = wait.and_then(|wait| self.session.tick_due(wait));
        sync.into_iter().chain(tick).fold(due, Micros::min)
    }

    fn send(&mut self) {
        for (name, text) in self.outlet.notes.unsaved.drain(..) {
            self.durable.submit_note(name, text);
        }
        if self.released.is_empty() && self.output.predictions.is_empty() && self.outlet.is_quiet()
        {
            return;
        }
        let mut batch = self.client.batch();
        (self.released.drain(..)).for_each(|receipt| batch.acknowledge(receipt));
        self.outlet.send(
            &mut self.output.predictions,
            self.durable.engine(),
            &mut batch,
        );
    }
}
