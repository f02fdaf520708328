//! The latest readings of the target that were unusual, each with its own time and value.

use std::collections::VecDeque;

use super::status::UnusualReading;
use crate::time::{Micros, timestamp};

/// The most unusual readings that are kept.
const KEPT: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct UnusualReadings {
    /// In the order in which they were found, each with whether it was withheld.
    readings: VecDeque<(Micros, f64, bool)>,
    /// The lowest and the highest reading in a forecast's open step.
    extremes: Option<[(Micros, f64); 2]>,
}
crate::mirror!(UnusualReadings { readings, extremes });

impl UnusualReadings {
    pub const FULL_BYTES: usize = KEPT * size_of::<(Micros, f64, bool)>();

    pub fn add(&mut self, (time, value): (Micros, f64), withheld: bool) {
        let excess = self.readings.len().saturating_sub(KEPT - 1);
        self.readings.drain(..excess);
        self.readings.push_back((time, value, withheld));
    }

    /// As `add`, for a trusted reading, which may have made the step before unusual too.
    pub fn add_once(&mut self, reading: (Micros, f64)) {
        if self.readings.iter().all(|(time, ..)| *time != reading.0) {
            self.add(reading, false);
        }
    }

    /// For a label that is replaced or taken back.
    pub fn retract(&mut self, time: Micros) {
        self.readings.retain(|(at, ..)| *at != time);
    }

    /// Notes a trusted reading that holds in the open step.
    pub fn consider(&mut self, reading: (Micros, f64)) {
        let [low, high] = self.extremes.get_or_insert([reading; 2]);
        if reading.1 < low.1 {
            *low = reading;
        } else if reading.1 > high.1 {
            *high = reading;
        }
    }

    /// Ends the open step, and gives its reading that is farthest from what was `expected`. Those from
    /// before `since` belong to a step that was never closed.
    pub fn end_step(&mut self, since: Micros, expected: f64) -> Option<(Micros, f64)> {
        let distance = |(_, value): &(Micros, f64)| (value - expected).abs();
        let extremes = self.extremes.take()?.into_iter();
        extremes
            .filter(|(time, _)| *time >= since)
            .max_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The latest first.
    pub fn list(&self) -> Vec<UnusualReading> {
        let reading = |&(time, value, withheld): &(Micros, f64, bool)| UnusualReading {
            time: timestamp(time),
            value,
            withheld,
        };
        let mut list: Vec<_> = self.readings.iter().map(reading).collect();
        list.sort_by_key(|reading| std::cmp::Reverse(reading.time));
        list
    }
}
