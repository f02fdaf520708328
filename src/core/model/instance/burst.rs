//! Readings without timestamps that a broker has queued. They all arrive at once, so their arrival
//! says nothing. Those of a regular sensor are placed by its cadence; others cannot be used.

use super::state::Instance;
use super::tuning::{BACKLOG_GAP_QUARTERS, OVERDUE_QUARTERS};
use crate::fault::{Fault, Reason};
use crate::model::kind::Effects;
use crate::model::plan::Plan;
use crate::model::sensors::Reading;
use crate::signal::BURST;
use crate::stored::Backlog;
use crate::time::Micros;

impl Instance {
    /// For a leading reading without a timestamp. Returns whether it has been dealt with.
    pub(super) fn takes_as_backlog(
        &mut self,
        plan: &Plan,
        reading: &mut Reading,
        effects: &mut Effects,
    ) -> bool {
        // To the other kinds only the order of the readings matters.
        let is_counter = |source: &usize| plan.source(*source).counter;
        let needs_time =
            self.kind.grain(plan).step().is_some() || reading.route.sources.iter().any(is_counter);
        if !needs_time || !reading.route.has_target() {
            return false;
        }
        let cadence = &self.sensors.series[0].cadence;
        let usual = cadence.usual();
        let now = self.sensors.clock.projected(reading.arrival);
        let Some(latest) = cadence.latest() else {
            return false;
        };
        let latest = latest + plan.model.target.delay;
        if !cadence.is_regular() {
            reading.queued = cadence.is_known() && now.saturating_sub(reading.listening) < BURST;
            if reading.queued && latest >= reading.listening {
                let why = "a reading waited at the broker, and has no time to place it by; only the last one holds";
                let fault = Fault::new(Reason::Late, why);
                effects.faults.push(fault.on(reading.topic));
            }
            return false;
        }
        let arrival = reading.arrival;
        let until = arrival + BURST.min(usual * BACKLOG_GAP_QUARTERS / 4);
        let is_open = |backlog: &mut Backlog| (backlog.arrival..backlog.until).contains(&arrival);
        let first = if let Some(backlog) = self.backlog.take_if(is_open) {
            for fields in backlog.first.as_deref().into_iter().chain([reading.fields]) {
                self.place(plan, Reading { fields, ..*reading }, usual, effects);
            }
            None
        } else if self.backlog.is_some() {
            self.end_backlog(plan, reading.listening - (now - arrival), effects);
            return false;
        } else if now - latest > usual + (usual * OVERDUE_QUARTERS / 4).max(BURST) {
            Some(reading.fields.to_vec())
        } else {
            return false;
        };
        self.backlog = Some(Backlog {
            arrival,
            until,
            first,
        });
        true
    }

    fn place(&mut self, plan: &Plan, mut reading: Reading, usual: Micros, effects: &mut Effects) {
        let clock = &mut self.sensors.clock;
        let now = clock.projected(reading.arrival);
        reading.time = clock.latest().map_or(now, |last| (last + usual).min(now));
        reading.timed = true;
        clock.place(reading.time);
        self.apply(plan, &reading, true, effects);
    }

    /// A reading that no other has followed at once was a fresh one, after a gap.
    pub(super) fn end_backlog(&mut self, plan: &Plan, listening: Micros, effects: &mut Effects) {
        let Some(Backlog { arrival, first, .. }) = self.backlog.take() else {
            return;
        };
        let (Some(fields), Some(route)) = (first, plan.routes.last()) else {
            return;
        };
        let reading = Reading {
            topic: route.filter.as_str(),
            route,
            fields: &fields,
            time: self.sensors.clock.projected(arrival),
            timed: false,
            arrival,
            listening: self.listening_since(listening),
            queued: false,
        };
        self.lead(plan, reading, None, effects);
    }
}
