//! A soft sensor, whose inputs are all on other topics: it predicts as they come, and its labels
//! wait for the inputs of their time.

use super::predictor::FromInputs;
use super::state::{Estimate, step};
use crate::model::kind::KindContext;

use crate::model::sensors::Reading;

use crate::time::{MILLISECOND, Micros};

/// A soft sensor waits 200 ms for the other inputs of the same scan.
const GATHER: Micros = 200 * MILLISECOND;

/// Whether every input has had a report at `time` or later.
fn have_all_reported(cx: &KindContext, time: Micros) -> bool {
    let mut inputs = cx.sensors.inputs().iter().zip(&cx.plan.model.inputs);
    inputs.all(|(series, source)| {
        series.is_awaited()
            || series
                .timeline
                .last()
                .is_some_and(|entry| entry.time + source.delay >= time)
    })
}

impl<P: FromInputs> Estimate<P> {
    /// Publishes for the inputs that have come so far.
    fn publish_scan(&mut self, cx: &mut KindContext, time: Micros) {
        self.labels.unpublished = None;
        self.publish(cx, time, None);
    }

    pub(super) fn publish_due(&mut self, cx: &mut KindContext, gateway: Micros) {
        if let Some((time, _)) = self.labels.unpublished.take_if(|(_, due)| *due <= gateway) {
            let earliest = self
                .labels
                .published
                .map_or(time, |published| time.max(published + step(cx.plan)));
            if earliest == time || !cx.sensors.clock.is_replaying() {
                self.publish_scan(cx, earliest);
            }
        }
    }

    pub(super) fn take_inputs(&mut self, cx: &mut KindContext, reading: &Reading) {
        let step = step(cx.plan);
        let may_publish = |published: Option<Micros>, time: Micros| {
            published.is_none_or(|published| time >= published + step)
        };
        if let Some((time, _)) = self.labels.unpublished.filter(|(time, _)| {
            reading.timed
                && reading.time > time + GATHER
                && may_publish(self.labels.published, *time)
        }) {
            self.publish_scan(cx, time);
        }
        self.learn_waiting(cx, reading.time);
        let keep = self.past(cx.plan, cx.sensors);
        cx.sensors
            .take(cx.plan, reading, keep, &mut cx.effects.faults);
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
        if may_publish(self.labels.published, time)
            && have_all_reported(cx, time - GATHER.min(step) + 1)
        {
            self.publish_scan(cx, time);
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
    pub(super) fn learn_waiting(&mut self, cx: &mut KindContext, time: Micros) {
        while let Some(&(at, y)) = self.labels.waiting.front() {
            let known = at + cx.plan.delay;
            if known >= time && !have_all_reported(cx, known) {
                break;
            }
            self.labels.waiting.pop_front();
            if let Some((unpublished, _)) = self.labels.unpublished.filter(|(unpublished, _)| {
                *unpublished <= known
                    && self
                        .labels
                        .published
                        .is_none_or(|published| *unpublished >= published + step(cx.plan))
            }) {
                self.publish_scan(cx, unpublished);
            }
            cx.sensors.spend();
            self.learn_past(cx, at, y);
        }
    }
}
