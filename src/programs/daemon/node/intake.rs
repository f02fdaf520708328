//! The thread that holds the MQTT session while the roster says so. It acknowledges a message once
//! JetStream has it.

use std::sync::Arc;
use std::time::Duration;

use angd_core::config::Settings;
use angd_core::engine::EventKind;
use angd_core::stored;
use angd_core::time::Micros;
use angd_core::topic;
use anyhow::{anyhow, ensure};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use tracing::info;

use super::context::NodeContext;
use super::journal_writer::JournalWriter;
use super::rounds::{SnapshotRound, Turn, thread_time, trim};
use crate::cluster::{Call, INTAKE, NodeTask, Recipient};
use crate::daemon::command_topics;
use crate::daemon::discovery::Discovery;
use crate::daemon::report::Reporter;
use crate::daemon::session::{Heard, Session};
use crate::durable::{Recorder, Subscriptions};
use crate::mqtt::{self, Client, ClientEvent, ClientEvents, ClientOptions, Message, Receipt};
use crate::partition::{AddressedAsk, IntakeRequest, WantedEvents, reply_to};

/// The size at which a frame ends, so that it fits one NATS message.
const FRAME_BYTES: usize = 128 << 10;
const FRAME_SPACING: Duration = Duration::from_millis(5);
/// The broker says `offline` only if no node has taken up the session by then.
const WILL_DELAY_SECONDS: u32 = 20;
/// The pause after a failure.
const RETRY: Duration = Duration::from_millis(250);

/// Ends once the node is leaving, and has let go of the session.
pub async fn keep(node: Arc<NodeContext>) {
    let mut report = Reporter::new(node.health_state.clone());
    let turn = || node.until_owning(INTAKE, true);
    while node.leaving.run_until_cancelled(turn()).await.is_some() {
        // Its client goes at once, or it would take the session back from the next intake.
        let outcome = tokio::select! {
            biased;
            () = node.until_owning(INTAKE, false) => Err(anyhow!("its lease has ended")),
            outcome = hold(&node, &mut report) => outcome,
        };
        node.nats.troubles().note(NodeTask::Append, None);
        node.news().intake_problem = None;
        report.other_daemon(None);
        if let Err(error) = outcome {
            report.warn(&format!(
                "this node has let go of the MQTT session: {error:#}"
            ));
            tokio::time::sleep(RETRY).await;
        }
    }
    let release = node.roster_store.amend(|roster| {
        roster.enter(node.id, true);
        roster.places[INTAKE]
            .owner
            .take_if(|owner| *owner == node.id);
    });
    let _ = release.await;
}

struct Intake<'p> {
    node: &'p Arc<NodeContext>,
    report: &'p mut Reporter,
    writer: JournalWriter,
    client: Client,
    options: ClientOptions,
    session: Session,
    /// For the messages that are recorded, and not yet acknowledged.
    receipts: Vec<Receipt>,
    wants_tick: bool,
    next_frame: Instant,
}

fn filters(node: &NodeContext, settings: &Settings) -> Vec<String> {
    let mut filters = settings.filters();
    if node.config.mqtt_commands {
        filters.extend(command_topics::filters(settings));
    }
    topic::merge(&filters)
        .iter()
        .map(|filter| filter.as_str().into())
        .collect()
}

async fn hold(node: &Arc<NodeContext>, report: &mut Reporter) -> anyhow::Result<()> {
    let _trimming = AbortOnDropHandle::new(tokio::spawn(trim(node.clone())));
    let opened = JournalWriter::open(node.clone()).await;
    node.note(NodeTask::OpenIntake, &opened);
    let mut writer = opened?;
    if node.news().is_first_up {
        let settings = node.settings.borrow().clone();
        writer.configure(&settings)?;
    }
    let settings = writer.router.engine.settings().clone();
    let client_id = node.client_id.clone();
    // Without a record the broker's session is discarded, with the readings that wait in it.
    let may_be_lost = node.nats.troubles().lost.is_some();
    if may_be_lost && writer.context().filters_of(&client_id).is_none() {
        writer.set_subscriptions(Subscriptions {
            client_id: client_id.clone(),
            filters: Vec::new(),
        });
    }
    let held = writer.context().filters_of(&client_id);
    let options = ClientOptions {
        client_id,
        session: mqtt::Session::Persistent { held },
        filters: filters(node, &settings),
        manual_acks: true,
        payload_bytes: settings.limits.payload_bytes,
        prefix: Some(settings.prefix.to_string()),
        will_delay: Some(WILL_DELAY_SECONDS),
        ..ClientOptions::new(node.config.mqtt.clone(), "", &[])
    };
    let session = Session::new(&options, node.health_state.clone(), &mut writer);
    writer.commit().await?;
    node.news().is_first_up = false;
    let (sender, events) = mqtt::events();
    let intake = Intake {
        client: Client::start(options.clone(), sender),
        receipts: Vec::new(),
        wants_tick: false,
        next_frame: Instant::now(),
        node,
        report,
        writer,
        options,
        session,
    };
    intake.run(events).await
}

