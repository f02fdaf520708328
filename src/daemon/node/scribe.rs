//! Writes the cluster's journal: it numbers each event, and has the router say whom it is for.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::memory;
use super::post::Post;
use super::rounds::Arrears;
use crate::cluster::{Appender, INTAKE};
use crate::config::Settings;
use crate::durable::{Context, Entry};
use crate::engine::{
    Action, Census, Checkpoint, EVERYWHERE, Engine, Event, EventKind, Order, Output, PARTITIONS,
    Reach, Taught, partition,
};
use crate::mqtt::Message;
use crate::partition::{Ask, Asker, Draft, LOST_EVENTS, Part, catch_up, fetch, load};
use crate::time::Micros;

/// How many instances' checkpoints are fetched at once, to make a fleet model.
const DONORS_AT_ONCE: usize = 4;

/// How long all readings may wait for partitions that do not answer: for a lore, and for a rename.
const LORE_PATIENCE: Duration = Duration::from_secs(120);
const RENAME_PATIENCE: Duration = Duration::from_secs(20);

/// After an error it is of no more use, since its router may be ahead of the journal.
pub struct Scribe {
    post: Arc<Post>,
    pub router: Part,
    pub arrears: Arrears,
    pub output: Output,
    draft: Draft,
    appender: Appender,
}

impl Scribe {
    pub async fn open(post: Arc<Post>) -> anyhow::Result<Self> {
        let snapshot = post.board.refresh().await?.places[INTAKE].snapshot;
        let (router, head) = (
            load(&post.nats, INTAKE, snapshot).await?,
            post.nats.head().await?,
        );
        let (mut parts, began) = ([(router, head)], Instant::now());
        catch_up(&post.nats, &mut parts).await?;
        let [(router, _)] = parts;
        post.vitals.resume(router.time);
        let mut scribe = Self {
            arrears: Arrears::new(began.elapsed()),
            appender: Appender {
                nats: post.nats.clone(),
                writer: post.id,
                head,
            },
            router,
            output: Output::default(),
            draft: Draft::default(),
            post,
        };
        // From here on, an earlier intake that is still alive can append nothing. Every partition is told the
        // settings, since a change of them may have been in entries that JetStream has lost.
        scribe.amend(EVERYWHERE, |_| ())?;
        scribe.commit().await?;
        scribe.overtake_roster().await?;
        Ok(scribe)
    }

    /// After a power cut of all servers, the roster may know of frames and events that the journal has lost.
    /// New ones must not be taken for those.
    pub async fn overtake_roster(&mut self) -> anyhow::Result<()> {
        let furthest = self.post.board.roster().furthest();
        if self.router.frame < furthest {
            warn!(
                "JetStream has lost the last {} frames of the journal, with their readings",
                furthest - self.router.frame
            );
            self.amend(0, |context| context.last_event += LOST_EVENTS)?;
        }
        while self.router.frame < furthest {
            self.event(EventKind::Connected);
            self.commit().await?;
        }
        Ok(())
    }

    pub fn waiting_bytes(&self) -> usize {
        self.draft.bytes.len()
    }

    /// Returns once JetStream has all that was recorded.
    pub async fn commit(&mut self) -> anyhow::Result<()> {
        if !self.draft.bytes.is_empty() {
            self.router.frame = self.appender.append(&self.draft.bytes).await?;
            self.arrears.add(
                Duration::ZERO,
                1,
                std::mem::take(&mut self.draft).bytes.len(),
            );
        }
        Ok(())
    }

    /// Changes the context, for the router and these partitions.
    pub fn amend(&mut self, reach: Reach, change: impl FnOnce(&mut Context)) -> anyhow::Result<()> {
        let mut context = self.router.context.clone();
        change(&mut context);
        self.router.follow(&context)?;
        self.draft.context(reach, &context);
        Ok(())
    }

    /// Every partition takes them between the same two events.
    pub fn configure(&mut self, settings: &Settings) -> anyhow::Result<()> {
        let (before, text) = (self.router.engine.settings().clone(), settings.to_toml());
        if text != self.router.context.settings {
            self.amend(EVERYWHERE, |context| context.settings = text)?;
            info!(
                "the cluster has new settings; the models that differ: {}",
                settings.differences(&before).join(", ")
            );
        }
        // A model that comes back has not been listening meanwhile.
        if settings.has_more_than(&before) {
            self.event(EventKind::Connected);
        }
        Ok(())
    }

    fn route(&mut self, at: Micros, kind: EventKind, packet_id: u16, oversize: bool) -> Entry {
        let number = self.router.context.last_event + 1;
        let entry = Entry {
            event: Event { number, at, kind },
            packet_id,
            oversize,
        };
        self.router.admit(&entry, &mut self.output);
        self.router.finish_run(&mut self.output);
        entry
    }

