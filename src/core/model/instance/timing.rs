//! Gives each reading its time on the instance's clock, whatever the device's clock says.

use super::intake::RoutedMessage;
use super::state::Instance;
use crate::decode::Row;
use crate::fault::{Fault, Reason, printable};
use crate::model::kind::Effects;
use crate::model::plan::{Plan, no_field};
use crate::model::sensors::Reading;
use crate::signal::{BURST, ClockReading, DeviceClock, TOLERANCE, is_unset};
use crate::time::{Micros, SECOND, YEAR, spell, timestamp};

fn bad_time(topic: &str, time: Micros, why: &str) -> Fault {
    let detail = format!("a timestamp on {topic} is {}, {why}", timestamp(time));
    Fault::new(Reason::BadTime, detail)
}

impl Instance {
    /// The reading's own timestamp, if it has one that can be believed.
    pub(super) fn device_time(
        &mut self,
        plan: &Plan,
        message: &RoutedMessage,
        row: &Row,
        effects: &mut Effects,
    ) -> Option<Micros> {
        let (route, topic, arrival) = (&plan.routes[message.route], message.topic, message.arrival);
        let time = match &route.time {
            None => Ok(row.record.own_time(arrival)?),
            Some(field) => match row.time(field) {
                Some(value) => value
                    .time(&plan.model.zone, self.sensors.clock.expected(arrival))
                    .map_err(|fault| fault.on(topic)),
                None => Err(Fault {
                    reason: Reason::BadTime,
                    ..no_field(field, topic, row)
                }),
            },
        };
        let (clock, leads) = (&mut self.sensors.clock, route.leads);
        let time = time.and_then(|time| {
            if is_unset(time, arrival) {
                if leads {
                    clock.note_unset(time, arrival);
                }
                Err(bad_time(topic, time, "so the device's clock is not set"))
            } else if leads && clock.rejects(time, arrival) {
                let why = "over a year from the readings before it";
                Err(bad_time(topic, time, why))
            } else {
                Ok(time)
            }
        });
        time.map_err(|fault| effects.faults.push(fault)).ok()
    }

    /// Whether a leading reading that lacks a usable timestamp is among a backlog or a recording that has
    /// them. Its arrival then says nothing of its time, and would make all that follows it late.
    pub(super) fn is_among_old_readings(&self, route: usize, arrival: Micros) -> bool {
        let (clock, device) = (&self.sensors.clock, self.clocks.get(route));
        let latest = device.and_then(DeviceClock::latest);
        let Some(latest) = latest.filter(|latest| clock.latest() == Some(*latest)) else {
            return false;
        };
        let is_at_once = |since: Micros| (0..BURST).contains(&arrival.saturating_sub(since));
        is_at_once(self.listening) || clock.is_replaying() && is_at_once(clock.on_gateway(latest))
    }

    /// The gateway's clock has jumped `by` this much, to `gateway`.
    pub fn gateway_jumped(
        &mut self,
        plan: &Plan,
        by: Micros,
        gateway: Micros,
        effects: &mut Effects,
    ) {
        self.allow(plan, 1.0);
        self.accounted(plan, effects, |this, effects| {
            this.release(plan, Micros::MAX, effects);
            this.end_backlog(plan, this.listening, effects);
        });
        let recent = self.heard >= self.listening;
        if recent {
            self.heard += by;
            for clock in &mut self.clocks {
                clock.gateway_jumped(by);
            }
        }
        let (clock, mut devices) = (&mut self.sensors.clock, self.clocks.iter());
        if devices.any(|device| device.latest().is_some() && device.latest() == clock.latest()) {
            clock.gateway_jumped(by, recent);
        } else if clock.latest() > Some(clock.projected(gateway))
            && let ClockReading::Rewound(time) = clock.lead(None, gateway)
        {
            self.rewind(plan, time);
        }
    }

    fn rewind(&mut self, plan: &Plan, time: Micros) {
        self.sensors.rewind(plan, time);
        self.kind.rewind(time);
    }

    /// A device's timestamp on the instance's clock; `None` if the device's clock is stuck.
    pub(super) fn corrected_time(
        &mut self,
        plan: &Plan,
        message: &RoutedMessage,
        stamp: Micros,
        values: u64,
        effects: &mut Effects,
    ) -> Option<Micros> {
        let (route, topic) = (message.route, message.topic);
        self.clocks.resize_with(plan.routes.len(), Default::default);
        if !self.clocks[route].note(stamp, message.arrival, values) {
            let why = "as it was before, so the device's clock is stuck";
            effects.faults.push(bad_time(topic, stamp, why));
            if plan.routes[route].leads {
                self.sensors.clock.join_gateway();
            }
            return None;
        }
        // A label may be old, so only an input's age can be put down to its clock.
        let is_input = !plan.routes[route].has_target();
        if let Some(reference) = self.reference(plan).filter(|_| is_input) {
            let (before, clock) = (self.clocks[route].skew, &mut self.clocks[route]);
            clock.align(reference);
            if (clock.skew - before).abs() > TOLERANCE && clock.skew != 0 {
                let way = if clock.skew > 0 { "ahead" } else { "behind" };
                let by = spell(clock.skew.abs() / SECOND * SECOND);
                effects.news.push(format!(
                    "the clock on {} is {by} {way}; its timestamps are corrected",
                    printable(topic, 200)
                ));
            }
        }
        Some(stamp - self.clocks[route].skew)
    }

