//! The one place that decides whether a value is real.
//!
//! Size alone cannot tell: a kettle is a thousand times its standby load. But a fault code repeats
//! exactly, while a real load differs from reading to reading. So a value far outside all that the
//! source has given is doubted until others like it have come. Every measure here is a ratio of
//! the source's own values, so the unit does not matter.

use crate::time::{DAY, Micros};

/// No sensor means a value beyond this, and its square must still fit the mathematics.
const ABSURD: f64 = 1e20;
/// A value is far when it is this many times the range's width outside it.
const FAR: f64 = 1.5;
/// This many different far values, within this factor of each other's distance, are real.
const WITNESSES: usize = 3;
const ALIKE: f64 = 4.0;
/// So is a doubt that lasts this many readings, unless it is one value of outlandish size.
const LASTING: u32 = 12;
const OUTLANDISH: f64 = 1.5;
/// Nothing can tell whether the first readings are wild. They are judged after this many.
const YOUTH: u64 = 32;
/// The range is that of this spell and the one before. A spell lasts for both of these.
const SPELL: (u64, Micros) = (4096, 45 * DAY);
const MAX_DOUBTS: usize = 8;

pub fn is_sane(value: f64) -> bool {
    value.abs() < ABSURD
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Trusted,
    Doubted,
    /// Doubted, and this very value has come before.
    FaultCode,
}

#[derive(Clone, Debug)]
struct Doubt {
    value: f64,
    readings: u32,
    /// How often it has come after another value.
    episodes: u32,
}
crate::mirror!(Doubt {
    value,
    readings,
    episodes
});

#[derive(Clone, Debug, Default)]
pub struct Judge {
    /// The lowest and highest trusted value in this spell and in the one before.
    ranges: [Option<[f64; 2]>; 2],
    /// Trusted values so far, and how many of them widened the range.
    count: u64,
    records: u32,
    /// The count and the time at which this spell began.
    spell: (u64, Micros),
    /// The different values of its first half of youth, until they are judged.
    firsts: Vec<f64>,
    /// The latest comes last.
    doubts: Vec<Doubt>,
    /// Values doubted in a row, and how many of the latest of them were the same.
    run: (u32, u32),
}
crate::mirror!(Judge {
    ranges,
    count,
    records,
    spell,
    firsts,
    doubts,
    run
});

impl Judge {
    fn range(&self) -> Option<[f64; 2]> {
        let ranges = self.ranges.iter().flatten().copied();
        ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
    }

    /// Above the range, or if negative below it.
    fn distance(&self, value: f64) -> f64 {
        self.range()
            .map_or(0.0, |[low, high]| value - value.max(low).min(high))
    }

    fn magnitude(&self) -> f64 {
        self.range()
            .map_or(0.0, |[low, high]| high.abs().max(low.abs()))
    }

    /// Whether it has seen nothing but zeros, beside which no value is large or small.
    pub fn knows_only_zero(&self) -> bool {
        self.range() == Some([0.0; 2])
    }

    pub fn is_far(&self, value: f64) -> bool {
        /// A young range is narrow by chance. This makes up for that, and is gone in a few hundred.
        const INEXPERIENCE: f64 = 1000.0;
        let Some([low, high]) = self
            .range()
            .filter(|_| self.distance(value) != 0.0 && is_sane(value))
        else {
            return !is_sane(value);
        };
        // The width of a signal that has hardly moved says little, so its size stands in.
        let width = (high - low).max(self.magnitude() / f64::from(self.records.clamp(1, 64)));
        width > 0.0
            && self.distance(value).abs()
                > width * (FAR + INEXPERIENCE / (self.count as f64).powi(2))
    }

    pub fn judge(&mut self, time: Micros, value: f64) -> Verdict {
        if !self.is_far(value) {
            self.believe(time, value);
            return Verdict::Trusted;
        }
        let again = self.doubt(value);
        if is_sane(value) && self.is_borne_out(value) {
            self.believe(time, value);
            return Verdict::Trusted;
        }
        if again {
            Verdict::FaultCode
        } else {
            Verdict::Doubted
        }
    }

    /// Returns whether this very value was doubted before.
    fn doubt(&mut self, value: f64) -> bool {
        let known = self.doubts.iter().position(|doubt| doubt.value == value);
        let goes_on = self.run.0 > 0 && known == self.doubts.len().checked_sub(1);
        self.run = (
            self.run.0.saturating_add(1),
            if goes_on {
                self.run.1.saturating_add(1)
            } else {
                1
            },
        );
        let mut doubt = known.map_or(
            Doubt {
                value,
                readings: 0,
                episodes: 0,
            },
            |known| self.doubts.remove(known),
        );
        doubt.readings = doubt.readings.saturating_add(1);
        doubt.episodes = doubt.episodes.saturating_add(u32::from(!goes_on));
        if self.doubts.len() >= MAX_DOUBTS {
            let stray = self.doubts.iter().position(|doubt| doubt.readings == 1);
            self.doubts.remove(stray.unwrap_or(0));
        }
        self.doubts.push(doubt);
        known.is_some()
    }

