//! A meter's totals as a rate per hour.
//!
//! A rate is measured from change to change, since a total that stands still says only that less
//! than one tick was used. A jump counts for nothing until the next change shows what it was: a
//! glitch is undone, a reset is not, and a real load or an export goes on.

use std::collections::VecDeque;

use super::judge::{Judge, Verdict, is_sane};
use crate::time::{HOUR, Micros, SECOND};

/// A total that stays where it jumped to for this many more readings is at rest there.
const BRIEF: u32 = 3;
/// A meter that has fallen this often in a row, and falls again, also counts backwards.
const FALLS: u32 = 2;
/// How many of the times between changes are remembered.
const REMEMBERED: usize = 8;
/// A change is overdue at this many times the wait that was expected.
const OVERDUE: f64 = 1.25;

pub fn per_hour(increase: f64, took: Micros) -> f64 {
    increase * HOUR as f64 / took as f64
}

fn over(rate: f64, took: Micros) -> f64 {
    rate * took as f64 / HOUR as f64
}

/// A total at a time.
type Total = (Micros, f64);

/// A fall, or a rise at a rate that the judge finds far.
#[derive(Clone, Copy, Debug)]
struct Jump {
    to: Total,
    rate: f64,
    repeats: u32,
}
crate::mirror!(Jump { to, rate, repeats });

#[derive(Clone, Debug, Default)]
pub struct Meter {
    /// The latest change that was believed, or the first reading.
    changed: Option<Total>,
    /// Its size; zero if it is only the first reading, which no rate can be measured from.
    increase: f64,
    /// Readings since then.
    repeats: u32,
    /// The rate up to that change, and the time up to which rates have been given.
    rate: Option<f64>,
    accounted: Micros,
    jump: Option<Jump>,
    falls: u32,
    counts_backwards: bool,
    /// The smallest step that the total has been seen to take; zero until it has changed.
    tick: f64,
    /// The latest times between changes, each with whether the total was repeated meanwhile.
    waits: VecDeque<(Micros, bool)>,
    /// The increase since the last step was closed, and the time that it took.
    gained: f64,
    took: Micros,
    /// An increase that is being spread over several steps: what is left, and the time for it.
    owed: (f64, Micros),
    /// While readings may be a broker's backlog: the interval at which they were really made.
    backlog: Option<Micros>,
}
crate::mirror!(Meter {
    changed,
    increase,
    repeats,
    rate,
    accounted,
    jump,
    falls,
    counts_backwards,
    tick,
    waits,
    gained,
    took,
    owed,
    backlog
});

impl Meter {
    /// For a meter that is timed by arrival. After an outage its queued readings come all at once,
    /// and say nothing about the rate.
    pub fn expect(&mut self, time: Micros, usual: Micros) {
        /// The network alone can hold a message up this long.
        const DELAY: Micros = SECOND;
        let latest = self.jump.map_or(self.accounted, |jump| jump.to.0);
        if self.repeats == 0
            && time - latest > usual + (usual * 3 / 4).max(DELAY)
            && self.changed.is_some()
        {
            self.interrupt();
            self.backlog = Some(usual);
        }
    }

    /// The next reading cannot be compared with the last.
    pub fn interrupt(&mut self) {
        (self.changed, self.jump) = (None, None);
    }

    /// Whether it reports more often than its total moves, as with coarse ticks or a cached total.
    pub fn repeats_itself(&self) -> bool {
        !self.waits.is_empty() && self.waits.iter().all(|(_, repeated)| *repeated)
    }

    fn shortest_wait(&self) -> Micros {
        self.waits.iter().map(|(wait, _)| *wait).min().unwrap_or(0)
    }

    fn go_on_from(&mut self, total: Total) {
        (self.changed, self.accounted, self.repeats) = (Some(total), total.0, 0);
    }

    /// The rate since the last one that was given, if that can be told, and the time that it is for.
    pub fn read(&mut self, now: Total, judge: &mut Judge) -> Option<(f64, Micros)> {
        is_sane(now.1).then_some(())?;
        let Some(changed) = self.changed else {
            self.go_on_from(now);
            return None;
        };
        if let Some(usual) = self.backlog {
            self.backlog = (now.0 - changed.0 < usual / 2).then_some(usual);
            self.go_on_from(now);
            return None;
        }
        if now.0
            <= self
                .jump
                .map_or(self.accounted, |jump| jump.to.0)
                .max(changed.0)
        {
            return None;
        }
        if let Some(jump) = self.jump.take() {
            if now.1 == jump.to.1 && jump.repeats < BRIEF {
                self.jump = Some(Jump {
                    repeats: jump.repeats + 1,
                    ..jump
                });
                return None;
            }
            let off_line = |from: Total| {
                (now.1 - from.1 - over(self.rate.unwrap_or(0.0), now.0 - from.0)).abs()
            };
            if now.1 == jump.to.1 || off_line(jump.to) < off_line(changed) {
                self.accept(jump, now, judge);
            }
        }
        let rate = self.measure(now, judge)?;
        Some((rate, now.0 - std::mem::replace(&mut self.accounted, now.0)))
    }

