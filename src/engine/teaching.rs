//! Makes a fleet's lore, and hands it to the instances.
//!
//! It is made at a set message, from the instances as they are just before that. A replay may not have them
//! so, since each is stored at its own moment. So each lore goes into the journal before any checkpoint that
//! is ahead of it is stored, and a replay takes it from there.
//!
//! In a cluster the router says when it is due. It is then made of the partitions' censuses, in the same way.

use bincode::{Decode, Encode};

use super::run::Run;
use super::state::Engine;
use super::types::{Admitted, Checkpoint, Output, Taught};
use crate::model::Instance;
use crate::time::Micros;

/// What it takes to know whether a fleet has a lore, and of which instances.
#[derive(Debug, Default, Encode, Decode)]
pub struct Census {
    /// The keys of two instances, or of all if there are fewer.
    pub(super) keys: Vec<String>,
    learned: u64,
    /// The keys of the instances with enough history to contribute.
    able: Vec<String>,
}

impl Census {
    pub fn add(&mut self, other: Self) {
        self.keys.extend(other.keys);
        self.learned += other.learned;
        self.able.extend(other.able);
    }

    pub fn donors(&self) -> Vec<&str> {
        let mut able: Vec<&str> = self.able.iter().map(String::as_str).collect();
        able.sort_unstable();
        Instance::choose(able).collect()
    }
}

impl Engine {
    /// Gives a replay the fleet models and the admissions of instances that the journal has for its events.
    pub fn recall(&mut self, taught: Vec<Taught>, admitted: Vec<Admitted>) {
        (self.recalled, self.readmitted) = (taught, admitted.into_iter().collect());
    }

    /// Gives a router's replay a lore, before the event at which it was made.
    pub fn recall_one(&mut self, taught: Taught) {
        self.recalled.push(taught);
    }

    /// Makes a new fleet model if one is due. Called for each message on a model's own topic, before it is
    /// delivered.
    pub(super) fn teach(&mut self, model: usize, run: &Run, event: usize, output: &mut Output) {
        let (fleet, event) = (&mut self.fleets[model], &run.events[event]);
        let counts = fleet.model().pools() && self.share.sees_all();
        let Some(shared) = counts.then(|| fleet.shared_for(event.number)).flatten() else {
            return;
        };
        let is_due = shared.pool.count(event.at) && fleet.latest_restored < event.number;
        let is_recalled =
            |taught: &Taught| taught.event == event.number && taught.model == fleet.model().name;
        if let Some(place) = self.recalled.iter().position(is_recalled) {
            let taught = self.recalled.swap_remove(place);
            self.work(run, output);
            self.take_lore(&taught, event.at);
        } else if let Some(router) = &mut self.router {
            if is_due && router.wants_census(model) {
                output.lore_due.push(fleet.model().name.clone());
            }
        } else if is_due && fleet.instances.len() > 1 {
            let name = fleet.model().name.clone();
            self.work(run, output);
            let taught = self.make_lore(&name, &self.census(&name), event.number);
            self.take_lore(&taught, event.at);
            output.taught.push(taught);
        }
    }

    pub fn census(&self, model: &str) -> Census {
        let mut census = Census::default();
        for (key, address) in self
            .named(model)
            .into_iter()
            .flat_map(|fleet| &fleet.sorted)
        {
            let slot = self.crew.slot(*address);
            census
                .keys
                .extend((census.keys.len() < 2).then(|| key.to_string()));
            if slot.next.is_none() {
                census.learned += slot.instance.counts()[1];
                census
                    .able
                    .extend(slot.instance.can_give().then(|| key.to_string()));
            }
        }
        census
    }

    /// For a router: whether there are enough instances for a fleet model. If not, it asks for none until
    /// another has come.
    pub fn has_enough(&mut self, model: &str, census: &Census) -> bool {
        let model = (self.fleets.iter()).position(|fleet| fleet.model().name == model);
        let known = self.router.as_mut().zip(model);
        known.is_some_and(|(router, model)| router.take_census(model, census))
    }

    /// For an engine that only makes a lore: takes as much of an instance as that needs.
    pub fn take_donor(&mut self, state: &Checkpoint) {
        let pooling = self
            .position(&state.id)
            .filter(|model| self.fleets[*model].model().pools());
        if let Some((model, key)) = pooling.zip(state.id.key.as_deref())
            && self.restore(state).is_ok()
        {
            let slot = self.crew.slot_mut(self.fleets[model].instances[key]);
            slot.instance.keep_only_gift(&slot.plan);
        }
    }

    /// It must have the instances that are the census's donors.
    pub fn make_lore(&self, model: &str, census: &Census, event: u64) -> Taught {
        let pool = || {
            let fleet = self.named(model)?;
            let donors = census
                .donors()
                .into_iter()
                .filter_map(|key| fleet.instances.get(key));
            Instance::pool(
                &fleet.plan,
                donors.map(|address| &self.crew.slot(*address).instance),
            )
        };
        // The instances are only read, so a failure here need cost no more than this lore.
        let lore = std::panic::catch_unwind(std::panic::AssertUnwindSafe(pool));
        Taught {
            event,
            model: model.to_owned(),
            lore: lore.ok().flatten().unwrap_or_default(),
            learned: census.learned,
        }
    }

    /// Takes a lore that was made at `now`. No work may be queued.
    pub fn take_lore(&mut self, taught: &Taught, now: Micros) {
        if let Some(model) = self
            .fleets
            .iter()
            .position(|fleet| fleet.model().name == taught.model)
        {
            self.fleets[model].shared.pool.take(taught, now);
            self.hand_out(model);
        }
    }

    /// Gives every instance the stored fleet model. One that does not fit the settings is dropped.
    pub(super) fn hand_out(&mut self, model: usize) {
        let fleet = &mut self.fleets[model];
        let (pools, pool) = (fleet.model().pools(), &mut fleet.shared.pool);
        fleet.lore = pools
            .then(|| Instance::read_lore(&fleet.plan, &pool.lore))
            .flatten();
        if fleet.lore.is_none() && !pool.lore.is_empty() {
            *pool = Default::default();
        }
        for address in fleet.sorted.values() {
            self.crew
                .slot_mut(*address)
                .instance
                .take_lore(fleet.lore.clone());
        }
    }
}