    /// How far the clock that the inputs are aligned to is off the gateway's. A soft sensor goes by
    /// the gateway's if any of its inputs does, and else by its first input's.
    fn reference(&self, plan: &Plan) -> Option<Micros> {
        if !plan.soft_sensor {
            let clock = &self.sensors.clock;
            return clock.offset().filter(|_| !clock.is_in_doubt());
        }
        let clocks = plan.routes.iter().zip(&self.clocks);
        let mut inputs = clocks.filter(|(route, _)| route.leads);
        match inputs.clone().any(|(_, clock)| clock.is_on_time()) {
            true => Some(0),
            false => inputs.find_map(|(_, clock)| clock.offset()),
        }
    }

    /// The leading clock has jumped, and the other devices' timestamps are corrected to it at once.
    fn realign(&mut self, plan: &Plan) {
        let offset = self.sensors.clock.projected(0);
        let clocks = plan.routes.iter().zip(&mut self.clocks);
        for (_, clock) in clocks.filter(|(route, _)| !route.has_target() && !plan.soft_sensor) {
            clock.align(offset);
        }
    }

    /// From the gateway's time to the instance's. A recording knows no outage.
    pub(super) fn listening_since(&self, gateway: Micros) -> Micros {
        let offset = self.sensors.clock.offset();
        offset.map_or(Micros::MIN, |offset| gateway.saturating_add(offset))
    }

    /// The time of a reading that does not move the clock.
    pub(super) fn follower_time(&self, device: Option<Micros>, arrival: Micros) -> Micros {
        let clock = &self.sensors.clock;
        let now = clock.now(arrival);
        // A recording may run ahead of its leading sensor by a step; a live device may not.
        let ahead = match clock.latest() {
            None => Micros::MAX,
            Some(_) if clock.is_replaying() => YEAR,
            Some(_) => TOLERANCE,
        };
        device
            .filter(|device| device.saturating_sub(now) <= ahead.max(clock.gap()))
            .unwrap_or(now)
    }

    /// Takes a reading that moves the clock.
    pub(super) fn lead(
        &mut self,
        plan: &Plan,
        reading: Reading,
        device: Option<Micros>,
        effects: &mut Effects,
    ) {
        let held = self.suspect.take();
        let has_jumped = |time| self.sensors.clock.has_jumped(time, reading.arrival);
        let has_jumped = device.is_some_and(has_jumped);
        // Nobody listened during the time that a clock has skipped.
        let at = |time| Reading {
            time,
            listening: if has_jumped { time } else { reading.listening },
            ..reading
        };
        // Until a device has set the clock, a state without a timestamp has the gateway's time.
        if let Some(first) = device
            && self.sensors.clock.latest().is_none()
            && self.sensors.gate.since() > first
        {
            self.sensors.gate.rewind(first - plan.model.target.delay);
        }
        if device.is_some_and(|device| self.sensors.clock.confirm(device, reading.arrival)) {
            if let Some((time, fields)) = &held {
                let held = Reading {
                    fields,
                    ..at(*time)
                };
                self.apply(plan, &held, false, effects);
            }
        } else if let Some((time, _)) = held {
            let why = "far ahead of the readings around it";
            effects.faults.push(bad_time(reading.topic, time, why));
        }
        let stamp = self.sensors.clock.lead(device, reading.arrival);
        if has_jumped || matches!(stamp, ClockReading::Rewound(_)) {
            self.realign(plan);
        }
        let (time, behind) = match stamp {
            ClockReading::Current(time) => (time, false),
            ClockReading::Behind(time) => (time, true),
            ClockReading::Rewound(time) => {
                let news = format!("the clock was set back to {}", timestamp(time));
                effects.news.push(news);
                self.rewind(plan, time);
                (time, false)
            }
            ClockReading::Suspect(time) if self.kind.grain(plan).step().is_some() => {
                self.suspect = Some((time, reading.fields.to_vec()));
                return;
            }
            ClockReading::Suspect(time) if self.sensors.clock.is_replaying() => (time, false),
            ClockReading::Suspect(time) => {
                let why = "far ahead of the readings before it";
                effects.faults.push(bad_time(reading.topic, time, why));
                (self.sensors.clock.now(reading.arrival), false)
            }
        };
        self.apply(plan, &at(time), behind, effects);
    }
}
