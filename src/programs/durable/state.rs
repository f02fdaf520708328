//! The engine with its run of events: what live work and a replay both go through.

use std::ops::RangeInclusive;
use std::sync::Arc;

use angd_core::config::Settings;
use angd_core::engine::{
    Admitted, Caller, Checkpoint, Engine, FleetUpdate, Output, StateId, StorageChange,
};

use super::checkpoint::{self, group_of};
use super::events::PendingEvents;
use super::loader::{Findings, Loader, ProgressCallback};
use super::pending_changes::PendingChanges;
use super::record::{JournalEntry, ReplayContext};
use super::upgrade;
use crate::store::{Change, CheckpointGroup, Store};

/// A step of a forecast in clock time takes about as long to replay as this many bytes of messages.
const STEP_WEIGHT_BYTES: u64 = 1 << 10;

pub type WantsPause<'a> = &'a (dyn Fn() -> bool + Sync);

pub struct EngineState {
    pub engine: Engine,
    pub context: ReplayContext,
    pub run: PendingEvents,
    pub pending: PendingChanges,
    /// The models' own states, which a round takes first and stores last.
    pub taken: Vec<Checkpoint>,
    /// Fleet models and instances that were made, and are not in the journal yet.
    pub fleet_updates: Vec<FleetUpdate>,
    pub admitted: Vec<Admitted>,
    /// The work that the length of the journal does not show, in bytes of messages.
    pub extra_work: u64,
    pub findings: Findings,
    pub progress: ProgressCallback,
    /// During a replay: the events from the journal's first up to its latest context.
    pub replayed: Option<RangeInclusive<u64>>,
}

impl EngineState {
    pub fn new(threads: usize, progress: ProgressCallback) -> Self {
        Self {
            engine: Engine::new(Arc::default(), threads),
            context: ReplayContext::default(),
            run: PendingEvents::default(),
            pending: PendingChanges::default(),
            taken: Vec::new(),
            fleet_updates: Vec::new(),
            admitted: Vec::new(),
            extra_work: 0,
            findings: Findings::default(),
            progress,
            replayed: None,
        }
    }

    /// Remembers an event, and adds it to the run.
    pub fn admit(&mut self, entry: JournalEntry) {
        self.context.remember(&entry);
        self.run.push(entry, &self.engine.settings().limits);
    }

    /// Applies the run.
    pub fn apply(&mut self, store: &dyn Store, wants_pause: WantsPause, output: &mut Output) {
        if !self.run.events.is_empty() {
            self.drive(store, wants_pause, output, |engine, run, caller, output| {
                run.apply(engine, caller, output)
            });
        }
    }

    /// Goes on with the work that a pause has left.
    pub fn resume(&mut self, store: &dyn Store, wants_pause: WantsPause, output: &mut Output) {
        self.drive(store, wants_pause, output, |engine, _, caller, output| {
            engine.resume(caller, output)
        });
    }

    /// Lets the engine work, and takes from its output what is for the store.
    fn drive(
        &mut self,
        store: &dyn Store,
        wants_pause: WantsPause,
        output: &mut Output,
        work: impl FnOnce(&mut Engine, &mut PendingEvents, Caller, &mut Output),
    ) {
        let (read, before) = (
            |id: &StateId| self.pending.read(store, id),
            output.predictions.len(),
        );
        work(
            &mut self.engine,
            &mut self.run,
            Caller {
                wants_pause,
                read: Some(&read),
                is_replay: self.replayed.is_some(),
            },
            output,
        );
        let steps = output.predictions[before..]
            .iter()
            .filter(|one| one.from.model.task.clock_step().is_some());
        self.extra_work += STEP_WEIGHT_BYTES * steps.count() as u64;
        self.fleet_updates.append(&mut output.fleet_updates);
        self.admitted.append(&mut output.admitted);
        for change in output.storage_changes.drain(..) {
            match change {
                StorageChange::Forget(id) => {
                    let name = checkpoint::name(&id);
                    self.pending.push(match id.key {
                        None => Change::Remove(name.group),
                        Some(_) => Change::Forget(name),
                    });
                }
                StorageChange::Unload(state) => self.pending.push_removed(state, 2),
                // As both generations, since the journal cannot lead from an earlier one to it.
                StorageChange::Keep(state) => {
                    (0..2).for_each(|_| self.pending.push(checkpoint::save(&state)))
                }
            }
        }
    }

    /// The groups that the engine's settings use.
    pub fn groups(&self) -> Vec<CheckpointGroup> {
        let models = self.engine.settings().models.iter();
        models.map(|model| group_of(model)).collect()
    }

    /// Gives the engine new settings, stores the models that go, and loads those that come.
    pub fn switch(&mut self, store: &dyn Store, settings: Arc<Settings>) -> anyhow::Result<()> {
        let before = self.groups();
        let removed = self.engine.configure(settings.clone()).into_iter();
        let (instances, own): (Vec<_>, Vec<_>) = removed
            .filter(|state| state.changed)
            .partition(|state| state.id.key.is_some());
        let now = self.groups();
        let gone = |state: &mut Checkpoint| !now.contains(&checkpoint::name(&state.id).group);
        instances
            .into_iter()
            .for_each(|state| self.pending.push_removed(state, 1));
        for state in self.taken.extract_if(.., gone) {
            self.pending.push(checkpoint::save(&state));
        }
        own.into_iter()
            .for_each(|state| self.pending.push_removed(state, 1));
        let mut loader = Loader {
            engine: &mut self.engine,
            store,
            findings: &mut self.findings,
            progress: &self.progress,
            first_event: self.replayed.as_ref().map(|events| *events.start()),
            repairs: Vec::new(),
        };
        let position = (self.replayed.as_ref()).map_or(self.context.last_event, |all| *all.end());
        for model in &settings.models {
            if !before.contains(&group_of(model)) {
                let home = upgrade::home(&mut loader, model, &self.pending)?;
                loader.load(model, &home, &self.pending)?;
                loader.hand_over(&mut self.pending);
            }
            upgrade::merge(&mut loader, model, position, &self.pending)?;
            loader.hand_over(&mut self.pending);
        }
        // A checkpoint is ahead of a journal that has lost its end.
        self.context.last_event = self.context.last_event.max(self.findings.last_event);
        Ok(())
    }
}