    /// The time for the next events.
    pub fn now(&mut self) -> Micros {
        let (at, jump) = self.post.vitals.stamp();
        if let Some(by) = jump {
            let entry = self.route(at, EventKind::ClockSet { by }, 0, false);
            self.draft.entry(EVERYWHERE, &entry);
        }
        at
    }

    /// For any but a message.
    pub fn event(&mut self, kind: EventKind) {
        let reach = match &kind {
            EventKind::Slice { model, key } => 1 << partition(model, key),
            EventKind::Command(order) if let Action::Seed { key, .. } = &order.action => {
                1 << partition(&order.model, key)
            }
            _ => EVERYWHERE,
        };
        let at = self.now();
        let entry = self.route(at, kind, 0, false);
        self.draft.entry(reach, &entry);
    }

    /// Records it, unless it is a redelivery.
    pub async fn message(&mut self, message: Message, at: Micros) -> anyhow::Result<()> {
        let Message {
            topic,
            payload,
            retained,
            dup,
            packet_id,
            ..
        } = message;
        let oversize = payload.len() > self.router.engine.settings().limits.payload_bytes;
        let payload = if oversize { Bytes::new() } else { payload };
        if dup
            && self
                .router
                .context
                .deliveries
                .contains(packet_id, &topic, &payload)
        {
            return Ok(());
        }
        let entry = self.route(
            at,
            EventKind::Message {
                topic,
                payload,
                retained,
            },
            packet_id,
            oversize,
        );
        let mut lores = Vec::new();
        for model in std::mem::take(&mut self.output.lore_due) {
            self.commit().await?;
            let event = entry.event.number;
            let taught = timeout(LORE_PATIENCE, self.teach(&model, event)).await.unwrap_or_else(|_| {
                warn!("model \"{model}\": some partitions do not answer, so its fleet keeps the lore that it has");
                Some(Taught { event, model, lore: Vec::new(), learned: 0 })
            });
            lores.extend(taught);
        }
        for taught in &lores {
            self.router.engine.take_lore(taught, at);
            self.draft.taught(taught);
        }
        self.draft.routed(&mut self.output, &entry);
        Ok(())
    }

    /// Makes a fleet's lore from its instances as they are at the journal's end, which stands still meanwhile.
    async fn teach(&mut self, model: &str, event: u64) -> Option<Taught> {
        let (nats, frame, mut census) = (&self.post.nats, self.router.frame, Census::default());
        let parts = Asker::new(
            nats,
            Ask::Census {
                model: model.to_owned(),
            },
            0..PARTITIONS,
            frame,
        )
        .all()
        .await;
        parts.into_iter().for_each(|part| census.add(part));
        if !self.router.engine.has_enough(model, &census) {
            return None;
        }
        let mut donors = Engine::new(self.router.engine.settings().clone(), 1);
        let mut states = stream::iter(census.donors())
            .map(|key| fetch(nats, model, key, frame))
            .buffer_unordered(DONORS_AT_ONCE);
        while let Some(states) = states.next().await {
            states.iter().for_each(|state| donors.take_donor(state));
        }
        let taught = donors.make_lore(model, &census, event);
        drop(donors);
        memory::release();
        Some(taught)
    }

    /// To be called with nothing waiting. An error says why nothing was done.
    pub async fn order(&mut self, Order { model, action }: Order) -> Result<(), String> {
        let seeds = matches!(action, Action::Seed { .. });
        let actions = match action {
            // The two keys may be on different nodes, so the state goes through the journal.
            Action::Rename { old, new } => {
                let states = timeout(
                    RENAME_PATIENCE,
                    fetch(&self.post.nats, &model, &old, self.router.frame),
                )
                .await;
                let states = states.map_err(
                    |_| "nothing was done, because its partition does not answer; see angd status",
                )?;
                let seed = |state: Checkpoint| Action::Seed {
                    key: new.clone(),
                    meaning: state.id.meaning,
                    format: state.format,
                    body: state.body,
                };
                let reset = Action::Reset {
                    keys: Some(vec![old]),
                    unused: Vec::new(),
                };
                states.into_iter().map(seed).chain([reset]).collect()
            }
            action => vec![action],
        };
        for action in actions {
            self.event(EventKind::Command(
                Order {
                    model: model.clone(),
                    action,
                }
                .into(),
            ));
        }
        // A seed has not been listening since its table ended.
        if seeds {
            self.event(EventKind::Connected);
        }
        Ok(())
    }
}
