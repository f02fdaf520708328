//! The state of models that have left the config, which a partition keeps in memory for their return. Pure.

use angd_core::engine::{Checkpoint, StateId};
use angd_core::time::Micros;

use crate::durable::KEPT_FOR;

#[derive(Default)]
pub struct UnusedStates {
    /// Oldest first, each with the time from which its age counts.
    pub states: Vec<(Micros, Checkpoint)>,
    /// Their size, which counts against the limit on memory.
    pub bytes: u64,
}

impl UnusedStates {
    pub fn add(&mut self, since: Micros, state: Checkpoint) {
        self.bytes += state.body.len() as u64;
        self.states.push((since, state));
    }

    /// Leaves an outage or a jump of the clock out of their ages, so an age is how long the cluster has run.
    pub fn skip(&mut self, gap: Micros) {
        self.states.iter_mut().for_each(|(since, _)| *since += gap);
    }

    pub fn has_expired(&self, now: Micros) -> bool {
        (self.states.first()).is_some_and(|(since, _)| now - since >= KEPT_FOR)
    }

    pub fn expire(&mut self, now: Micros) {
        self.take(|since, _| now - since >= KEPT_FOR);
    }

    /// Deletes an instance's state or, without a key, all of a model's.
    pub fn forget(&mut self, gone: &StateId) {
        self.take(|_, id| {
            (&id.model, id.meaning) == (&gone.model, gone.meaning)
                && (gone.key.is_none() || gone.key == id.key)
        });
    }

    pub fn take(&mut self, is_meant: impl Fn(Micros, &StateId) -> bool) -> Vec<Checkpoint> {
        let taken = (self.states).extract_if(.., |(since, state)| is_meant(*since, &state.id));
        let taken = Vec::from_iter(taken.map(|(_, state)| state));
        self.bytes -= taken
            .iter()
            .map(|state| state.body.len() as u64)
            .sum::<u64>();
        taken
    }
}
