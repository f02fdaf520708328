//! A soft sensor, whose inputs are all on other topics: it predicts as they come, and its labels
//! wait for the inputs of their time.

use super::kind::Estimate;
use super::predictor::FromInputs;
use crate::config::Task;
use crate::model::kind::Context;
use crate::model::plan::Plan;
use crate::model::sensors::Reading;
use crate::signal::{Keep, Series};
use crate::time::{MILLISECOND, Micros};

/// A soft sensor waits this long for the other inputs of the same scan.
const GATHER: Micros = 200 * MILLISECOND;

fn step(plan: &Plan) -> Micros {
    match plan.model.task {
        Task::Estimate { step, .. } => step,
        _ => 0,
    }
}

impl<P: FromInputs> Estimate<P> {
    pub(super) fn publish_due(&mut self, cx: &mut Context, gateway: Micros) {
        if let Some((time, _)) = self.labels.unpublished.take_if(|(_, due)| *due <= gateway) {
            let earliest = self
                .labels
                .published
                .map_or(time, |published| time.max(published + step(cx.plan)));
            if earliest == time || !cx.sensors.clock.is_replaying() {
                self.publish(cx, earliest, None);
            }
        }
    }

    pub(super) fn take_inputs(&mut self, cx: &mut Context, reading: &Reading) {
        let step = step(cx.plan);
        let may_publish = |published: Option<Micros>, time: Micros| {
            published.is_none_or(|published| time >= published + step)
        };
        if let Some((time, _)) = self.labels.unpublished.filter(|(time, _)| {
            reading.timed
                && reading.time > time + GATHER
                && may_publish(self.labels.published, *time)
        }) {
            self.publish(cx, time, None);
        }
        self.learn_waiting(cx, reading.time);
        cx.sensors
            .take(cx.plan, reading, Keep::Day, &mut cx.effects.faults);
        if self
            .labels
            .published
            .is_some_and(|published| reading.time <= published)
        {
            return;
        }
        let time = self
            .labels
            .unpublished
            .map_or(reading.time, |(time, _)| time.max(reading.time));
        let scanned = |input: &Series| {
            input
                .timeline
                .last()
                .is_some_and(|entry| entry.time > time - GATHER.min(step))
        };
        if may_publish(self.labels.published, time) && cx.sensors.joined_inputs().all(scanned) {
            self.publish(cx, time, None);
            return self.learn_waiting(cx, time);
        }
        let wait = self
            .labels
            .published
            .map_or(0, |published| published + step - time)
            .max(GATHER);
        self.labels.unpublished = Some((
            time,
            self.labels
                .unpublished
                .map_or(Micros::MAX, |(_, due)| due)
                .min(reading.arrival + wait),
        ));
    }

    /// Learns the labels from before `time`, and those for whose time every input has come.
    pub(super) fn learn_waiting(&mut self, cx: &mut Context, time: Micros) {
        while let Some(&(at, y)) = self.labels.waiting.front() {
            if at >= time
                && !cx
                    .sensors
                    .joined_inputs()
                    .all(|input| input.timeline.last().is_some_and(|entry| entry.time >= at))
            {
                break;
            }
            self.labels.waiting.pop_front();
            if let Some((unpublished, _)) = self.labels.unpublished.filter(|(unpublished, _)| {
                *unpublished <= at
                    && self
                        .labels
                        .published
                        .is_none_or(|published| *unpublished >= published + step(cx.plan))
            }) {
                self.publish(cx, unpublished, None);
            }
            cx.sensors.spend();
            self.learn_past(cx, at, y);
        }
    }
}
