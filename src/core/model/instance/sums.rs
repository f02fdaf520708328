//! Holds a reading until the terms of its sums have come. Later readings wait behind it, so the model
//! gets all in the order of their arrival.

use super::state::Instance;
use crate::model::kind::Effects;
use crate::model::plan::Plan;
use crate::signal::{Field, MAX_LEAD};
use crate::stored::{Arrived, WaitingReading};
use crate::time::Micros;

impl Instance {
    /// For how long after its arrival a reading should wait.
    fn wait(&self, plan: &Plan, arrived: &Arrived, fields: &[Field]) -> Micros {
        let sources = plan.routes[arrived.route].sources.iter().zip(fields);
        let sums = sources.filter(|(index, field)| {
            matches!(field, Field::Number(_)) && !plan.source(**index).add.is_empty()
        });
        let waits = sums.map(|(&index, _)| {
            let series = &self.sensors.series[index];
            let (at, interval) = (self.times(arrived), series.cadence.usual());
            series.inlet.wait(plan.source(index), at, interval)
        });
        // A forecast is late by a step at most.
        let longest = |wait: Micros| wait.min(self.kind.grain(plan).step().unwrap_or(wait));
        waits.max().map_or(0, longest)
    }

    /// The gateway's time at which the first waiting reading goes on with the terms that there are.
    fn waiting_until(&self, plan: &Plan) -> Option<Micros> {
        let first = self.waiting.front()?;
        Some(first.arrived.arrival + self.wait(plan, &first.arrived, &first.fields))
    }

    /// When a tick would do something; `due` is that time if no reading waited. A step or a backlog does not
    /// end while a reading of the target waits, since the reading may belong to it.
    pub(super) fn due_with_waiting(&self, plan: &Plan, due: Option<Micros>) -> Option<Micros> {
        let is_target = |first: &WaitingReading| plan.routes[first.arrived.route].has_target();
        let due = due.filter(|_| !self.waiting.front().is_some_and(is_target));
        due.into_iter().chain(self.waiting_until(plan)).min()
    }

    /// Uses a reading, now or when its turn has come.
    pub(super) fn submit(
        &mut self,
        plan: &Plan,
        arrived: Arrived,
        topic: &str,
        fields: &mut [Field],
        effects: &mut Effects,
    ) {
        if self.waiting.is_empty() && self.wait(plan, &arrived, fields) == 0 {
            return self.deliver(plan, arrived, topic, fields, effects);
        }
        if self.waiting.len() >= MAX_LEAD {
            self.release_first(plan, effects);
        }
        self.waiting.push_back(WaitingReading {
            arrived,
            topic: topic.to_owned(),
            fields: fields.to_vec(),
        });
    }

    /// Uses the readings that need not wait beyond this time of the gateway's.
    pub(super) fn release(&mut self, plan: &Plan, gateway: Micros, effects: &mut Effects) {
        while let Some((until, first)) = self.waiting_until(plan).zip(self.waiting.front()) {
            // Before its arrival, the gateway's clock has been set back.
            if (first.arrived.arrival..until).contains(&gateway) {
                return;
            }
            self.release_first(plan, effects);
        }
    }

    fn release_first(&mut self, plan: &Plan, effects: &mut Effects) {
        if let Some(mut first) = self.waiting.pop_front() {
            let (topic, fields) = (&first.topic, &mut first.fields);
            self.deliver(plan, first.arrived, topic, fields, effects);
        }
    }
}
