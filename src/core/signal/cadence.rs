//! How a sensor reports: at a regular interval, or only when its value changes.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::time::{DAY, Micros, SECOND};

/// The intervals that are remembered, and the fewest that can show a sensor to be steady.
const MAX_INTERVALS: usize = 12;
const MIN_INTERVALS: usize = 3;
/// The share of them that must fit, so that a few lost reports change nothing.
const FITTING_SHARE: f64 = 0.75;
/// An interval may be off by a quarter of the usual one, or by a tenth of a step from a whole number of steps.
const JITTER_DIVISOR: Micros = 4;
const STEP_JITTER_DIVISOR: Micros = 10;
/// A new value that follows a repeat this many times as fast as that came is part of the same report.
const SAME_REPORT_SPEEDUP: Micros = 20;
/// A regular sensor is stale when its fourth report in a row is missed.
const MISSED_REPORTS: f64 = 3.5;
/// The network alone can hold a message up for seconds.
const MIN_STALE: Micros = 5 * SECOND;
/// How long an irregular sensor's value holds, since silence may mean that it has not changed.
const IRREGULAR_STALE: Micros = DAY;
/// Silences that are at most 24 reports apart are a habit, not dropouts.
const HABIT_REPORTS: u32 = 24;
/// How long a silence counts as evidence that a sensor reports only on change.
const SILENCE_MEMORY: f64 = 3.0 * DAY as f64;
/// Such a sensor has had more than one recent silence, and at most this share of its reports are repeats.
const MIN_SILENCES: f64 = 1.5;
const MAX_REPEAT_SHARE: f64 = 0.05;
/// The weight of one report in that share, which makes its memory 50 reports.
const REPEAT_RATE: f64 = 0.02;

/// Whether an interval is the `usual` one, but for jitter.
pub fn is_about(interval: Micros, usual: Micros) -> bool {
    (interval - usual).abs() <= usual / JITTER_DIVISOR
}

#[derive(Clone, Debug, Default)]
pub struct Cadence {
    last: Option<(Micros, f64)>,
    intervals: VecDeque<Micros>,
    /// The median interval; zero until there is one.
    usual: Micros,
    steady: bool,
    /// A fading count of long silences, and the share of reports that repeated their value.
    silences: f64,
    repeats: f64,
    /// Whether the latest report repeated its value.
    repeated: bool,
    /// The value that the last silence began at, and the reports since.
    rest: Option<(f64, u32)>,
}

crate::mirror!(Cadence {
    last,
    intervals,
    usual,
    steady,
    silences,
    repeats,
    repeated,
    rest
});

impl Cadence {
    /// angd has been listening since `listening`, and knows nothing of an interval that began before.
    pub fn report(&mut self, time: Micros, value: f64, is_meter: bool, listening: Micros) {
        let (before, old) = *self.last.get_or_insert((time, value));
        if time <= before {
            return;
        }
        self.last = Some((time, value));
        let interval = time - before;
        // Zigbee2MQTT sends a device's cached values just before its new one. That is one report.
        let follows = |last: &Micros| interval < last / SAME_REPORT_SPEEDUP;
        let second_half =
            self.repeated && value != old && self.intervals.back().is_some_and(follows);
        if second_half || (before..=time).contains(&listening) {
            self.repeated = false;
            return;
        }
        self.silences /= 1.0 + interval as f64 / SILENCE_MEMORY;
        let silence = self.usual > 0 && interval > self.missed_reports();
        if let Some((_, reports)) = &mut self.rest {
            *reports = reports.saturating_add(1);
        }
        if silence {
            // A dropout strikes at any value, and seldom. A device at rest is at its usual level.
            let before = self.rest.replace((old, 0));
            let rests =
                before.is_none_or(|(level, reports)| level == old || reports <= HABIT_REPORTS);
            self.silences += f64::from(rests || is_meter);
        }
        // Some sensors repeat their value once, as they come to rest.
        let repeated = std::mem::replace(&mut self.repeated, value == old) && !silence;
        self.repeats += REPEAT_RATE * (f64::from(repeated) - self.repeats);
        let is_full = self.intervals.len() >= MAX_INTERVALS;
        let oldest = self.intervals.pop_front_if(|_| is_full);
        self.intervals.push_back(interval);
        if oldest == Some(interval) {
            // The intervals are the same in another order.
            return;
        }
        let mut sorted: SmallVec<[Micros; MAX_INTERVALS]> =
            self.intervals.iter().copied().collect();
        let middle = (sorted.len() - 1) / 2;
        self.usual = *sorted.select_nth_unstable(middle).1;
        self.steady = sorted.len() >= MIN_INTERVALS
            && self.most_fit(|interval| is_about(interval, self.usual));
    }

    fn most_fit(&self, fits: impl Fn(Micros) -> bool) -> bool {
        let fitting = self.intervals.iter().filter(|interval| fits(**interval));
        fitting.count() as f64 >= FITTING_SHARE * self.intervals.len() as f64
    }

    /// After the clock has been set back, the next report starts afresh.
    pub fn rewind(&mut self) {
        self.last = None;
    }

    /// The silence at which a regular sensor is stale.
    pub fn missed_reports(&self) -> Micros {
        ((MISSED_REPORTS * self.usual as f64) as Micros).max(MIN_STALE)
    }

    /// A sensor that reports on change is steady while its value moves, but it falls silent again
    /// and again, and never says the same thing twice.
    pub fn falls_silent(&self) -> bool {
        self.silences >= MIN_SILENCES && self.repeats <= MAX_REPEAT_SHARE
    }

    pub fn is_regular(&self) -> bool {
        self.steady && !self.falls_silent()
    }

    /// How long a value holds by default.
    pub fn stale_after(&self) -> Micros {
        if self.is_regular() {
            self.missed_reports()
        } else {
            IRREGULAR_STALE.max(self.missed_reports())
        }
    }

    /// The time of the latest report.
    pub fn latest(&self) -> Option<Micros> {
        self.last.map(|(time, _)| time)
    }

    /// Zero until it is known.
    pub fn usual(&self) -> Micros {
        self.usual
    }

    pub fn is_known(&self) -> bool {
        self.usual > 0
    }

    pub fn is_about_once_every(&self, step: Micros) -> bool {
        is_about(self.usual, step)
            && (self.steady || self.intervals.len() < MIN_INTERVALS || self.repeats_step(step))
    }

    /// Whether a report at `time` stands for a whole step.
    pub fn gives_a_step(&self, time: Micros, step: Micros) -> bool {
        match self.last {
            Some((before, _)) if !self.is_known() => is_about(time - before, step),
            _ => self.is_about_once_every(step),
        }
    }

    /// Whether the intervals are whole numbers of steps, as when unchanged values are left out.
    fn repeats_step(&self, step: Micros) -> bool {
        let (early, range) = (step / STEP_JITTER_DIVISOR, 2 * step / STEP_JITTER_DIVISOR);
        self.most_fit(|interval| interval > step / 2 && (interval + early) % step <= range)
    }
}
