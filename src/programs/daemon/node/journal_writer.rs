//! Writes the cluster's journal: it numbers each event, and has the router say whom it is for.

use std::sync::Arc;
use std::time::Duration;

use angd_core::cluster::{EVERYWHERE, PARTITIONS, PartitionSet, Router, partition};
use angd_core::config::{Model, Settings};
use angd_core::engine::{
    Action, Checkpoint, Engine, EventKind, FleetSurvey, FleetUpdate, Order, Output, check_edit,
};
use angd_core::time::Micros;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::context::NodeContext;
use super::memory;
use super::redeliveries::RedeliveryTrace;
use super::rounds::ReplayCost;
use crate::cluster::{Appender, INTAKE};
use crate::durable::{Recorder, ReplayContext};
use crate::mqtt::Message;
use crate::partition::{
    Ask, Asker, FrameBuilder, LOST_EVENTS, PartitionEngine, catch_up, fetch, load,
};

/// How many instances are fetched concurrently for a fleet model.
const CONTRIBUTORS_AT_ONCE: usize = 4;

/// How long all readings may wait for partitions that do not answer: for a fleet model, and for a rename or an edit.
const FLEET_MODEL_PATIENCE: Duration = Duration::from_secs(120);
const COMMAND_PATIENCE: Duration = Duration::from_secs(20);

/// After an error it is of no more use, since its router may be ahead of the journal.
pub struct JournalWriter {
    node: Arc<NodeContext>,
    pub router: PartitionEngine,
    pub replay_cost: ReplayCost,
    pub output: Output,
    pub trace: RedeliveryTrace,
    draft: FrameBuilder,
    appender: Appender,
}

impl Recorder for JournalWriter {
    fn context(&self) -> &ReplayContext {
        &self.router.context
    }

    fn record_session(&mut self, context: ReplayContext) {
        self.draft.context(0, &context);
        self.router.context = context;
    }

    fn record_event(&mut self, at: Micros, kind: EventKind) {
        let reach = match &kind {
            EventKind::Slice { model, key } => 1 << partition(model, key),
            EventKind::Command(order) if let Action::Seed { key, .. } = &order.action => {
                1 << partition(&order.model, key)
            }
            _ => EVERYWHERE,
        };
        let entry = self.router.context.next_entry(at, kind);
        self.router.route(&entry, &mut self.output);
        self.draft.entry(reach, &entry);
    }
}

impl JournalWriter {
    pub async fn open(node: Arc<NodeContext>) -> anyhow::Result<Self> {
        let snapshot = node.roster_store.refresh().await?.places[INTAKE].snapshot;
        let router = load(&node.nats, INTAKE, snapshot).await?;
        let head = node.nats.head().await?;
        let (mut parts, began) = ([(router, head)], Instant::now());
        catch_up(&node.nats, &mut parts).await?;
        let [(router, _)] = parts;
        node.health_state.resume(router.time);
        let mut writer = Self {
            replay_cost: ReplayCost::new(began.elapsed()),
            appender: Appender {
                nats: node.nats.clone(),
                writer: node.id,
                head,
            },
            router,
            output: Output::default(),
            trace: RedeliveryTrace::read(node.clone()).await?,
            draft: FrameBuilder::default(),
            node,
        };
        // From here on, an earlier intake that is still alive can append nothing. Every partition is told the
        // settings, since a change of them may have been in entries that JetStream has lost.
        writer.amend(EVERYWHERE, |_| ())?;
        writer.commit().await?;
        writer.overtake_roster().await?;
        Ok(writer)
    }

    /// After a power cut of all servers, the roster may know of frames and events that the journal has lost.
    /// New ones must not be taken for those.
    pub async fn overtake_roster(&mut self) -> anyhow::Result<()> {
        let furthest = self.node.roster().furthest();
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
        self.trace.close().await;
        if !self.draft.bytes.is_empty() {
            self.router.frame = self.appender.append(&self.draft.bytes).await?;
            let frame = std::mem::take(&mut self.draft);
            self.replay_cost.add(Duration::ZERO, 1, frame.bytes.len());
        }
        Ok(())
    }

