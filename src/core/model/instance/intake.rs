//! From a message to the readings in it.

use angd_math::random::mix;

use super::fields;
use super::shared::SharedMessage;
use super::state::Instance;
use super::tuning::CATCH_UP_ROWS;
use crate::decode::{ReadingPosition, Record, Row};
use crate::fault::{Fault, Reason};
use crate::model::kind::Effects;
use crate::model::plan::{Plan, no_field};
use crate::model::sensors::Reading;
use crate::signal::Field;
use crate::stored::Arrived;
use crate::time::Micros;

/// A message on one of a model's routes.
#[derive(Clone, Copy)]
pub struct RoutedMessage<'a> {
    pub topic: &'a str,
    /// Of the payload.
    pub checksum: u32,
    /// The payload's records, or why it has none.
    pub records: Result<&'a [Record<'a>], &'a Fault>,
    /// With the `instance` setting, only some of its readings are for this instance.
    pub places: Option<&'a [ReadingPosition]>,
    /// If other instances take it too.
    pub shared: Option<&'a SharedMessage>,
    pub retained: bool,
    /// The gateway's time.
    pub arrival: Micros,
    pub route: usize,
    /// This instance's share of the payload's readings.
    pub share: f64,
}

impl Instance {
    pub fn take(&mut self, plan: &Plan, message: &RoutedMessage, effects: &mut Effects) {
        // A shared input is no sign of this device's life.
        if !plan.routes[message.route].shared {
            self.heard = message.arrival;
        }
        self.allow(plan, message.share);
        if !self.is_retained_again(plan, message) {
            self.accounted(plan, effects, |this, effects| {
                if let Err(fault) = this.read(plan, message, effects) {
                    effects.faults.push(fault);
                }
                this.release(plan, message.arrival, effects);
            });
        }
    }

    /// Whether this is a retained message that was already seen, as at each reconnect.
    fn is_retained_again(&mut self, plan: &Plan, message: &RoutedMessage) -> bool {
        self.payloads.resize(plan.routes.len(), [0; 2]);
        let (seen, checksum) = (&mut self.payloads[message.route], message.checksum);
        let known = message.retained && seen.contains(&checksum);
        seen[usize::from(message.retained)] = checksum;
        known
    }

    fn read(
        &mut self,
        plan: &Plan,
        message: &RoutedMessage,
        effects: &mut Effects,
    ) -> Result<(), Fault> {
        let (route, topic) = (&plan.routes[message.route], message.topic);
        let records = message.records.map_err(|fault| fault.clone().on(topic))?;
        let find = || {
            plan.places(route, records, message.arrival)
                .map_err(|fault| fault.on(topic))
        };
        let places = match (message.places, message.shared) {
            (Some(places), _) => places,
            (None, Some(shared)) => shared
                .places
                .get_or_init(find)
                .as_ref()
                .map_err(Fault::clone)?,
            (None, None) => &find()?,
        };
        let mut lacking = None;
        let mut used = false;
        // The latest reading is always among those that are taken.
        let stride = self.stride(plan, route, places.len());
        let first = places.len().saturating_sub(1) % stride;
        for (number, place) in places.iter().enumerate().skip(first).step_by(stride) {
            let row = place.row(records, route.time.as_deref());
            if let Some(flaw) = row.record.flaw.as_deref() {
                effects.faults.push(flaw.clone().on(topic));
            }
            if route.ahead {
                self.take_ahead(plan, message, (number, &row), effects);
                continue;
            }
            match self.take_row(plan, message, &row, effects) {
                Ok(()) => used = true,
                Err(fault) => lacking = Some(fault),
            }
        }
        if std::mem::take(&mut self.sensors.overrun) {
            let detail = "the message is too much work at once; the rest of it is learned bit by bit, and not answered";
            let fault = Fault::new(Reason::TooLarge, detail);
            effects.faults.push(fault.on(topic));
        }
        lacking.filter(|_| !used).map_or(Ok(()), Err)
    }

