//! The engine itself: its settings, and the events that it is given.

use std::any::Any;
use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::checkpoints::RemovedState;
use super::fleet::Fleet;
use super::index::Index;
use super::limits::SilentInstances;
use super::run::Run;
use super::scope::{Scope, Whole};
use super::slot::Job;
use super::types::{Admitted, Caller, Event, EventKind, FleetUpdate, Output};
use super::worker_pool::WorkerPool;
use crate::config::Settings;
use crate::time::Micros;

/// The most events in one run. Their decoded payloads are held in memory together.
pub(super) const RUN: usize = 1024;

pub struct Engine {
    pub(super) settings: Arc<Settings>,
    pub(super) scope: Box<dyn Scope>,
    pub(super) fleets: Vec<Fleet>,
    pub(super) index: Index,
    pub(super) workers: WorkerPool,
    /// The models that have a backlog, in the order of their turns.
    pub(super) behind: VecDeque<usize>,
    pub(super) silent: SilentInstances,
    listening: Micros,
    pub(super) unused_bytes: u64,
    /// A buffer for an instance's key, reused for each message.
    pub(super) key: String,
    pub(super) recalled: Vec<FleetUpdate>,
    pub(super) readmitted: HashSet<Admitted>,
}

impl Engine {
    /// The number of threads changes no result.
    pub fn new(settings: Arc<Settings>, threads: usize) -> Self {
        Self::with_scope(settings, threads, Box::new(Whole))
    }

    pub fn with_scope(settings: Arc<Settings>, threads: usize, scope: Box<dyn Scope>) -> Self {
        let mut engine = Self {
            settings: settings.clone(),
            scope,
            fleets: Vec::new(),
            index: Index::default(),
            workers: WorkerPool::new(threads),
            behind: VecDeque::new(),
            silent: SilentInstances::default(),
            listening: Micros::MIN,
            unused_bytes: 0,
            key: String::new(),
            recalled: Vec::new(),
            readmitted: HashSet::new(),
        };
        engine.configure(settings);
        engine
    }

