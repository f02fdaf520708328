//! The limits on instances and their memory.

use super::run::Run;
use super::state::Engine;
use super::types::{Event, Output, StorageChange};

use crate::time::HOUR;
use crate::topic::fingerprint;

impl Engine {
    /// Counts state that no model uses, and that the caller holds in memory, against the limit on memory.
    pub fn set_unused_bytes(&mut self, bytes: u64) {
        self.unused_bytes = bytes;
    }

    /// Why the limit on memory would be passed, with one more instance of the model `adding` if that is given.
    fn lacks_memory(&self, adding: Option<usize>) -> Option<String> {
        let (mut used, mut exempt) = (self.workers.extra_bytes + self.unused_bytes, 0);
        for (model, fleet) in self.fleets.iter().enumerate() {
            let count = fleet.instances.len() as u64 + u64::from(adding == Some(model));
            used += count * fleet.instance_bytes;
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

    /// Does the queued work. Instances that it made grow past the limit on memory shrink again.
    pub(super) fn work(&mut self, run: &Run, output: &mut Output) {
        self.workers.run(run, output);
        while let Some(address) = self.workers.grown.pop() {
            if let Some(why) = self.lacks_memory(None) {
                output.notices.extend(self.workers.economise(address, &why));
            }
        }
    }

    /// An error says which limit a new instance would pass. At a limit it first makes room, at most once an hour.
    pub(super) fn admit(
        &mut self,
        model: usize,
        key: &str,
        run: &Run,
        event: usize,
        output: &mut Output,
    ) -> Result<(), String> {
        let event = &run.events[event];
        let admitted = [
            event.number,
            fingerprint(&self.fleets[model].model().topic(key)),
        ];
        let may_sweep = (self.swept).is_none_or(|swept| (event.at - swept).abs() >= HOUR);
        if may_sweep && self.over_limit(model).is_some() {
            self.swept = Some(event.at);
            self.work(run, output);
            self.forget_abandoned(event, output);
        }
        if !self.readmitted.contains(&admitted) {
            self.over_limit(model).map_or(Ok(()), Err)?;
            output.admitted.push(admitted);
        }
        Ok(())
    }

    /// Forgets the devices that fell silent before their instances were trained.
    fn forget_abandoned(&mut self, event: &Event, output: &mut Output) {
        for fleet in &mut self.fleets {
            for (key, address) in fleet.sorted.clone() {
                let instance = &self.workers.slot(address).instance;
                if fleet.model().is_single() || !instance.is_abandoned(event.at, &fleet.plan) {
                    continue;
                }
                if let Some(shared) = fleet.shared_for(event.number) {
                    shared.add_past(instance.drops(), instance.counts());
                }
                fleet.leave(&key);
                self.workers.remove(address);
                let id = fleet.id(Some(&key));
                output.storage_changes.push(StorageChange::Forget(id));
            }
        }
    }
}
