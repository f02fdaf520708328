//! One partition's engine, or the router, with its place in the journal. Pure.

use std::collections::BTreeMap;
use std::sync::Arc;

use angd_core::cluster::{Partition, PartitionSet, Router, Routing};
use angd_core::config::Settings;
use angd_core::engine::{
    Caller, Checkpoint, Engine, Event, EventKind, InstanceListing, Output, Scope, StateId,
    StorageChange,
};
use angd_core::migrate;
use angd_core::stored::cluster::{Head, Item};
use angd_core::stored::{self, FORMAT};
use angd_core::time::Micros;
use anyhow::{Context as _, bail};
use tracing::warn;

use super::frames::FrameRecords;
use super::unused::UnusedStates;
use crate::cluster::INTAKE;
use crate::durable::crash_guard::CrashGuard;
use crate::durable::{
    JournalEntry, JournalRecord, PendingEvents, ReplayContext, decode_checkpoint, encode_checkpoint,
};

/// More events than JetStream can have lost. After a loss their numbers go on this much higher, since an instance
/// that has had a lost event would skip a new one with the same number.
pub const LOST_EVENTS: u64 = 1 << 32;

pub struct PartitionEngine {
    /// Its index in the roster: a partition's number, or `INTAKE` for the router.
    pub place: usize,
    pub engine: Engine,
    pub context: ReplayContext,
    /// The last frame that it has had.
    pub frame: u64,
    /// The time of the latest event.
    pub time: Micros,
    unused: UnusedStates,
    /// Counts the commands and the changes of settings.
    disruptions: u64,
    run: PendingEvents,
    /// For a partition: the events that it skips, because they kill the process.
    pub crash_guard: CrashGuard,
}

/// A snapshot that is being taken.
///
/// A replay begins where it began, and skips the events that an instance already has. A command or new
/// settings would not be skipped so simply, and end it.
pub struct SnapshotCursor {
    pub through: u64,
    disruptions: u64,
    /// The last first.
    taken: Vec<Vec<u8>>,
    instances: Vec<StateId>,
}

fn item(unused_since: Option<Micros>, state: &Checkpoint) -> Vec<u8> {
    stored::encode(&Item {
        unused_since,
        format: state.format,
        checkpoint: encode_checkpoint(state),
    })
}

impl PartitionEngine {
    pub fn new(place: usize, mut context: ReplayContext, frame: u64) -> anyhow::Result<Self> {
        let scope: Box<dyn Scope> = match place {
            INTAKE => Box::new(Router::default()),
            _ => Box::new(Partition::new(place)),
        };
        let settings = Settings::from_toml(&context.settings).context("the cluster's settings")?;
        let mut engine = Engine::with_scope(settings.into(), 1, scope);
        context.connected.inspect(|time| engine.listen_since(*time));
        if place != INTAKE {
            (context.subscriptions, context.deliveries) = Default::default();
        }
        Ok(Self {
            place,
            engine,
            context,
            frame,
            time: 0,
            unused: UnusedStates::default(),
            disruptions: 0,
            run: PendingEvents::default(),
            crash_guard: CrashGuard::default(),
        })
    }

    /// From the first item of a snapshot.
    pub(super) fn from_head(place: usize, bytes: &[u8], frame: u64) -> anyhow::Result<Self> {
        let head: Head = stored::decode(bytes)?;
        let Some(JournalRecord::Context(context)) = JournalRecord::read(&head.context) else {
            bail!("its context cannot be read");
        };
        Ok(Self {
            time: head.time,
            ..Self::new(place, context, frame)?
        })
    }

    /// Takes any other item.
    pub(super) fn restore(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        let item: Item = stored::decode(bytes)?;
        let mut state =
            decode_checkpoint(item.format, &item.checkpoint).map_err(anyhow::Error::msg)?;
        match item.unused_since {
            // A backup writes it out as it is, in a folder of this release's format.
            Some(since) => match migrate::sections(state.format, &state.body, None) {
                Ok(sections) => {
                    (state.body, state.format) = (sections.to_bytes(), FORMAT);
                    self.unused.add(since, state);
                    self.count_unused();
                }
                Err(why) => warn!("the checkpoint {:?} is lost: {why}", state.id),
            },
            None => self.put(&state),
        }
        Ok(())
    }

