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
                + first.map_or(0, |address| self.workers.slot(*address).wishes.extra_bytes);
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

    /// An error says which limit a new instance would pass.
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
        let room = self.make_room(model, run, event, output);
        if !self.readmitted.contains(&admitted) {
            room?;
            output.admitted.push(admitted);
        }
        Ok(())
    }

    /// At a limit, forgets the instances that were abandoned untrained; at most once an hour.
    /// An error says which limit one more instance of the model would pass.
    fn make_room(
        &mut self,
        model: usize,
        run: &Run,
        event: &Event,
        output: &mut Output,
    ) -> Result<(), String> {
        if self.over_limit(model).is_some()
            && self
                .swept
                .is_none_or(|swept| (event.at - swept).abs() >= HOUR)
        {
            self.swept = Some(event.at);
            self.work(run, output);
            for fleet in self
                .fleets
                .iter_mut()
                .filter(|fleet| !fleet.model().is_single())
            {
                let abandoned = fleet.sorted.iter().filter(|(_, address)| {
                    self.workers
                        .slot(**address)
                        .instance
                        .is_abandoned(event.at, &fleet.plan)
                });
                for (key, address) in abandoned
                    .map(|(key, address)| (key.clone(), *address))
                    .collect::<Vec<_>>()
                {
                    fleet.leave(&key);
                    let instance = self.workers.remove(address).instance;
                    if let Some(shared) = fleet.shared_for(event.number) {
                        shared.drops.merge(instance.drops());
                        shared
                            .past_counts
                            .iter_mut()
                            .zip(instance.counts())
                            .for_each(|(total, count)| *total += count);
                    }
                    output
                        .storage_changes
                        .push(StorageChange::Forget(fleet.id(Some(&key))));
                }
            }
        }
        self.over_limit(model).map_or(Ok(()), Err)
    }
}
