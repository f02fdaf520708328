//! Readings without timestamps that a broker has queued. They all arrive at once, so their arrival
//! says nothing. Those of a regular sensor are placed by its cadence; others cannot be used.

use super::state::Instance;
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
        let Some(latest) = cadence
            .latest()
            .map(|latest| latest + plan.model.target.delay)
        else {
            return false;
        };
        if !cadence.is_regular() {
            reading.queued = cadence.is_known() && now.saturating_sub(reading.listening) < BURST;
            if reading.queued && latest >= reading.listening {
                let why = "a reading waited at the broker, and has no time to place it by; only the last one holds";
                effects
                    .faults
                    .push(Fault::new(Reason::Late, why).on(reading.topic));
            }
            return false;
        }
        let (arrival, until) = (reading.arrival, reading.arrival + BURST.min(usual / 4));
        if let Some(backlog) = self
            .backlog
            .take_if(|backlog| (backlog.arrival..backlog.until).contains(&arrival))
        {
            for fields in backlog.first.as_deref().into_iter().chain([reading.fields]) {
                self.place(plan, Reading { fields, ..*reading }, usual, effects);
            }
            self.backlog = Some(Backlog {
                arrival,
                until,
                first: None,
            });
            return true;
        }
        if self.backlog.is_some() {
            self.end_backlog(plan, reading.listening - (now - arrival), effects);
        } else if now - latest > usual + (usual * 3 / 4).max(BURST) {
            self.backlog = Some(Backlog {
                arrival,
                until,
                first: Some(reading.fields.to_vec()),
            });
            return true;
        }
        false
    }

    fn place(&mut self, plan: &Plan, reading: Reading, usual: Micros, effects: &mut Effects) {
        let clock = &mut self.sensors.clock;
        let now = clock.projected(reading.arrival);
        let time = clock
            .latest()
            .map_or(now, |latest| (latest + usual).min(now));
        clock.place(time);
        self.apply(
            plan,
            &Reading {
                time,
                timed: true,
                ..reading
            },
            true,
            effects,
        );
    }

    /// A reading that no other has followed at once was a fresh one, after a gap.
    pub(super) fn end_backlog(&mut self, plan: &Plan, listening: Micros, effects: &mut Effects) {
        let (
            Some(Backlog {
                arrival,
                first: Some(fields),
                ..
            }),
            Some(route),
        ) = (self.backlog.take(), plan.routes.last())
        else {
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
        self.follow(plan, reading, None, effects);
    }
}
