//! One partition's engine, or the router, with its place in the journal. Pure.

use std::sync::Arc;

use angd_core::config::Settings;
use angd_core::engine::{
    Checkpoint, Engine, Event, EventKind, InstanceListing, Output, PartitionSet, Share, StateId,
    StorageChange,
};
use angd_core::migrate;
use angd_core::stored::cluster::{Head, Item};
use angd_core::stored::{self, FORMAT};
use angd_core::time::Micros;
use anyhow::{Context as _, bail};
use tracing::warn;

use super::steps::Steps;
use crate::cluster::INTAKE;
use crate::durable::crash_guard::CrashGuard;
use crate::durable::{
    JournalEntry, JournalRecord, KEPT_FOR, PendingEvents, ReplayContext, decode_checkpoint,
    encode_checkpoint,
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
    /// The state of models that have left the config, oldest first, each with the time from which its age counts.
    /// That time moves on by any outage or jump of the clock, so the age is how long the cluster has run.
    unused: Vec<(Micros, Checkpoint)>,
    unused_bytes: u64,
    /// Counts the commands and the changes of settings.
    upheavals: u64,
    run: PendingEvents,
    /// For a partition: the events that it skips, because they kill the process.
    pub crash_guard: CrashGuard,
}

/// A snapshot that is being taken.
///
/// A replay begins where it began, and skips the events that an instance already has. A command or new
/// settings would not be skipped so simply, and end it.
pub struct Cut {
    pub through: u64,
    upheavals: u64,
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
        let share = if place == INTAKE {
            Share::Router
        } else {
            Share::Partition(place)
        };
        let settings = Settings::from_toml(&context.settings).context("the cluster's settings")?;
        let mut engine = Engine::with_share(settings.into(), 1, share);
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
            unused: Vec::new(),
            unused_bytes: 0,
            upheavals: 0,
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
                    self.unused_bytes += state.body.len() as u64;
                    self.engine.set_unused_bytes(self.unused_bytes);
                    self.unused.push((since, state));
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
        frames: &[Steps],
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
            JournalRecord::SeqCheck(check) => self.engine.take_seq_check(check),
            JournalRecord::Admitted(_) => {}
        }
        Ok(())
    }

    /// For the router: applies one event at once, so that `output` says which partitions it is for.
    pub fn route(&mut self, entry: &JournalEntry, output: &mut Output) {
        self.admit(entry, output);
        self.finish_run(output);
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
            EventKind::Command(_) => self.upheavals += 1,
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
            let gap = event.at - self.time;
            self.unused.iter_mut().for_each(|(since, _)| *since += gap);
        }
        let is_expired = |(since, _): &(Micros, Checkpoint)| event.at - since >= KEPT_FOR;
        if self.unused.first().is_some_and(is_expired) {
            self.finish_run(output);
            self.unused.retain(|unused| !is_expired(unused));
            self.count_unused();
        }
    }

    fn count_unused(&mut self) {
        self.unused_bytes = self.unused().map(|state| state.body.len() as u64).sum();
        self.engine.set_unused_bytes(self.unused_bytes);
    }

    pub fn finish_run(&mut self, output: &mut Output) {
        self.run.apply(&mut self.engine, output);
        output.admitted.clear();
        let before = self.unused.len();
        for change in output.storage_changes.drain(..) {
            if let StorageChange::Forget(gone) = change {
                let is_meant = |id: &StateId| {
                    (&id.model, id.meaning) == (&gone.model, gone.meaning)
                        && (gone.key.is_none() || gone.key == id.key)
                };
                self.unused.retain(|(_, state)| !is_meant(&state.id));
            }
        }
        if self.unused.len() < before {
            self.count_unused();
        }
    }

    /// Takes a new context, between runs. The state of a model that leaves is kept for its return.
    pub fn follow(&mut self, context: &ReplayContext) -> anyhow::Result<()> {
        // A quiet partition has not seen the latest events.
        self.time = self.time.max(context.time.unwrap_or(Micros::MIN));
        if context.settings != self.context.settings {
            let settings =
                Arc::new(Settings::from_toml(&context.settings).context("the cluster's settings")?);
            let is_used = |id: &StateId| settings.has_model(&id.model, id.meaning);
            for id in Vec::from_iter(self.engine.states().filter(|id| !is_used(id))) {
                self.unused
                    .extend(self.engine.checkpoint(&id).map(|state| (self.time, state)));
            }
            self.engine.configure(settings.clone());
            for (_, state) in
                Vec::from_iter(self.unused.extract_if(.., |(_, state)| is_used(&state.id)))
            {
                self.put(&state);
            }
            self.count_unused();
            self.upheavals += 1;
        }
        match self.place {
            INTAKE => self.context = context.clone(),
            _ => self.context.settings.clone_from(&context.settings),
        }
        Ok(())
    }

    pub(super) fn unused(&self) -> impl Iterator<Item = &Checkpoint> {
        self.unused.iter().map(|(_, state)| state)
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
    pub fn cut(&mut self) -> Cut {
        let mut context = Vec::new();
        self.context.write(&mut context);
        let (instances, own): (Vec<_>, Vec<_>) =
            self.engine.states().partition(|id| id.key.is_some());
        let mut taken = vec![stored::encode(&Head {
            context,
            time: self.time,
        })];
        taken.extend(
            own.iter()
                .filter_map(|id| self.engine.checkpoint(id))
                .map(|state| item(None, &state)),
        );
        taken.extend(
            self.unused
                .iter()
                .map(|(since, state)| item(Some(*since), state)),
        );
        taken.reverse();
        Cut {
            through: self.frame,
            upheavals: self.upheavals,
            taken,
            instances,
        }
    }

    pub fn is_spoilt(&self, cut: &Cut) -> bool {
        cut.upheavals != self.upheavals
    }

    /// The snapshot's next item, if it is not whole yet.
    pub fn next_item(&mut self, cut: &mut Cut) -> Option<Vec<u8>> {
        let mut instances = std::iter::from_fn(|| cut.instances.pop());
        cut.taken.pop().or_else(|| {
            Some(item(
                None,
                &instances.find_map(|id| self.engine.checkpoint(&id))?,
            ))
        })
    }
}
