//! How a sensor reports: at a regular interval, or only when its value changes.

use std::collections::VecDeque;

use crate::time::{DAY, Micros, SECOND};

/// The intervals that are remembered.
const REMEMBERED: usize = 12;
/// A regular sensor is stale when its fourth report in a row is missed.
const MISSED_REPORTS: f64 = 3.5;
/// The network alone can hold a message up for seconds.
const MIN_STALE: Micros = 5 * SECOND;
/// Silences that are at most 24 reports apart are a habit, not dropouts.
const HABIT: u32 = 24;
/// How long a silence counts as evidence that a sensor reports only on change.
const SILENCE_MEMORY: f64 = 3.0 * DAY as f64;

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
        let second_half = self.repeated
            && value != old
            && self
                .intervals
                .back()
                .is_some_and(|last| interval < last / 20);
        if second_half || (before..=time).contains(&listening) {
            self.repeated = false;
            return;
        }
        self.silences /= 1.0 + interval as f64 / SILENCE_MEMORY;
        let silence = self.usual > 0 && interval > self.missed_reports();
        self.rest = self
            .rest
            .map(|(level, reports)| (level, reports.saturating_add(1)));
        if silence {
            // A dropout strikes at any value, and seldom. A device at rest is at its usual level.
            let before = self.rest.replace((old, 0));
            let rests = before.is_none_or(|(level, reports)| level == old || reports <= HABIT);
            self.silences += f64::from(rests || is_meter);
        }
        // Some sensors repeat their value once, as they come to rest.
        let repeated = std::mem::replace(&mut self.repeated, value == old) && !silence;
        self.repeats += 0.02 * (f64::from(repeated) - self.repeats);
        if self.intervals.len() >= REMEMBERED {
            self.intervals.pop_front();
        }
        self.intervals.push_back(interval);
        let mut sorted = [0; REMEMBERED];
        let sorted = &mut sorted[..self.intervals.len().min(REMEMBERED)];
        sorted
            .iter_mut()
            .zip(&self.intervals)
            .for_each(|(slot, interval)| *slot = *interval);
        self.usual = *sorted.select_nth_unstable((sorted.len() - 1) / 2).1;
        let near = sorted
            .iter()
            .filter(|interval| (**interval - self.usual).abs() <= self.usual / 4)
            .count();
        self.steady = sorted.len() >= 3 && 4 * near >= 3 * sorted.len();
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
        self.silences >= 1.5 && self.repeats <= 0.05
    }

    pub fn is_regular(&self) -> bool {
        self.steady && !self.falls_silent()
    }

    /// How long a value holds by default.
    pub fn stale_after(&self) -> Micros {
        if self.is_regular() {
            self.missed_reports()
        } else {
            DAY.max(self.missed_reports())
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
        (self.usual - step).abs() <= step / 4
            && (self.steady || self.intervals.len() < 3 || self.repeats_step(step))
    }

    /// Whether a report at `time` stands for a whole step.
    pub fn gives_a_step(&self, time: Micros, step: Micros) -> bool {
        match self.last {
            Some((before, _)) if !self.is_known() => (time - before - step).abs() <= step / 4,
            _ => self.is_about_once_every(step),
        }
    }

    /// Whether the intervals are whole numbers of steps, as when unchanged values are left out.
    fn repeats_step(&self, step: Micros) -> bool {
        let whole = |interval: &&Micros| {
            **interval > step / 2 && ((**interval + step / 10) % step) <= step / 5
        };
        4 * self.intervals.iter().filter(whole).count() >= 3 * self.intervals.len()
    }
}
