//! Makes a fleet's lore, and hands it to the instances.
//!
//! It is made at a set message, from the instances as they are just before that. A replay may not have them
//! so, since each is stored at its own moment. So each lore goes into the journal before any checkpoint that
//! is ahead of it is stored, and a replay takes it from there.

use super::run::Run;
use super::state::Engine;
use super::types::{Admitted, Output, Taught};
use crate::model::Instance;

impl Engine {
    /// Gives a replay what was made at the events that it is about to apply.
    pub fn recall(&mut self, taught: Vec<Taught>, admitted: Vec<Admitted>) {
        (self.recalled, self.readmitted) = (taught, admitted.into_iter().collect());
    }

    /// For a message on a model's own topic, before any of it is delivered.
    pub(super) fn teach(&mut self, model: usize, run: &Run, event: usize, output: &mut Output) {
        let (fleet, event) = (&mut self.fleets[model], &run.events[event]);
        let pools = fleet.model().pools();
        let Some(shared) = pools.then(|| fleet.shared_for(event.number)).flatten() else {
            return;
        };
        let is_due = shared.pool.count(event.at)
            && fleet.instances.len() > 1
            && fleet.latest_restored < event.number;
        let recalled = self
            .recalled
            .iter()
            .position(|taught| taught.event == event.number && taught.model == fleet.model().name);
        if !is_due && recalled.is_none() {
            return;
        }
        self.work(run, output);
        let fleet = &mut self.fleets[model];
        if let Some(place) = recalled {
            fleet
                .shared
                .pool
                .take(&self.recalled.swap_remove(place), event.at);
        } else {
            let slots = fleet
                .sorted
                .values()
                .map(|address| self.crew.slot(*address));
            let instances = slots
                .filter(|slot| slot.next.is_none())
                .map(|slot| &slot.instance);
            let learned = instances.clone().map(|instance| instance.counts()[1]).sum();
            // The instances are only read, so a failure here need cost no more than this lore.
            let pool = std::panic::AssertUnwindSafe(|| Instance::pool(&fleet.plan, instances));
            let lore = std::panic::catch_unwind(pool)
                .ok()
                .flatten()
                .unwrap_or_default();
            let taught = Taught {
                event: event.number,
                model: fleet.model().name.clone(),
                lore,
                learned,
            };
            fleet.shared.pool.take(&taught, event.at);
            output.taught.push(taught);
        }
        self.hand_out(model);
    }

    /// Gives every instance the lore that its model holds. One that does not fit the settings goes.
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
