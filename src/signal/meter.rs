//! A meter's readings as a rate per hour, across its resets and its glitches to zero.

use crate::time::{HOUR, Micros, SECOND};

/// A meter that stays at a lower value for more than this many readings is at rest there.
const BRIEF: u32 = 3;

#[derive(Clone, Debug, Default)]
pub struct Meter {
    /// The reading that the next is measured from.
    last: Option<(Micros, f64)>,
    /// A lower reading than `last`, which is a reset or a glitch as the next rise will show, and
    /// how often it has come.
    dip: Option<(Micros, f64, u32)>,
    /// The increase since the last step was closed, and the time that it took.
    gained: f64,
    took: Micros,
    /// An increase that is being spread over several steps: what is left, and the time for it.
    owed: (f64, Micros),
    /// While readings may be a broker's backlog: the interval at which they were really made.
    backlog: Option<Micros>,
}

crate::mirror!(Meter {
    last,
    dip,
    gained,
    took,
    owed,
    backlog
});

pub fn per_hour(increase: f64, took: Micros) -> f64 {
    increase * HOUR as f64 / took as f64
}

impl Meter {
    /// For a regular meter that is timed by arrival. After an outage its queued readings come all
    /// at once, and say nothing about the rate.
    pub fn expect(&mut self, time: Micros, usual: Micros) {
        /// The network alone can hold a message up this long.
        const DELAY: Micros = SECOND;
        if self
            .last
            .is_some_and(|(last, _)| time - last > usual + (usual * 3 / 4).max(DELAY))
        {
            (self.backlog, self.last, self.dip) = (Some(usual), None, None);
        }
    }

    /// The increase up to this reading and the time that it took, if that can be told.
    pub fn read(&mut self, time: Micros, value: f64) -> Option<(f64, Micros)> {
        let last = *self.last.get_or_insert((time, value));
        if let Some(usual) = self.backlog {
            self.backlog = (time - last.0 < usual / 2).then_some(usual);
            self.last = Some((time, value));
            return None;
        }
        if time <= last.0 {
            return None;
        }
        let from = match self.dip {
            _ if value >= last.1 => last,
            Some((since, low, _)) if value > low => (since, low),
            dip => {
                let count = dip.map_or(0, |dip| dip.2).saturating_add(1);
                self.dip = Some((time, value, count));
                return dip
                    .filter(|dip| count > BRIEF && time > dip.0)
                    .map(|dip| (0.0, time - dip.0));
            }
        };
        (self.last, self.dip) = (Some((time, value)), None);
        (time > from.0).then_some((value - from.1, time - from.0))
    }

    /// Counts an increase towards the open step.
    pub fn gain(&mut self, increase: f64, took: Micros) {
        self.gained += increase;
        self.took += took;
    }

    /// One step's rate, for a meter whose silence means rest. An increase that built up `over` several
    /// steps goes to as many, not all to the one in which it was reported.
    pub fn spread(&mut self, gained: f64, over: Micros, step: Micros) -> f64 {
        let (owed, time) = (self.owed.0 + gained, self.owed.1.max(over));
        // A report that is a little late is not worth another step.
        let paid = if 2 * time < 3 * step {
            owed
        } else {
            owed * step as f64 / time as f64
        };
        self.owed = (owed - paid, time - step);
        per_hour(paid, step)
    }

    pub fn close_step(&mut self) -> (f64, Micros) {
        (
            std::mem::take(&mut self.gained),
            std::mem::take(&mut self.took),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates(readings: &[f64]) -> Vec<Option<f64>> {
        let mut meter = Meter::default();
        let read = |(hour, value): (usize, &f64)| meter.read(hour as i64 * HOUR, *value);
        readings
            .iter()
            .enumerate()
            .map(read)
            .map(|rise| rise.map(|(by, took)| per_hour(by, took)))
            .collect()
    }

    #[test]
    fn a_glitch_to_zero_makes_no_spike() {
        assert_eq!(
            rates(&[100.0, 102.0, 0.0, 0.0, 108.0]),
            [None, Some(2.0), None, None, Some(2.0)]
        );
    }

    #[test]
    fn a_reset_counts_on_from_the_new_value() {
        assert_eq!(
            rates(&[100.0, 102.0, 1.0, 3.0, 5.0]),
            [None, Some(2.0), None, Some(2.0), Some(2.0)]
        );
    }

    #[test]
    fn a_meter_that_rests_after_its_reset_has_a_rate_of_zero() {
        assert_eq!(
            rates(&[9.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0])[4..],
            [Some(0.0), Some(0.0), Some(1.0)]
        );
    }
}
