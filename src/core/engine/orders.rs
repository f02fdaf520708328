//! Carries out commands, and tells what is needed to give one.
//!
//! A replay may meet a command with some checkpoints from before it and some from after. Those from after
//! are left alone, so the outcome is the same.

use std::collections::BTreeMap;

use super::fleet::Fleet;
use super::slot::{Job, Slot};
use super::state::Engine;
use super::types::{
    Caller, Checkpoint, InstanceListing, Member, Notice, NoticeKind, Output, StateId, StorageChange,
};
use crate::stored::journal::{Action, Order};

impl Order {
    /// For a reset: has the state that no model uses deleted too.
    pub(super) fn forget_unused(&self, output: &mut Output) {
        let Action::Reset { keys, unused } = &self.action else {
            return;
        };
        let keys = keys
            .as_ref()
            .map_or(vec![None], |keys| keys.iter().map(Some).collect());
        for &meaning in unused {
            let id = |key: &Option<&String>| StateId {
                model: self.model.clone(),
                meaning,
                key: key.cloned(),
            };
            output
                .storage_changes
                .extend(keys.iter().map(id).map(StorageChange::Forget));
        }
    }
}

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
        let mut members = BTreeMap::new();
        for (_, fleet) in self.family(model) {
            for (key, address) in &fleet.sorted {
                let instance = &self.workers.slot(*address).instance;
                let (readings, heard) = (instance.counts()[0], instance.heard());
                members.entry(key.to_string()).or_insert(Member {
                    readings,
                    heard,
                    is_unloaded: false,
                });
            }
            for (key, instance) in fleet.unloaded.iter() {
                let (readings, heard) = (instance.counts[0], instance.heard);
                members.entry(key.clone()).or_insert(Member {
                    readings,
                    heard,
                    is_unloaded: true,
                });
            }
        }
        InstanceListing {
            models: self
                .fleets
                .iter()
                .map(|fleet| fleet.model().name.clone())
                .collect(),
            members,
            ..InstanceListing::default()
        }
    }

    /// The state of an instance, and of the watch beside it.
    pub fn states_of(&self, model: &str, key: &str) -> Vec<StateId> {
        let family = self.family(model).filter(|(_, fleet)| {
            fleet.instances.contains_key(key) || fleet.unloaded.get(key).is_some()
        });
        family.map(|(_, fleet)| fleet.id(Some(key))).collect()
    }

    /// The samples that it has learned.
    pub fn learned(&self, id: &StateId) -> u64 {
        let counts = || {
            let (fleet, key) = (&self.fleets[self.position(id)?], id.key.as_deref()?);
            let loaded = fleet
                .instances
                .get(key)
                .map(|address| self.workers.slot(*address).instance.counts());
            loaded.or_else(|| Some(fleet.unloaded.get(key)?.counts))
        };
        counts().map_or(0, |counts| counts[1])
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

    /// Carries out a command for one model. No work may be queued for that.
    pub(super) fn apply_order(
        &mut self,
        model: usize,
        action: &Action,
        (event, number): (usize, u64),
        caller: Caller,
        output: &mut Output,
    ) {
        if let Action::Rename { new: key, .. } | Action::Seed { key, .. } = action {
            self.load_if_newer(model, key, number, caller);
        }
        let fleet = &self.fleets[model];
        self.scope.note_command(fleet.model());
        match action {
            Action::Reset { keys, .. } => {
                self.reset(model, keys.as_deref(), (event, number), caller, output)
            }
            Action::Rename { old, new } => match self.load(model, old, caller, output) {
                Ok(()) => self.rename(model, [old, new], number, output),
                Err(why) => output.notices.push(Notice {
                    event: number,
                    model: self.fleets[model].model().clone(),
                    key: old.clone(),
                    kind: NoticeKind::Refused(why),
                }),
            },
            Action::Tell { word, keys } => {
                for address in keys
                    .iter()
                    .filter_map(|key| fleet.instances.get(key.as_str()))
                {
                    self.workers.deliver(*address, event, Job::Tell(*word));
                }
            }
            Action::Answer { command, keys } if fleet.model().task.is_watch() => {
                self.answer_alarms(model, keys, command, (event, number), output);
            }
            Action::Seed {
                key,
                meaning,
                format,
                body,
            } if *meaning == fleet.model().meaning => {
                let seed = Checkpoint {
                    id: fleet.id(Some(key)),
                    last_event: number,
                    format: *format,
                    body: body.clone(),
                };
                self.seed(model, &seed, key, event);
            }
            Action::Answer { .. } | Action::Seed { .. } => {}
        }
    }

    /// Whether an instance's state is from after this event.
    fn is_past(&self, model: usize, key: &str, event: u64) -> bool {
        let fleet = &self.fleets[model];
        let loaded = fleet
            .instances
            .get(key)
            .map(|address| self.workers.slot(*address).restored_through);
        loaded.or_else(|| Some(fleet.unloaded.get(key)?.last_event)) >= Some(event)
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
        caller: Caller,
        output: &mut Output,
    ) {
        let all = || {
            let fleet = &self.fleets[model];
            let unloaded = fleet.unloaded.iter().map(|(key, _)| key.clone());
            fleet
                .sorted
                .keys()
                .map(|key| key.to_string())
                .chain(unloaded)
                .collect()
        };
        for key in keys.map_or_else(all, <[_]>::to_vec) {
            self.load_if_newer(model, &key, event, caller);
            let was_unloaded = !self.is_past(model, &key, event)
                && self.fleets[model].unloaded.remove(&key).is_some();
            self.fleets[model].changed |= was_unloaded;
            if was_unloaded || self.take_out(model, &key, event).is_some() {
                output
                    .storage_changes
                    .push(StorageChange::Forget(self.fleets[model].id(Some(&key))));
            }
        }
        self.stop_economising();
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

    fn seed(&mut self, model: usize, seed: &Checkpoint, key: &str, index: usize) {
        if !self.is_past(model, key, seed.last_event)
            && self.scope.holds(&seed.id.model, key)
            && self.restore(seed).is_ok()
        {
            self.set_up_placed(model, key, (index, seed.last_event));
        }
    }
}