    /// Changes the context, for the router and these partitions.
    fn amend(
        &mut self,
        reach: PartitionSet,
        change: impl FnOnce(&mut ReplayContext),
    ) -> anyhow::Result<()> {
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

    /// The time for the next events.
    pub fn now(&mut self) -> Micros {
        self.node.health_state.clone().stamp(self)
    }

    /// Records an event at that time.
    pub fn event(&mut self, kind: EventKind) {
        let at = self.now();
        self.record_event(at, kind);
    }

    /// Records it, unless it is a redelivery.
    pub async fn message(&mut self, message: Message, at: Micros) -> anyhow::Result<()> {
        let may_be_repeated = message.dup || message.retained;
        let limits = &self.router.engine.settings().limits;
        let Some(entry) = self.router.context.next_message(at, message.into(), limits) else {
            return Ok(());
        };
        let mut route = || self.router.route(&entry, &mut self.output);
        let routing = match may_be_repeated {
            true => self.trace.guard(&entry.event, route).await,
            false => Some(route()),
        };
        let Some(routing) = routing else {
            return Ok(());
        };
        let mut fleet_models = Vec::new();
        for model in &routing.fleet_models_due {
            self.commit().await?;
            let (event, name) = (entry.event.number, &model.name);
            let made = timeout(FLEET_MODEL_PATIENCE, self.make_fleet_model(model, event)).await;
            fleet_models.extend(made.unwrap_or_else(|_| {
                warn!("model \"{name}\": some partitions do not answer, so it keeps the fleet model that it has");
                Some(FleetUpdate::empty(name, event))
            }));
        }
        for update in &fleet_models {
            self.router.engine.take_fleet_model(update, at);
            self.draft.fleet_update(update);
        }
        self.draft.routed(&routing, &entry);
        Ok(())
    }

    /// Makes a fleet model from its instances as they are at the journal's end, which stands still meanwhile.
    async fn make_fleet_model(&mut self, model: &Model, event: u64) -> Option<FleetUpdate> {
        let (nats, frame, name) = (&self.node.nats, self.router.frame, &model.name);
        let ask = Ask::FleetSurvey {
            model: name.clone(),
        };
        let mut survey = FleetSurvey::default();
        for part in Asker::new(nats, ask, 0..PARTITIONS, frame).all().await {
            survey.add(part);
        }
        let router: &mut Router = self.router.engine.scope_mut()?;
        if !router.has_enough(model, &survey) {
            return None;
        }
        let mut contributors = Engine::new(self.router.engine.settings().clone(), 1);
        let mut states = stream::iter(survey.contributors())
            .map(|key| fetch(nats, name, key, frame))
            .buffer_unordered(CONTRIBUTORS_AT_ONCE);
        while let Some(states) = states.next().await {
            for state in &states {
                contributors.take_contributor(state);
            }
        }
        let update = contributors.make_fleet_model(name, &survey, event);
        drop(contributors);
        memory::release();
        Some(update)
    }

    /// Checks that the instances fit in memory under new settings.
    pub async fn check_edit(&self, settings: &Settings) -> Result<(), String> {
        let (old, nats) = (self.router.engine.settings(), &self.node.nats);
        if old.differences(settings).is_empty() {
            return Ok(());
        }
        let counts = Asker::new(nats, Ask::InstanceCounts, 0..PARTITIONS, self.router.frame).all();
        let counts: Vec<Vec<(String, u64, usize)>> = timeout(COMMAND_PATIENCE, counts)
            .await
            .map_err(|_| "some partitions do not answer, so the memory that it needs is unknown")?;
        let count = |model: &Model| {
            let own = counts
                .iter()
                .flatten()
                .filter(|(name, meaning, _)| (name, *meaning) == (&model.name, model.meaning));
            own.map(|(.., count)| count).sum()
        };
        check_edit(old, settings, count)
    }

    /// To be called with nothing waiting. An error says why nothing was done.
    pub async fn order(&mut self, Order { model, action }: Order) -> Result<(), String> {
        let seeds = matches!(action, Action::Seed { .. });
        let actions = match action {
            // The two keys may be on different nodes, so the state goes through the journal.
            Action::Rename { old, new } => {
                let states = fetch(&self.node.nats, &model, &old, self.router.frame);
                let states = timeout(COMMAND_PATIENCE, states).await.map_err(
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
            let model = model.clone();
            self.event(EventKind::Command(Order { model, action }.into()));
        }
        // A seed has not been listening since its table ended.
        if seeds {
            self.event(EventKind::Connected);
        }
        Ok(())
    }
}
