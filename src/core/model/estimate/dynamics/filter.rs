//! An input as a process with a lag would feel it: its mean with weights that fade exponentially.

use super::tuning::{FILTER_LAGS, MIN_KNOWN_SHARE};
use crate::signal::Timeline;
use crate::time::Micros;

#[derive(Clone, Copy, Debug, Default)]
pub struct LagFilter {
    time: Micros,
    sum: f64,
    weight: f64,
}
crate::mirror!(LagFilter { time, sum, weight });

impl LagFilter {
    /// The filtered value at `time`. It continues from the previous call, unless that was for a later time.
    pub fn value(&mut self, timeline: &Timeline, time: Micros, lag: Micros) -> Option<f64> {
        let start = time - FILTER_LAGS * lag;
        let mut own = *self;
        if !(start..=time).contains(&own.time) {
            (own.time, own.sum, own.weight) = (start, 0.0, 0.0);
        }
        let fade = |since: Micros| (-(time - since) as f64 / lag as f64).exp();
        let kept = fade(own.time);
        (own.sum, own.weight) = (kept * own.sum, kept * own.weight);
        timeline.each_span([own.time, time], |[from, to], value| {
            let weight = fade(to) - fade(from);
            (own.sum, own.weight) = (own.sum + weight * value, own.weight + weight);
        });
        if time >= self.time {
            *self = Self { time, ..own };
        }
        (own.weight > MIN_KNOWN_SHARE).then(|| own.sum / own.weight)
    }
}
