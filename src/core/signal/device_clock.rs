//! The clock of one device among those of an instance: whether it runs, and by how much it is off.

use super::clock::TOLERANCE;
use crate::time::{HOUR, Micros, SECOND};

/// Timestamps in whole seconds, and the network, put a sound clock off by up to this.
const JITTER: Micros = 2 * SECOND;
/// A clock counts as stuck once 3 more readings, each with other values, have had the same timestamp.
const STUCK_READINGS: u32 = 3;
/// It must also have stood for this many of its intervals, which count as `MAX_INTERVAL` at most.
const STUCK_INTERVALS: Micros = 2;
const MAX_INTERVAL: Micros = HOUR;
/// A clock keeps the gateway's pace within this factor, which allows for the network.
const PACE_FACTOR: Micros = 2;

#[derive(Clone, Debug, Default)]
pub struct DeviceClock {
    /// The latest timestamp, and when it first arrived.
    last: Option<(Micros, Micros)>,
    interval: Micros,
    /// Whether that interval passed at the gateway's pace.
    live: bool,
    /// A checksum of the latest values, and how often they have changed under this timestamp.
    values: u64,
    changes: u32,
    /// What is taken off its timestamps.
    pub skew: Micros,
}
crate::mirror!(DeviceClock {
    last,
    interval,
    live,
    values,
    changes,
    skew
});

impl DeviceClock {
    /// Takes a reading's timestamp and a checksum of its values. Returns whether the clock runs.
    pub fn note(&mut self, stamp: Micros, arrival: Micros, values: u64) -> bool {
        let changed = std::mem::replace(&mut self.values, values) != values;
        let Some((before, arrived)) = self.last else {
            self.last = Some((stamp, arrival));
            return true;
        };
        let passed = stamp.saturating_sub(before);
        let waited = arrival.saturating_sub(arrived);
        if passed == 0 {
            self.changes = self.changes.saturating_add(u32::from(changed));
            let patience = JITTER.max(STUCK_INTERVALS * self.interval);
            let runs = self.changes < STUCK_READINGS || waited <= patience;
            self.live &= runs;
            return runs;
        }
        (self.last, self.changes) = (Some((stamp, arrival)), 0);
        self.interval = passed.clamp(0, MAX_INTERVAL);
        let paced = waited / PACE_FACTOR..=waited.saturating_mul(PACE_FACTOR);
        self.live = waited > 0 && paced.contains(&passed);
        true
    }

    pub fn latest(&self) -> Option<Micros> {
        self.last.map(|(stamp, _)| stamp)
    }

    pub fn gateway_jumped(&mut self, by: Micros) {
        self.last = self.last.map(|(stamp, arrival)| (stamp, arrival + by));
    }

    /// This clock less the gateway's, if it keeps the gateway's pace.
    pub fn offset(&self) -> Option<Micros> {
        self.last
            .filter(|_| self.live)
            .map(|(stamp, arrival)| stamp - arrival)
    }

    /// Less than a report's interval makes no difference.
    fn tolerance(&self) -> Micros {
        self.interval.clamp(JITTER, TOLERANCE)
    }

    pub fn is_on_time(&self) -> bool {
        self.offset()
            .is_some_and(|offset| offset.abs() <= self.tolerance())
    }

    /// Sets the skew against a clock that is off the gateway's by `reference`.
    pub fn align(&mut self, reference: Micros) {
        match self.offset().map(|offset| offset - reference) {
            Some(skew) if skew.abs() <= self.tolerance() => self.skew = 0,
            Some(skew) if (skew - self.skew).abs() > self.tolerance() => self.skew = skew,
            _ => {}
        }
    }
}
