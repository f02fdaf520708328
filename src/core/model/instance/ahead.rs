//! Takes the series about the future that a message has.

use super::intake::RoutedMessage;
use super::shared::Points;
use super::state::Instance;
use super::tuning::MAX_POINT_AGE;
use crate::config::Source;
use crate::decode::Row;
use crate::fault::{Fault, Reason};
use crate::model::kind::Effects;
use crate::model::plan::{Plan, no_field};
use crate::signal::{number, part_of, scaled};
use crate::time::{Micros, timestamp};

fn fault(reason: Reason, source: &Source, topic: &str, why: &str) -> Fault {
    Fault::new(reason, format!("\"{}\" on {topic} {why}", source.field))
}

/// The points that have a time, in order, with NaN for no value.
fn points(plan: &Plan, source: &Source, (topic, row): (&str, &Row), near: Micros) -> Points {
    let (field, time) = (source.field.as_str(), source.time.as_deref());
    let timed_by = |time| row.record.points(field, time, &plan.model.zone, near);
    let sent = timed_by(time);
    if sent.is_empty() {
        // If the values are there, it is their times that are not.
        let lacking = time.filter(|_| !timed_by(Some(field)).is_empty());
        return Err(no_field(lacking.unwrap_or(field), topic, row));
    }
    let mut unit = None;
    let points = sent.iter().filter_map(|(time, value)| {
        let value = number(source, &scaled(source, value, &mut unit));
        let value = value.map_or(f64::NAN, |value| part_of(source, value));
        Some(((*time)?, value))
    });
    let mut points: Vec<_> = points.collect();
    points.sort_by_key(|(time, _)| *time);
    let fail = |reason, why: &str| Err(fault(reason, source, topic, why));
    match last_known(&points) {
        None if points.is_empty() && time.is_none() => fail(
            Reason::BadTime,
            "is no object with times as its keys; name the field of its times with time",
        ),
        None if points.is_empty() => fail(Reason::BadTime, "has no time that can be read"),
        None if source.away.is_some() => fail(
            Reason::Missing,
            "has no value that is on or off; name the value at which nobody is there",
        ),
        None => fail(Reason::Missing, "has no value that can be used"),
        Some(_) => Ok(points.into()),
    }
}

/// The time of the last point that has a value.
fn last_known(points: &[(Micros, f64)]) -> Option<Micros> {
    let last = points.iter().rfind(|(_, value)| !value.is_nan());
    last.map(|(time, _)| *time)
}

impl Instance {
    /// Takes the `row` that has this `number` among the readings of the message.
    pub(super) fn take_ahead(
        &mut self,
        plan: &Plan,
        message: &RoutedMessage,
        (number, row): (usize, &Row),
        effects: &mut Effects,
    ) {
        // What is known from now on must not reach a step that is already over.
        self.with_kind(plan, effects, |kind, cx| kind.tick(cx, message.arrival));
        let near = self.sensors.clock.now(message.arrival);
        let oldest = self.sensors.clock.latest().map(|now| now - MAX_POINT_AGE);
        for &index in &plan.routes[message.route].sources {
            let source = plan.source(index);
            let decode = |near| points(plan, source, (message.topic, row), near);
            let points = match message.shared {
                Some(shared) => shared.points((number, index), near, decode),
                None => decode(near),
            };
            match points {
                Ok(points)
                    if let Some(last) = last_known(&points)
                        && Some(last) < oldest =>
                {
                    let why = format!(
                        "ends at {}, so it says nothing of the future",
                        timestamp(last)
                    );
                    effects
                        .faults
                        .push(fault(Reason::Late, source, message.topic, &why));
                }
                Ok(points) => self.sensors.series[index].take_points(source, &points, oldest),
                Err(fault) => effects.faults.push(fault),
            }
        }
        self.with_kind(plan, effects, |kind, cx| kind.revise(cx, near));
    }
}
