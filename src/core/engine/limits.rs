//! The limits on instances and their memory.

use std::sync::Arc;

use super::delivery::Match;
use super::fleet::Fleet;
use super::run::Run;
use super::state::Engine;
use super::types::{Output, StateId, StorageChange};
use super::worker::QueuedJob;
use crate::config::{Model, Settings};
use crate::fault::{Fault, Reason};
use crate::model::{Instance, Plan};
use crate::time::{HOUR, Micros};
use crate::topic::fingerprint;

/// The most instances that give way for one message, which bounds its work under a limit that was lowered.
const MAX_GIVING_WAY: usize = 64;

/// The instances that may have to make room for new ones.
#[derive(Default)]
pub struct SilentInstances {
    /// When they were last looked for.
    searched: Option<Micros>,
    /// Each as its model's number and its key, the longest silent last.
    found: Vec<(usize, Arc<str>)>,
}

/// Checks that an edit does not take the instances past the limit on memory. `count` gives the number that a
/// model has, or would get back from unused state.
pub fn check_edit(
    old: &Settings,
    new: &Settings,
    count: impl Fn(&Model) -> usize,
) -> Result<(), String> {
    let bytes = |model: &Arc<Model>| match count(model) {
        0 => 0,
        count => (count * Instance::full_bytes(&Plan::new(model.clone()))) as u64,
    };
    let [before, after] = [old, new].map(|settings| settings.models.iter().map(bytes).sum::<u64>());
    let limit = new.limits.memory_bytes;
    if after <= limit.max(before) {
        return Ok(());
    }
    Err(format!(
        "the instances would need {} MB of memory under the new settings, and the limit is {} MB; raise memory under \
         [limits], or first remove instances with angd reset",
        after.div_ceil(1 << 20),
        limit >> 20
    ))
}

impl Engine {
    /// Counts state that no model uses, and that the caller holds in memory, against the limit on memory.
    pub fn set_unused_bytes(&mut self, bytes: u64) {
        self.unused_bytes = bytes;
    }

    /// The number of instances in memory that a model has under its present meaning.
    pub fn loaded_count(&self, model: &Model) -> Option<usize> {
        let model = self.position(&StateId::of_model(model))?;
        Some(self.fleets[model].instances.len())
    }

    /// Why the limit on memory would be passed, with one more instance of the model `adding` if that is given.
    pub(super) fn lacks_memory(&self, adding: Option<usize>) -> Option<String> {
        let (mut used, mut exempt) = (self.workers.extra_bytes + self.unused_bytes, 0);
        for (model, fleet) in self.fleets.iter().enumerate() {
            let count = fleet.instances.len() as u64 + u64::from(adding == Some(model));
            used += count * fleet.instance_bytes + fleet.own_bytes();
            // One instance can be larger than the scope's share, so the first of each model is not held to it.
            let first = fleet.sorted.values().next();
            exempt += count.min(1) * fleet.instance_bytes
                + first.map_or(0, |address| self.workers.slot(*address).needs.extra_bytes);
        }
        let limit = self.settings.limits.memory_bytes;
        let allowed = limit.min(self.scope.max_memory(limit).saturating_add(exempt));
        let remark = match self.unused_bytes {
            0 => "",
            _ => ", which includes the state of removed models",
        };
        let text = || format!("{} MB of memory{remark}", limit >> 20);
        (used > allowed).then(|| self.scope.limit_reached(&text()))
    }

    /// Why one more instance of a model would pass a limit, if it would.
    pub(super) fn over_limit(&self, model: usize) -> Option<String> {
        match self.settings.limits.instances {
            limit if self.workers.len() >= self.scope.max_instances(limit) => {
                Some(self.scope.limit_reached(&format!("{limit} instances")))
            }
            _ => self.lacks_memory(Some(model)),
        }
    }

    /// The latest refusal, for as long as it would be repeated.
    pub(super) fn limit_problem(&self, fleet: &Fleet) -> Option<String> {
        let refusal = fleet.refusal.as_ref()?;
        self.over_limit(fleet.number).map(|_| refusal.clone())
    }

    /// Does all of the queued work.
    pub(super) fn work(&mut self, run: &Run, output: &mut Output) {
        self.run_jobs(run, &|| false, output);
    }

