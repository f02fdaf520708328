//! The engine's answers to "is anything wrong?". A watch beside a model is shown as part of that one.

use std::collections::HashSet;

use super::fleet::Fleet;
use super::slot::{Job, Slot};
use super::state::Engine;
use super::types::{Identity, Notice, NoticeKind, Output, WatchTotals};
use crate::model::AlarmMessage;
use crate::stored::journal::{AlarmAction, AlarmCommand};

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

    pub(super) fn is_in_alarm(&self, model: &str, key: &str) -> bool {
        let alarm = self
            .watching(model, key)
            .and_then(|slot| slot.instance.alarm().0);
        alarm.is_some_and(|alarm| alarm.is_on())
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
            totals.up += usize::from(alarm.is_some_and(|alarm| alarm.is_on()));
            totals.raised += count;
        }
        totals
    }

    /// Every instance of a watch, with the latest alarm that it has published.
    pub fn alarms(&self) -> impl Iterator<Item = (&Identity, Option<&AlarmMessage>)> {
        let fleets = self.fleets.iter();
        let watches = fleets.filter(|fleet| fleet.model().task.is_watch());
        let slots = watches.flat_map(|fleet| self.sorted_slots(fleet));
        slots.map(|slot| (&*slot.identity, slot.instance.alarm().0))
    }

    pub fn shelved_until(&self, model: &str, key: &str) -> Option<jiff::Timestamp> {
        self.watching(model, key)?.instance.shelved_until()
    }

    /// A watch's log of alarms and commands: a header, and then its rows.
    pub fn export_alarms(&self, model: &str, key: &str) -> Option<Vec<Vec<String>>> {
        Some(self.watching(model, key)?.instance.export_alarms())
    }

    /// For each of these keys that has a watch here: why that would refuse a command, if it would.
    pub fn check_alarm_action(
        &self,
        model: &str,
        keys: &[String],
        action: AlarmAction,
    ) -> Vec<(String, Result<(), String>)> {
        let check = |key: &String| {
            let Slot { instance, plan, .. } = self.watching(model, key)?;
            Some((key.clone(), instance.check_alarm_action(plan, action)))
        };
        keys.iter().filter_map(check).collect()
    }

    /// A command that came by MQTT has not been checked, so it may be for an instance that there is not.
    pub(super) fn answer_alarms(
        &mut self,
        watch: usize,
        keys: &[String],
        command: &AlarmCommand,
        (index, event): (usize, u64),
        output: &mut Output,
    ) {
        let watch = &self.fleets[watch];
        for key in keys {
            if let Some(&address) = watch.instances.get(key.as_str()) {
                let job = Job::Answer(Box::new(command.clone()));
                self.workers.deliver(address, index, job);
            } else if self.scope.holds(&watch.model().name, key) {
                output.notices.push(Notice {
                    event,
                    model: watch.plan.model.clone(),
                    key: key.clone(),
                    kind: NoticeKind::Refused("there is no such instance".to_owned()),
                });
            }
        }
    }
}
