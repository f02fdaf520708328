//! An input as a process with a lag would feel it: its mean with weights that fade exponentially.

use crate::signal::Timeline;
use crate::time::Micros;

/// How far back the filter looks, in multiples of the lag.
const REACH: Micros = 8;
/// The least share of the weight that must fall on known values for the filter to give one.
const KNOWN: f64 = 0.01;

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
        let mut own = Some(*self)
            .filter(|own| (time - REACH * lag..=time).contains(&own.time))
            .unwrap_or(Self {
                time: time - REACH * lag,
                ..Self::default()
            });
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
        (own.weight > KNOWN).then(|| own.sum / own.weight)
    }
}