    /// For the value that was just doubted.
    fn is_borne_out(&self, value: f64) -> bool {
        let distance = self.distance(value);
        let alike = |doubt: &&Doubt| {
            (1.0 / ALIKE..=ALIKE).contains(&(self.distance(doubt.value) / distance))
        };
        let lasts = self.run.1 >= LASTING;
        let recurs = self
            .doubts
            .last()
            .is_some_and(|doubt| doubt.episodes as usize >= WITNESSES);
        // A signal that only ever has two values is a switch.
        let switches = self.range().is_some_and(|[low, high]| low == high) && (lasts || recurs);
        // A load that is off, or a set point that was moved, also repeats exactly.
        let rests = lasts && distance.abs() <= OUTLANDISH * self.magnitude();
        let runs_away = self.run.0 >= LASTING
            && self
                .doubts
                .iter()
                .rev()
                .take(WITNESSES)
                .all(|doubt| doubt.readings == 1);
        switches || rests || runs_away || self.doubts.iter().filter(alike).count() >= WITNESSES
    }

    pub fn believe(&mut self, time: Micros, value: f64) {
        let (count, began) = self.spell;
        let over =
            self.count.saturating_sub(count) >= SPELL.0 && time.abs_diff(began) >= SPELL.1 as u64;
        if over || self.count == YOUTH / 2 || self.count == YOUTH {
            (self.ranges, self.spell) = ([None, self.ranges[0]], (self.count, time));
            self.doubts.retain(|doubt| doubt.readings > 1 || !over);
        }
        if self.count < YOUTH / 2 && !self.firsts.contains(&value) {
            self.firsts.push(value);
        }
        self.records = self
            .records
            .saturating_add(u32::from(self.count == 0 || self.distance(value) != 0.0));
        self.ranges[0] = Some(
            self.ranges[0].map_or([value; 2], |[low, high]| [low.min(value), high.max(value)]),
        );
        (self.count, self.run) = (self.count.saturating_add(1), (0, 0));
        if self.has_just_come_of_age() {
            self.judge_firsts();
        }
    }

    /// They have just left the range. Those that are not far from the rest come back, and so do all
    /// if there are enough far ones to bear each other out.
    fn judge_firsts(&mut self) {
        let firsts = std::mem::take(&mut self.firsts);
        let (far, near): (Vec<f64>, Vec<f64>) =
            firsts.iter().partition(|value| self.is_far(**value));
        for value in if far.len() >= WITNESSES { firsts } else { near } {
            self.ranges[1] = self.ranges[1].map(|[low, high]| [low.min(value), high.max(value)]);
        }
    }

    /// True from the value at which the first ones are judged, until the next.
    pub fn has_just_come_of_age(&self) -> bool {
        self.count == YOUTH + 1
    }

    pub fn fault_codes(&self) -> impl Iterator<Item = f64> {
        let repeated = self.doubts.iter().filter(|doubt| doubt.readings > 1);
        repeated
            .map(|doubt| doubt.value)
            .filter(|value| value.is_finite() && self.is_far(*value))
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    /// A room between 19 and 23.
    fn room() -> Judge {
        let mut judge = Judge::default();
        let value = |i: i32| (210.0 + 20.0 * (f64::from(i) / 40.0).sin()).round() / 10.0;
        assert!((0..600).all(|i| judge.judge(0, value(i)) == Trusted));
        judge
    }

    fn verdicts<const N: usize>(mut judge: Judge, values: [f64; N]) -> [Verdict; N] {
        values.map(|value| judge.judge(0, value))
    }

    #[test]
    fn a_fault_code_is_never_believed_however_long_or_often_it_comes() {
        let mut judge = room();
        for code in [65535.0, 85.0, -127.0, 1e30] {
            assert_eq!(judge.judge(0, code), Doubted);
            for _ in 0..20 {
                assert!((0..100).all(|_| judge.judge(0, code) == FaultCode));
                assert_eq!(judge.judge(0, 21.0), Trusted);
            }
        }
        assert!(judge.fault_codes().eq([65535.0, 85.0, -127.0, 1e30]));
    }

    #[test]
    fn far_values_that_differ_are_real_from_the_third() {
        assert_eq!(
            verdicts(room(), [600.2, 599.1, 601.0, 580.0]),
            [Doubted, Doubted, Trusted, Trusted]
        );
        assert_eq!(
            verdicts(room(), [2010.0, 21.0, 1980.0, 21.0, 1500.0]),
            [Doubted, Trusted, Doubted, Trusted, Trusted]
        );
    }

    #[test]
    fn a_load_that_stays_off_is_believed_and_a_brief_zero_is_not() {
        let zeros = verdicts(room(), [0.0; 13]);
        assert!(!zeros[..11].contains(&Trusted) && zeros[11..] == [Trusted; 2]);
    }

    #[test]
    fn the_first_values_are_taken_back_only_if_they_stand_alone() {
        for (firsts, far) in [
            ([900.0, 900.0, 900.0], true),
            ([900.0, 700.0, 800.0], false),
        ] {
            let mut judge = Judge::default();
            for value in firsts.into_iter().chain((0..40).map(|i| f64::from(i % 5))) {
                judge.judge(0, value);
            }
            assert_eq!(judge.is_far(900.0), far);
        }
    }

    #[test]
    fn a_signal_with_two_values_is_a_switch() {
        let mut judge = Judge::default();
        (0..100).for_each(|_| judge.believe(0, 2.0));
        assert_eq!(
            verdicts(judge, [2000.0, 2.0, 2000.0, 2.0, 2000.0]),
            [Doubted, Trusted, FaultCode, Trusted, Trusted]
        );
    }
}