impl Intake<'_> {
    async fn run(mut self, mut events: ClientEvents) -> anyhow::Result<()> {
        let node = self.node;
        let mut requests = node.nats.listen(Recipient::Intake).await?;
        let mut asks = node.nats.listen(Recipient::Engines).await?;
        let (mut round, mut survey) = (None, node.survey.subscribe());
        loop {
            // Readings wait at the broker while JetStream might drop them.
            let is_open = survey.borrow_and_update().refusal.is_none();
            let tick = (self.session.tick_due(0)).filter(|_| self.wants_tick && is_open);
            let tick = tick.map(|due| (due - node.health_state.uptime()).max(0) as u64);
            tokio::select! {
                () = node.leaving.cancelled() => break,
                Some(event) = events.recv(), if is_open => self.take_frame(event, &mut events).await?,
                call = requests.next(), if is_open => self.hear(call?).await?,
                _ = survey.changed() => {}
                call = asks.next() => self.answer(call?),
                turn = SnapshotRound::turn(&mut round) => self.continue_snapshot(turn, &mut round),
                Some(()) = async { tokio::time::sleep(Duration::from_micros(tick?)).await; Some(()) } => {}
            }
            if is_open && self.wants_tick {
                self.wants_tick = !self.session.tick(self.writer.now(), &mut self.writer);
            }
            self.settle().await?;
            self.writer.overtake_roster().await?;
            let writer = &mut self.writer;
            if round.is_none() && writer.replay_cost.urgency(node, &writer.router) >= 1.0 {
                // No note may grow old, and a round comes at least every few hours.
                writer.trace.store().await;
                let router = &mut writer.router;
                round = Some(SnapshotRound::begin(node, router, &writer.replay_cost));
            }
        }
        events.close();
        while survey.borrow().refusal.is_none()
            && let Ok(event) = events.try_recv()
        {
            self.take(event, &mut events).await?;
            self.settle().await?;
        }
        // The last node to leave says that the cluster is offline.
        self.client.hand_over().await;
        Ok(())
    }

    /// Each frame costs every server and node some work, so a steady stream is gathered for `FRAME_SPACING`.
    async fn take_frame(
        &mut self,
        first: ClientEvent,
        events: &mut ClientEvents,
    ) -> anyhow::Result<()> {
        if Instant::now() < self.next_frame {
            sleep_until(self.next_frame).await;
        }
        self.next_frame = Instant::now() + FRAME_SPACING;
        self.take(first, events).await?;
        if self.writer.waiting_bytes() >= FRAME_BYTES {
            self.next_frame = Instant::now();
        }
        Ok(())
    }

    /// Records an event, and those that wait behind it.
    async fn take(&mut self, first: ClientEvent, events: &mut ClientEvents) -> anyhow::Result<()> {
        let mut next = Some(first);
        while let Some(event) = next {
            let at = self.writer.now();
            match self.session.take(event, at, &mut self.writer, self.report) {
                Heard::Messages(messages) => {
                    self.node.health_state.count_messages(messages.len() as u64);
                    self.record(messages, at).await?
                }
                Heard::Subscribed { is_first, refusal } => {
                    if is_first {
                        info!("this node holds the MQTT session");
                    }
                    self.broker(refusal);
                }
                Heard::Down(cause) => self.broker(Some(cause)),
                Heard::Connected | Heard::PublisherWaits | Heard::Nothing => {}
            }
            let has_room = self.writer.waiting_bytes() < FRAME_BYTES;
            next = has_room.then(|| events.try_recv().ok()).flatten();
        }
        Ok(())
    }

    async fn record(&mut self, messages: Vec<Message>, at: Micros) -> anyhow::Result<()> {
        let (began, config) = (thread_time(), &self.node.config);
        let settings = self.writer.router.engine.settings().clone();
        for mut message in messages {
            let receipt = std::mem::replace(&mut message.receipt, Receipt::None);
            self.receipts.push(receipt);
            let is_taken = config.home_assistant && Discovery::is_for(&message.topic)
                || config.mqtt_commands
                    && command_topics::take(&message, &settings, at, &mut self.writer, self.report);
            if !is_taken {
                self.writer.message(message, at).await?;
            }
        }
        self.writer.replay_cost.add(thread_time() - began, 0, 0);
        Ok(())
    }

    fn broker(&mut self, problem: Option<String>) {
        if let Some(why) = &problem {
            self.report.warn(&format!("the MQTT session: {why}"));
        }
        self.node.news().intake_problem = problem;
    }

    /// Journals, and then acknowledges.
    async fn settle(&mut self) -> anyhow::Result<()> {
        self.writer.commit().await?;
        let mut batch = self.client.batch();
        for receipt in self.receipts.drain(..) {
            batch.acknowledge(receipt);
        }
        drop(batch);
        let notices = &mut self.writer.output.notices;
        self.session.ask_for_births(notices, &self.client);
        self.report
            .notices(notices, self.node.health_state.uptime());
        Ok(())
    }

    async fn hear(&mut self, call: Call) -> anyhow::Result<()> {
        let outcome = match stored::decode(&call.bytes) {
            Ok(IntakeRequest::Events(WantedEvents { tick, slices })) => {
                self.wants_tick |= tick;
                for (model, key) in slices {
                    self.writer.event(EventKind::Slice { model, key });
                }
                Ok(())
            }
            Ok(IntakeRequest::Order(order)) => self.writer.order(order).await,
            Ok(IntakeRequest::Settings(text)) => match self.check(&text) {
                Ok(settings) => match self.writer.check_edit(&settings).await {
                    Ok(()) => Ok(self.configure(&settings).await?),
                    refusal => refusal,
                },
                Err(error) => Err(format!("{error:#}")),
            },
            Err(_) => Err("the intake is of another release".to_owned()),
        };
        self.settle().await?;
        self.node.nats.reply(call, stored::encode(&outcome));
        Ok(())
    }

    fn check(&self, text: &str) -> anyhow::Result<Settings> {
        let settings = Settings::from_toml(text)?;
        let prefix = &self.writer.router.engine.settings().prefix;
        ensure!(
            settings.prefix == *prefix,
            "the cluster has the prefix \"{prefix}\"; stop all nodes to change it"
        );
        Ok(settings)
    }

    async fn configure(&mut self, settings: &Settings) -> anyhow::Result<()> {
        self.writer.configure(settings)?;
        self.options.filters = filters(self.node, settings);
        self.options.payload_bytes = settings.limits.payload_bytes;
        self.session
            .want(self.options.filters.clone(), &mut self.writer);
        self.writer.commit().await?;
        self.client.configure(self.options.clone());
        Ok(())
    }

    fn answer(&mut self, call: Call) {
        let (router, now) = (&mut self.writer.router, self.node.health_state.now());
        if let Ok(asked) = stored::decode::<AddressedAsk>(&call.bytes)
            && asked.places.contains(&INTAKE)
            && let Some(reply) = reply_to(&asked, [router].into_iter(), now)
        {
            self.node.nats.reply(call, reply);
        }
    }

    fn continue_snapshot(&mut self, turn: Turn, round: &mut Option<SnapshotRound>) {
        let Some(going) = round.take() else { return };
        match going.go(turn, &mut self.writer.router, &mut self.writer.replay_cost) {
            Ok(next) => *round = next,
            Err(error) => self.report.warn(&format!("{error:#}; trying again")),
        }
    }
}
