//! The thread that holds the MQTT session while the roster says so. It acknowledges a message once
//! JetStream has it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use tracing::info;

use super::post::Post;
use super::rounds::{Round, Turn, thread_time, trim};
use super::scribe::Scribe;
use crate::cluster::{Call, Door, INTAKE, Task};
use crate::config::Settings;
use crate::daemon::discovery::Discovery;
use crate::daemon::filters::Filters;
use crate::daemon::rebirths::Rebirths;
use crate::daemon::report::Report;
use crate::daemon::worker::{CATCH_UP, TICK_SPACING};
use crate::durable::Subscriptions;
use crate::engine::EventKind;
use crate::mqtt::{self, Client, Event, Events, Options, Receipt, Session};
use crate::partition::{Plea, Told, Wishes, tell_of};
use crate::time::Micros;
use crate::{stored, topic};

/// A frame ends once it holds 128 KiB, so that it fits one NATS message.
const FRAME_BYTES: usize = 128 << 10;
const FRAME_SPACING: Duration = Duration::from_millis(5);
/// The broker says `offline` only if no node has taken up the session by then.
const WILL_DELAY_SECONDS: u32 = 20;
/// The rest after a failure.
const MOMENT: Duration = Duration::from_millis(250);

/// Ends once the node is leaving, and has let go of the session.
pub async fn keep(post: Arc<Post>) {
    let mut report = Report::new(post.vitals.clone());
    while post
        .leaving
        .run_until_cancelled(post.until_owning(INTAKE, true))
        .await
        .is_some()
    {
        // Its client goes at once, or it would take the session back from the next intake.
        let outcome = tokio::select! {
            biased;
            () = post.until_owning(INTAKE, false) => Err(anyhow!("its lease has ended")),
            outcome = hold(&post, &mut report) => outcome,
        };
        post.nats.troubles().note(Task::Append, None);
        post.news().intake_problem = None;
        report.rival(None);
        if let Err(error) = outcome {
            report.warn(&format!(
                "this node has let go of the MQTT session: {error:#}"
            ));
            tokio::time::sleep(MOMENT).await;
        }
    }
    let release = post.board.amend(|roster| {
        roster.enter(post.id, true);
        roster.places[INTAKE]
            .owner
            .take_if(|owner| *owner == post.id);
    });
    let _ = release.await;
}

struct Intake<'p> {
    post: &'p Arc<Post>,
    report: &'p mut Report,
    scribe: Scribe,
    client: Client,
    options: Options,
    filters: Filters,
    /// Those of the messages that are recorded.
    receipts: Vec<Receipt>,
    rebirths: Rebirths,
    /// The uptime from which a tick may be sent; `None` while readings cannot reach it.
    ticks_from: Option<Micros>,
    wants_tick: bool,
    next_frame: Instant,
}

fn filters(settings: &Settings) -> Vec<String> {
    topic::merge(&settings.filters())
        .iter()
        .map(|filter| filter.as_str().into())
        .collect()
}

async fn hold(post: &Arc<Post>, report: &mut Report) -> anyhow::Result<()> {
    let _trimming = AbortOnDropHandle::new(tokio::spawn(trim(post.clone())));
    let opened = Scribe::open(post.clone()).await;
    post.nats
        .troubles()
        .note(Task::OpenIntake, opened.as_ref().err());
    let mut scribe = opened?;
    if post.news().is_opener {
        let settings = post.settings.borrow().clone();
        scribe.configure(&settings)?;
    }
    let settings = scribe.router.engine.settings().clone();
    let filters = Filters {
        client_id: post.client_id.clone(),
        wanted: filters(&settings),
    };
    // Without a record the broker's session is discarded, with the readings that wait in it.
    let may_be_lost = post.nats.troubles().lost.is_some();
    let expected = filters.expected(scribe.router.context.subscriptions.as_ref());
    let expected = expected.or(may_be_lost.then(|| filters.confirmed(Vec::new())));
    let options = Options {
        client_id: post.client_id.clone(),
        session: Session::Persistent {
            held: expected.clone().map(|known| known.filters),
        },
        filters: filters.wanted.clone(),
        manual_acks: true,
        payload_bytes: settings.limits.payload_bytes,
        prefix: Some(settings.prefix.to_string()),
        will_delay: Some(WILL_DELAY_SECONDS),
        ..Options::new(post.config.mqtt.clone(), "", &[])
    };
    subscribe(&mut scribe, expected)?;
    scribe.commit().await?;
    post.news().is_opener = false;
    let (sender, events) = mqtt::events();
    let intake = Intake {
        client: Client::start(options.clone(), sender),
        receipts: Vec::new(),
        rebirths: Rebirths::default(),
        ticks_from: None,
        wants_tick: false,
        next_frame: Instant::now(),
        post,
        report,
        scribe,
        options,
        filters,
    };
    intake.run(events).await
}

