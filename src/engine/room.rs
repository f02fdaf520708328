//! The limits on instances and their memory.

use super::run::Run;
use super::state::Engine;
use super::types::{Event, Output};

use crate::time::HOUR;

impl Engine {
    /// Why one more instance of a model would pass a limit, if it would.
    fn over_limit(&self, model: usize) -> Option<String> {
        let limits = self.settings.limits;
        let reserved: u64 = self
            .fleets
            .iter()
            .map(|fleet| fleet.instances.len() as u64 * fleet.instance_bytes)
            .sum();
        if self.crew.len() >= limits.instances {
            Some(format!(
                "the limit of {} instances is reached",
                limits.instances
            ))
        } else if reserved + self.fleets[model].instance_bytes > limits.memory_bytes {
            Some(format!(
                "the limit of {} MB of memory is reached",
                limits.memory_bytes >> 20
            ))
        } else {
            None
        }
    }

    /// At a limit, forgets the instances that were abandoned untrained; at most once an hour.
    /// An error says which limit one more instance of the model would pass.
    pub(super) fn make_room(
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
            self.crew.run(run, output);
            for fleet in self.fleets.iter_mut().filter(|fleet| !fleet.is_single()) {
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
                    output.forgotten.push(fleet.id(Some(&key)));
                }
            }
        }
        self.over_limit(model).map_or(Ok(()), Err)
    }
}
