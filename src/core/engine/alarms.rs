//! The engine's answers to "is anything wrong?". A watch beside a model is shown as part of that one.

use std::collections::HashSet;

use super::fleet::Fleet;
use super::slot::Slot;
use super::state::Engine;
use super::types::{Identity, WatchTotals};
use crate::model::Alarm;

impl Engine {
    /// The watch with this name, whether or not it stands alone.
    pub(super) fn watch(&self, model: &str) -> Option<&Fleet> {
        self.fleets
            .iter()
            .find(|fleet| fleet.model().name == model && fleet.model().task.is_watch())
    }

    pub(super) fn watching(&self, model: &str, key: &str) -> Option<&Slot> {
        Some(self.workers.slot(*self.watch(model)?.instances.get(key)?))
    }

    pub(super) fn watch_totals(&self, watch: &Fleet) -> WatchTotals {
        let model = watch.model();
        let sources = model.sources().map(|source| source.name().to_owned());
        let topics: HashSet<_> = model.sources().map(|source| &source.topic).collect();
        let mut totals = WatchTotals {
            topics: topics.len(),
            sources: sources.collect(),
            ..WatchTotals::default()
        };
        for slot in self.sorted_slots(watch) {
            let (alarm, count) = slot.instance.alarm();
            totals.up += usize::from(alarm.is_some_and(Alarm::is_on));
            totals.raised += count;
        }
        totals
    }

    /// Every instance of a watch, with its latest alarm if it has had one.
    pub fn alarms(&self) -> impl Iterator<Item = (&Identity, Option<&Alarm>)> {
        let fleets = self.fleets.iter();
        let watches = fleets.filter(|fleet| fleet.model().task.is_watch());
        let slots = watches.flat_map(|fleet| self.sorted_slots(fleet));
        slots.map(|slot| (&*slot.identity, slot.instance.alarm().0))
    }
}
