//! Makes a fleet model, and hands it to the instances.
//!
//! It is made at a set message, from the instances as they are just before that. A replay may not have them
//! so, since each is stored at its own moment. So each fleet model goes into the journal before any checkpoint that
//! is ahead of it is stored, and a replay takes it from there.
//!
//! If the instances are spread over engines, a further engine makes it in the same way, from their fleet surveys.

use bincode::{Decode, Encode};

use super::fleet::Fleet;
use super::run::Run;
use super::state::Engine;
use super::types::{Admitted, Checkpoint, Event, FleetUpdate, Output};
use crate::model::Instance;
use crate::time::Micros;

/// What it takes to know whether a fleet has a fleet model, and of which instances.
#[derive(Debug, Default, Encode, Decode)]
pub struct FleetSurvey {
    /// The keys of two instances, or of all if there are fewer.
    pub(crate) keys: Vec<String>,
    learned: u64,
    /// The keys of the instances with enough history to contribute.
    able: Vec<String>,
}

impl FleetSurvey {
    pub fn add(&mut self, other: Self) {
        self.keys.extend(other.keys);
        self.learned += other.learned;
        self.able.extend(other.able);
    }

    pub fn contributors(&self) -> Vec<&str> {
        let mut able: Vec<&str> = self.able.iter().map(String::as_str).collect();
        able.sort_unstable();
        Instance::choose(able).collect()
    }
}

impl Engine {
    /// Gives a replay the fleet models and the admissions of instances that the journal has for its events.
    pub fn recall(&mut self, fleet_updates: Vec<FleetUpdate>, admitted: Vec<Admitted>) {
        (self.recalled, self.readmitted) = (fleet_updates, admitted.into_iter().collect());
    }

    /// Gives a replay one more fleet model, before the event at which it was made.
    pub fn recall_one(&mut self, update: FleetUpdate) {
        self.recalled.push(update);
    }

    /// Whether this event would make one, if it is a message on the model's own topic.
    pub(super) fn is_fleet_model_due(&self, model: usize, event: &Event) -> bool {
        let fleet = &self.fleets[model];
        let is_fleet = fleet.instances.len() > 1 && fleet.model().pools() && self.scope.sees_all();
        is_fleet && fleet.latest_restored < event.number && fleet.shared.pool.is_due(event.at)
    }

    /// Makes a new fleet model if one is due. Called for each message on a model's own topic, before it is
    /// delivered.
    pub(super) fn renew_fleet_model(
        &mut self,
        model: usize,
        run: &Run,
        event: usize,
        output: &mut Output,
    ) {
        let (fleet, event) = (&mut self.fleets[model], &run.events[event]);
        let counts = fleet.model().pools() && self.scope.sees_all();
        let Some(shared) = counts.then(|| fleet.shared_for(event.number)).flatten() else {
            return;
        };
        let is_due = shared.pool.count(event.at) && fleet.latest_restored < event.number;
        let is_recalled = |update: &FleetUpdate| {
            update.event == event.number && update.model == fleet.model().name
        };
        if let Some(place) = self.recalled.iter().position(is_recalled) {
            let update = self.recalled.swap_remove(place);
            self.work(run, output);
            self.take_fleet_model(&update, event.at);
        } else if is_due && fleet.instances.len() > 1 {
            let name = fleet.model().name.clone();
            self.work(run, output);
            let update = self.make_fleet_model(&name, &self.fleet_survey(&name), event.number);
            self.take_fleet_model(&update, event.at);
            output.fleet_updates.push(update);
        } else if is_due {
            self.scope.note_fleet_model_due(fleet.model());
        }
    }

    pub fn fleet_survey(&self, model: &str) -> FleetSurvey {
        let mut survey = FleetSurvey::default();
        let fleet = self.named(model);
        for (key, address) in fleet.into_iter().flat_map(|fleet| &fleet.sorted) {
            let slot = self.workers.slot(*address);
            if survey.keys.len() < 2 {
                survey.keys.push(key.to_string());
            }
            if slot.next.is_none() {
                survey.learned += slot.instance.counts()[1];
                (survey.able).extend(slot.instance.can_give().then(|| key.to_string()));
            }
        }
        survey
    }

    /// For an engine that only makes a fleet model: takes as much of an instance as that needs.
    pub fn take_contributor(&mut self, state: &Checkpoint) {
        let pooling = self
            .position(&state.id)
            .filter(|model| self.fleets[*model].model().pools());
        if let Some((model, key)) = pooling.zip(state.id.key.as_deref())
            && self.restore(state).is_ok()
        {
            let slot = self.workers.slot_mut(self.fleets[model].instances[key]);
            slot.instance.keep_only_contribution(&slot.plan);
        }
    }

    /// It must have the instances that are the fleet survey's contributors.
    pub fn make_fleet_model(&self, model: &str, survey: &FleetSurvey, event: u64) -> FleetUpdate {
        let pool = || {
            let fleet = self.named(model)?;
            let keys = survey.contributors().into_iter();
            let addresses = keys.filter_map(|key| fleet.instances.get(key));
            let instances = addresses.map(|address| &self.workers.slot(*address).instance);
            Instance::pool(&fleet.plan, instances)
        };
        // The instances are only read, so a failure here need cost no more than this fleet model.
        let fleet_model = std::panic::catch_unwind(std::panic::AssertUnwindSafe(pool));
        FleetUpdate {
            fleet_model: fleet_model.ok().flatten().unwrap_or_default(),
            learned: survey.learned,
            ..FleetUpdate::empty(model, event)
        }
    }

    /// Takes a fleet model that was made at `now`. No work may be queued.
    pub fn take_fleet_model(&mut self, update: &FleetUpdate, now: Micros) {
        let is_named = |fleet: &Fleet| fleet.model().name == update.model;
        if let Some(model) = self.fleets.iter().position(is_named) {
            self.fleets[model].shared.pool.take(update, now);
            self.distribute_fleet_model(model);
        }
    }

    /// Gives every instance the stored fleet model. One that does not fit the settings is dropped.
    pub(super) fn distribute_fleet_model(&mut self, model: usize) {
        let fleet = &mut self.fleets[model];
        let (pools, pool) = (fleet.model().pools(), &mut fleet.shared.pool);
        fleet.fleet_model = pools
            .then(|| Instance::read_fleet_model(&fleet.plan, &pool.fleet_model))
            .flatten();
        if fleet.fleet_model.is_none() && !pool.fleet_model.is_empty() {
            *pool = Default::default();
        }
        for address in fleet.sorted.values() {
            let slot = self.workers.slot_mut(*address);
            slot.instance.take_fleet_model(fleet.fleet_model.clone());
        }
    }
}
