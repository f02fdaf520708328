//! A soft sensor, whose inputs are all on other topics: it predicts as they come, and its labels
//! wait for the inputs of their time.

use super::predictor::FromInputs;
use super::state::{Estimate, step};
use super::tuning::SCAN_WAIT;
use crate::model::kind::KindContext;
use crate::model::sensors::Reading;
use crate::time::Micros;

/// Whether every input has had a report at `time` or later.
fn have_all_reported(cx: &KindContext, time: Micros) -> bool {
    let mut inputs = cx.sensors.inputs().iter().zip(&cx.plan.model.inputs);
    inputs.all(|(series, source)| {
        let last = series.timeline.last();
        series.is_awaited() || last.is_some_and(|entry| entry.time + source.delay >= time)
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
            let published = self.labels.published;
            let earliest = published.map_or(time, |last| time.max(last + step(cx.plan)));
            if earliest == time || !cx.sensors.clock.is_replaying() {
                self.publish_scan(cx, earliest);
            }
        }
    }

    pub(super) fn take_inputs(&mut self, cx: &mut KindContext, reading: &Reading) {
        let step = step(cx.plan);
        if let Some((time, _)) = self.labels.unpublished
            && reading.timed
            && reading.time > time + SCAN_WAIT
            && self.labels.may_publish(time, step)
        {
            self.publish_scan(cx, time);
        }
        self.learn_waiting(cx, reading.time);
        self.take_fields(cx, reading);
        let published = self.labels.published;
        if Some(reading.time) <= published {
            return;
        }
        let (time, due) = match self.labels.unpublished {
            Some((time, due)) => (time.max(reading.time), due),
            None => (reading.time, Micros::MAX),
        };
        if self.labels.may_publish(time, step)
            && have_all_reported(cx, time - SCAN_WAIT.min(step) + 1)
        {
            self.publish_scan(cx, time);
            return self.learn_waiting(cx, time);
        }
        let wait = published.map_or(0, |last| last + step - time);
        self.labels.unpublished = Some((time, due.min(reading.arrival + wait.max(SCAN_WAIT))));
    }

    /// Learns the labels from before `time`, and those for whose time every input has come.
    pub(super) fn learn_waiting(&mut self, cx: &mut KindContext, time: Micros) {
        while let Some(&(at, y)) = self.labels.waiting.front() {
            let known = at + cx.plan.delay;
            if known >= time && !have_all_reported(cx, known) {
                break;
            }
            self.labels.waiting.pop_front();
            if let Some((unpublished, _)) = self.labels.unpublished
                && unpublished <= known
                && self.labels.may_publish(unpublished, step(cx.plan))
            {
                self.publish_scan(cx, unpublished);
            }
            cx.sensors.spend();
            self.learn_past(cx, at, y);
        }
    }
}
