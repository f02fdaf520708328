//! Takes the series about the future that a message has.

use super::state::Instance;
use crate::config::Source;
use crate::decode::Row;
use crate::fault::{Fault, Reason};
use crate::model::kind::Effects;
use crate::model::plan::{Plan, Route, no_field};
use crate::signal::{number, part_of, scaled};
use crate::time::{DAY, Micros, timestamp};

/// The points that have a time, with NaN for no value; or why none is of any use from `now` on.
fn points(
    plan: &Plan,
    source: &Source,
    (topic, row): (&str, &Row),
    near: Micros,
    now: Option<Micros>,
) -> Result<Vec<(Micros, f64)>, Fault> {
    let sent = row.record.points(
        &source.field,
        source.time.as_deref(),
        &plan.model.zone,
        near,
    );
    if sent.is_empty() {
        let has_values = |_: &&String| {
            !row.record
                .points(&source.field, Some(&source.field), &plan.model.zone, near)
                .is_empty()
        };
        return Err(no_field(
            source
                .time
                .as_ref()
                .filter(has_values)
                .unwrap_or(&source.field),
            topic,
            row,
        ));
    }
    let mut unit = None;
    let points = sent.iter().filter_map(|(time, value)| {
        let value = number(source, &scaled(source, value, &mut unit));
        Some((
            (*time)?,
            value.map_or(f64::NAN, |value| part_of(source, value)),
        ))
    });
    let points: Vec<_> = points.collect();
    let last = points
        .iter()
        .filter(|(_, value)| !value.is_nan())
        .map(|(time, _)| *time)
        .max();
    let (reason, why) = match last {
        None if points.is_empty() && source.time.is_none() => (
            Reason::BadTime,
            "is no object with times as its keys; name the field of its times with time".to_owned(),
        ),
        None if points.is_empty() => (Reason::BadTime, "has no time that can be read".to_owned()),
        None => (Reason::Missing, "has no value that can be used".to_owned()),
        Some(last) if now.is_some_and(|now| last < now - DAY) => (
            Reason::Late,
            format!(
                "ends at {}, so it says nothing of the future",
                timestamp(last)
            ),
        ),
        Some(_) => return Ok(points),
    };
    Err(Fault::new(
        reason,
        format!("\"{}\" on {topic} {why}", source.field),
    ))
}

impl Instance {
    pub(super) fn take_ahead(
        &mut self,
        plan: &Plan,
        route: &Route,
        (topic, arrival): (&str, Micros),
        row: &Row,
        effects: &mut Effects,
    ) {
        // What is known from now on must not reach a step that is already over.
        self.with_kind(plan, effects, |kind, cx| kind.tick(cx, arrival));
        let (near, now) = (self.sensors.clock.now(arrival), self.sensors.clock.latest());
        for &index in &route.sources {
            let source = plan.source(index);
            match points(plan, source, (topic, row), near, now) {
                Ok(points) => {
                    self.sensors.series[index].take_points(source, points, now.map(|now| now - DAY))
                }
                Err(fault) => effects.faults.push(fault),
            }
        }
    }
}