    /// An error if the reading has none of the route's fields.
    fn take_row(
        &mut self,
        plan: &Plan,
        message: &RoutedMessage,
        row: &Row,
        effects: &mut Effects,
    ) -> Result<(), Fault> {
        let (route, topic) = (&plan.routes[message.route], message.topic);
        let lacks = |source: usize| no_field(&plan.source(source).field, topic, row);
        if let Some(sum) = plan.model.sum.as_ref().filter(|_| route.has_target()) {
            return self.take_member(plan, sum, message, row, effects);
        }
        let mut fields = self.fields(plan, route, row);
        let seen = |source: &usize| self.sensors.series[*source].seen;
        let unseen = route.sources.iter().copied().find(|source| !seen(source));
        let rule = plan.model.learn_while.as_ref().filter(|_| route.gate);
        let state = rule.and_then(|rule| Some((rule, fields::state(&rule.source, row)?)));
        // A field that has never come may be misspelt. Saying so ever more rarely is enough.
        let may_complain = (self.sensors.readings + 1).is_power_of_two();
        let unheard = rule.filter(|_| {
            state.is_none() && !self.sensors.gate.has_heard() && (may_complain || fields.is_empty())
        });
        if let Some(rule) = unheard {
            let fault = no_field(&rule.source.field, topic, row);
            effects.faults.push(fault);
        }
        // A partial update may leave out every field that has come before.
        let is_empty = fields.iter().all(|field| *field == Field::Absent);
        if is_empty && state.is_none() && !fields::has_terms(plan, route, row) {
            return match unseen {
                Some(source) if !route.sources.iter().any(seen) => Err(lacks(source)),
                _ => Ok(()),
            };
        }
        if may_complain && !is_empty {
            for (source, field) in route.sources.iter().zip(&fields) {
                if *field == Field::Absent && !seen(source) {
                    effects.faults.push(lacks(*source));
                }
            }
        }
        let checksums = fields.iter().map(Field::checksum);
        let values = checksums.fold(0, |sum, checksum| mix(sum) ^ checksum);
        let faults = effects.faults.len();
        let mut device = self.device_time(plan, message, row, effects);
        let has_bad_time = effects.faults.len() > faults;
        let needs_time = route.leads && !plan.model.task.is_estimate();
        if has_bad_time && needs_time && self.is_among_old_readings(message.route, message.arrival)
        {
            return Ok(());
        }
        if route.leads && row.record.is_now() && route.time.is_none() {
            self.sensors.clock.join_gateway();
        }
        let is_old = row.record.is_historical && self.sensors.clock.latest() > device;
        if !is_old {
            device = device.and_then(|at| self.corrected_time(plan, message, at, values, effects));
        }
        let arrived = Arrived {
            route: message.route,
            device,
            arrival: message.arrival,
            listening: self.listening,
            retained: message.retained,
            is_old,
        };
        let at = self.times(&arrived);
        let gate = &mut self.sensors.gate;
        if let Some((rule, field)) = state
            && let Err(why) = gate.take(rule, at.time, device.is_some(), &field)
        {
            effects.fault(Reason::Invalid, format!("{} {why}", rule.source.describe()));
        }
        self.take_terms(plan, route, row, at);
        self.release(plan, message.arrival, effects);
        if !is_empty {
            self.submit(plan, arrived, topic, &mut fields, effects);
        }
        Ok(())
    }

    /// Gives the model a reading that has no more terms to wait for.
    pub(super) fn deliver(
        &mut self,
        plan: &Plan,
        arrived: Arrived,
        topic: &str,
        fields: &mut [Field],
        effects: &mut Effects,
    ) {
        let Arrived { device, is_old, .. } = arrived;
        let (route, at) = (&plan.routes[arrived.route], self.times(&arrived));
        let time = at.time;
        let series = &self.sensors.series;
        let has_unseen = route.sources.iter().any(|source| !series[*source].seen);
        self.finish(plan, route, fields, at, effects);
        // A sum that lacks a term still tells the time. The term may be lacking because a clock has jumped.
        let tells_time = route.leads && device.is_some() && !arrived.retained && !is_old;
        if !tells_time && fields.iter().all(|field| *field == Field::Absent) {
            return;
        }
        if arrived.retained && route.has_target() {
            fields[0] = Field::Absent;
        }
        let mut reading = Reading {
            topic,
            route,
            fields,
            time,
            timed: device.is_some(),
            arrival: arrived.arrival,
            listening: self.listening_since(arrived.listening),
            queued: false,
        };
        // However many of those come in a row, the clock has not been set back.
        let is_late_label = reading.is_dated_label(plan)
            && route.sources.len() > 1
            && self.sensors.clock.latest() > Some(time);
        if arrived.retained {
            let keep = self.kind.keep(plan, &self.sensors);
            self.sensors.fill(plan, &reading, keep, &mut effects.faults);
        } else if route.leads && !is_late_label && !is_old {
            if device.is_some() || !self.takes_as_backlog(plan, &mut reading, effects) {
                self.lead(plan, reading, device, effects);
            }
        } else {
            self.apply(plan, &reading, is_old, effects);
        }
        // The model now has its fields, so those that were missing were not misspelt.
        if has_unseen
            && self.sensors.series.iter().all(|series| series.seen)
            && (plan.model.gate().is_none() || self.sensors.gate.has_heard())
        {
            self.drops.retract(Reason::NoField);
        }
    }

    pub(super) fn apply(
        &mut self,
        plan: &Plan,
        reading: &Reading,
        behind: bool,
        effects: &mut Effects,
    ) {
        if reading.present().next().is_none() {
            return;
        }
        if self.sensors.repeats(plan, reading) {
            // Each member of a sum may bring the same input.
            let fault = plan.model.sum.is_none().then(|| reading.repeated());
            return effects.faults.extend(fault);
        }
        if self.is_retraining() && self.sensors.allowance > CATCH_UP_ROWS {
            self.sensors.allowance -= CATCH_UP_ROWS;
            self.relearn(plan, CATCH_UP_ROWS);
        }
        self.with_kind(plan, effects, |kind, cx| kind.take(cx, reading, behind));
        self.reconsider(plan);
    }

    /// The sender behind a route has said that it is gone, so its values are stale at once.
    pub fn lose(&mut self, plan: &Plan, route: usize, arrival: Micros, effects: &mut Effects) {
        let (route, now) = (&plan.routes[route], self.sensors.clock.now(arrival));
        self.allow(plan, 1.0);
        self.accounted(plan, effects, |this, effects| {
            this.release(plan, Micros::MAX, effects);
            for &(source, term) in &route.terms {
                this.sensors.series[source].inlet.end_term(term);
            }
            this.with_kind(plan, effects, |kind, cx| {
                kind.tick(cx, arrival);
                for &source in &route.sources {
                    cx.sensors.series[source].end(now - 1);
                    kind.lose(source, now);
                }
            });
        });
    }
}
