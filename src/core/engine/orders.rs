//! Carries out commands, and tells what is needed to give one.
//!
//! A replay may meet a command with some checkpoints from before it and some from after. Those from after
//! are left alone, so the outcome is the same.

use super::fleet::Fleet;
use super::run::Run;
use super::slot::{Job, Slot};
use super::state::Engine;
use super::types::{Checkpoint, InstanceListing, Member, Output, StateId, StorageChange};
use crate::stored::journal::{Action, Order};

impl Engine {
    /// A model, and the watch beside it.
    fn family<'e>(&'e self, model: &'e str) -> impl Iterator<Item = (usize, &'e Fleet)> {
        let fleets = self.fleets.iter().enumerate();
        fleets.filter(move |(_, fleet)| fleet.model().name == model)
    }

    fn member(&self, model: &str, key: &str) -> Option<&Slot> {
        let address = self
            .family(model)
            .find_map(|(_, fleet)| fleet.instances.get(key))?;
        Some(self.workers.slot(*address))
    }

    pub fn listing(&self, model: &str) -> InstanceListing {
        let keys = self
            .family(model)
            .flat_map(|(_, fleet)| fleet.sorted.keys());
        let member = |key: &str| Member {
            readings: self.experience(model, key),
        };
        InstanceListing {
            models: self
                .fleets
                .iter()
                .map(|fleet| fleet.model().name.clone())
                .collect(),
            members: keys.map(|key| (key.to_string(), member(key))).collect(),
            ..InstanceListing::default()
        }
    }

    /// The state of an instance, and of the watch beside it.
    pub fn states_of(&self, model: &str, key: &str) -> Vec<StateId> {
        let family = self
            .family(model)
            .filter(|(_, fleet)| fleet.instances.contains_key(key));
        family.map(|(_, fleet)| fleet.id(Some(key))).collect()
    }

    /// The readings that an instance has had.
    pub fn experience(&self, model: &str, key: &str) -> u64 {
        self.member(model, key)
            .map_or(0, |slot| slot.instance.counts()[0])
    }

    /// The samples that it has learned.
    pub fn learned(&self, id: &StateId) -> u64 {
        let address = || {
            self.fleets[self.position(id)?]
                .instances
                .get(id.key.as_deref()?)
        };
        address().map_or(0, |address| {
            self.workers.slot(*address).instance.counts()[1]
        })
    }

    /// An instance's history: a header, and then its rows.
    pub fn export(&self, model: &str, key: &str) -> Option<Vec<Vec<String>>> {
        self.member(model, key)
            .map(|slot| slot.instance.export(&slot.plan))
    }

    /// What an instance has predicted beside what came, likewise. `None` if it predicts no number and no class.
    pub fn export_predictions(&self, model: &str, key: &str) -> Option<Vec<Vec<String>>> {
        let slot = self.member(model, key)?;
        slot.instance.export_predictions(&slot.plan)
    }

    /// Checks that a checkpoint can be seeded. An error says why not.
    pub fn check_seed(&self, seed: &Checkpoint) -> Result<(), String> {
        let model = self
            .position(&seed.id)
            .ok_or("the daemon does not have this model as the config does; reload it first")?;
        let is_new = !self.fleets[model]
            .instances
            .contains_key(seed.id.key.as_deref().unwrap_or_default());
        if let Some(why) = self.over_limit(model).filter(|_| is_new) {
            return Err(format!("{why}; see [limits]"));
        }
        Self::new(self.settings.clone(), 1).restore(seed)
    }

    pub(super) fn apply_order(
        &mut self,
        order: &Order,
        run: &Run,
        event: usize,
        output: &mut Output,
    ) {
        self.work(run, output);
        let number = run.events[event].number;
        let id = |meaning: u64, key: Option<&String>| StateId {
            model: order.model.clone(),
            meaning,
            key: key.cloned(),
        };
        let family: Vec<usize> = self.family(&order.model).map(|(model, _)| model).collect();
        for model in &family {
            self.scope.note_command(self.fleets[*model].model());
        }
        match &order.action {
            Action::Reset { keys, unused } => {
                for model in family {
                    self.reset(model, keys.as_deref(), (event, number), output);
                }
                let keys = keys
                    .as_ref()
                    .map_or(vec![None], |keys| keys.iter().map(Some).collect());
                for meaning in unused {
                    output.storage_changes.extend(
                        keys.iter()
                            .map(|key| StorageChange::Forget(id(*meaning, *key))),
                    );
                }
            }
            Action::Rename { old, new } => {
                family
                    .into_iter()
                    .for_each(|model| self.rename(model, [old, new], number, output));
            }
            Action::Tell { word, keys } => {
                for fleet in family.into_iter().map(|model| &self.fleets[model]) {
                    for address in keys
                        .iter()
                        .filter_map(|key| fleet.instances.get(key.as_str()))
                    {
                        self.workers.deliver(*address, event, Job::Tell(*word));
                    }
                }
            }
            Action::Answer { command, keys } => {
                self.answer_alarms(&order.model, keys, command, (event, number), output);
            }
            Action::Seed {
                key,
                meaning,
                format,
                body,
            } => {
                let (id, format, body) = (id(*meaning, Some(key)), *format, body.clone());
                let seed = Checkpoint {
                    id,
                    last_event: number,
                    format,
                    body,
                };
                self.seed(&seed, key, event);
            }
        }
    }

    /// Whether an instance's state is from after this event.
    fn is_past(&self, model: usize, key: &str, event: u64) -> bool {
        let address = self.fleets[model].instances.get(key);
        address.is_some_and(|address| self.workers.slot(*address).restored_through >= event)
    }

    fn take_out(&mut self, model: usize, key: &str, event: u64) -> Option<Box<Slot>> {
        if self.is_past(model, key, event) {
            return None;
        }
        self.fleets[model]
            .leave(key)
            .map(|address| self.workers.remove(address))
    }

    fn reset(
        &mut self,
        model: usize,
        keys: Option<&[String]>,
        (index, event): (usize, u64),
        output: &mut Output,
    ) {
        let all = || {
            self.fleets[model]
                .sorted
                .keys()
                .map(|key| key.to_string())
                .collect()
        };
        for key in keys.map_or_else(all, <[_]>::to_vec) {
            if self.take_out(model, &key, event).is_some() {
                output
                    .storage_changes
                    .push(StorageChange::Forget(self.fleets[model].id(Some(&key))));
            }
        }
        let fleet = &mut self.fleets[model];
        if let Some(shared) = keys.is_none().then(|| fleet.shared_for(event)).flatten() {
            // The other fields hold what the devices have sent and would not send again, so they are kept.
            (shared.drops, shared.past_counts, shared.pool) = Default::default();
            self.distribute_fleet_model(model);
        }
        let fleet = &mut self.fleets[model];
        if fleet.lacks_its_only_instance(&*self.scope) {
            fleet.enter("", self.workers.insert(fleet.new_slot("", event)));
            self.set_up_placed(model, "", (index, event));
        }
    }

    /// Sets up an instance that a command has put in place.
    fn set_up_placed(&mut self, model: usize, key: &str, (index, event): (usize, u64)) {
        let slot = self.workers.slot_mut(self.fleets[model].instances[key]);
        (slot.changed, slot.restored_through) = (true, event - 1);
        self.give_latest_inputs(model, key, (index, event));
    }

    fn rename(&mut self, model: usize, [old, new]: [&str; 2], event: u64, output: &mut Output) {
        let Some(slot) = self.take_out(model, old, event) else {
            return;
        };
        let ids = [old, new].map(|key| self.fleets[model].id(Some(key)));
        if !self.is_past(model, new, event) {
            self.take_out(model, new, event);
            let fleet = &mut self.fleets[model];
            let moved = fleet.slot(new, (slot.instance, slot.plan), event);
            fleet.enter(new, self.workers.insert(moved));
            output
                .storage_changes
                .extend(self.checkpoint(&ids[1]).map(StorageChange::Keep));
        }
        let [old, _] = ids;
        output.storage_changes.push(StorageChange::Forget(old));
    }

    fn seed(&mut self, seed: &Checkpoint, key: &str, index: usize) {
        let model = self
            .position(&seed.id)
            .filter(|model| !self.is_past(*model, key, seed.last_event));
        if let Some(model) = model
            && self.scope.holds(&seed.id.model, key)
            && self.restore(seed).is_ok()
        {
            self.set_up_placed(model, key, (index, seed.last_event));
        }
    }
}