    /// One instance that does not fit must not cost the others.
    pub(super) fn put(&mut self, state: &Checkpoint) {
        if let Err(why) = self.engine.restore(state) {
            warn!("the checkpoint {:?} is lost: {why}", state.id);
        }
    }

    /// The records that it takes; `None` for all.
    pub fn wanted(&self) -> Option<PartitionSet> {
        (self.place != INTAKE).then(|| 1 << self.place)
    }

    /// Takes the frames that it has not had yet, up to the number `through`.
    pub fn apply(
        &mut self,
        frames: &[FrameRecords],
        through: u64,
        output: &mut Output,
    ) -> anyhow::Result<()> {
        let wanted = self.wanted();
        for steps in frames {
            if steps.is_lost && self.frame < steps.frame.min(through) {
                self.frame = steps.frame.min(through);
                if self.place == INTAKE {
                    self.context.last_event += LOST_EVENTS;
                }
            } else if self.frame < steps.frame && steps.frame <= through {
                let own = steps
                    .records
                    .iter()
                    .filter(|(reach, _)| wanted.is_none_or(|own| own & reach != 0));
                for (_, record) in own {
                    self.take(record, output)?;
                }
                self.frame = steps.frame;
            }
        }
        self.finish_run(output);
        // The journal already says whom these events are for.
        self.take_routing();
        Ok(())
    }

    pub(super) fn take(
        &mut self,
        record: &JournalRecord,
        output: &mut Output,
    ) -> anyhow::Result<()> {
        match record {
            JournalRecord::Event(JournalEntry { event, .. })
                if self.crash_guard.is_skipped(event) || self.crash_guard.has_killed(event) => {}
            JournalRecord::Event(entry) => self.admit(entry, output),
            JournalRecord::FleetUpdate(update) if self.place == INTAKE => {
                self.engine.recall_one(update.clone())
            }
            JournalRecord::FleetUpdate(update) => {
                self.finish_run(output);
                self.engine.take_fleet_model(update, self.time);
            }
            JournalRecord::Context(context) => {
                self.finish_run(output);
                self.follow(context)?;
            }
            JournalRecord::SeqCheck(check)
                if let Some(partition) = self.engine.scope_mut::<Partition>() =>
            {
                partition.take_seq_check(check.clone())
            }
            JournalRecord::SeqCheck(_) | JournalRecord::Admitted(_) => {}
        }
        Ok(())
    }

    /// For the router: applies one event at once, to find the partitions that it is for.
    pub fn route(&mut self, entry: &JournalEntry, output: &mut Output) -> Routing {
        self.admit(entry, output);
        self.finish_run(output);
        self.take_routing()
    }

    fn take_routing(&mut self) -> Routing {
        let router = self.engine.scope_mut();
        router.map(Router::take_routing).unwrap_or_default()
    }

    /// Adds an event to the run.
    fn admit(&mut self, entry: &JournalEntry, output: &mut Output) {
        let event = &entry.event;
        if self.place == INTAKE {
            self.context.remember(entry);
        }
        self.age_unused(event, output);
        self.time = event.at;
        match &event.kind {
            kind if kind.starts_listening() => self.context.connected = Some(event.at),
            EventKind::Command(_) => self.disruptions += 1,
            _ => {}
        }
        self.run.push(entry.clone(), &self.engine.settings().limits);
        // A reset may free unused state, which the next event must see however the events are cut into runs.
        if matches!(event.kind, EventKind::Command(_)) {
            self.finish_run(output);
        }
    }

    /// Deletes unused state that is too old. That frees memory, so every replay must do it at the same event.
    fn age_unused(&mut self, event: &Event, output: &mut Output) {
        if event.kind.starts_listening() {
            self.unused.skip(event.at - self.time);
        }
        if self.unused.has_expired(event.at) {
            self.finish_run(output);
            self.unused.expire(event.at);
            self.count_unused();
        }
    }

