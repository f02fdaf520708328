//! The engine itself: its settings, and the events that it is given.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use super::fleet::Fleet;
use super::index::Index;
use super::run::Run;
use super::scope::{Scope, Whole};
use super::slot::Job;
use super::types::{Admitted, Checkpoint, Event, EventKind, FleetUpdate, Output};
use super::worker_pool::WorkerPool;
use crate::config::Settings;
use crate::time::Micros;

pub struct Engine {
    pub(super) settings: Arc<Settings>,
    pub(super) scope: Box<dyn Scope>,
    pub(super) fleets: Vec<Fleet>,
    pub(super) index: Index,
    pub(super) workers: WorkerPool,
    /// When abandoned instances were last looked for.
    pub(super) swept: Option<Micros>,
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
            swept: None,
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
    /// Returns the unsaved state of the models that went.
    pub fn configure(&mut self, settings: Arc<Settings>) -> Vec<Checkpoint> {
        let unsaved = self
            .changed()
            .iter()
            .filter(|id| !settings.has_model(&id.model, id.meaning))
            .filter_map(|id| self.checkpoint(id))
            .collect();
        let mut fleets: Vec<Fleet> = settings.models.iter().cloned().map(Fleet::new).collect();
        for old in std::mem::take(&mut self.fleets) {
            let addresses = old.sorted.values();
            let slots = Vec::from_iter(addresses.map(|address| self.workers.remove(*address)));
            let is_same = |fleet: &&mut Fleet| fleet.id(None) == old.id(None);
            let Some(fleet) = fleets.iter_mut().find(is_same) else {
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
        }
        for fleet in &mut fleets {
            if fleet.lacks_its_only_instance(&*self.scope) {
                fleet.enter("", self.workers.insert(fleet.new_slot("", 0)));
            }
        }
        (self.index, self.fleets, self.settings) = (Index::new(&fleets), fleets, settings);
        (0..self.fleets.len()).for_each(|model| self.distribute_fleet_model(model));
        unsaved
    }

    /// Applies events in order, and appends to `output`. How a stream is cut into runs changes no
    /// result; long runs are spread over the threads. A panic in a model costs only that message.
    pub fn apply(&mut self, events: &[Event], output: &mut Output) {
        /// The most events in one run. Their decoded payloads are held in memory together.
        const RUN: usize = 1024;
        /// The most jobs that are queued. An input that a whole fleet shares makes a job for each instance.
        const MAX_QUEUED: usize = 1 << 16;
        let periods = events.split_inclusive(|event| event.kind.starts_listening());
        for events in periods.flat_map(|period| period.chunks(RUN)) {
            let run = Run::new(events, self.listening);
            for (index, event) in run.events.iter().enumerate() {
                match &event.kind {
                    EventKind::Message { .. } => self.route(&run, index, output),
                    EventKind::Connected => {
                        self.listening = event.at;
                        self.doubt_all_nodes(index, event.number);
                    }
                    EventKind::ClockSet { by } => {
                        self.listening = event.at;
                        for address in self.fleets.iter().flat_map(|fleet| fleet.sorted.values()) {
                            self.workers.deliver(*address, index, Job::ClockSet(*by));
                        }
                    }
                    EventKind::Tick => {
                        self.work(&run, output);
                        self.ask_unheard_nodes(event.number, output);
                        self.workers.deliver_tick(index, event.at);
                    }
                    EventKind::Command(order) => self.apply_order(order, &run, index, output),
                    EventKind::Slice { model, key } => {
                        // It is for the model and for its watch, whichever wants it.
                        for fleet in &self.fleets {
                            if fleet.model().name == *model
                                && let Some(address) = fleet.instances.get(key.as_str())
                            {
                                self.workers.deliver(*address, index, Job::Slice);
                            }
                        }
                    }
                }
                if self.workers.queued() >= MAX_QUEUED {
                    self.work(&run, output);
                }
            }
            self.work(&run, output);
        }
    }

    pub(super) fn named(&self, model: &str) -> Option<&Fleet> {
        self.fleets.iter().find(|fleet| fleet.model().name == model)
    }

    /// The event that would take some retraining further, if any is to be done.
    pub fn next_slice(&self) -> Option<EventKind> {
        let identity = &self.workers.next_retraining()?.identity;
        Some(EventKind::Slice {
            model: identity.model.name.clone(),
            key: identity.key.clone(),
        })
    }

    /// The earliest time at which a tick would do something.
    pub fn next_tick(&self) -> Option<Micros> {
        self.is_ask_due().then_some(0).or(self.workers.next_due())
    }
}
