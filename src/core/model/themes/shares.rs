//! Each theme's share of the messages over time, in a fixed number of periods.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
use jiff::Timestamp;

use super::tuning::{LONGEST_PERIOD, PERIODS};
use crate::time::{Micros, SECOND, timestamp};

#[derive(Clone, Debug, Encode, Decode)]
pub struct Shares {
    period: Micros,
    /// The summed theme weights, by the start of each period that had a message.
    sums: BTreeMap<Micros, Vec<f64>>,
}

impl Shares {
    pub fn new() -> Self {
        Self {
            period: SECOND,
            sums: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, time: Micros, weights: &[f64]) {
        self.accumulate(time, weights);
        while self.sums.len() > PERIODS {
            if self.period == LONGEST_PERIOD {
                self.sums.pop_first();
            } else {
                self.period *= 2;
                for (start, sums) in std::mem::take(&mut self.sums) {
                    self.accumulate(start, &sums);
                }
            }
        }
    }

    fn accumulate(&mut self, time: Micros, weights: &[f64]) {
        let start = time.saturating_sub(time.rem_euclid(self.period));
        let sums = (self.sums.entry(start)).or_insert_with(|| vec![0.0; weights.len()]);
        for (sum, weight) in sums.iter_mut().zip(weights) {
            *sum += weight;
        }
    }

    /// Oldest first.
    pub fn series(&self) -> Vec<(Timestamp, Vec<f32>)> {
        let shares = |sums: &[f64]| {
            let total: f64 = sums.iter().sum();
            sums.iter().map(|sum| (sum / total) as f32).collect()
        };
        (self.sums.iter())
            .map(|(&start, sums)| (timestamp(start), shares(sums)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{DAY, MINUTE};

    #[test]
    fn a_year_of_messages_leaves_the_latest_weeks() {
        let mut shares = Shares::new();
        for time in (0..365 * DAY).step_by(10 * MINUTE as usize) {
            let is_early = time < 360 * DAY;
            shares.add(time, if is_early { &[1.0, 0.0] } else { &[0.25, 0.75] });
        }
        let series = shares.series();
        assert_eq!(series.len(), PERIODS);
        assert!((timestamp(340 * DAY)..timestamp(345 * DAY)).contains(&series[0].0));
        assert_eq!(series[0].1, [1.0, 0.0]);
        assert_eq!(series[PERIODS - 1].1, [0.25, 0.75]);
    }
}