    fn count_unused(&mut self) {
        self.engine.set_unused_bytes(self.unused.bytes);
    }

    pub fn finish_run(&mut self, output: &mut Output) {
        self.run.apply(&mut self.engine, Caller::default(), output);
        output.admitted.clear();
        for change in output.storage_changes.drain(..) {
            if let StorageChange::Forget(gone) = change {
                self.unused.forget(&gone);
            }
        }
        self.count_unused();
    }

    /// Takes a new context, between runs. The state of a model that leaves is kept for its return.
    pub fn follow(&mut self, context: &ReplayContext) -> anyhow::Result<()> {
        // A quiet partition has not seen the latest events.
        self.time = self.time.max(context.time.unwrap_or(Micros::MIN));
        if context.settings != self.context.settings {
            let settings =
                Arc::new(Settings::from_toml(&context.settings).context("the cluster's settings")?);
            let is_used = |id: &StateId| settings.has_model(&id.model, id.meaning);
            for removed in self.engine.configure(settings.clone()) {
                self.unused.add(self.time, removed.checkpoint());
            }
            for state in self.unused.take(|_, id| is_used(id)) {
                self.put(&state);
            }
            self.count_unused();
            self.disruptions += 1;
        }
        match self.place {
            INTAKE => self.context = context.clone(),
            _ => self.context.settings.clone_from(&context.settings),
        }
        Ok(())
    }

    pub(super) fn unused(&self) -> impl Iterator<Item = &Checkpoint> {
        self.unused.states.iter().map(|(_, state)| state)
    }

    pub(super) fn instance_counts(&self) -> Vec<(String, u64, usize)> {
        let unused = self.unused().map(|state| state.id.clone());
        let mut counts = BTreeMap::new();
        for id in self
            .engine
            .states()
            .chain(unused)
            .filter(|id| id.key.is_some())
        {
            *counts.entry((id.model, id.meaning)).or_default() += 1;
        }
        counts
            .into_iter()
            .map(|((model, meaning), count)| (model, meaning, count))
            .collect()
    }

    pub(super) fn listing(&self, model: &str, key: Option<&str>) -> InstanceListing {
        let unused = || {
            self.unused()
                .map(|state| &state.id)
                .filter(|id| id.model == model)
        };
        InstanceListing {
            unused: unused().map(|id| id.meaning).collect(),
            is_key_unused: key.is_some() && unused().any(|id| id.key.as_deref() == key),
            ..self.engine.listing(model)
        }
    }

    /// Begins a snapshot, between frames.
    pub fn cut(&mut self) -> SnapshotCursor {
        let mut context = Vec::new();
        self.context.write(&mut context);
        let (instances, own): (Vec<_>, Vec<_>) =
            self.engine.states().partition(|id| id.key.is_some());
        let mut taken = vec![stored::encode(&Head {
            context,
            time: self.time,
        })];
        let own = own.iter().filter_map(|id| self.engine.checkpoint(id));
        taken.extend(own.map(|state| item(None, &state)));
        let unused = self.unused.states.iter();
        taken.extend(unused.map(|(since, state)| item(Some(*since), state)));
        taken.reverse();
        SnapshotCursor {
            through: self.frame,
            disruptions: self.disruptions,
            taken,
            instances,
        }
    }

    pub fn is_outdated(&self, cut: &SnapshotCursor) -> bool {
        cut.disruptions != self.disruptions
    }

    /// The snapshot's next item, if it is not whole yet.
    pub fn next_item(&mut self, cut: &mut SnapshotCursor) -> Option<Vec<u8>> {
        let mut instances = std::iter::from_fn(|| cut.instances.pop());
        cut.taken.pop().or_else(|| {
            Some(item(
                None,
                &instances.find_map(|id| self.engine.checkpoint(&id))?,
            ))
        })
    }
}