fn subscribe(scribe: &mut Scribe, record: Option<Subscriptions>) -> anyhow::Result<()> {
    match record.is_some() && record != scribe.router.context.subscriptions {
        true => scribe.amend(0, |context| context.subscriptions = record),
        false => Ok(()),
    }
}

impl Intake<'_> {
    async fn run(mut self, mut events: Events) -> anyhow::Result<()> {
        let post = self.post;
        let (mut pleas, mut asks) = (
            post.nats.listen(Door::Intake).await?,
            post.nats.listen(Door::Engines).await?,
        );
        let (mut round, mut survey) = (None, post.survey.subscribe());
        loop {
            // Readings wait at the broker while JetStream might drop them.
            let is_open = survey.borrow_and_update().refusal.is_none();
            let tick = self
                .ticks_from
                .filter(|_| self.wants_tick && is_open)
                .map(|from| (from - post.vitals.uptime()).max(0) as u64);
            tokio::select! {
                            () = post.leaving.cancelled() => break,
                            Some(event) = events.recv(), if is_open => {
                                // Each frame costs every server and node some work, so those of a steady stream are gathered.
                                if Instant::now() < self.next_frame {
            sleep_until(self.next_frame).await;
            }
                                self.next_frame = Instant::now() + FRAME_SPACING;
                                self.take(event, &mut events).await?;
                                if self.scribe.waiting_bytes() >= FRAME_BYTES {
                                    self.next_frame = Instant::now();
                                }
                            }
                            call = pleas.next(), if is_open => self.hear(call?).await?,
                            _ = survey.changed() => {}
                            call = asks.next() => self.answer(call?),
                            turn = Round::turn(&mut round) => self.go_round(turn, &mut round),
                            Some(()) = async { tokio::time::sleep(Duration::from_micros(tick?)).await; Some(()) } => {}
                        }
            if is_open {
                self.tick();
            }
            self.settle().await?;
            self.scribe.overtake_roster().await?;
            if round.is_none()
                && self
                    .scribe
                    .arrears
                    .urgency(post, &post.board.roster(), &self.scribe.router)
                    >= 1.0
            {
                round = Some(Round::begin(
                    post,
                    &mut self.scribe.router,
                    &self.scribe.arrears,
                ));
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

    /// Records an event, and those that wait behind it.
    async fn take(&mut self, first: Event, events: &mut Events) -> anyhow::Result<()> {
        let mut next = Some(first);
        while let Some(event) = next {
            match event {
                Event::Messages(messages) => {
                    self.post
                        .vitals
                        .messages_received
                        .fetch_add(messages.len() as u64, Relaxed);
                    let (at, began) = (self.scribe.now(), thread_time());
                    for mut message in messages {
                        self.receipts
                            .push(std::mem::replace(&mut message.receipt, Receipt::None));
                        if !(self.post.config.home_assistant && Discovery::is_for(&message.topic)) {
                            self.scribe.message(message, at).await?;
                        }
                    }
                    self.scribe.arrears.add(thread_time() - began, 0, 0);
                }
                Event::Connected { terms, lost, is_v5 } => {
                    self.report.connected(terms, lost, is_v5);
                    self.scribe.event(EventKind::Connected);
                    if !terms.resumed {
                        self.scribe
                            .amend(0, |context| context.deliveries = Default::default())?;
                    }
                }
                Event::Subscribed { filters, refusal } => {
                    subscribe(&mut self.scribe, Some(self.filters.confirmed(filters)))?;
                    if self.ticks_from.is_none() {
                        info!("this node holds the MQTT session");
                        self.ticks_from = Some(self.post.vitals.uptime() + CATCH_UP);
                    }
                    self.broker(refusal);
                }
                Event::Down(cause) => {
                    self.ticks_from = None;
                    self.report.rival(None);
                    self.broker(Some(cause));
                }
                Event::Rival(id) => self.report.rival(id),
            }
            next = (self.scribe.waiting_bytes() < FRAME_BYTES)
                .then(|| events.try_recv().ok())
                .flatten();
        }
        Ok(())
    }

    fn broker(&mut self, problem: Option<String>) {
        problem
            .iter()
            .for_each(|why| self.report.warn(&format!("the MQTT session: {why}")));
        self.post.news().intake_problem = problem;
    }

    fn tick(&mut self) {
        let uptime = self.post.vitals.uptime();
        if self.wants_tick && self.ticks_from.is_some_and(|from| from <= uptime) {
            self.scribe.event(EventKind::Tick);
            (self.wants_tick, self.ticks_from) = (false, Some(uptime + TICK_SPACING));
        }
    }

    /// Journals, and then acknowledges.
    async fn settle(&mut self) -> anyhow::Result<()> {
        self.scribe.commit().await?;
        let (uptime, notices) = (self.post.vitals.uptime(), &mut self.scribe.output.notices);
        let mut batch = self.client.batch();
        self.receipts
            .drain(..)
            .for_each(|receipt| batch.acknowledge(receipt));
        notices
            .iter()
            .filter_map(|notice| self.rebirths.command(notice, uptime))
            .for_each(|command| batch.publish(command));
        drop(batch);
        self.report.notices(notices, uptime);
        Ok(())
    }

    async fn hear(&mut self, call: Call) -> anyhow::Result<()> {
        let outcome = match stored::decode(&call.bytes) {
            Ok(Plea::Wishes(Wishes { tick, slices })) => {
                self.wants_tick |= tick;
                slices
                    .into_iter()
                    .for_each(|(model, key)| self.scribe.event(EventKind::Slice { model, key }));
                Ok(())
            }
            Ok(Plea::Order(order)) => self.scribe.order(order).await,
            Ok(Plea::Settings(text)) => match self.check(&text) {
                Ok(settings) => Ok(self.configure(&settings).await?),
                Err(error) => Err(format!("{error:#}")),
            },
            Err(_) => Err("the intake is of another release".to_owned()),
        };
        self.settle().await?;
        self.post.nats.reply(call, stored::encode(&outcome));
        Ok(())
    }

    fn check(&self, text: &str) -> anyhow::Result<Settings> {
        let (settings, prefix) = (
            Settings::from_toml(text)?,
            &self.scribe.router.engine.settings().prefix,
        );
        ensure!(
            settings.prefix == *prefix,
            "the cluster has the prefix \"{prefix}\"; stop all nodes to change it"
        );
        Ok(settings)
    }

    async fn configure(&mut self, settings: &Settings) -> anyhow::Result<()> {
        self.scribe.configure(settings)?;
        self.filters.wanted = filters(settings);
        let expected = self
            .filters
            .expected(self.scribe.router.context.subscriptions.as_ref());
        subscribe(&mut self.scribe, expected)?;
        self.scribe.commit().await?;
        (self.options.filters, self.options.payload_bytes) =
            (self.filters.wanted.clone(), settings.limits.payload_bytes);
        self.client.configure(self.options.clone());
        Ok(())
    }

    fn answer(&mut self, call: Call) {
        let told = stored::decode::<Told>(&call.bytes)
            .ok()
            .filter(|told| told.places.contains(&INTAKE));
        if let Some(reply) = told.and_then(|told| {
            tell_of(
                &told,
                [&mut self.scribe.router].into_iter(),
                self.post.vitals.now(),
            )
        }) {
            self.post.nats.reply(call, reply);
        }
    }

    fn go_round(&mut self, turn: Turn, round: &mut Option<Round>) {
        let Scribe {
            router, arrears, ..
        } = &mut self.scribe;
        match round.take().map(|round| round.go(turn, router, arrears)) {
            Some(Err(error)) => self.report.warn(&format!("{error:#}; trying again")),
            going => *round = going.and_then(Result::ok).flatten(),
        }
    }
}
