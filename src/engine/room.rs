//! The limits on instances and their memory.

use super::fleet::Fleet;
use super::run::Run;
use super::state::Engine;
use super::types::{Event, Output, Shelving};

use crate::time::HOUR;
use crate::topic::fingerprint;

impl Engine {
    /// Why `more` further bytes would pass the limit on memory, if they would.
    fn lacks_memory(&self, more: u64) -> Option<String> {
        let counted = |fleet: &Fleet| fleet.instances.len() as u64 * fleet.instance_bytes;
        let (reserved, limit) = (
            self.fleets.iter().map(counted).sum::<u64>(),
            self.settings.limits.memory_bytes,
        );
        (reserved + self.crew.extra_bytes + more > self.share.memory(limit))
            .then(|| self.reached(format!("{} MB of memory", limit >> 20)))
    }

    fn reached(&self, limit: String) -> String {
        match self.share.sees_all() {
            true => format!("the limit of {limit} is reached"),
            false => format!("its partition has used its share of the limit of {limit}"),
        }
    }

    /// Why one more instance of a model would pass a limit, if it would.
    pub(super) fn over_limit(&self, model: usize) -> Option<String> {
        match self.settings.limits.instances {
            limit if self.crew.len() >= self.share.instances(limit) => {
                Some(self.reached(format!("{limit} instances")))
            }
            _ => self.lacks_memory(self.fleets[model].instance_bytes),
        }
    }

    /// Does the queued work. Instances that it made grow past the limit on memory shrink again.
    pub(super) fn work(&mut self, run: &Run, output: &mut Output) {
        self.crew.run(run, output);
        while let Some(address) = self.crew.grown.pop() {
            if let Some(why) = self.lacks_memory(0) {
                output.notices.extend(self.crew.economise(address, &why));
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
                    self.crew
                        .slot(**address)
                        .instance
                        .is_abandoned(event.at, &fleet.plan)
                });
                for (key, address) in abandoned
                    .map(|(key, address)| (key.clone(), *address))
                    .collect::<Vec<_>>()
                {
                    fleet.leave(&key);
                    let instance = self.crew.remove(address).instance;
                    if let Some(shared) = fleet.shared_for(event.number) {
                        shared.drops.merge(instance.drops());
                        shared
                            .past_counts
                            .iter_mut()
                            .zip(instance.counts())
                            .for_each(|(total, count)| *total += count);
                    }
                    output.shelved.push(Shelving::Forget(fleet.id(Some(&key))));
                }
            }
        }
        self.over_limit(model).map_or(Ok(()), Err)
    }
}
