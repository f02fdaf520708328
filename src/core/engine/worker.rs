//! A share of the instances, with the work that is queued for them. Workers run side by side.

use super::run::Run;
use super::slot::{InstanceNeeds, Job, Slot};
use super::types::{Notice, NoticeKind, Published, Raised};
use crate::model::Effects;

pub struct QueuedJob {
    /// Its place among all deliveries, which is the order of the output.
    pub order: u64,
    /// An index into the run of events.
    pub event: usize,
    pub slot: usize,
    pub job: Job,
}

/// What a delivery gave.
#[allow(
    clippy::large_enum_variant,
    reason = "most are predictions, and a box would allocate for each"
)]
pub enum JobOutput {
    Prediction(Published),
    Alarm(Raised),
    Notice(Notice),
    /// What an instance wants has changed from the first to the second.
    NeedsChanged(usize, InstanceNeeds, InstanceNeeds),
}

/// Aligned so that no two workers write to one cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    slots: Vec<Option<Box<Slot>>>,
    free: Vec<usize>,
    pub queue: Vec<QueuedJob>,
    pub outputs: std::collections::VecDeque<(u64, JobOutput)>,
    effects: Effects,
}

impl Worker {
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub fn insert(&mut self, slot: Slot) -> usize {
        let index = self.free.pop().unwrap_or(self.slots.len());
        self.slots
            .resize_with(self.slots.len().max(index + 1), || None);
        self.slots[index] = Some(Box::new(slot));
        index
    }

    pub fn remove(&mut self, index: usize) -> Box<Slot> {
        self.free.push(index);
        self.slots[index].take().expect("an address names a slot")
    }

    pub fn slot(&self, index: usize) -> &Slot {
        self.slots[index].as_ref().expect("an address names a slot")
    }

    pub fn slot_mut(&mut self, index: usize) -> &mut Slot {
        self.slots[index].as_mut().expect("an address names a slot")
    }

    pub fn run(&mut self, run: &Run) {
        for delivery in self.queue.drain(..) {
            let (event, effects) = (&run.events[delivery.event], &mut self.effects);
            let slot = self.slots[delivery.slot]
                .as_mut()
                .expect("an address names a slot");
            if event.number <= slot.restored_through {
                continue;
            }
            (slot.last_event, slot.changed) = (event.number, true);
            let needs = slot.guarded(&delivery.job, run, delivery.event, effects);
            let mut give = |item| self.outputs.push_back((delivery.order, item));
            for fault in effects.faults.drain(..) {
                give(JobOutput::Notice(slot.notice(NoticeKind::Dropped(fault))));
            }
            for news in effects.news.drain(..) {
                give(JobOutput::Notice(slot.notice(NoticeKind::News(news))));
            }
            if let Some(why) = effects.refusal.take() {
                give(JobOutput::Notice(slot.notice(NoticeKind::Refused(why))));
            }
            for message in effects.announced.drain(..) {
                give(JobOutput::Alarm(Raised {
                    event: event.number,
                    from: slot.identity.clone(),
                    alarm: message.alarm,
                    acknowledged: message.acknowledged,
                }));
            }
            for prediction in effects.predictions.drain(..) {
                let json = prediction.to_json().into();
                let lasts = || slot.instance.lasts(&slot.plan, &prediction, event.at);
                let retained_for = slot.identity.model.retain.then(lasts).flatten();
                give(JobOutput::Prediction(Published {
                    event: event.number,
                    from: slot.identity.clone(),
                    prediction,
                    json,
                    retained_for,
                }));
            }
            if needs != slot.needs {
                let old = std::mem::replace(&mut slot.needs, needs);
                give(JobOutput::NeedsChanged(delivery.slot, old, needs));
            }
        }
    }
}
