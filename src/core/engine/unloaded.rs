//! Instances that were long silent, and have left the memory to make room for others.
//!
//! The caller keeps their checkpoints, and each comes back whole with its device's next message. Meanwhile it gets no
//! shared input. In a cluster, which has no disk for them, the checkpoints stay here and count at their size.

use std::collections::BTreeMap;

use super::checkpoints::RemovedState;
use super::state::Engine;
use super::types::{
    Caller, Checkpoint, Notice, NoticeKind, Output, ReadCheckpoint, StateId, StorageChange,
};
use crate::migrate;
use crate::stored::{UnloadedInstance, UnloadedInstances};

#[derive(Default)]
pub struct Unloaded {
    instances: BTreeMap<String, UnloadedInstance>,
    bytes: usize,
}

fn bytes(key: &str, instance: &UnloadedInstance) -> usize {
    let body = instance
        .checkpoint
        .as_ref()
        .map_or(0, |(_, body)| body.len());
    size_of::<(String, UnloadedInstance)>() + key.len() + body
}

impl Unloaded {
    pub fn len(&self) -> usize {
        self.instances.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &UnloadedInstance)> {
        self.instances.iter()
    }

    pub fn get(&self, key: &str) -> Option<&UnloadedInstance> {
        self.instances.get(key)
    }

    pub fn insert(&mut self, key: String, instance: UnloadedInstance) {
        self.remove(&key);
        self.bytes += bytes(&key, &instance);
        self.instances.insert(key, instance);
    }

    pub fn remove(&mut self, key: &str) -> Option<UnloadedInstance> {
        let instance = self.instances.remove(key)?;
        self.bytes -= bytes(key, &instance);
        Some(instance)
    }

    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        for (key, instance) in self.instances.extract_if(.., |key, _| !wanted(key)) {
            self.bytes -= bytes(&key, &instance);
        }
    }

    pub fn store(&self) -> UnloadedInstances {
        UnloadedInstances {
            instances: self.instances.clone().into_iter().collect(),
        }
    }

    pub fn add(&mut self, stored: Option<UnloadedInstances>) {
        for (key, instance) in stored.into_iter().flat_map(|stored| stored.instances) {
            self.insert(key, instance);
        }
    }

    /// An instance's checkpoint, if that is kept here.
    pub fn checkpoint(&self, id: &StateId) -> Option<Checkpoint> {
        let instance = self.get(id.key.as_deref()?)?;
        let (format, body) = instance.checkpoint.clone()?;
        Some(Checkpoint {
            id: id.clone(),
            last_event: instance.last_event,
            format,
            body,
        })
    }
}

impl Checkpoint {
    /// For a model's own state: the keys of its unloaded instances, whose checkpoints a start need not read.
    pub fn unloaded_keys(&self) -> impl Iterator<Item = String> + use<> {
        let sections = migrate::sections(self.format, &self.body, None);
        let stored = sections.and_then(|sections| sections.find::<UnloadedInstances>());
        let instances = stored.ok().flatten().map(|stored| stored.instances);
        instances.into_iter().flatten().map(|(key, _)| key)
    }
}

impl Engine {
    /// The keys of a model's unloaded instances.
    pub fn unloaded_keys(&self, model: &StateId) -> impl Iterator<Item = &str> {
        let fleet = self.position(model).map(|model| &self.fleets[model]);
        fleet
            .into_iter()
            .flat_map(|fleet| fleet.unloaded.iter())
            .map(|(key, _)| key.as_str())
    }

    /// Takes in the checkpoints of all unloaded instances, for state that is to leave the caller's store.
    pub fn keep_unloaded(&mut self, read: ReadCheckpoint) -> Result<(), String> {
        for fleet in &mut self.fleets {
            for (key, mut instance) in fleet.unloaded.store().instances {
                if instance.checkpoint.is_none() {
                    instance.checkpoint =
                        read(&fleet.id(Some(&key)))?.map(|state| (state.format, state.body));
                    fleet.unloaded.insert(key, instance);
                }
            }
        }
        Ok(())
    }

    /// No job may be queued for it.
    pub(super) fn unload(&mut self, model: usize, key: &str, caller: Caller, output: &mut Output) {
        let fleet = &mut self.fleets[model];
        let Some(slot) = fleet.leave(key).map(|address| self.workers.remove(address)) else {
            return;
        };
        let mut instance = UnloadedInstance {
            heard: slot.instance.heard(),
            last_event: slot.last_event,
            counts: slot.instance.counts(),
            checkpoint: None,
        };
        let news = "has long been silent, and makes room for another device; it comes back whole with its next reading";
        output
            .notices
            .push(slot.notice(NoticeKind::News(news.into())));
        if caller.read.is_none() {
            let state = slot.checkpoint();
            instance.checkpoint = Some((state.format, state.body));
        } else if slot.changed {
            output
                .storage_changes
                .push(StorageChange::Unload(RemovedState::of(slot)));
        }
        fleet.unloaded.insert(key.to_owned(), instance);
    }

    /// Before a replayed command deletes or replaces an unloaded instance: loads it if its checkpoint is from after that
    /// command, so that it is left alone like any other.
    pub(super) fn load_if_newer(&mut self, model: usize, key: &str, event: u64, caller: Caller) {
        let fleet = &self.fleets[model];
        if let Some(read) = caller
            .read
            .filter(|_| caller.is_replay && fleet.unloaded.get(key).is_some())
            && let Ok(Some(state)) = read(&fleet.id(Some(key)))
            && state.last_event >= event
        {
            // One that does not fit is lost in any case.
            let _ = self.restore(&state);
        }
    }

    /// Brings an instance back if it is unloaded, whatever the limits. After an error it stays unloaded.
    pub(super) fn load(
        &mut self,
        model: usize,
        key: &str,
        caller: Caller,
        output: &mut Output,
    ) -> Result<(), String> {
        let fleet = &mut self.fleets[model];
        let Some(last_event) = fleet.unloaded.get(key).map(|instance| instance.last_event) else {
            return Ok(());
        };
        let id = fleet.id(Some(key));
        let kept = fleet.unloaded.checkpoint(&id);
        let is_kept = kept.is_some();
        // The caller has not yet seen what this output wants stored.
        let unstored = || {
            output
                .storage_changes
                .iter()
                .rev()
                .find_map(|change| match change {
                    StorageChange::Keep(state) if state.id == id => Some(state.clone()),
                    StorageChange::Unload(state) if state.id == id => Some(state.checkpoint()),
                    _ => None,
                })
        };
        let state = match (kept.or_else(unstored), caller.read) {
            (None, Some(read)) => {
                read(&id).map_err(|why| format!("its unloaded instance cannot be read: {why}"))?
            }
            (state, _) => state,
        };
        fleet.unloaded.remove(key);
        fleet.changed = true;
        match state
            .ok_or("its checkpoint is missing or damaged".to_owned())
            .and_then(|state| self.restore(&state))
        {
            Ok(()) => {
                self.workers
                    .slot_mut(self.fleets[model].instances[key])
                    .changed |= is_kept
            }
            Err(why) => output.notices.push(Notice {
                event: last_event,
                model: self.fleets[model].model().clone(),
                key: key.to_owned(),
                kind: NoticeKind::News(format!("was unloaded, and has to start afresh: {why}")),
            }),
        }
        Ok(())
    }
}