    /// Its scope, if that is an `S`.
    pub fn scope_mut<S: Scope>(&mut self) -> Option<&mut S> {
        (&mut *self.scope as &mut dyn Any).downcast_mut()
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// Gives the time of the latest event that `starts_listening`, for a replay that starts after it.
    pub fn listen_since(&mut self, time: Micros) {
        self.listening = time;
    }

    /// Takes new settings. A model with the same name and meaning keeps its state, and
    /// retrains if it must; any other starts empty, ready for `restore`.
    /// Returns the state of the models that went. The engine must not be behind.
    pub fn configure(&mut self, settings: Arc<Settings>) -> Vec<RemovedState> {
        assert!(!self.is_behind(), "waiting jobs are for the old settings");
        let models = settings.models.iter().cloned().enumerate();
        let mut fleets = Vec::from_iter(models.map(|(number, model)| Fleet::new(number, model)));
        let mut removed = Vec::new();
        for old in std::mem::take(&mut self.fleets) {
            let addresses = old.sorted.values();
            let slots = Vec::from_iter(addresses.map(|address| self.workers.remove(*address)));
            let is_same = |fleet: &&mut Fleet| fleet.id(None) == old.id(None);
            let Some(fleet) = fleets.iter_mut().find(is_same) else {
                removed.extend(RemovedState::all_of(old, slots));
                continue;
            };
            for slot in slots {
                let trained = (slot.instance, slot.plan);
                let mut moved = fleet.slot(&slot.identity.key, trained, slot.last_event);
                (moved.changed, moved.restored_through) = (slot.changed, slot.restored_through);
                fleet.enter(&slot.identity.key, self.workers.insert(moved));
            }
            (fleet.shared, fleet.changed, fleet.latest_restored) =
                (old.shared, old.changed, old.latest_restored);
            (fleet.last_event, fleet.restored_through) = (old.last_event, old.restored_through);
            (fleet.unloaded, fleet.refusal) = (old.unloaded, old.refusal);
        }
        for fleet in &mut fleets {
            if fleet.lacks_its_only_instance(&*self.scope) {
                fleet.enter("", self.workers.insert(fleet.new_slot("", 0)));
            }
        }
        (self.index, self.fleets, self.settings) = (Index::new(&fleets), fleets, settings);
        (0..self.fleets.len()).for_each(|model| self.distribute_fleet_model(model));
        self.silent = SilentInstances::default();
        removed
    }

    /// Applies events in order, and appends to `output`. How a stream is cut into runs changes no
    /// result; long runs are spread over the threads. A panic in a model costs only that message.
    pub fn apply(&mut self, events: &[Event], output: &mut Output) {
        self.apply_for(Caller::default(), events, output);
    }

    /// As `apply`, for a caller that may want a pause or that stores checkpoints.
    pub fn apply_for(&mut self, caller: Caller, events: &[Event], output: &mut Output) {
        let periods = events.split_inclusive(|event| event.kind.starts_listening());
        for events in periods.flat_map(|period| period.chunks(RUN)) {
            self.apply_run(
                &Run::new(events, self.listening),
                0..self.fleets.len(),
                caller,
                output,
            );
            for event in events {
                match &event.kind {
                    EventKind::Command(order) => order.forget_unused(output),
                    kind if kind.starts_listening() => self.listening = event.at,
                    _ => {}
                }
            }
        }
    }

    /// Applies a run to these models. One that is behind keeps its events for later.
    pub(super) fn apply_run(
        &mut self,
        run: &Run,
        models: Range<usize>,
        caller: Caller,
        output: &mut Output,
    ) {
        /// The most jobs that are queued. An input that a whole fleet shares makes a job for each instance.
        const MAX_QUEUED: usize = 1 << 16;
        for (index, event) in run.events.iter().enumerate() {
            // These go by the instances' present state.
            let needs_idle = matches!(event.kind, EventKind::Tick | EventKind::Command(_));
            if needs_idle || self.workers.queued() >= MAX_QUEUED {
                self.work_until_pause(run, caller, output);
            }
            if matches!(event.kind, EventKind::Message { .. }) {
                self.route(run, index, &models, caller, output);
                continue;
            }
            for model in models.clone() {
                match &mut self.fleets[model].backlog {
                    backlog if !backlog.is_empty() => backlog.push(run, index),
                    _ => self.apply_to(model, (run, index), caller, output),
                }
            }
        }
        self.work_until_pause(run, caller, output);
    }

    /// Applies any event but a message to one model.
    fn apply_to(
        &mut self,
        model: usize,
        (run, index): (&Run, usize),
        caller: Caller,
        output: &mut Output,
    ) {
        let (fleet, event) = (&self.fleets[model], &run.events[index]);
        match &event.kind {
            EventKind::Connected => self.doubt_all_nodes(model, index, event.number),
            EventKind::ClockSet { by } => {
                for address in fleet.sorted.values() {
                    self.workers.deliver(*address, index, Job::ClockSet(*by));
                }
            }
            EventKind::Tick => {
                self.ask_unheard_nodes(model, event.number, output);
                self.workers.deliver_tick(model, index, event.at);
            }
            // These two are for a model and for its watch.
            EventKind::Command(order) if order.model == fleet.model().name => {
                self.apply_order(model, &order.action, (index, event.number), caller, output);
            }
            EventKind::Slice { model, key } if *model == fleet.model().name => {
                if let Some(address) = fleet.instances.get(key.as_str()) {
                    self.workers.deliver(*address, index, Job::Slice);
                }
            }
            EventKind::Message { .. } | EventKind::Command(_) | EventKind::Slice { .. } => {}
        }
    }

    pub(super) fn named(&self, model: &str) -> Option<&Fleet> {
        self.fleets.iter().find(|fleet| fleet.model().name == model)
    }

    /// The event that would take some retraining further, if any is to be done. A backlog goes first.
    pub fn next_slice(&self) -> Option<EventKind> {
        let identity = &self
            .workers
            .next_retraining()
            .filter(|_| !self.is_behind())?
            .identity;
        Some(EventKind::Slice {
            model: identity.model.name.clone(),
            key: identity.key.clone(),
        })
    }

    /// The earliest time at which a tick would do something for a model that is not behind.
    pub fn next_tick(&self) -> Option<Micros> {
        let due = |fleet: &Fleet| match fleet.shared.births.is_ask_due {
            true => Some(0),
            false => self.workers.next_due(fleet.number),
        };
        self.fleets
            .iter()
            .filter(|fleet| fleet.backlog.is_empty())
            .filter_map(due)
            .min()
    }
}