    /// The total has stayed where it jumped to, or gone on from there.
    fn accept(&mut self, jump: Jump, now: Total, judge: &mut Judge) {
        self.go_on_from(jump.to);
        self.falls = if jump.rate < 0.0 {
            self.falls.saturating_add(1)
        } else {
            0
        };
        if jump.rate > 0.0 || self.counts_backwards {
            let goes_on =
                (0.5..2.0).contains(&(per_hour(now.1 - jump.to.1, now.0 - jump.to.0) / jump.rate));
            if goes_on || judge.judge(now.0, jump.rate) == Verdict::Trusted {
                judge.believe(now.0, jump.rate);
            }
        }
    }

    fn measure(&mut self, now: Total, judge: &Judge) -> Option<f64> {
        let changed = self.changed?;
        let (increase, waited) = (now.1 - changed.1, now.0 - changed.0);
        if increase == 0.0 {
            self.repeats = self.repeats.saturating_add(1);
            return self.rate_while_unchanged(waited);
        }
        // One tick may have been under way for all the wait. More came since the reading before.
        let shortest = self.shortest_wait();
        let steady =
            increase.abs() <= 1.5 * self.tick || self.repeats_itself() && waited < 3 * shortest;
        let rate = per_hour(
            increase,
            if steady {
                waited
            } else {
                (now.0 - self.accounted).max(shortest).min(waited)
            },
        );
        self.counts_backwards |= increase < 0.0 && self.falls >= FALLS;
        if increase < 0.0 && !self.counts_backwards || judge.is_far(rate) || judge.knows_only_zero()
        {
            self.jump = Some(Jump {
                to: now,
                rate,
                repeats: 0,
            });
            return None;
        }
        let (first, repeated) = (self.increase == 0.0, self.repeats > 0);
        self.note_tick(increase, now.1);
        if first {
            self.go_on_from(now);
            return None;
        }
        if self.waits.len() >= REMEMBERED {
            self.waits.pop_front();
        }
        self.waits.push_back((waited, repeated));
        (self.changed, self.repeats, self.falls, self.rate) = (Some(now), 0, 0, Some(rate));
        self.rate
    }

    /// The last rate holds until the next change is overdue.
    fn rate_while_unchanged(&self, waited: Micros) -> Option<f64> {
        let Some(rate) = self.rate else {
            return (self.repeats > 1).then_some(0.0);
        };
        let habit =
            self.repeats_itself() && (waited as f64) < OVERDUE * self.shortest_wait() as f64;
        Some(if habit || over(rate.abs(), waited) < OVERDUE * self.tick {
            rate
        } else {
            0.0
        })
    }

    /// Increases are whole numbers of ticks, and so are the differences between them.
    fn note_tick(&mut self, increase: f64, total: f64) {
        /// Many devices round their totals to an `f32`.
        const ROUNDING: f64 = 4.0 * f32::EPSILON as f64;
        /// So that it follows a meter that was replaced by a coarser one.
        const FORGETTING: f64 = 1.01;
        let difference = (increase - std::mem::replace(&mut self.increase, increase)).abs();
        let others = [self.tick * FORGETTING, difference]
            .into_iter()
            .filter(|tick| *tick > ROUNDING * total.abs());
        self.tick = others.fold(increase.abs(), f64::min);
    }

    /// Counts a rate towards the open step.
    pub fn gain(&mut self, rate: f64, took: Micros) {
        self.gained += over(rate, took);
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

    /// The rates for hourly totals, after forty hours of about 2 that end at 100. NaN stands for none.
    fn rates(totals: &[f64]) -> String {
        let (mut meter, mut judge) = (Meter::default(), Judge::default());
        let start = (-40..=0)
            .map(|hour| 100.0 + 2.0 * f64::from(hour) + if hour % 3 == -2 { 0.25 } else { 0.0 });
        let mut read = |(total, hour)| {
            let (rate, _) = meter.read((hour * HOUR, total), &mut judge)?;
            judge.believe(0, rate);
            Some(rate)
        };
        let rates: Vec<_> = start
            .chain(totals.iter().copied())
            .zip(0..)
            .map(&mut read)
            .skip(41)
            .collect();
        let rates = rates
            .iter()
            .map(|rate| rate.map_or("-".to_owned(), |rate| rate.to_string()));
        rates.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_glitch_that_is_undone_makes_no_rate() {
        assert_eq!(rates(&[0.0, 0.0, 106.0]), "- - 2");
        assert_eq!(
            rates(&[400.0, 104.0, 420.0, 108.0, 390.0, 112.0, 410.0, 116.0]),
            "- 2 - 2 - 2 - 2"
        );
    }

    #[test]
    fn a_reset_a_reboot_or_another_meter_counts_on_from_the_new_total() {
        assert_eq!(rates(&[1.0, 3.0, 5.0]), "- 2 2");
        assert_eq!(rates(&[0.0, 99.5, 101.5]), "- - 2");
        assert_eq!(rates(&[9000.0, 9002.0]), "- 2");
    }

    #[test]
    fn a_meter_that_stands_still_has_a_rate_of_zero_and_no_less_once_it_runs() {
        assert_eq!(rates(&[100.0, 100.0, 102.0]), "0 0 2");
        assert_eq!(rates(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0]), "- - - - 0 0 2");
    }

    #[test]
    fn a_large_load_and_an_export_are_real_once_they_go_on() {
        assert_eq!(rates(&[400.0, 700.0, 1000.0]), "- 300 300");
        assert_eq!(
            rates(&[96.0, 92.0, 88.0, 84.0, 86.0, 82.0]),
            "- - - -4 2 -4"
        );
    }
}