    /// Returns the jobs that a pause has left. Instances that have grown past the limit on memory shrink again.
    pub(super) fn run_jobs(
        &mut self,
        run: &Run,
        wants_pause: &(dyn Fn() -> bool + Sync),
        output: &mut Output,
    ) -> Vec<QueuedJob> {
        let left = self.workers.run(run, wants_pause, output);
        while let Some(address) = self.workers.grown.pop() {
            if let Some(why) = self.lacks_memory(None) {
                output.notices.extend(self.workers.economise(address, &why));
            }
        }
        left
    }

    /// Lets the instances that had to shrink try again.
    pub(super) fn stop_economising(&mut self) {
        for address in self.fleets.iter().flat_map(|fleet| fleet.sorted.values()) {
            self.workers.slot_mut(*address).instance.stop_economising();
        }
    }

    /// Finds room for one more instance. At a limit, silent ones give way.
    pub(super) fn admit(
        &mut self,
        found: &Match,
        key: &str,
        output: &mut Output,
    ) -> Result<(), Fault> {
        let topic = self.fleets[found.model].model().topic(key);
        let admitted = [found.number(), fingerprint(&topic)];
        for _ in 0..MAX_GIVING_WAY {
            let silent = self
                .over_limit(found.model)
                .and_then(|_| self.next_silent(found));
            let Some((model, key)) = silent else { break };
            self.work(found.run, output);
            self.give_way(model, &key, found, output);
        }
        let is_known = self.readmitted.contains(&admitted);
        let refusal = self.over_limit(found.model).filter(|_| !is_known);
        let refusal =
            refusal.map(|why| format!("no instance for {}: {why}; see [limits]", found.topic));
        self.fleets[found.model].refusal.clone_from(&refusal);
        refusal.map_or(Ok(()), |detail| Err(Fault::new(Reason::Limit, detail)))?;
        output.admitted.extend((!is_known).then_some(admitted));
        Ok(())
    }

    /// The instance that has been silent for longest. All are searched at most once an hour.
    fn next_silent(&mut self, found: &Match) -> Option<(usize, Arc<str>)> {
        let now = found.run.events[found.event].at;
        if self
            .silent
            .searched
            .is_none_or(|then| (now - then).abs() >= HOUR)
        {
            let mut silent = Vec::new();
            for fleet in self
                .fleets
                .iter()
                .filter(|fleet| !fleet.model().is_single())
            {
                for (key, address) in &fleet.sorted {
                    let instance = &self.workers.slot(*address).instance;
                    let is_abandoned = instance.is_abandoned(now, &fleet.plan);
                    if is_abandoned || instance.is_long_silent(now) {
                        silent.push((instance.heard(), key.clone(), fleet.number));
                    }
                }
            }
            silent.sort_unstable();
            self.silent = SilentInstances {
                searched: Some(now),
                found: silent
                    .into_iter()
                    .rev()
                    .map(|(_, key, model)| (model, key))
                    .collect(),
            };
        }
        // The work that waits with a model may be for any of its instances.
        let is_idle = |(model, _): &(usize, _)| self.fleets[*model].backlog.is_empty();
        let place = self.silent.found.iter().rposition(is_idle)?;
        Some(self.silent.found.remove(place))
    }

    /// Unloads an instance if it is still long silent, or forgets it if a stray message made it.
    fn give_way(&mut self, model: usize, key: &str, found: &Match, output: &mut Output) {
        let (fleet, event) = (&mut self.fleets[model], &found.run.events[found.event]);
        let Some(&address) = fleet.instances.get(key) else {
            return;
        };
        let instance = &self.workers.slot(address).instance;
        if instance.is_abandoned(event.at, &fleet.plan) {
            if let Some(shared) = fleet.shared_for(event.number) {
                shared.add_past(instance.drops(), instance.counts());
            }
            fleet.leave(key);
            self.workers.remove(address);
            output
                .storage_changes
                .push(StorageChange::Forget(fleet.id(Some(key))));
        } else if instance.is_long_silent(event.at) && fleet.shared_for(event.number).is_some() {
            self.unload(model, key, found.caller, output);
        }
    }
}
