//! A share of the instances, with the work that is queued for them. Workers run side by side.

use super::run::Run;
use super::slot::{InstanceNeeds, Job, Slot};
use super::types::{Identity, Notice, NoticeKind, Published, Raised};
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
#[expect(clippy::large_enum_variant, reason = "nearly all are predictions")]
pub enum Product {
    Prediction(Published),
    Alarm(Raised),
    Notice(Notice),
    /// What an instance wants has changed from the first to the second.
    Wishes(usize, InstanceNeeds, InstanceNeeds),
}

/// Aligned so that no two workers write to one cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    slots: Vec<Option<Box<Slot>>>,
    free: Vec<usize>,
    pub queue: Vec<QueuedJob>,
    pub products: std::collections::VecDeque<(u64, Product)>,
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
            let wishes = slot.guarded(&delivery.job, run, delivery.event, effects);
            let mut give = |product| self.products.push_back((delivery.order, product));
            let notices = (effects.faults.drain(..).map(NoticeKind::Dropped))
                .chain(effects.news.drain(..).map(NoticeKind::News));
            for kind in notices {
                let Identity { model, key, .. } = &*slot.identity;
                give(Product::Notice(Notice {
                    event: event.number,
                    model: model.clone(),
                    key: key.clone(),
                    kind,
                }));
            }
            for alarm in effects.alarms.drain(..) {
                give(Product::Alarm(Raised {
                    event: event.number,
                    from: slot.identity.clone(),
                    alarm,
                }));
            }
            for prediction in effects.predictions.drain(..) {
                let json = prediction.to_json().into();
                let retained_for = slot
                    .identity
                    .model
                    .retain
                    .then(|| slot.instance.lasts(&slot.plan, &prediction, event.at))
                    .flatten();
                give(Product::Prediction(Published {
                    event: event.number,
                    from: slot.identity.clone(),
                    prediction,
                    json,
                    retained_for,
                }));
            }
            if wishes != slot.wishes {
                let old = std::mem::replace(&mut slot.wishes, wishes);
                give(Product::Wishes(delivery.slot, old, wishes));
            }
        }
    }
}
